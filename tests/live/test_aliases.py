"""A topic alias is only a short way to write a topic: one table for each connection and direction."""

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, Kind, Packet

OPEN = messaging_policy("open", "open/*", filters=["short"])
SHORT = access_filter("short", "ContentLength", "5")


def test_an_alias_is_judged_as_the_topic_that_it_stands_for(gateway, observer):
    gateway.start(OPEN, SHORT)
    client, neighbour = gateway.client("d1"), gateway.client("d2")
    steps = [
        (client, "open/a", "1", codes.SUCCESS),
        (client, "", "2", codes.SUCCESS),
        (neighbour, "open/n", "3", codes.SUCCESS),
        (client, "closed", "4", codes.NOT_AUTHORIZED),
        (client, "", "5", codes.NOT_AUTHORIZED),
        (client, "open/b", "too long", codes.PAYLOAD_INVALID),
        (client, "", "6", codes.SUCCESS),  # The broker has never seen this alias being set.
        (neighbour, "", "7", codes.SUCCESS),
    ]
    for sender, topic, content, code in steps:
        assert sender.publish(topic, content, topic_alias=1) == code, content
    client.publish("open/a", MARKER)
    arrived = [(message.topic, int(message.payload)) for message in observer.messages_before()]
    assert arrived == [("open/a", 1), ("open/a", 2), ("open/n", 3), ("open/b", 6), ("open/n", 7)]


def test_an_alias_ends_with_its_connection(gateway):
    gateway.start(OPEN, SHORT)
    client = gateway.client("d1", clean=False, session_expiry=600)
    client.publish("open/a", topic_alias=1)
    client.disconnect()
    client = gateway.client("d1", clean=False)
    client.send(client.publication("", topic_alias=1))
    assert client.disconnect_code() == codes.PROTOCOL_ERROR


def test_an_alias_out_of_range_ends_the_connection(gateway):
    gateway.start(OPEN, SHORT)
    greatest = gateway.client("probe").connack.properties["topic_alias_maximum"]
    assert gateway.client("d1").publish("open/a", topic_alias=greatest) == codes.SUCCESS
    for alias in (0, greatest + 1):
        client = gateway.client("d1")
        client.send(client.publication("open/a", topic_alias=alias))
        assert client.disconnect_code() in {codes.TOPIC_ALIAS_INVALID, codes.PROTOCOL_ERROR}


def test_an_alias_is_judged_anew_after_a_reload(gateway):
    gateway.start(OPEN, SHORT)
    client = gateway.client("d1")
    assert client.publish("open/a", topic_alias=1) == codes.SUCCESS
    gateway.reload(messaging_policy("open", "open/b"))
    assert client.publish("", topic_alias=1) == codes.NOT_AUTHORIZED


def test_the_broker_is_offered_no_aliases_that_could_hide_a_topic(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN, SHORT)
    client = scripted_gateway.dial()
    client.send_connect("d1", topic_alias_maximum=10)
    link = scripted_broker.accept()
    assert not link.expect(Kind.CONNECT).properties.get("topic_alias_maximum")

    link.send(Packet(Kind.CONNACK))
    client.expect(Kind.CONNACK)
    link.send(Packet(Kind.PUBLISH, payload=b"secret", properties={"topic_alias": 1}))
    assert Kind.PUBLISH not in [packet.kind for packet in client.until_closed()]
