"""Whether some name matches both a pattern and a name or topic filter."""

from collections.abc import Iterator, Sequence

from sluicegate.identity import Client
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Token, Variable

_MOST_STATES = 100_000  # past it the answer is yes, which is the safe one

_Items = list[str | Wildcard]  # single characters, ANY and LEVEL


def overlaps(pattern: Pattern, name: str, is_filter: bool, client: Client | None = None) -> bool:
    """A variable stands for the one value that `client` has for it, and otherwise for any."""
    if name.startswith("$") != pattern.prefix.startswith("$") and (pattern.prefix or name.startswith("$")):
        return False
    asked: list[Token] = [name]
    if is_filter:
        levels = {"+": Wildcard.LEVEL, "#": Wildcard.ANY}
        asked = [levels.get(character, character) for character in name.removesuffix("/#")]
        asked += [Wildcard.REST] * name.endswith("/#")
    return any(_meet(one, other) for one in _forms(pattern.tokens, client) for other in _forms(asked, None))


def _forms(tokens: Sequence[Token], client: Client | None) -> Iterator[_Items]:
    items: _Items = []
    for token in tokens:
        if token is Wildcard.REST:
            yield [*items, "/", Wildcard.ANY]
        elif isinstance(token, Variable):
            values = token.values(client) if client else ()
            items += values[0] if len(values) == 1 else [Wildcard.LEVEL]
        else:
            items += token if isinstance(token, str) else [token]
    yield items


def _meet(one: _Items, other: _Items) -> bool:
    seen, waiting = set(), [(0, 0)]
    while waiting:
        state = here, there = waiting.pop()
        if state in seen:
            continue
        seen.add(state)
        if state == (len(one), len(other)) or len(seen) > _MOST_STATES:
            return True
        left, right = one[here] if here < len(one) else None, other[there] if there < len(other) else None
        if isinstance(left, Wildcard) or _takes(right, left):
            waiting.append((here + 1, there))
        if isinstance(right, Wildcard) or _takes(left, right):
            waiting.append((here, there + 1))
        if isinstance(left, str) and left == right:
            waiting.append((here + 1, there + 1))
    return False


def _takes(wildcard: str | Wildcard | None, item: str | Wildcard | None) -> bool:
    return isinstance(item, str) and (wildcard is Wildcard.ANY or (wildcard is Wildcard.LEVEL and item != "/"))
