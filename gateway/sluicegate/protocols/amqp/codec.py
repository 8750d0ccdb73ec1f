"""Frames, the commands that they add up to, and the properties of a message."""

from dataclasses import dataclass
from functools import lru_cache
from struct import Struct
from typing import Any

from sluicegate.protocols.amqp.fields import decode, encode, malformed, short
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.errors import ProtocolError

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_END = 0xCE
FRAME_OVERHEAD = 8
HEARTBEAT_FRAME = b"\x08\x00\x00\x00\x00\x00\x00\xce"
SMALLEST_FRAME_MAX, LARGEST_FRAME_MAX = 4096, 2**20
BASIC_CLASS = 60 << 16  # as a content header begins

FRAME_START = Struct(">BHI")  # type, channel, size of the payload
METHOD_START = Struct(">BHII")  # and the method
HEADER_START = Struct(">BHIIQ")  # or the class, and the size of the body
_SETTLEMENT = Struct(">BHIIQBB")

_METHODS = {method.value: method for method in Method}
_WITH_CONTENT = frozenset((Method.BASIC_PUBLISH, Method.BASIC_RETURN, Method.BASIC_DELIVER, Method.BASIC_GET_OK))

# Each property is known by its flag.
CONTENT_TYPE, CONTENT_ENCODING, HEADERS, DELIVERY_MODE, CORRELATION_ID = 0x8000, 0x4000, 0x2000, 0x1000, 0x400
REPLY_TO, EXPIRATION, USER_ID = 0x200, 0x100, 0x10
_PROPERTY_LAYOUT = {0x8000 >> position: code for position, code in enumerate("sstoossssqssss")}

Properties = dict[int, Any]


@dataclass(slots=True, eq=False)
class Command:
    """A method, with its content if it has any."""

    number: int  # of its channel
    method: Method
    values: list[Any]
    payload: bytes  # of the method's frame
    size: int = -1  # of the body; negative until the content header has come
    properties: bytes = b""
    body: bytes = b""

    def unchanged(self) -> bytes:
        """The method's frame."""
        return FRAME_START.pack(METHOD, self.number, len(self.payload)) + self.payload + b"\xce"


class Reader:
    """Turns one side's bytes into commands. Raises ProtocolError, after which it is of no more use."""

    __slots__ = ("_parts", "at", "data", "largest_body", "largest_frame", "promised", "unfinished")

    def __init__(self, largest_frame: int) -> None:
        self.data, self.at = b"", 0
        self.largest_frame, self.largest_body = largest_frame, 2**64
        self.unfinished: dict[int, Command] = {}  # by channel
        self._parts: dict[int, bytearray | int] = {}  # the body so far, or how much is left of one that is skipped
        self.promised = 0  # bytes that the unfinished commands will have

    @property
    def buffered(self) -> int:
        return len(self.data) - self.at

    @property
    def held(self) -> int:
        """The bytes that are buffered, or in unfinished commands."""
        if not self.unfinished:
            return self.buffered
        heads = sum(len(each.payload) + len(each.properties) for each in self.unfinished.values())
        return self.buffered + heads + sum(len(part) for part in self._parts.values() if isinstance(part, bytearray))

    @property
    def needed(self) -> int:
        """The most that will be held before what has begun is whole."""
        if self.promised:
            return self.promised + min(self.largest_frame, LARGEST_FRAME_MAX) + FRAME_OVERHEAD
        return FRAME_OVERHEAD + int.from_bytes(self.data[self.at + 3 : self.at + 7])

    def feed(self, data: bytes) -> None:
        self.data, self.at = self.data[self.at :] + data, 0

    def command(self) -> Command | None:
        """The next, or None if it needs more input. One with too large a body comes at once, and without the body."""
        data = self.data
        while len(data) - self.at >= FRAME_START.size:
            kind, number, size = FRAME_START.unpack_from(data, self.at)
            if kind not in (METHOD, HEADER, BODY, HEARTBEAT):
                raise ProtocolError(f"a frame has the unknown type {kind}", Code.FRAME_ERROR)
            if size > self.largest_frame:
                raise ProtocolError(f"a frame has {size} bytes, and the most is {self.largest_frame}", Code.FRAME_ERROR)
            start = self.at + FRAME_START.size
            if start + size >= len(data):
                break
            if data[start + size] != FRAME_END:
                raise ProtocolError("a frame does not end where its size says", Code.FRAME_ERROR)
            self.at = start + size + 1
            if command := self._take(kind, number, data[start : start + size]):
                return command
        self.data, self.at = data[self.at :], 0
        return None

    def _take(self, kind: int, number: int, payload: bytes) -> Command | None:
        command = self.unfinished.get(number)
        if kind == HEARTBEAT:
            if number or payload:
                raise ProtocolError("a heartbeat has a channel or a payload", Code.FRAME_ERROR)
            return None
        if kind != (METHOD if command is None else HEADER if command.size < 0 else BODY):
            due = "a method" if command is None else "a content header" if command.size < 0 else "more content"
            raise ProtocolError(f"{due} was due on channel {number}", Code.UNEXPECTED_FRAME)
        if command is None:
            return self._take_method(number, payload)
        return self._take_header(command, payload) if kind == HEADER else self._take_body(command, payload)

    def _take_method(self, number: int, payload: bytes) -> Command | None:
        if len(payload) < 4:
            raise malformed("a frame is too short to name a method")
        name = int.from_bytes(payload[:4])
        if (method := _METHODS.get(name)) is None:
            raise ProtocolError(f"method {name & 0xFFFF} of class {name >> 16} is not supported", Code.NOT_IMPLEMENTED)
        command = Command(number, method, decode(method.layout, payload, 4), payload)
        if method not in _WITH_CONTENT:
            return command
        self.unfinished[number] = command
        self.promised += len(payload)
        return None

    def _take_header(self, command: Command, payload: bytes) -> Command | None:
        if len(payload) < 14 or int.from_bytes(payload[:4]) != BASIC_CLASS:
            raise malformed("a content header is cut short, or not of the class basic")
        command.size, command.properties = int.from_bytes(payload[4:12]), payload[12:]
        self.promised += len(command.properties)
        if command.size > self.largest_body:
            self._parts[command.number] = command.size
            return command
        self.promised += command.size
        return None if command.size else self._finish(command)

    def _take_body(self, command: Command, payload: bytes) -> Command | None:
        part = self._parts.get(command.number)
        if part is None and len(payload) == command.size:
            command.body = payload
            return self._finish(command)
        left = (part if isinstance(part, int) else command.size - len(part or b"")) - len(payload)
        if left < 0:
            raise ProtocolError("a body is longer than its content header says", Code.FRAME_ERROR)
        if isinstance(part, int):
            self._parts[command.number] = left
            if not left:
                self._finish(command)
            return None
        if part is None:
            part = self._parts[command.number] = bytearray()
        part += payload
        if left:
            return None
        command.body = bytes(part)
        return self._finish(command)

    def _finish(self, command: Command) -> Command:
        del self.unfinished[command.number]
        self._parts.pop(command.number, None)
        self.promised -= len(command.payload) + len(command.properties) + len(command.body)
        return command


