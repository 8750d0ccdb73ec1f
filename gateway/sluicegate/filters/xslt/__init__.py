"""XSLT: replaces XML content with the output of an XSLT 1.0 stylesheet."""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from sluicegate.filters import charsets
from sluicegate.filters.api import Check, ContentFilter, QueryError
from sluicegate.filters.budget import limited_to
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.xml_content import RENEWAL_BYTES
from sluicegate.filters.xml_query import parse_query
from sluicegate.filters.xpath.limits import CostLimit
from sluicegate.filters.xslt.cost import StylesheetCost
from sluicegate.filters.xslt.expressions import XSL, expressions, without_child_unions
from sluicegate.identity import Client

_OTHER_DOCUMENTS = (f"{XSL}include", f"{XSL}import", f"{XSL}document", "{http://exslt.org/common}document")
_LONGEST_FOR_A_RULE = 64 * 1024
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_CALLS_DOCUMENT = re.compile(r"(?<![\w.:-])document\s*\(")


class XSLT(ContentFilter):
    name = "XSLT"
    mime_types = ("application/xml",)
    transforms = True

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        return _check(_read(query))

    def compile_rule(self, query: str) -> Check:
        stylesheet = _read(query)
        return limited_to(_LONGEST_FOR_A_RULE, _check(stylesheet, CostLimit(StylesheetCost(stylesheet).charge)))


def _read(query: str) -> etree._Element:
    root = parse_query(query, "stylesheet")
    for element in root.iter("{*}*"):
        calls_document = any(_CALLS_DOCUMENT.search(_STRING.sub("", text)) for text in expressions(element))
        if calls_document or element.tag in _OTHER_DOCUMENTS:
            problem = f"the stylesheet refers to another document at line {element.sourceline}"
            raise QueryError(problem, "a filter touches no file and no URL, so put everything in the query")
    return root


def _check(stylesheet: etree._Element, limit: CostLimit | None = None) -> Check:
    no_access = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]
    for element in stylesheet.iter(XSL + "*"):
        if select := element.get("select"):
            element.set("select", without_child_unions(select))
    try:
        transform = etree.XSLT(stylesheet, regexp=False, access_control=no_access)
    except etree.XSLTError as error:
        log: Any = error.error_log
        line = next((f" at line {entry.line}" for entry in reversed(log) if entry.line > 0), "")
        raise QueryError(f"bad stylesheet{line}: {error}") from None
    # libxslt only notes a misspelt instruction, and would skip it on every message.
    notes = transform.error_log  # type: ignore[attr-defined]
    if notes:
        raise QueryError(f"bad stylesheet at line {notes[0].line}: {notes[len(notes) - 1].message}")

    transformed = 0

    def check(message: Message, client: Client) -> bytes:
        nonlocal transform, transformed
        document = message.shared_xml()
        if limit:
            limit.check(document)
        # A compiled stylesheet keeps every name that it has written, so it is replaced as the parser is.
        transformed += document.size
        if transformed > RENEWAL_BYTES:
            transform, transformed = etree.XSLT(stylesheet, regexp=False, access_control=no_access), 0
        try:
            output: Any = transform(message.xml().getroottree())  # a copy, as xsl:strip-space changes its input
        except etree.XSLTError:
            raise ContentError("the stylesheet failed or stopped on this content") from None
        # The message keeps its content type, so the output must be in the charset that this names.
        codec = charsets.declared_codec(message.content_type)
        return bytes(output) if codec is None else str(output).encode(codec, "xmlcharrefreplace")

    return check
