"""The selector grammar: JMS's subset of SQL-92, with paths for names. Shorthands are spelt out as they are parsed."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

from sluicegate.filters.api import QueryError


class Literal(NamedTuple):
    position: int
    value: str | int | float | bool | None


class Pick(NamedTuple):
    """`[field = value]`: the item of a list that has this value in that field."""

    field: str
    value: str | int | float | bool


Path = tuple[str | int | Pick, ...]


class Name(NamedTuple):
    position: int
    path: Path
    is_quoted: bool = False


class Apply(NamedTuple):
    """AND, OR, NOT, IS NULL, a comparison, or [NOT] BETWEEN, LIKE, IN or MEMBER (of a name that holds a list)."""

    position: int
    operator: str
    operands: tuple["Node", ...]


class Arithmetic(NamedTuple):
    """Applied from the left. It is flat, so that a long sum does not count as deep nesting."""

    position: int
    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]


Node = Literal | Name | Apply | Arithmetic

DEEPEST = 32
_TOKEN = re.compile(
    r"""(?P<number>(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\w*)
      | (?P<text>(?:'[^']*')+) | (?P<quoted>(?:"[^"]*")+)
      | (?P<word>[\w$]+) | (?P<symbol><>|[<>!]=|\S)""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None}
_KEYWORDS = {"AND", "OR", "NOT", "BETWEEN", "LIKE", "ESCAPE", "IN", "IS", *_CONSTANTS}
_HINTS = {"=": "equality is a single =", "&": "write AND", "|": "write OR", "!": "write NOT"}


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or else the keyword or symbol itself
    text: str
    position: int


def parse(selector: str) -> Node:
    return _Parser(selector).whole()


def names_in(node: Node) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    elif not isinstance(node, Literal):
        for part in node.operands if isinstance(node, Apply) else (node.first, *(each for _, each in node.rest)):
            yield from names_in(part)


def refuse(position: int, problem: str, hint: str = "") -> NoReturn:
    raise QueryError(f"bad selector at position {position}: {problem}", hint)


def _token(found: re.Match[str]) -> _Token:
    kind, text = found.lastgroup or "", found[0]
    if kind == "symbol" or (text.isascii() and text.upper() in _KEYWORDS):
        kind = text.upper()
    return _Token(kind, text, found.start() + 1)


def _unquoted(token: _Token) -> str:
    quote = token.text[0]
    return token.text[1:-1].replace(quote * 2, quote) if quote in "'\"" else token.text


def _number(token: _Token) -> int | float:
    text = token.text.lower()
    if len(text) <= 100:
        if re.fullmatch(r"0x[0-9a-f]+l?", text):
            return int(text.removesuffix("l"), 16)
        if re.fullmatch(r"[0-9]+l?", text):
            value = int(text.removesuffix("l"))
            if text[0] == "0" and value > 7:
                refuse(token.position, f"{token.text} is octal in JMS and decimal in SQL", "drop the leading zero")
            return value
        if re.fullmatch(r"[0-9.]+(e[-+]?[0-9]+)?[fd]?", text):
            return float(text.rstrip("fd"))
    refuse(token.position, f"{token.text[:32]!r} is not a number", 'put an odd name in double quotes, as in "2nd"')


class _Parser:
    def __init__(self, selector: str) -> None:
        self._tokens = [_Token("end", "", len(selector) + 1), *map(_token, reversed([*_TOKEN.finditer(selector)]))]
        self._depth = 0

    def whole(self) -> Node:
        node = self._or()
        self._need("end", "an operator or the end")
        return node

    def _take(self, *kinds: str) -> _Token | None:
        return self._tokens.pop() if self._tokens[-1].kind in kinds else None

    def _need(self, kind: str, what: str = "") -> _Token:
        return self._take(kind) or self._expected(what or kind)

    def _expected(self, what: str) -> NoReturn:
        token = self._tokens[-1]
        if token.kind in ("'", '"'):
            refuse(token.position, "this quote is never closed", "double a quote that belongs to the text")
        found = repr(token.text[:32]) if token.text else "the end"
        refuse(token.position, f"expected {what}, found {found}", _HINTS.get(token.kind, ""))

    def _nested(self, parse: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > DEEPEST:
            refuse(self._tokens[-1].position, f"it is nested more than {DEEPEST} deep", "simplify it")
        node = parse()
        self._depth -= 1
        return node

    def _or(self) -> Node:
        return self._joined("OR", lambda: self._joined("AND", self._not))

    def _joined(self, keyword: str, parse: Callable[[], Node]) -> Node:
        operands = [parse()]
        while self._take(keyword):
            operands.append(parse())
        return Apply(operands[0].position, keyword, tuple(operands)) if len(operands) > 1 else operands[0]

    def _not(self) -> Node:
        if token := self._take("NOT"):
            return Apply(token.position, "NOT", (self._nested(self._not),))
        return self._predicate()

    def _predicate(self) -> Node:
        left = self._sum()
        at = left.position
        if token := self._take("=", "<>", "!=", "<", "<=", ">", ">="):
            return Apply(at, "<>" if token.kind == "!=" else token.kind, (left, self._sum()))
        is_null, negated = self._take("IS"), self._take("NOT")
        if is_null:
            self._need("NULL")
            node = Apply(at, "IS NULL", (left,))
            return Apply(at, "NOT", (node,)) if negated else node
        if self._take("BETWEEN"):
            low, _, high = self._sum(), self._need("AND"), self._sum()
            node = Apply(at, "BETWEEN", (left, low, high))
        elif self._take("LIKE"):
            pattern = self._text()
            node = Apply(at, "LIKE", (left, pattern, self._text() if self._take("ESCAPE") else Literal(at, None)))
        elif self._take("IN"):
            node = self._in(left)
        elif negated:
            self._expected("BETWEEN, IN or LIKE")
        else:
            return left
        # These are operators of their own: like `<>`, they are not TRUE of a value of another type.
        return node._replace(operator=f"NOT {node.operator}") if negated else node

    def _in(self, left: Node) -> Apply:
        if not self._take("("):
            collection = self._name(self._need("word", "a list in parentheses, or client.groups"))
            return Apply(left.position, "MEMBER", (left, collection))
        choices = [self._nested(self._sum)]
        while self._take(","):
            choices.append(self._nested(self._sum))
        self._need(")", "',' or ')'")
        return Apply(left.position, "IN", (left, *choices))

    def _sum(self) -> Node:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._signed))

    def _chain(self, operators: tuple[str, str], parse: Callable[[], Node]) -> Node:
        first, rest = parse(), []
        while token := self._take(*operators):
            rest.append((token.kind, parse()))
        return Arithmetic(first.position, first, tuple(rest)) if rest else first

    def _signed(self) -> Node:
        sign = self._take("+", "-")
        if not sign:
            return self._primary()
        operand, factor = self._nested(self._signed), -1 if sign.kind == "-" else 1
        if isinstance(operand, Literal) and isinstance(operand.value, int | float) and type(operand.value) is not bool:
            return Literal(sign.position, factor * operand.value)
        return Arithmetic(sign.position, operand, (("*", Literal(sign.position, factor)),))

    def _primary(self) -> Node:
        if self._take("("):
            node = self._nested(self._or)
            self._need(")", "an operator or ')'")
            return node
        if token := self._take("number"):
            return Literal(token.position, _number(token))
        if token := self._take(*_CONSTANTS):
            return Literal(token.position, _CONSTANTS[token.kind])
        if token := self._take("word", "quoted"):
            return self._name(token)
        return self._text("a value or a name")

    def _text(self, what: str = "text in single quotes") -> Literal:
        token = self._need("text", what)
        return Literal(token.position, _unquoted(token))

    def _name(self, first: _Token) -> Name:
        path: list[str | int | Pick] = [_unquoted(first)]
        while step := self._take(".", "["):
            if step.kind == ".":
                path.append(_unquoted(self._take("word", "quoted", *_KEYWORDS) or self._expected("a name")))
                continue
            if self._tokens[-1].kind in ("word", "quoted") and self._tokens[-2].kind == "=":
                path.append(self._pick())
            elif key := self._take("text", "quoted"):
                path.append(_unquoted(key))
            elif re.fullmatch(r"[0-9]{1,9}", self._tokens[-1].text):
                path.append(int(self._tokens.pop().text))
            else:
                self._expected("a position counted from 0, a quoted name, or field = 'value'")
            self._need("]", "']'")
        return Name(first.position, tuple(path), first.kind == "quoted")

    def _pick(self) -> Pick:
        field, _, value = _unquoted(self._tokens.pop()), self._tokens.pop(), self._nested(self._signed)
        if not isinstance(value, Literal) or value.value is None:
            refuse(value.position, "an item is picked by text, a number or a boolean", "write it as in [name = 'rpm']")
        return Pick(field, value.value)
