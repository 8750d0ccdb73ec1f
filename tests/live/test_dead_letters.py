"""What a filter turns away can be kept, and is acknowledged only once the broker has the copy."""

import pytest

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import V5, V311, Kind, Packet, durable

JSON = "application/json"
ORDERS = messaging_policy("orders", "*", filters=["has-id"])
SETTINGS = {"deadLetter": {"topic": "dead"}, "topics": [{"topic": "orders", "contentType": JSON}]}


def has_id(**spec):
    return access_filter("has-id", "JSONSchema", '{"required": ["id"]}', **{"onReject": "DeadLetter"} | spec)


def notes(letter):
    return {name.removeprefix("sluicegate-"): value for name, value in letter.properties["user_properties"]}


def test_a_rejected_publish_is_copied_with_its_circumstances(gateway, observer, version):
    client = gateway.start(ORDERS, has_id(), **SETTINGS).client("till", version)
    for qos in (0, 1, 2):
        code = client.publish("orders", b'{"qos": %d}' % qos, qos, retain=True)
        assert code == (codes.in_puback(codes.PAYLOAD_INVALID, version) if qos else 0)
        letter = observer.receive()
        assert (letter.topic, letter.payload) == ("dead", b'{"qos": %d}' % qos)
        expected = {"destination": "orders", "filter": "has-id", "stage": "Publish", "client-id": "till"}
        assert expected.items() <= notes(letter).items()
        assert notes(letter)["reason"]
    assert gateway.outcomes("publish") == {"filtered": 3}


def test_a_publisher_cannot_forge_the_notes(gateway, observer):
    client = gateway.start(ORDERS, has_id(), **SETTINGS).client("till")
    client.publish("orders", "{}", user_properties=[("sluicegate-client-id", "somebody else")])
    claimed = [value for name, value in observer.receive().properties["user_properties"] if name.endswith("client-id")]
    assert claimed == ["till"]


def test_the_copy_is_published_under_the_gateways_own_login(gateway, broker):
    acl = "user till\ntopic write orders\nuser gateway\ntopic readwrite dead\n"
    broker.start(users={"till": "a", "gateway": "b"}, acl=acl)
    gateway.add_secret("login", username="gateway", password="b")
    link = {"mqtt": {"port": broker.port}, "credentialsSecretName": "login"}
    gateway.start(ORDERS, has_id(), broker=link, **SETTINGS)
    undertaker = broker.subscriber("undertaker", "dead", user="gateway", password="b")
    assert gateway.client("till", user="till", password="a").publish("orders", "{}") == codes.PAYLOAD_INVALID
    assert undertaker.receive().payload == b"{}"


@pytest.mark.parametrize("version", [V5, V311])
def test_when_the_broker_refuses_the_copy_nothing_is_acknowledged(gateway, broker, version):
    broker.start(acl="topic readwrite orders\n")
    gateway.start(ORDERS, has_id(), **SETTINGS)
    client = gateway.client("till", version)
    client.send(client.publication("orders", "{}"))
    assert {packet.kind for packet in client.until_closed()} <= {Kind.DISCONNECT}

    reader = gateway.subscriber("reader", "orders", version=version, **durable(version))
    broker.client("source").publish("orders", "{}")
    assert {packet.kind for packet in reader.until_closed()} <= {Kind.DISCONNECT}
    assert broker.client("reader", clean=False).receive().payload == b"{}"


def test_the_acknowledgement_waits_for_the_copy_and_later_ones_wait_behind_it(scripted_gateway, scripted_broker):
    client = scripted_gateway.start(ORDERS, has_id(), **SETTINGS).dial()
    link = scripted_broker.admit(client)
    rejected, accepted = client.publication("orders", "{}"), client.publication("orders", '{"id": 1}')
    client.send(rejected, accepted)
    own_link = scripted_broker.accept()
    own_link.expect(Kind.CONNECT)
    own_link.send(Packet(Kind.CONNACK))
    copy = own_link.expect(Kind.PUBLISH)

    link.send(Packet(Kind.PUBLISH, topic="marker"))
    assert client.expect().kind is Kind.PUBLISH, "something was acknowledged before the broker had the copy"
    own_link.send(Packet(Kind.PUBACK, copy.id))
    link.send(Packet(Kind.PUBACK, link.expect(Kind.PUBLISH).id))
    answers = [client.expect(Kind.PUBACK) for _ in range(2)]
    assert [(answer.id, answer.code) for answer in answers] == [(rejected.id, codes.PAYLOAD_INVALID), (accepted.id, 0)]


def test_copies_flow_again_after_the_broker_restarts(gateway, broker):
    gateway.start(ORDERS, has_id(), **SETTINGS)
    for _ in range(2):
        undertaker = broker.start().subscriber("undertaker", "dead")
        assert gateway.client("till").publish("orders", "{}") == codes.PAYLOAD_INVALID
        assert undertaker.receive().payload == b"{}"
