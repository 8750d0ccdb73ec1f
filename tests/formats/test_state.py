"""Stores that the first release wrote. The gateway is seen only as a process, so no rename can change these tests."""

import json
import re
import time

import pytest

from formats.scenario import (
    DURABLE_ON_RABBITMQ,
    NEVER,
    RecordingMqttBroker,
    RecordingStompBroker,
    Site,
    counts,
    play,
    sessions,
)
from formats.stores import SAMPLES, RedisStore, SqliteStore
from support import codes
from support.gateway import supervised
from support.mqtt import MARKER
from support.processes import eventually

AT_THE_BROKER = json.loads((SAMPLES / "broker.json").read_text())
DURABLE = {"clean": False, "session_expiry": NEVER}
FOREVER = 1e15


@pytest.fixture(params=[SqliteStore, RedisStore], ids=["sqlite", "redis"])
def kind(request):
    return request.param


@pytest.fixture
def sample(kind, tmp_path):
    with kind(tmp_path / "sample") as store:
        store.load_sample()
        yield store


@pytest.fixture
def site(sample, gateway, broker):
    """A gateway on the sample, not started yet, before a broker that has the sessions which the release left there."""
    for client_id, subscriptions in AT_THE_BROKER["mqtt"].items():
        client = broker.client(client_id, **DURABLE)
        for topic_filter, details in subscriptions.items():
            assert client.subscribe(topic_filter, **details) == [1]
        client.disconnect()
    return Site(gateway, sample)


def comparable(store):
    """The rows without what differs from run to run: random names, and when the run took place."""
    rows = store.rows()
    (ended,) = [labels["gateways"] for _, labels in rows.values() if "gateways" in labels]

    def relative(moment):
        return moment if moment in (0, FOREVER) else f"{round((moment - ended) / 1000)} thousand seconds on"

    def masked(text):
        return re.sub(r"\b[0-9a-f]{16}\b", "RANDOM", text)

    found = {}
    for key, (value, labels) in rows.items():
        if key.startswith("holding:"):  # the first release wrote none
            continue
        if key.startswith("session:"):
            value = json.loads(masked(value))
            del value["record"]["tagged"]
            for added in ("fingerprint", "alt_names", "serials"):  # since the first release
                value["record"]["login"]["peer"].pop(added, None)
            value["saved"] = relative(value["saved"])
            if absence := value["absence"]:
                absence.update(since=relative(absence["since"]), noted=relative(absence["noted"]))
        else:
            value = re.sub(r"\d+\.\d{6}$", "TIME", value)
        found[masked(key)] = value, {masked(label): relative(moment) for label, moment in labels.items()}
    return found


def untagged(seen):
    """Without the gateway's subscription identifiers, which have a second form since the first release."""
    return json.loads(
        json.dumps(seen), object_hook=lambda each: {k: v for k, v in each.items() if k != "subscription_ids"}
    )


def test_the_same_clients_leave_the_same_in_the_store_and_at_the_broker(kind, sample, tmp_path):
    with (
        kind(tmp_path / "store") as store,
        RecordingMqttBroker() as mqtt,
        RecordingStompBroker() as stomp,
        supervised(tmp_path / "gateway", mqtt.port) as gateway,
    ):
        assert untagged(play(Site(gateway, store), store, mqtt, stomp)) == untagged(AT_THE_BROKER)
        assert comparable(store) == comparable(sample)
        assert store.layout() == sample.layout()


def test_sessions_resume_with_their_rules_and_their_messages(site, source):
    waiting = {
        "news/a": ["keep", "drop", "keep spam"],
        "news/é": ["bare"],
        "quotes/a": ["too long", "fits"],
        "ticker": ["tick"],
        "marker": [MARKER],
        "crew/a": ["drop", "keep", MARKER],
        "live": ["drop", "keep", MARKER],
        "jobs/a": ["job", MARKER],
    }
    for topic, contents in waiting.items():
        for content in contents:
            source.publish(topic, content)
    gateway = site.serve().gateway

    messages = gateway.client("ruled", **DURABLE).messages_before()
    assert [(message.payload, message.properties.get("subscription_ids")) for message in messages] == [
        (b"keep", [7]),
        (b"bare", None),
        (b"fits", None),
        (b"tick", None),
    ]
    assert gateway.client("tablet", password=site.token(), **DURABLE).payloads_before() == [b"keep"]
    assert gateway.client("connected", **DURABLE).payloads_before() == [b"keep"]
    assert gateway.client("founder", **DURABLE).payloads_before() == [b"job"]


def test_absent_clients_are_granted_by_their_stored_logins_and_their_counts_go_on(site, sample, broker):
    before, watcher = sessions(sample), broker.subscriber("watcher", "sluicegate/disconnected")
    publisher = site.serve(interval="1s").gateway.client("publisher")
    for topic in ("crew/a", "vans/a", "four/a", "six/a"):
        assert publisher.publish(topic) == 0

    expected = {
        ("tablet", "zoë", "crew/#"): 2,
        ("van-7", "", "vans/#"): 3,
        ("four", "ana", "four/#"): 4,
        ("six", "", "six/#"): 5,
    }
    reported = {}
    while reported != expected:
        report = json.loads(watcher.receive().payload)
        for entry in report["MessagesArrived"]:
            reported[report["ClientId"], report["UserID"], entry["TopicString"]] = entry["MessageCount"]
    assert counts(sample) == {topic_filter: count for (*_, topic_filter), count in expected.items()}
    records = [{key: session["record"] for key, (session, _) in rows.items()} for rows in (before, sessions(sample))]
    assert records[0] == records[1]


def test_stored_shared_subscriptions_can_be_joined_without_control(site):
    with RecordingStompBroker() as broker:
        joiner = site.serve().gateway.client("joiner")
        assert joiner.subscribe("$share/pool/jobs/#", "$share/new/jobs/#") == [1, codes.NOT_AUTHORIZED]
        site.serve({"flavor": "ActiveMQ", "stomp": {"port": broker.port}})
        site.stomp().subscribe("/queue/Consumer.billing.VirtualTopic.orders").disconnect()
        site.serve({"flavor": "RabbitMQ", "stomp": {"port": broker.port}})
        site.stomp().subscribe("/topic/orders.#", id="audit", **DURABLE_ON_RABBITMQ).disconnect()
        site.stomp().subscribe("/topic/orders.*", x_queue_name="packers", **DURABLE_ON_RABBITMQ).disconnect()
        with site.stomp() as client:
            headers = {"id": "1", "destination": "/topic/orders.*", "x-queue-name": "new"}
            assert "does not exist yet" in client.refusal("SUBSCRIBE", headers)


def test_the_lease_of_the_dead_gateway_is_cleared_and_a_notice_is_obeyed(site, sample):
    (lease,) = [key for key in sample.rows() if key.startswith("gateway:")]
    member = site.serve().gateway.subscriber("founder-4", "$share/brief/a", "marker")
    sample.put("notice:0123456789abcdef", "end brief", {"notices": time.time(), "due": time.time() + 30})
    eventually(lambda: any("obeyed:notice:0123456789abcdef" in labels for _, labels in sample.rows().values()))
    eventually(lambda: lease not in sample.rows(), "the lease being cleared")
    assert sessions(sample)["session:connected"][0]["absence"]["doubt"] == 1 + 1.5 * 600
    member.publish("a", "for the group")
    member.publish("marker", MARKER)
    assert member.payloads_before() == []
