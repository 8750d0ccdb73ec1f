"""Searching content that may be text in any charset, or no text at all."""

import json
import re
from collections.abc import Callable

from sluicegate.filters import charsets
from sluicegate.filters.api import Check, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.identity import Client

_JSON_OPENING = re.compile(rb'\s*+[{\["]')


def searching(finds: Callable[[bytes], object]) -> Check:
    """A check that passes a message if `finds` is true of its content, which it gets as UTF-8."""
    passed, rejected = Verdict.PASS, Verdict.REJECT

    def holds(text: bytes) -> object:
        return finds(text) or (b"\\" in text and (plain := _without_json_escapes(text)) and finds(plain))

    def check(message: Message, client: Client) -> Verdict:
        content = message.content
        if content.isascii() and ";" not in message.content_type:
            return passed if holds(content) else rejected
        text = _as_utf8(message)
        if holds(text):
            return passed
        # The publisher chose the charset, and a receiver may ignore it. What only that receiver would find is
        # neither found nor absent. Without its NULs and mark, honest UTF-16 reads the same either way.
        mark, codec = charsets.detect(content, message.content_type)
        if codec not in (None, "utf_8") and holds(content[len(mark) :].replace(b"\0", b"")):
            return Verdict.UNKNOWN
        return rejected

    return check


def _as_utf8(message: Message) -> bytes:
    try:
        return charsets.decode_as_claimed(message.content, message.content_type).encode()
    except ContentError:
        if charsets.declared_codec(message.content_type):
            raise
    # Binary content claims no charset, so it is searched as it is; each stray byte counts as one character.
    return message.content.decode(errors="replace").encode()


def _without_json_escapes(content: bytes) -> bytes | None:
    """JSON with the escapes in its strings undone, or None for other content."""
    if not _JSON_OPENING.match(content):
        return None
    # With every quote escaped, the whole of it reads as one string.
    quoted = content.replace(b"\\\\", b"\\u005c").replace(b'\\"', b'"').replace(b'"', b'\\"')
    try:
        plain: str = json.loads(f'"{quoted.decode(errors="replace")}"', strict=False)
    except json.JSONDecodeError:
        return None
    return plain.encode(errors="replace")


def without_final_break(query: str) -> str:
    """YAML's `|` ends a query with a line break that its author did not mean."""
    return query.rstrip("\r\n") if query.endswith("\n") else query
