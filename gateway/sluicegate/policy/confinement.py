"""Proving that every name which one pattern can match, for any values of its variables, is matched by some others.

The pattern is followed as an automaton, beside the set of places that the others can have reached on the same text.
Characters that none of the others spell out all act alike, so one stands for them all, and the search is finite.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Token, Variable

_MOST_STEPS = 50_000

_Item = str | Wildcard | Variable | None  # one character; a wildcard; one character of a value; the end of a form
_Places = frozenset[int]


class TooIntricate(Exception):
    """The search was given up, so nothing is proved."""


@dataclass(slots=True)
class Effort:
    """The steps that are left for a series of proofs. Counting steps gives the same answer on every machine."""

    left: int = 8 * _MOST_STEPS


def name_outside(
    inner: Sequence[Token], outers: Iterable[Sequence[Token]], reserved: str = "/", effort: Effort | None = None
) -> str | None:
    """A name that `inner` matches and none of `outers` does, or None if there is none. Raises TooIntricate.

    A variable stands for any text without a `reserved` character, at each of its places anew. `outers` have none.
    """
    outers = list(outers)
    if any(_plainly_covers(outer, inner) for outer in outers):
        return None
    effort = effort or Effort()
    floor = max(effort.left - _MOST_STEPS, 0)
    if effort.left <= 0:
        raise TooIntricate
    own, others = _Automaton([inner], reserved), _Automaton(outers, reserved)
    spelt = {item for item in others.items if isinstance(item, str)} | {"/"}
    unspelt = next(each for each in map(chr, count(ord("x"))) if each.isalpha() and each not in spelt)
    alphabet = [unspelt, *sorted(spelt)]

    waiting = deque((place, others.start, "") for place in sorted(own.start))
    seen = {(place, others.start) for place in own.start}
    effort.left -= (len(own.items) + len(others.items)) // 8
    while waiting:
        place, places, name = waiting.popleft()
        item = own.items[place]
        if item is None and all(others.items[each] is not None for each in places):
            return name
        for character in item if isinstance(item, str) else alphabet:
            effort.left -= 1 + len(places)
            if effort.left < floor:
                raise TooIntricate
            reached = others.after(places, character)
            for following in sorted(own.after([place], character)):
                if (following, reached) not in seen:
                    seen.add((following, reached))
                    waiting.append((following, reached, name + character))
    return None


def _plainly_covers(outer: Sequence[Token], inner: Sequence[Token]) -> bool:
    """The usual case, which needs no search: they begin alike, and `outer` ends in a wildcard for all the rest."""
    match outer:
        case [Wildcard.ANY]:
            return True
        case [*head, str(opening), Wildcard.ANY | Wildcard.REST as rest] if len(inner) > len(head):
            opening += "/" if rest is Wildcard.REST else ""
            following = inner[len(head)]
            if list(inner[: len(head)]) == head and isinstance(following, str) and following.startswith(opening):
                return True
    return outer == inner


class _Automaton:
    """The forms of some patterns, end to end. A place is the position of the item that is to be matched next."""

    def __init__(self, patterns: Iterable[Sequence[Token]], reserved: str) -> None:
        self._reserved = reserved
        self.items: list[_Item] = []
        starts = []
        for form in (form for pattern in patterns for form in _forms(pattern)):
            starts.append(len(self.items))
            self.items += (*form, None)
        self.start = self._closed(starts)

    def after(self, places: Iterable[int], character: str) -> _Places:
        reached = []
        for place in places:
            item = self.items[place]
            if item is Wildcard.ANY or (item is Wildcard.LEVEL and character != "/"):
                reached.append(place)
            elif isinstance(item, Variable) and character not in self._reserved:
                reached += (place, place + 1)
            elif item == character:
                reached.append(place + 1)
        return self._closed(reached)

    def _closed(self, places: list[int]) -> _Places:
        """With the places behind wildcards, which may match nothing."""
        for place in places:  # which grows meanwhile
            if isinstance(self.items[place], Wildcard):
                places.append(place + 1)
        return frozenset(places)


def _forms(tokens: Sequence[Token]) -> Iterator[list[_Item]]:
    items: list[_Item] = []
    for token in tokens:
        if token is Wildcard.REST:
            yield [*items, "/", Wildcard.ANY]
        else:
            items += token if isinstance(token, str) else [token]
    yield items
