"""Clients as JSON of bounded size, for `sluicegate client` and the console."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import islice

from sluicegate.admin.status import Status
from sluicegate.enforcement.histories import LONGEST_TEXT, History, name_of
from sluicegate.engine.claims import claims_in_use
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.net.sessions import Description, Session
from sluicegate.state.letter_format import timestamp

_MOST_SUBSCRIPTIONS = 1000
_MOST_GROUPS = 1024

Json = dict[str, object]


async def client_view(status: Status, name: str) -> Json:
    """Why a client may be missing messages. It sums all connections under the name, whether open or ended."""
    name = name[:LONGEST_TEXT]
    answers = await status.ask_all(_connections_named, name)
    ended = sorted((history for history, _ in answers), key=lambda history: history.left.time if history.left else 0)
    found = [description for _, descriptions in answers for description in descriptions]
    history = History.sum_of((*ended, *(each.history for each in found)))
    client = found[-1].client if found else history.client
    subscriptions = {key: rules for each in found for key, rules in each.subscriptions.items()}
    return {
        "client": name,
        "connected": bool(found),
        "connections": len(found),
        "identity": client and identity(client, status.enforcer.revision),
        "subscriptionCount": len(subscriptions),
        "subscriptions": listed(subscriptions, islice(subscriptions, _MOST_SUBSCRIPTIONS)),
        "messages": {"publish": asdict(history.published), "deliver": asdict(history.delivered)},
        "waiting": {
            "messages": sum(each.waiting.messages for each in found),
            "bytes": sum(each.waiting.size for each in found),
        },
        "refusals": _refusals(history),
        "lastLeft": history.left and {"time": timestamp(history.left.time), "reason": history.left.reason},
    }


async def _connections_named(status: Status, name: str) -> tuple[History, list[Description]]:
    """In one process: the history of those that have ended, and those that are open."""
    found = []

    def consider(session: Session) -> None:
        if (description := session.describe()) and name_of(description.client) == name:
            found.append(description)

    await status.connections.for_each(consider)
    return status.enforcer.records.histories.of(name), found


def identity(client: Client, revision: Revision) -> Json:
    return {
        "id": clip(client.id),
        "user": clip(client.user),
        "groups": [clip(group) for group in islice(dict.fromkeys(client.groups), _MOST_GROUPS)],
        "claims": claims_in_use(revision, client),
        "virtualHost": clip(client.virtual_host),
        "origin": clip(client.foreign_origin),
        "commonName": clip(client.common_name),
        "subjectAltNames": [clip(name) for name in client.alt_names[:_MOST_GROUPS]],
        "fingerprint": client.fingerprint,
        "address": str(client.address or ""),
        "protocol": client.protocol,
        "listener": client.listener,
    }


def listed(subscriptions: Mapping[str, tuple[str, ...]], keys: Iterable[str]) -> list[Json]:
    return [{"destination": clip(key), "rules": [clip(rule) for rule in subscriptions[key]]} for key in keys]


def clip(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def _refusals(history: History) -> list[Json]:
    return [
        {
            "time": timestamp(repeats.time),
            "count": repeats.times,
            "action": action,
            "stage": stage and stage.lower(),
            "destination": repeats.destination,
            "outcome": repeats.outcome,
            "reason": reason,
            "policy": repeats.policy,
            "filter": repeats.filter,
        }
        for (action, stage, reason), repeats in (history.refusals or {}).items()
    ]
