"""How much content a filter will parse."""

from sluicegate.filters.errors import ContentLimitError

LARGEST_PARSED = 16 * 2**20
FEW_PARTS = 500_000
_LEAST_BYTES_PER_PART = 4  # as in `<a/>` and `[1],`


def check_size(content: bytes, parts: int) -> None:
    """`parts` counts what opens an object, an array or an element: they cost far more than their bytes."""
    if len(content) > LARGEST_PARSED:
        raise ContentLimitError("the content is larger than the 16 MiB that a filter parses")
    if parts > max(FEW_PARTS, len(content) // _LEAST_BYTES_PER_PART + 1):
        raise ContentLimitError(f"the content is little but brackets, and has more than {FEW_PARTS} of them")
