"""What the console shows, as data of bounded size."""

from dataclasses import asdict
from itertools import islice

from sluicegate import __version__
from sluicegate.admin.status import Status
from sluicegate.engine.revision import Revision
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import Description, Session

MOST_CLIENTS = 100
MOST_SUBSCRIPTIONS = 20  # for each client, and as many groups
_LONGEST_TEXT = 512

Json = dict[str, object]


def activity(status: Status, after: int) -> Json:
    """All that changes by the second, with the refusals whose numbers are past `after`."""
    revision, records = status.enforcer.revision, status.enforcer.records
    return {
        "revision": revision.id,
        "ready": status.ready,
        "error": status.error,
        "connections": status.connections.count,
        "published": asdict(records.published),
        "delivered": asdict(records.delivered),
        "hits": [revision.hits[policy.name].count for policy in revision.policies],
        "filters": {name: asdict(step.stats) for name, step in revision.filters.items()},
        "refusals": [line for line in records.recent if isinstance(n := line["sequence"], int) and n > after],
        "suppressed": records.suppressed_lines,
    }


def configuration(revision: Revision) -> Json:
    return {
        "version": __version__,
        "endpoint": revision.name,
        "revision": revision.id,
        "mode": revision.spec.mode,
        "listeners": [
            {"name": listener.name, "protocol": listener.protocol, "port": listener.port}
            for listener in revision.spec.listeners
        ],
        "blockedClients": len(revision.spec.blocked_clients),
        "connectionPolicies": [{"name": p.name, "spec": p.spec.manifest()} for p in revision.connection_policies],
        "policies": [{"name": policy.name, "spec": policy.spec.manifest()} for policy in revision.policies],
        "filters": [
            {"name": found.name, "type": found.spec.type, "query": _clip(found.spec.query)}
            for found in revision.bundle.filters
        ],
        "missing": [str(fault) for fault in revision.bundle.missing],
    }


async def clients(connections: Connections, search: str) -> Json:
    """The first clients that have `search` in their identity or in a subscription, whatever its case."""
    shown: list[Json] = []
    matching, search = 0, search.casefold()

    def consider(session: Session) -> None:
        nonlocal matching
        description = session.describe()
        if description and (not search or _mentions(description, search)):
            matching += 1
            if len(shown) < MOST_CLIENTS:
                shown.append(_client(description, search))

    if search:
        await connections.for_each(consider)
        return {"clients": shown, "matching": matching}
    for session in connections:
        consider(session)
        if len(shown) == MOST_CLIENTS:
            return {"clients": shown, "matching": connections.count}
    return {"clients": shown, "matching": matching}


def _mentions(description: Description, search: str) -> bool:
    client = description.client
    texts = (
        client.id,
        client.user,
        client.common_name,
        client.protocol,
        client.virtual_host,
        *client.groups,
        *description.subscriptions,
    )
    return search in "\0".join(texts).casefold() or search in str(client.address or "")


def _client(description: Description, search: str) -> Json:
    client, subscriptions = description.client, description.subscriptions
    keys = sorted(subscriptions, key=lambda key: search not in key.casefold()) if search else subscriptions
    return {
        "id": _clip(client.id),
        "user": _clip(client.user),
        "groups": [_clip(group) for group in client.groups[:MOST_SUBSCRIPTIONS]],
        "commonName": _clip(client.common_name),
        "address": str(client.address or ""),
        "protocol": client.protocol,
        "listener": client.listener,
        "virtualHost": _clip(client.virtual_host),
        "subscriptionCount": len(subscriptions),
        "subscriptions": [
            {"destination": _clip(key), "rules": [_clip(rule) for rule in subscriptions[key]]}
            for key in islice(keys, MOST_SUBSCRIPTIONS)
        ],
    }


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
