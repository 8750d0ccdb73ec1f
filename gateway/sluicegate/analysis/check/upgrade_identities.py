"""Client criteria that the previous release matched to other clients."""

from collections.abc import Iterator

from sluicegate.engine.revision import Revision
from sluicegate.identity import is_loopback
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault
from sluicegate.resources.virtual_hosts import has_virtual_hosts, qualifies_users
from sluicegate.resources.vocabulary import Protocol


def changed_criteria(revision: Revision) -> Iterator[Fault]:
    bundle, spec = revision.bundle, revision.spec
    for position, blocked in enumerate(spec.blocked_clients):
        if blocked.user_ids and spec.authentication.passwords != "Broker":
            problem, hint = (
                "it now matches a user name as it is typed, checked or not",
                "remove it if need be",
            )
            yield bundle.endpoint.fault(("blockedClients", position, "userIDs"), problem, hint)
    for admitting in bundle.connection_policies:
        yield from (admitting.fault(*change) for change in _changes(spec, admitting.spec.clients))
    for policy in bundle.messaging_policies:
        yield from (policy.fault(*change) for change in _changes(spec, policy.spec.clients))


def _changes(spec: EndpointSpec, clients: ClientCriteria) -> Iterator[tuple[tuple[str, ...], str, str]]:
    users, broker = clients.user_ids or (), spec.broker
    if qualifies_users(broker) and any(":" in user for user in users) and spec.authentication.passwords == "Broker":
        hint = "if the colon is part of the name, set broker.ignoreColonsInUserNames"
        yield ("clients", "userIDs"), "VHOST:USER now names a user in a virtual host, on every protocol", hint
    is_near = has_virtual_hosts(broker) and any(is_loopback(link.host) for link in broker.links.values())
    if is_near and "guest" in users and not broker.allow_remote_guest:
        hint = "give its clients another user, or set broker.allowRemoteGuest"
        yield ("clients", "userIDs"), "guest is now admitted only from loopback", hint
    for claim in sorted({"scope", "scp"} & (clients.claims or {}).keys()):
        yield ("clients", "claims", claim), "it now matches each word of the claim too", "narrow it if need be"
    if clients.addresses or clients.common_names:
        for listener in spec.listeners:
            takes_pages = listener.transport == "WebSocket" or listener.protocol is Protocol.HTTP
            fits = listener.name in (clients.listeners or [listener.name])
            if takes_pages and fits and not listener.origins:
                problem = f"at listener {listener.name}, it no longer matches web pages of other origins"
                yield ("clients", "addresses" if clients.addresses else "commonNames"), problem, "list those in origins"
                break
