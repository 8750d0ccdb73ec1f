"""`uniqueItems` for content with long integers, which the validator's own compares in quadratic time."""

from typing import Any

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def has_long_numbers(content: bytes) -> bool:
    """Whether it may hold an integer that a 64-bit float does not."""
    return b"0" * 16 in content.translate(_DIGITS_AS_ZEROS, b"\0")


class UniqueItems:
    def __init__(self, _schema: object, is_required: object, _path: object) -> None:
        self._is_required = is_required

    def validate(self, instance: object) -> None:
        if self._is_required and isinstance(instance, list) and len(set(map(_spelling, instance))) < len(instance):
            raise ValueError("an item is repeated")


def _spelling(value: Any) -> str:
    """The same text for equal values, such as 1 and 1.0."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{_spelling(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelling, value)) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
