"""Unpacking content within the limit on parsed content, and packing it again."""

import zlib
from collections.abc import Iterator
from functools import cache
from typing import Any

from sluicegate.filters.content_limits import LARGEST_PARSED, PARSED, Reserve
from sluicegate.filters.errors import ContentError, ContentLimitError

_NAMES = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "zstd": "zstd"}
_SEVERAL = "several"
_LONGEST_LABEL = 256
_GZIP, _ZLIB, _BARE = 31, 15, -15  # zlib's `wbits` for each framing
_ZLIB_HEADER = b"\x78\x9c"
_MOST_FRAMES = 10_000
# Input is fed in pieces that cannot unpack to more than about 8 MiB: deflate gains 1,032 to one and zstd 32,768.
_ZLIB_PIECE, _ZSTD_PIECE = 8192, 256


def encoding_of(label: str) -> str:
    """The compression that a `content-encoding` names, or "" if it names none."""
    found = [_NAMES[word] for part in label[:_LONGEST_LABEL].lower().split(",") if (word := part.strip()) in _NAMES]
    return _SEVERAL if len(found) > 1 else "".join(found)


def unpack(content: bytes, encoding: str, reserve: Reserve) -> bytes:
    if encoding == _SEVERAL:
        raise ContentError("the content claims to be compressed more than once")
    pieces, size = [], 0
    for piece in _pieces(content, encoding):
        size += len(piece)
        if size > LARGEST_PARSED:
            raise ContentLimitError("the content unpacks to more than the 16 MiB that a filter parses")
        PARSED.make_room(2 * size)
        pieces.append(piece)
    reserve(size)
    return b"".join(pieces)


def pack(content: bytes, encoding: str, like: bytes | None = None) -> bytes:
    """`like` is the content as it came, whose framing is kept."""
    if encoding == "zstd":
        packed: bytes = _zstd()[0].compress(content)
        return packed
    return zlib.compress(content, wbits=_framing(like or _ZLIB_HEADER, encoding))


def _pieces(content: bytes, encoding: str) -> Iterator[bytes]:
    """Every frame counts, as receivers read on past the first."""
    is_zstd, position = encoding == "zstd", 0
    step, failure = (_ZSTD_PIECE, _zstd()[2]) if is_zstd else (_ZLIB_PIECE, zlib.error)
    for _ in range(1 if encoding == "deflate" else _MOST_FRAMES):
        frame = _zstd()[1].decompressobj() if is_zstd else zlib.decompressobj(_framing(content, encoding))
        while not frame.eof:
            if not (piece := content[position : position + step]):
                raise ContentError(f"the content is not {encoding}, or is cut short")
            position += len(piece)
            try:
                yield frame.decompress(piece)
            except failure:
                raise ContentError(f"the content is not valid {encoding}") from None
        position -= len(frame.unused_data)
        if position == len(content):
            return
    raise ContentError(f"the content goes on after the last {encoding} frame that a filter reads")


def _framing(content: bytes, encoding: str) -> int:
    """HTTP's deflate has zlib's header, which many senders leave out."""
    if encoding == "gzip":
        return _GZIP
    return _ZLIB if content[0] & 0x8F == 8 and int.from_bytes(content[:2]) % 31 == 0 else _BARE


@cache
def _zstd() -> tuple[Any, Any, type[Exception]]:
    import zstandard  # only once a message needs it

    return zstandard.ZstdCompressor(), zstandard.ZstdDecompressor(), zstandard.ZstdError
