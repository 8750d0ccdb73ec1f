"""Which of many policies could match a request that another one matches, without trying every pair."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain

from sluicegate.policy.criteria import Criteria
from sluicegate.policy.patterns import Pattern

Scope = tuple[Pattern | None, Criteria]
_Literals = dict[str, frozenset[str]]  # for each criterion of which a client has one value, the values that meet it


class Neighbours:
    def __init__(self, entries: Iterable[tuple[int, Scope]]) -> None:
        """Each entry comes with the number by which it is to be known."""
        self._entries = {number: (pattern, _literals(criteria)) for number, (pattern, criteria) in entries}
        self._by_prefix = sorted((_prefix(pattern), number) for number, (pattern, _) in self._entries.items())
        self._with_prefix: dict[str, list[int]] = {}
        for prefix, number in self._by_prefix:
            self._with_prefix.setdefault(prefix, []).append(number)
        self._by_literal: dict[tuple[str, str | None], list[int]] = {}
        for number, (_, literals) in self._entries.items():
            for criterion in ("clientIDs", "userIDs", "commonNames"):
                for value in literals.get(criterion) or [None]:
                    self._by_literal.setdefault((criterion, value), []).append(number)

    def of(self, entry: Scope) -> list[int]:
        """The numbers of all entries but those that plainly share no request with this one, in order."""
        if not self._entries:
            return []
        pattern, literals = entry[0], _literals(entry[1])
        prefix = _prefix(pattern)
        low, high = (bisect_left(self._by_prefix, (edge, -1)) for edge in (prefix, prefix + "\U0010ffff" * 2))
        shorter = [self._with_prefix.get(prefix[:length], ()) for length in range(len(prefix))]
        fewest: Iterable[int] = chain(*shorter, (self._by_prefix[at][1] for at in range(low, high)))
        size = high - low + sum(map(len, shorter))
        for criterion, values in literals.items():
            lists = [self._by_literal.get((criterion, value), ()) for value in (*values, None)]
            if sum(map(len, lists)) < size:
                fewest, size = chain(*lists), sum(map(len, lists))
        return sorted(number for number in set(fewest) if _may_meet(pattern, literals, *self._entries[number]))


def _prefix(pattern: Pattern | None) -> str:
    return pattern.prefix if pattern else ""


def _literals(criteria: Criteria) -> _Literals:
    return {
        keys[0][0]: frozenset(value for _, value in keys) for keys in criteria.key_sets() if keys[0][0] != "groupIDs"
    }


def _may_meet(pattern: Pattern | None, literals: _Literals, other: Pattern | None, others: _Literals) -> bool:
    if pattern and other:
        if not (pattern.prefix.startswith(other.prefix) or other.prefix.startswith(pattern.prefix)):
            return False
        end, other_end = pattern.tokens[-1], other.tokens[-1]
        if (
            isinstance(end, str)
            and isinstance(other_end, str)
            and not (end.endswith(other_end) or other_end.endswith(end))
        ):
            return False
    return not any(
        criterion in others and values.isdisjoint(others[criterion]) for criterion, values in literals.items()
    )
