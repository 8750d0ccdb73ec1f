"""What CBOR and MessagePack share: each item has a head, which for an array or a map counts the items that follow.

A library decodes them. The heads are read here to measure content before that, and to edit it so that all else keeps
its bytes: tags, the widths of numbers, and extension types.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from sluicegate.filters.codecs.base import Edits, spell_bytes, spell_float, spell_key
from sluicegate.filters.content_limits import DEEPEST, PARSED, Reserve, check_size, most_parts
from sluicegate.filters.errors import ContentError, ContentLimitError

SCALAR, TAG, BREAK, ARRAY, MAP, CHUNKS = range(6)
UNTIL_BREAK = -2  # in place of a count; even, so that a map's keys stay at even counts
_UNMEASURED = 2048  # bytes of content that cannot cost much
_MOST_ITEMS = 2**22 + 2**10  # more than a message of the default size can hold
_PLAIN = frozenset((str, int, bool, type(None)))
_BYTE_COST, _ITEM_COST, _CONTAINER_COST = 4, 64, 200
_TOO_DEEP = "the content is nested too deeply"
_BAD_KEY = "the content has a key that is not text, bytes, a whole number or a boolean"


class ItemCodec(ABC):
    name: ClassVar[str]

    @abstractmethod
    def head(self, content: bytes, start: int) -> tuple[int, int, int]:
        """The kind of item, how many items it holds, and where they begin; for a scalar, where it ends."""

    @abstractmethod
    def new_head(self, kind: int, count: int) -> bytes:
        """For an array of so many items, or a map of so many pairs."""

    @abstractmethod
    def load(self, content: bytes) -> Any:
        """The library's reading, with each map as `members` makes it. Raises ValueError."""

    @abstractmethod
    def encode(self, data: Any) -> bytes: ...

    def decode(self, content: bytes, reserve: Reserve) -> Any:
        try:
            if len(content) > _UNMEASURED:
                check_size(content, 0)
                reserve(self._measure(content, 0)[1])
            else:
                reserve(len(content) * _CONTAINER_COST // 2)
            return _plain(self.load(content), DEEPEST)
        except ContentError:
            raise
        except (ValueError, IndexError):
            raise ContentError(f"the content is not valid {self.name}") from None

    def edit(self, content: bytes, data: Any, edits: Edits) -> bytes:
        kept = bytearray()
        self._edit(content, 0, data, edits, kept)
        return bytes(kept)

    def _edit(self, content: bytes, start: int, data: Any, edits: Edits, kept: bytearray) -> int:
        """Add to `kept` what stays of the array or map at `start`, and return its end."""
        kind, count, position = self.head(content, start)
        while kind == TAG:
            kept += content[start:position]
            start = position
            kind, count, position = self.head(content, start)
        removed = sum(edit is None for edit in edits.values())
        kept += self.new_head(kind, len(data) - removed) if removed and count >= 0 else content[start:position]
        for key in data if kind == MAP else range(len(data)):
            edit, value_start = edits.get(key, {}), self._end(content, position) if kind == MAP else position
            if edit is not None:
                kept += content[position:value_start]
            if edit and isinstance(edit, dict):
                position = self._edit(content, value_start, data[key], edit, kept)
                continue
            position = self._end(content, value_start)
            if edit is not None:
                kept += self.encode(edit) if isinstance(edit, str) else content[value_start:position]
        end = position + (count == UNTIL_BREAK)
        kept += content[position:end]
        return end

    def _end(self, content: bytes, start: int) -> int:
        kind, _, end = self.head(content, start)
        return end if kind == SCALAR else self._measure(content, start)[0]

    def _measure(self, content: bytes, start: int) -> tuple[int, int]:
        """Where an item ends, and the memory that decoding it takes. It stops as soon as that is too much."""
        head, position, parts, most = self.head, start, 0, most_parts(content)
        outer: list[tuple[int, bool]] = []
        left, in_map, declared = 1, False, 0
        for items in range(1, _MOST_ITEMS):
            kind, count, position = head(content, position)
            if kind == SCALAR:
                left -= 1
            elif kind == BREAK:
                if left >= 0:
                    raise ValueError
                left = 0
            elif in_map and not left % 2 and kind != CHUNKS:
                raise ContentError(_BAD_KEY)  # such keys can be chosen so that their hashes collide
            elif kind != TAG:
                outer.append((left - 1, in_map))
                left, in_map, parts, declared = count, kind == MAP, parts + 1, declared + count
                if count > len(content) - position:
                    raise ValueError
                if len(outer) > DEEPEST:
                    raise ContentError(_TOO_DEEP)
                if parts > most:
                    check_size(content, parts)
                if declared > _MOST_ITEMS:
                    break
                PARSED.check(declared * _ITEM_COST + parts * _CONTAINER_COST)
            while not left:
                if not outer:
                    return position, (position - start) * _BYTE_COST + items * _ITEM_COST + parts * _CONTAINER_COST
                left, in_map = outer.pop()
        raise ContentLimitError("the content has more than 4 million values")


def members(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A map with its keys as text. Receivers disagree on which of two equal keys counts."""
    found = {}
    for key, value in pairs:
        if type(key) is not str:
            key = _KEY_SPELLINGS.get(type(key), _refuse_key)(key)
        if key in found:
            raise ContentError("the content repeats a key in a map")
        found[key] = value
    return found


def _refuse_key(_key: object) -> str:
    raise ContentError(_BAD_KEY)


_KEY_SPELLINGS: dict[type, Callable[[Any], str]] = {int: spell_key, bool: spell_key, bytes: spell_bytes}


def _plain(value: Any, levels: int) -> Any:
    """The value in JSON's types. Arrays and maps are changed in place."""
    kind = type(value)
    if kind is dict or kind is list:
        if not levels:
            raise ContentError(_TOO_DEEP)
        for key, inner in value.items() if kind is dict else enumerate(value):
            if type(inner) not in _PLAIN:
                value[key] = _plain(inner, levels - 1)
        return value
    if kind is float:
        return spell_float(value)
    return spell_bytes(value) if kind is bytes else value if kind in _PLAIN else None
