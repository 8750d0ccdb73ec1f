"""Parsing JSON so that a filter and a receiver cannot read one message in two ways."""

import json
from typing import Any

import orjson

from sluicegate.filters import charsets
from sluicegate.filters.content_limits import FEW_PARTS, LARGEST_PARSED, Reserve, check_size
from sluicegate.filters.errors import ContentError

_TOO_SHORT_TO_NEST = 500
_DIGITS_AS_ZEROS = bytes.maketrans(b"-123456789", b"0" * 10)
_BEYOND_64_BITS = b"0" * 20
_COSTS = ((b"{", 130), (b"[", 130), (b",", 56), (b":", 50), (b'"', 20))
_COUNTED_FROM, _MOST_COST_OF_A_BYTE = 64 * 2**10, 50


def json_cost(content: bytes) -> int:
    """About the most memory that parsing takes. What only looks like structure, inside strings, counts too."""
    return (4 if content.isascii() else 7) * len(content) + sum(cost * content.count(mark) for mark, cost in _COSTS)


def parse_json(content: bytes, content_type: str, reserve: Reserve | None = None) -> Any:
    if ";" in content_type and len(content) <= LARGEST_PARSED:
        content = charsets.decode(content, content_type).encode()
    if len(content) > FEW_PARTS:
        check_size(content, content.count(b"{") + content.count(b"["))
    if reserve and len(content) > _TOO_SHORT_TO_NEST:
        reserve(json_cost(content) if len(content) > _COUNTED_FROM else len(content) * _MOST_COST_OF_A_BYTE)
    try:
        value = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        if not content.startswith(charsets.MARKS):
            raise ContentError(f"the content is not JSON at line {error.lineno}, column {error.colno}") from None
        return _parse_marked(content)
    # Each member has a colon, so an object with as many keys as the text has colons repeats none.
    if len(content) > _TOO_SHORT_TO_NEST or type(value) is not dict or content.count(b":") != len(value):
        _check_structure(content, value)
    if content.translate(_DIGITS_AS_ZEROS).find(_BEYOND_64_BITS) >= 0:
        del value
        return json.loads(content)  # orjson rounds such an integer to a float
    return value


def _parse_marked(content: bytes) -> Any:
    unmarked = charsets.decode(content, "").encode()
    if unmarked.startswith(charsets.MARKS):
        raise ContentError("the content is not JSON at line 1, column 1")
    return parse_json(unmarked, "")


def _check_structure(content: bytes, value: object) -> None:
    """Refuse deep nesting, and a repeated key, of which some parsers keep the first and others the last."""
    try:
        written_again = orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise ContentError("the content is nested too deeply") from None
    colons = content.count(b":")
    if content.find(b"\\") >= 0:
        escapes = content.replace(b"\\\\", b"")
        colons += escapes.count(b"\\u003a") + escapes.count(b"\\u003A")
    # A member that the parser dropped took its colon with it.
    if written_again.count(b":") != colons:
        raise ContentError("the content repeats a key in a JSON object")
