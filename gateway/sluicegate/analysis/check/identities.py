"""Warnings about who a policy takes its clients to be."""

from collections.abc import Iterable, Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.population import (
    CLIENT_ID,
    Demand,
    id_patterns,
    name_pattern,
    variables_of,
)
from sluicegate.analysis.reasoning.search import Question, Reasoner
from sluicegate.engine.identity_rules import Lack, criteria_lack, destination_lacks, knows_users, takes_certificates
from sluicegate.engine.revision import Revision
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.faults import FieldPath, nearest
from sluicegate.resources.manifests import Resource
from sluicegate.resources.values import Model

_MOST_CONNECTION_POLICIES = 8  # that are tried for a client that could pick its ID


def warnings(revision: Revision) -> Iterator[Finding]:
    bundle = revision.bundle
    for position, blocked in enumerate(revision.spec.blocked_clients):
        yield from _unmeetable(revision, bundle.endpoint, ("blockedClients", position), blocked)
    for position, delegation in enumerate(revision.spec.delegations):
        if delegation.clients:
            yield from _unmeetable(revision, bundle.endpoint, ("delegations", position, "clients"), delegation.clients)
    for block in bundle.blocks:
        yield from _unmeetable(revision, block, ("clients",), block.spec.clients)
    for admitting in bundle.connection_policies:
        yield from _unmeetable(revision, admitting, ("clients",), admitting.spec.clients)
    for resource in bundle.messaging_policies:
        yield from _unmeetable(revision, resource, ("clients",), resource.spec.clients)
        yield from _lacking(revision, resource, (), destination_lacks(revision.spec, resource.spec))
    open_ids = _OpenClientIDs(revision)
    for resource, policy in revision.sourced_policies:
        if lax := open_ids.for_policy(policy):
            in_name = CLIENT_ID in variables_of(policy)
            message = f"it trusts the client ID, which connection policy {lax} of {bundle.endpoint} lets clients choose"
            hint = 'tie the ID to an identity, as in clientIDs: ["${UserID}-*"], or go by user or certificate instead'
            where = policy.field if in_name else ("clients", "clientIDs")
            yield Finding(Code.UNBOUND_CLIENT_ID, resource.fault(where, message, hint))


class _OpenClientIDs:
    """The connection policies that let a client choose its ID."""

    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        self._policies = [policy for policy in revision.connection_policies if not _binds_id(policy.spec.clients)]
        self._reasoner = Reasoner(revision) if self._policies else None

    def for_policy(self, policy: MessagingPolicy) -> str | None:
        clients = policy.spec.clients
        goes_by_id = bool(id_patterns(clients)) and not any(map(_names_someone, policy.clients.specs))
        is_bound = any(map(_binds_id, policy.clients.specs))
        if not self._reasoner or is_bound or not (goes_by_id or CLIENT_ID in variables_of(policy)):
            return None
        for admitting in self._policies[:_MOST_CONNECTION_POLICIES]:
            if admitting.clients.is_everyone:
                return admitting.name
            within = [Demand(self._revision, policy.clients), Demand(self._revision, admitting.clients)]
            if self._reasoner.answer(Question(None, within, (), lambda *_: True)).example:
                return admitting.name
        return None


def _binds_id(clients: ClientCriteria) -> bool:
    patterns = id_patterns(clients)
    tied = all(any(variable != CLIENT_ID for variable in pattern.variables) for pattern in patterns)
    return bool(patterns) and (tied or (_names_someone(clients) and not any(each.has_wildcards for each in patterns)))


def _names_someone(clients: ClientCriteria) -> bool:
    """Whether the criteria ask for something that a client cannot just claim."""
    lists = (clients.user_ids, clients.group_ids, clients.common_names, *(clients.claims or {}).values())
    return any(texts and "*" not in texts for texts in (*lists, clients.subject_alt_names, clients.fingerprints))


def _unmeetable(
    revision: Revision, resource: Resource[Model], path: FieldPath, clients: ClientCriteria
) -> Iterator[Finding]:
    by_typed_name = [("userIDs",)] if path[0] == "blockedClients" or resource.kind == "ClientBlock" else []
    lacks = (lack for lack in criteria_lack(revision.spec, clients) if lack.field not in by_typed_name)
    yield from _lacking(revision, resource, path, lacks)

    spec, endpoint = revision.spec, revision.bundle.endpoint
    defined = spec.authentication.groups
    if defined and knows_users(spec) and not spec.authentication.jwt and not takes_certificates(spec):
        for position, text in enumerate(clients.group_ids or ()):
            if text not in defined and not any(map(name_pattern(text).matches, defined)):
                hint = _suggest(text, list(defined)[:200], "add it to authentication.groups")
                fault = resource.fault((*path, "groupIDs", position), f"{endpoint} has no group {text!r}", hint)
                yield Finding(Code.NO_IDENTITY, fault)
    for field, given, known in (
        ("listeners", clients.listeners, [listener.name for listener in spec.listeners]),
        ("protocols", clients.protocols, [str(listener.protocol) for listener in spec.listeners]),
    ):
        if given and set(given).isdisjoint(known):
            hint = _suggest(given[0], known, "add one, or change the criterion")
            message = f"{endpoint} has no listener that is {' or '.join(given)}"
            yield Finding(Code.NO_LISTENER, resource.fault((*path, field), message, hint))


def _suggest(word: str, known: list[str], otherwise: str) -> str:
    guess = nearest(word, known)
    return f"did you mean {guess}?" if guess else otherwise


def _lacking(
    revision: Revision, resource: Resource[Model], path: FieldPath, lacks: Iterable[Lack]
) -> Iterator[Finding]:
    for lack in lacks:
        message = f"it needs {lack.what}, which {revision.bundle.endpoint} cannot establish"
        yield Finding(Code.NO_IDENTITY, resource.fault((*path, *lack.field), message, lack.hint))
