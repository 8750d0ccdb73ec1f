"""Durable MQTT clients that keep their side of QoS 1 and 2 across connections, cheaply enough for millions."""

from collections import deque
from urllib.parse import quote

from history.links import Persistent
from history.traffic import DEAD_LETTERS, RULE, Answer
from support.mqtt_packets import V5, Kind, Packet, decode, encode, frame, sized

_PUBLISH, _PUBACK, _PUBREC, _PUBREL, _PUBCOMP = 0x30, 0x40, 0x50, 0x62, 0x70
_DUPLICATE = 0x08


def _ack(first, packet_id):
    return bytes((first, 2)) + packet_id


def _varint(data, at):
    """The number and the position after it. Raises IndexError if it is not all there."""
    number = shift = 0
    while data[at] > 0x7F:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


class _Client(Persistent):
    def __init__(self, name, port, version, qos):
        super().__init__(name, port)
        self.version, self.qos = version, qos
        self.properties = {"session_expiry": 86_400} if version == V5 else {}

    def greeting(self):
        return encode(Packet(Kind.CONNECT, client_id=self.name, clean=False, properties=self.properties), self.version)

    def consume(self, data):
        at = 0
        while at < len(data):
            try:
                size, body = _varint(data, at + 1)
            except IndexError:
                break
            if body + size > len(data):
                break
            first, at = data[at], body + size
            if _PUBLISH <= first <= _PUBCOMP:
                self.exchange(first, data[body:at])
            else:
                self._control(decode(first, data[body:at], self.version))
        return data[at:]

    def _control(self, packet):
        if packet.kind is Kind.CONNACK and not packet.code:
            self.logins += 1
            self.resume(packet)
        elif packet.kind is Kind.SUBACK:
            assert set(packet.codes) == {self.qos}, packet
            self.ready = True


class Publisher(_Client):
    """It has few packet identifiers, so one that the broker wrongly still holds soon swallows a message."""

    def __init__(self, outgoing, port, version, qos, window):
        super().__init__(outgoing.name, port, version, qos)
        self.outgoing, self.window = outgoing, window
        self._free = deque(number.to_bytes(2) for number in range(1, 2 * window + 1))
        self._unanswered = {}  # identifier: number and packet, in the order of sending
        self._releasing = {}

    @property
    def is_idle(self):
        return not (self._unanswered or self._releasing)

    def resume(self, connack):
        self.ready = True
        self.out += [_ack(_PUBREL, packet_id) for packet_id in self._releasing]
        self.out += [bytes((packet[0] | _DUPLICATE,)) + packet[1:] for _, packet in self._unanswered.values()]

    def produce(self):
        outgoing, properties = self.outgoing, b"\0" if self.version == V5 else b""
        for number in outgoing.take(self.window - len(self._unanswered) - len(self._releasing)):
            packet_id = self._free.popleft()
            body = sized(outgoing.topic(number)) + packet_id + properties + outgoing.content(number)
            packet = frame(_PUBLISH | self.qos << 1, body)
            self._unanswered[packet_id] = number, packet
            self.out.append(packet)

    def exchange(self, first, body):
        packet_id, refused = body[:2], body[2:3] >= b"\x80"
        if first == _PUBCOMP:
            del self._releasing[packet_id]
        else:
            assert first == (_PUBACK if self.qos == 1 else _PUBREC), f"a packet begins with {first:#x}"
            number, _ = self._unanswered.pop(packet_id)
            accepted = Answer.ACCEPTED if self.version == V5 else Answer.UNTELLING
            self.outgoing.answers[number] = Answer.REFUSED if refused else accepted
        if first == _PUBREC and not refused:
            self._releasing[packet_id] = None
            self.out.append(_ack(_PUBREL, packet_id))
        else:
            self._free.append(packet_id)


class Subscriber(_Client):
    """It subscribes once. From then on its subscriptions and their rules are for broker and gateway to remember."""

    def __init__(self, inbox, port, version, qos, window=None):
        super().__init__(inbox.name, port, version, qos)
        self.inbox = inbox
        self._held = set()  # received at QoS 2 and not yet released
        if window:
            self.properties["receive_maximum"] = window

    def resume(self, connack):
        if self.logins > 1:
            assert connack.session_present, "the session is gone"
            self.ready = True
            return
        inbox, properties = self.inbox, {}
        filters = [DEAD_LETTERS] if inbox.dead_letters else [f"+/{name}/#" for name in inbox.senders]
        if inbox.ruled and self.version == V5:
            properties = {"user_properties": [("filter", RULE)]}
        elif inbox.ruled:
            filters = [f"$filter/{quote(RULE)}/{name}" for name in filters]
        pairs = [(name, self.qos) for name in filters]
        self.out.append(encode(Packet(Kind.SUBSCRIBE, 1, filters=pairs, properties=properties), self.version))

    def exchange(self, first, body):
        if first == _PUBREL:
            self._held.discard(body[:2])
            self.out.append(_ack(_PUBCOMP, body[:2]))
            return
        qos, start = first >> 1 & 3, int.from_bytes(body[:2]) + 4
        assert first & 0xF0 == _PUBLISH and qos, f"a packet begins with {first:#x}"
        packet_id = body[start - 2 : start]
        if self.version == V5:
            start = sum(_varint(body, start))
        if qos == 1 or packet_id not in self._held:
            self.inbox.add(body[start:])
        if qos == 2:
            self._held.add(packet_id)
        self.out.append(_ack(_PUBACK if qos == 1 else _PUBREC, packet_id))
