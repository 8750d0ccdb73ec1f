"""What the console shows, as data of bounded size."""

import asyncio
from collections.abc import Hashable
from dataclasses import asdict
from itertools import chain, islice
from typing import Any

from sluicegate import __version__
from sluicegate.admin.clients import Json, clip, identity, listed
from sluicegate.admin.status import Status
from sluicegate.admin.workers import Counts
from sluicegate.enforcement.recent import Line, number_of, with_best_claim
from sluicegate.engine.decisions import Outcome
from sluicegate.engine.revision import Revision
from sluicegate.net.sessions import Description, Session
from sluicegate.resources.vocabulary import Stage

MOST_CLIENTS = MOST_LETTERS = 100
MOST_REFUSALS = MOST_GRANTS = 200
MOST_SUBSCRIPTIONS = 20  # for each client


async def activity(status: Status, after: int) -> Json:
    """All that changes by the second, with the refusals whose numbers are past `after`."""
    # A later one could be heard of before an earlier one of another worker's, which the page would then never ask for.
    last = status.enforcer.records.numbering.last
    theirs, refusals = await asyncio.gather(status.workers.total(_counts), status.ask_all(_refusals, after))
    revision, own = status.enforcer.revision, await _counts(status)

    def total(*key: str) -> float:
        return own.get(key, 0) + theirs.get(key, 0)

    return {
        "revision": revision.id,
        "ready": status.is_ready,
        "reloadError": status.reload_error,
        "listenerError": status.listener_error,
        "stalled": status.enforcer.records.is_stalled,
        "connections": status.connections.total,
        "published": {outcome: total("stage", Stage.PUBLISH, outcome) for outcome in Outcome},
        "delivered": {outcome: total("stage", Stage.DELIVER, outcome) for outcome in Outcome},
        "hits": [total("policy", name) for name in revision.hits],
        "filters": {
            name: {field: total("filter", name, field) for field in asdict(step.stats)}
            for name, step in revision.filters.items()
        },
        "refusals": with_best_claim((line for line in chain(*refusals) if number_of(line) <= last), MOST_REFUSALS),
        "suppressed": total("suppressed"),
    }


async def _counts(status: Status) -> Counts:
    revision, records = status.enforcer.revision, status.enforcer.records
    records.settle()
    counts: dict[Hashable, float] = {("policy", name): hits.count for name, hits in revision.hits.items() if hits.count}
    for stage in Stage:
        counts |= {("stage", stage, outcome): count for outcome, count in asdict(records.counters(stage)).items()}
    for name, step in revision.filters.items():
        counts |= {("filter", name, field): count for field, count in asdict(step.stats).items()}
    return counts | {("suppressed",): records.suppressed_lines}


async def _refusals(status: Status, after: int) -> list[Line]:
    return status.enforcer.records.recent.lines(after, MOST_REFUSALS)


async def refusal(status: Status, number: int) -> Json | None:
    """The explanation of a refusal, by the process that has its record."""
    return next(filter(None, await status.ask_all(_explanation, number)), None)


async def _explanation(status: Status, number: int) -> Json | None:
    if (refused := status.enforcer.records.recent.get(number)) is None:
        return None
    from sluicegate.analysis.recorded import explain_refusal  # most gateways are never asked

    return {**explain_refusal(refused, status.enforcer.revision), "current": status.enforcer.revision.id}


def configuration(revision: Revision) -> Json:
    policies = {policy.name: policy for policy in revision.policies}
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
        "blocks": [{"name": each.name, "spec": each.spec.manifest()} for each in revision.bundle.blocks[:MOST_GRANTS]],
        "connectionPolicies": [{"name": p.name, "spec": p.spec.manifest()} for p in revision.connection_policies],
        "policies": [{"name": policy.name, "spec": policy.spec.manifest()} for policy in policies.values()],
        "filters": [
            {"name": found.name, "type": found.spec.type, "query": clip(found.spec.query)}
            for found in revision.bundle.filters
        ],
        "makesLetters": any(found.spec.dead_letter for found in revision.bundle.filters)
        or bool(revision.spec.dead_letter),
        "missing": [str(fault) for fault in revision.bundle.missing],
    }


async def clients(status: Status, search: str) -> Json:
    """The first clients that have `search` in their identity or in a subscription, whatever its case."""
    answers = await status.ask_all(_clients, search)
    shown = [client for found, _ in answers for client in found]
    return {"clients": shown[:MOST_CLIENTS], "matching": sum(matching for _, matching in answers)}


async def _clients(status: Status, search: str) -> tuple[list[Json], int]:
    connections, revision, shown = status.connections, status.enforcer.revision, list[Json]()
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
        return shown, matching
    for session in connections:
        consider(session)
        if len(shown) == MOST_CLIENTS:
            return shown, connections.count
    return shown, matching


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
