"""A whole STOMP session, with both its client and its broker played by the input.

The first byte picks the version and the broker's flavor. Then come steps, parted by `STEP`: a letter and its data. The
client's bytes must give the same frames however they are cut, no exception may escape or be logged, nothing that the
revision in force refuses may reach the other side, and the session must end.
"""

import re

from fuzz.sessions import STEP, Game, no_failures_logged
from sluicegate.engine.login import Peer
from sluicegate.protocols.stomp.codec import ProtocolError, Reader, Version
from sluicegate.protocols.stomp.session import StompSession
from support.engine import FakeHost, FakeTransport, revision
from support.manifests import access_filter, messaging_policy
from support.stomp import encode, split
from support.stomp_site import queue_policy

_MOST_STEPS = 48
_VERSIONS = ("1.2", "1.1", "1.0", "1.2")
_GRANTED = r"(/queue/|/amq/queue/|/reply-queue/|/topic/)?(%s|m|r).*|/(remote-)?temp-.*|/reply-queue/amq\..*"
_SUBSCRIBABLE = r"|(/queue/)?Consumer\.g\.VirtualTopic.*|/topic/(VirtualTopic|sluicegate\.nowhere).*"


def _revision(flavor, plain):
    return revision(
        messaging_policy("topics", plain),
        messaging_policy("virtual", "VirtualTopic/*", "Subscribe"),
        queue_policy("queues", plain, maxMessagesTimeToLive="1m"),
        queue_policy("bounded", "m*", maxMessages=2, maxMessagesBehavior="DiscardOldMessages"),
        queue_policy("slow", "r*", rateLimit={"messages": 2, "per": "1h"}),
        messaging_policy("groups", actions=["Receive", "Control"], subscription="g"),
        messaging_policy("joiners", actions=["Receive"], subscription="j"),
        access_filter("clean", "Contains", "dirty", negate=True),
        access_filter("divert", "Contains", "diverted", negate=True, onReject="DeadLetter"),
        filters=["clean", "divert"],
        deadLetter={"queue": "dead"},
        listeners=[{"name": "stomp", "protocol": "STOMP", "port": 61613}],
        broker={"flavor": flavor, "stomp": {"port": 61614}},
        limits={"maxMessageSize": 2048},
    )


_REVISIONS = [(_revision(flavor, "ok*"), _revision(flavor, "oka*")) for flavor in ("ActiveMQ", "RabbitMQ")]


class _WatchedWire(FakeTransport):
    def __init__(self, inspect):
        super().__init__(None)
        self.write = inspect


class _Game(Game):
    def __init__(self, revisions):
        self.wide, self.receipts = revisions[0], []
        self.has_composites = self.wide.spec.broker.flavor == "ActiveMQ"
        host, client = FakeHost(self.wide), _WatchedWire(self.inspect_client)
        super().__init__(host, client, StompSession(host, Peer("STOMP", "stomp"), client), revisions)

    def inspect_broker(self, data):
        """The broker is sent only frames that the independent codec can read, and only what is allowed."""
        assert not self.broker.closed
        granted = _GRANTED % ("ok" if self.host.enforcer.revision is self.wide else "oka")
        while data.strip(b"\n"):
            frame, data = split(data)
            assert frame, data
            assert b"dirty" not in frame.body and b"diverted" not in frame.body, frame
            if frame.command in ("SEND", "SUBSCRIBE"):
                allowed = granted + (_SUBSCRIBABLE if frame.command == "SUBSCRIBE" else "")
                assert re.fullmatch(allowed, frame.headers["destination"]), frame
                assert not (self.has_composites and "," in frame.headers["destination"]), frame
            if "receipt" in frame.headers:
                self.receipts.append(encode("RECEIPT", {"receipt-id": frame.headers["receipt"]}))

    def inspect_client(self, data):
        assert not self.client.closed
        reader = Reader(from_client=False)
        reader.feed(data)
        try:
            bodies = [frame.body for frame in reader.frames() if frame.command == "MESSAGE"]
        except ProtocolError:  # a broker's odd header goes on as it came, and need not survive a change of version
            return
        assert not any(b"dirty" in body or b"diverted" in body for body in bodies), data

    def step(self, letter, data):
        session, (client, broker) = self.session, self.open_sides
        match letter:
            case b"c" if client:
                session.from_client(data)
            case b"b" if broker:
                session.from_broker(data)
            case b"A" if broker:
                answers, self.receipts = self.receipts, []
                session.from_broker(b"".join(answers))
            case _:
                super().step(letter, data)
        self.answer_dial(lambda: _WatchedWire(self.inspect_broker))


