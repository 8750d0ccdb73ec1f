"""Reading bytes as text, by their byte order mark or their label."""

import codecs
import re
from encodings.aliases import aliases
from functools import lru_cache

from sluicegate.filters.errors import ContentError
from sluicegate.filters.mime import parameter_values

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf_8",
    codecs.BOM_UTF32_LE: "utf_32_le",
    codecs.BOM_UTF32_BE: "utf_32_be",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
}
MARKS = tuple(_MARKS)

# A closed list: Python has codecs that are no charsets, and some charsets (UTF-7, ISO-2022) can disguise ASCII.
_CODECS = re.compile(
    r"ascii|latin_1|utf_8|utf_(16|32)(_[bl]e)?|iso8859_([1-9]|1[013-6])|cp(125[0-8]|037|437|500|850|866|932|949|1140)"
    r"|koi8_[ru]|mac_roman|tis_620|shift_jis|euc_(jp|kr)|gb(k|2312|18030)|big5"
)
_LONGEST_LABEL = 1024


def declared_codec(content_type: str) -> str | None:
    """The codec for a content type's `charset`, if it has one."""
    if ";" not in content_type:
        return None
    if len(content_type) > _LONGEST_LABEL:
        raise ContentError(f"the content type is longer than {_LONGEST_LABEL} characters")
    return _declared_codec(content_type)


@lru_cache(maxsize=128)
def _declared_codec(content_type: str) -> str | None:
    found = {find_codec(charset) for charset in parameter_values(content_type, "charset")}
    if len(found) > 1:
        raise ContentError("the content type names more than one charset")
    return found.pop() if found else None


def find_codec(charset: str) -> str:
    name = re.sub(r"[-:]", "_", charset.lower())
    name = aliases.get(name, name)
    if not _CODECS.fullmatch(name):
        raise ContentError("the content's charset is not supported")
    return name


def detect(content: bytes, content_type: str) -> tuple[bytes, str | None]:
    """The content's byte order mark, and its codec if the mark or the label gives one. The mark wins."""
    codec = declared_codec(content_type)
    if content.startswith(MARKS):
        return next(entry for entry in _MARKS.items() if content.startswith(entry[0]))
    if codec in ("utf_16", "utf_32"):
        # Unmarked text is big-endian (RFC 2781), unless its first character shows otherwise.
        codec += "_le" if content[:1] != b"\0" and content[1:2] == b"\0" else "_be"
    return b"", codec


def decode(content: bytes, content_type: str) -> str:
    """The content as text, without its byte order mark. It is UTF-8 unless it says otherwise.

    Many receivers read UTF-8 whatever they are told, so UTF-8 that claims to be something else has two readings.
    """
    if declared_codec(content_type) not in (None, "utf_8") and _is_utf8_beyond_ascii(content):
        raise ContentError("the content is UTF-8, but claims another charset")
    return decode_as_claimed(content, content_type)


def decode_as_claimed(content: bytes, content_type: str) -> str:
    mark, codec = detect(content, content_type)
    try:
        return content[len(mark) :].decode(codec or "utf_8")
    except UnicodeDecodeError as error:
        raise ContentError(f"the content is not valid in its charset at byte {error.start + len(mark)}") from None


def _is_utf8_beyond_ascii(content: bytes) -> bool:
    try:
        return not content.decode("utf_8_sig").isascii()
    except UnicodeDecodeError:
        return False
