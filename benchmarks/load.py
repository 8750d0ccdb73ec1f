"""An MQTT load generator that is cheap enough in Python: it treats each read as a batch of packets of one size.

Publisher N sends to subscriber N. Each message carries its number; a run fails unless all arrive, once and in order.
"""

import select
import socket
import ssl
import statistics
import time
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field

from support.mqtt import V5, Client, Kind, Packet
from support.mqtt_packets import encode
from support.processes import LOOPBACK

POSITION = '{"n":"%08d","lat":48.1,"lon":11.5,"speed":42.5,"status":"ok","pad":"%s"}'
_PAYLOAD_BYTES = 128
_STALL_SECONDS, _PUMP_STALL_SECONDS = 10, 30


@dataclass(frozen=True)
class Workload:
    messages: int  # from each publisher, at most 65,535
    qos: int = 1
    pairs: int = 1
    window: int = 64  # messages that a publisher may have undelivered
    version: int = V5
    rule: str | None = None
    is_labelled: bool = False  # as JSON
    redacted: int = 0  # bytes that the server takes out of each message, after its number
    fresh_topics: bool = False  # a new topic for every message
    tls: ssl.SSLContext | None = None


def connect(port: int, client_id: str, version: int = V5, tls: ssl.SSLContext | None = None) -> Client:
    connection = socket.create_connection((LOOPBACK, port))
    client = Client(tls.wrap_socket(connection, server_hostname=LOOPBACK) if tls else connection, version)
    window = {"receive_maximum": 65_535} if version == V5 else {}
    if client.connect(client_id, **window).code:
        raise RuntimeError(f"{client_id} was refused: {client.connack}")
    return client


def _payload(number: int) -> bytes:
    return (POSITION % (number, "x" * (_PAYLOAD_BYTES - len(POSITION % (0, ""))))).encode()


@dataclass
class _Pair:
    publisher: Client
    subscriber: Client
    stream: bytes  # every PUBLISH, all of one size
    size: int
    sent: int = 0
    received: int = 0
    unread: bytearray = field(default_factory=bytearray)


_streams: dict[tuple[Workload, int], bytes] = {}


def _stream(work: Workload, index: int) -> bytes:
    if (work, index) not in _streams:
        label = {"content_type": "application/json"} if work.rule or work.is_labelled else {}
        packets = (
            Packet(Kind.PUBLISH, n + 1, 0, label, f"load/{index}/{n * work.fresh_topics:05}", _payload(n), work.qos)
            for n in range(work.messages)
        )
        _streams[work, index] = b"".join(encode(packet, work.version) for packet in packets)
    return _streams[work, index]


def _open(port: int, work: Workload, index: int) -> _Pair:
    publisher, subscriber = (connect(port, f"{role}-{index}", work.version, work.tls) for role in ("pub", "sub"))
    rules = {"user_properties": [("filter", work.rule)]} if work.rule else {}
    if subscriber.subscribe(f"load/{index}/+", qos=work.qos, **rules) != [work.qos]:
        raise RuntimeError("the subscription was refused")
    stream = _stream(work, index)
    for client in (publisher, subscriber):
        client.socket.settimeout(None)
    return _Pair(publisher, subscriber, stream, len(stream) // work.messages)


def _publish(pair: _Pair, work: Workload) -> None:
    upto = min(pair.received + work.window, work.messages)
    if upto > pair.sent:
        pair.publisher.socket.sendall(pair.stream[pair.sent * pair.size : upto * pair.size])
        pair.sent = upto


def _receive(pair: _Pair, work: Workload) -> int:
    data, size = pair.unread, pair.size - work.redacted
    data += pair.subscriber.socket.recv(1 << 18) or _fail("the server closed a subscriber's connection")
    count = len(data) // size
    if not count:
        return 0
    whole, number_end = count * size, pair.size - _PAYLOAD_BYTES + len('{"n":"00000000')
    expected = pair.stream[pair.received * pair.size : (pair.received + count) * pair.size]
    for column in range(number_end - 5, number_end):
        if data[column:whole:size] != expected[column :: pair.size]:
            _fail("a message was lost, repeated or out of order")
    if work.qos:
        packet_id = 5 + data[4]  # after a two-byte length and the topic
        acks = bytearray(b"\x40\x02\0\0" * count)
        acks[2::4], acks[3::4] = data[packet_id:whole:size], data[packet_id + 1 : whole : size]
        pair.subscriber.socket.sendall(acks)
    del data[:whole]
    pair.received += count
    return count


def _fail(reason: str) -> bytes:
    raise RuntimeError(reason)


def throughput(port: int, work: Workload) -> float:
    """Messages delivered each second."""
    pairs = [_open(port, work, index) for index in range(work.pairs)]
    by_descriptor = {
        client.socket.fileno(): (pair, client) for pair in pairs for client in (pair.publisher, pair.subscriber)
    }
    with select.epoll() as poller:
        for descriptor in by_descriptor:
            poller.register(descriptor, select.EPOLLIN)
        started, left = time.perf_counter(), work.messages * work.pairs
        for pair in pairs:
            _publish(pair, work)
        while left:
            for descriptor, _ in poller.poll(_STALL_SECONDS) or _fail("the traffic stalled"):
                pair, client = by_descriptor[descriptor]
                if client is pair.subscriber:
                    left -= _receive(pair, work)
                    _publish(pair, work)
                elif not client.socket.recv(1 << 18):
                    _fail("the server closed a publisher's connection")
        seconds = time.perf_counter() - started
    for _, client in by_descriptor.values():
        client.vanish()
    return work.messages * work.pairs / seconds


def delays(port: int, seconds: float, interval: float = 0.001) -> array:
    """Seconds from publishing to delivery at QoS 1, for messages sent one at a time, `interval` apart."""
    work = Workload(messages=min(round(seconds / interval), 65_535), window=1)
    pair, found = _open(port, work, 0), array("d")
    while pair.received < work.messages:
        started = time.perf_counter()
        _publish(pair, work)
        while not _receive(pair, work):
            pass
        found.append(time.perf_counter() - started)
        pair.publisher.socket.recv(1 << 10)
        time.sleep(max(interval - found[-1], 0))
    pair.publisher.vanish()
    pair.subscriber.vanish()
    return found


def median_delay(port: int) -> float:
    return statistics.median(delays(port, 1.0))


def pump(
    sender: socket.socket,
    receiver: socket.socket,
    frames: list[bytes],
    window: int,
    take: Callable[[bytes, int], tuple[list[int], bytes, bytes]],
) -> float:
    """Messages delivered each second, on any protocol. At most `window` of the frames are undelivered at a time.

    `take` gets what is unread and how many have come. It gives the whole messages' numbers, the answer, and the rest.
    """
    started, sent, received, unread = time.perf_counter(), 0, 0, b""
    while received < len(frames):
        if (upto := min(received + window, len(frames))) > sent:
            sender.sendall(b"".join(frames[sent:upto]))
            sent = upto
        for ready in select.select([sender, receiver], [], [], _PUMP_STALL_SECONDS)[0] or _fail("the traffic stalled"):
            data = ready.recv(1 << 18) or _fail("a connection was closed")
            if ready is receiver:
                found, answer, unread = take(unread + data, received)
                if found != list(range(len(frames))[received : received + len(found)]):
                    _fail("a message was lost, repeated or out of order")
                received += len(found)
                if answer:
                    receiver.sendall(answer)
    return len(frames) / (time.perf_counter() - started)
