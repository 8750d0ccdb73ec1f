"""What the console shows, as data of bounded size."""

from dataclasses import asdict
from itertools import chain, islice
from typing import Any

from sluicegate import __version__
from sluicegate.admin.clients import Json, clip, identity, listed
from sluicegate.admin.status import Status
from sluicegate.engine.revision import Revision
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import Description, Session

MOST_CLIENTS = MOST_LETTERS = 100
MOST_REFUSALS = MOST_GRANTS = 200
MOST_SUBSCRIPTIONS = 20  # for each client


def activity(status: Status, after: int) -> Json:
    """All that changes by the second, with the refusals whose numbers are past `after`."""
    revision, records = status.enforcer.revision, status.enforcer.records
    records.settle()
    return {
        "revision": revision.id,
        "ready": status.ready,
        "reloadError": status.reload_error,
        "listenerError": status.listener_error,
        "stalled": records.is_stalled,
        "connections": status.connections.count,
        "published": asdict(records.published),
        "delivered": asdict(records.delivered),
        "hits": [revision.hits[policy.name].count for policy in revision.policies],
        "filters": {name: asdict(step.stats) for name, step in revision.filters.items()},
        "refusals": records.recent.lines(after, MOST_REFUSALS),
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
            {"name": found.name, "type": found.spec.type, "query": clip(found.spec.query)}
            for found in revision.bundle.filters
        ],
        "makesLetters": any(found.spec.dead_letter for found in revision.bundle.filters)
        or bool(revision.spec.dead_letter),
        "missing": [str(fault) for fault in revision.bundle.missing],
    }


async def clients(connections: Connections, revision: Revision, search: str) -> Json:
    """The first clients that have `search` in their identity or in a subscription, whatever its case."""
    shown: list[Json] = []
    matching, search = 0, search.strip().casefold()

    def consider(session: Session) -> None:
        nonlocal matching
        description = session.describe()
        if description and (not search or _mentions(description, search)):
            matching += 1
            if len(shown) < MOST_CLIENTS:
                shown.append(_client(description, revision, search))

    if search:
        await connections.for_each(consider)
        return {"clients": shown, "matching": matching}
    for session in connections:
        consider(session)
        if len(shown) == MOST_CLIENTS:
            return {"clients": shown, "matching": connections.count}
    return {"clients": shown, "matching": matching}


def grants(answer: dict[str, Any]) -> Json:
    """An answer of `who_can` or `what_can`, with its lists cut short."""
    lists = {name: value for name, value in answer.items() if isinstance(value, list)}
    left_out = sum(len(value[MOST_GRANTS:]) for value in lists.values())
    return answer | {name: value[:MOST_GRANTS] for name, value in lists.items()} | {"leftOut": left_out}


def _mentions(description: Description, search: str) -> bool:
    """Whether the text is in the client's row, as the page words it."""
    client, subscriptions = description.client, description.subscriptions
    groups = ", ".join(dict.fromkeys(client.groups))
    facts = {"user": client.user, "name": client.common_name, "groups": groups, "virtual host": client.virtual_host}
    facts |= {"other names": ", ".join(client.alt_names), "fingerprint": client.fingerprint}
    known = [f"{name} {value}" for name, value in facts.items() if value] or ["anonymous"]
    texts = [client.id or "no ID", *known, f"{client.protocol} {client.address or ''}", *subscriptions]
    return search in "\0".join(chain(texts, *subscriptions.values())).casefold()


def _client(description: Description, revision: Revision, search: str) -> Json:
    client, subscriptions = description.client, description.subscriptions

    def misses(key: str) -> bool:
        return search not in "\0".join((key, *subscriptions[key])).casefold()

    keys = sorted(subscriptions, key=misses) if search else subscriptions
    return {
        **identity(client, revision),
        "subscriptionCount": len(subscriptions),
        "subscriptions": listed(subscriptions, islice(keys, MOST_SUBSCRIPTIONS)),
    }
