"""A whole MQTT session, with both its client and its broker played by the input.

The first byte picks the version and the terms. Then come steps, parted by `STEP`: a letter and its data. After
`AGAIN` the client connects a second time. No exception may escape or be logged, nothing that the revision in force
refuses may reach the other side, and the session must end.
"""

import functools

from fuzz.sessions import STEP, Game, no_failures_logged
from sluicegate.dialects.subscriptions import is_topic_filter
from sluicegate.enforcement.subscriptions import tag_of
from sluicegate.engine.login import Peer
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.protocols.mqtt.codec import ProtocolError, Reader
from sluicegate.protocols.mqtt.session import MqttSession
from support.engine import FakeHost, FakeTransport, revision
from support.manifests import access_filter, messaging_policy
from support.mqtt_packets import V5, V31, V311, Kind, Packet, Will, decode, encode, frame
from support.rules import as_prefix, as_properties, topic_query

AGAIN = b"\xfd\xfd"
_VERSIONS = (V5, V311, V31, V5)
_MOST_STEPS = 48
_OFFERS = [{"topic_alias_maximum": 4}, {"receive_maximum": 1, "server_keep_alive": 3}, {"maximum_qos": 1}, {}]


def _revision(plain):
    return revision(
        messaging_policy("plain", plain),
        messaging_policy("filtered", "f/*", filters=["keep"], maxMessagesTimeToLive="1m"),
        messaging_policy("diverted", "d/*", filters=["divert"]),
        messaging_policy("bounded", "m/*", maxMessages=2, maxMessagesBehavior="DiscardOldMessages"),
        messaging_policy("slow", "r/*", rateLimit={"messages": 2, "per": "1h"}),
        messaging_policy("groups", actions=["Receive", "Control"], subscription="g"),
        messaging_policy("joiners", actions=["Receive"], subscription="j"),
        access_filter("keep", "Contains", "keep"),
        access_filter("divert", "Contains", "keep", onReject="DeadLetter"),
        deadLetter={"topic": "dead"},
        topics=[{"topic": "ok/t*", "meta": "<T/>"}],
        limits={"maxMessageSize": 2048},
    )


_WIDE, _NARROW = _revision("ok*"), _revision("ok/t*")


def _is_allowed(host, topic, payload, deletion=False):
    if topic.startswith((b"f/", b"d/")):
        return b"keep" in payload or deletion
    return topic.startswith((b"ok" if host.enforcer.revision is _WIDE else b"ok/t", b"m/", b"r/"))


class _WatchedWire(FakeTransport):
    """Looks at each write as it is made. A failed assertion inside the session is logged, and found there."""

    def __init__(self, version, inspect):
        super().__init__(version)
        self.inspect, self.unanswered = inspect, []

    def write(self, data):
        assert not self.closed
        reader, frames = Reader(data), []
        try:
            while not reader.at_end:
                frames.append((reader.integer(1), reader.take(reader.varint())))
        except ProtocolError:
            raise AssertionError("a write ends inside a packet") from None
        self.unanswered += self.inspect(frames)


def _inspect_broker(host, frames):
    """The broker is sent only packets that the independent codec can read, AUTH aside, and only what is allowed."""
    packets = []
    for first, body in frames:
        if first >> 4 == Kind.AUTH:
            continue
        packets.append(packet := decode(first, body, V5))
        if message := packet if packet.kind is Kind.PUBLISH else packet.will:
            deletion = message.retain and not message.payload
            # A will is judged before the broker is dialled, and again once the broker has answered.
            assert packet.will or _is_allowed(host, message.topic.encode(), message.payload, deletion), packet
            assert "topic_alias" not in packet.properties or packet.will, packet
        for name, _ in packet.filters if packet.kind is Kind.SUBSCRIBE else ():
            assert is_topic_filter(name), packet
            assert name.startswith(("ok", "f/", "d/", "m/", "r/", "$share/g/")), packet
    return packets


def _inspect_client(host, frames):
    """What the broker wrote passes unread on a plain topic, so only the headers of deliveries are read here."""
    packets = []
    for first, body in frames:
        if first >> 4 == Kind.PUBLISH:
            after = 2 + int.from_bytes(body[:2])
            assert _is_allowed(host, body[2:after], body[after:]), body
            packets.append(Packet(Kind.PUBLISH, int.from_bytes(body[after : after + 2]), qos=first >> 1 & 3))
        elif first >> 4 in (Kind.PUBREC, Kind.PUBREL):
            packets.append(Packet(Kind(first >> 4), int.from_bytes(body[:2])))
    return packets


def _answers(transport):
    """What a well-behaved peer would say to all that it has been sent."""
    asked, transport.unanswered = transport.unanswered, []
    for packet in asked:
        match packet.kind:
            case Kind.PUBLISH if packet.qos:
                yield Packet(Kind.PUBACK if packet.qos == 1 else Kind.PUBREC, packet.id)
            case Kind.PUBREC | Kind.PUBREL | Kind.PINGREQ:
                yield Packet(Kind(packet.kind + 1), packet.id)
            case Kind.SUBSCRIBE | Kind.UNSUBSCRIBE:
                yield Packet(Kind(packet.kind + 1), packet.id, codes=[0] * len(packet.filters))


