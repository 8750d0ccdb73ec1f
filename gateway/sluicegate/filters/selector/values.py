"""What a selector's operators do to values. None is both NULL and UNKNOWN."""

import operator
import re
from collections.abc import Callable
from typing import Any

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NUMBERS = (int, float)

_KINDS = {int: float, float: float, str: str, bool: bool}
_NUMERAL = re.compile(r"\s*+[-+]?(?:(?P<whole>[0-9]++)|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)\s*")
_BOOLEANS = {"true": True, "false": False}
_LARGEST_EXACT = 2**63


def read_number(text: str) -> int | float | str:
    """The number that a property spells, or else its text."""
    found = _NUMERAL.fullmatch(text)
    if not found:
        return text
    return int(text.strip()) if found["whole"] and len(text) <= 100 else float(text.strip())


def read_boolean(text: str) -> bool | str:
    return _BOOLEANS.get(text.lower(), text) if len(text) <= 5 else text


def read_as(text: Any, other: Any) -> Any:
    """A property's text as the type of what it is compared with, if it spells one."""
    if text is None or type(other) is str:
        return text
    return read_boolean(text) if type(other) is bool else read_number(text)


def are_alike(one: object, other: object) -> bool:
    return type(one) in _KINDS and _KINDS[type(one)] is _KINDS.get(type(other))


def compare(symbol: str, left: Any, right: Any, unlike: bool | None) -> bool | None:
    """`unlike` is the answer for values that cannot be compared."""
    if left is None or right is None:
        return None
    if not are_alike(left, right) or (type(left) is bool and symbol not in ("=", "<>")):
        return unlike
    return COMPARISONS[symbol](left, right)


def calculate(symbol: str, left: Any, right: Any) -> int | float | None:
    """NULL for anything but two numbers, and where there is no answer."""
    if type(left) not in NUMBERS or type(right) not in NUMBERS:
        return None
    result: int | float
    try:
        if symbol != "/":
            result = left + right if symbol == "+" else left - right if symbol == "-" else left * right
        elif type(left) is int and type(right) is int:
            result = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)  # towards zero, as in JMS
        else:
            result = left / right
        if not -_LARGEST_EXACT <= result < _LARGEST_EXACT:
            result = float(result)  # or a chain of products could grow without bound
    except ArithmeticError:
        return None
    return result if result == result else None
