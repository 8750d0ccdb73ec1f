"""What the names in a selector stand for."""

from collections.abc import Callable
from typing import Any, NoReturn

from sluicegate.filters.message import Message
from sluicegate.filters.mime import essence
from sluicegate.filters.selector import jms
from sluicegate.filters.selector.syntax import Name, Node, refuse
from sluicegate.identity import Client
from sluicegate.resources.faults import format_path, nearest

Evaluate = Callable[[Message, Client], Any]

GROUPS = ("client", "groups")
_SCOPES = (("client", "claims", "scope"), ("client", "claims", "scp"))  # OAuth writes these lists as words in one text

_FACTS: dict[str, Evaluate] = {
    "message.topic": lambda message, client: message.destination,
    "message.qos": lambda message, client: message.qos,
    "message.retain": lambda message, client: message.retain,
    "message.contentType": lambda message, client: essence(message.content_type),
    "message.size": lambda message, client: len(message.content),
    "client.id": lambda message, client: client.id or None,
    "client.user": lambda message, client: client.user or None,
    "client.commonName": lambda message, client: client.common_name or None,
}


def is_untyped(node: Node) -> bool:
    """Whether it is text that counts as a number or a boolean beside one: a property, or the whole content."""
    return isinstance(node, Name) and len(node.path) == 1


def is_content(name: Name) -> bool:
    return name.path[0] == "content" and (len(name.path) > 1 or not name.is_quoted)


def is_client(name: Name) -> bool:
    return name.path[0] == "client" and len(name.path) > 1


def resolve(name: Name) -> Evaluate:
    first, steps = str(name.path[0]), name.path[1:]
    if not steps:
        if is_content(name):
            return lambda message, client: message.text()
        if first in jms.HEADERS and not name.is_quoted:
            return lambda message, client: jms.header(message, first)
        return lambda message, client: message.properties.get(first)
    if first == "content":
        return _content(steps)
    if first == "client" and steps[0] == "claims" and len(steps) > 1:
        return _claim(steps[1:])
    written = format_path(name.path)[:64]
    if written in _FACTS:
        return _FACTS[written]
    return _unknown(name, written)


def _unknown(name: Name, written: str) -> NoReturn:
    first, steps = str(name.path[0]), name.path[1:]
    if name.path == GROUPS:
        refuse(name.position, "client.groups is a list", "write x IN client.groups")
    guess = nearest(written, [*_FACTS, "client.groups", "client.claims.NAME"])
    if nearest(first, ["content"]) and first != "client":
        guess = format_path(("content", *steps))[:64]
    hint = f"did you mean {guess}?" if guess else f'write content.{written} for JSON, or "{written}" for a property'
    refuse(name.position, f"there is no name {written}", hint)


def resolve_list(name: Name) -> Evaluate:
    """For the right side of `x IN name`."""
    if name.path == GROUPS:
        return lambda message, client: client.groups
    if is_untyped(name) or format_path(name.path) in _FACTS:
        refuse(name.position, "this is never a list", "use client.groups, a claim, content or ('a', 'b')")
    value = resolve(name)
    if name.path not in _SCOPES:
        return value
    return lambda message, client: [found, *found.split()] if type(found := value(message, client)) is str else found


def _content(steps: tuple[str | int, ...]) -> Evaluate:
    if len(steps) > 1 or not isinstance(key := steps[0], str):
        return lambda message, client: _follow(message.shared_data(), steps)

    def member(message: Message, client: Client) -> Any:
        content = message.shared_data()
        return content.get(key) if type(content) is dict else None

    return member


def _claim(steps: tuple[str | int, ...]) -> Evaluate:
    keys = next((position for position, step in enumerate(steps) if isinstance(step, int)), len(steps))
    name, rest = ".".join(map(str, steps[:keys])), steps[keys:]
    return lambda message, client: _follow(client.claim(name), rest)


def _follow(value: Any, steps: tuple[str | int, ...]) -> Any:
    for step in steps:
        if isinstance(step, str):
            value = value.get(step) if type(value) is dict else None
        else:
            value = value[step] if type(value) is list and step < len(value) else None
    return value
