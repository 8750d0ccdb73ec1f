"""Editing JSON in its text, so that all else keeps its very bytes: long numbers, escapes, order and charset."""

import json
import re

from sluicegate.filters import charsets
from sluicegate.filters.codecs.base import Edits

_SPACE = re.compile(r"[ \t\r\n]*")
_skip_value = json.JSONDecoder(object_pairs_hook=len).raw_decode


def edit_json(content: bytes, content_type: str, edits: Edits) -> bytes:
    """The content is valid JSON, and has what the edits name."""
    text = charsets.decode(content, content_type)
    kept = [text[: (start := _skip_space(text, 0))]]
    kept.append(text[_edit(text, start, edits, kept) :])
    mark, codec = charsets.detect(content, content_type)
    return mark + "".join(kept).encode(codec or "utf_8")


class UniqueMember:
    """A shortcut for the usual edit: of a scalar member whose key occurs once, in UTF-8 without escapes."""

    def __init__(self, key: str) -> None:
        self._quoted = f'"{key}"'.encode()
        self._match = re.compile(re.escape(self._quoted) + rb'\s*+:\s*+("[^"]*+"|[-+.\w]++)(\s*+,\s*+)?').match

    def edit(self, content: bytes, replacement: str | None) -> bytes | None:
        """The content is valid JSON and has the member. None if the shortcut does not apply."""
        start = content.find(self._quoted)
        if start < 0 or start != content.rfind(self._quoted) or content.find(b"\\") >= 0:
            return None
        if not (member := self._match(content, start)):
            return None
        if replacement is not None:
            return content[: member.start(1)] + json.dumps(replacement).encode() + content[member.end(1) :]
        before = content[:start].rstrip()
        if before[-1] == 0x2C:  # it goes with the comma before it, or else with the one after it
            return before[:-1].rstrip() + content[member.end(1) :]
        return content[:start] + content[member.end() :]


def _skip_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


def _edit(text: str, start: int, edits: Edits, kept: list[str]) -> int:
    """Add to `kept` what stays of the object or array at `start`, and return its end."""
    is_object, end = text[start] == "{", start + 1
    position = _skip_space(text, end)
    index, any_kept, copied = 0, False, start  # the text from `copied` on stays, and is not yet in `kept`
    while text[position] not in "]}":
        key: str | int = index
        value_start = position
        if is_object:
            key, after_key = _skip_value(text, position)
            value_start = _skip_space(text, _skip_space(text, after_key) + 1)
        edit, previous_end = edits.get(key, {}), end
        if edit != {}:
            kept.append(text[copied : value_start if edit is not None else previous_end if any_kept else position])
        if edit and isinstance(edit, dict):
            end = _edit(text, value_start, edit, kept)
        else:
            end = _skip_value(text, value_start)[1]
        if isinstance(edit, str):
            kept.append(json.dumps(edit))
        position = _skip_space(text, end)
        if has_comma := text[position] == ",":
            position = _skip_space(text, position + 1)
        any_kept |= edit is not None
        if edit != {}:
            copied = position if has_comma and not any_kept else end
        index += 1
    kept.append(text[copied : position + 1])
    return position + 1
