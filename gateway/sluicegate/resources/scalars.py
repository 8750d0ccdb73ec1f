"""What an unquoted word in a YAML file stands for."""

import re
from typing import Self

_MEANINGS = ((("true", "yes", "y", "on"), True), (("false", "no", "n", "off"), False), (("null", "~", ""), None))
_WORDS: dict[str, bool | None] = {
    spelling: value for words, value in _MEANINGS for word in words for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,40}|0[xX][0-9a-fA-F]{1,32}|0[oO][0-7]{1,32}|0[bB][01]{1,64})")
_FLOAT = re.compile(r"[-+]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][-+]?[0-9]++)?")
_ODD_NUMBER = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)|0b[-+][01]+")


class BareKey(str):
    """An unquoted key that `kubectl` does not take for this text, as `on` and `010`."""

    __slots__ = ()


class WrittenFloat(float):
    """A number that prints as it was written, so that a fault can quote it."""

    __slots__ = ("_text",)
    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, "nan" if _ODD_NUMBER.fullmatch(text) else text.replace("_", ""))
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


class WrittenInt(int):
    """Likewise for `0x1F`, `+44` and `1_000`."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text.replace("_", ""), 0)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


def resolve(text: str) -> object:
    """As Kubernetes reads it: `no` is false, and dates and `12:30` are text. `010` is no integer, as tools differ."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "0123456789+-.":
        digits = text.replace("_", "")
        if _INTEGER.fullmatch(digits):
            return int(text) if text.isdigit() else WrittenInt(text)
        if _FLOAT.fullmatch(digits) or _ODD_NUMBER.fullmatch(text):
            return WrittenFloat(text)
    return text


def keeps_its_spelling(value: object) -> bool:
    """Whether a value is still written the same once `kubectl` has read it. `7.10` becomes `7.1`, and `1e3` `1000`."""
    if isinstance(value, WrittenInt):
        return repr(value) == str(int(value))
    if isinstance(value, WrittenFloat):
        return repr(value) == repr(float(value)) and not value.is_integer() and 1e-4 <= abs(value) < 1e15
    return type(value) is not int or abs(value) < 2**63


def resolve_key(text: str) -> str:
    """`kubectl` resolves a key like a value, and then makes text of it."""
    value = resolve(text)
    is_kept = value is text or text in ("true", "false") or (type(value) is int and keeps_its_spelling(value))
    return text if is_kept else BareKey(text)
