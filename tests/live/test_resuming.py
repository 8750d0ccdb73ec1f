"""Durable sessions that come back to a gateway whose record of them is missing or out of date."""

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import access_filter, messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, V5, V311, Kind, durable
from support.processes import eventually
from support.stomp import unique

RESOURCES = (
    messaging_policy("open", "*"),
    messaging_policy("pools", None, ["Control", "Receive"], subscription="*", filters=["hide"]),
    access_filter("hide", "Redact", "$.secret"),
)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as mosquitto:
        yield mosquitto.start()


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, broker):
    """Each has a store of its own."""
    with (
        supervised(tmp_path_factory.mktemp("first"), broker.port) as first,
        supervised(tmp_path_factory.mktemp("second"), broker.port) as second,
    ):
        yield first.start(*RESOURCES), second.start(*RESOURCES)


@pytest.fixture
def name():
    return unique()


def publish(broker, topic, *contents, **options):
    with broker.client(unique()) as source:
        for content in contents:
            source.publish(topic, content, **options)


def returns(gateway, name, version=V5):
    """The client, and whether it was told that its session is present."""
    client = gateway.dial(version)
    return client, client.connect(name, **durable(version)).session_present


@pytest.mark.parametrize("version", [V5, V311])
def test_without_a_record_messages_wait_until_the_client_subscribes_again(replicas, broker, name, version):
    ruled = f"$filter/Contains:e/{name}"
    replicas[0].subscriber(name, ruled, version=version, **durable(version)).disconnect()
    publish(broker, name, "drop", "keep")
    client, present = returns(replicas[1], name, version)
    assert not present
    publish(broker, name, "fleeting", qos=0)
    assert "no record" in replicas[1].record(event="refused", client=name)["reason"]
    client.vanish()

    client, present = returns(replicas[1], name, version)
    assert (present, client.subscribe(ruled)) == (False, [1])
    publish(broker, name, MARKER)
    messages = client.messages_before()
    assert [(each.payload, "subscription_ids" in each.properties) for each in messages] == [(b"keep", False)]
    client.disconnect()
    assert returns(replicas[1], name, version)[1]


def test_a_subscription_policys_filters_follow_a_member_to_another_replica(replicas, broker, name):
    replicas[0].subscriber(name, f"$share/pool/{name}", **durable(V5)).disconnect()
    publish(broker, name, '{"secret":1}')
    member, _ = returns(replicas[1], name)
    assert member.subscribe(f"{name}/other", name + "/+") == [1, 1]
    assert member.subscribe(f"$share/pool/{name}") == [1]
    assert member.receive().payload == b"{}"


@pytest.mark.parametrize("before", ["", "$filter/Contains:r/"], ids=["none", "others"])
def test_a_stale_record_does_not_stand_in_for_newer_rules(replicas, broker, name, before):
    ruled = f"$filter/Contains:e/{name}"
    replicas[0].subscriber(name, before + name, **durable(V5)).disconnect()
    replicas[1].subscriber(name, ruled, **durable(V5)).disconnect()
    publish(broker, name, "drop", "keep", MARKER)
    client, present = returns(replicas[0], name)
    assert present
    if not before:  # a client that trusts the flag is sent away, and then told the truth
        assert client.expect(Kind.DISCONNECT).code >= codes.UNSPECIFIED_ERROR
        client, present = returns(replicas[0], name)
        assert not present
    assert client.subscribe(ruled) == [1]
    assert client.payloads_before() == [b"keep"]


def test_a_session_without_subscriptions_is_present(replicas, name):
    replicas[0].client(name, **durable(V5)).disconnect()
    assert eventually(lambda: returns(replicas[0], name)[1])


@pytest.mark.parametrize(("named", "offered"), [({}, None), ({"receive_maximum": 7}, 7)])
def test_a_durable_session_offers_the_broker_its_clients_own_window(scripted_gateway, scripted_broker, named, offered):
    scripted_gateway.start(*RESOURCES).dial().send_connect("van", **durable(V5), **named)
    assert scripted_broker.accept().expect(Kind.CONNECT).properties.get("receive_maximum") == offered