def method_frame(number: int, method: Method, *values: object) -> bytes:
    fields = encode(method.layout, values)
    return METHOD_START.pack(METHOD, number, len(fields) + 4, method) + fields + b"\xce"


def settlement(number: int, method: int, tag: int, flags: int = 0) -> bytes:
    """The frame of a `basic.ack`, `basic.nack` or `basic.reject`."""
    return _SETTLEMENT.pack(METHOD, number, 13, method, tag, flags, FRAME_END)


def reply_text(code: int, reason: str) -> bytes:
    """RabbitMQ begins with the code's name, and some clients look for it."""
    return short(f"{Code(code).name} - {reason}")


def close_frame(number: int, code: int, reason: str, culprit: int = 0) -> bytes:
    """Closes a channel, or with the number 0 the connection. `culprit` is the method at fault."""
    method = Method.CHANNEL_CLOSE if number else Method.CONNECTION_CLOSE
    return method_frame(number, method, code, reply_text(code, reason), culprit)


def content_frames(number: int, properties: bytes, body: bytes, frame_max: int) -> bytes:
    pieces = [HEADER_START.pack(HEADER, number, len(properties) + 12, BASIC_CLASS, len(body)), properties, b"\xce"]
    step = frame_max - FRAME_OVERHEAD
    for at in range(0, len(body), step):
        part = body[at : at + step]
        pieces += FRAME_START.pack(BODY, number, len(part)), part, b"\xce"
    return b"".join(pieces)


@lru_cache(256)
def _layout(flags: int) -> tuple[tuple[int, ...], str]:
    if flags & 3:
        raise malformed("a content header has an unknown property")
    present = tuple(flag for flag in _PROPERTY_LAYOUT if flags & flag)
    return present, "".join(_PROPERTY_LAYOUT[flag] for flag in present)


def decode_properties(data: bytes) -> Properties:
    """The table of headers stays encoded. Raises ProtocolError."""
    present, layout = _layout(int.from_bytes(data[:2]))
    return dict(zip(present, decode(layout, data, 2), strict=True))


def encode_properties(properties: Properties) -> bytes:
    present, layout = _layout(sum(properties))
    return sum(present).to_bytes(2) + encode(layout, [properties[flag] for flag in present])
