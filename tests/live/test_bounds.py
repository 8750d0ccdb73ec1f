"""What a client can grow stops at its figure in docs/bounds.md. Some bounds are tested beside their feature."""

import contextlib
import logging
import os
import resource
import socket
import threading
import time

import pytest

from sluicegate.enforcement.rates import Rates
from sluicegate.identity import Client
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import HANDSHAKE_SECONDS
from sluicegate.resources.policies import RateLimit
from sluicegate.telemetry import logs
from support import codes, stomp
from support.engine import played
from support.gateway import supervised
from support.manifests import access_filter, messaging_policy
from support.mqtt import Kind, Packet, ScriptedBroker, answer_subscriptions
from support.mqtt_packets import varint
from support.processes import LOOPBACK, PATIENCE, eventually, free_port
from support.ways_in import listener, open_socket

KIB, MIB = 2**10, 2**20
RECEIVE_MAXIMUM_EXCEEDED = 0x93
OPEN = messaging_policy("open", "ok/*")


class Rig:
    """One gateway with a listener for each protocol. The tests play its brokers."""

    def __init__(self, folder, cleanup):
        self.broker = cleanup.enter_context(ScriptedBroker())
        self.gateway = cleanup.enter_context(supervised(folder, self.broker.port))
        self._stomp_broker = cleanup.enter_context(socket.create_server((LOOPBACK, free_port())))
        self._stomp_broker.settimeout(PATIENCE)
        self._cleanup = cleanup
        self.ports = {"MQTT": self.gateway.port, "STOMP": free_port(), "HTTP": free_port()}
        links = {"mqtt": {"port": self.broker.port}, "stomp": {"port": self._stomp_broker.getsockname()[1]}}
        self.gateway.start(
            OPEN,
            messaging_policy("queues", queue="*", actions=["Send", "Receive"]),
            listeners=[listener(protocol.lower(), protocol, port=port) for protocol, port in self.ports.items()],
            broker=links | {"flavor": "ActiveMQ"},
        )

    def mqtt(self, client_id="device", **options):
        client = self.gateway.dial()
        return client, self.broker.admit(client, client_id, **options)

    def stomp(self):
        """A client whose broker takes the login, and then all else in silence."""
        client = self._cleanup.enter_context(stomp.Client(open_socket(self.ports["STOMP"])))
        client.write("CONNECT", {"accept-version": "1.2", "host": "/"})
        link = self._cleanup.enter_context(stomp.Client(self._stomp_broker.accept()[0]))
        assert link.read().command == "CONNECT"
        link.write("CONNECTED", {"version": "1.2"})
        assert client.read().command == "CONNECTED"
        return client, link


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 1024), hard))
    with contextlib.ExitStack() as cleanup:
        yield Rig(tmp_path_factory.mktemp("bounds"), cleanup)


def is_closed_in_time(connection, opened):
    """Before the time limit of a handshake, which would close it too."""
    deadline = opened + 0.9 * HANDSHAKE_SECONDS
    connection.settimeout(max(deadline - time.monotonic(), 0.001))
    try:
        while connection.recv(4096):
            pass
    except ConnectionError:
        pass
    except TimeoutError:
        return False
    return time.monotonic() < deadline


# Before the login


def test_a_connect_that_is_too_large_is_refused_from_its_header(rig):
    opened = time.monotonic()
    with open_socket(rig.ports["MQTT"], header=b"\x10" + varint(512 * KIB)) as newcomer:
        assert is_closed_in_time(newcomer, opened)


UNFINISHED = {
    "MQTT": b"\x10" + varint(500 * KIB) + bytes(499 * KIB),
    "STOMP": b"CONNECT\n" + b"name:%s\n" % (b"x" * 9000) * 14,
    "HTTP": b"GET /topics/a HTTP/1.1\r\n" + b"name: %s\r\n" % (b"x" * 16_000) * 60,
}


