"""What a codec is, and how values that JSON lacks are spelt."""

from base64 import b64encode
from math import isfinite
from typing import Any, Protocol

from sluicegate.filters.content_limits import Reserve

Edits = dict[str | int, "Edits | str | None"]
"""By key or position: the edits further in, the text that replaces the value, or None to remove it."""


class Codec(Protocol):
    def decode(self, content: bytes, reserve: Reserve) -> Any:
        """The content in JSON's types. Raises ContentError."""

    def edit(self, content: bytes, data: Any, edits: Edits) -> bytes:
        """The content with those changes and no others. `data` is what it decodes to."""

    def encode(self, data: Any) -> bytes:
        """For the tools, whose users write JSON. Raises ValueError."""


def spell_bytes(value: bytes) -> str:
    return b64encode(value).decode()


def spell_float(value: float) -> float | str:
    return value if isfinite(value) else "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"


def spell_key(key: str | int) -> str:
    return str(key).lower() if type(key) is bool else str(key)
