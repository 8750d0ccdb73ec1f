"""A client that is allowed everything sees the broker's own behaviour.

Generated sessions are played directly against one Mosquitto, and through a gateway against another. Every packet that
any client is sent must be the same, but for what `comparable` leaves out. Set INVISIBILITY_SEEDS for a longer run.
"""

import contextlib
import os
from dataclasses import replace
from itertools import product

import pytest

from support.gateway import supervised
from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, V5, V311, Kind
from support.mqtt_scenarios import Player, scenario

SEEDS = range(int(os.environ.get("INVISIBILITY_SEEDS", 8)))
STEPS = 80
TOPICS = messaging_policy("topics", "*")
GROUPS = messaging_policy("groups", actions=["Control", "Receive"], subscription="*")


def comparable(packets, version):
    """What one client was sent, without the deliberate differences. docs/mqtt.md tells users of the same ones."""
    packets = [_comparable_packet(packet, version) for packet in packets]
    # Where a QoS 2 handshake falls among other packets is a matter of timing, with or without a gateway.
    handshakes = [packet for packet in packets if packet.kind in (Kind.PUBREL, Kind.PUBCOMP)]
    rest = [packet for packet in packets if packet not in handshakes]
    # The broker is offered a wider window than the client's, and the gateway keeps its order: so a QoS 0 message does
    # not overtake those that wait for the window. Both kinds keep their places among themselves.
    at_most_once = [packet for packet in rest if packet.kind is Kind.PUBLISH and not packet.qos]
    return [packet for packet in rest if packet not in at_most_once], at_most_once, handshakes


def _comparable_packet(packet, version):
    properties = dict(packet.properties)
    if packet.kind is Kind.CONNACK:
        properties.pop("maximum_packet_size", None)  # the gateway announces `limits.maxMessageSize`
    if "message_expiry" in properties:
        properties["message_expiry"] = round(properties["message_expiry"], -3)  # the two runs are not simultaneous
    # For overlapping filters the broker numbers a copy each, and an MQTT 3 client is sent only one of them.
    renumbered = version != V5 and packet.kind in (Kind.PUBLISH, Kind.PUBREL)
    return replace(packet, properties=properties, id=0 if renumbered else packet.id)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invisibility")
    with (
        Mosquitto(folder / "direct") as direct,
        Mosquitto(folder / "guarded") as guarded,
        supervised(folder / "gateway", guarded.port) as gateway,
    ):
        yield direct.start(), guarded.start(), gateway.start(TOPICS, GROUPS)


def compare(rig, seed):
    """Returns every packet that was compared."""
    direct, guarded, gateway = rig
    compared = []
    with contextlib.closing(Player(direct, direct)) as plain, contextlib.closing(Player(gateway, guarded)) as through:
        for number, step in enumerate(scenario(seed, STEPS)):
            expected, seen = plain.play(step), through.play(step)
            for reader, packets in expected.items():
                where = f"seed {seed}, step {number}, {step}: {reader} sees a difference"
                assert comparable(seen[reader], reader.version) == comparable(packets, reader.version), where
                compared += packets
    return compared


def test_generated_sessions_look_the_same(rig):
    packets = [packet for seed in SEEDS for packet in compare(rig, seed)]
    deliveries = [packet for packet in packets if packet.kind is Kind.PUBLISH]
    assert {(packet.qos, packet.retain) for packet in deliveries} == set(product(range(3), (False, True)))
    assert any(packet.dup for packet in deliveries)
    assert any(packet.payload == b"will" for packet in deliveries)
    assert any("subscription_ids" in packet.properties for packet in deliveries)
    assert any(packet.session_present for packet in packets)


@pytest.mark.parametrize("levels", [(0, 2), (2, 0), (1, 2), (2, 1)])
def test_overlapping_filters_at_unlike_qos_bring_an_old_client_one_copy_at_the_highest(rig, levels):
    """Directly, Mosquitto sends one copy too, but at the QoS of whichever filter it finds first."""
    _, guarded, gateway = rig
    reader, source = gateway.subscriber("overlap", "marker", version=V311), guarded.client("source")
    for name, qos in zip(("o/#", "o/+"), levels, strict=True):
        assert reader.subscribe(name, qos=qos) == [qos]
    for qos in (0, 1, 2, 2):
        source.publish("o/a", "the same", qos)
    source.publish("marker", MARKER)
    assert [message.qos for message in reader.messages_before()] == [0, 1, 2, 2]


@pytest.mark.parametrize(
    ("seed", "meddling"), [(-1001, {"except_": ["*/a/b"]}), (-1002, {"maxMessagesTimeToLive": "1h"})]
)
def test_a_gateway_that_meddles_is_noticed(rig, seed, meddling):
    gateway = rig[-1]
    gateway.reload(messaging_policy("topics", "*", **meddling), GROUPS)
    try:
        with pytest.raises(AssertionError, match="sees a difference"):
            compare(rig, seed)
    finally:
        gateway.reload(TOPICS, GROUPS)
