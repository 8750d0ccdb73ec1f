"""The fields of methods and content headers, and field tables as RabbitMQ reads them."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from struct import Struct
from typing import Any

from sluicegate.dialects.base import Unsupported
from sluicegate.protocols.amqp.methods import Code
from sluicegate.protocols.errors import ProtocolError

DEEPEST_TABLE = 32

Table = dict[bytes, bytes]  # each value as it is on the wire, beginning with its type

_WIDTHS = {"o": 1, "h": 2, "l": 4, "q": 8}
_PREFIX_WIDTHS = {"s": 1, "S": 4, "t": 4}
_NUMBERS = {ord(kind): Struct(f">{code}") for kind, code in zip("tbBsuIilLTfd", "?bBhHiIqqQfd", strict=True)}
_VALUE_WIDTHS = {kind: number.size for kind, number in _NUMBERS.items()} | {ord("D"): 5, ord("V"): 0}
_SIZED = frozenset(b"SxAF")
_ARRAY, _TABLE, _DECIMAL = b"AFD"


def malformed(what: str) -> ProtocolError:
    return ProtocolError(what, Code.SYNTAX_ERROR)


def decode(layout: str, data: bytes, at: int = 0) -> list[Any]:
    """In a layout, `o`, `h`, `l` and `q` are numbers of 1, 2, 4 and 8 bytes, `s` and `S` are short and long strings,
    and `t` is a table, which stays encoded. Raises ProtocolError unless the fields fill the data exactly.
    """
    values: list[Any] = []
    for code in layout:
        if width := _WIDTHS.get(code):
            values.append(int.from_bytes(data[at : (at := at + width)]))
        else:
            size = int.from_bytes(data[at : (at := at + _PREFIX_WIDTHS[code])])
            values.append(data[at : (at := at + size)])
    if at != len(data):
        raise malformed("the fields of a frame do not add up to its size")
    return values


def encode(layout: str, values: Sequence[Any]) -> bytes:
    return b"".join(
        value.to_bytes(_WIDTHS[code]) if code in _WIDTHS else len(value).to_bytes(_PREFIX_WIDTHS[code]) + value
        for code, value in zip(layout, values, strict=True)
    )


def decode_table(data: bytes, strict: bool = True, depth: int = 0) -> Table:
    """Raises ProtocolError. Readers disagree on a repeated key, so if `strict` that raises Unsupported."""
    table: Table = {}
    at = 0
    while at < len(data):
        key = data[at + 1 : (at := at + 1 + data[at])]
        value = data[at : (at := _end_of_value(data, at))]
        if strict and key in table:
            raise Unsupported("a table has a repeated key")
        _check_inside(value, strict, depth)
        table.setdefault(key, value)
    return table


def encode_table(table: Table) -> bytes:
    return b"".join(len(key).to_bytes() + key + value for key, value in table.items())


def sized(kind: bytes, data: bytes) -> bytes:
    """A table's value of type `S` (string) or `F` (table)."""
    return kind + len(data).to_bytes(4) + data


def string_in(value: bytes | None) -> bytes | None:
    return value[5:] if value and value[0] in b"Sx" else None


def table_in(value: bytes | None) -> Table:
    return decode_table(value[5:], strict=False) if value and value[0] == _TABLE else {}


def as_text(value: bytes) -> str | None:
    """A value as filters see it: an array or table as JSON, and a void one as missing."""
    plain = _plain(value)
    if plain is None or isinstance(plain, str | Decimal):
        return None if plain is None else str(plain)
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":"), default=float)


def short(text: str) -> bytes:
    """As much of the text as a short string holds."""
    return text.encode(errors="replace")[:255].decode(errors="ignore").encode()


def _end_of_value(data: bytes, at: int) -> int:
    if at >= len(data):
        raise malformed("a table is cut short")
    if data[at] in _SIZED:
        end = at + 5 + int.from_bytes(data[at + 1 : at + 5])
    elif data[at] in _VALUE_WIDTHS:
        end = at + 1 + _VALUE_WIDTHS[data[at]]
    else:
        raise malformed(f"a table has a value of the unknown type 0x{data[at]:02x}")
    if end > len(data):
        raise malformed("a table is cut short")
    return end


def _items(array: bytes) -> Iterator[bytes]:
    at = 5
    while at < len(array):
        yield array[at : (at := _end_of_value(array, at))]


def _check_inside(value: bytes, strict: bool, depth: int) -> None:
    if value[0] != _TABLE and value[0] != _ARRAY:
        return
    if depth >= DEEPEST_TABLE:
        raise malformed(f"tables and arrays are nested more than {DEEPEST_TABLE} deep")
    if value[0] == _TABLE:
        decode_table(value[5:], strict, depth + 1)
    else:
        for item in _items(value):
            _check_inside(item, strict, depth + 1)


def _plain(value: bytes) -> object:
    kind = value[0]
    if kind in _NUMBERS:
        return _NUMBERS[kind].unpack_from(value, 1)[0]
    if kind == _DECIMAL:
        return Decimal(int.from_bytes(value[2:], signed=True)).scaleb(-value[1])
    if kind == _ARRAY:
        return [_plain(item) for item in _items(value)]
    if kind == _TABLE:
        # The whole has been checked, so the entries are not checked again at every depth.
        entries, at = {}, 5
        while at < len(value):
            key = value[at + 1 : (at := at + 1 + value[at])]
            entries[key.decode(errors="replace")] = _plain(value[at : (at := _end_of_value(value, at))])
        return entries
    return value[5:].decode(errors="replace") if kind in _SIZED else None
