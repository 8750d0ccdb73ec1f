"""MQTT in front of RabbitMQ, which parts levels by dots too, and has neither QoS 2 nor shared subscriptions."""

import pytest

from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V31, V311, Kind, Will
from support.processes import free_port


@pytest.fixture
def connect(site, rabbitmq, q):
    """Puts resources in force behind an MQTT and a STOMP listener, and returns a maker of MQTT clients."""
    port = free_port()
    listeners = [
        {"name": "stomp", "protocol": "STOMP", "port": site.gateway.port},
        {"name": "mqtt", "protocol": "MQTT", "port": port},
    ]

    def serve(*resources):
        site.serve(*resources, listeners=listeners)
        return lambda name, version=V5, **options: rabbitmq.mqtt.client(q + name, version, port=port, **options)

    return serve


def test_a_dot_is_a_separator(connect, rabbitmq, q):
    client = connect(messaging_policy("p", "dev/${ClientID}/*", except_=["dev/+/private/*"]))
    observer = rabbitmq.mqtt.subscriber(f"{q}-observer", "dev/#")
    assert client("a.b").publish(f"dev/{q}a.b/x") == 0x87
    own = client("a")
    assert own.publish(f"dev/{q}a/private.x") == 0x87
    assert own.subscribe(f"dev/{q}a/*/x", f"dev.{q}a/#") == [0x87, 1]
    assert own.publish(f"dev.{q}a.x", "dotted") == 0
    assert (observer.receive().payload, own.receive().topic) == (b"dotted", f"dev/{q}a/x")


def test_one_policy_serves_both_protocols(connect, site, q):
    device = connect(messaging_policy("p", f"{q}/+"))("device")
    assert device.subscribe(f"{q}/down") == [1]
    office = site.client().subscribe(f"/topic/{q}.up").send(f"/topic/{q}.down", "order")
    assert device.publish(f"{q}/up", "report") == 0
    assert (device.receive().payload, office.texts(1)) == (b"order", ["report"])


@pytest.mark.parametrize("version", [V311, V31])
def test_an_old_client_may_use_qos_2(connect, q, version):
    client = connect(messaging_policy("p", f"{q}/*"))
    reader, writer = client("reader", version), client("writer", version)
    assert reader.subscribe(f"{q}/a", qos=2) == [1]
    for payload in ("once", MARKER):
        assert writer.publish(f"{q}/a", payload, qos=2) == 0
    assert reader.payloads_before() == [b"once"]


def test_an_mqtt_5_client_is_told_the_limit(connect, q):
    client = connect(messaging_policy("p", f"{q}/*"))("c")
    assert client.connack.properties["maximum_qos"] == 1
    client.send(client.publication(f"{q}/a", qos=2))
    assert client.expect(Kind.DISCONNECT).code == 0x9B


def test_an_old_clients_will_at_qos_2_is_published(connect, rabbitmq, q):
    client = connect(messaging_policy("p", f"{q}/*"))
    observer = rabbitmq.mqtt.subscriber(f"{q}-observer", f"{q}/will")
    client("c", V311, will=Will(f"{q}/will", b"gone", qos=2)).vanish()
    assert observer.receive().payload == b"gone"


@pytest.mark.parametrize("version", [V5, V311])
def test_overlapping_subscriptions_with_rules_bring_one_copy(connect, rabbitmq, q, version):
    reader = connect(messaging_policy("p", f"{q}/*"))("reader", version)
    assert reader.subscribe(f"$filter/Contains:red/{q}/#", f"$filter/Contains:blue/{q}/+", f"{q}/end") == [1, 1, 1]
    source = rabbitmq.mqtt.client(f"{q}-source")
    for topic, payload in (("a", "red"), ("a", "blue"), ("a", "red blue"), ("a", "green"), ("a/b", "blue")):
        source.publish(f"{q}/{topic}", payload)
    source.publish(f"{q}/end", MARKER)
    assert reader.payloads_before() == [b"red", b"blue", b"red blue"]


def test_subscription_identifiers_are_the_clients_own(connect, q):
    client = connect(messaging_policy("p", f"{q}/*"))("c")
    assert client.subscribe(f"$filter/Contains:red/{q}/#", subscription_ids=[7]) == [1]
    assert client.subscribe(f"{q}/+", subscription_ids=[9]) == [1]
    for payload in ("red", "blue"):
        client.publish(f"{q}/a", payload)
    assert [sorted(client.receive().properties["subscription_ids"]) for _ in range(2)] == [[7, 9], [9]]


def test_a_shared_subscription_is_refused(connect, q):
    """The broker itself would grant it, as a subscription to a topic that begins with $share."""
    names = messaging_policy("names", subscription="*", actions=["Control", "Receive"])
    client = connect(messaging_policy("p", f"{q}/*"), names)
    assert client("c").subscribe(f"$share/workers/{q}/a") == [0x9E]
    assert client("old", V311).subscribe(f"$share/workers/{q}/a") == [0x80]


def test_without_a_stated_flavor_no_topic_may_hold_a_dot(site, rabbitmq, q):
    link = {"mqtt": rabbitmq.settings["mqtt"]}
    listeners = [{"name": "mqtt", "protocol": "MQTT", "port": (port := free_port())}]
    site.serve(messaging_policy("p", "*", except_=[f"{q}/valve"]), listeners=listeners, broker=link)
    assert rabbitmq.mqtt.dial(port=port).connect(q, will=Will(f"{q}.valve", b"open")).code == 0x87
    client = rabbitmq.mqtt.client(q, port=port)
    assert (client.publish(f"{q}.valve"), client.subscribe(f"{q}/*")) == (0x87, [0x87])
    assert client.publish(f"{q}/other") < 0x80
    assert "broker.flavor" in site.gateway.record(event="refused", client=q)["reason"]


@pytest.mark.parametrize("version", [V5, V311])
def test_text_that_is_not_utf_8_from_another_protocol_ends_no_subscriber(connect, rabbitmq, q, version):
    reader, odd = connect(messaging_policy("p", f"{q}/*"))("reader", version), rabbitmq.stomp()
    assert reader.subscribe(f"{q}/#") == [1]
    odd.send(f"/topic/{q}.a", "first")
    assert reader.receive().payload == b"first"  # so that the topic is on the fast path
    for rest in (b"\xff", b"a\ncontent-type:\xff", b"a\nnote:\xff"):
        odd.socket.sendall(f"SEND\ndestination:/topic/{q}.".encode() + rest + b"\n\nodd\0")
    odd.send(f"/topic/{q}.a", MARKER)
    assert set(reader.payloads_before()) <= {b"odd"}
