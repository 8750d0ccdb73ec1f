"""JSONSchema: passes JSON that is valid against a schema."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import jsonschema_rs

from sluicegate.filters.api import Check, DocumentCondition, QueryError, Verdict
from sluicegate.filters.budget import RULE_BUDGET, limited_to
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_content import parse_json
from sluicegate.filters.json_schema.keywords import refuse_misspelt_keywords, subschemas
from sluicegate.filters.json_schema.patterns import respell
from sluicegate.filters.json_schema.unique_items import UniqueItems, has_long_numbers
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.identity import Client
from sluicegate.resources.faults import format_path

# With these, a short schema can take time exponential in its length or in the depth of the content.
_NOT_IN_RULES = ("$ref", "$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties")
_PATTERNS = ("pattern", "patternProperties", "format")
_RULE_PATTERN_MEMORY = 32 * 1024
_KEYWORD_COST, _PATTERN_COST = 50, 2000  # for each byte of content


class JSONSchema(DocumentCondition):
    name = "JSONSchema"
    mime_types = ("application/json",)

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options, "validateFormats")
        formats = options.get("validateFormats")
        if formats not in (None, "true", "false"):
            raise QueryError(f"cannot be {formats!r}", 'write "true" or "false"', option="validateFormats")
        return _check(_read(query), None if formats is None else formats == "true")

    def compile_rule(self, query: str) -> Check:
        schema = _read(query)
        words = list(_words(schema))
        for keyword in _NOT_IN_RULES:
            if keyword in words:
                raise QueryError(f"a subscriber's schema cannot use {keyword}", "write the schema out")
        cost = sum(_PATTERN_COST if word in _PATTERNS else _KEYWORD_COST for word in words)
        if "patternProperties" in words:
            cost = len(words) * _PATTERN_COST
        return limited_to(RULE_BUDGET // (cost + 1), _check(schema, None, _RULE_PATTERN_MEMORY))


def _read(query: str) -> Any:
    try:
        json.loads(query)  # for its account of a syntax error, which may quote the schema
        schema = parse_json(query.encode(), "")
    except json.JSONDecodeError as error:
        problem = f"the schema is not JSON at line {error.lineno}, column {error.colno}: {error.msg.lower()}"
        raise QueryError(problem, 'write JSON, as in {"type": "object"}') from None
    except (ContentError, RecursionError) as error:
        raise QueryError(str(error).replace("the content", "the schema")) from None
    if not isinstance(schema, dict | bool):
        raise QueryError("the schema is not a JSON object", 'write one, as in {"type": "object"}')
    return schema


def _words(value: object) -> Iterator[str]:
    """Each key, and an empty word for each item of a list."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else (("", item) for item in value):
            yield key
            yield from _words(inner)


def _fetch_nothing(uri: str) -> NoReturn:
    raise ValueError("a filter reads no file and no URL; put what it needs under $defs")


def _prepare(root: Any) -> None:
    for path, schema in list(subschemas(root)):
        refuse_misspelt_keywords(path, schema)
        if isinstance(schema.get("pattern"), str):
            schema["pattern"] = respell(schema["pattern"])
        if isinstance(patterns := schema.get("patternProperties"), dict):
            respelt: dict[str, object] = {}
            for pattern, inner in patterns.items():
                key = respell(pattern)
                respelt[key] = {"allOf": [respelt[key], inner]} if key in respelt else inner
            schema["patternProperties"] = respelt


def _check(schema: Any, formats: bool | None, pattern_memory: int | None = None) -> Check:
    compile_schema = partial(
        jsonschema_rs.validator_for,
        schema,
        validate_formats=formats,
        ignore_unknown_formats=True,
        retriever=_fetch_nothing,
        pattern_options=jsonschema_rs.RegexOptions(size_limit=pattern_memory),  # the engine that is linear
    )
    try:
        _prepare(schema)
        is_valid = compile_schema().is_valid
    except QueryError:
        raise
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = format_path(tuple(getattr(error, "instance_path", ())))
        problem = str(error).partition("\n")[0]
        hint = "patterns have no lookaround or back references" if "regex" in problem else ""
        raise QueryError(f"bad schema{f' at {place}' if place else ''}: {problem}", hint) from None
    if "uniqueItems" not in _words(schema):
        return lambda message, client: Verdict.PASS if is_valid(message.shared_json()) else Verdict.REJECT
    is_valid_with_long_numbers = compile_schema(keywords={"uniqueItems": UniqueItems}).is_valid

    def check(message: Message, client: Client) -> Verdict:
        validate = is_valid_with_long_numbers if has_long_numbers(message.content) else is_valid
        return Verdict.PASS if validate(message.shared_json()) else Verdict.REJECT

    return check
