"""Recognizing JSON and XML by the content itself, so that a label cannot hide it from a filter.

What a lenient receiver would take for a document counts as one, even if a filter then refuses to read it.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.parsers import expat

from sluicegate.filters import charsets
from sluicegate.filters.errors import ContentError, ContentLimitError
from sluicegate.filters.message import Message
from sluicegate.filters.mime import MimeSet

_SPACE = rb"[ \t\r\n\0]*+"  # with the NULs of UTF-16 and UTF-32
_START = b"(?:" + b"|".join(map(re.escape, charsets.MARKS)) + b")?" + _SPACE
_TOO_MUCH_EXPANSION = 43  # expat's XML_ERROR_AMPLIFICATION_LIMIT_BREACH


@dataclass(frozen=True, slots=True, eq=False)
class Format:
    types: MimeSet
    may_begin: re.Pattern[bytes]
    surely_begins: re.Pattern[bytes]  # enough to take unlabelled content for this format
    parse: Callable[[Message], object]
    is_well_formed: Callable[[str], bool]

    def is_found_in(self, message: Message) -> bool:
        try:
            return message.unpacked().reading(self._detect)
        except ContentError:
            return True  # what cannot be unpacked could be anything

    def _detect(self, message: Message) -> bool:
        for content in _spellings(message):
            if not self.may_begin.match(content):
                continue
            if not message.is_labelled and self.surely_begins.match(content):
                return True
            try:
                self.parse(message)
            except ContentLimitError:
                return True
            except ContentError:
                if not self.is_well_formed(content.decode(json.detect_encoding(content), "replace")):
                    continue
            return True
        return False


def _spellings(message: Message) -> Iterator[bytes]:
    """The content for a receiver that ignores the label's charset, and for one that honours it."""
    yield message.content
    with suppress(ContentError):
        if charsets.declared_codec(message.content_type) not in (None, "utf_8"):
            yield charsets.decode_as_claimed(message.content, message.content_type).encode()


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False, parse_int=len, object_pairs_hook=len)
    except json.JSONDecodeError:
        return False
    except RecursionError:
        pass
    return True


def _is_xml(text: str) -> bool:
    try:
        expat.ParserCreate().Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        return error.code == _TOO_MUCH_EXPANSION
    return True


JSON = Format(
    MimeSet(["application/json"]),
    re.compile(_START + rb"[{\[]"),
    re.compile(_START + rb"(?:\[" + _SPACE + rb")?\{"),
    Message.shared_json,
    _is_json,
)
_TAG = re.compile(_START + b"<")
XML = Format(MimeSet(["application/xml"]), _TAG, _TAG, Message.shared_xml, _is_xml)
