"""Two gateways on one Valkey and one broker: shared subscriptions, absent clients, and the death of either."""

import contextlib
import json

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, V5, V311, Kind, Will, durable
from support.valkey import Valkey
from support.web import Web, serve_http


def policies(members=("worker*",), reported=True):
    return (
        messaging_policy("jobs", "jobs/*", disconnectedClientNotification=reported),
        messaging_policy("rest", "*"),
        messaging_policy("leads", None, ["Control", "Receive"], {"clientIDs": ["lead*"]}, subscription="*"),
        messaging_policy("members", None, "Receive", {"clientIDs": list(members)}, subscription="*"),
    )


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as mosquitto:
        yield mosquitto.start()


@pytest.fixture(scope="module")
def running(tmp_path_factory, broker):
    with contextlib.ExitStack() as cleanup:
        valkey = cleanup.enter_context(Valkey(tmp_path_factory.mktemp("valkey")))
        pair = [cleanup.enter_context(supervised(tmp_path_factory.mktemp("gateway"), broker.port)) for _ in range(2)]
        for gateway in pair:
            gateway.arguments = ["--state", valkey.url]
            gateway.http_port = serve_http(gateway, *policies(), notifications={"interval": "1s"})
            gateway.usual_revision = gateway.status()["revision"]
        yield pair


@pytest.fixture
def pair(running):
    for gateway in running:
        if not gateway.process.running:
            gateway.run()
        if gateway.status()["revision"] != gateway.usual_revision:
            gateway.reload(*policies())
    return running


@pytest.fixture
def reports(broker):
    """Reads reports until one gives the counts expected for a client. No report may repeat or overshoot."""
    watcher = broker.subscriber("watcher", "sluicegate/disconnected")

    def await_counts(client, expected):
        counts = {}
        while counts != expected:
            report = json.loads(watcher.receive().payload)
            if report["ClientId"] == client:
                earlier, counts = counts, {e["TopicString"]: e["MessageCount"] for e in report["MessagesArrived"]}
                assert counts != earlier
                assert all(count <= expected[name] for name, count in counts.items())

    return await_counts


def assert_gets_all(member, source, topic):
    for number in range(6):
        source.publish(topic, str(number))
    assert [int(member.receive().payload) for _ in range(6)] == list(range(6))


def end(gateway, name):
    with Web(gateway.http_port) as web:
        return web.ask("DELETE", f"/subscriptions/{name}", **{"Client-ID": "lead"}).status


def test_a_group_made_on_one_can_be_joined_on_the_other_while_it_has_a_member(pair, source):
    (one, other), group = pair, "$share/joined/joined"
    worker = other.client("worker")
    assert worker.subscribe(group) == [codes.NOT_AUTHORIZED]
    lead = one.subscriber("lead", group)
    assert worker.subscribe(group, group + "/more", "$filter/Contains:x/" + group) == [1, 0x87, 0x83]
    assert other.client("outsider").subscribe(group) == [codes.NOT_AUTHORIZED]
    for number in range(4):
        source.publish("joined", str(number))
    assert sorted(int(member.receive().payload) for member in (lead, worker) * 2) == [0, 1, 2, 3]
    assert (lead.unsubscribe(group), worker.unsubscribe(group)) == ([0], [0])
    assert worker.subscribe(group) == [codes.NOT_AUTHORIZED]


def test_a_revoked_member_leaves_its_group_and_rejoins_with_the_grant(pair, source):
    one, other = pair
    lead, worker = one.subscriber("lead", "$share/g/revoked"), other.subscriber("worker", "$share/g/revoked")
    other.reload(*policies(["nobody"]))
    worker.ping()
    assert_gets_all(lead, source, "revoked")
    lead.disconnect()
    other.reload(*policies())
    worker.ping()
    assert_gets_all(worker, source, "revoked")


