"""Marks stand for unknown text in a generic client. They are lone surrogates, which no manifest can hold."""

import re
from collections.abc import Callable

_TAME, _WILD, _EACH = 0xD800, 0xDC00, 0x400
_ANY_MARK = re.compile("[\ud800-\udfff]")
_WILD_MARK = re.compile("[\udc00-\udfff]")


class TooHard(Exception):
    """A question has used up the work that it may take."""


class Budget:
    """Counts steps rather than time, so that an answer is the same on every machine."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooHard


def mark(number: int, tame: bool) -> str:
    """A tame mark holds no separator or wildcard; a wild one may."""
    if number >= _EACH:
        raise TooHard
    return chr((_TAME if tame else _WILD) + number)


def is_mark(character: str) -> bool:
    return "\ud800" <= character <= "\udfff"


def has_wild_mark(text: str) -> bool:
    return bool(_WILD_MARK.search(text))


def marks_in(text: str) -> list[str]:
    return _ANY_MARK.findall(text)


def fill(text: str, filling: Callable[[str], str]) -> str:
    return _ANY_MARK.sub(lambda found: filling(found[0]), text)
