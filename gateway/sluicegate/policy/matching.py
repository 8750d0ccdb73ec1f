"""Matching a name against literals and wildcards, in time linear in the name.

An MQTT topic filter is matched as text by the same code. That gives covering: no literal of a topic pattern holds `+`
or `#`, so only a wildcard can take them, and `Wildcard.LEVEL` declines `#`.
"""

from collections.abc import Callable, Sequence
from enum import Enum

Matcher = Callable[[str], bool]


class Wildcard(Enum):
    ANY = "*"  # zero or more characters
    LEVEL = "+"  # one whole level
    REST = "/#"  # nothing more, or a separator and anything


_Run = list[str | Wildcard]  # what stands between two `*`: literals and LEVELs


def matcher(parts: Sequence[str | Wildcard]) -> Matcher:
    if parts and parts[-1] is Wildcard.REST:
        parent, children = matcher(parts[:-1]), matcher([*parts[:-1], "/", Wildcard.ANY])
        return lambda name: children(name) or parent(name)
    runs: list[_Run] = [[]]
    for part in parts:
        run = runs[-1]
        if part is Wildcard.ANY:
            runs.append([])
        elif isinstance(part, str) and run and isinstance(run[-1], str):
            run[-1] += part
        else:
            run.append(part)
    match runs:
        case [[str(whole)]]:
            return lambda name: name == whole
        case [[str(prefix)], []]:
            return lambda name: name.startswith(prefix)
        case [only]:
            return lambda name: _end_of(only, name, 0) == len(name)
    head, *middle, tail = runs
    return lambda name: _matches(head, middle, tail, name)


def _matches(head: _Run, middle: list[_Run], tail: _Run, name: str) -> bool:
    # The leftmost place for each run is never worse than a later one, so nothing is tried twice.
    at = _end_of(head, name, 0)
    for run in middle:
        if at < 0:
            return False
        at = _search(run, name, at, to_the_end=False)
    if at < 0:
        return False
    match tail:
        case [str(suffix)]:
            return name.endswith(suffix, at)
    return _search(tail, name, at, to_the_end=True) >= 0


def _search(run: _Run, name: str, start: int, to_the_end: bool) -> int:
    """Where the first occurrence of `run` ends, or -1."""
    if not run:
        return start
    opening = str(run[0])  # a literal: a LEVEL comes only after a separator, never straight after `*`
    while (start := name.find(opening, start)) >= 0:
        end = _end_of(run, name, start)
        if end == len(name) or (end >= 0 and not to_the_end):
            return end
        start += 1
    return -1


def _end_of(run: _Run, name: str, at: int) -> int:
    """Where `run` ends if it begins at `at`, or -1."""
    for part in run:
        if isinstance(part, str):
            if not name.startswith(part, at):
                return -1
            at += len(part)
        elif name.startswith("#", at):
            return -1
        elif (at := name.find("/", at)) < 0:
            at = len(name)
    return at
