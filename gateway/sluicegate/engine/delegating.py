"""Which of one team's policies attach to an endpoint, and why the others do not."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from hashlib import sha256
from typing import Any

from sluicegate.cache import Cache
from sluicegate.dialects import DIALECTS
from sluicegate.engine.bundle import Bundle
from sluicegate.engine.schemas import Schema, gather_schemas
from sluicegate.filters.api import QueryError
from sluicegate.filters.chain import FilterCaller, call_here, compile_filter
from sluicegate.filters.registry import find_type, is_built_in
from sluicegate.filters.rules import MOST_RULES
from sluicegate.policy.confinement import Effort
from sluicegate.policy.parts import Part, takes
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.policy.policies import destination_syntax
from sluicegate.resources.access_filter import AccessFilterSpec, DeadLetter
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.delegations import Delegation
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Attached, Resource
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, WRITING, Flavor, Space

ROOM = 512 * 2**10  # bytes of policies, filters and schemas that one namespace may attach to one endpoint
_PER_DESTINATION, _PER_ENTRY = 128, 16  # bytes added for each pattern of a policy, as short ones are as slow to compile
_MOST_JUDGED = 2 * ROOM // _PER_DESTINATION  # destinations of one namespace, whether they attach or not
LONGEST_QUERY = 32 * 2**10
_MOST_SPARE = 200  # policies past the quota that are still looked at, as older ones may not attach

Policy = Resource[MessagingPolicySpec]
_Problem = tuple[FieldPath, str]
_work_limit_problems: Cache[bytes, str] = Cache(16_384)  # by the digest of a filter's spec


class Cause(StrEnum):
    NO_SUCH_ENDPOINT = "NoSuchEndpoint"
    NOT_DELEGATED = "NotDelegated"
    OUTSIDE_DELEGATION = "OutsideDelegation"
    OVER_QUOTA = "OverQuota"


@dataclass(frozen=True, slots=True)
class Detached:
    cause: Cause
    fault: Fault  # its hint says what would be allowed


@dataclass(frozen=True, slots=True)
class Team:
    """What one namespace asks of one endpoint."""

    namespace: str
    labels: dict[str, str] | None
    policies: Sequence[Policy] = ()
    filters: Mapping[str, Resource[AccessFilterSpec]] = field(default_factory=dict)
    schemas: Mapping[str, Schema] = field(default_factory=dict)
    invalid: Collection[str] = ()  # the names of its policies that cannot be read

    @classmethod
    def of(
        cls, namespace: str, labels: dict[str, str] | None, resources: Sequence[Resource[Any]], invalid: Collection[str]
    ) -> "Team":
        policies = [each for each in resources if isinstance(each.spec, MessagingPolicySpec)]
        filters = {each.name: each for each in resources if isinstance(each.spec, AccessFilterSpec)}
        schemas = {each.name: each for each in resources if isinstance(each.spec, MessageSchemaSpec)}
        return cls(namespace, labels, policies, filters, schemas, invalid)


@dataclass(frozen=True, slots=True)
class Terms:
    """All of an endpoint that bears on attaching."""

    endpoint: str
    delegations: tuple[Delegation, ...]
    flavor: Flavor | None
    dead_letter: DeadLetter | None
    protected: frozenset[tuple[Space, str]]
    transforms: Mapping[str, str]  # by delegation, a filter of the owner's that changes its messages

    @classmethod
    def of(cls, bundle: Bundle) -> "Terms":
        spec = bundle.endpoint.spec
        name = f"endpoint {bundle.endpoint.name}"
        changing = {each.name for each in bundle.filters if find_type(each.spec.type, each.spec.version).transforms}
        transforms = {
            each.name: found
            for each in spec.delegations
            for found in (*spec.filters, *each.filters)
            if found in changing
        }
        protected = frozenset(bundle.own_destinations())
        return cls(name, spec.delegations, spec.broker.flavor, spec.dead_letter, protected, transforms)


@dataclass(slots=True)
class Attachment:
    """The answer to one team."""

    attached: dict[str, Attached] = field(default_factory=dict)  # by Kind/namespace/name
    detached: dict[str, Detached] = field(default_factory=dict)  # by the policy's own name

    @property
    def size(self) -> int:
        return sum(map(_size, self.attached.values()))


def _size(attached: Attached) -> int:
    """The room that it takes, which also bounds what it adds to everyone's reload."""
    spec, text = attached.resource.spec, attached.text
    if not isinstance(spec, MessagingPolicySpec):
        return len(text)
    return len(text) + _PER_DESTINATION * len(spec.destinations) + _PER_ENTRY * text.count(b'","')


