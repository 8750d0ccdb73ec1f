"""XPath: passes XML of which an XPath 1.0 expression is true."""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from sluicegate.filters.api import Check, DocumentCondition, QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.xpath import syntax
from sluicegate.filters.xpath.cost import ROOT
from sluicegate.filters.xpath.limits import CostLimit
from sluicegate.identity import Client


class XPath(DocumentCondition):
    name = "XPath"
    mime_types = ("application/xml",)

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        _check_prefixes(options)
        syntax.parse(query, options)
        return _check(query, options)

    def compile_rule(self, query: str) -> Check:
        return self.compile_limited(query, {})

    def compile_limited(self, query: str, options: Mapping[str, str]) -> Check:
        _check_prefixes(options)
        expression = syntax.parse(query, options)
        return _check(query, options, CostLimit(lambda estimate: estimate.evaluate(expression, ROOT)))


def _check_prefixes(options: Mapping[str, str]) -> None:
    """Each option declares a namespace prefix."""
    for prefix, uri in options.items():
        if not re.fullmatch(r"[^\W\d][\w.-]*", prefix) or prefix == "xmlns" or not uri or not uri.isprintable():
            hint = "write prefix: URI, as in gml: http://www.opengis.net/gml"
            raise QueryError(f"{prefix!r} does not declare a namespace prefix", hint, option=prefix)


def compile_xpath(expression: str, namespaces: Mapping[str, str], extensions: Any = None) -> etree.XPath:
    try:
        return etree.XPath(
            expression, namespaces=dict(namespaces), extensions=extensions, regexp=False, smart_strings=False
        )
    except (etree.XPathError, ValueError) as error:
        raise QueryError(f"bad XPath: {error}") from None


def _check(query: str, namespaces: Mapping[str, str], limit: CostLimit | None = None) -> Check:
    # lxml starts at the root element, and XPath at the document. `or` makes a boolean without sorting any nodes.
    is_true = compile_xpath(f"boolean(/self::node()[false() or {query}])", namespaces)

    def check(message: Message, client: Client) -> Verdict:
        document = message.shared_xml()
        if limit:
            limit.check(document)
        try:
            return Verdict.PASS if is_true(document.root) else Verdict.REJECT
        except etree.XPathError:
            raise ContentError("the XPath could not be evaluated on this content") from None

    return check
