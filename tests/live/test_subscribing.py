"""Which subscriptions are granted, and the check on every delivery."""

import pytest

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V31, V311, Kind, Packet, answer_subscriptions
from support.processes import eventually

NEWS = messaging_policy("news", "news/*", except_=["news/secret/*"])


@pytest.mark.parametrize("version", [V5, V311])
def test_each_filter_gets_its_own_answer_and_only_the_allowed_go_on(scripted_gateway, scripted_broker, version):
    scripted_gateway.start(NEWS)
    client = scripted_gateway.dial(version)
    link = scripted_broker.admit(client)
    denial = codes.in_suback(codes.NOT_AUTHORIZED, version)
    assert client.subscribe("payroll", "#") == [denial, denial]

    client.send_subscribe("news/a", "payroll", "news/b/#", "news/c", qos=2)
    answer_subscriptions(link, {"news/a": 2, "news/b/#": 1, "news/c": codes.QUOTA_EXCEEDED})
    assert client.expect(Kind.SUBACK).codes == [2, denial, 1, codes.in_suback(codes.QUOTA_EXCEEDED, version)]


def test_mqtt_3_1_cannot_be_told_of_a_denial_and_is_closed(gateway):
    gateway.start(NEWS)
    client = gateway.client("old", V31)
    client.send_subscribe("news/a", "payroll")
    assert client.until_closed() == []


def test_a_star_covers_no_prefix_that_a_broker_gives_a_meaning(gateway):
    gateway.start(messaging_policy("open", "*"), messaging_policy("uptime", "$SYS/broker/uptime", "Subscribe"))
    client = gateway.client("reader")
    for name in ("$queue/pay/#", "$SYS/#", "$share/w//jobs/#", "$share/w/jobs"):
        assert client.subscribe(name)[0] >= codes.UNSPECIFIED_ERROR, name
    assert client.subscribe("$SYS/broker/uptime") == [1]


@pytest.mark.parametrize("version", [V5, V311])
@pytest.mark.parametrize("qos", [1, 2])
def test_withheld_messages_are_acknowledged_and_so_never_fill_the_window(gateway, broker, version, qos):
    broker.start(max_inflight_messages=2)
    short = access_filter("short", "ContentLength", "5")
    gateway.start(NEWS, short, filters=["short"])
    small_window = {"receive_maximum": 2, "session_expiry": 600} if version == V5 else {}
    reader = gateway.subscriber("reader", "news/#", version=version, qos=qos, clean=False, **small_window)
    source = broker.client("source")
    for _ in range(15):
        source.publish("news/secret/a", "x", qos)
        source.publish("news/a", "too long", qos)
    source.publish("news/a", MARKER, qos)
    assert reader.payloads_before() == []
    reader.ping()
    assert reader.unread == []
    reader.disconnect()

    returned = broker.client("reader", clean=False)
    source.publish("news/a", MARKER, qos)
    assert returned.payloads_before() == []


def test_acknowledgements_reach_the_broker_in_the_order_of_delivery(scripted_gateway, scripted_broker):
    scripted_gateway.start(NEWS)
    client = scripted_gateway.dial()
    link = scripted_broker.admit(client)
    topics = {11: "news/a", 12: "news/secret/a", 13: "news/b"}
    link.send(*(Packet(Kind.PUBLISH, number, topic=topic, qos=1) for number, topic in topics.items()))
    assert [client.receive().id for _ in range(2)] == [11, 13]
    assert [link.expect(Kind.PUBACK).id for _ in topics] == [11, 12, 13]


def test_a_delivery_too_large_for_its_client_never_reaches_it(gateway, source):
    gateway.start(NEWS)
    reader = gateway.subscriber("reader", "news/#", maximum_packet_size=100, receive_maximum=1)
    for size in (50, 200, 200, 60):
        source.publish("news/a", b"x" * size)
    source.publish("news/a", MARKER)
    assert [len(content) for content in reader.payloads_before()] == [50, 60]


def test_a_client_that_leaves_is_forgotten(gateway):
    gateway.start(NEWS)
    polite, abrupt = gateway.subscriber("polite", "news/#"), gateway.subscriber("abrupt", "news/#")
    assert gateway.status()["connections"] == 2
    polite.disconnect()
    abrupt.vanish()
    eventually(lambda: gateway.status()["connections"] == 0, "both connections ending")
