"""XMLSchema: passes XML that is valid against an XSD 1.0 schema."""

from collections.abc import Mapping

from lxml import etree

from sluicegate.filters.api import Check, FilterType, QueryError, Verdict
from sluicegate.filters.message import Message
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.xml_content import parse_query
from sluicegate.identity import Client

_XSD = "{http://www.w3.org/2001/XMLSchema}"


class XMLSchema(FilterType):
    name = "XMLSchema"
    mime_types = ("application/xml",)

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        root = parse_query(query, "schema")
        for element in root.iter(*(_XSD + name for name in ("import", "include", "redefine", "override"))):
            if element.get("schemaLocation") is not None:
                problem = f"the schema refers to another document at line {element.sourceline}"
                raise QueryError(problem, "a filter reads no file and no URL, so put everything in the query")
        try:
            schema = etree.XMLSchema(root)
        except etree.XMLSchemaParseError as error:
            raise QueryError(f"bad schema: {error}") from None

        def check(message: Message, client: Client) -> Verdict:
            return Verdict.PASS if schema.validate(message.xml()) else Verdict.REJECT

        return check
