"""What the names in a selector stand for."""

from collections.abc import Callable
from typing import Any, NoReturn

from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.mime import essence
from sluicegate.filters.selector import jms
from sluicegate.filters.selector.syntax import Name, Node, Path, Pick, refuse
from sluicegate.filters.selector.values import are_alike
from sluicegate.identity import Client
from sluicegate.resources.faults import format_path, nearest

Evaluate = Callable[[Message, Client], Any]
Charge = Callable[[int], None]
"""Takes the length of a list that is about to be searched, and raises if that costs too much."""

GROUPS, _LEVELS = ("client", "groups"), ("message", "levels")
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


def resolve(name: Name, charge: Charge) -> Evaluate:
    first, steps = str(name.path[0]), name.path[1:]
    if not steps:
        if is_content(name):
            return lambda message, client: message.text()
        if first in jms.HEADERS and not name.is_quoted:
            return lambda message, client: jms.header(message, first)
        return lambda message, client: message.properties.get(first)
    if first == "content":
        return _content(steps, charge)
    if first == "client" and steps[0] == "claims" and len(steps) > 1:
        return _claim(steps[1:], charge)
    if name.path[:2] == _LEVELS:
        return _level(name)
    written = _written(name.path)
    if written in _FACTS:
        return _FACTS[written]
    return _unknown(name, written)


def _written(path: Path) -> str:
    return format_path(tuple(0 if isinstance(step, Pick) else step for step in path))[:64]


def _level(name: Name) -> Evaluate:
    if len(name.path) != 3 or not isinstance(position := name.path[2], int):
        refuse(name.position, "message.levels is a list of text", "write message.levels[0], or x IN message.levels")

    def level(message: Message, client: Client) -> str | None:
        levels = message.destination.split("/", position + 1)
        return levels[position] if position < len(levels) else None

    return level


def _unknown(name: Name, written: str) -> NoReturn:
    first, steps = str(name.path[0]), name.path[1:]
    if name.path == GROUPS:
        refuse(name.position, "client.groups is a list", "write x IN client.groups")
    guess = nearest(written, [*_FACTS, "message.levels[0]", "client.groups", "client.claims.NAME"])
    if nearest(first, ["content"]) and first != "client":
        guess = _written(("content", *steps))
    hint = f"did you mean {guess}?" if guess else f'write content.{written} for JSON, or "{written}" for a property'
    refuse(name.position, f"there is no name {written}", hint)


def resolve_list(name: Name, charge: Charge) -> Evaluate:
    """For the right side of `x IN name`."""
    if name.path == GROUPS:
        return lambda message, client: client.groups
    if name.path == _LEVELS:
        return lambda message, client: message.destination.split("/")
    if is_untyped(name) or _written(name.path) in _FACTS or name.path[:2] == _LEVELS:
        refuse(name.position, "this is never a list", "use client.groups, a claim, content or ('a', 'b')")
    value = resolve(name, charge)
    if name.path not in _SCOPES:
        return value
    return lambda message, client: [found, *found.split()] if type(found := value(message, client)) is str else found


def _content(steps: Path, charge: Charge) -> Evaluate:
    if len(steps) > 1 or not isinstance(key := steps[0], str):
        return lambda message, client: _follow(message.shared_data(), steps, charge)

    def member(message: Message, client: Client) -> Any:
        content = message.shared_data()
        return content.get(key) if type(content) is dict else None

    return member


def _claim(steps: Path, charge: Charge) -> Evaluate:
    keys = next((position for position, step in enumerate(steps) if not isinstance(step, str)), len(steps))
    name, rest = ".".join(map(str, steps[:keys])), steps[keys:]
    return lambda message, client: _follow(client.claim(name), rest, charge)


def _follow(value: Any, steps: Path, charge: Charge) -> Any:
    for position, step in enumerate(steps):
        if isinstance(step, str):
            value = value.get(step) if type(value) is dict else None
        elif type(value) is not list:
            return None
        elif isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            return _pick(value, step, steps[position + 1 :], charge)
    return value


def _pick(items: list[Any], pick: Pick, rest: Path, charge: Charge) -> Any:
    """Taking the first of several would let a publisher hide a value behind a harmless one."""
    charge(len(items))
    field, wanted = pick
    picked = [item for item in items if type(item) is dict and item.get(field) == wanted]
    picked = [item for item in picked if are_alike(item[field], wanted)]  # Python holds True equal to 1
    if not picked:
        return None
    # Each item's share of the work is that much smaller.
    first, *others = (_follow(item, rest, lambda length: charge(length * len(picked))) for item in picked)
    if any(other != first or (type(other) is bool) != (type(first) is bool) for other in others):
        raise ContentError(f"several items of a list have the {field[:64]} that is picked, and they differ")
    return first
