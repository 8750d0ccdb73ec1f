"""Whether some name matches two patterns at once."""

from collections.abc import Iterator, Sequence

from sluicegate.identity import Client
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Token, Variable

_MOST_STATES = 100_000  # past it the answer is yes, which is the safe one

_Items = list[str | Wildcard]  # single characters, ANY and LEVEL


def filter_tokens(topic_filter: str) -> list[Token]:
    """An MQTT topic filter as a pattern."""
    wildcards = {"+": Wildcard.LEVEL, "#": Wildcard.ANY}
    tokens: list[Token] = [wildcards.get(character, character) for character in topic_filter.removesuffix("/#")]
    return [*tokens, Wildcard.REST] if topic_filter.endswith("/#") else tokens


def overlap(one: Sequence[Token], other: Sequence[Token], client: Client | None = None) -> bool:
    """A variable stands for the one value that `client` has for it, and otherwise for any."""
    return any(_meet(left, right) for left in _forms(one, client) for right in _forms(other, client))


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
