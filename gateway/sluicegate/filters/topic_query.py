"""Topic queries: an XPath that picks among an endpoint's `topics` entries."""

from lxml import etree

from sluicegate.filters.api import QueryError
from sluicegate.filters.xml_content import new_parser


def check_meta(meta: str) -> None:
    """Raise QueryError unless `meta` is a well-formed XML fragment."""
    _parse_key(meta, new_parser())


def _parse_key(meta: str, parser: etree.XMLParser) -> etree._Element:
    try:
        return etree.fromstring(f"<key>{meta}</key>".encode(), parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position
        column = max(1, column - len("<key>")) if line == 1 else column
        hint = "close every element, declare every prefix and leave out <?xml ...?>, as in <Track/>"
        raise QueryError(f"is not an XML fragment at line {line}, column {column}", hint) from None
