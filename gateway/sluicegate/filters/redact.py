"""Redact: removes what JSONPath expressions select.

Members are cut out of the text rather than the parsed value written again, so all that stays keeps its very bytes:
long numbers, escapes, order and charset.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.filter_expressions import StringLiteral
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction
from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment
from jsonpath_rfc9535.selectors import FilterSelector
from jsonpath_rfc9535.tokens import Token

from sluicegate.filters import charsets
from sluicegate.filters.api import Check, ContentFilter, QueryError, Verdict
from sluicegate.filters.budget import RULE_BUDGET
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.regex import compile_re2
from sluicegate.identity import Client

_SEGMENT_COST = 5000  # for each value

_Cuts = dict[str | int, "_Cuts | None"]  # by key or position: the cuts further in, or None to remove it whole
_SPACE = re.compile(r"[ \t\r\n]*")
_ESCAPE_CLASS_OR_DOT = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\.")
_skip_value = json.JSONDecoder().raw_decode


class Redact(ContentFilter):
    name = "Redact"
    mime_types = ("application/json",)
    transforms = True

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        return _check(_compile_paths(query))

    def compile_rule(self, query: str) -> Check:
        paths = _compile_paths(query)
        for path in paths:
            descents = sum(isinstance(segment, JSONPathRecursiveDescentSegment) for segment in path.segments)
            chosen = [segment.selectors for segment in path.segments]
            if descents > 1 or any(len(each) > 1 or isinstance(each[0], FilterSelector) for each in chosen):
                raise QueryError("a subscriber's path may have one .. and no ? or comma", "write one path a line")
        return _check(paths, RULE_BUDGET // (_SEGMENT_COST * sum(len(path.segments) for path in paths)))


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


def _compile_paths(query: str) -> list[JSONPathQuery]:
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
            raise QueryError(f"line {number} would remove the whole content", "write $.* to leave it empty")
    if not paths:
        raise QueryError("there is no JSONPath", "write one a line, as in $.pilot.name")
    return paths


def _check(paths: list[JSONPathQuery], most_values: int | None = None) -> Check:
    searches = not all(path.singular_query() for path in paths)
    too_large = f"redacting this content means going through more than {most_values} values"

    def check(message: Message, client: Client) -> Verdict | bytes:
        value = message.shared_json()
        if (
            searches
            and most_values is not None
            and len(message.content) > most_values
            and _holds_more_than(value, most_values)
        ):
            raise ContentError(too_large)
        cuts = _plan(node.location for path in paths for node in path.finditer(value))
        if not cuts:
            return Verdict.PASS
        if most_values is not None and _values_passed(value, cuts) > most_values:
            raise ContentError(too_large)
        text = message.text()
        kept = [text[: (start := _skip_space(text, 0))]]
        kept.append(text[_cut(text, start, cuts, kept) :])
        mark, codec = charsets.detect(message.content, message.content_type)
        return mark + "".join(kept).encode(codec or "utf_8")

    return check


def _holds_more_than(value: object, most: int) -> bool:
    pending = [value]
    while pending and most >= 0:
        if isinstance(inner := pending.pop(), dict | list):
            most -= len(inner)
            pending += inner.values() if isinstance(inner, dict) else inner
    return most < 0


def _values_passed(value: Any, cuts: _Cuts) -> int:
    return len(value) + sum(_values_passed(value[step], inner) for step, inner in cuts.items() if inner)


def _plan(locations: Iterable[tuple[str | int, ...]]) -> _Cuts:
    cuts: _Cuts = {}
    for *parents, last in locations:
        inner: _Cuts | None = cuts
        for step in parents:
            inner = None if inner is None else inner.setdefault(step, {})
        if inner is not None:
            inner[last] = None
    return cuts


def _skip_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


def _cut(text: str, start: int, cuts: _Cuts, kept: list[str]) -> int:
    """Add to `kept` what stays of the object or array at `start`, and return its end. The text is valid JSON."""
    is_object, end = text[start] == "{", start + 1
    position = _skip_space(text, end)
    kept.append(text[start:position])
    index, any_kept = 0, False
    while text[position] not in "]}":
        key: str | int = index
        value_start = position
        if is_object:
            key, after_key = _skip_value(text, position)
            value_start = _skip_space(text, _skip_space(text, after_key) + 1)
        inner = cuts.get(key, {})
        if inner is not None:
            kept.append(text[end if any_kept else position : value_start])  # with the comma before it, or without
            any_kept = True
        end = _cut(text, value_start, inner, kept) if inner else _skip_value(text, value_start)[1]
        if inner == {}:
            kept.append(text[value_start:end])
        position = _skip_space(text, end)
        if text[position] == ",":
            position = _skip_space(text, position + 1)
        index += 1
    kept.append(text[end : position + 1])
    return position + 1
