"""Policies that would not hold on an endpoint, because of who it can tell its clients to be."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

from sluicegate.engine.bundle import Bundle
from sluicegate.policy.patterns import Pattern, Syntax, Variable
from sluicegate.policy.policies import destination_syntax
from sluicegate.resources.clients import ClientCriteria, address_range
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Resource
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.virtual_hosts import has_virtual_hosts

_MOST_PAIRS = 10_000  # of patterns or ranges that are compared; past it, two lists are taken to overlap
_VARIABLE = re.compile(r"\$\{([^}]*)\}")


@dataclass(frozen=True, slots=True)
class Lack:
    """A part of an identity that a policy asks for, and that no client of the endpoint can have."""

    field: FieldPath
    what: str
    hint: str


def knows_users(spec: EndpointSpec) -> bool:
    return spec.authentication.passwords == "Broker" or bool(spec.authentication.jwt)


def takes_certificates(spec: EndpointSpec) -> bool:
    return any(listener.tls and listener.tls.client_certificate != "None" for listener in spec.listeners)


def _unknowable(spec: EndpointSpec, variable: str) -> tuple[str, str] | None:
    """What the variable stands for and how to get it, if the endpoint cannot establish it."""
    tokens = bool(spec.authentication.jwt)
    match variable.partition(".")[0]:
        case "UserID" if not knows_users(spec):
            return "a user", "set authentication.passwords to Broker, or add jwt"
        case "GroupID" if not (
            tokens or takes_certificates(spec) or (knows_users(spec) and spec.authentication.groups)
        ):
            return "a group", "list groups under authentication with passwords: Broker, or take tokens or certificates"
        case "CommonName" if not takes_certificates(spec):
            return "a common name", "set tls.clientCertificate on a listener"
        case "SubjectAltName" | "Fingerprint" if not takes_certificates(spec):
            return "a certificate", "set tls.clientCertificate on a listener"
        case "Claim" if not tokens:
            return "a token's claim", "add an issuer to authentication.jwt"
        case "VirtualHost" if not has_virtual_hosts(spec.broker):
            return "a virtual host", "set broker.flavor to RabbitMQ"
    return None


def _unknowable_in(spec: EndpointSpec, text: str) -> tuple[str, str] | None:
    return next(filter(None, (_unknowable(spec, name) for name in _VARIABLE.findall(text))), None)


def criteria_lack(spec: EndpointSpec, clients: ClientCriteria) -> Iterator[Lack]:
    for field, variable, is_needed in (
        ("userIDs", "UserID", clients.user_ids),
        ("anonymous", "UserID", clients.anonymous is False),
        ("groupIDs", "GroupID", clients.group_ids),
        ("commonNames", "CommonName", clients.common_names),
        ("subjectAltNames", "SubjectAltName", clients.subject_alt_names),
        ("fingerprints", "Fingerprint", clients.fingerprints),
        ("claims", "Claim", clients.claims),
        ("virtualHosts", "VirtualHost", clients.virtual_hosts),
    ):
        if is_needed and (found := _unknowable(spec, variable)):
            yield Lack((field,), *found)
    if found := next(filter(None, (_unknowable_in(spec, text) for text in clients.client_ids or ())), None):
        yield Lack(("clientIDs",), *found)


def destination_lacks(spec: EndpointSpec, policy: MessagingPolicySpec) -> Iterator[Lack]:
    for field, texts in (
        *((field, [text]) for field, text in policy.destinations.items()),
        (("except",), policy.excepted),
    ):
        if found := next(filter(None, (_unknowable_in(spec, text) for text in texts)), None):
            yield Lack(field, *found)


def filters_find_their_clients(bundle: Bundle) -> Iterator[Fault]:
    """Such a policy would match nobody, and those whom it means would get a later one without its filters."""
    endpoint = bundle.endpoint
    for policy in bundle.messaging_policies:
        if policy.spec.filters or policy.spec.content_types:
            lacks = [(("clients", *each.field), each) for each in criteria_lack(endpoint.spec, policy.spec.clients)]
            lacks += [(each.field, each) for each in destination_lacks(endpoint.spec, policy.spec)]
            for field, lack in lacks[:1]:
                problem = f"needs {lack.what}, which {endpoint} cannot establish, so its filters would never run"
                yield policy.fault(field, problem, lack.hint)


def for_anyone_meant(spec: EndpointSpec, policy: MessagingPolicySpec) -> MessagingPolicySpec:
    """An invalid policy as it denies: whatever the endpoint cannot tell about a client, the client might be."""
    lacking = {lack.field[0] for lack in criteria_lack(spec, policy.clients)}
    kept = policy.clients.model_dump(by_alias=True, exclude_unset=True)
    clients = {"clientIDs": ["*"]} | {field: value for field, value in kept.items() if field not in lacking}
    widened = tuple(
        _VARIABLE.sub(lambda found: "*" if _unknowable(spec, found[1]) else found[0], text)
        for text in policy.destinations.values()
    )
    where = {policy.space.value: widened[0]} if getattr(policy, policy.space) else {f"{policy.space}s": widened}
    excepted = tuple(text for text in policy.excepted if not _unknowable_in(spec, text))
    changes = {"clients": ClientCriteria.model_validate(clients), "excepted": excepted, **where}
    return policy.model_copy(update=changes)


def issuers_state_a_prefix(spec: EndpointSpec) -> Iterator[tuple[FieldPath, str, str]]:
    issuers = spec.authentication.jwt
    for position, issuer in enumerate(issuers if len(issuers) > 1 else ()):
        if issuer.user_prefix is None:
            problem = "is required beside another issuer, who could otherwise name the same users"
            hint = 'write one of its own such as "partner:", or "" for none'
            yield ("authentication", "jwt", position, "userPrefix"), problem, hint


def client_ids_are_not_left_open(bundle: Bundle) -> Iterator[Fault]:
    ways_in: _OpenWaysIn | None = None
    for policy in bundle.messaging_policies:
        spec = policy.spec
        where = {field: (text, destination_syntax(spec.space)) for field, text in spec.destinations.items()}
        where["exchange",] = spec.exchange or "", Syntax.NAME
        mentioning = (field for field, (text, _) in where.items() if "${ClientID}" in text)
        field = next((each for each in mentioning if Variable("ClientID") in Pattern(*where[each]).variables), None)
        if spec.clients.client_ids or field is None:
            continue
        if (delegation := bundle.delegation_of(policy)) and delegation.clients and delegation.clients.client_ids:
            continue
        ways_in = ways_in or _OpenWaysIn(bundle)
        if name := ways_in.first_for(spec.clients):
            problem = f"holds ${{ClientID}}, and neither it nor connection policy {name} says which IDs are allowed"
            hint = 'add clientIDs: ["${UserID}-*"] to either, or clientIDs: ["*"] where clients may name themselves'
            yield policy.fault(field, problem, hint)


class _OpenWaysIn:
    """The connection policies without `clientIDs`. Where it cannot tell, a client is taken to get through."""

    def __init__(self, bundle: Bundle) -> None:
        self._policies = [each for each in bundle.connection_policies if str(each) not in bundle.deleted]
        self._open = [at for at, each in enumerate(self._policies) if not each.spec.clients.client_ids]
        self._any_id = [at for at, each in enumerate(self._policies) if "*" in (each.spec.clients.client_ids or ())]
        self._by_user: dict[str, list[int]] = defaultdict(list)  # "" for those that name no users
        for position in self._open:
            for user in _literal_users(self._policies[position].spec.clients) or [""]:
                self._by_user[user].append(position)

    def first_for(self, clients: ClientCriteria) -> str | None:
        users = _literal_users(clients)
        candidates = chain(*(self._by_user.get(user, ()) for user in ("", *users))) if users else self._open
        for position in candidates:
            policy = self._policies[position]
            earlier = (self._policies[at] for at in self._any_id if at < position)
            if _may_overlap(policy.spec.clients, clients) and not any(
                _takes_all(each, clients, policy.spec.clients) for each in earlier
            ):
                return policy.name
        return None


def _literal_users(clients: ClientCriteria) -> list[str]:
    users = clients.user_ids or ()
    return [] if any("*" in user or "$" in user for user in users) else [user.rpartition(":")[2] for user in users]


def _takes_all(policy: Resource[ConnectionPolicySpec], *met: ClientCriteria) -> bool:
    """Whether a policy for any ID plainly admits every client that meets all of `met`."""

    def implies(given: object, wanted: object) -> bool:
        if isinstance(given, tuple) and isinstance(wanted, tuple):
            return "*" in wanted or set(given) <= set(wanted)
        return given == wanted

    clients = policy.spec.clients
    fields = clients.model_fields_set - {"client_ids"}
    return all(any(implies(getattr(each, field), getattr(clients, field)) for each in met) for field in fields)


def _may_overlap(one: ClientCriteria, other: ClientCriteria) -> bool:
    """A client has any number of groups and claims, so only its single values can keep two criteria apart."""
    named = [{each.anonymous, False if each.user_ids else None} for each in (one, other)]
    if named[0] | named[1] >= {True, False}:
        return False
    for ours, theirs in (
        (one.protocols, other.protocols),
        (one.listeners, other.listeners),
        (one.fingerprints, other.fingerprints),
    ):
        if ours and theirs and set(ours).isdisjoint(theirs):
            return False
    users = [
        [*texts, *(text.rpartition(":")[2] for text in texts)] for texts in (one.user_ids or (), other.user_ids or ())
    ]
    return (
        _patterns_may_meet(*users)
        and _patterns_may_meet(one.common_names or (), other.common_names or ())
        and _patterns_may_meet(one.virtual_hosts or (), other.virtual_hosts or ())
        and _ranges_may_meet(one.addresses or (), other.addresses or ())
    )


def _patterns_may_meet(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    def meet(one: Pattern, other: Pattern) -> bool:
        if one.is_literal or other.is_literal:
            return other.matches(one.prefix) if one.is_literal else one.matches(other.prefix)
        ends = [last if isinstance(last := each.tokens[-1], str) else "" for each in (one, other)]
        starts_alike = one.prefix.startswith(other.prefix) or other.prefix.startswith(one.prefix)
        return starts_alike and (ends[0].endswith(ends[1]) or ends[1].endswith(ends[0]))

    compiled = ([Pattern(text, Syntax.FIXED_NAME) for text in set(texts) if text] for texts in (ours, theirs))
    return not 0 < len(ours) * len(theirs) <= _MOST_PAIRS or any(meet(*pair) for pair in product(*compiled))


def _ranges_may_meet(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    return not 0 < len(ours) * len(theirs) <= _MOST_PAIRS or any(
        low.version == start.version and int(low) <= int(end) and int(start) <= int(high)
        for (low, high), (start, end) in product(map(address_range, ours), map(address_range, theirs))
    )
