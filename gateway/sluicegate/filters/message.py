"""A message as filters see it."""

import copy
import marshal
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from sluicegate.filters import charsets
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_content import parse_json

if TYPE_CHECKING:
    from lxml import etree

    from sluicegate.filters.xml_content import XmlDocument


Reading = TypeVar("Reading")
_NO_PROPERTIES: Mapping[str, str] = MappingProxyType({})
_UNREAD: Any = object()


class Message:
    """Read-only. Content is parsed when a filter first asks, and at most once, whether or not that succeeds."""

    __slots__ = (
        "_content",
        "_content_type",
        "_destination",
        "_json",
        "_meta",
        "_properties",
        "_qos",
        "_readings",
        "_retain",
    )

    def __init__(
        self,
        destination: str,
        content: bytes,
        content_type: str = "application/octet-stream",
        qos: int = 0,
        retain: bool = False,
        properties: Mapping[str, str] = _NO_PROPERTIES,
        meta: str = "",
    ) -> None:
        self._destination = destination
        self._content = content
        self._content_type = content_type
        self._qos = qos
        self._retain = retain
        self._properties = properties
        self._meta = meta
        self._json = _UNREAD  # apart from the other readings, because selectors ask for it on every delivery
        self._readings: dict[object, Any] | None = None

    @property
    def destination(self) -> str:
        """The topic or queue."""
        return self._destination

    @property
    def content(self) -> bytes:
        return self._content

    @property
    def content_type(self) -> str:
        """The MIME type, with its parameters."""
        return self._content_type

    @property
    def qos(self) -> int:
        return self._qos

    @property
    def retain(self) -> bool:
        return self._retain

    @property
    def properties(self) -> Mapping[str, str]:
        """User properties or headers."""
        return MappingProxyType(self._properties)

    @property
    def meta(self) -> str:
        """The XML fragment that the endpoint's `topics` gives the destination."""
        return self._meta

    def text(self) -> str:
        """The content in its charset, UTF-8 by default. Raises ContentError."""
        return self._read(charsets.decode)

    def json(self) -> Any:
        """The content as JSON, in a copy that the caller may change. Raises ContentError."""
        return marshal.loads(marshal.dumps(self.shared_json()))

    def xml(self) -> "etree._Element":
        """The content's root element, in a copy that the caller may change. Raises ContentError."""
        return copy.deepcopy(self.shared_xml().root.getroottree()).getroot()

    def shared_json(self) -> Any:
        """`json()` without the copy. Later filters get the same objects, so the caller must change nothing."""
        value = self._json
        if value is _UNREAD:
            try:
                value = parse_json(self._content, self._content_type)
            except ContentError as error:
                value = _Unreadable(error)
            self._json = value
        if type(value) is _Unreadable:
            raise ContentError(value.reason)
        return value

    def shared_xml(self) -> "XmlDocument":
        """The document behind `xml()`. Later filters get the same one, so the caller must change nothing."""
        return self._read(_parse_xml)

    def with_content(self, content: bytes) -> "Message":
        """The same message with other content."""
        return Message(
            self._destination, content, self._content_type, self._qos, self._retain, self._properties, self._meta
        )

    def _read(self, reader: Callable[[bytes, str], Reading]) -> Reading:
        if self._readings is None:
            self._readings = {}
        if reader not in self._readings:
            try:
                self._readings[reader] = reader(self._content, self._content_type)
            except ContentError as error:
                self._readings[reader] = _Unreadable(error)
        reading: Reading | _Unreadable = self._readings[reader]
        if isinstance(reading, _Unreadable):
            raise ContentError(reading.reason)
        return reading


class _Unreadable:
    """Keeps only an error's text: its traceback would hold the message in a cycle."""

    def __init__(self, error: ContentError) -> None:
        self.reason = str(error)


def _parse_xml(content: bytes, content_type: str) -> "XmlDocument":
    from sluicegate.filters import xml_content  # a gateway without XML filters never loads lxml

    return xml_content.parse_xml(content, content_type)
