"""MQTT 3.1, 3.1.1 and 5 packets, to bytes and back.

This shares nothing with the gateway's codec, so that a mistake there cannot cancel itself out. It reads strictly:
a packet that the standard does not allow fails the test. It writes whatever it is given.
"""

import enum
import io
from dataclasses import dataclass, field

V31, V311, V5 = 3, 4, 5


class Kind(enum.IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13
    DISCONNECT = 14
    AUTH = 15


_ACKNOWLEDGEMENTS = {Kind.PUBACK, Kind.PUBREC, Kind.PUBREL, Kind.PUBCOMP}
_FIXED_FLAGS = {Kind.PUBREL: 2, Kind.SUBSCRIBE: 2, Kind.UNSUBSCRIBE: 2}

# Name: identifier and form. A number as the form is the width of an integer. `user_properties` is a list of pairs
# and `subscription_ids` a list of numbers.
_PROPERTIES = {
    "payload_format": (0x01, 1),
    "message_expiry": (0x02, 4),
    "content_type": (0x03, "text"),
    "response_topic": (0x08, "text"),
    "correlation_data": (0x09, "blob"),
    "subscription_ids": (0x0B, "varint"),
    "session_expiry": (0x11, 4),
    "assigned_client_id": (0x12, "text"),
    "server_keep_alive": (0x13, 2),
    "auth_method": (0x15, "text"),
    "auth_data": (0x16, "blob"),
    "request_problem_information": (0x17, 1),
    "will_delay": (0x18, 4),
    "request_response_information": (0x19, 1),
    "response_information": (0x1A, "text"),
    "server_reference": (0x1C, "text"),
    "reason_string": (0x1F, "text"),
    "receive_maximum": (0x21, 2),
    "topic_alias_maximum": (0x22, 2),
    "topic_alias": (0x23, 2),
    "maximum_qos": (0x24, 1),
    "retain_available": (0x25, 1),
    "user_properties": (0x26, "pair"),
    "maximum_packet_size": (0x27, 4),
    "wildcards_available": (0x28, 1),
    "subscription_ids_available": (0x29, 1),
    "shared_subscriptions_available": (0x2A, 1),
}
_PROPERTY_NAMES = {identifier: name for name, (identifier, _) in _PROPERTIES.items()}
_REPEATABLE = {"user_properties", "subscription_ids"}


@dataclass
class Will:
    topic: str
    payload: bytes = b""
    qos: int = 1
    retain: bool = False
    properties: dict = field(default_factory=dict)


@dataclass
class Packet:
    """Any packet. Each kind uses the fields that it has on the wire."""

    kind: Kind
    id: int = 0
    code: int = 0
    properties: dict = field(default_factory=dict)
    # PUBLISH
    topic: str = ""
    payload: bytes = b""
    qos: int = 0
    retain: bool = False
    dup: bool = False
    # SUBSCRIBE: (filter, options) pairs. UNSUBSCRIBE: filters. Their answers: codes.
    filters: list = field(default_factory=list)
    codes: list = field(default_factory=list)
    # CONNECT and CONNACK
    version: int = 0
    client_id: str = ""
    clean: bool = True
    keep_alive: int = 0
    user: str | None = None
    password: bytes | None = None
    will: Will | None = None
    session_present: bool = False

    def __repr__(self):
        plain = vars(Packet(self.kind))
        shown = (f"{name}={value!r:.120}" for name, value in vars(self).items() if value != plain[name])
        return f"{self.kind.name}({', '.join(shown)})"


def varint(number):
    rest, low = divmod(number, 128)
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def sized(value):
    """A string or binary field."""
    data = as_bytes(value)
    return len(data).to_bytes(2) + data


def frame(first_byte, body=b""):
    return bytes([first_byte]) + varint(len(body)) + body


def _write_value(form, value):
    match form:
        case "varint":
            return varint(value)
        case "pair":
            return sized(value[0]) + sized(value[1])
        case "text" | "blob":
            return sized(value)
    return value.to_bytes(form)


def _write_properties(properties, version):
    if version != V5:
        assert not properties, "only MQTT 5 has properties"
        return b""
    data = b""
    for name, given in properties.items():
        identifier, form = _PROPERTIES[name]
        for value in given if name in _REPEATABLE else [given]:
            data += bytes([identifier]) + _write_value(form, value)
    return varint(len(data)) + data


def _write_connect(packet, version):
    flags, rest = packet.clean << 1, sized(packet.client_id)
    if will := packet.will:
        flags |= 0x04 | will.qos << 3 | will.retain << 5
        rest += _write_properties(will.properties, version) + sized(will.topic) + sized(will.payload)
    for flag, value in ((0x80, packet.user), (0x40, packet.password)):
        if value is not None:
            flags |= flag
            rest += sized(value)
    head = sized("MQIsdp" if version == V31 else "MQTT") + bytes([version, flags]) + packet.keep_alive.to_bytes(2)
    return head + _write_properties(packet.properties, version) + rest


def encode(packet, version):
    kind, identifier = packet.kind, packet.id.to_bytes(2)
    flags, properties = _FIXED_FLAGS.get(kind, 0), _write_properties(packet.properties, version)
    outcome = bytes([packet.code]) + properties if version == V5 and (packet.code or packet.properties) else b""
    match kind:
        case Kind.CONNECT:
            body = _write_connect(packet, version)
        case Kind.CONNACK:
            body = bytes([packet.session_present, packet.code]) + properties
        case Kind.PUBLISH:
            flags = packet.dup << 3 | packet.qos << 1 | packet.retain
            body = sized(packet.topic) + (identifier if packet.qos else b"") + properties + as_bytes(packet.payload)
        case Kind.SUBSCRIBE:
            body = identifier + properties + b"".join(sized(name) + bytes([how]) for name, how in packet.filters)
        case Kind.UNSUBSCRIBE:
            body = identifier + properties + b"".join(map(sized, packet.filters))
        case Kind.SUBACK | Kind.UNSUBACK:
            body = identifier + properties + bytes(packet.codes)
        case _:
            body = identifier + outcome if kind in _ACKNOWLEDGEMENTS else outcome
    return frame(kind << 4 | flags, body)


class _Reader:
    def __init__(self, data, version):
        self._stream, self._size, self.version = io.BytesIO(data), len(data), version

    @property
    def left(self):
        return self._size - self._stream.tell()

    def take(self, count):
        assert count <= self.left, "a field runs past the end of its packet"
        return self._stream.read(count)

    def value(self, form):
        match form:
            case "varint":
                byte = self.value(1)
                return (byte & 0x7F) + 128 * self.value("varint") if byte & 0x80 else byte
            case "blob":
                return self.take(self.value(2))
            case "text":
                return self.value("blob").decode()
            case "pair":
                return self.value("text"), self.value("text")
        return int.from_bytes(self.take(form))

    def properties(self):
        found = {}
        section = _Reader(self.take(self.value("varint")) if self.version == V5 else b"", self.version)
        while section.left:
            name = _PROPERTY_NAMES[section.value(1)]
            value = section.value(_PROPERTIES[name][1])
            if name in _REPEATABLE:
                found.setdefault(name, []).append(value)
            else:
                assert name not in found, f"the property {name} is repeated"
                found[name] = value
        return found


def _read_connect(packet, reader):
    protocol = reader.value("text")
    reader.version = packet.version = reader.value(1)
    assert protocol == ("MQIsdp" if packet.version == V31 else "MQTT")
    flags = reader.value(1)
    packet.clean, packet.keep_alive, packet.properties = bool(flags & 2), reader.value(2), reader.properties()
    packet.client_id = reader.value("text")
    if flags & 0x04:
        properties = reader.properties()
        packet.will = Will(reader.value("text"), reader.value("blob"), flags >> 3 & 3, bool(flags & 0x20), properties)
    packet.user = reader.value("text") if flags & 0x80 else None
    packet.password = reader.value("blob") if flags & 0x40 else None


def decode(first_byte, body, version):
    packet, reader, flags = Packet(Kind(first_byte >> 4)), _Reader(body, version), first_byte & 0x0F
    kind = packet.kind
    assert kind is Kind.PUBLISH or flags == _FIXED_FLAGS.get(kind, 0), f"{kind.name} has the flags {flags}"
    if Kind.PUBACK <= kind <= Kind.UNSUBACK:
        packet.id = reader.value(2)
    match kind:
        case Kind.CONNECT:
            _read_connect(packet, reader)
        case Kind.CONNACK:
            packet.session_present, packet.code = bool(reader.value(1)), reader.value(1)
            packet.properties = reader.properties()
        case Kind.PUBLISH:
            packet.dup, packet.qos, packet.retain = bool(flags & 8), flags >> 1 & 3, bool(flags & 1)
            packet.topic = reader.value("text")
            packet.id = reader.value(2) if packet.qos else 0
            packet.properties, packet.payload = reader.properties(), reader.take(reader.left)
        case Kind.SUBSCRIBE | Kind.UNSUBSCRIBE:
            packet.properties = reader.properties()
            while reader.left:
                name = reader.value("text")
                packet.filters.append((name, reader.value(1)) if kind is Kind.SUBSCRIBE else name)
        case Kind.SUBACK | Kind.UNSUBACK if version == V5 or kind is Kind.SUBACK:
            packet.properties, packet.codes = reader.properties(), list(reader.take(reader.left))
        case _ if version == V5 and reader.left:
            packet.code = reader.value(1)
            packet.properties = reader.properties() if reader.left else {}
    assert not reader.left, f"{kind.name} has {reader.left} bytes too many for protocol level {version}: {body!r}"
    return packet