def policy_key(namespace: str, name: str) -> str:
    return f"MessagingPolicy/{namespace}/{name}"


def _fault(policy: Policy, path: FieldPath, problem: str, hint: str) -> Fault:
    return replace(policy, name=f"{policy.namespace}/{policy.name}".removeprefix("/")).fault(path, problem, hint)


def no_such_endpoint(policy: Policy, position: int, namespace: str) -> Detached:
    problem = f"there is no MessagingEndpoint {policy.spec.endpoints[position].name!r} in namespace {namespace}"
    hint = "give the name and namespace of one that delegates to this namespace"
    return Detached(Cause.NO_SUCH_ENDPOINT, _fault(policy, ("endpoints", position), problem, hint))


def attach(
    terms: Terms, team: Team, earlier: Mapping[str, Attached], room: int = ROOM, call: FilterCaller = call_here
) -> Attachment:
    """`earlier` is what the endpoint held before."""
    dialect, answer, effort = DIALECTS[terms.flavor], Attachment(), Effort()
    taking = (each for each in terms.delegations if takes(each, team.namespace, team.labels))
    parts = [Part(each, team.namespace, dialect, effort) for each in taking]
    if not parts:
        problem, hint = f"{terms.endpoint} delegates nothing to namespace {team.namespace}", _whom(terms.delegations)
        for policy in team.policies:
            answer.detached[policy.name] = Detached(Cause.NOT_DELEGATED, _fault(policy, ("endpoints",), problem, hint))
        return answer

    counts: Counter[str] = Counter()

    def deny(name: str) -> None:
        nonlocal room
        if (before := earlier.get(policy_key(team.namespace, name))) and (last := _last_form(before, parts, room)):
            answer.attached[last.key] = last
            counts[last.delegation] += 1
            room -= _size(last)

    def age(policy: Policy) -> tuple[bool, str, bool, str]:
        return not policy.created, policy.created, policy_key(team.namespace, policy.name) not in earlier, policy.name

    def admit(policy: Policy) -> Detached | None:
        nonlocal room
        part = _first_covering(terms, team, parts, policy, call)
        if isinstance(part, Detached):
            return part
        name, most = part.delegation.name, part.delegation.max_policies
        if counts[name] >= most:
            return _over_quota(policy, f"delegation {name} allows each namespace {most} policies")
        added, size = _additions(team, policy, name, answer.attached, room)
        if size > room:
            return _over_quota(policy, f"with its filters it takes at least {size} bytes, and {max(room, 0)} are left")
        answer.attached |= added
        counts[name] += 1
        room -= size
        return None

    for name in sorted(team.invalid):
        deny(name)
    looked_at = sum(part.delegation.max_policies for part in parts) + _MOST_SPARE
    destinations = 0
    for position, policy in enumerate(sorted(team.policies, key=age)):
        destinations += len(policy.spec.destinations) if destinations <= _MOST_JUDGED else 0
        refusal: Detached | None
        if position >= looked_at:
            refusal = _over_quota(policy, f"{looked_at} older ones ask too")
        elif destinations > _MOST_JUDGED:
            refusal = _over_quota(policy, f"with the older ones it names more than {_MOST_JUDGED} patterns")
        else:
            refusal = admit(policy)
        if refusal:
            answer.detached[policy.name] = refusal
            deny(policy.name)
    return answer


