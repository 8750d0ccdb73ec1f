"""Parsing and building whole packets. Every parser raises ProtocolError, and nothing else, for bad input."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError, Reader, binary, frame, string
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Properties, Property, parse_properties, read_properties

_BRIDGE_FLAG = 0x80  # in the protocol level; Mosquitto's `try_private` sets it
_PROTOCOL_NAMES = {3: b"MQIsdp", 4: b"MQTT", 5: b"MQTT"}
_DUPLICATE, _QOS_BITS, _RETAIN = 0x08, 0x06, 0x01


def topic_name(data: bytes) -> str:
    topic = codec.decode_text(data)
    if not topic or "+" in topic or "#" in topic:
        raise ProtocolError("a topic name is empty or holds a wildcard", Code.BAD_TOPIC_NAME)
    return topic


@dataclass(slots=True)
class Publish:
    first: int
    topic: bytes
    id: int
    properties: Properties
    payload: bytes

    @property
    def qos(self) -> int:
        return self.first >> 1 & 3

    @property
    def retain(self) -> bool:
        return bool(self.first & _RETAIN)

    @property
    def duplicate(self) -> bool:
        return bool(self.first & _DUPLICATE)

    @classmethod
    def parse(cls, packet: bytes, v5: bool) -> "Publish":
        # Spelled out rather than read through a Reader: every filtered message comes this way.
        first, at = packet[0], 2
        while packet[at - 1] > 0x7F:
            at += 1
        packet_id, properties = 0, NO_PROPERTIES
        try:
            start, at = at + 2, at + 2 + (packet[at] << 8 | packet[at + 1])
            topic = packet[start:at]
            if first & _QOS_BITS:
                packet_id, at = packet[at] << 8 | packet[at + 1], at + 2
                if not packet_id or first & _QOS_BITS == _QOS_BITS:
                    raise ProtocolError("a PUBLISH has QoS 3 or packet identifier 0")
            elif first & _DUPLICATE:
                raise ProtocolError("a PUBLISH at QoS 0 is marked as a duplicate")
            if v5:
                length, start = packet[at], at + 1
                if length > 0x7F:
                    reader = Reader(packet, at)
                    length, start = reader.varint(), reader.at
                at = start + length
                if length:
                    properties = parse_properties(packet[start:at])
        except IndexError:
            at = len(packet) + 1
        if at > len(packet):
            raise ProtocolError("a PUBLISH ends inside its header")
        return cls(first, topic, packet_id, properties, packet[at:])

    def encode(self, v5: bool) -> bytes:
        packet_id = self.id.to_bytes(2) if self.first & _QOS_BITS else b""
        properties = self.properties.encoded if v5 else b""
        return frame(self.first, b"".join((binary(self.topic), packet_id, properties, self.payload)))

    def lower_qos(self, qos: int) -> None:
        self.first = self.first & ~_QOS_BITS | qos << 1 if qos else self.first & ~(_QOS_BITS | _DUPLICATE)


@dataclass(frozen=True, slots=True)
class Will:
    topic: str
    payload: bytes
    qos: int
    retain: bool
    properties: Properties


@dataclass(slots=True)
class Connect:
    level: int  # 3 for MQTT 3.1, 4 for 3.1.1, or 5
    client_id: str
    clean: bool = True
    keep_alive: int = 0
    properties: Properties = NO_PROPERTIES
    will: Will | None = None
    user: str | None = None
    password: bytes | None = field(default=None, repr=False)
    is_bridge: bool = False  # it wants no echo of its own messages, and retain flags as they were published

    @staticmethod
    def level_of(packet: bytes) -> int:
        """The protocol level, which even a malformed CONNECT may tell, and its refusal needs."""
        return Connect._read_level(Reader.body_of(packet)) & ~_BRIDGE_FLAG

    @staticmethod
    def _read_level(reader: Reader) -> int:
        name, level = reader.binary(), reader.integer(1)
        if name not in _PROTOCOL_NAMES.values():
            raise ProtocolError("the client does not speak MQTT")
        if level == _BRIDGE_FLAG | 5 or _PROTOCOL_NAMES.get(level & ~_BRIDGE_FLAG) != name:
            raise ProtocolError(f"protocol level {level} is not supported", Code.UNSUPPORTED_VERSION)
        return level

    @classmethod
    def parse(cls, packet: bytes) -> "Connect":
        reader = Reader.body_of(packet)
        is_bridge, level = divmod(cls._read_level(reader), _BRIDGE_FLAG)
        v5, flags, keep_alive = level == 5, reader.integer(1), reader.integer(2)
        has_user, has_password, has_will, will_qos = flags & 0x80, flags & 0x40, flags & 0x04, flags >> 3 & 3
        stray_will_flags = flags & 0x38 and not has_will and level > 3  # MQTT 3.1 says to ignore them
        if flags & 1 or (has_will and will_qos == 3) or stray_will_flags or (has_password and not (has_user or v5)):
            raise ProtocolError("the flags of CONNECT contradict each other")
        properties, client_id, will = read_properties(reader, v5), reader.string(), None
        if has_will:
            will_properties = read_properties(reader, v5)
            will = Will(topic_name(reader.binary()), reader.binary(), will_qos, bool(flags & 0x20), will_properties)
        # MQTT 3.1 lets a packet end before the credentials that its flags announce.
        user = reader.string() if has_user and not (level == 3 and reader.at_end) else None
        password = reader.binary() if has_password and not (level == 3 and reader.at_end) else None
        reader.finish()
        return cls(level, client_id, bool(flags & 0x02), keep_alive, properties, will, user, password, bool(is_bridge))

    def encode(self) -> bytes:
        v5, will = self.level == 5, self.will
        flags = self.clean << 1 | (self.user is not None) << 7 | (self.password is not None) << 6
        parts = [self.properties.encoded if v5 else b"", string(self.client_id)]
        if will:
            flags |= 0x04 | will.qos << 3 | will.retain << 5
            parts += [will.properties.encoded if v5 else b"", string(will.topic), binary(will.payload)]
        if self.user is not None:
            parts.append(string(self.user))
        if self.password is not None:
            parts.append(binary(self.password))
        head = binary(_PROTOCOL_NAMES[self.level]) + bytes((self.level, flags)) + self.keep_alive.to_bytes(2)
        return frame(codec.CONNECT, head + b"".join(parts))


@dataclass(slots=True)
class Connack:
    code: int
    session_present: bool = False
    properties: Properties = NO_PROPERTIES

    @classmethod
    def parse(cls, packet: bytes) -> "Connack":
        """Of either version: a broker without MQTT 5 answers an MQTT 5 CONNECT in its own."""
        reader = Reader.body_of(packet)
        flags, code = reader.take(2)
        return cls(code, bool(flags & 1), read_properties(reader, not reader.at_end))

    @property
    def is_like_rabbitmqs(self) -> bool:
        offers = self.properties.number
        return offers(Property.MAXIMUM_QOS, 2) == 1 and not offers(Property.SHARED_SUBSCRIPTIONS_AVAILABLE, 1)

    def encode(self, v5: bool) -> bytes:
        return frame(codec.CONNACK, bytes((self.session_present, self.code)) + (self.properties.encoded if v5 else b""))


@dataclass(frozen=True, slots=True)
class Subscribe:
    """A SUBSCRIBE or an UNSUBSCRIBE, which has no options."""

    first: int
    id: int
    filters: Sequence[tuple[str, int]]  # each with its options
    properties: Properties = NO_PROPERTIES

    @classmethod
    def parse(cls, packet: bytes, v5: bool, most_filters: int) -> "Subscribe":
        first, reader = packet[0], Reader.body_of(packet)
        packet_id, properties = reader.packet_id(), read_properties(reader, v5)
        filters = []
        while not reader.at_end:
            text, options = reader.string(), reader.integer(1) if first == codec.SUBSCRIBE else 0
            if options & 3 == 3 or options >> 4 > 2 or (options > 2 and not v5):
                raise ProtocolError("a subscription has options that do not exist")
            filters.append((text, options))
            if len(filters) > most_filters:
                raise ProtocolError(f"a packet has more than {most_filters} topic filters", Code.QUOTA_EXCEEDED)
        if not filters or len(properties.identifiers) > 1:
            raise ProtocolError("a packet has no topic filter, or several identifiers", Code.PROTOCOL_ERROR)
        return cls(first, packet_id, filters, properties)

    def encode(self, v5: bool) -> bytes:
        subscribing = self.first == codec.SUBSCRIBE
        filters = (string(text) + (bytes((options,)) if subscribing else b"") for text, options in self.filters)
        return frame(self.first, self.id.to_bytes(2) + (self.properties.encoded if v5 else b"") + b"".join(filters))


@dataclass(frozen=True, slots=True)
class Suback:
    """A SUBACK or an UNSUBACK, which has no codes before MQTT 5."""

    first: int
    id: int
    codes: bytes
    properties: Properties = NO_PROPERTIES

    @classmethod
    def parse(cls, packet: bytes, v5: bool) -> "Suback":
        reader = Reader.body_of(packet)
        packet_id, properties = reader.packet_id(), read_properties(reader, v5)
        return cls(packet[0], packet_id, packet[reader.at :], properties)

    def encode(self, v5: bool) -> bytes:
        if v5:
            return frame(self.first, self.id.to_bytes(2) + self.properties.encoded + self.codes)
        codes = bytes(min(code, Code.UNSPECIFIED) for code in self.codes) if self.first == codec.SUBACK else b""
        return frame(self.first, self.id.to_bytes(2) + codes)


@dataclass(frozen=True, slots=True)
class Ack:
    """A PUBACK, PUBREC, PUBREL or PUBCOMP; or a DISCONNECT, which is laid out the same but has no identifier."""

    first: int
    id: int = 0
    code: int = Code.SUCCESS
    properties: Properties = NO_PROPERTIES

    @classmethod
    def parse(cls, packet: bytes, v5: bool) -> "Ack":
        first, reader = packet[0], Reader.body_of(packet)
        packet_id = 0 if first == codec.DISCONNECT else reader.packet_id()
        code = reader.integer(1) if v5 and not reader.at_end else Code.SUCCESS
        properties = read_properties(reader, v5 and not reader.at_end)
        reader.finish()
        return cls(first, packet_id, code, properties)

    def encode(self, v5: bool) -> bytes:
        body = self.id.to_bytes(2) if self.id else b""
        if v5 and self.properties.encoded != NO_PROPERTIES.encoded:
            body += bytes((self.code,)) + self.properties.encoded
        elif v5 and self.code:
            body += bytes((self.code,))
        return frame(self.first, body)


def bare_ack(first: int, packet_id: int) -> bytes:
    """A successful acknowledgement, which is the same in every version."""
    return bytes((first, 2, packet_id >> 8, packet_id & 0xFF))
