"""A message as filters see it."""

import copy
import marshal
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from sluicegate.cache import Cache
from sluicegate.filters import charsets
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_content import parse_json

if TYPE_CHECKING:
    from lxml import etree

    from sluicegate.filters.xml_content import XmlDocument


Reading = TypeVar("Reading")
_NO_PROPERTIES: Mapping[str, str] = MappingProxyType({})
_UNREAD: Any = object()


_SMALL = 512  # bytes of content that cost less to parse again than to keep track of
_SHARED_BYTES, _ENTRY_BYTES = 20 * 2**20, 1024
_PARSED_BYTES, _ALWAYS_PARSED = 512 * 2**10, 2


class TypeSource(Enum):
    """Where a message's content type comes from."""

    TOPICS = auto()
    LABEL = auto()
    NONE = auto()


class Message:
    """Read-only. Content is parsed when a filter first asks, and the result is kept, whether or not it is an error."""

    __slots__ = (
        "__weakref__",
        "_content",
        "_content_type",
        "_correlation",
        "_destination",
        "_json",
        "_meta",
        "_properties",
        "_qos",
        "_readings",
        "_retain",
        "_type_source",
        "common",
        "outcomes",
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
        correlation: bytes | None = None,
        type_source: TypeSource = TypeSource.LABEL,
    ) -> None:
        self._destination = destination
        self._content = content
        self._content_type = content_type
        self._qos = qos
        self._retain = retain
        self._properties = properties
        self._meta = meta
        self._correlation = correlation
        self._type_source = type_source
        # Set on a message that subscribers share: what each filter that is the same for all of them made of it.
        self.outcomes: dict[object, Any] | None = None
        # Stands for all messages with this content and type, and holds their readings and outcomes.
        self.common: Message | None = None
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
    def is_labelled(self) -> bool:
        return self._type_source is not TypeSource.NONE

    @property
    def is_declared(self) -> bool:
        """Whether the endpoint's `topics` give the type, which leaves the publisher no say."""
        return self._type_source is TypeSource.TOPICS

    @property
    def correlation(self) -> bytes | None:
        """MQTT 5's Correlation Data."""
        return self._correlation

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
        return self.reading(_decode)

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
            if self.common:
                return self.common.shared_json()
            if len(self._content) > _SMALL:
                _parsed.admit(self)
            try:
                value = parse_json(self._content, self._content_type)
            except ContentError as error:
                value = _Unreadable(error)
            self._json = value
        if type(value) is _Unreadable:
            raise value.error()
        return value

    def shared_xml(self) -> "XmlDocument":
        """The document behind `xml()`. Later filters get the same one, so the caller must change nothing."""
        return self.reading(_parse_xml)

    def with_content(self, content: bytes) -> "Message":
        """The same message with other content."""
        facts = self._content_type, self._qos, self._retain, self._properties, self._meta, self._correlation
        changed = Message(self._destination, content, *facts, self._type_source)
        if self.outcomes is not None:
            changed.share()
        return changed

    def share(self) -> None:
        """Mark it as a delivery. The broker sends a copy for each subscriber, often with headers of its own."""
        if self.outcomes is not None:
            return
        self.outcomes = {}
        if len(self._content) > _SMALL:
            key = self._content, self._content_type, self._type_source
            if (common := _common.get(key)) is None:
                common = _common.put(key, Message("", self._content, self._content_type, type_source=self._type_source))
                common.outcomes = {}
            self.common, self._content = common, common.content

    def reading(self, reader: Callable[["Message"], Reading]) -> Reading:
        """What `reader` makes of the message, which is remembered. It may depend on content and type alone."""
        if self.common:
            return self.common.reading(reader)
        reading: Reading | _Unreadable = self._readings.get(reader, _UNREAD) if self._readings else _UNREAD
        if reading is _UNREAD:
            if len(self._content) > _SMALL:
                _parsed.admit(self)
            try:
                reading = reader(self)
            except ContentError as error:
                reading = _Unreadable(error)
            self._readings = (self._readings or {}) | {reader: reading}
        if isinstance(reading, _Unreadable):
            raise reading.error()
        return reading

    def forget_readings(self) -> None:
        self._json, self._readings = _UNREAD, None


class _Parsed:
    """A parse takes up to fifty times the memory of its content, so only the latest messages keep theirs."""

    def __init__(self) -> None:
        self._sizes: OrderedDict[weakref.ref[Message], int] = OrderedDict()
        self._total = 0

    def admit(self, message: Message) -> None:
        if (reference := weakref.ref(message)) in self._sizes:
            return
        self._sizes[reference] = len(message.content)
        self._total += len(message.content)
        while len(self._sizes) > _ALWAYS_PARSED and self._total > _PARSED_BYTES:
            reference, size = self._sizes.popitem(last=False)
            self._total -= size
            if oldest := reference():
                oldest.forget_readings()


_parsed = _Parsed()
_common: Cache[object, Message] = Cache(
    _SHARED_BYTES, lambda _, common: min(len(common.content) + len(common.content_type) + _ENTRY_BYTES, _SHARED_BYTES)
)


class _Unreadable:
    """Keeps only an error's kind and text: its traceback would hold the message in a cycle."""

    def __init__(self, error: ContentError) -> None:
        self._kind, self._reason = type(error), str(error)

    def error(self) -> ContentError:
        return self._kind(self._reason)


def _decode(message: Message) -> str:
    return charsets.decode(message.content, message.content_type)


def _parse_xml(message: Message) -> "XmlDocument":
    from sluicegate.filters import xml_content  # a gateway without XML filters never loads lxml

    return xml_content.parse_xml(message.content, message.content_type)
