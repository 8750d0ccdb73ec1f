"""Differences in the endpoint itself. Every field is reported here unless its effect is worked out elsewhere."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from sluicegate.analysis.diff.report import Entry
from sluicegate.analysis.diff.terms import Terms, change, filter_terms, reading_of
from sluicegate.engine.revision import Revision
from sluicegate.resources.client_block import format_time
from sluicegate.resources.vocabulary import Stage

_NEVER = datetime.max.replace(tzinfo=UTC)
_WORKED_OUT = ("connectionPolicies", "messagingPolicies", "blockedClients", "filters", "authentication.groups")


def changed_settings(old: Revision, new: Revision) -> Iterator[Entry]:
    for stage in Stage:
        was, now = (Terms(filter_terms(revision, None, stage)) for revision in (old, new))
        if was != now:
            message = f"all traffic at the {stage} stage: {now.since(was)}"
            yield Entry("changed", new.name, message, widens=now.is_laxer_than(was), narrows=was.is_laxer_than(now))

    earlier = {entry.topic: entry.message_schema for entry in old.spec.topics}
    for entry in new.spec.topics:
        if entry.message_schema and earlier.get(entry.topic) == entry.message_schema:
            read_so, read_now = (Terms(reading=reading_of(each, "", entry.message_schema, None)) for each in (old, new))
            if read_so != read_now:
                message = f"topic {entry.topic}: {read_now.since(read_so)}"
                yield Entry("changed", new.name, message, widens=bool(old.filters), narrows=bool(new.filters))

    yield from _changed_blocks(old, new)

    before, after = (dict(_fields(each.spec.model_dump(mode="json", by_alias=True))) for each in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            message = change(name, before.get(name), after.get(name))
            if doubt := _doubt(name, old, new):
                yield Entry("undecided", new.name, f"{message}, which may change {doubt}", widens=True, narrows=True)
            else:
                yield Entry(
                    "changed", new.name, message, widens=_widens(name, old, new), narrows=_widens(name, new, old)
                )


def _changed_blocks(old: Revision, new: Revision) -> Iterator[Entry]:
    """Who is blocked today is worked out elsewhere. A block that ends sooner lets its clients in on a later day."""
    ends = [_ends(revision) for revision in (old, new)]
    for clients, (name, now) in ends[1].items():
        if (was := ends[0].get(clients, (name, now))[1]) != now:
            message = change(
                f"the end of {name}", *("never" if end == _NEVER else format_time(end) for end in (was, now))
            )
            yield Entry("changed", new.name, message, widens=now < was, narrows=now > was)
    earlier = {block.name: block for block in old.blocked}
    for block in new.blocked:
        if block.spec and earlier.get(block.name, block).fires_will != block.fires_will:
            message = f"{block.name}: will is now {block.spec.will}"
            yield Entry("changed", new.name, message, widens=block.fires_will, narrows=not block.fires_will)


def _ends(revision: Revision) -> dict[str, tuple[str, datetime]]:
    """For each set of criteria, the block that lasts longest, with its end."""
    ends = sorted(((block.spec and block.spec.until) or _NEVER, block.name, block) for block in revision.blocked)
    return {block.clients.spec.model_dump_json(): (name, end) for end, name, block in ends}


def _fields(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if name in _WORKED_OUT or value is None:
        return
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _fields(inner, f"{name}.{key}".lstrip("."))
        if name.endswith(".tls"):
            yield name, "on"
    elif name == "listeners" and isinstance(value, list):
        for listener in value:
            yield from _fields(
                {key: inner for key, inner in listener.items() if key != "name"}, f"{name}.{listener['name']}"
            )
    else:
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _doubt(name: str, old: Revision, new: Revision) -> str:
    """What a field decides that the manifests alone do not show."""
    if name == "broker.flavor":
        return "which destinations a name reaches"
    if name == "broker.ignoreColonsInUserNames":
        return "which user a name stands for"
    if name == "authentication.jwt" and new.spec.authentication.jwt:
        return "who can prove an identity"
    for listener in new.spec.listeners:
        part = name.removeprefix(f"listeners.{listener.name}.")
        if part in (
            "protocol",
            "address",
            "tls.clientCertificate",
            "tls.clientCASecretName",
            "proxyProtocol.trustedAddresses",
        ):
            return "who can reach the gateway, and as whom"
    return ""


def _widens(name: str, old: Revision, new: Revision) -> bool:
    for now in new.spec.listeners:
        if name == f"listeners.{now.name}.origins":
            was = [listener for listener in old.spec.listeners if listener.name == now.name]
            return any(not listener.trusts(origin) for listener in was for origin in now.origins)
    match name:
        case "broker.allowRemoteGuest":
            return new.spec.broker.allow_remote_guest
        case "delegations":
            return not all(any(now.is_within(was) for was in old.spec.delegations) for now in new.spec.delegations)
        case "mode":
            return new.audit
        case "broadSubscriptions":
            return new.spec.broad_subscriptions == "Narrow"
        case "authentication.passwords":
            return bool(new.spec.authentication.jwt) and new.spec.authentication.passwords == "Broker"
        case "topics":  # a message's type decides which filters see it
            types = [
                [
                    (entry.topic, entry.content_type, entry.message_schema, entry.content_encoding)
                    for entry in each.spec.topics
                ]
                for each in (old, new)
            ]
            return types[0] != types[1] and bool(old.filters or any(each.spec.content_types for each in old.policies))
    return False
