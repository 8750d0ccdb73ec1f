"""What a policy bounds: waiting messages, their age, a sender's rate, and a session's life."""

import time

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import connection_policy, messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, V5, V311, Kind, Packet, Will, durable
from support.processes import eventually

MARKED = messaging_policy("marker", "marker")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as mosquitto:
        yield mosquitto.start()


@pytest.fixture(scope="module")
def running(tmp_path_factory, broker):
    with supervised(tmp_path_factory.mktemp("gateway"), broker.port) as gateway:
        yield gateway.start()


@pytest.fixture
def gateway(running):
    """One for all these tests, each of which reloads it."""
    running.reload(messaging_policy("unique", str(time.monotonic_ns())))
    return running


def send(source, topic, numbers, **options):
    for number in numbers:
        source.publish(topic, str(number), **options)


def numbers_before_marker(reader, source):
    source.publish("marker", MARKER)
    return [int(payload) for payload in reader.payloads_before()]


def await_discards(gateway, total):
    eventually(lambda: gateway.outcomes("deliver").get("discarded", 0) == total, f"{total} discards")


def stalled(gateway, source, topic):
    """A reader whose window is taken up by message 0, and a way to let it go on."""
    reader = gateway.subscriber(f"reader of {topic}", topic, "marker", receive_maximum=1)
    source.publish(topic, "0")
    first = reader.expect(Kind.PUBLISH)
    return reader, lambda: reader.acknowledge(first)


@pytest.mark.parametrize("version", [V5, V311])
def test_the_first_matching_policy_bounds_a_backlog(gateway, source, version):
    wide, narrow = messaging_policy("wide", "*", maxMessages=10), messaging_policy("narrow", "A", maxMessages=5)
    newest = messaging_policy("newest", "A", maxMessages=5, maxMessagesBehavior="DiscardOldMessages")
    for policies, kept in (((wide, narrow), range(10)), ((narrow, wide), range(5)), ((newest,), range(55, 60))):
        gateway.reload(MARKED, *policies)
        gateway.subscriber(f"van{version}", "A", "marker", version=version, **durable(version)).disconnect()
        send(source, "A", range(60))
        reader = gateway.client(f"van{version}", version, **durable(version))
        assert [int(reader.receive().payload) for _ in kept] == list(kept)
        assert numbers_before_marker(reader, source) == []
        reader.disconnect()


@pytest.mark.parametrize("qos", [0, 1])
@pytest.mark.parametrize(("behavior", "kept"), [("RejectNewMessages", [1, 2, 3]), ("DiscardOldMessages", [7, 8, 9])])
def test_a_slow_reader_loses_the_excess_and_nobody_else_does(gateway, source, behavior, kept, qos):
    topic = f"{behavior}/{qos}"
    slow = messaging_policy("slow", topic, clients={"clientIDs": ["reader*"]}, maxMessages=3)
    slow["spec"]["maxMessagesBehavior"] = behavior
    gateway.reload(slow, messaging_policy("rest", "*"))
    before = gateway.outcomes("deliver").get("discarded", 0)
    reader, go_on = stalled(gateway, source, topic)
    bystander = gateway.subscriber("bystander", topic)
    source.publish("marker", "-1")  # waits for the window, so that QoS 0 waits behind it
    send(source, topic, range(1, 10), qos=qos)
    await_discards(gateway, before + 6)
    go_on()
    assert numbers_before_marker(reader, source) == [-1, *kept]
    assert [int(bystander.receive().payload) for _ in range(9)] == list(range(1, 10))
    assert gateway.record(destination=topic, outcome="discarded", policy="slow")


def test_a_lower_limit_applies_to_what_already_waits(gateway, source):
    gateway.reload(MARKED, messaging_policy("p", "lowered", maxMessages=8))
    before = gateway.outcomes("deliver").get("discarded", 0)
    reader, go_on = stalled(gateway, source, "lowered")
    send(source, "lowered", range(1, 10))
    await_discards(gateway, before + 1)
    gateway.reload(MARKED, messaging_policy("p", "lowered", maxMessages=2, maxMessagesBehavior="DiscardOldMessages"))
    go_on()
    assert numbers_before_marker(reader, source) == [7, 8]


def test_expiry_is_capped_for_messages_and_wills_from_the_reload_on(gateway, broker):
    gateway.reload(messaging_policy("p", "capped"))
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


def test_a_message_expires_while_it_waits_in_the_gateway(gateway, source):
    gateway.reload(MARKED, messaging_policy("p", "brief", maxMessagesTimeToLive="2s"))
    reader, go_on = stalled(gateway, source, "brief")
    gateway.client("writer").publish("brief", "1")
    source.publish("brief", "2", message_expiry=100)
    time.sleep(3)  # the passing of time is the subject
    go_on()
    survivor = reader.receive()
    assert (survivor.payload, survivor.properties["message_expiry"] <= 98) == (b"2", True)


def test_the_excess_over_a_rate_is_refused_for_each_client_until_the_limit_goes(gateway):
    gateway.reload(messaging_policy("rated", "*", rateLimit={"messages": 1, "per": "1h", "burst": 3}))
    loud = gateway.client("loud")
    assert [loud.publish("t") for _ in range(4)] == [0, 0, 0, codes.QUOTA_EXCEEDED]
    loud = gateway.client("loud")
    assert (loud.publish("t"), gateway.client("quiet").publish("t")) == (codes.QUOTA_EXCEEDED, 0)
    gateway.reload(messaging_policy("rated", "*"))
    assert loud.publish("t") == 0


def test_an_old_client_is_slowed_and_loses_nothing(gateway, broker):
    gateway.reload(messaging_policy("slowed", "*", rateLimit={"messages": 20, "burst": 1}))
    reader, old, began = broker.subscriber("reader", "slowed"), gateway.client("hasty", V311), time.monotonic()
    old.send(*(old.publication("slowed", str(number)) for number in range(11)))
    assert [int(reader.receive().payload) for _ in range(11)] == list(range(11))
    assert time.monotonic() - began >= 0.45


def test_a_durable_session_can_be_forbidden(gateway, version):
    gateway.reload(connection_policy(allowDurable=False))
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