def test_a_member_revoked_while_away_swallows_nothing_and_keeps_the_rest_of_its_session(pair, source):
    one, other = pair
    lead = one.subscriber("lead", "$share/g/away")
    other.subscriber("worker-away", "$share/g/away", "own", **durable(V5)).disconnect()
    for content in ("first", "second"):
        source.publish("own", content)
    one.reload(*policies(["nobody"]))
    assert "taken out of its group" in one.record(client="worker-away")["reason"]
    assert_gets_all(lead, source, "away")
    lead.disconnect()
    worker = other.client("worker-away", **durable(V5))  # where it is still granted
    assert [worker.receive().payload for _ in range(2)] == [b"first", b"second"]
    worker.ping()
    assert_gets_all(worker, source, "away")
    worker.disconnect(session_expiry=0)


def test_taking_a_member_out_does_not_cancel_its_delayed_will(pair, broker):
    one, watcher = pair[0], broker.subscriber("mourner", "wills")
    one.subscriber("lead", "$share/g/late")
    will = Will("wills", b"gone", properties={"will_delay": 2})
    one.subscriber("worker-late", "$share/g/late", will=will, **durable(V5)).vanish()
    one.reload(*policies(["nobody"]))
    assert watcher.receive().payload == b"gone"
    one.record(client="worker-late", action="Receive")


def test_ending_a_group_reaches_members_here_there_and_away(pair, source):
    (one, other), group = pair, "$share/ended/ended"
    here, there = one.subscriber("lead", group, "marker"), other.subscriber("worker", group, "marker")
    other.subscriber("worker-ended", group, "marker", **durable(V5)).disconnect()
    kept = other.subscriber("lead-2", "$share/kept/ended")
    assert end(one, "ended") == 204
    assert_gets_all(kept, source, "ended")
    source.publish("marker", MARKER)
    returned = one.client("worker-ended", **durable(V5))
    assert [member.payloads_before() for member in (here, there, returned)] == [[], [], []]
    assert there.subscribe(group) == [codes.NOT_AUTHORIZED]


def test_counts_add_up_across_gateways_and_begin_again_with_each_absence(pair, reports):
    one, other = pair
    writers = [gateway.client(f"writer-{gateway.port}") for gateway in pair]
    van = one.subscriber("van", "jobs/a/#", "jobs/a/+", "quiet", version=V311, clean=False)
    writers[1].publish("jobs/a/0")
    van.receive()
    van.disconnect()
    for writer in writers:
        for topic in ("jobs/a/1", "jobs/a/1/2", "jobs/b", "quiet"):
            writer.publish(topic)
    reports("van", {"jobs/a/#": 4, "jobs/a/+": 2})
    writers[0].publish("jobs/a/1/2")
    reports("van", {"jobs/a/#": 5, "jobs/a/+": 2})
    other.client("van", V311, clean=False).disconnect()
    writers[0].publish("jobs/a/1/2")
    reports("van", {"jobs/a/#": 1})


def test_reports_begin_for_a_client_that_was_already_away(pair, reports):
    for gateway in pair:
        gateway.reload(*policies(reported=False))
    pair[0].subscriber("early", "jobs/early", **durable(V5)).disconnect()
    pair[1].reload(*policies())
    pair[1].client("writer").publish("jobs/early")
    reports("early", {"jobs/early": 1})


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_either_loses_no_message_and_no_rule(pair, source, victim):
    doomed, survivor, topic = pair[victim], pair[1 - victim], f"moving/{victim}"
    van = doomed.subscriber(f"mover-{victim}", f"$filter/Contains:e/{topic}", **durable(V5))
    for content in ("drop", "unacknowledged"):
        source.publish(topic, content)
    van.expect(Kind.PUBLISH)
    doomed.kill()
    for content in ("drop", "meanwhile", MARKER):
        source.publish(topic, content)
    assert survivor.client(f"mover-{victim}", **durable(V5)).payloads_before() == [b"unacknowledged", b"meanwhile"]


def test_the_clients_of_a_killed_gateway_count_as_absent_from_its_death(pair, reports):
    doomed, survivor = pair
    doomed.subscriber("orphan", "jobs/orphan", **durable(V5))
    doomed.subscriber("lead", "$share/orphaned/t")
    doomed.kill()
    writer = survivor.client("writer")
    for _ in range(3):
        writer.publish("jobs/orphan")
    reports("orphan", {"jobs/orphan": 3})
    assert survivor.client("worker").subscribe("$share/orphaned/t") == [codes.NOT_AUTHORIZED]
