"""Finding the few entries of a long ordered list that could match, so that its length does not set the cost.

Each entry is filed under the rarest thing that every match must have: a whole level, a prefix or a suffix of the name,
or a literal part of the client's identity. An index only narrows the search; the entries still decide.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from sluicegate.identity import Client
from sluicegate.policy.client_keys import ClientKeys, Kind, key_sets
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern

_Key = tuple[str | Kind, str]
_LEVEL, _PREFIX, _SUFFIX = "level", "prefix", "suffix"


class Index:
    def __init__(self, entries: Sequence[tuple[Pattern | None, Criteria | None]]) -> None:
        choices: list[list[Sequence[_Key]]] = [
            [*_name_keys(pattern), *(key_sets(clients) if clients else ())] for pattern, clients in entries
        ]
        uses = Counter(key for options in choices for key in set().union(*options))
        self._everywhere: list[int] = []
        self._filed: dict[str | Kind, dict[str, list[int]]] = {_LEVEL: {}, _PREFIX: {}, _SUFFIX: {}}
        for position, options in enumerate(choices):
            if not options:
                self._everywhere.append(position)
                continue
            for kind, text in set(min(options, key=lambda keys: max(uses[key] for key in keys))):
                self._filed.setdefault(kind, {}).setdefault(text, []).append(position)
        self._by_client = [ClientKeys(kind, filed) for kind, filed in self._filed.items() if isinstance(kind, Kind)]
        self._prefix_lengths = sorted({len(prefix) for prefix in self._filed[_PREFIX]})
        self._suffix_lengths = sorted({len(suffix) for suffix in self._filed[_SUFFIX]})

    def for_client(self, client: Client | None = None) -> Sequence[int]:
        """The positions that are candidates for a client whatever the name, in order."""
        own = {position for keys in self._by_client for position in keys.positions(client)} if client else None
        return sorted(own.union(self._everywhere)) if own else self._everywhere

    def candidates(self, name: str, for_client: Sequence[int]) -> Sequence[int]:
        """The positions that could match, in order."""
        levels, prefixes, suffixes = self._filed[_LEVEL], self._filed[_PREFIX], self._filed[_SUFFIX]
        found: list[Sequence[int]] = [levels[level] for level in levels.keys() & name.split("/")] if levels else []
        for length in self._prefix_lengths:
            if positions := prefixes.get(name[:length]):
                found.append(positions)
        for length in self._suffix_lengths:
            if positions := suffixes.get(name[-length:]):
                found.append(positions)
        if for_client:
            found.append(for_client)
        return found[0] if len(found) == 1 else sorted(set().union(*found))


def _name_keys(pattern: Pattern | None) -> Iterator[list[_Key]]:
    """Levels come first: they are the cheapest to look up, and so should win a tie."""
    if pattern is None:
        return
    tokens = pattern.tokens
    for position, token in enumerate(tokens):
        if isinstance(token, str):
            pieces = token.split("/")
            opens_a_level = position == 0
            closes_a_level = tokens[position + 1 :] in ((), (Wildcard.REST,))
            for level in pieces[0 if opens_a_level else 1 : None if closes_a_level else -1]:
                yield [(_LEVEL, level)]
    if pattern.prefix:
        yield [(_PREFIX, pattern.prefix)]
    if isinstance(tokens[-1], str):
        yield [(_SUFFIX, tokens[-1])]
