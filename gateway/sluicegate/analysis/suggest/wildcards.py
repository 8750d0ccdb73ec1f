"""Wildcards for the parts of names that are serial numbers rather than words."""

import re
from collections import defaultdict
from collections.abc import Collection

MANY = 10  # different values in one place, each with a digit

_DIGIT = re.compile(r"\d")
_SERIAL_END = re.compile(r"(?<=[^\w$])[^\W_]*\d[^${}]*$|(?<=_)[^\W_]*\d[^${}]*$")


def shape(pattern: str) -> str:
    """The pattern without what may be serial numbers."""
    return _SERIAL_END.sub("", "/".join("" if _is_serial(level) else level for level in pattern.split("/")))


def _is_serial(level: str) -> bool:
    return bool(_DIGIT.search(level)) and "$" not in level


def for_topics(patterns: Collection[str]) -> dict[str, str]:
    """Each pattern, with `+` for a level that has many such values after the same levels."""
    levels = {pattern: pattern.split("/") for pattern in patterns}
    groups, depth = [list(levels.values())], 0
    while groups:
        deeper: list[list[list[str]]] = []
        for group in groups:
            going_on = [each for each in group if len(each) > depth]
            serials = {each[depth] for each in going_on if _is_serial(each[depth])}
            by_level = defaultdict(list)
            for each in going_on:
                if len(serials) >= MANY and each[depth] in serials:
                    each[depth] = "+"
                by_level[each[depth]].append(each)
            deeper += (alike for alike in by_level.values() if len(alike) >= MANY)
        groups, depth = deeper, depth + 1
    return {pattern: "/".join(each) for pattern, each in levels.items()}


def for_names(patterns: Collection[str]) -> dict[str, str]:
    """Each pattern of a queue or subscription, with `*` for an end that has many such values."""
    alike = defaultdict(list)
    for pattern in patterns:
        alike[_SERIAL_END.sub("*", pattern, count=1)].append(pattern)
    return {pattern: stem if len(group) >= MANY else pattern for stem, group in alike.items() for pattern in group}
