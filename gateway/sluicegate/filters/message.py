"""A message as filters see it."""

import copy
import marshal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from sluicegate.cache import Cache
from sluicegate.filters import charsets, compression
from sluicegate.filters.codecs import labelled_codec
from sluicegate.filters.codecs.base import Codec, Edits
from sluicegate.filters.content_limits import PARSED
from sluicegate.filters.errors import ContentError
from sluicegate.filters.json_content import json_cost, parse_json
from sluicegate.filters.json_editing import edit_json

if TYPE_CHECKING:
    from lxml import etree

    from sluicegate.filters.xml_content import XmlDocument


Reading = TypeVar("Reading")
_NO_PROPERTIES: Mapping[str, str] = MappingProxyType({})
_UNREAD: Any = object()


_SMALL = 512  # bytes of content that cost less to parse again than to share
_SHARED_BYTES, _ENTRY_BYTES = 20 * 2**20, 1024
_LARGE = 256 * 2**10
_JSON = "application/json"


class TypeSource(Enum):
    """Where a message's content type comes from."""

    TOPICS = auto()
    LABEL = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Coding:
    """How content is read, apart from its label."""

    schema: Codec | None = None
    encoding: str = ""  # its compression
    was_unpacked: bool = False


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
        "answers",
        "coding",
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
        coding: Coding | None = None,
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
        self.coding = coding
        # Set on a message that subscribers share: what each filter that is the same for all of them made of it.
        self.outcomes: dict[object, Any] | None = None
        # Set on a message that meets an async filter: each filter's outcome for each content that it was shown.
        self.answers: dict[tuple[object, bytes], Any] | None = None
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

    def data(self) -> Any:
        """The content in JSON's types, whatever its format, in a copy that the caller may change.

        Raises ContentError.
        """
        data = self.shared_data()
        # Protobuf's messages share their empty defaults, which this version of marshal copies apart.
        return marshal.loads(marshal.dumps(data, 2))

    def xml(self) -> "etree._Element":
        """The content's root element, in a copy that the caller may change. Raises ContentError."""
        return copy.deepcopy(self.shared_xml().root.getroottree()).getroot()

    def shared_json(self) -> Any:
        """`json()` without the copy. Later filters get the same objects, so the caller must change nothing."""
        value = self._json
        if value is _UNREAD:
            if self.common:
                return self.common.shared_json()
            try:
                value = parse_json(self._content, self._content_type, self.reserve)
            except ContentError as error:
                value = _Unreadable(error)
            self._json = value
        if type(value) is _Unreadable:
            raise value.error()
        return value

    def shared_data(self) -> Any:
        """`data()` without the copy."""
        if (self.coding is None and self._content_type == _JSON) or self.codec() is None:
            return self.shared_json()
        return self.reading(_decode_data)

    def codec(self) -> Codec | None:
        """What decodes the content, or None if it is read as JSON."""
        return (self.coding and self.coding.schema) or labelled_codec(self._content_type, self._content)

    def is_plain_json(self) -> bool:
        """Whether it is read as JSON, with neither a charset nor a byte order mark."""
        is_json = (self.coding is None and self._content_type == _JSON) or self.codec() is None
        return is_json and ";" not in self._content_type and self._content[:1] == b"{"

    def edited(self, edits: Edits) -> bytes:
        """The content in its own format, with changes to what `data()` holds."""
        if codec := self.codec():
            return codec.edit(self._content, self.shared_data(), edits)
        if len(self._content) > _LARGE:
            PARSED.make_room(json_cost(self._content))  # to pass over a value is to parse it
        return edit_json(self._content, self._content_type, edits)

    def unpacked(self) -> "Message":
        """The same message without its compression. Raises ContentError."""
        if not (self.coding and self.coding.encoding):
            return self
        plain = self.reading(_unpack)
        view = self._with(plain.content, plain.coding)
        view.common = plain
        return view

    def packed(self, content: bytes) -> bytes:
        """New content, compressed as this message's is."""
        is_packed = self.coding and self.coding.encoding
        return compression.pack(content, is_packed, self._content) if is_packed else content

    def shared_xml(self) -> "XmlDocument":
        """The document behind `xml()`. Later filters get the same one, so the caller must change nothing."""
        return self.reading(_parse_xml)

    def with_content(self, content: bytes) -> "Message":
        """The same message with other content."""
        changed = self._with(content, self.coding)
        changed.answers = self.answers
        if self.outcomes is not None:
            changed.share()
        return changed

    def _with(self, content: bytes, coding: Coding | None) -> "Message":
        return Message(
            self._destination,
            content,
            self._content_type,
            self._qos,
            self._retain,
            self._properties,
            self._meta,
            self._correlation,
            self._type_source,
            coding,
        )

    def content_alone(self, content: bytes, coding: Coding | None) -> "Message":
        """A message of this type that holds only content, and so can stand for all that have the same."""
        return Message("", content, self._content_type, type_source=self._type_source, coding=coding)

    def share(self) -> None:
        """Mark it as a delivery. The broker sends a copy for each subscriber, often with headers of its own."""
        if self.outcomes is not None:
            return
        self.outcomes = {}
        if len(self._content) > _SMALL or (self.coding and self.coding.encoding):
            key = self._content, self._content_type, self._type_source, self.coding
            if (common := _common.get(key)) is None:
                common = _common.put(key, self.content_alone(self._content, self.coding))
                common.outcomes = {}
            self.common, self._content = common, common.content

    def reading(self, reader: Callable[["Message"], Reading]) -> Reading:
        """What `reader` makes of the message, which is remembered. It may depend on content and type alone."""
        if self.common:
            return self.common.reading(reader)
        reading: Reading | _Unreadable = self._readings.get(reader, _UNREAD) if self._readings else _UNREAD
        if reading is _UNREAD:
            try:
                reading = reader(self)
            except ContentError as error:
                reading = _Unreadable(error)
            self._readings = (self._readings or {}) | {reader: reading}
        if isinstance(reading, _Unreadable):
            raise reading.error()
        return reading

    def reserve(self, size: int) -> None:
        """Make room for a reading that takes so many bytes. Raises ContentLimitError."""
        PARSED.reserve(self, size, len(self._content) if self.coding and self.coding.was_unpacked else 0)

    def forget_readings(self) -> None:
        self._json, self._readings = _UNREAD, None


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
    message.reserve(len(message.content) * (1 if message.content.isascii() else 4))
    return charsets.decode(message.content, message.content_type)


def _decode_data(message: Message) -> Any:
    codec = message.codec()
    assert codec is not None
    return codec.decode(message.content, message.reserve)


def _unpack(message: Message) -> Message:
    assert message.coding is not None
    content = compression.unpack(message.content, message.coding.encoding, message.reserve)
    return message.content_alone(content, Coding(message.coding.schema, was_unpacked=True))


def _parse_xml(message: Message) -> "XmlDocument":
    from sluicegate.filters import xml_content  # a gateway without XML filters never loads lxml

    return xml_content.parse_xml(message.content, message.content_type, message.reserve)
