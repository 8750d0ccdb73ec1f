"""Finding a name that lies in some regions and outside others, by running all their patterns as one automaton."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, product

from sluicegate.analysis.reasoning.marks import Budget, is_mark
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Variable

Form = tuple[str | Wildcard, ...]  # a pattern with its variables filled in


class AnyCase(str):
    """ASCII text in a form, which matches in either case."""

    __slots__ = ()


def forms(pattern: Pattern, values: Mapping[Variable, Sequence[str | Wildcard]]) -> Iterator[Form]:
    for chosen in product(*(values[variable] for variable in pattern.variables)):
        filling = dict(zip(pattern.variables, chosen, strict=True))
        form = tuple(filling[token] if isinstance(token, Variable) else token for token in pattern.tokens)
        if form[-1] is Wildcard.REST:
            yield form[:-1]
            form = (*form[:-1], "/", Wildcard.ANY)
        yield form


@dataclass(frozen=True, slots=True)
class Region:
    """The names that match one of some forms and none of the exceptions."""

    forms: tuple[Form, ...]
    exceptions: tuple[Form, ...] = ()
    takes_dollar: bool = False  # whether it can hold a name that begins with `$`


@dataclass(frozen=True, slots=True)
class Alphabet:
    """What makes a name well-formed."""

    banned: str = ""
    is_filter: bool = False  # `+` and a last `#` may fill a level


# Where in a level a name ends so far.
_EMPTY, _LEVEL_START, _INSIDE, _AFTER_PLUS, _AFTER_HASH = range(5)


class NameSearch:
    """Each position in each form is a bit, so one step of all the patterns is a few operations on one integer.

    A mark in a name is matched in one of two ways. Taken *strictly* it is a character like any other, so a match holds
    whatever it stands for. Taken *loosely* it matches if any text could. Each is used where it can only find too much.
    """

    def __init__(self, within: Sequence[Region], alphabet: Alphabet, budget: Budget) -> None:
        self._alphabet, self._budget = alphabet, budget
        self._expected: list[str] = []  # by bit: the character, or "" at a wildcard or an end
        self._by_character: dict[str, int] = {}
        self._start = self._any = self._level = self._loose = self._in_level = self._shuns_dollar = 0
        # The first region spells the names, marks included.
        self._within = [self._add(region, loose=bool(position), inside=True) for position, region in enumerate(within)]
        self._beyond: list[tuple[int, int, int]] = []

    def exclude(self, region: Region) -> None:
        self._beyond.append(self._add(region, loose=False, inside=False))

    def shortest(self) -> str | None:
        queue = deque([(self._closed(self._start), _EMPTY, "")])
        seen = set()
        while queue:
            state, place, name = queue.popleft()
            if name and self._accepts(state):
                return name
            for character in self._choices(state):
                self._budget.spend(1 + len(self._expected) // 2048)
                next_place = self._place_after(place, character)
                after = self._step(state & ~self._shuns_dollar if not name and character == "$" else state, character)
                alive = all(after & bits for bits, _, _ in self._within)
                if alive and next_place is not None and (after, next_place) not in seen:
                    seen.add((after, next_place))
                    queue.append((after, next_place, name + character))
        return None

    def _add(self, region: Region, loose: bool, inside: bool) -> tuple[int, int, int]:
        """The bits of the region's forms, those at their ends, and those at the ends of its exceptions."""
        bits, ends = self._lay(region.forms, loose)
        if not region.takes_dollar:
            self._shuns_dollar |= bits
        return bits, ends, self._lay(region.exceptions, loose=not inside)[1]

    def _lay(self, some_forms: Iterable[Form], loose: bool) -> tuple[int, int]:
        first, ends = 1 << len(self._expected), 0
        for form in some_forms:
            bit = 1 << len(self._expected)
            self._start |= bit
            items = _items(form, loose)
            self._budget.spend(len(items) * (1 + len(self._expected) // 2048))
            for item in items:
                if isinstance(item, str):
                    for character in (item.lower(), item.upper()) if isinstance(item, AnyCase) else (item,):
                        self._by_character[character] = self._by_character.get(character, 0) | bit
                elif item is Wildcard.ANY:
                    self._any |= bit
                else:
                    self._level |= bit
                self._expected.append(item if isinstance(item, str) else "")
                bit <<= 1
            self._expected.append("")
            ends |= bit
        bits = (1 << len(self._expected)) - first
        if loose:
            self._loose |= bits
            self._in_level |= bits & ~ends & ~self._by_character.get("/", 0)
        return bits, ends

    def _closed(self, state: int) -> int:
        return state | (state & (self._any | self._level)) << 1

    def _step(self, state: int, character: str) -> int:
        staying = self._any if character in "/#" else self._any | self._level
        after = (state & self._by_character.get(character, 0)) << 1 | state & staying
        if is_mark(character):
            reached = state & self._loose
            while reached & ~after or (reached := (after & self._in_level) << 1) & ~after:
                after |= reached
        return self._closed(after)

    def _accepts(self, state: int) -> bool:
        return all(state & ends and not state & excepted for _, ends, excepted in self._within) and not any(
            state & ends and not state & excepted for _, ends, excepted in self._beyond
        )

    def _choices(self, state: int) -> Iterable[str]:
        """One character for each different thing that can happen next, the most readable first."""
        leading = state & self._within[0][0]
        own = []
        is_open = leading & (self._any | self._level)
        while leading:
            position = leading.bit_length() - 1
            leading ^= 1 << position
            if self._expected[position]:
                own.append(self._expected[position])
        if not is_open:
            return own
        awaited = [each for each, bits in self._by_character.items() if state & bits and not is_mark(each)]
        other = next(each for each in chain("xyzabcdefg", map(chr, count(0x3B1))) if each not in awaited)
        return dict.fromkeys((other, *own, *awaited, "/", *("+#" if self._alphabet.is_filter else "")))

    def _place_after(self, place: int, character: str) -> int | None:
        if character in self._alphabet.banned or place == _AFTER_HASH:
            return None
        if not self._alphabet.is_filter:
            return _INSIDE
        if character == "/":
            return _LEVEL_START
        if character in "+#":
            return None if place > _LEVEL_START else _AFTER_PLUS if character == "+" else _AFTER_HASH
        return None if place == _AFTER_PLUS else _INSIDE


def _items(form: Form, loose: bool) -> list[str | Wildcard]:
    """Characters and wildcards, no two wildcards side by side."""
    items: list[str | Wildcard] = []
    for part in form:
        if isinstance(part, str) and (part.isascii() or not loose):
            items += map(AnyCase, part) if isinstance(part, AnyCase) else part
            continue
        pieces: Iterable[str | Wildcard] = part if isinstance(part, str) else [part]
        for piece in pieces:
            item: str | Wildcard = Wildcard.LEVEL if isinstance(piece, str) and is_mark(piece) else piece
            if isinstance(item, str) or not items or isinstance(items[-1], str):
                items.append(item)
            elif item is Wildcard.ANY:
                items[-1] = item
    return items
