"""Parsing XML without touching a file or the network."""

import re
from functools import cached_property
from typing import Any, NamedTuple

from lxml import etree

from sluicegate.filters import charsets
from sluicegate.filters.content_limits import FEW_PARTS, LARGEST_PARSED, check_size
from sluicegate.filters.errors import ContentError

DEEPEST = 256  # libxml2's own limit
_MOST_EXPANSION = 64 * 1024
_DECLARED_ENCODING = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]*)""")


class _NothingOutside(etree.Resolver):
    def resolve(self, system_url: str, public_id: str, context: object = None) -> Any:
        raise ContentError("the content refers to another document")


def new_parser() -> etree.XMLParser:
    """A parser for UTF-8. It expands internal entities, as receivers will, and refuses external ones."""
    options: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "collect_ids": False}
    parser = etree.XMLParser(encoding="utf-8", **options)
    parser.resolvers.add(_NothingOutside())
    return parser


_PARSER = new_parser()


class Shape(NamedTuple):
    """Upper bounds on the measures that decide what searching a document costs."""

    nodes: int
    depth: int
    size: int
    comments: int  # and processing instructions


class XmlDocument:
    """A parsed document. `size` is its length in bytes with entities expanded."""

    def __init__(self, root: etree._Element, size: int) -> None:
        self.root, self.size = root, size
        self._counts: dict[str, int] = {}

    def count(self, name: str) -> int:
        """How many elements have this name and no namespace."""
        if name not in self._counts:
            self._counts[name] = _count(self.root, f"/descendant::{name}")
        return self._counts[name]

    @cached_property
    def shape(self) -> Shape:
        nodes = 1 + _count(self.root, "/descendant::node()") + _count(self.root, "/descendant::*/@*")
        comments = sum(_count(self.root, f"/descendant::{kind}()") for kind in ("comment", "processing-instruction"))
        depth = next((depth for depth in (4, 8, 16, 32) if not _count(self.root, "/*" * (depth + 1))), DEEPEST)
        return Shape(nodes, depth, self.size, comments)


def _count(root: etree._Element, path: str) -> int:
    count: Any = root.xpath(f"count({path})")
    return int(count)


def parse_xml(content: bytes, content_type: str) -> XmlDocument:
    if len(content) <= LARGEST_PARSED:
        content = _as_utf8(content, content_type)
    if len(content) > FEW_PARTS:
        check_size(content, content.count(b"<") - content.count(b"</"))
    try:
        root = etree.fromstring(content, _PARSER)
    except etree.XMLSyntaxError as error:
        line, column = error.position
        raise ContentError(f"the content is not acceptable XML at line {line}, column {column}") from None
    if content.find(b"<!DOCTYPE") < 0:
        return XmlDocument(root, len(content))
    expanded = etree.tostring(root.getroottree(), encoding="utf-8")
    if len(expanded) > len(content) + _MOST_EXPANSION:
        raise ContentError("the content's entities expand by more than 64 KiB")
    if b"<!ATTLIST" in content or b"<!ATTLIST" in expanded:
        # A receiver may fill in their defaults, and so see attributes that no filter saw.
        raise ContentError("the content's DOCTYPE declares attributes")
    return XmlDocument(root, len(expanded))


def _as_utf8(content: bytes, content_type: str) -> bytes:
    """RFC 7303: a byte order mark wins over the label, and the label over the XML declaration."""
    if charsets.detect(content, content_type)[1] is None:
        if content.startswith((b"<\0", b"\0<")):
            content_type = ";charset=utf-16"
        elif declared := _DECLARED_ENCODING.match(content):
            content_type = f";charset={charsets.find_codec(declared[1].decode('latin-1'))}"
        else:
            return content
    return charsets.decode(content, content_type).encode()
