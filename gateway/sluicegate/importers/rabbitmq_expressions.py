"""RabbitMQ's regular expressions as patterns. The patterns never match more than the expression does."""

import re
from dataclasses import dataclass
from itertools import groupby, product
from string import digits

from sluicegate.importers.conversion import literal

MOST_PATTERNS = 256  # for one expression
_DEEPEST = 32

# A branch is text, in which these characters of private use stand for what is not literal.
_ANY, _SOME, _START, _END, CLIENT_ID, _DOT = map(chr, range(0xF0000, 0xF0006))
_TOKEN = re.compile(r"\(\?:|\(\??|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?:[*+?]|\{[0-9]+,?[0-9]*\})[?+]?|.", re.DOTALL)
_QUANTIFIER = re.compile(r"([*+?]|\{([0-9]+)(,?[0-9]*)\})([?+]?)")


class _Unsayable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Glob:
    pattern: str
    exception: str | None = None


def convert_expression(expression: str, is_key: bool = False) -> tuple[list[Glob], bool]:
    """The patterns for a name, or for a routing key, and whether they say all that the expression does."""
    parser = _Parser(_TOKEN.findall(expression or "^$"))  # the broker reads an empty one so
    try:
        branches = parser.alternatives(0)
        if parser.tokens:
            raise _Unsayable
    except _Unsayable:
        return [], False
    globs: list[Glob] = []
    for branch in branches:
        try:
            globs += _globs(branch, is_key)
        except _Unsayable:
            parser.is_exact = False
    if Glob("*") in globs:
        return [Glob("*")], True
    return list(dict.fromkeys(globs)), parser.is_exact and not any(_DOT in branch for branch in branches)


def _globs(branch: str, is_key: bool) -> list[Glob]:
    text = branch.lstrip(_START) if branch.startswith(_START) else _ANY + branch
    text = text.rstrip(_END) if branch.endswith(_END) else text + _ANY
    text = text.replace(_DOT, ".")
    if _START in text or _END in text or (is_key and set(text) & set("/+#")):
        raise _Unsayable
    runs = ["".join(run) for _, run in groupby(text, lambda character: character in (_ANY, _SOME))]
    wild = [run for run in runs if run[0] in (_ANY, _SOME)]
    if _SOME in text and (len(wild) > 1 or text.count(_SOME) > 1):
        raise _Unsayable
    written = ["*" if run in wild else literal(run).replace(CLIENT_ID, "${ClientID}") for run in runs]
    written = [part.replace(".", "/") for part in written] if is_key else written
    # One character or more is any number, except none.
    bare = "".join(part for part in written if part != "*") if _SOME in text else ""
    return [Glob("".join(written), bare or None)] if written else []


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens, self.is_exact = tokens[::-1], True

    def alternatives(self, depth: int) -> list[str]:
        branches = self._sequence(depth)
        while self.tokens and self.tokens[-1] == "|":
            self.tokens.pop()
            branches += self._sequence(depth)
            if len(branches) > MOST_PATTERNS:
                raise _Unsayable
        return branches

    def _sequence(self, depth: int) -> list[str]:
        branches = [""]
        while self.tokens and self.tokens[-1] not in ("|", ")"):
            branches = _joined(branches, self._repeated(self._atom(depth)))
        return branches

    def _atom(self, depth: int) -> list[str]:
        token = self.tokens.pop()
        if token in ("(", "(?:") and depth < _DEEPEST:
            inside = self.alternatives(depth + 1)
            if not self.tokens:
                raise _Unsayable
            self.tokens.pop()
            return inside
        if token[0] == "(" or token in ("[", "\\", "{") or _QUANTIFIER.fullmatch(token):
            raise _Unsayable
        if token[0] == "[":
            return self._members(token[1:-1])
        if token == r"\d":
            return list(digits)
        if token[0] == "\\" and token[1].isalnum():
            if token[1] not in "wWsSD":
                raise _Unsayable
            self.is_exact = False
            return []
        return [{"^": _START, "$": _END, ".": _DOT}.get(token, token[-1])]

    def _members(self, inside: str) -> list[str]:
        members: list[str] = []
        for escaped, low, high, single in re.findall(r"\\(.)|([^\\])-([^\\])|(.)", inside, re.DOTALL):
            members += map(chr, range(ord(low), ord(high) + 1)[: MOST_PATTERNS + 1]) if low else [escaped or single]
        if inside[:1] == "^" or re.search(r"\\\w|\[:", inside) or len(members) > len(digits) or not inside.isascii():
            self.is_exact = False
            return []
        return members

    def _repeated(self, atom: list[str]) -> list[str]:
        if not (self.tokens and (found := _QUANTIFIER.fullmatch(self.tokens[-1]))):
            return atom
        self.tokens.pop()
        if found[4] == "+" or len(found[2] or "") > 2:  # a possessive one can match less than it seems to
            raise _Unsayable
        if found[1] == "?":
            return ["", *atom]
        if atom == [_DOT] and found[1] in "*+":
            return [_ANY if found[1] == "*" else _SOME]
        # Of any other repetition, only the least can be said.
        self.is_exact &= bool(found[2]) and not found[3]
        branches = [""]
        for _ in range(int(found[2]) if found[2] else found[1] == "+"):
            branches = _joined(branches, atom)
        return branches


def _joined(heads: list[str], tails: list[str]) -> list[str]:
    if len(heads) * len(tails) > MOST_PATTERNS:
        raise _Unsayable
    return [head + tail for head, tail in product(heads, tails)]
