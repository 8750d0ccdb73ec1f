"""Parsing XML without touching a file or the network."""

import ctypes
import re
from functools import cached_property
from typing import Any, NamedTuple

from lxml import etree

from sluicegate.filters import charsets
from sluicegate.filters.content_limits import FEW_PARTS, LARGEST_PARSED, Reserve, check_size
from sluicegate.filters.errors import ContentError, ContentLimitError
from sluicegate.filters.xml_entities import expansion

DEEPEST = 256  # libxml2's own limit
_LONGEST_USUAL_TEXT = 9_000_000  # a little less than libxml2 takes in one node unless it is told to
RENEWAL_BYTES = 2**20
_NODE_COST, _NEGLIGIBLE = 136, 512
_FEW_COMMENTS, _MOST_COMMENT_STEPS = 2000, 2_000_000
_DECLARED_ENCODING = re.compile(r"""<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]*)""")


class _NothingOutside(etree.Resolver):
    def resolve(self, system_url: str, public_id: str, context: object = None) -> Any:
        raise ContentError("the content refers to another document")


def new_parser(huge: bool = False) -> etree.XMLParser:
    """A parser for UTF-8. It expands internal entities, as receivers will, and refuses external ones."""
    options: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "collect_ids": False}
    parser = etree.XMLParser(encoding="utf-8", huge_tree=huge, **options)
    parser.resolvers.add(_NothingOutside())
    return parser


class _Parsers:
    """lxml keeps every name that it has seen in a dictionary that only grows, until all parsing fails.

    So parser and dictionary are replaced at intervals. The old one goes with the last document that uses it.
    """

    def __init__(self) -> None:
        self._parser, self._parsed = new_parser(), 0

    def for_content(self, size: int) -> etree.XMLParser:
        self._parsed += size
        if self._parsed > RENEWAL_BYTES:
            _forget_names()
            self._parser, self._parsed = new_parser(), size
        return self._parser if size < _LONGEST_USUAL_TEXT else new_parser(huge=True)


def _forget_names() -> None:
    """Before lxml 7 the dictionary is the thread's, and nothing but a new thread would get another."""
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_GetDict", ctypes.pythonapi))()
    ctypes.cast(address, ctypes.py_object).value.pop("_ParserDictionaryContext", None)


_PARSERS = _Parsers()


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


def parse_xml(content: bytes, content_type: str, reserve: Reserve) -> XmlDocument:
    if len(content) <= LARGEST_PARSED:
        content = _as_utf8(content, content_type)
    if len(content) > FEW_PARTS:
        check_size(content, content.count(b"<") - content.count(b"</"))
    added = expansion(content) if b"<!ENTITY" in content or b"<!ATTLIST" in content else 0
    if len(content) + added > _NEGLIGIBLE:
        reserve(_cost(content) + added * _NODE_COST // 2)
    try:
        root = etree.fromstring(content, _PARSERS.for_content(len(content)))
    except etree.XMLSyntaxError as error:
        line, column = error.position
        raise ContentError(f"the content is not acceptable XML at line {line}, column {column}") from None
    if len(content) >= _LONGEST_USUAL_TEXT and _count(root, "/*" * (DEEPEST + 1)):
        raise ContentError("the content is nested too deeply")
    if added or (len(content) > _FEW_COMMENTS and content.count(b"<!--") + content.count(b"<?") > _FEW_COMMENTS):
        _check_comments(root)
    return XmlDocument(root, len(content) + added)


def _cost(content: bytes) -> int:
    """About the most memory that parsing takes. An attribute is two nodes."""
    elements, texts = content.count(b"<") - content.count(b"</"), content.count(b">") - content.count(b"><")
    return 3 * len(content) + _NODE_COST * (elements + texts + 2 * content.count(b"="))


def _check_comments(root: etree._Element) -> None:
    """To put comments in order, libxml2 walks back from each to the element before it."""
    outside = sum(1 for preceding in (True, False) for _ in root.itersiblings(preceding=preceding))
    steps, run, last = outside**2 // 2, 0, None
    for node in root.iter(etree.Comment, etree.ProcessingInstruction):
        run = run + 1 if node.getprevious() is last else 0
        steps, last = steps + run, node
    if steps > _MOST_COMMENT_STEPS:
        raise ContentLimitError("the content has too many comments or processing instructions in a row")


def _as_utf8(content: bytes, content_type: str) -> bytes:
    """A byte order mark wins. A receiver may follow either the label or the XML declaration, so those must agree."""
    if charsets.detect(content, content_type)[1] is None:
        if not content.startswith((b"<\0", b"\0<")):
            declared = _declared_type(content[: content.find(b">")].decode("latin-1"))
            return charsets.decode(content, declared).encode() if declared else content
        content_type = ";charset=utf-16"
    text = charsets.decode(content, content_type)
    if (declared := _declared_type(text)) and not _reads_as(content, declared, text):
        raise ContentError("the content's XML declaration names a charset that reads it differently")
    return text.encode()


def _declared_type(text: str) -> str | None:
    declared = _DECLARED_ENCODING.match(text)
    return f";charset={charsets.find_codec(declared[1])}" if declared else None


def _reads_as(content: bytes, content_type: str, text: str) -> bool:
    try:
        return charsets.decode(content, content_type) == text
    except ContentError:
        return False
