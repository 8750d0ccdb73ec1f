"""MQTT's packet types, reason codes and primitive encodings."""

from enum import IntEnum
from typing import Final

from sluicegate.protocols import errors

# The first byte of each packet type, with the flags that the standard fixes.
CONNECT: Final = 0x10
CONNACK: Final = 0x20
PUBLISH: Final = 0x30
PUBACK: Final = 0x40
PUBREC: Final = 0x50
PUBREL: Final = 0x62
PUBCOMP: Final = 0x70
SUBSCRIBE: Final = 0x82
SUBACK: Final = 0x90
UNSUBSCRIBE: Final = 0xA2
UNSUBACK: Final = 0xB0
PINGREQ: Final = 0xC0
PINGRESP: Final = 0xD0
DISCONNECT: Final = 0xE0
AUTH: Final = 0xF0

LARGEST_BODY: Final = 268_435_455
LARGEST_PACKET: Final = LARGEST_BODY + 5
WIDEST_WINDOW: Final = 65_535


class Code(IntEnum):
    SUCCESS = 0x00
    WITH_WILL = 0x04
    NO_SUBSCRIPTION = 0x11
    UNSPECIFIED = 0x80  # and every code from here up is a failure
    MALFORMED = 0x81
    PROTOCOL_ERROR = 0x82
    IMPLEMENTATION_SPECIFIC = 0x83
    UNSUPPORTED_VERSION = 0x84
    BAD_CLIENT_ID = 0x85
    BAD_CREDENTIALS = 0x86
    NOT_AUTHORIZED = 0x87
    UNAVAILABLE = 0x88
    BANNED = 0x8A
    SHUTTING_DOWN = 0x8B
    BAD_AUTHENTICATION_METHOD = 0x8C
    KEEP_ALIVE_TIMEOUT = 0x8D
    BAD_TOPIC_FILTER = 0x8F
    BAD_TOPIC_NAME = 0x90
    RECEIVE_MAXIMUM_EXCEEDED = 0x93
    BAD_TOPIC_ALIAS = 0x94
    PACKET_TOO_LARGE = 0x95
    QUOTA_EXCEEDED = 0x97
    BAD_PAYLOAD = 0x99
    QOS_NOT_SUPPORTED = 0x9B
    NO_SHARED_SUBSCRIPTIONS = 0x9E
    MAXIMUM_CONNECT_TIME = 0xA0


class ProtocolError(errors.ProtocolError):
    def __init__(self, reason: str, code: int = Code.MALFORMED) -> None:
        super().__init__(reason, code)


def varint(number: int) -> bytes:
    if number < 0x80:
        return bytes((number,))
    return bytes((number & 0x7F | 0x80,)) + varint(number >> 7)


def binary(data: bytes) -> bytes:
    return len(data).to_bytes(2) + data


def string(text: str) -> bytes:
    """Text from elsewhere is made fit to send: no NUL, no lone surrogate, and no longer than MQTT allows."""
    data = text.replace("\0", "\ufffd").encode(errors="replace")
    return binary(data if len(data) <= 0xFFFF else data[:0xFFFF].decode(errors="ignore").encode())


def frame(first: int, body: bytes = b"") -> bytes:
    return b"%c%b%b" % (first, varint(len(body)), body)


class BadText(ProtocolError):
    """A string that MQTT forbids, in a packet that is otherwise whole."""


def decode_text(data: bytes) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise BadText("a string is not UTF-8") from None
    if "\0" in text:
        raise BadText("a string holds a NUL character")
    return text


class Reader:
    """Reads the fields of one whole packet, or of one block of properties."""

    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    @classmethod
    def body_of(cls, packet: bytes) -> "Reader":
        at = 2
        while packet[at - 1] > 0x7F:  # the relay has checked the length
            at += 1
        return cls(packet, at)

    @property
    def at_end(self) -> bool:
        return self.at >= len(self.data)

    def take(self, count: int) -> bytes:
        start, self.at = self.at, self.at + count
        if self.at > len(self.data):
            raise ProtocolError("a field runs past the end of its packet")
        return self.data[start : self.at]

    def integer(self, width: int) -> int:
        return int.from_bytes(self.take(width))

    def varint(self) -> int:
        number = 0
        for shift in (0, 7, 14, 21):
            digit = self.take(1)[0]
            number |= (digit & 0x7F) << shift
            if digit < 0x80:
                return number
        raise ProtocolError("a length has more than four bytes")

    def binary(self) -> bytes:
        return self.take(int.from_bytes(self.take(2)))

    def string(self) -> str:
        return decode_text(self.binary())

    def packet_id(self) -> int:
        if number := self.integer(2):
            return number
        raise ProtocolError("a packet identifier is zero")

    def finish(self) -> None:
        if not self.at_end:
            raise ProtocolError("a packet has bytes after its last field")
