"""Publishes that are denied or filtered: what the sender hears, and that the broker hears nothing."""

import pytest

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V31, V311, Kind, Packet

SHORT = access_filter("short", "ContentLength", "5")
OWN = messaging_policy("own", "dev/${ClientID}/*", filters=["short"])


def test_refused_publishes_are_answered_counted_and_not_passed_on(gateway, observer, version):
    gateway.start(OWN, SHORT)
    client = gateway.client("d1", version)
    for qos in (0, 1, 2):
        denied, filtered = client.publish("dev/d2/up", "x", qos), client.publish("dev/d1/up", "too long", qos)
        if qos:
            assert denied == codes.in_puback(codes.NOT_AUTHORIZED, version)
            assert filtered == codes.in_puback(codes.PAYLOAD_INVALID, version)
    client.publish("dev/d1/up", MARKER, qos=2)
    assert observer.payloads_before() == []
    assert gateway.outcomes("publish") == {"denied": 3, "filtered": 3, "forwarded": 1}


def test_a_reason_is_given_only_where_the_client_allows_one(gateway):
    gateway.start(OWN, SHORT)
    clients = {
        "curious": gateway.client("curious"),
        "incurious": gateway.client("incurious", request_problem_information=0),
        "cramped": gateway.client("cramped", maximum_packet_size=24),
    }
    for name, client in clients.items():
        client.send(client.publication("elsewhere"), client.publication(f"dev/{name}/up", "too long", qos=2))
        client.send_subscribe("elsewhere")
        answers = [client.expect(kind) for kind in (Kind.PUBACK, Kind.PUBREC, Kind.SUBACK)]
        assert [bool(answer.properties.get("reason_string")) for answer in answers] == [name == "curious"] * 3


def test_on_refusal_disconnect_closes_old_clients_without_acknowledging(gateway, observer):
    gateway.start(OWN, SHORT, onRefusal="Disconnect")
    for version in (V311, V31):
        for qos in (0, 1, 2):
            for topic, content in (("dev/d2/up", "x"), ("dev/d1/up", "too long")):
                client = gateway.client("d1", version)
                client.send(client.publication(topic, content, qos), client.publication("dev/d1/up", "after"))
                assert client.until_closed() == []
    modern = gateway.client("d1")
    assert modern.publish("dev/d2/up") == codes.NOT_AUTHORIZED
    modern.publish("dev/d1/up", MARKER)
    assert observer.payloads_before() == []


@pytest.mark.parametrize("version", [V5, V311])
def test_a_run_of_denials_longer_than_the_window_is_answered_in_order(gateway, observer, version):
    gateway.start(OWN, SHORT)
    client = gateway.client("d1", version)
    sent = [*(client.publication("dev/d2/up") for _ in range(25)), client.publication("dev/d1/up", MARKER)]
    window = client.connack.properties.get("receive_maximum", 20)
    client.send(*sent[:window])
    answers = []
    for position in range(len(sent)):
        answers.append(client.expect(Kind.PUBACK))
        client.send(*sent[window + position : window + position + 1])
    denial = codes.in_puback(codes.NOT_AUTHORIZED, version)
    assert [answer.id for answer in answers] == [packet.id for packet in sent]
    assert [answer.code for answer in answers] == [denial] * 25 + [codes.SUCCESS]
    assert observer.payloads_before() == []


@pytest.mark.parametrize("version", [V5, V311])
@pytest.mark.parametrize(("qos", "answer"), [(1, Kind.PUBACK), (2, Kind.PUBREC)])
def test_a_denial_waits_its_turn_behind_the_brokers_answer(scripted_gateway, scripted_broker, version, qos, answer):
    scripted_gateway.start(OWN, SHORT)
    client = scripted_gateway.dial(version)
    link = scripted_broker.admit(client, "d1")
    sent = [client.publication(topic, "x", qos) for topic in ("dev/d1/a", "dev/d2/b", "dev/d1/c", "dev/d2/d")]
    client.send(*sent)
    arrived = [link.expect(Kind.PUBLISH) for _ in range(2)]
    assert [(packet.topic, packet.id) for packet in arrived] == [("dev/d1/a", sent[0].id), ("dev/d1/c", sent[2].id)]

    link.send(Packet(Kind.PUBLISH, topic="dev/d1/down"))
    assert client.expect().kind is Kind.PUBLISH, "something was acknowledged ahead of the broker"
    link.send(*(Packet(answer, packet.id) for packet in arrived))
    assert [client.expect(answer).id for _ in sent] == [packet.id for packet in sent]


