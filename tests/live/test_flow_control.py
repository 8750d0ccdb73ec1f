"""Windows are respected, and a side that stops reading slows the other down instead of filling the gateway."""

import select
import socket

import pytest

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V311, Kind, Packet
from support.mqtt_packets import encode
from support.processes import PATIENCE

OPEN = messaging_policy("open", "*")
FAR_MORE_THAN_ANY_BUFFER = 256 * 2**20


def test_a_subscribers_window_is_respected(gateway, source):
    gateway.start(OPEN)
    reader = gateway.subscriber("reader", "t", receive_maximum=2)
    for number in range(6):
        source.publish("t", str(number))
    for expected in ([b"0", b"1"], [b"2", b"3"], [b"4", b"5"]):
        window = [reader.expect(Kind.PUBLISH) for _ in expected]
        assert [message.payload for message in window] == expected
        reader.unsubscribe("a round trip to the broker")
        assert reader.unread == []
        for message in window:
            reader.acknowledge(message)


def test_a_new_client_learns_the_brokers_limits(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN)
    limits = {"receive_maximum": 3, "maximum_qos": 1, "retain_available": 0, "maximum_packet_size": 5000}
    client = scripted_gateway.dial()
    scripted_broker.admit(client, offering=limits)
    assert limits.items() <= client.connack.properties.items()


def test_the_brokers_window_is_respected_for_an_old_client(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN)
    client = scripted_gateway.dial(V311)
    link = scripted_broker.admit(client, offering={"receive_maximum": 2})
    sent = [client.publication("t", str(number)) for number in range(6)]
    client.send(*sent)
    for first in (0, 2, 4):
        window = [link.expect(Kind.PUBLISH) for _ in range(2)]
        assert [int(packet.payload) for packet in window] == [first, first + 1]
        # The client's own acknowledgements must not be stuck behind the publishes that wait.
        link.send(Packet(Kind.PUBLISH, 100 + first, topic="t", qos=1))
        client.receive()
        assert link.expect().kind is Kind.PUBACK
        link.send(*(Packet(Kind.PUBACK, packet.id) for packet in window))
    assert [client.expect(Kind.PUBACK).id for _ in sent] == [packet.id for packet in sent]


def test_an_old_client_may_flood_a_broker_with_a_small_window(gateway, broker):
    broker.start(max_inflight_messages=2)
    gateway.start(OPEN)
    reader = broker.subscriber("reader", "t", qos=0)
    client = gateway.client("old", V311)
    sent = [client.publication("t", str(number), qos=2) for number in range(300)]
    client.send(*sent)
    for packet in sent:
        assert client.expect(Kind.PUBREC).id == packet.id
        client.send(Packet(Kind.PUBREL, packet.id))
    assert [int(reader.receive().payload) for _ in sent] == list(range(300))


def test_an_old_client_may_use_qos_2_on_a_broker_without_it(gateway, broker):
    broker.start(max_qos=1)
    gateway.start(OPEN)
    reader = broker.subscriber("reader", "t")
    client = gateway.client("old", V311)
    assert client.publish("t", "kept", qos=2) == codes.SUCCESS
    client.publish("t", MARKER)
    assert reader.payloads_before() == [b"kept"]


def fill(sender):
    """Sends numbered messages until the socket takes no more. Returns how many began, and what is left of the last."""
    sender.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
    count, rest, total = 0, b"", 0
    while select.select([], [sender.socket], [], 0.5)[1]:
        if not rest:
            rest = encode(Packet(Kind.PUBLISH, topic="t", payload=b"%-60000d" % count), sender.version)
            count += 1
        taken = sender.socket.send(rest)
        rest, total = rest[taken:], total + taken
        assert total < FAR_MORE_THAN_ANY_BUFFER, "the gateway goes on reading, though the other side does not"
    return count, rest


@pytest.mark.parametrize("version", [V5, V311])
@pytest.mark.parametrize("stalled", ["client", "broker"])
def test_a_stalled_reader_holds_the_sender_back_and_loses_nothing(scripted_gateway, scripted_broker, version, stalled):
    scripted_gateway.start(OPEN)
    client = scripted_gateway.dial(version)
    link = scripted_broker.admit(client)
    sender, receiver = (link, client) if stalled == "client" else (client, link)
    count, rest = fill(sender)
    scripted_broker.admit(scripted_gateway.dial(), "bystander")

    assert [int(receiver.expect(Kind.PUBLISH).payload) for _ in range(count - 1)] == list(range(count - 1))
    assert select.select([], [sender.socket], [], PATIENCE)[1]
    sender.send(rest)
    assert int(receiver.expect(Kind.PUBLISH).payload) == count - 1


def test_a_client_that_never_reads_its_refusals_is_held_back(gateway):
    client = gateway.start(messaging_policy("some", "allowed")).client("deaf")
    many_denials = encode(Packet(Kind.SUBSCRIBE, 1, filters=[("denied", 0)]), V5) * 1000
    for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        client.socket.setsockopt(socket.SOL_SOCKET, buffer, 65_536)
    client.socket.settimeout(2)
    with pytest.raises(TimeoutError):
        for _ in range(FAR_MORE_THAN_ANY_BUFFER // len(many_denials)):
            client.send(many_denials)
    gateway.client("bystander").ping()
