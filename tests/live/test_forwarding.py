"""A client that is allowed what it does cannot tell that the gateway is there."""

import pytest

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V31, V311, Kind, Packet, durable
from support.mqtt_packets import encode
from support.processes import eventually

OPEN = messaging_policy("open", "*")


def test_messages_pass_both_ways_at_every_qos(gateway, version):
    gateway.start(OPEN)
    reader = gateway.subscriber("reader", "news/#", version=version, qos=2)
    writer = gateway.client("writer", version)
    for qos in (0, 1, 2):
        assert writer.publish(f"news/{qos}", f"at {qos}", qos) == codes.SUCCESS
        message = reader.receive()
        assert (message.topic, message.payload, message.qos) == (f"news/{qos}", b"at %d" % qos, qos)
    assert gateway.outcomes("publish") == gateway.outcomes("deliver") == {"forwarded": 3}


def test_content_of_every_length_encoding_crosses_versions_unchanged(gateway):
    gateway.start(OPEN)
    # Adding or removing a byte of properties moves some of these across a boundary of the length field.
    sizes = [0, *range(115, 130), *range(16_370, 16_386), 300_000, 2_097_152 - 9]
    contents = [(bytes(range(256)) * (size // 256 + 1))[:size] for size in sizes]
    for sending, receiving in ((V5, V311), (V311, V5), (V31, V311)):
        topic = f"{sending}/{receiving}"
        reader = gateway.subscriber(f"reader{sending}", topic, version=receiving)
        writer = gateway.client(f"writer{sending}", sending)
        for content in contents:
            writer.publish(topic, content)
            assert reader.receive().payload == content


def test_properties_arrive_as_they_were_sent(gateway):
    gateway.start(OPEN)
    reader = gateway.client("reader")
    reader.subscribe("météo/+", subscription_ids=[300])
    old_reader = gateway.subscriber("old", "météo/+", version=V311)
    properties = {
        "payload_format": 1,
        "content_type": "text/plain; charset=utf-8",
        "response_topic": "replies/7",
        "correlation_data": b"\x00\xff",
        "user_properties": [("b", "1"), ("a", "2"), ("b", "3")],
    }
    gateway.client("writer").publish("météo/東京", "☀", message_expiry=600, **properties)
    received = reader.receive().properties
    assert 500 < received.pop("message_expiry") <= 600
    assert received == properties | {"subscription_ids": [300]}
    assert old_reader.receive().payload == "☀".encode()


def test_subscription_options_reach_the_broker(gateway, source):
    gateway.start(OPEN)
    source.publish("state", "stored", retain=True)
    no_local, retain_as_published, no_retained = 4, 8, 32
    client = gateway.client("device")
    client.subscribe("state", options=no_local | retain_as_published | no_retained)
    client.publish("state", "my own")
    source.publish("state", "live", retain=True)
    source.publish("state", MARKER)
    assert [(message.payload, message.retain) for message in client.messages_before()] == [(b"live", True)]


def test_a_retained_message_is_stored_and_cleared(gateway, version):
    gateway.start(OPEN)
    writer = gateway.client("writer", version)
    writer.publish("state/a", "on", retain=True)
    writer.publish("state/b", "on", retain=True)
    writer.publish("state/b", "", retain=True)
    reader = gateway.subscriber("reader", "state/#", version=version)
    writer.publish("state/c", MARKER)
    assert [(message.topic, message.retain) for message in reader.messages_before()] == [("state/a", True)]


def test_unsubscribing_ends_one_subscription(gateway, source, version):
    gateway.start(OPEN)
    reader = gateway.subscriber("reader", "a", "b", version=version)
    no_subscription_existed = 0x11
    assert reader.unsubscribe("a", "c") == ([0, no_subscription_existed] if version == V5 else [])
    source.publish("a", "late")
    source.publish("b", MARKER)
    assert reader.payloads_before() == []


@pytest.mark.parametrize("version", [V5, V311])
def test_packets_may_be_split_anywhere_or_sent_before_the_connack(gateway, observer, version):
    gateway.start(OPEN)
    for name, piece in (("whole", 10_000), ("bytewise", 1), ("ragged", 7)):
        client = gateway.dial(version)
        packets = [Packet(Kind.CONNECT, client_id=name), *(client.publication("t", name * n) for n in (1, 40))]
        stream = b"".join(encode(packet, version) for packet in packets)
        for start in range(0, len(stream), piece):
            client.send(stream[start : start + piece])
        assert [client.expect().kind for _ in packets] == [Kind.CONNACK, Kind.PUBACK, Kind.PUBACK]
        assert [observer.receive().payload for _ in range(2)] == [name.encode(), name.encode() * 40]


def test_what_is_sent_just_before_closing_still_arrives(gateway, observer):
    gateway.start(OPEN)
    for version in (V5, V311):
        client = gateway.client(f"brief{version}", version)
        client.send(*(client.publication("t", str(n), qos=0) for n in range(200)), Packet(Kind.DISCONNECT))
        client.vanish()
        assert [int(observer.receive().payload) for _ in range(200)] == list(range(200))


def test_overlapping_subscriptions_give_an_old_client_one_copy(gateway, source):
    gateway.start(OPEN)
    together = gateway.subscriber("together", "a/#", "a/+", version=V311)
    apart = gateway.subscriber("apart", "a/#", version=V31)
    apart.subscribe("a/+")
    for content in (b"same", b"same", MARKER):
        source.publish("a/b", content)
    assert together.payloads_before() == apart.payloads_before() == [b"same", b"same"]


def test_an_old_client_keeps_its_messages_when_one_of_two_overlapping_subscriptions_ends(gateway, source):
    gateway.start(OPEN)
    for ended in ("a/#", "a/+"):
        reader = gateway.subscriber(f"without {ended}", "a/#", "a/+", version=V311)
        reader.unsubscribe(ended)
        source.publish("a/b", "kept")
        source.publish("a/b", MARKER)
        assert reader.payloads_before() == [b"kept"]


def test_a_durable_session_keeps_its_backlog_and_a_clean_one_does_not(gateway, source, version):
    gateway.start(OPEN)
    gateway.subscriber("van", "jobs", version=version, **durable(version)).disconnect()
    source.publish("jobs", "while away")

    van = gateway.client("van", version, **durable(version))
    assert van.connack.session_present == (version != V31)  # In MQTT 3.1 that byte is reserved.
    assert van.receive().payload == b"while away"
    van.disconnect()

    gateway.subscriber("van", "jobs", version=version).disconnect()
    assert not gateway.client("van", version, **durable(version)).connack.session_present


@pytest.mark.parametrize("version", [V5, V311])
def test_a_killed_gateway_loses_nothing(gateway, source, version):
    gateway.start(OPEN)
    van = gateway.subscriber("van", "jobs", version=version, **durable(version))
    for job in ("first", "second"):
        source.publish("jobs", job)
        van.expect(Kind.PUBLISH)

    gateway.restart()
    source.publish("jobs", MARKER)
    assert gateway.client("van", version, **durable(version)).payloads_before() == [b"first", b"second"]


@pytest.mark.parametrize("version", [V5, V311])
def test_qos_2_stays_exactly_once_across_a_gateway_crash(gateway, observer, version):
    gateway.start(OPEN)
    till = gateway.client("till", version, **durable(version))
    payment = till.publication("payments", "100", qos=2)
    till.send(payment)
    till.expect(Kind.PUBREC)

    gateway.restart()
    till = gateway.client("till", version, **durable(version))
    till.send(Packet(Kind.PUBREL, payment.id))
    assert till.expect(Kind.PUBCOMP).id == payment.id
    till.publish("payments", MARKER, qos=2)
    assert observer.payloads_before() == [b"100"]


def test_a_second_connection_takes_the_session_over(gateway, version):
    gateway.start(OPEN)
    first = gateway.client("twin", version)
    second = gateway.client("twin", version)
    assert first.disconnect_code() in {None, codes.in_disconnect(codes.SESSION_TAKEN_OVER, version)}
    second.ping()
    eventually(lambda: gateway.status()["connections"] == 1, "the first connection being forgotten")


@pytest.mark.parametrize("version", [V5, V311])
def test_a_repeated_qos_2_publish_arrives_once(gateway, observer, version):
    client = gateway.start(OPEN).client("till", version)
    payment = client.publication("payments", "100", qos=2)
    for payment.dup in (False, True):
        client.send(payment)
        assert client.expect(Kind.PUBREC).id == payment.id
    client.send(Packet(Kind.PUBREL, payment.id))
    assert client.expect(Kind.PUBCOMP).id == payment.id
    client.publish("payments", MARKER, qos=2)
    assert observer.payloads_before() == [b"100"]


@pytest.mark.parametrize("version", [V5, V311])
def test_a_half_finished_qos_2_delivery_is_finished_after_a_crash(gateway, source, version):
    gateway.start(OPEN)
    van = gateway.subscriber("van", "jobs", version=version, qos=2, **durable(version))
    source.publish("jobs", "once", qos=2)
    job = van.expect(Kind.PUBLISH)
    van.send(Packet(Kind.PUBREC, job.id))
    van.expect(Kind.PUBREL)

    van = gateway.restart().client("van", version, **durable(version))
    assert van.expect(Kind.PUBREL).id == job.id
    van.send(Packet(Kind.PUBCOMP, job.id))
    source.publish("jobs", MARKER, qos=2)
    assert van.payloads_before() == []
