"""JSONPath expressions (RFC 9535), one a line."""

import re
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.filter_expressions import StringLiteral
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction
from jsonpath_rfc9535.tokens import Token

from sluicegate.filters.api import QueryError
from sluicegate.filters.regex import compile_re2

_ESCAPE_CLASS_OR_DOT = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\.")


class _Matching(FilterFunction):
    """`match` and `search` on RE2, as the library's own can take exponential time on a publisher's text."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
    return_type = ExpressionType.LOGICAL

    def __init__(self, method: str) -> None:
        self._method = method
        self._compiled: dict[str, Any] = {}

    def prepare(self, pattern: str) -> None:
        # In I-Regexp (RFC 9485), a dot matches no carriage return either.
        respelt = _ESCAPE_CLASS_OR_DOT.sub(lambda found: r"[^\n\r]" if found[0] == "." else found[0], pattern)
        self._compiled[pattern] = getattr(compile_re2(respelt), self._method)

    def __call__(self, text: object, pattern: str) -> bool:
        return isinstance(text, str) and self._compiled[pattern](text.encode()) is not None


class _Environment(JSONPathEnvironment):
    max_recursion_depth = 256  # beyond what content may have

    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions.update(match=_Matching("fullmatch"), search=_Matching("search"))

    def validate_function_extension_signature(self, token: Token, args: list[Any]) -> list[Any]:
        args = super().validate_function_extension_signature(token, args)
        if isinstance(function := self.function_extensions[token.value], _Matching):
            if not isinstance(args[1], StringLiteral):
                raise QueryError(f"{token.value}() needs its pattern written out", "put it in quotes")
            function.prepare(args[1].value)
        return args


def compile_paths(query: str) -> list[JSONPathQuery]:
    environment, paths = _Environment(), []
    for number, line in enumerate(query.split("\n"), 1):
        if not line.strip():
            continue
        try:
            paths.append(environment.compile(line.strip()))
        except JSONPathError as error:
            column = f", column {error.token.position()[1] + 1}" if error.token else ""
            hint = "write one path a line, as in $.pilot.name or $['odd key']"
            raise QueryError(f"bad JSONPath at line {number}{column}: {error.args[0]}", hint) from None
        except RecursionError:
            raise QueryError(f"the JSONPath at line {number} is nested too deeply") from None
        if not paths[-1].segments:
            raise QueryError(f"line {number} would remove the whole content", "write $.* for all that it holds")
    if not paths:
        raise QueryError("there is no JSONPath", "write one a line, as in $.pilot.name")
    return paths
