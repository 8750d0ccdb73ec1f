"""JSONSchema: passes JSON that is valid against a schema."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from sluicegate.filters.api import Check, DocumentCondition, ExplainedCheck, Links, QueryError, Verdict
from sluicegate.filters.budget import RULE_BUDGET, limited_to
from sluicegate.filters.codecs import DATA_TYPES
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_content import parse_json
from sluicegate.filters.json_schema.explaining import explainer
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
_MOST_WORDS = 20_000
_KEYWORD_COST, _PATTERN_COST = 50, 2000  # for each byte of content


class JSONSchema(DocumentCondition):
    name = "JSONSchema"
    mime_types = DATA_TYPES
    schema_format = "JSONSchema"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        return self.compile_linked(query, options, Links())

    def compile_linked(self, query: str, options: Mapping[str, str], links: Links) -> Check:
        refuse_unknown_options(options, "validateFormats")
        formats = options.get("validateFormats")
        if formats not in (None, "true", "false"):
            raise QueryError(f"cannot be {formats!r}", 'write "true" or "false"', option="validateFormats")
        schema, shared = _read(query), _SharedSchemas(links.schemas, links.own_id)
        validates_formats = None if formats is None else formats == "true"
        if not links.limited:
            return _check(schema, validates_formats, shared)
        longest = _longest_within_budget(schema, shared)
        explained = _check(schema, validates_formats, shared, _RULE_PATTERN_MEMORY)
        return replace(explained, check=limited_to(longest, explained.check))

    def compile_rule(self, query: str) -> Check:
        return self.compile_limited(query, {})

    def compile_limited(self, query: str, options: Mapping[str, str]) -> Check:
        return self.compile_linked(query, options, Links(limited=True))


def _longest_within_budget(schema: Any, shared: "_SharedSchemas") -> int:
    """A reference to a whole shared schema counts as that schema written out."""
    words: list[str] = []
    pending = [("", schema)]
    while pending:
        key, value = pending.pop()
        if key == "$ref" and isinstance(value, str) and "#" not in value and (shared.by_id or shared.are_unknown):
            pending += (("", each) for name, each in shared.by_id.items() if name.endswith(value.rpartition("/")[2]))
            key = ""
        elif key in _NOT_IN_RULES:
            raise QueryError(f"a subscriber's schema cannot use {key}", "write the schema out")
        elif isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else (("", item) for item in value)
        words.append(key)
        if len(words) > _MOST_WORDS:
            raise QueryError(f"written out, the schema has more than {_MOST_WORDS} parts", "avoid circular references")
    cost = sum(_PATTERN_COST if word in _PATTERNS else _KEYWORD_COST for word in words[1:])
    if "patternProperties" in words:
        cost = len(words[1:]) * _PATTERN_COST
    return RULE_BUDGET // (cost + 1)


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


class _SharedSchemas:
    def __init__(self, definitions: Mapping[str, str] | None, own_id: str) -> None:
        self.base = own_id if "://" in own_id else f"schema:///{quote(own_id)}"
        self.by_id, self.were_needed = {name: _read(text) for name, text in (definitions or {}).items()}, False
        self.are_unknown = definitions is None
        for schema in self.by_id.values():
            _prepare(schema)

    def retrieve(self, uri: str) -> Any:
        """The validator has resolved the reference against its document's address, so an id is the end of it."""
        self.were_needed = True
        if ids := [name for name in self.by_id if uri == name or uri.endswith(f"/{name.removeprefix('/')}")]:
            return self.by_id[max(ids, key=len)]
        raise ValueError("a filter reads no file and no URL; put it under $defs, or list a MessageSchema of that id")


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


def _check(
    schema: Any, formats: bool | None, others: _SharedSchemas, pattern_memory: int | None = None
) -> ExplainedCheck:
    compile_schema = partial(
        jsonschema_rs.validator_for,
        schema,
        validate_formats=formats,
        ignore_unknown_formats=True,
        retriever=others.retrieve,
        base_uri=others.base,
        pattern_options=jsonschema_rs.RegexOptions(size_limit=pattern_memory),  # the engine that is linear
    )
    try:
        _prepare(schema)
        usual = compile_schema()
    except QueryError:
        raise
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        if others.are_unknown and others.were_needed:
            # It has been judged as far as it can be alone.
            return ExplainedCheck(lambda message, client: Verdict.UNKNOWN, lambda message: "")
        place = format_path(tuple(getattr(error, "instance_path", ())))
        problem = str(error).partition("\n")[0]
        hint = "patterns have no lookaround or back references" if "regex" in problem else ""
        raise QueryError(f"bad schema{f' at {place}' if place else ''}: {problem}", hint) from None
    passed, rejected, is_valid = Verdict.PASS, Verdict.REJECT, usual.is_valid
    schemas = [schema, *others.by_id.values()]
    if "uniqueItems" not in _words(schemas):
        return ExplainedCheck(
            lambda message, client: passed if is_valid(message.shared_data()) else rejected,
            explainer(lambda message: usual, schemas),
        )
    exact = compile_schema(keywords={"uniqueItems": UniqueItems})

    def validator_for(message: Message) -> Any:
        return exact if message.codec() or has_long_numbers(message.content) else usual

    def check(message: Message, client: Client) -> Verdict:
        return passed if validator_for(message).is_valid(message.shared_data()) else rejected

    return ExplainedCheck(check, explainer(validator_for, schemas))
