"""XPath 1.0 as a tree.

libxml2 evaluates expressions. It finds an unknown function or prefix only when a message happens to reach it, gives
no positions and does not show an expression's shape, which is what cost is estimated from. Hence this parser.
"""

import re
from collections.abc import Collection
from typing import NamedTuple, NoReturn

from sluicegate.filters.api import QueryError
from sluicegate.resources.faults import nearest


class Constant(NamedTuple):
    text: str
    is_number: bool


class Call(NamedTuple):
    function: str
    arguments: tuple["Expression", ...]


class Operation(NamedTuple):
    """Operators of one precedence, applied from the left. A sign counts as a subtraction from zero."""

    operator: str  # the first of them
    operands: tuple["Expression", ...]


class Step(NamedTuple):
    axis: str
    test: str  # a name, `*`, or a node type with its parentheses
    predicates: tuple["Expression", ...] = ()


class Group(NamedTuple):
    """An expression in parentheses, or a call, with the predicates that follow it."""

    inner: "Expression"
    predicates: tuple["Expression", ...]


class Path(NamedTuple):
    start: "Expression | str"  # or "/" for the root, or "." for the context
    steps: tuple[Step, ...]


Expression = Constant | Call | Operation | Group | Path

ANY_DESCENDANT = Step("descendant-or-self", "node()")

_DEEPEST = 24
_MOST_TOKENS = 2000
_NAME = r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*"
_TOKEN = re.compile(
    rf"""[0-9]+\.?[0-9]*|\.[0-9]+|"[^"]*"|'[^']*'|{_NAME}(?::(?:{_NAME}|\*))?|//|::|\.\.|[!<>]=|[^ \t\r\n]"""
)
_PRECEDENCE = (("or",), ("and",), ("=", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "div", "mod"))
_NODE_TYPES = ("node", "text", "comment", "processing-instruction")
_AXES = (
    *("self", "child", "attribute", "namespace", "parent", "ancestor", "ancestor-or-self", "descendant"),
    *("descendant-or-self", "following", "following-sibling", "preceding", "preceding-sibling"),
)
_ARGUMENT_COUNTS = {
    **dict.fromkeys(("last", "position", "true", "false"), (0,)),
    **dict.fromkeys(("local-name", "namespace-uri", "name", "string", "string-length"), (0, 1)),
    **dict.fromkeys(("normalize-space", "number"), (0, 1)),
    **dict.fromkeys(("count", "id", "boolean", "not", "lang", "sum", "floor", "ceiling", "round"), (1,)),
    **dict.fromkeys(("starts-with", "contains", "substring-before", "substring-after"), (2,)),
    "substring": (2, 3),
    "translate": (3,),
    "concat": range(2, _MOST_TOKENS),
}
_TAKE_NODES = ("count", "sum", "local-name", "namespace-uri", "name")


def parse(text: str, prefixes: Collection[str] = ()) -> Expression:
    """Raises QueryError, with the position, for anything that could not be evaluated."""
    return _Parser(text, prefixes).whole()


def selects_nodes(expression: Expression) -> bool:
    match expression:
        case Group(inner, _):
            return selects_nodes(inner)
        case Path() | Operation("|", _) | Call("id", _):
            return True
    return False


