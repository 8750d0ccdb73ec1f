"""Generic clients: a few that between them stand for every client that meets some criteria."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address
from itertools import count, product

from sluicegate.analysis.reasoning.globs import STAR, meet_lists
from sluicegate.analysis.reasoning.marks import Budget, fill, mark
from sluicegate.engine.identity_rules import knows_users
from sluicegate.engine.revision import Revision
from sluicegate.identity import Address, Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.patterns import Pattern, Syntax, Variable
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.clients import ClientCriteria, address_range
from sluicegate.resources.virtual_hosts import has_virtual_hosts
from sluicegate.resources.vocabulary import Protocol

CLIENT_ID, USER_ID, COMMON_NAME, GROUP_ID = map(Variable, ("ClientID", "UserID", "CommonName", "GroupID"))
ALT_NAME, _FINGERPRINT = Variable("SubjectAltName"), Variable("Fingerprint")  # no pattern can name the second
SINGLE_VALUED = (CLIENT_ID, USER_ID, COMMON_NAME, _FINGERPRINT)
_FIRST_HOST_MARK = 200  # past those of an identity


@dataclass(frozen=True, slots=True)
class Demand:
    """Criteria of a revision, with the policy that they belong to if it is a messaging policy."""

    revision: Revision
    criteria: Criteria
    policy: MessagingPolicy | None = None


@dataclass(frozen=True, slots=True)
class Generic:
    applicant: Client
    ties: tuple[Pattern, ...] = ()  # `clientIDs` patterns whose link to the rest of the identity was let go


@dataclass(frozen=True, slots=True)
class _Slot:
    """One value that the client must have."""

    variable: Variable
    globs: Sequence[str]  # "" for going without
    tame: bool
    in_id: bool = False  # the value that the client ID holds


def variables_of(policy: MessagingPolicy) -> list[Variable]:
    patterns = policy.destination, policy.exchanges.pattern, *policy.excepted
    return list(dict.fromkeys(each for pattern in patterns for each in pattern.variables))


@lru_cache(maxsize=16_384)
def name_pattern(text: str) -> Pattern:
    return Pattern(text, Syntax.NAME)


def id_patterns(spec: ClientCriteria) -> list[Pattern]:
    """Empty if any client ID will do, or none."""
    patterns = [name_pattern(text) for text in spec.client_ids or ()]
    return [] if any(not each.variables and glob_of(each) == STAR for each in patterns) else patterns


def glob_of(pattern: Pattern, values: dict[Variable, str] | None = None) -> str:
    """A variable without a value counts as a wildcard."""
    return "".join(
        token if isinstance(token, str) else (values or {}).get(token, STAR) if isinstance(token, Variable) else STAR
        for token in pattern.tokens
    )


def involves_groups(spec: ClientCriteria, policy: MessagingPolicy | None = None) -> bool:
    in_names = policy is not None and GROUP_ID in variables_of(policy)
    return bool(spec.group_ids) or in_names or any(GROUP_ID in each.variables for each in id_patterns(spec))


def _all_criteria(revision: Revision) -> list[ClientCriteria]:
    admitting = (policy.spec.clients for policy in revision.connection_policies)
    return [
        *(block.clients.spec for block in revision.blocked),
        *admitting,
        *(spec for each in revision.policies for spec in each.clients.specs),
    ]


class Population:
    """The clients that could come to some revisions, cut as finely as their criteria tell clients apart."""

    def __init__(self, *revisions: Revision) -> None:
        criteria = [spec for revision in revisions for spec in _all_criteria(revision)]
        self._ingresses = _ingresses(revisions, criteria)
        has_hosts = any(has_virtual_hosts(revision.spec.broker) for revision in revisions)
        self._tells_hosts_apart = has_hosts and any(spec.virtual_hosts or _qualifiers(spec) for spec in criteria)
        ranges = [_span(text) for spec in criteria for text in spec.addresses or ()]
        self._cuts = sorted({cut for low, high in ranges for cut in (low, high + 1)})
        # Other users need no cases of their own: they are like any user that brings the same groups along.
        held = [revision.groups if knows_users(revision.spec) else {} for revision in revisions]
        self.regrouped = {
            user: tuple(dict.fromkeys(group for groups in held for group in groups.get(user, ())))
            for user in dict.fromkeys(user for groups in held for user in groups)
            if len({frozenset(groups.get(user, ())) for groups in held}) > 1
        }

    def generics(self, demands: Sequence[Demand], budget: Budget) -> Iterator[Generic]:
        """Each client that meets the demands is of the kind of one of these. Some of them may not meet the demands."""
        demands = [*demands, *(Demand(each.revision, outer) for each in demands if (outer := each.criteria.outer))]
        specs = [demand.criteria.spec for demand in demands]
        addresses, hosts = self._addresses(specs), self._virtual_hosts(specs, budget)
        pinned = self.regrouped if any(involves_groups(each.criteria.spec, each.policy) for each in demands) else {}
        for patterns in product(*filter(None, map(id_patterns, specs))):
            for user in (*pinned, None):
                slots = list(_slots(demands, patterns, user, self.regrouped.get(user or "", ()), budget))
                for globs in product(*(slot.globs for slot in slots)):
                    for identity, ties in _identities(demands, patterns, slots, globs, user, budget):
                        for address, (protocol, listener), host in product(addresses, self._ingresses, hosts):
                            budget.spend(10)
                            client = replace(
                                identity, address=address, protocol=protocol, listener=listener, virtual_host=host
                            )
                            yield Generic(client, ties)

    def _virtual_hosts(self, specs: Sequence[ClientCriteria], budget: Budget) -> list[str]:
        if not self._tells_hosts_apart:
            return [""]
        given = [_globs(spec.virtual_hosts) for spec in specs if spec.virtual_hosts]
        given += [[*globs, STAR] for spec in specs if (globs := _qualifiers(spec))]
        return [_frozen(glob, count(_FIRST_HOST_MARK), False) for glob in meet_lists(given or [[STAR]], budget)]

    def _addresses(self, specs: Sequence[ClientCriteria]) -> Sequence[Address | None]:
        """One address from each window that the first list allows. The engine weeds out what the others do not."""
        listed = next((spec.addresses for spec in specs if spec.addresses), None)
        if not listed:
            return [None]
        points = []
        for low, high in map(_span, listed):
            points += [low, *self._cuts[bisect_right(self._cuts, low) : bisect_right(self._cuts, high)]]
        return [_address(point) for point in dict.fromkeys(points)]


_IPV6 = 2**33  # puts both kinds of address on one line


def _span(text: str) -> tuple[int, int]:
    low, high = address_range(text)
    offset = _IPV6 if low.version == 6 else 0
    return int(low) + offset, int(high) + offset


def _address(point: int) -> Address:
    return IPv6Address(point - _IPV6) if point >= _IPV6 else IPv4Address(point)


def _ingresses(revisions: Sequence[Revision], criteria: Sequence[ClientCriteria]) -> list[tuple[str, str]]:
    """Pairs of protocol and listener."""
    ingresses = [(str(each.protocol), each.name) for revision in revisions for each in revision.spec.listeners]
    if not any(spec.protocols or spec.listeners for spec in criteria):
        return ingresses[:1]
    served = {protocol for protocol, _ in ingresses}
    return [*dict.fromkeys(ingresses), *((str(protocol), "") for protocol in Protocol if protocol not in served)]


def _globs(texts: Sequence[str]) -> list[str]:
    return [glob_of(name_pattern(text)) for text in texts]


def _qualifiers(spec: ClientCriteria) -> list[str]:
    """The virtual hosts in those `userIDs` that may be `VHOST:USER`."""
    return [glob.rpartition(":")[0] for glob in _globs([text for text in spec.user_ids or () if ":" in text])]


def _user_globs(texts: Sequence[str], has_hosts: bool) -> list[str]:
    globs = _globs(texts)
    return [glob.rpartition(":")[2] for glob in globs if has_hosts and ":" in glob] + globs


def _frozen(glob: str, numbers: Iterator[int], tame: bool) -> str:
    first, *rest = glob.split(STAR)
    return first + "".join(mark(next(numbers), tame) + piece for piece in rest)


def _used(demands: Sequence[Demand]) -> list[Variable]:
    """The variables in destinations, once for each policy."""
    return [variable for demand in demands if demand.policy for variable in variables_of(demand.policy)]


def _slots(
    demands: Sequence[Demand], patterns: Sequence[Pattern], user: str | None, held: Sequence[str], budget: Budget
) -> Iterator[_Slot]:
    """All but the client ID. `user` is one whose groups differ between the revisions, and `held` are those groups."""
    specs, used = [demand.criteria.spec for demand in demands], _used(demands)
    in_id = [variable for pattern in patterns for variable in pattern.variables]
    has_hosts = any(has_virtual_hosts(demand.revision.spec.broker) for demand in demands)
    tame = {*used, *(in_id if CLIENT_ID in used else ())}
    for variable, lists in (
        (USER_ID, [spec.user_ids for spec in specs]),
        (COMMON_NAME, [spec.common_names for spec in specs]),
        (_FINGERPRINT, [spec.fingerprints for spec in specs]),
    ):
        if variable == USER_ID and user:
            globs = [user]
        elif given := [_user_globs(texts, has_hosts and variable == USER_ID) for texts in lists if texts]:
            globs = meet_lists(given, budget)
        elif variable in used or variable in in_id:
            globs = [STAR]
        else:
            globs = ["", STAR] if variable == USER_ID else [""]  # `anonymous` is the one criterion met by a lack
        yield _Slot(variable, globs, variable in tame, in_id=True)

    optional = [""] if user else []
    for spec in specs:
        if spec.group_ids:
            yield _Slot(GROUP_ID, optional + _globs(spec.group_ids), tame=False)
        if spec.subject_alt_names:
            yield _Slot(ALT_NAME, _globs(spec.subject_alt_names), tame=False)
        for claim, texts in (spec.claims or {}).items():
            yield _Slot(Variable(f"Claim.{claim}"), _globs(texts), tame=False)
    for variable in used:
        if variable not in SINGLE_VALUED:
            yield _Slot(variable, [*(optional if variable == GROUP_ID else ()), STAR], tame=True)
    for variable in dict.fromkeys(in_id):
        if variable not in SINGLE_VALUED:
            yield _Slot(variable, [*(held if variable == GROUP_ID else ()), STAR], CLIENT_ID in used, in_id=True)


def _identities(
    demands: Sequence[Demand],
    patterns: Sequence[Pattern],
    slots: Sequence[_Slot],
    globs: Sequence[str],
    user: str | None,
    budget: Budget,
) -> Iterator[tuple[Client, tuple[Pattern, ...]]]:
    numbers = count()

    in_id: dict[Variable, str] = {}
    several: dict[Variable, list[str]] = {}
    for slot, glob in zip(slots, globs, strict=True):
        value = _frozen(glob, numbers, slot.tame)
        if slot.in_id:
            in_id[slot.variable] = value
        is_held_anyway = user and slot.in_id and glob != STAR
        if value and slot.variable not in SINGLE_VALUED and not is_held_anyway:
            several.setdefault(slot.variable, []).append(value)
    groups, alt_names = tuple(several.pop(GROUP_ID, ())), tuple(several.pop(ALT_NAME, ()))
    claims: dict[str, object] = {each.name.removeprefix("Claim."): values for each, values in several.items()}

    needs_id = CLIENT_ID in _used(demands)
    ids = [glob_of(pattern, in_id) for pattern in patterns] or [STAR if needs_id else ""]
    ties: tuple[Pattern, ...] = ()
    if len({pattern.tokens for pattern in patterns}) > 1:
        ties = tuple(pattern for pattern in patterns if pattern.variables)
        ids = meet_lists([[glob_of(pattern, _known(in_id))] for pattern in patterns], budget)
    elif any(CLIENT_ID in pattern.variables for pattern in patterns):
        ties = tuple(patterns)
    for glob in dict.fromkeys(ids):
        names = _frozen(glob, numbers, needs_id), in_id[USER_ID], groups, in_id[COMMON_NAME]
        yield Client(*names, claims, fingerprint=in_id[_FINGERPRINT], alt_names=alt_names), ties


def _known(values: dict[Variable, str]) -> dict[Variable, str]:
    """As globs. Two patterns need not mean the same one of several groups, so those are left open."""
    return {each: fill(value, lambda _: STAR) for each, value in values.items() if each in SINGLE_VALUED}
