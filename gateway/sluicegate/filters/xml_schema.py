"""XMLSchema: passes XML that is valid against an XSD 1.0 schema."""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from sluicegate.filters.api import Check, DocumentCondition, QueryError, Verdict
from sluicegate.filters.budget import limited_to
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.xml_query import parse_query
from sluicegate.identity import Client

_XSD = "{http://www.w3.org/2001/XMLSchema}"
_OTHER_DOCUMENTS = ("import", "include", "redefine", "override")
# With these, and with counted repetition, libxml2 may backtrack or expand a short schema without bound.
_NOT_IN_RULES = ("pattern", "group", "attributeGroup", "union", "key", "keyref", "unique")
_LONGEST_FOR_A_RULE = 64 * 1024
_CHUNK = 8 * 1024
_MOST_NODES_WITH_IDS = 10_000


class XMLSchema(DocumentCondition):
    name = "XMLSchema"
    mime_types = ("application/xml",)

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        return _check(parse_query(query, "schema"))

    def compile_rule(self, query: str) -> Check:
        root = parse_query(query, "schema")
        for element in root.iter(_XSD + "*"):
            name = element.tag.removeprefix(_XSD)
            counted = {element.get("minOccurs"), element.get("maxOccurs")} - {None, "0", "1", "unbounded"}
            if name in _NOT_IN_RULES or counted:
                what = "a count other than 0, 1 or unbounded" if counted else name
                raise QueryError(f"a subscriber's schema cannot use {what} (line {element.sourceline})")
        return limited_to(_LONGEST_FOR_A_RULE, _check(root))


def _check(root: etree._Element) -> Check:
    for element in root.iter(*(_XSD + name for name in _OTHER_DOCUMENTS)):
        if element.get("schemaLocation") is not None:
            problem = f"the schema refers to another document at line {element.sourceline}"
            raise QueryError(problem, "a filter reads no file and no URL, so put everything in the query")
    try:
        schema = etree.XMLSchema(root)
    except etree.XMLSchemaParseError as error:
        raise QueryError(f"bad schema: {error}") from None
    has_ids = any(re.search(r"(^|[:\s])ID(\s|$)", str(value)) for part in root.iter("{*}*") for value in part.values())

    def check(message: Message, client: Client) -> Verdict:
        document = message.shared_xml()
        # Validating a tree goes on past each error, in time that grows with the square of their number.
        # Validating a stream can stop at the first, but does not see that two IDs are equal.
        if document.size > _CHUNK:
            if not _streams_validly(document.root, schema):
                return Verdict.REJECT
            if not has_ids:
                return Verdict.PASS
            if document.shape.nodes > _MOST_NODES_WITH_IDS:
                raise ContentError(f"IDs cannot be checked in more than {_MOST_NODES_WITH_IDS} nodes")
        return Verdict.PASS if schema.validate(message.xml()) else Verdict.REJECT  # a copy, as this marks its IDs

    return check


def _streams_validly(root: etree._Element, schema: etree.XMLSchema) -> bool:
    text = etree.tostring(root, encoding="utf-8")
    parser: Any = etree.XMLParser(schema=schema, resolve_entities=False)
    try:
        for start in range(0, len(text), _CHUNK):
            parser.feed(text[start : start + _CHUNK])
            if parser.feed_error_log.filter_from_errors():
                parser.close()
                return False
        parser.close()
    except etree.XMLSyntaxError:
        return False
    return True
