"""Parsing a query that is itself an XML document."""

from lxml import etree

from sluicegate.filters.api import QueryError
from sluicegate.filters.errors import ContentError
from sluicegate.filters.xml_content import new_parser


def parse_query(query: str, what: str) -> etree._Element:
    """A schema or stylesheet. Raises QueryError."""
    try:
        return etree.fromstring(query.lstrip("\ufeff \t\r\n").encode(), new_parser())
    except etree.XMLSyntaxError as error:
        raise QueryError(f"the {what} is not well-formed XML: {error.msg}") from None
    except ContentError:
        raise QueryError(f"the {what} refers to another document", "put everything in the query") from None
