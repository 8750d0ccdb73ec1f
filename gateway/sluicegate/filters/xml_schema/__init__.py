"""XMLSchema: passes XML that is valid against an XSD 1.0 schema."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lxml import etree

from sluicegate.filters.api import Check, DocumentCondition, ExplainedCheck, Links, QueryError, Verdict
from sluicegate.filters.budget import limited_to
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.xml_content import XmlDocument
from sluicegate.filters.xml_query import parse_query
from sluicegate.filters.xml_schema.declarations import XSD, Declarations
from sluicegate.filters.xml_schema.documents import compile_documents, references
from sluicegate.filters.xml_schema.explaining import explain_error
from sluicegate.identity import Client

# With these, and with counted repetition, libxml2 may backtrack or expand a short schema without bound.
_NOT_IN_RULES = ("pattern", "group", "attributeGroup", "union", "key", "keyref", "unique")
_LONGEST_FOR_A_RULE = 64 * 1024
_CHUNK = 8 * 1024
_MOST_REPEATED_IDS, _FEW_NODES = 100, 10_000


class XMLSchema(DocumentCondition):
    name = "XMLSchema"
    mime_types = ("application/xml",)
    schema_format = "XMLSchema"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        return self.compile_linked(query, options, Links())

    def compile_linked(self, query: str, options: Mapping[str, str], links: Links) -> Check:
        refuse_unknown_options(options)
        root = parse_query(query, "schema")
        if links.limited:
            for document in (root, *(parse_query(text, "schema") for text in (links.schemas or {}).values())):
                _refuse_costly(document)
        if links.schemas is None and references(root):
            return lambda message, client: Verdict.UNKNOWN  # it has been judged as far as it can be alone
        explained = _check(root, links.schemas or {}, links.own_id)
        return (
            replace(explained, check=limited_to(_LONGEST_FOR_A_RULE, explained.check)) if links.limited else explained
        )

    def compile_rule(self, query: str) -> Check:
        return self.compile_linked(query, {}, Links(limited=True))


def _refuse_costly(root: etree._Element) -> None:
    for element in root.iter(XSD + "*"):
        name = element.tag.removeprefix(XSD)
        counted = {element.get("minOccurs"), element.get("maxOccurs")} - {None, "0", "1", "unbounded"}
        if name in _NOT_IN_RULES or counted:
            what = "a count other than 0, 1 or unbounded" if counted else name
            raise QueryError(f"a subscriber's schema cannot use {what} (line {element.sourceline})")


def _check(root: etree._Element, shared: Mapping[str, str], own_id: str) -> ExplainedCheck:
    schema, documents = compile_documents(root, shared, own_id)
    declared = Declarations(*documents)

    def is_valid(element: etree._Element, document: XmlDocument) -> bool:
        # Validating a tree goes on past each error, in time that grows with the square of their number.
        # Validating a stream can stop at the first, but does not see that two IDs are equal.
        if document.size > _CHUNK:
            if _first_error(element, schema):
                return False
            if not declared.ids or not (repeats := declared.repeated_ids(element)):
                return True
            if repeats > _MOST_REPEATED_IDS and document.shape.nodes > _FEW_NODES:
                raise ContentError(f"the content seems to repeat more than {_MOST_REPEATED_IDS} IDs")
        try:
            return schema.validate(copy.deepcopy(element))  # a copy, as this marks its IDs
        except etree.XMLSchemaValidateError:
            raise ContentError("the schema could not be checked on this content") from None

    def check(message: Message, client: Client) -> Verdict:
        document = message.shared_xml()
        if is_valid(document.root, document):
            return Verdict.PASS
        if declared.dates and declared.trim_dates(trimmed := message.xml()) and is_valid(trimmed, document):
            return Verdict.PASS
        return Verdict.REJECT

    def explain(message: Message) -> str:
        declared.trim_dates(root := message.xml())
        error = _first_error(root, schema)
        return explain_error(*error, declared.names) if error else ""

    return ExplainedCheck(check, explain)


def _first_error(root: etree._Element, schema: etree.XMLSchema) -> tuple[str, str] | None:
    """libxml2's code for it, and its account."""
    text = etree.tostring(root, encoding="utf-8")
    parser: Any = etree.XMLParser(schema=schema, resolve_entities=False, huge_tree=True)
    try:
        for start in range(0, len(text), _CHUNK):
            parser.feed(text[start : start + _CHUNK])
            if parser.feed_error_log.filter_from_errors():
                break
        parser.close()
    except etree.XMLSyntaxError:
        pass
    else:
        if not parser.feed_error_log.filter_from_errors():
            return None
    return next(((each.type_name, each.message) for each in parser.feed_error_log.filter_from_errors()), ("", ""))