def _over_quota(policy: Policy, problem: str) -> Detached:
    hint = "the newest give way, so remove, merge or shorten policies of this namespace"
    return Detached(Cause.OVER_QUOTA, _fault(policy, ("endpoints",), problem, hint))


def _additions(
    team: Team, policy: Policy, delegation: str, held: Mapping[str, Attached], room: int
) -> tuple[dict[str, Attached], int]:
    """The policy with what it uses and is not yet held, and the room that they take. It stops once that is too much."""
    added: dict[str, Attached] = {}
    size = 0

    def add(resource: Resource[Any], delegation: str = "") -> int:
        key = f"{resource.kind}/{team.namespace}/{resource.name}"
        if key in held or key in added:
            return 0
        added[key] = Attached.of(resource, team.namespace, delegation)
        return _size(added[key])

    users: list[Resource[Any]] = [policy, *filter(None, map(team.filters.get, policy.spec.filters))]
    for user in users:
        if own := add(user, delegation if user is policy else ""):
            size += own
            for schema in gather_schemas([user], team.schemas.get)[0]:
                # Each filter compiles its schemas anew, so each pays for them.
                size += add(schema) or (0 if user is policy else len(schema.spec.definition))
                if size > room:
                    return added, size
    return added, size


def _last_form(before: Attached, parts: Sequence[Part], room: int) -> Attached | None:
    """A policy that restricted its clients goes on denying. A revision holds that to what the team still has."""
    written = before.as_written()
    spec: MessagingPolicySpec = written.spec
    if not (before.denies or spec.restricts):
        return None
    for part in sorted(parts, key=lambda part: part.delegation.name != before.delegation):
        actions = tuple(action for action in spec.actions if action in part.delegation.allowed_actions)
        if (
            actions
            and part.patterns[spec.space]
            and (part.delegation.name == before.delegation or _is_inside(spec, part))
        ):
            bare = {
                "actions": actions,
                "filters": (),
                "content_types": None,
                "message_schema": None,
                "rate_limit": None,
            }
            # Denying more takes less room, and widens nothing.
            barer = bare | {
                "clients": ClientCriteria.model_validate({"clientIDs": ["*"]}),
                "excepted": (),
                "except_exchanges": (),
            }
            for changes in (bare, barer):
                form = replace(written, spec=spec.model_copy(update=changes))
                last = Attached.of(form, part.namespace, part.delegation.name, denies=True)
                if _size(last) <= room:
                    break
            return last
    return None


def _is_inside(spec: MessagingPolicySpec, part: Part) -> bool:
    return not any(_excesses(spec, part, ()))


def _excesses(spec: MessagingPolicySpec, part: Part, protected: Collection[tuple[Space, str]]) -> Iterator[_Problem]:
    """Every pattern by which a policy can match is proved here. Its exceptions only narrow it."""
    alias = part.dialect.separator_alias if spec.space is Space.TOPIC else ""
    for path, text in spec.destinations.items():
        if excess := part.excess(spec.space, Pattern(text, destination_syntax(spec.space), alias), protected):
            yield path, excess
    if spec.space is Space.TOPIC and (excess := part.exchange_excess(spec.exchange or TOPIC_EXCHANGE)):
        yield ("exchange",), excess


def _first_covering(
    terms: Terms, team: Team, parts: Sequence[Part], policy: Policy, call: FilterCaller
) -> Part | Detached:
    problems = []
    for part in parts:
        if not (problem := next(_problems(terms, team, part, policy.spec, call), None)):
            return part
        problems.append(problem)
    # A delegation that covers the destination is probably the one that was meant.
    path, message = min(problems, key=lambda problem: str(problem[0][0]).startswith(policy.spec.space))
    return Detached(Cause.OUTSIDE_DELEGATION, _fault(policy, path, message, "; ".join(map(_offer, parts))))


