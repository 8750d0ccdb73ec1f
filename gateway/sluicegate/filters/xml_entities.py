"""Measuring what a document's entities would expand to, before a parser spends memory on them."""

import re
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import NoReturn
from xml.parsers import expat

from sluicegate.filters.errors import ContentError, ContentLimitError

_MOST_EXPANSION = 64 * 1024
_REFERENCE = re.compile(r"&([^\s#&;<]++);")


class _EndOfDoctype(Exception):
    pass


def expansion(content: bytes) -> int:
    """At most how many characters the entities of UTF-8 content add. Raises ContentError if that is too many."""
    values = _declared(content)

    def added(text: str) -> int:
        uses = Counter(found[1] for found in _REFERENCE.finditer(text) if found[1] in values)
        return min(_MOST_EXPANSION + 1, sum(count * size(name) for name, count in uses.items()))

    @cache
    def size(name: str) -> int:
        return len(values[name]) + added(values[name])

    with suppress(RecursionError):  # an entity that holds itself has no end
        if (total := added(content.decode(errors="replace")) if values else 0) <= _MOST_EXPANSION:
            return total
    raise ContentLimitError("the content's entities expand by more than 64 KiB")


def _declared(content: bytes) -> dict[str, str]:
    values: dict[str, str] = {}

    def declare(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if is_parameter:
            raise ContentError("the content's DOCTYPE declares a parameter entity")
        values.setdefault(name, value or "")

    def refuse_attributes(*_: object) -> NoReturn:
        # A receiver may fill in their defaults, and so see attributes that no filter saw.
        raise ContentError("the content's DOCTYPE declares attributes")

    def stop(*_: object) -> NoReturn:
        raise _EndOfDoctype

    parser = expat.ParserCreate("utf-8")
    parser.EntityDeclHandler, parser.AttlistDeclHandler = declare, refuse_attributes
    parser.EndDoctypeDeclHandler = parser.StartElementHandler = stop
    # Otherwise expat would pass over all declarations after an unknown parameter entity.
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    parser.SkippedEntityHandler = lambda name, _: declare(name, True, None)
    try:
        with suppress(_EndOfDoctype):
            parser.Parse(content, True)
    except expat.ExpatError as error:
        raise ContentError(f"the content is not acceptable XML at line {error.lineno}, column {error.offset}") from None
    return values