class _Parser:
    def __init__(self, text: str, prefixes: Collection[str]) -> None:
        found = list(_TOKEN.finditer(text))
        self._tokens = [*(token[0] for token in found), "", ""]
        self._positions = [*(token.start() + 1 for token in found), len(text) + 1]
        self._prefixes = prefixes
        self._at = self._depth = 0
        if len(found) > _MOST_TOKENS:
            self._fail(f"there are more than {_MOST_TOKENS} tokens", "shorten it", _MOST_TOKENS)

    def whole(self) -> Expression:
        expression = self._expression()
        if self._next:
            self._expected("an operator or the end")
        return expression

    @property
    def _next(self) -> str:
        return self._tokens[self._at]

    def _take(self, *tokens: str) -> str:
        token = self._next
        if token not in tokens:
            return ""
        self._at += 1
        return token

    def _need(self, token: str) -> None:
        if not self._take(token):
            self._expected(repr(token))

    def _fail(self, problem: str, hint: str = "", at: int | None = None) -> NoReturn:
        raise QueryError(f"bad XPath at position {self._positions[self._at if at is None else at]}: {problem}", hint)

    def _expected(self, what: str) -> NoReturn:
        self._fail(f"expected {what}, found {repr(self._next[:32]) if self._next else 'the end'}")

    def _unknown(self, what: str, known: Collection[str]) -> NoReturn:
        guess = nearest(self._next[:32], known)
        self._fail(f"XPath 1.0 has no {what} {self._next[:32]!r}", f"did you mean {guess}?" if guess else "")

    def _need_nodes(self, expression: Expression, at: int) -> None:
        if not selects_nodes(expression):
            self._fail("this must select nodes", at=at)

    def _expression(self) -> Expression:
        self._depth += 1
        if self._depth > _DEEPEST:
            self._fail(f"it is nested more than {_DEEPEST} deep", "simplify it")
        expression = self._operation(0)
        self._depth -= 1
        return expression

    def _operation(self, level: int) -> Expression:
        if level == len(_PRECEDENCE):
            return self._signed()
        operands = [self._operation(level + 1)]
        operator = self._next
        while self._take(*_PRECEDENCE[level]):
            operands.append(self._operation(level + 1))
        return Operation(operator, tuple(operands)) if len(operands) > 1 else operands[0]

    def _signed(self) -> Expression:
        signed = False
        while self._take("-"):
            signed = True
        start = self._at
        paths = [self._path()]
        while self._take("|"):
            self._need_nodes(paths[-1], start)
            start = self._at
            paths.append(self._path())
            self._need_nodes(paths[-1], start)
        union = Operation("|", tuple(paths)) if len(paths) > 1 else paths[0]
        return Operation("-", (Constant("0", True), union)) if signed else union

    def _path(self) -> Expression:
        start = self._at
        if self._next == "/" and not re.match(rf"[.@*]|{_NAME}", self._tokens[start + 1]):
            self._at += 1
            return Path("/", ())
        if self._next in ("/", "//"):
            return Path("/", self._further_steps())
        primary = self._primary()
        if primary is None:
            return Path(".", (self._step(), *self._further_steps()))
        if self._next in ("[", "/", "//"):
            self._need_nodes(primary, start)
            primary = Group(primary, self._predicates())
        steps = self._further_steps()
        return Path(primary, steps) if steps else primary

    def _primary(self) -> Expression | None:
        token = self._next
        if self._take("("):
            inner = self._expression()
            self._need(")")
            return Group(inner, ())
        if token in ("'", '"'):
            self._fail("this string is never closed")
        if token == "$":
            self._fail("there are no variables")
        if re.match(r"""\.?[0-9]|["']""", token):
            self._at += 1
            return Constant(token, is_number=token[0] not in "'\"")
        if self._tokens[self._at + 1] == "(" and token not in _NODE_TYPES and re.match(_NAME, token):
            return self._call()
        return None

    def _call(self) -> Call:
        start, function = self._at, self._next
        if function not in _ARGUMENT_COUNTS:
            self._unknown("function", _ARGUMENT_COUNTS)
        self._at += 2
        arguments = [] if self._next == ")" else [self._expression()]
        while self._take(","):
            arguments.append(self._expression())
        self._need(")")
        if len(arguments) not in _ARGUMENT_COUNTS[function]:
            self._fail(f"{function}() has the wrong number of arguments", at=start)
        if arguments and function in _TAKE_NODES:
            self._need_nodes(arguments[0], start + 2)
        return Call(function, tuple(arguments))

    def _further_steps(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        while slash := self._take("/", "//"):
            steps += [ANY_DESCENDANT, self._step()] if slash == "//" else [self._step()]
        return tuple(steps)

    def _step(self) -> Step:
        if dots := self._take(".", ".."):
            return Step("self" if dots == "." else "parent", "node()")
        axis = "child"
        if self._take("@"):
            axis = "attribute"
        elif self._tokens[self._at + 1] == "::":
            axis = self._take(*_AXES) or self._unknown("axis", _AXES)
            self._need("::")
        return Step(axis, self._node_test(), self._predicates())

    def _node_test(self) -> str:
        test = self._next
        if test != "*" and not re.match(_NAME, test):
            self._expected("a name, a value or a path")
        prefix, colon, _ = test.partition(":")
        if colon and prefix != "xml" and prefix not in self._prefixes:
            hint = "a filter gives its URI in options; a rule writes *[local-name()='NAME']"
            self._fail(f"the prefix {prefix[:32]!r} is not declared", hint)
        self._at += 1
        if test not in _NODE_TYPES or not self._take("("):
            return test
        if test == "processing-instruction" and len(self._next) > 1 and self._next[0] in "'\"":
            self._at += 1
        self._need(")")
        return f"{test}()"

    def _predicates(self) -> tuple[Expression, ...]:
        predicates = []
        while self._take("["):
            predicates.append(self._expression())
            self._need("]")
        return tuple(predicates)