def _problems(
    terms: Terms, team: Team, part: Part, spec: MessagingPolicySpec, call: FilterCaller
) -> Iterator[_Problem]:
    for path, excess in _excesses(spec, part, terms.protected):
        yield path, f"{excess} outside what {terms.endpoint} delegates"
    for position, action in enumerate(spec.actions):
        if action not in part.delegation.allowed_actions:
            yield ("actions", position), f"{terms.endpoint} does not delegate {action} there"
    if spec.space is Space.SUBSCRIPTION and (spec.message_schema or spec.content_encoding):
        path = ("schema",) if spec.message_schema else ("contentEncoding",)
        yield path, "would change how the filters of others' topics read them; state it in a topic policy"
    if len(spec.filters) > MOST_RULES:
        yield ("filters",), f"a policy that attaches itself may have {MOST_RULES} filters at most"
    for position, name in enumerate(spec.filters):
        if (found := team.filters.get(name)) and (
            problem := _filter_problem(terms, part, spec.space, found.spec, call)
        ):
            yield ("filters", position), f"filter {name} {problem}"


def _filter_problem(terms: Terms, part: Part, space: Space, spec: AccessFilterSpec, call: FilterCaller) -> str:
    types = part.delegation.filter_types
    if not (is_built_in(spec.type) if types is None else spec.type in types):
        return f"has the type {spec.type}, which {terms.endpoint} does not delegate"
    if any(name.endswith("secret_name") for name in spec.model_fields_set):
        return "names a Secret, which a team's filter may not"
    if "DeadLetter" in (spec.on_reject, spec.on_error) and (target := spec.dead_letter or terms.dead_letter):
        # A dead letter is the message as it arrived, so it could hold what the team is not meant to see.
        if space is Space.SUBSCRIPTION:
            return (
                "makes dead letters, and a subscription's messages may be of others' topics; use it in a topic policy"
            )
        if transform := terms.transforms.get(part.delegation.name):
            return f"makes dead letters, which would hold what the owner's filter {transform} removes"
        name = part.dialect.topic(target.name) if target.topic else target.name
        is_outside = part.excess(target.space, Pattern(name, Syntax.FIXED_NAME), terms.protected) or (
            target.topic and (part.dialect.objection(target.name) or part.exchange_excess(TOPIC_EXCHANGE))
        )
        if is_outside or WRITING[target.space] not in part.delegation.allowed_actions:
            return f"needs a deadLetter where this namespace may write, and {target.space} {target.name} is not one"
    return past_work_limits(spec, call)


def past_work_limits(spec: AccessFilterSpec, call: FilterCaller = call_here) -> str:
    """Why a team may not have this filter on any endpoint, or "". The answer is remembered."""
    if len(spec.query) > LONGEST_QUERY:
        return f"has a query of more than {LONGEST_QUERY} characters"
    digest = sha256(repr(spec).encode(errors="replace")).digest()
    if (problem := _work_limit_problems.get(digest)) is not None:
        return problem
    try:
        call(partial(compile_filter, "", spec, limited=True))
    except QueryError as error:
        return _work_limit_problems.put(digest, f"is held to the limits of a subscriber's rule: {error}"[:1000])
    return _work_limit_problems.put(digest, "")


def _offer(part: Part) -> str:
    delegation, places = part.delegation, []
    for space in Space:
        if texts := delegation.patterns(space, part.namespace):
            places.append(f"{space}s {', '.join(texts)}")
    if delegation.topics and delegation.exchanges != (TOPIC_EXCHANGE,):
        places[0] += f" on exchanges {', '.join(delegation.patterns('exchange', part.namespace))}"
    types = "built in" if delegation.filter_types is None else ", ".join(delegation.filter_types) or "none"
    actions = ", ".join(delegation.allowed_actions)
    return f"delegation {delegation.name} allows {' and '.join(places)} (actions: {actions}; filter types: {types})"


def _whom(delegations: Sequence[Delegation]) -> str:
    def whom(delegation: Delegation) -> str:
        named = f" named {', '.join(delegation.namespaces[:10])}" if delegation.namespaces else ""
        labelled = f" with the labels {delegation.namespace_selector.text}" if delegation.namespace_selector else ""
        return f"delegation {delegation.name} takes namespaces{named}{labelled}"

    return "; ".join(map(whom, delegations[:10])) or "ask its owner to add one to its delegations"
