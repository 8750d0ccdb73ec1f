"""MessagePack."""

from typing import Any

import msgpack

from sluicegate.filters.codecs.items import ARRAY, MAP, SCALAR, ItemCodec, members

# By the first byte: the size of a scalar; the widths of a length and of what precedes the bytes that it counts; and
# the kind of container with the width of its count.
_FIXED = dict(zip(range(0xCA, 0xD9), (5, 9, 2, 3, 5, 9, 2, 3, 5, 9, 3, 4, 6, 10, 18), strict=True))
_FIXED |= {first: 1 + (first & 31) for first in range(0xA0, 0xC0)}
_SIZED = {first + n: (1 << n, extra) for first, extra in ((0xC4, 1), (0xC7, 2), (0xD9, 1)) for n in range(3)}
_COUNTED = {0xDC: (ARRAY, 2), 0xDD: (ARRAY, 4), 0xDE: (MAP, 2), 0xDF: (MAP, 4)}


class MessagePack(ItemCodec):
    name = "MessagePack"

    def head(self, content: bytes, start: int) -> tuple[int, int, int]:
        first = content[start]
        if 0x80 <= first < 0xA0:
            return (MAP, 2 * (first & 15), start + 1) if first < 0x90 else (ARRAY, first & 15, start + 1)
        if first in _SIZED:
            width, extra = _SIZED[first]
            return SCALAR, 0, start + width + extra + int.from_bytes(content[start + 1 : start + 1 + width])
        if first in _COUNTED:
            kind, width = _COUNTED[first]
            count = int.from_bytes(content[start + 1 : start + 1 + width])
            return kind, 2 * count if kind == MAP else count, start + 1 + width
        return SCALAR, 0, start + _FIXED.get(first, 1)

    def new_head(self, kind: int, count: int) -> bytes:
        packer = msgpack.Packer(buf_size=8)
        return bytes(packer.pack_map_header(count) if kind == MAP else packer.pack_array_header(count))

    def load(self, content: bytes) -> Any:
        # A timestamp is read as seconds, and any other extension as its bytes.
        return msgpack.unpackb(
            content, strict_map_key=False, object_pairs_hook=members, timestamp=1, ext_hook=lambda _code, data: data
        )

    def encode(self, data: Any) -> bytes:
        try:
            return bytes(msgpack.packb(data))
        except OverflowError as error:
            raise ValueError(str(error)) from None


CODEC = MessagePack()
