"""The literal parts of client criteria, by which an index finds the entries that could match a client."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria, criterion_values
from sluicegate.policy.patterns import Pattern
from sluicegate.resources.faults import FieldPath

_ADDRESSES: FieldPath = ("addresses",)


class Part(Enum):
    WHOLE, START, END, INSIDE = range(4)


class Kind(NamedTuple):
    criterion: FieldPath
    part: Part


ClientKey = tuple[Kind, str]


def key_sets(criteria: Criteria) -> Iterator[list[ClientKey]]:
    """Sets of keys such that every client that meets the criteria has a key in each."""
    for criterion, names in criteria.names.items():
        whole = Kind(criterion, Part.WHOLE)
        literals = [(whole, literal) for literal in names.literals]
        choices = [_literal_parts(criterion, pattern) for pattern in names.patterns]
        if all(choices):
            # Each pattern's first literal, its last and its longest: any of them may be what sets it apart.
            picks = [(keys[0], keys[-1], max(keys, key=lambda key: len(key[1]))) for keys in choices]
            for picked in dict.fromkeys(zip(*picks, strict=True)) or [()]:
                yield [*literals, *picked]
    if criteria.ranges:
        yield [(Kind(_ADDRESSES, Part.START), _shared_bits(*span)) for span in criteria.ranges]


class ClientKeys:
    """The positions that are filed under keys of one kind."""

    __slots__ = ("_filed", "_kind", "_lengths")

    def __init__(self, kind: Kind, filed: Mapping[str, Sequence[int]]) -> None:
        self._kind, self._filed, self._lengths = kind, filed, set(map(len, filed))

    def positions(self, client: Client) -> Iterator[int]:
        for value in _values(client, self._kind.criterion):
            for text in self._parts(value):
                yield from self._filed.get(text, ())

    def _parts(self, value: str) -> Iterable[str]:
        match self._kind.part:
            case Part.WHOLE:
                return (value,)
            case Part.START:
                return {value[:length] for length in self._lengths}
            case Part.END:
                return {value[-length:] for length in self._lengths}
        if len(value) * len(self._lengths) > len(self._filed):
            return (text for text in self._filed if text in value)
        return {value[at : at + length] for length in self._lengths for at in range(len(value))}


def _literal_parts(criterion: FieldPath, pattern: Pattern) -> list[ClientKey]:
    parts = {len(pattern.tokens) - 1: Part.END, 0: Part.START}
    literals = ((at, token) for at, token in enumerate(pattern.tokens) if isinstance(token, str))
    return [(Kind(criterion, parts.get(at, Part.INSIDE)), token) for at, token in literals]


def _values(client: Client, criterion: FieldPath) -> Iterable[str]:
    if criterion == _ADDRESSES:
        return [_bits(client.address.version, int(client.address))] if client.address else ()
    if criterion == ("userIDs",):
        return client.user, client.qualified_user
    return criterion_values(client, criterion)


def _bits(version: int, address: int) -> str:
    return f"{version}{address:0{32 if version == 4 else 128}b}"


def _shared_bits(version: int, low: int, high: int) -> str:
    """What all the addresses of a range begin with."""
    return _bits(version, low)[: -(low ^ high).bit_length() or None]
