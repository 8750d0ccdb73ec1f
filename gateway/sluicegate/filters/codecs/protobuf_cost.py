"""The memory that decoding Protobuf takes. Two bytes can stand for a message with hundreds of default values."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from sluicegate.filters.content_limits import PARSED
from sluicegate.filters.errors import ContentError, ContentLimitError

_BYTE_COST, _VALUE_COST, _FIELD_COST, _MESSAGE_COST = 4, 64, 56, 220
_UNMEASURED = 2**20  # of memory: content that cannot cost more than this is not gone through
_MOST = 2**29  # about what the densest JSON of the largest size takes
_DEEPEST = 100  # the library's own limit
_VARINT, _FIXED_64, _SIZED, _GROUP, _END_OF_GROUP, _FIXED_32 = range(6)
_WIDTHS: dict[int, int] = dict.fromkeys((Field.TYPE_DOUBLE, Field.TYPE_FIXED64, Field.TYPE_SFIXED64), 8)
_WIDTHS |= dict.fromkeys((Field.TYPE_FLOAT, Field.TYPE_FIXED32, Field.TYPE_SFIXED32), 4)
_CONTINUING = bytes(range(0x80, 0x100))


class CostEstimate:
    def __init__(self, root: Any) -> None:
        self._root, pending = root, [root]
        self._types: dict[Any, tuple[int, dict[int, Any]]] = {}  # the cost of an empty one, and its fields by number
        while pending:
            if (descriptor := pending.pop()) not in self._types:
                fields = [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]
                empty = _MESSAGE_COST + sum(16 if field.has_presence else _FIELD_COST for field in fields)
                self._types[descriptor] = empty, {field.number: field for field in fields}
                pending += (field.message_type for field in fields if field.message_type)
        nested = [cost for descriptor, (cost, _) in self._types.items() if descriptor is not root or self._nests_root()]
        self._worst_for_byte = _VALUE_COST + max(nested, default=0) // 2

    def of(self, content: bytes) -> int:
        """Raises ContentError, and DecodeError or IndexError for malformed content."""
        if (worst := len(content) * self._worst_for_byte) < _UNMEASURED:
            return worst
        cost, position, most = len(content) * _BYTE_COST, 0, min(PARSED.limit, _MOST)
        fields, end = self._types[self._root][1], len(content)
        outer: list[tuple[dict[int, Any], int]] = []
        while position < len(content) and cost <= most:
            while position >= end:
                fields, end = outer.pop()
            tag, position = _varint(content, position)
            field, wire_type, size = fields.get(tag >> 3), tag & 7, 0
            cost += _VALUE_COST
            if wire_type == _VARINT:
                position = _varint(content, position)[1]
            elif wire_type == _SIZED:
                size, position = _varint(content, position)
            elif wire_type == _END_OF_GROUP:
                fields, end = outer.pop()
            elif wire_type != _GROUP:
                position += 8 if wire_type == _FIXED_64 else 4
            if position + size > end:
                raise DecodeError
            if wire_type == _GROUP or (wire_type == _SIZED and field and field.message_type):
                outer.append((fields, end))
                empty, fields = self._types.get(field and field.message_type, (0, {}))
                cost, end = cost + empty, end if wire_type == _GROUP else position + size
                if len(outer) > _DEEPEST:
                    raise ContentError("the content is nested too deeply")
                continue
            if size and field and field.type not in (Field.TYPE_STRING, Field.TYPE_BYTES):
                cost += _VALUE_COST * _packed_values(field, content[position : position + size])
            position += size
        if _MOST < cost <= PARSED.limit:
            raise ContentLimitError("the content has too many values, counting the defaults of its messages")
        return cost

    def _nests_root(self) -> bool:
        return any(field.message_type is self._root for _, fields in self._types.values() for field in fields.values())


def _packed_values(field: Any, packed: bytes) -> int:
    return len(packed) // _WIDTHS[field.type] if field.type in _WIDTHS else len(packed.translate(None, _CONTINUING))


def _varint(content: bytes, position: int) -> tuple[int, int]:
    if (value := content[position]) < 0x80:
        return value, position + 1
    value = 0
    for index in range(10):
        value |= (content[position + index] & 0x7F) << 7 * index
        if content[position + index] < 0x80:
            return value, position + index + 1
    raise DecodeError
