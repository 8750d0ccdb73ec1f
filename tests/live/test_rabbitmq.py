"""MQTT before RabbitMQ, which stops at QoS 1 and reads `.` in a topic as `/`."""

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V311
from support.rabbitmq import RabbitMQ
from support.rules import as_prefix


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq")) as rabbitmq:
        yield rabbitmq.start()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    with supervised(tmp_path_factory.mktemp("gateway"), broker.port) as gateway:
        yield gateway.start(
            messaging_policy("own", "dev/${ClientID}/*"),
            messaging_policy("news", "news/*", except_=["news/secret/*"]),
            broker={"flavor": "RabbitMQ", "mqtt": {"port": broker.port}},
        )


def test_an_old_client_may_ask_for_qos_2(gateway):
    client = gateway.client("old", V311)
    assert client.subscribe("dev/old/#", qos=2) == [1]
    for content in ("once", MARKER):
        client.publish("dev/old/up", content, qos=2)
    assert client.payloads_before() == [b"once"]


def test_dots_do_not_step_around_an_exception(gateway, broker):
    client = gateway.subscriber("reader", "news/#")
    assert client.publish("news/secret.plan", "forged") == codes.NOT_AUTHORIZED
    assert client.subscribe("news/secret.plan") == [codes.NOT_AUTHORIZED]
    insider = broker.client("insider")
    insider.publish("news.secret.plan", "leaked")
    insider.publish("news/end", MARKER)
    assert client.payloads_before() == []


def test_a_dot_in_a_client_id_does_not_reach_into_anothers_topics(gateway):
    assert gateway.client("d1.inbox").publish("dev/d1.inbox/x") == codes.NOT_AUTHORIZED


@pytest.mark.parametrize("version", [V5, V311])
def test_overlapping_subscriptions_keep_their_rules(gateway, version):
    home = f"dev/ruled{version}"
    filters = as_prefix(f"{home}/#", "Contains:wide"), as_prefix(f"{home}/+", "Regex:narrow|end")
    client = gateway.subscriber(f"ruled{version}", *filters, version=version)
    for content in ("wide", "neither", "narrow", MARKER):
        client.publish(f"{home}/a", content)
    assert client.payloads_before() == [b"wide", b"narrow"]
