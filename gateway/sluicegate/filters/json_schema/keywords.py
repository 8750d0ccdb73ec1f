"""Finding the schemas inside a schema, and their misspelt keywords, which a validator would pass over in silence."""

from collections.abc import Iterator
from contextlib import suppress
from os.path import commonprefix
from typing import Any
from urllib.parse import unquote

from sluicegate.filters.api import QueryError
from sluicegate.resources.faults import FieldPath, format_path

_HOLD_SCHEMAS = """
additionalItems additionalProperties allOf anyOf contains contentSchema else extends if items not oneOf prefixItems
propertyNames then unevaluatedItems unevaluatedProperties
""".split()  # noqa: SIM905
_NAME_SCHEMAS = ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"]
_OTHERS = """
$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema $vocabulary const
contentEncoding contentMediaType default dependentRequired deprecated description enum examples exclusiveMaximum
exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties minContains minimum minItems minLength
minProperties multipleOf pattern readOnly required title type uniqueItems writeOnly
"""
_OF_OLD_DRAFTS = "id disallow divisibleBy maxDecimal maximumCanEqual minimumCanEqual optional requires links media"
_OF_OPENAPI = "discriminator example externalDocs nullable xml"
_KEYWORDS = (*_HOLD_SCHEMAS, *_NAME_SCHEMAS, *f"{_OTHERS} {_OF_OPENAPI} {_OF_OLD_DRAFTS}".split())


def subschemas(root: object) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    """Each object that is a schema, once: keys elsewhere are names and data, and may be spelt in any way."""
    pending: list[tuple[FieldPath, Any]] = [((), root)]
    seen = set()
    while pending:
        path, schema = pending.pop()
        if isinstance(schema, list):
            pending += (((*path, position), item) for position, item in enumerate(schema))
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            for key, inner in schema.items():
                if key in _HOLD_SCHEMAS:
                    pending.append(((*path, key), inner))
                elif key in _NAME_SCHEMAS and isinstance(inner, dict):
                    pending += (((*path, key, name), each) for name, each in inner.items())
                elif key == "$ref" and isinstance(inner, str) and inner.startswith("#/"):
                    with suppress(LookupError, TypeError, ValueError):  # the validator reports it
                        pending.append(_target(root, inner))
            yield path, schema


def _target(root: Any, reference: str) -> tuple[FieldPath, object]:
    path = tuple(step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:])
    for step in path:
        root = root[int(step) if isinstance(root, list) else step]
    return path, root


def refuse_misspelt_keywords(path: FieldPath, schema: dict[str, Any]) -> None:
    for key in schema:
        if key not in _KEYWORDS and (meant := next((each for each in _KEYWORDS if _is_one_slip(key, each)), None)):
            place = f" at {format_path(path)}" if path else ""
            hint = f"did you mean {meant}? Begin a keyword of your own with x-"
            raise QueryError(f"bad schema{place}: {key!r} is not a keyword", hint)


def _is_one_slip(word: str, keyword: str) -> bool:
    """Whether one character is added, lost or changed, or two neighbours are swapped."""
    if abs(len(word) - len(keyword)) > 1:
        return False
    same = len(commonprefix([word, keyword]))  # noqa: RUF071
    one, other = word[same:], keyword[same:]
    return other in (one[1:], one[1::-1] + one[2:]) or other[1:] in (one, one[1:])
