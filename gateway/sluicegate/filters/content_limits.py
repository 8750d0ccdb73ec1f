"""How much content a filter will parse."""

from sluicegate.filters.errors import ContentError

LARGEST_PARSED = 16 * 2**20
MOST_PARTS = 500_000


def check_size(content: bytes, parts: int) -> None:
    """`parts` counts what opens an object, an array or an element: they cost far more than their bytes."""
    if len(content) > LARGEST_PARSED:
        raise ContentError("the content is larger than the 16 MiB that a filter parses")
    if parts > MOST_PARTS:
        raise ContentError(f"the content has more than the {MOST_PARTS} brackets or elements that a filter parses")
