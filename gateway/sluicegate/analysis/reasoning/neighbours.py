"""Which of many policies could match a request that another one matches, without trying every pair."""

from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from operator import and_, or_
from os.path import commonprefix

from sluicegate.policy.criteria import Criteria
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Variable

Scope = tuple[Pattern | None, Criteria]

_CRITERIA = {"ClientID": "clientIDs", "UserID": "userIDs", "CommonName": "commonNames"}
_OPEN = "\0"  # in a level that is not all literal
_LONGEST_EDGE = 24


class Neighbours:
    """A request has one value for each *aspect*: its user, its name's second level, its name's first character.

    Two policies share no request if they allow different values for an aspect. Sets of policies are bit masks.
    """

    def __init__(self, scopes: Iterable[tuple[int, Scope]]) -> None:
        """Each scope comes with the number by which it is to be known."""
        self._all = 0
        self._particular: dict[object, int] = {}  # by aspect: those that allow only some values
        self._allowing: dict[tuple[object, str], int] = {}
        for number, scope in scopes:
            bit = 1 << number
            self._all |= bit
            for aspect, values in _aspects(*scope):
                self._particular[aspect] = self._particular.get(aspect, 0) | bit
                for value in values:
                    self._allowing[aspect, value] = self._allowing.get((aspect, value), 0) | bit

    def of(self, scope: Scope) -> Iterator[int]:
        """The numbers of all but those that plainly share no request with this one, in order."""
        masks = (
            reduce(or_, (self._allowing.get((aspect, value), 0) for value in values), ~self._particular.get(aspect, 0))
            for aspect, values in _aspects(*scope)
        )
        left = reduce(and_, masks, self._all) if self._all else 0
        while left:
            lowest = left & -left
            left ^= lowest
            yield lowest.bit_length() - 1


def _aspects(pattern: Pattern | None, criteria: Criteria) -> Iterator[tuple[object, Iterable[str]]]:
    named = {}
    for criterion in _CRITERIA.values():
        if names := criteria.names.get((criterion,)):
            yield from _edges(criterion, names.literals, names.patterns)
            if not names.patterns:
                named[criterion] = list(names.literals)
    if users := named.get("userIDs"):  # on RabbitMQ, `VHOST:USER` names USER
        users += [user.rpartition(":")[2] for user in users if ":" in user]
    yield from named.items()
    if pattern is None:
        return
    last = pattern.tokens[-1]
    yield from ((("from the start", at), each) for at, each in enumerate(pattern.prefix[:_LONGEST_EDGE]))
    if isinstance(last, str):
        yield from ((("from the end", at), each) for at, each in enumerate(last[::-1][:_LONGEST_EDGE]))
    for at, level in enumerate(_fixed_levels(pattern)):
        if _OPEN not in level:
            yield ("level", at), [level]
        elif level[0] == level[-1] == _OPEN and (values := named.get(level[1:-1])):
            yield ("level", at), values


def _edges(criterion: str, literals: Collection[str], patterns: Collection[Pattern]) -> Iterator[tuple[object, str]]:
    """The characters with which every value that meets a criterion begins, and those with which it ends."""
    starts = [*literals, *(pattern.prefix for pattern in patterns)]
    ends = [*literals, *(last if isinstance(last := pattern.tokens[-1], str) else "" for pattern in patterns)]
    if criterion == "userIDs" and any(":" in text for text in (*literals, *(each.text for each in patterns))):
        return  # it may be about the virtual host too
    for side, texts in (("start", starts), ("end", [end[::-1] for end in ends])):
        shared = commonprefix(texts)[:_LONGEST_EDGE]  # noqa: RUF071  # these are not paths
        yield from (((criterion, side, at), each) for at, each in enumerate(shared))


def _fixed_levels(pattern: Pattern) -> list[str]:
    """The levels before any `*`. A variable is the name of its criterion between two `_OPEN`s."""
    text = ""
    for token in pattern.tokens:
        if token is Wildcard.ANY:
            return text.split("/")[:-1]
        if isinstance(token, Variable):
            text += f"{_OPEN}{_CRITERIA.get(token.name, '')}{_OPEN}"
        elif token is not Wildcard.REST:
            text += token if isinstance(token, str) else _OPEN
    return text.split("/")
