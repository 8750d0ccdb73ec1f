"""A packet that breaks the protocol ends its own connection, and nothing else."""

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, V5, V311, Kind, Packet, Will
from support.mqtt_packets import frame, sized

ANY_VERSION = {
    "reserved packet type": frame(0x00),
    "length of five bytes": b"\x30\xff\xff\xff\xff\x01",
    "second CONNECT": Packet(Kind.CONNECT, client_id="again"),
    "CONNACK from a client": Packet(Kind.CONNACK),
    "SUBACK from a client": Packet(Kind.SUBACK, 1, codes=[0]),
    "PINGREQ with a body": frame(0xC0, b"\x00"),
    "PINGREQ with flags": frame(0xC1),
    "QoS 3": Packet(Kind.PUBLISH, 1, topic="t", qos=3),
    "QoS 1 with identifier 0": Packet(Kind.PUBLISH, 0, topic="t", qos=1),
    "QoS 1 without an identifier": frame(0x32, sized("t")),
    "PUBLISH without a body": frame(0x30),
    "topic longer than its packet": frame(0x30, b"\x00\x09t\x00"),
    "empty topic": Packet(Kind.PUBLISH),
    "wildcard in a topic": Packet(Kind.PUBLISH, topic="t/+"),
    "NUL in a topic": Packet(Kind.PUBLISH, topic="t\x00x"),
    "topic that is not UTF-8": Packet(Kind.PUBLISH, topic=b"t\xc0\xaf"),
    "surrogate in a topic": Packet(Kind.PUBLISH, topic=b"t\xed\xa0\x80"),
    "short PUBACK": frame(0x40, b"\x01"),
    "PUBREL without its flags": frame(0x60, b"\x00\x01"),
    "SUBSCRIBE without its flags": frame(0x80, b"\x00\x01\x00\x00\x01t\x00"),
    "SUBSCRIBE without a filter": Packet(Kind.SUBSCRIBE, 1),
    "SUBSCRIBE at QoS 3": Packet(Kind.SUBSCRIBE, 1, filters=[("t", 3)]),
    "SUBSCRIBE with reserved options": Packet(Kind.SUBSCRIBE, 1, filters=[("t", 0xC0)]),
    "UNSUBSCRIBE without a filter": Packet(Kind.UNSUBSCRIBE, 1),
}
ONLY_MQTT_5 = {
    "properties longer than their packet": frame(0x30, sized("t") + b"\x09\x01"),
    "unknown property": frame(0x30, sized("t") + b"\x02\x7f\x00"),
    "truncated property": frame(0x30, sized("t") + b"\x03\x03\x00\x09" + b"some content"),
    "two content types": frame(0x30, sized("t") + b"\x08" + (b"\x03" + sized("a")) * 2),
    "two aliases": frame(0x30, sized("t") + b"\x06\x23\x00\x01\x23\x00\x02"),
}
ONLY_MQTT_3 = {
    "AUTH": frame(0xF0),
    "options of MQTT 5": Packet(Kind.SUBSCRIBE, 1, filters=[("t", 0x04)]),
}
AS_FIRST_PACKET = {
    "HTTP": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" + b" " * 100,
    "TLS": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
    "PUBLISH": Packet(Kind.PUBLISH, topic="t"),
    "empty CONNECT": frame(0x10),
    "another protocol's name": frame(0x10, sized("AMQP") + b"\x04\x02\x00\x00" + sized("c")),
    "reserved flag": frame(0x10, sized("MQTT") + b"\x04\x03\x00\x00" + sized("c")),
    "promised will missing": frame(0x10, sized("MQTT") + b"\x04\x06\x00\x00" + sized("c")),
    "bytes left over": frame(0x10, sized("MQTT") + b"\x04\x02\x00\x00" + sized("c") + b"more"),
    "ID that is not UTF-8": Packet(Kind.CONNECT, client_id=b"\xff"),
    "will at QoS 3": Packet(Kind.CONNECT, client_id="c", will=Will("t", qos=3)),
    "wildcard in a will": Packet(Kind.CONNECT, client_id="c", will=Will("t/#")),
    "CONNECT of 200 MB": b"\x10\xff\xff\xff\x5f",
}
CASES = [
    pytest.param(version, packet, id=f"{name} (level {version})")
    for version, own in ((V5, ONLY_MQTT_5), (V311, ONLY_MQTT_3))
    for name, packet in (ANY_VERSION | own).items()
]


@pytest.fixture(scope="module")
def shared_gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("malformed")
    with Mosquitto(folder) as broker, supervised(folder, broker.start().port) as gateway:
        yield gateway.start(messaging_policy("open", "*"))


@pytest.fixture
def gateway(shared_gateway):
    """Afterwards, a bystander must still be served, and must have been sent nothing."""
    with shared_gateway.subscriber("bystander", "#") as bystander:
        yield shared_gateway
        bystander.publish("t", MARKER)
        assert bystander.payloads_before() == []
    assert "Traceback" not in shared_gateway.output()


@pytest.mark.parametrize(("version", "packet"), CASES)
def test_after_connecting(gateway, version, packet):
    client = gateway.client("faulty", version)
    client.send(packet, client.publication("t", "sent after the fault"))
    topic_name_invalid = 0x90
    explanations = {codes.MALFORMED_PACKET, codes.PROTOCOL_ERROR, topic_name_invalid} if version == V5 else {None}
    assert client.disconnect_code() in explanations


@pytest.mark.parametrize("packet", AS_FIRST_PACKET.values(), ids=AS_FIRST_PACKET)
def test_instead_of_connecting(gateway, packet):
    client = gateway.dial(V311)
    client.send(packet)
    assert all(answer.kind is Kind.CONNACK and answer.code for answer in client.until_closed())


@pytest.mark.parametrize("name", ["t/#/more", "t#", "t+/x", ""])
def test_a_misspelt_filter_is_never_granted(gateway, name):
    client = gateway.client("faulty")
    client.send_subscribe(name)
    answer = client.expect(Kind.SUBACK, Kind.DISCONNECT)
    assert min(answer.codes or [answer.code]) >= codes.UNSPECIFIED_ERROR


def test_a_malformed_packet_from_the_broker_ends_only_that_link(scripted_gateway, scripted_broker):
    scripted_gateway.start(messaging_policy("open", "*"))
    bystander = scripted_gateway.dial()
    sound_link = scripted_broker.admit(bystander, "bystander")
    for fault in ("reserved packet type", "length of five bytes", "QoS 3", "topic longer than its packet"):
        client = scripted_gateway.dial()
        scripted_broker.admit(client).send(ANY_VERSION[fault])
        assert {packet.kind for packet in client.until_closed()} <= {Kind.DISCONNECT}, fault
    sound_link.send(Packet(Kind.PUBLISH, topic="t", payload=b"still here"))
    assert bystander.receive().payload == b"still here"
