"""CBOR (RFC 8949)."""

from collections.abc import Callable, Iterator, Mapping
from io import BytesIO
from typing import Any

import cbor2

from sluicegate.filters.codecs.items import ARRAY, BREAK, CHUNKS, MAP, SCALAR, TAG, UNTIL_BREAK, ItemCodec, members
from sluicegate.filters.content_limits import DEEPEST
from sluicegate.filters.errors import ContentError

_KINDS = (SCALAR, SCALAR, CHUNKS, CHUNKS, ARRAY, MAP, TAG, BREAK)  # by major type, where it has no definite length
_LONGEST_NUMBER = 1024  # bytes


def _bignum(value: Any) -> int:
    if type(value) is not bytes or len(value) > _LONGEST_NUMBER:
        raise ValueError
    return int.from_bytes(value)


def _decimal(value: Any) -> float:
    exponent, mantissa = value
    return float(f"{mantissa:d}e{exponent:d}")


def _reference(_value: Any) -> None:
    """A value that is written once and used in several places cannot be removed from only one."""
    raise ContentError("the content uses CBOR's shared values or string references")


_MEANINGS: dict[int, Callable[[Any], Any]] = {
    2: _bignum,
    3: lambda value: -1 - _bignum(value),
    4: _decimal,
    25: _reference,
    29: _reference,
}


class _Tags(Mapping[int, Any]):
    """Stands in for all of the library's decoders, which would compile a sender's patterns and parse its mail."""

    def __getitem__(self, tag: int) -> Callable[[Any, bool], Any]:
        meaning = _MEANINGS.get(tag)
        return lambda value, _immutable: meaning(value) if meaning else value

    def __iter__(self) -> Iterator[int]:
        return iter(_MEANINGS)

    def __len__(self) -> int:
        return len(_MEANINGS)


_OPTIONS: dict[str, Any] = {
    "semantic_decoders": _Tags(),
    "object_hook": lambda mapping, _immutable: members(mapping.items()),
    "allow_duplicate_keys": False,
    "max_depth": 2 * DEEPEST,  # it counts tags too
}


class Cbor(ItemCodec):
    name = "CBOR"

    def head(self, content: bytes, start: int) -> tuple[int, int, int]:
        first = content[start]
        major, argument, end = first >> 5, first & 31, start + 1
        if argument == 31:
            return _KINDS[major], UNTIL_BREAK, end
        if argument > 23:
            end += 1 << argument - 24
            argument = int.from_bytes(content[start + 1 : end])
        if major < 2 or major == 7:
            return SCALAR, 0, end
        if major < 4:
            return SCALAR, 0, end + argument
        return _KINDS[major], argument * 2 if major == 5 else argument, end

    def new_head(self, kind: int, count: int) -> bytes:
        number = cbor2.dumps(count)
        return bytes([number[0] | (0xA0 if kind == MAP else 0x80)]) + number[1:]

    def load(self, content: bytes) -> Any:
        stream = BytesIO(content)
        try:
            value = cbor2.CBORDecoder(stream, **_OPTIONS).decode()
        except cbor2.CBORError as error:
            if isinstance(error.__cause__, ContentError):
                raise ContentError(str(error.__cause__)) from None
            raise ValueError from None
        if stream.tell() != len(content):
            raise ValueError
        return value

    def encode(self, data: Any) -> bytes:
        return cbor2.dumps(data)


CODEC = Cbor()
