"""A broker that speaks only MQTT 3.1.1."""

import pytest

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V31, V311, Kind, Packet, Will

RESOURCES = (
    messaging_policy("open", "open/*", except_=["open/secret"], filters=["short"]),
    access_filter("short", "ContentLength", "5"),
)


def start(gateway):
    return gateway.start(
        *RESOURCES, broker={"flavor": "Generic", "mqtt": {"port": gateway.broker_port, "version": "3.1.1"}}
    )


def test_the_link_speaks_3_1_1_and_new_clients_are_refused(scripted_gateway, scripted_broker):
    start(scripted_gateway)
    assert scripted_gateway.dial().connect("new").code == codes.UNSUPPORTED_VERSION
    for version in (V311, V31):
        client = scripted_gateway.dial(version)
        client.send_connect("old", clean=False, keep_alive=30, user="ana", password="pw")
        link = scripted_broker.accept()
        login = {"client_id": "old", "clean": False, "keep_alive": 30, "user": "ana", "password": b"pw"}
        assert link.expect() == Packet(Kind.CONNECT, version=V311, **login)
        link.send(Packet(Kind.CONNACK, code=4))
        assert client.expect(Kind.CONNACK).code == 4


@pytest.mark.parametrize("version", [V311, V31])
def test_policies_and_filters_hold_in_both_directions(gateway, source, version):
    start(gateway)
    reader = gateway.subscriber("reader", "open/#", "open/+", version=version, qos=2)
    writer = gateway.client("writer", version, will=Will("open/gone", MARKER, qos=2))
    for qos in (0, 1, 2):
        for sender in (writer, source):
            for topic, content in (("open/secret", "x"), ("open/a", "too long"), ("open/a", "fine")):
                sender.publish(topic, content, qos)
            message = reader.receive()
            assert (message.payload, message.qos) == (b"fine", qos)
    writer.vanish()
    assert reader.payloads_before() == []
    assert gateway.outcomes("deliver") == {"forwarded": 7, "denied": 3, "filtered": 3}


def test_a_denied_filter_keeps_its_place_in_the_answer(gateway):
    start(gateway)
    assert gateway.client("reader", V311).subscribe("open/a", "closed", "open/b") == [1, codes.UNSPECIFIED_ERROR, 1]
