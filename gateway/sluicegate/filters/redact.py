"""Redact and Mask: remove or replace what JSONPath expressions select."""

import hmac
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from jsonpath_rfc9535 import JSONPathQuery
from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment
from jsonpath_rfc9535.selectors import FilterSelector, NameSelector

from sluicegate.filters.api import Check, ContentFilter, Links, QueryError, Verdict
from sluicegate.filters.budget import RULE_BUDGET
from sluicegate.filters.codecs import DATA_TYPES
from sluicegate.filters.codecs.base import Edits
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_editing import UniqueMember
from sluicegate.filters.json_paths import compile_paths
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.identity import Client

_SEGMENT_COST = 5000  # for each value
_PLAIN_KEY = re.compile(r"\w[\w-]*", re.ASCII)
_MOST_SHORTCUTS = 8  # each goes through the content again
_Replace = Callable[[Any], str | None]


class Redact(ContentFilter):
    name = "Redact"
    mime_types = DATA_TYPES
    transforms = True

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        replace = self._replacement(options)
        return _check(compile_paths(query), replace)

    def compile_rule(self, query: str) -> Check:
        return self.compile_limited(query, {})

    def compile_limited(self, query: str, options: Mapping[str, str]) -> Check:
        return _limited_check(compile_paths(query), self._replacement(options))

    def _replacement(self, options: Mapping[str, str]) -> _Replace:
        refuse_unknown_options(options)
        return lambda value: None


class Mask(Redact):
    name = "Mask"
    takes_secret = True

    def compile_linked(self, query: str, options: Mapping[str, str], links: Links) -> Check:
        key = links.key
        if key is None or links.limited:
            return self.compile_limited(query, options) if links.limited else self.compile(query, options)
        if "with" in options:
            raise QueryError("would not be used beside secretName", "remove one of them", option="with")
        refuse_unknown_options(options)
        return _check(compile_paths(query), lambda value: hmac.digest(key(), _spelling(value), "sha256").hex())

    def _replacement(self, options: Mapping[str, str]) -> _Replace:
        refuse_unknown_options(options, "with")
        text = options.get("with", "***")
        return lambda value: text


def _spelling(value: Any) -> bytes:
    """The same bytes for the same value, whatever the format and the order of its keys."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return str(value).encode()


def _limited_check(paths: list[JSONPathQuery], replace: _Replace) -> Check:
    for path in paths:
        descents = sum(isinstance(segment, JSONPathRecursiveDescentSegment) for segment in path.segments)
        chosen = [segment.selectors for segment in path.segments]
        if descents > 1 or any(len(each) > 1 or isinstance(each[0], FilterSelector) for each in chosen):
            raise QueryError("a subscriber's path may have one .. and no ? or comma", "write one path a line")
    return _check(paths, replace, RULE_BUDGET // (_SEGMENT_COST * sum(len(path.segments) for path in paths)))


def _check(paths: list[JSONPathQuery], replace: _Replace, most_values: int | None = None) -> Check:
    searches = not all(path.singular_query() for path in paths)
    too_large = f"redacting this content means going through more than {most_values} values"

    def check(message: Message, client: Client) -> Verdict | bytes:
        if searches and most_values is not None and _holds_more_than(message.shared_data(), most_values):
            raise ContentError(too_large)
        edits = _plan(paths, message.shared_data(), replace)
        if not edits:
            return Verdict.PASS
        if most_values is not None and _values_passed(message.shared_data(), edits) > most_values:
            raise ContentError(too_large)
        return message.edited(edits)

    members = list(dict.fromkeys(map(_keys, paths)))
    if most_values is None and all(members) and len(members) <= _MOST_SHORTCUTS:
        return _with_shortcut(check, members, replace)
    return check


def _keys(path: JSONPathQuery) -> tuple[str, ...]:
    """The keys of a path such as `$.pilot.name`, or none for any other kind."""
    selectors = [segment.selectors[0] for segment in path.segments]
    keys = tuple(each.name for each in selectors if isinstance(each, NameSelector) and _PLAIN_KEY.fullmatch(each.name))
    return keys if path.singular_query() and len(keys) == len(selectors) else ()


def _with_shortcut(general: Check, members: list[tuple[str, ...]], replace: _Replace) -> Check:
    shortcuts = [(keys, UniqueMember(keys[-1]).edit) for keys in members]

    def check(message: Message, client: Client) -> Verdict | bytes:
        content = original = message.content
        if not message.is_plain_json():
            return general(message, client)
        for keys, edit in shortcuts:
            value = message.shared_json()
            for key in keys:
                if type(value) is not dict or key not in value:
                    break
                value = value[key]
            else:
                if (edited := edit(content, replace(value))) is None:
                    del value  # the general way may need its memory
                    return general(message, client)
                content = edited
        return Verdict.PASS if content is original else content

    return check


def _holds_more_than(value: object, most: int) -> bool:
    pending = [value]
    while pending and most >= 0:
        if isinstance(inner := pending.pop(), dict | list):
            most -= len(inner)
            pending += inner.values() if isinstance(inner, dict) else inner
    return most < 0


def _values_passed(value: Any, edits: Edits) -> int:
    inner = (_values_passed(value[step], edit) for step, edit in edits.items() if isinstance(edit, dict))
    return len(value) + sum(inner)


def _plan(paths: list[JSONPathQuery], data: Any, replace: _Replace) -> Edits:
    """An edit of a whole value wins over those inside it."""
    edits: Edits = {}
    for node in (node for path in paths for node in path.finditer(data)):
        *parents, last = node.location
        inner: Edits | str | None = edits
        for step in parents:
            inner = inner.setdefault(step, {}) if isinstance(inner, dict) else None
        if isinstance(inner, dict):
            inner[last] = replace(node.value)
    return edits
