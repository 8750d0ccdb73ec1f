"""Compiling a schema together with the shared ones that it includes or imports."""

import posixpath
from collections.abc import Mapping
from typing import Any

from lxml import etree

from sluicegate.filters.api import QueryError
from sluicegate.filters.xml_query import parse_query
from sluicegate.filters.xml_schema.declarations import XSD
from sluicegate.filters.xml_schema.patterns import respell

_REFERRING = [XSD + name for name in ("import", "include", "redefine", "override")]


def references(root: etree._Element) -> list[etree._Element]:
    return [element for element in root.iter(*_REFERRING) if element.get("schemaLocation") is not None]


def compile_documents(
    root: etree._Element, shared: Mapping[str, str], root_id: str
) -> tuple[etree.XMLSchema, list[etree._Element]]:
    """The schema, and every document that it consists of. Raises QueryError."""
    documents, addresses = [(root_id, root)], {root_id: "schema:0"}
    for own_id, document in documents:
        for element in references(document):
            written = element.get("schemaLocation", "")
            relative = posixpath.normpath(posixpath.join(posixpath.dirname(own_id), written))
            if (found := next((each for each in (relative, written) if each in shared), None)) is None:
                problem = f"the schema {own_id} refers to another document at line {element.sourceline}"
                hint = f"a filter reads no file and no URL, so list a MessageSchema whose id is {written[:200]!r}"
                raise QueryError(" ".join(problem.split()), hint)
            if found not in addresses:
                addresses[found] = f"schema:{len(documents)}"
                documents.append((found, parse_query(shared[found], f"schema {found}")))
            element.set("schemaLocation", addresses[found])
    roots = [document for _, document in documents]
    try:
        _compile(roots)  # for faults in the patterns as they were written
        for facet in (facet for document in roots for facet in document.iter(XSD + "pattern")):
            facet.set("value", respell(facet.get("value", "")))
        return _compile(roots), roots
    except etree.XMLSchemaParseError as error:
        raise QueryError(f"bad schema: {error}") from None


class _Documents(etree.Resolver):
    def __init__(self, roots: list[etree._Element]) -> None:
        self._texts = {f"schema:{number}": etree.tostring(root) for number, root in enumerate(roots)}

    def resolve(self, system_url: str, public_id: str, context: Any = None) -> Any:
        return self.resolve_string(self._texts[system_url], context, base_url=system_url)


def _compile(roots: list[etree._Element]) -> etree.XMLSchema:
    if len(roots) == 1:
        return etree.XMLSchema(roots[0])
    parser = etree.XMLParser(resolve_entities=False)
    parser.resolvers.add(_Documents(roots))
    return etree.XMLSchema(etree.fromstring(etree.tostring(roots[0]), parser))
