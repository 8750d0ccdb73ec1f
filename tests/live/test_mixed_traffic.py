"""Seeded streams of allowed, denied and filtered messages at every QoS, with both windows kept full."""

import random

import pytest

from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V311, Kind, Packet
from support.rules import as_prefix

RESOURCES = (
    messaging_policy("plain", "t/plain"),
    messaging_policy("rest", "t/*", except_=["t/denied"], filters=["clean"]),
    access_filter("clean", "Contains", "dirty", negate=True),
)
KINDS = [("t/plain", "dirty"), ("t/checked", "clean"), ("t/checked", "dirty"), ("t/denied", "clean")]
PASSING = KINDS[:2]


def stream(client, seed):
    """Publications, and the contents of those that the policies let through, by QoS."""
    choice, packets, passing = random.Random(seed).choice, [], {0: [], 1: [], 2: []}
    for number in range(1500):
        (topic, word), qos = choice(KINDS), choice([0, 1, 1, 2])
        packets.append(client.publication(topic, f"{word} {number}".ljust(choice([1, 120, 3000])), qos))
        if (topic, word) in PASSING:
            passing[qos].append(packets[-1].payload)
    return packets, passing


def send_all(client, packets, window=15):
    """Sends in bursts, and checks that every answer comes in its turn."""
    for start in range(0, len(packets), window):
        burst = packets[start : start + window]
        client.send(*burst)
        for packet in burst:
            if packet.qos:
                answer = client.expect(Kind.PUBACK if packet.qos == 1 else Kind.PUBREC)
                assert answer.id == packet.id
                if packet.qos == 2 and answer.code < 0x80:
                    client.send(Packet(Kind.PUBREL, packet.id))
                    assert client.expect(Kind.PUBCOMP).id == packet.id


def by_qos(reader, sender):
    """What `reader` gets. MQTT keeps order only within a QoS, so each has a marker of its own."""
    for qos in (0, 1, 2):
        sender.publish("t/plain", MARKER, qos)
    received = {0: [], 1: [], 2: []}
    for _ in received:
        for message in reader.messages_before():
            received[message.qos].append(message.payload)
    return received


@pytest.mark.parametrize("version", [V5, V311])
def test_on_the_way_in(gateway, observer, version):
    writer = gateway.start(*RESOURCES).client("writer", version)
    packets, passing = stream(writer, seed=version)
    send_all(writer, packets)
    assert by_qos(observer, writer) == passing
    assert sum(gateway.outcomes("publish").values()) == len(packets) + 3


@pytest.mark.parametrize("version", [V5, V311])
def test_on_the_way_out(gateway, source, version):
    gateway.start(*RESOURCES)
    narrow = {"receive_maximum": 7} if version == V5 else {}
    readers = [
        gateway.subscriber("bare", "t/#", version=version, qos=2, **narrow),
        gateway.subscriber("ruled", as_prefix("t/#", "!Contains:absent"), "t/idle", version=version, qos=2),
    ]
    packets, passing = stream(source, seed=version)
    send_all(source, packets)
    assert by_qos(readers[0], source) == passing
    assert by_qos(readers[1], source) == passing