class _Game(Game):
    def __init__(self, host, version):
        client = _WatchedWire(version, functools.partial(_inspect_client, host))
        super().__init__(
            host, client, MqttSession(host, WithdrawnWills(), Peer("MQTT", "mqtt"), client), (_WIDE, _NARROW)
        )

    def step(self, letter, data):
        session, (client, broker) = self.session, self.open_sides
        framed = frame(data[0], data[1:]) if data else b""
        match letter:
            case b"c" | b"C" if client:
                session.from_client(framed if letter == b"c" else data)
            case b"b" | b"B" if broker:
                session.from_broker(framed if letter == b"b" else data)
            case b"a" if client:
                session.from_client(b"".join(encode(packet, self.client.version) for packet in _answers(self.client)))
            case b"A" if broker:
                session.from_broker(b"".join(encode(packet, V5) for packet in _answers(self.broker)))
            case _:
                super().step(letter, data)
        self.answer_dial(lambda: _WatchedWire(V5, functools.partial(_inspect_broker, self.host)))


def _play(host, data):
    terms, steps = data[0] if data else 0, data[1:].split(STEP)[:_MOST_STEPS]
    version, offer, logs_in = _VERSIONS[terms & 3], _OFFERS[terms >> 2 & 3], not terms & 16
    game = _Game(host, version)
    if logs_in:
        properties = {"receive_maximum": 1, "session_expiry": 60} if terms & 3 == 3 else {}
        terms_asked = {"clean": False, "keep_alive": 20, "will": Will("ok/t/will"), "properties": properties}
        game.step(b"C", encode(Packet(Kind.CONNECT, client_id="c", **terms_asked), version))
        game.step(b"B", encode(Packet(Kind.CONNACK, session_present=bool(terms & 32), properties=offer), V5))
        game.step(b"t", b"")
    for step in steps:
        game.step(step[:1], step[1:])
    game.finish()


def check(data):
    host = FakeHost(_WIDE)
    with no_failures_logged():
        for connection in data.split(AGAIN)[:2]:
            _play(host, connection)


def _script(terms, *steps):
    """Each step is bytes, or a letter and a packet."""

    def written(letter, packet):
        data = encode(packet, V5 if letter == "b" else _VERSIONS[terms & 3])
        return letter.encode() + data[:1] + data[2 if len(data) < 130 else 3 :]

    return bytes([terms]) + STEP.join(step if isinstance(step, bytes) else written(*step) for step in steps)


def _publish(letter, packet_id, topic, payload=b"keep", qos=1, **properties):
    return letter, Packet(Kind.PUBLISH, packet_id, 0, properties, topic, payload, qos)


def _subscribe(*filters, **properties):
    return "c", Packet(Kind.SUBSCRIBE, 9, filters=[(name, 2) for name in filters], properties=properties)


def _seeds():
    traffic = [("ok", b"x", 1), ("ok", b"x", 1), ("no", b"x", 2), ("f/a", b"keep", 2), ("d/a", b"x", 1)]
    traffic += [("m/a", b"x", 1), ("r/a", b"x", 0)] * 3
    goodbye = ("c", Packet(Kind.DISCONNECT))
    for terms in (0, 1 | 4, 2 | 8, 3 | 32):
        for letter in "cb":
            sent = [_publish(letter, number, *message) for number, message in enumerate(traffic, 1)]
            yield _script(terms, *sent, b"d", b"A", b"a", b"r", b"A", b"a", b"w", b"t......", b"w", goodbye)
        filters = ("ok/#", as_prefix("ok/+", "Contains:keep"), "$share/g/ok", "$share/j/ok", topic_query("//T"))
        leave = ("c", Packet(Kind.UNSUBSCRIBE, 8, filters=["ok/+", "ok/never"]))
        delivery = _publish("b", 1, "ok/t", subscription_ids=[7], message_expiry=2)
        ping = ("c", Packet(Kind.PINGREQ))
        yield _script(terms, _subscribe(*filters), b"t", b"A", delivery, b"r", b"A", b"s", b"A", leave, b"A", ping)
        yield _script(terms, _subscribe(*filters[:3]), b"t", b"A") + AGAIN + _script(terms | 32, delivery, b"A", b"a")
    overlap = ("c", Packet(Kind.SUBSCRIBE, 9, filters=[("ok/#", 0), ("ok/+", 2)]))
    low, high = ({"subscription_ids": [tag_of(name)]} for name in ("ok/#", "ok/+"))
    copies = [_publish("b", 0, "ok/a", qos=0, **low), _publish("b", 1, "ok/a", **high)]
    yield _script(1, overlap, b"t", b"A", *copies, copies[0], b"A", b"A", copies[0], b"r", b"a")
    aliased = [_publish("c", 1, "no", topic_alias=1), _publish("c", 2, "", topic_alias=1, content_type="a/b")]
    yield _script(0, *aliased, _subscribe("ok", subscription_ids=[7], **as_properties("ContentLength:9")), b"A", b"X")
    for terms, properties in ((16, {"auth_method": "m", "maximum_packet_size": 30}), (17, {}), (18, {})):
        will = Will("f/w", b"keep")
        login = Packet(Kind.CONNECT, client_id="c", user="u", password=b"p", will=will, properties=properties)
        accepted = Packet(Kind.CONNACK, session_present=True, properties={"assigned_client_id": "a"})
        yield _script(terms, ("c", login), ("b", accepted), b"t", _publish("c", 1, "ok"), b"A", goodbye)


WORDS = [STEP, b"\0\2ok", b"\0\2no", b"\0\3f/a", b"\0\3d/a", b"\0\3m/a", b"\0\3r/a", b"keep", b"$share/g/", b"$filter/"]
SEEDS = list(_seeds())
FINDINGS = []
