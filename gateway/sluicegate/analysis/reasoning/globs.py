"""The intersection of patterns for a name, such as `van-*` and `*-7`."""

from collections.abc import Iterable, Sequence
from functools import cache

from sluicegate.analysis.reasoning.marks import Budget, TooHard

STAR = "\0"  # a glob is text in which this stands for `*`; no pattern can hold it
_LONGEST = 400  # of two globs together, to stay clear of the recursion limit


def meet_lists(lists: Sequence[Iterable[str]], budget: Budget) -> list[str]:
    """Globs that between them match exactly what matches an entry of every list."""
    common = list(lists[0])
    for entries in lists[1:]:
        others = dict.fromkeys(entries)
        open_ones = [other for other in others if STAR in other]
        budget.spend(len(common) + len(others))
        met = [glob for glob in common if glob in others]
        for glob in common:
            if glob not in others:
                met += (both for other in (others if STAR in glob else open_ones) for both in meet(glob, other, budget))
        common = list(dict.fromkeys(met))
    return common


def meet(one: str, other: str, budget: Budget) -> Sequence[str]:
    budget.spend()
    if STAR in (one, other):
        return [other if one == STAR else one]
    if len(one) + len(other) > _LONGEST:
        raise TooHard

    @cache
    def rest(left: str, right: str) -> tuple[str, ...]:
        if right[:1] == STAR and left[:1] != STAR:
            left, right = right, left
        found: Iterable[str]
        if left[:1] != STAR:
            if not left or not right or left[0] != right[0]:
                return ("",) if left == right else ()
            found = (left[0] + tail for tail in rest(left[1:], right[1:]))
        elif right[:1] == STAR:
            found = (STAR + tail.lstrip(STAR) for tail in (*rest(left[1:], right), *rest(left, right[1:])))
        else:
            found = (*rest(left[1:], right), *(right[0] + tail for tail in (rest(left, right[1:]) if right else ())))
        tails = tuple(dict.fromkeys(found))
        budget.spend(1 + len(tails))
        return tails

    return rest(one, other)
