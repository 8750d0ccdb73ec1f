"""What an unquoted word in a YAML file stands for."""

import re
from typing import Self

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in ((("true", "yes", "on"), True), (("false", "no", "off"), False), (("null", "~", ""), None))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?[0-9]){0,40}|0x[0-9a-fA-F]{1,32})")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+][0-9]+)?")


class WrittenFloat(float):
    """A number that prints as it was written, so that `version: 7.10` is not 7.1."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


class WrittenInt(int):
    """Likewise for `0x1F`, `+44` and `1_000`."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text, 0)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


def resolve(text: str) -> object:
    """As Kubernetes reads it: `no` is false, and dates and `12:30` are text. `010` is no integer, as tools differ."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "0123456789+-.":
        if _INTEGER.fullmatch(text):
            return int(text) if text.isdigit() else WrittenInt(text)
        if _FLOAT.fullmatch(text):
            return WrittenFloat(text)
    return text
