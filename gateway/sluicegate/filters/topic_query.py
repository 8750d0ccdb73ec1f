"""Topic queries: an XPath that picks among an endpoint's `topics` entries."""

import re
from collections.abc import Sequence

from lxml import etree

from sluicegate.filters.api import QueryError
from sluicegate.filters.errors import ContentError
from sluicegate.filters.rules import LONGEST_RULE
from sluicegate.filters.xml_content import XmlDocument, new_parser
from sluicegate.filters.xpath import compile_xpath, syntax
from sluicegate.filters.xpath.cost import ROOT, Estimate, Nodes
from sluicegate.filters.xpath.limits import CostLimit

_REPORTING = 4000  # work for each node selected
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class TopicDocument:
    """`<topics><key oid="TOPIC" contentMime="TYPE">META</key>...</topics>`, from (topic, content type, meta)."""

    def __init__(self, entries: Sequence[tuple[str, str, str]]) -> None:
        parser = new_parser()
        root = parser.makeelement("topics")
        for topic, content_type, meta in entries:
            key = _parse_key(meta, parser)
            key.set("oid", _NOT_XML.sub("\ufffd", topic))
            key.set("contentMime", content_type)
            root.append(key)
        self._positions = {key: position for position, key in enumerate(root)}
        self._document = XmlDocument(root, len(etree.tostring(root, encoding="utf-8")))

    def select(self, expression: str) -> tuple[int, ...]:
        """The positions of the entries that the XPath selects, or selects something inside of. Raises QueryError."""
        if len(expression.encode(errors="replace")) > LONGEST_RULE:
            raise QueryError("the topic query is too long", f"the most is {LONGEST_RULE} bytes")
        tree = syntax.parse(expression)
        if not syntax.selects_nodes(tree):
            raise QueryError("the topic query gives a value, not nodes", "write a path, as in //key[@oid='a']")
        if not isinstance(tree, syntax.Path) or not tree.steps:
            expression, tree = f"({expression})", syntax.Group(tree, ())
        _check_cost(tree, self._document)
        selected: set[int] = set()

        def report(context: object, keys: list[etree._Element]) -> bool:
            selected.update(self._positions[key] for key in keys)
            return False

        # Reporting from a predicate starts the query at the document, and spares libxml2 sorting what it finds.
        reporting = f"count(/self::node()[{expression}/self::node()[report(ancestor-or-self::*[last() - 1])]])"
        try:
            compile_xpath(reporting, {}, {(None, "report"): report})(self._document.root)
        except etree.XPathError:
            raise QueryError("the topic query could not be evaluated") from None
        return tuple(sorted(selected))


def _check_cost(tree: syntax.Expression, document: XmlDocument) -> None:
    def charge(estimate: Estimate) -> None:
        nodes = estimate.evaluate(tree, ROOT)
        assert isinstance(nodes, Nodes)
        estimate.work += nodes.total * _REPORTING

    try:
        CostLimit(charge).check(document)
    except ContentError:
        raise QueryError("the topic query is too costly for this many topics", "name the elements it wants") from None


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