def _frames(pieces, version):
    """The frames in a client's bytes, up to the first fault."""
    reader, frames = Reader(from_client=True, limit=2048), []
    reader.version = Version(version)
    try:
        for piece in pieces:
            reader.feed(piece)
            frames.extend((frame.command, frame.headers, frame.body) for frame in reader.frames())
    except ProtocolError:
        pass
    return frames


def check(data):
    terms, steps = data[0] if data else 0, data[1:].split(STEP)[:_MOST_STEPS]
    version, game = _VERSIONS[terms & 3], _Game(_REVISIONS[terms >> 2 & 1])
    sent, size = b"".join(step[1:] for step in steps if step.startswith(b"c")), 5 + (terms >> 4)
    assert _frames([sent], version) == _frames((sent[at : at + size] for at in range(0, len(sent), size)), version)
    with no_failures_logged():
        if not terms & 8:
            game.step(b"c", encode("CONNECT", {"accept-version": version, "client-id": "c"}))
            game.step(b"b", _CONNECTED)
        for step in steps:
            game.step(step[:1], step[1:])
        game.finish()


_CONNECTED = encode("CONNECTED", {"version": "1.2", "heart-beat": "4000,4000"})


def _client(command, body=b"", **headers):
    return b"c" + encode(command, {name.replace("_", "-"): value for name, value in headers.items()}, body)


def _message(name, body, destination="/queue/ok", **headers):
    named = {"subscription": "1", "message-id": name, "ack": name, "destination": destination}
    return b"b" + encode("MESSAGE", named | headers, body)


def _scripts():
    deliveries = [
        _message(name, body) for name, body in zip("abcde", ("x", "dirty", "diverted", "y", "z"), strict=True)
    ]
    yield [
        *(_client("SEND", body, destination="/queue/ok", receipt=body) for body in ("x", "dirty", "diverted")),
        *(b"d", b"A", _client("SEND", "a\0b", destination="/topic/ok.a", content_length=3, reply_to="/temp-queue/t")),
        *(_client("SEND", destination="r", key="a\\cb"), b"t", _client("DISCONNECT", receipt="bye"), b"A", b"A"),
    ]
    for queue in ("/queue/ok", "/queue/m"):
        yield [
            *(_client("SUBSCRIBE", id=1, destination=queue, ack="client", prefetch_count=1), *deliveries, b"d"),
            *(_client("BEGIN", transaction="t"), _client("ACK", id="a", message_id="a", transaction="t")),
            *(_client("ABORT", transaction="t"), _client("NACK", id="a", message_id="a"), b"w", *deliveries, b"r"),
            *(b"A", b"A", b"A", b"w", b"r", _client("UNSUBSCRIBE", id=1, receipt="u"), b"A", b"A", b"A"),
        ]
    for destination, durable in (("/topic/ok.*", "activemq.subscriptionName"), ("/topic/ok", "x-queue-name")):
        yield [
            *(_client("SUBSCRIBE", id=1, destination=destination, durable="true", **{durable: "g"}), b"A", b"t"),
            *(_message("a", "x", "/topic/ok.a", expires=1), b"s", b"A", _client("UNSUBSCRIBE", id=1, **{durable: "g"})),
        ]
    yield [
        _client("SUBSCRIBE", id=1, destination="/topic/ok.a", filter="Contains:x"),
        _message("a", "x", "/topic/ok.a", **{"reply-to": "/remote-temp-queue/t"}),
        _client("SEND", destination="/remote-temp-queue/t"),
        _client("SUBSCRIBE", id=2, destination="/queue/Consumer.j.VirtualTopic.a"),
        *(b"t", b"b" + encode("ERROR", {"message": "no"})),
    ]
    yield [_client("SUBSCRIBE", id=1, destination="ok", browser="true"), _message("0", "", browser="end"), b"X"]


_LOGIN = b"cSTOMP\r\naccept-version:1.1,1.2\r\nlogin:u\r\npasscode:p\r\nheart-beat:4000,4000\r\n\r\n\0\n"
WORDS = [STEP, b"\n\n\0", b"\r\n", b"\\c", b"\\n", b"content-length:", b"receipt:", b"dirty", b"%2F", b"/amq/queue/"]
SEEDS = [bytes([terms]) + STEP.join(script) for terms in (0, 1, 4, 6) for script in _scripts()]
SEEDS.append(b"\x08" + STEP.join([_LOGIN, b"b" + _CONNECTED, b"t" * 20]))
FINDINGS = [bytes([terms]) + _client("SUBSCRIBE", id=1, destination="/topic/ok,secret") for terms in (0, 4)]