@pytest.mark.parametrize("protocol", UNFINISHED)
def test_unfinished_logins_share_one_budget_of_memory(rig, protocol):
    resident, link = rig.mqtt()
    beginning, opened = UNFINISHED[protocol], time.monotonic()
    with contextlib.ExitStack() as cleanup:

        def newcomer():
            connection = cleanup.enter_context(open_socket(rig.ports[protocol]))
            with contextlib.suppress(ConnectionError):
                connection.sendall(beginning)
            return connection

        first = newcomer()
        resident.send(Packet(Kind.PINGREQ))
        link.expect(Kind.PINGREQ)  # By now the gateway has begun to read the first.
        for _ in range(66 * MIB // len(beginning)):
            newcomer()
        assert is_closed_in_time(first, opened)
        rig.mqtt("newcomer")
    resident.send(resident.publication("ok/a", "still here"))
    assert link.expect(Kind.PUBLISH).payload == b"still here"


def test_the_oldest_of_too_many_silent_connections_is_closed():
    connections, closed = Connections(), []

    class Silent:
        def shut_down(self):
            closed.append(self)
            connections.release(self)

    counted, *others = (Silent() for _ in range(1 + 10_002))
    connections.add(counted, None)
    connections.reserve(counted, 1)
    for other in others:
        connections.add(other, None)
    assert closed == others[:2]


# MQTT


def test_a_client_gets_no_more_aliases_however_many_the_broker_offers(rig):
    client, link = rig.mqtt(offering={"topic_alias_maximum": 60_000})
    assert client.connack.properties["topic_alias_maximum"] == 64
    client.send(client.publication("ok/a", topic_alias=64), client.publication("ok/b", topic_alias=65))
    assert client.disconnect_code() == codes.TOPIC_ALIAS_INVALID
    assert [packet.topic for packet in link.until_closed()] == ["ok/a"]


def test_too_many_user_properties_end_the_connection(rig):
    client, link = rig.mqtt()
    client.send(*(client.publication("ok/a", user_properties=[("k", "v")] * count) for count in (4096, 4097)))
    assert client.disconnect_code() == codes.QUOTA_EXCEEDED
    assert len(link.until_closed()) == 1


def test_the_text_of_all_filters_is_bounded_and_unsubscribing_frees_it(rig):
    client, link = rig.mqtt()
    *fitting, excess = (f"ok/{number}/".ljust(64_000, "x") for number in range(2 * MIB // 64_000 + 1))

    def subscribe(name):
        client.send_subscribe(name)
        answer_subscriptions(link, {name: 1})
        return client.expect(Kind.SUBACK).codes

    assert all(subscribe(name) == [1] for name in fitting)
    assert client.subscribe(excess) == [codes.QUOTA_EXCEEDED]
    client.send(Packet(Kind.UNSUBSCRIBE, 1, filters=fitting[:1]))
    link.send(Packet(Kind.UNSUBACK, link.expect(Kind.UNSUBSCRIBE).id, codes=[0]))
    assert subscribe(excess) == [1]


def test_pings_that_the_broker_leaves_unanswered_do_not_pile_up(rig):
    client, link = rig.mqtt()
    client.send(*[Packet(Kind.PINGREQ)] * 100, client.publication("ok/end", qos=0))
    link.expect(Kind.PUBLISH)
    assert len(link.unread) == 64
    for _ in range(100 - 64):
        client.expect(Kind.PINGRESP)


def test_refusals_do_not_pile_up_behind_a_message_that_the_broker_never_answers(monkeypatch):
    monkeypatch.setattr("sluicegate.protocols.mqtt.flow.MOST_HELD_BYTES", 16 * KIB)  # The real figure takes seconds.
    game = played(OPEN).connect()
    game.client_sends(Packet(Kind.PUBLISH, 1, topic="ok/a", qos=1))
    for _ in range(50):
        game.client_sends(*[Packet(Kind.PUBLISH, 2, topic="denied", qos=1)] * 100)
        if game.client.closed:
            break
    assert [(packet.kind, packet.code) for packet in game.client.take()] == [
        (Kind.DISCONNECT, RECEIVE_MAXIMUM_EXCEEDED)
    ]


@pytest.mark.parametrize(("sender", "most_letters"), [("client", 1), ("broker", 50)])
def test_dead_letters_that_the_broker_is_slow_to_take_hold_their_source_back(sender, most_letters):
    letters = access_filter("letters", "Contains", "keep", onReject="DeadLetter")
    game = played(messaging_policy("p", "t", filters=["letters"]), letters, deadLetter={"topic": "dead"}).connect()
    transport, send = getattr(game, sender), getattr(game, f"{sender}_sends")
    for _ in range(60):
        if not transport.paused:
            send(Packet(Kind.PUBLISH, topic="t", payload=bytes(10_000)))
    assert transport.paused and len(game.host.letters) == most_letters


# STOMP


@pytest.mark.parametrize(
    ("command", "name", "most"), [("SUBSCRIBE", "id", 1000), ("BEGIN", "transaction", 256)], ids=["SUBSCRIBE", "BEGIN"]
)
def test_a_stomp_connection_has_only_so_many_open(rig, command, name, most):
    client, link = rig.stomp()
    frames = (stomp.encode(command, {name: number, "destination": "/queue/q"}) for number in range(most + 1))
    client.socket.sendall(b"".join(frames))
    passed = 0
    while frame := link.read():
        passed += frame.command == command
        if "receipt" in frame.headers:
            link.write("RECEIPT", {"receipt-id": frame.headers["receipt"]})
    assert passed == most
    assert f"at most {most}" in client.read().text


@pytest.mark.parametrize(
    ("headers", "complaint"),
    [
        ({f"h{number}": "v" for number in range(256)}, "more than 256 headers"),
        ({"h": "v" * 10_000}, "longer than 10000 bytes"),
        ({f"h{number}": "v" * 9000 for number in range(15)}, "larger than 131072 bytes"),
    ],
    ids=["count", "line", "head"],
)
def test_stomp_headers_are_bounded(rig, headers, complaint):
    client, link = rig.stomp()
    client.write("SEND", {"destination": "/queue/q"} | headers)
    assert complaint in client.read().text
    assert link.read() is None


# The admin port, the log and rates


def test_stalled_connections_to_the_admin_port_are_few_and_keep_no_probe_out(rig):
    opened = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        stalled = [cleanup.enter_context(open_socket(rig.gateway.admin_port, header=b"GET /")) for _ in range(40)]
        assert rig.gateway.get("/healthz")[0] == 200
        assert all(is_closed_in_time(connection, opened) for connection in stalled[: 40 - 31])
        stalled[-1].sendall(b"healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled[-1].recv(4096).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("headers", [b"h: " + b"v" * 8200 + b"\r\n", b"h: v\r\n" * 129], ids=["length", "count"])
def test_the_admin_port_refuses_a_large_head(rig, headers):
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % headers
    with open_socket(rig.gateway.admin_port, header=request) as connection:
        assert connection.recv(4096).split()[1] == b"400"


def test_a_log_that_nobody_reads_drops_lines_and_blocks_nothing(monkeypatch):
    def stalled(_descriptor, data):
        reading.wait(PATIENCE)
        lines.append(data)
        return len(data)

    reading, lines = threading.Event(), []
    monkeypatch.setattr(logs, "write_some", stalled)
    with open(os.devnull, "w") as stream:
        handler = logs._LineHandler(stream, logs.Settings("info", is_plain=False))
        for _ in range(10_500):
            handler.emit(logging.makeLogRecord({"msg": "refused", "levelname": "WARNING"}))
        reading.set()
        eventually(lambda: len(lines) >= 10_000, "the lines that waited")
        handler.close()
    assert len(lines) <= 10_001


def test_the_rate_bucket_that_was_unused_for_longest_is_forgotten():
    rates, limit = Rates(clock=lambda: 0), RateLimit(messages=1)
    idle, busy = Client("idle"), Client("busy")
    assert not rates.take("p", limit, idle) and not rates.take("p", limit, busy)
    for number in range(200_000 - 1):
        rates.take(str(number), limit, busy)
    assert rates.take("p", limit, busy) and not rates.take("p", limit, idle)
