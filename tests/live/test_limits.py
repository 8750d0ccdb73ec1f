"""A policy's limits where they meet what only MQTT has: QoS 0, wills, and the session expiry of its packets."""

import pytest

from support import codes
from support.manifests import connection_policy, messaging_policy
from support.mqtt import MARKER, V5, V311, Kind, Packet, Will, durable
from support.processes import eventually

MARKED = messaging_policy("marker", "marker")


@pytest.mark.parametrize(("behavior", "kept"), [("RejectNewMessages", b"123"), ("DiscardOldMessages", b"789")])
def test_max_messages_bounds_what_waits_at_qos_0_behind_a_full_window(gateway, source, behavior, kept):
    gateway.start(messaging_policy("slow", "t", maxMessages=3, maxMessagesBehavior=behavior), MARKED)
    reader = gateway.subscriber("reader", "t", "marker", receive_maximum=1)
    for content in ("in flight", "waiting"):
        source.publish("marker", content)
    for content in "123456789":
        source.publish("t", content, qos=0)
    eventually(lambda: gateway.outcomes("deliver").get("discarded") == 6, "six discards")
    source.publish("marker", MARKER)
    assert b"".join(reader.payloads_before()[2:]) == kept


def test_expiry_is_capped_for_messages_and_wills_from_the_reload_on(gateway, broker):
    gateway.start(messaging_policy("p", "capped"))
    reader, old = broker.subscriber("reader", "capped"), gateway.client("old", V311)
    old.publish("capped")
    assert "message_expiry" not in reader.receive().properties
    gateway.reload(messaging_policy("p", "capped", maxMessagesTimeToLive="10m"))
    new = gateway.client("new", will=Will("capped"))
    old.publish("capped")
    new.publish("capped", message_expiry=3600)
    new.publish("capped", message_expiry=100)
    new.vanish()
    expiries = [reader.receive().properties["message_expiry"] for _ in range(4)]
    assert expiries == pytest.approx([600, 600, 100, 600], abs=20)


def test_a_durable_session_can_be_forbidden(gateway, version):
    gateway.start(connection_policy(allowDurable=False))
    assert gateway.dial(version).connect("guest", **durable(version)).code == codes.in_connack(
        codes.NOT_AUTHORIZED, version
    )
    assert gateway.dial(version).connect("guest").code == 0


def test_a_disconnect_cannot_lengthen_a_session(scripted_gateway, scripted_broker):
    scripted_gateway.start(connection_policy(maxSessionExpiry="1m"))
    client = scripted_gateway.dial()
    link = scripted_broker.admit(client, **durable(V5))
    assert client.connack.properties["session_expiry"] == 60
    client.send(Packet(Kind.DISCONNECT, properties={"session_expiry": 86_400}))
    assert link.expect(Kind.DISCONNECT).properties["session_expiry"] == 60

    client = scripted_gateway.dial()
    link = scripted_broker.admit(client)
    client.send(Packet(Kind.DISCONNECT, properties={"session_expiry": 86_400}))
    assert client.disconnect_code() == codes.PROTOCOL_ERROR
    assert not any(packet.properties.get("session_expiry") for packet in link.until_closed())
