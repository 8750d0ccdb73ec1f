"""How much content a filter will parse, and how much memory all parsed content may take."""

import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from sluicegate.filters.errors import ContentLimitError

LARGEST_PARSED = 16 * 2**20
FEW_PARTS = 500_000
DEEPEST = 254  # as for JSON, where it is orjson's limit
_LEAST_BYTES_PER_PART = 4  # as in `<a/>` and `[1],`
_NEGLIGIBLE = 32 * 2**10  # bytes of parsed content that are not worth keeping track of
_KEPT_BYTES, _ALWAYS_KEPT = 16 * 2**20, 2

Reserve = Callable[[int], None]
"""Takes the bytes that a parse is about to need, by estimate. Raises ContentLimitError."""


def check_size(content: bytes, parts: int) -> None:
    """`parts` counts what opens an object, an array or an element: they cost far more than their bytes."""
    if len(content) > LARGEST_PARSED:
        raise ContentLimitError("the content is larger than the 16 MiB that a filter parses")
    if parts > most_parts(content):
        raise ContentLimitError(f"the content is little but brackets, and has more than {FEW_PARTS} of them")


def most_parts(content: bytes) -> int:
    return max(FEW_PARTS, len(content) // _LEAST_BYTES_PER_PART + 1)


class Holder(Protocol):
    def forget_readings(self) -> None: ...


class ParsedContent:
    """The memory for parses, which take up to fifty times that of their content. The oldest give way."""

    def __init__(self) -> None:
        self.limit = 2**40  # until a gateway sets its own
        self._sizes: OrderedDict[weakref.ref[Holder], int] = OrderedDict()
        self._total = 0

    def reserve(self, holder: Holder, size: int, beside: int = 0) -> None:
        """`beside` is what has to stay in memory with the holder's parses."""
        if size < _NEGLIGIBLE:
            return
        reference = weakref.ref(holder)
        self.check(size + beside)
        if self._sizes.get(reference, 0) + size + beside > self.limit:
            holder.forget_readings()
            self._total -= self._sizes.pop(reference)
        self._sizes[reference] = self._sizes.pop(reference, 0) + size
        self._total += size
        while len(self._sizes) > 1 and self._total > (_KEPT_BYTES if len(self._sizes) > _ALWAYS_KEPT else self.limit):
            self._drop_oldest()

    def check(self, size: int) -> None:
        if size > self.limit:
            room = f"the {self.limit >> 20} MiB that limits.maxMemory leaves"
            raise ContentLimitError(f"parsing the content would take more than {room} for that")

    def make_room(self, size: int) -> None:
        """For work that needs memory only while it lasts, and none of the parses."""
        while self._sizes and self._total + size > self.limit:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        reference, size = self._sizes.popitem(last=False)
        self._total -= size
        if oldest := reference():
            oldest.forget_readings()


PARSED = ParsedContent()
