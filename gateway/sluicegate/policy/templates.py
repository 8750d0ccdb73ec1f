"""Writing patterns: for one name alone, and for names that follow the identities of their clients."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

MOST_NAMES = 10_000  # in one list of a policy's criteria

_SPECIAL = re.compile(r"\*|\$(?=\{)")
_MOST_PLACES = 4  # in one name that are tried as variables


class Named(NamedTuple):
    """A pattern that one client needs."""

    context: Hashable  # only patterns of one context can share a policy
    text: str
    values: Sequence[tuple[str, str]]  # each variable that may be used, as written, with a value; the best first


def literal(text: str) -> str:
    """The pattern that matches this text alone."""
    return _SPECIAL.sub(lambda found: f"${{{found[0]}}}", text)


def shared_patterns(names: Sequence[Named], reserved: str, shape: Callable[[str], str] = str) -> list[str]:
    """For each name, the pattern that stands for the most others too. Filled in, it is the name again.

    One match may be chance, so a variable is used only where it takes several values in patterns of one `shape`.
    """
    taken: dict[tuple[Hashable, str], set[str]] = defaultdict(set)
    options = [list(_templates(name, reserved)) for name in names]
    for name, templates in zip(names, options, strict=True):
        for template, values in templates:
            for text in (template, shape(template)):
                taken[name.context, text].add(values)

    def best(name: Named, templates: list[tuple[str, str]]) -> str:
        support = {each: [len(taken[name.context, text]) for text in (each, shape(each))] for each, _ in templates}
        return max((each for each in support if support[each][1] > 1), key=support.__getitem__, default=name.text)

    return [best(name, templates) for name, templates in zip(names, options, strict=True)]


def _templates(name: Named, reserved: str) -> Iterator[tuple[str, str]]:
    """The text with variables in some of the places where their values stand, fewest first, and those values."""
    text = name.text
    places = [(at, value, variable) for variable, value in name.values for at in _places(text, value, reserved)]
    places = places[:_MOST_PLACES]
    for size in range(1, len(places) + 1):
        for chosen in map(sorted, combinations(places, size)):
            is_apart = all(at + len(value) <= following for (at, value, _), (following, _, _) in pairwise(chosen))
            has_one_value_each = len({place[1:] for place in chosen}) == len({place[2] for place in chosen})
            if is_apart and has_one_value_each:
                template = text
                for at, value, variable in reversed(chosen):
                    template = template[:at] + variable + template[at + len(value) :]
                yield template, "\n".join(value for _, value, _ in chosen)


def _places(text: str, value: str, reserved: str) -> Iterator[int]:
    """Where the value stands as a word of its own, outside the pattern's own syntax."""
    at = text.find(value) if value else -1
    if at < 0 or any(character in value for character in reserved + "${}"):
        return
    while at >= 0:
        before, after = text[at - 1 : at], text[at + len(value) : at + len(value) + 1]
        if not before.isalnum() and not after.isalnum() and text.rfind("${", 0, at) <= text.rfind("}", 0, at):
            yield at
        at = text.find(value, at + len(value))