def test_a_release_after_a_refusal_is_completed(gateway, observer):
    gateway.start(OWN, SHORT)
    client = gateway.client("d1")
    refused = client.publication("dev/d2/up", qos=2)
    client.send(refused)
    assert client.expect(Kind.PUBREC).code == codes.NOT_AUTHORIZED
    client.send(Packet(Kind.PUBREL, refused.id))
    assert client.expect(Kind.PUBCOMP).id == refused.id

    client.send(Packet(Kind.PUBLISH, refused.id, topic="dev/d1/up", payload=MARKER, qos=2))
    client.expect(Kind.PUBREC)
    client.send(Packet(Kind.PUBREL, refused.id))
    assert observer.payloads_before() == []


def test_the_brokers_own_denial_is_answered_like_the_gateways(scripted_gateway, scripted_broker, version):
    """Mosquitto 2.0.11 closes the connection after such a denial, so it cannot show what follows."""
    client = scripted_gateway.start(OWN, SHORT).dial(version)
    link = scripted_broker.admit(client, "d1")

    def publish_in_vain(qos, answer):
        client.send(client.publication("dev/d1/up", qos=qos))
        link.send(Packet(answer, link.expect(Kind.PUBLISH).id, codes.NOT_AUTHORIZED))

    for qos, answer in ((1, Kind.PUBACK), (2, Kind.PUBREC)):
        publish_in_vain(qos, answer)
        refusal = client.expect(answer)
        assert refusal.code == codes.in_puback(codes.NOT_AUTHORIZED, version)
    if version != V5:
        client.send(Packet(Kind.PUBREL, refusal.id))
        assert client.expect(Kind.PUBCOMP).id == refusal.id
        scripted_gateway.reload(OWN, SHORT, onRefusal="Disconnect")
        publish_in_vain(1, Kind.PUBACK)
        assert client.until_closed() == []
        assert link.unread == [], "the broker was asked to release what it had refused"


@pytest.mark.parametrize(("qos", "answer"), [(1, Kind.PUBACK), (2, Kind.PUBREC)])
def test_a_publish_that_the_broker_fails_is_never_acknowledged(scripted_gateway, scripted_broker, qos, answer):
    scripted_gateway.start(messaging_policy("open", "*"))
    for version in (V5, V311):
        client = scripted_gateway.dial(version)
        link = scripted_broker.admit(client)
        client.send(client.publication("t", qos=qos))
        link.send(Packet(answer, link.expect(Kind.PUBLISH).id, codes.QUOTA_EXCEEDED))
        if version == V5:
            assert client.expect(answer).code == codes.QUOTA_EXCEEDED
        else:
            assert client.until_closed() == []


def test_a_packet_over_the_limit_is_refused_from_its_header(gateway, observer, version):
    gateway.start(messaging_policy("open", "*"), limits={"maxMessageSize": "1Ki"})
    client = gateway.client("d1", version)
    assert client.connack.properties.get("maximum_packet_size", 1024) <= 1024
    assert client.publish("t", b"x" * 1000) == codes.SUCCESS
    client.send(b"\x32\x80\x80\x40")  # A PUBLISH of a mebibyte begins, and never goes on.
    assert client.disconnect_code() == codes.in_disconnect(codes.PACKET_TOO_LARGE, version)

    whole = gateway.client("d2", version)
    whole.send(whole.publication("t", b"x" * 1025))
    assert whole.disconnect_code() == codes.in_disconnect(codes.PACKET_TOO_LARGE, version)
    gateway.client("d3").publish("t", MARKER)
    assert observer.payloads_before() == [b"x" * 1000]
