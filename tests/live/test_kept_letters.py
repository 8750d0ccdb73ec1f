"""Dead letters in the store, and the commands that list, show, drop and replay them."""

import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import codes
from support.commands import ask
from support.gateway import supervised
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, Kind, Packet
from support.processes import eventually
from support.valkey import Valkey

DEAD = {"deadLetter": {"topic": "dead"}}


def needing(text, stage="Publish", **policy):
    check = access_filter("check", "Contains", text, onReject="DeadLetter", stages=[stage])
    return messaging_policy("p", "dev/${ClientID}" if stage == "Publish" else "*", filters=["check"], **policy), check


def listed(gateway, *options):
    return ask(gateway, "dead-letters", "list", *options).json["letters"]


def replay(gateway, *options):
    return ask(gateway, "dead-letters", "replay", *(options or ["--all"]))


def reject(client, topic, contents):
    assert {client.publish(topic, content) for content in contents} == {codes.PAYLOAD_INVALID}


def test_letters_outlive_a_crash_and_can_be_picked_shown_and_dropped(gateway):
    gateway.start(*needing("good"), **DEAD)
    reject(gateway.client("a"), "dev/a", ["one\x1b[2J", b"\xff\n"])
    reject(gateway.client("b"), "dev/b", ["three"])
    first, second, third = listed(gateway.restart())
    assert (first["stage"], first["destination"], first["filter"], first["client"]) == (
        "Publish",
        "dev/a",
        "check",
        "a",
    )
    assert listed(gateway, "--client-id", "b", "--filter", "check", "--since", "1h") == [third]
    assert listed(gateway, "--filter", "other") == listed(gateway, "--stage", "Deliver") == []
    assert ask(gateway, "dead-letters", "show", second["id"]).json["contentBase64"] == "/wo="
    assert ask(gateway, "dead-letters", "show", first["id"], output="text").text.endswith("\none\\x1b[2J\n")

    assert ask(gateway, "dead-letters", "drop", first["id"], "mistyped").status == 2
    assert ask(gateway, "dead-letters", "drop").status == 2
    assert ask(gateway, "dead-letters", "drop", first["id"]).json == {"dropped": 1}
    assert ask(gateway, "dead-letters", "drop", "--all", "--client-id", "b").json == {"dropped": 1}
    assert listed(gateway) == [second]


def test_a_replay_publishes_what_now_passes_as_it_was_sent(gateway, broker):
    gateway.start(*needing("good"), **DEAD)
    sent = {
        "content_type": "text/plain",
        "user_properties": [("a", "1"), ("a", "2")],
        "correlation_data": b"\0\xff",
        "response_topic": "answers/a",
    }
    client = gateway.client("a")
    assert client.publish("dev/a", "fair", retain=True, message_expiry=600, **sent) == codes.PAYLOAD_INVALID
    reject(client, "dev/a", ["bad"])
    reject(gateway.client("blocked"), "dev/blocked", ["fair"])
    gateway.reload(*needing("fair"), blockedClients=[{"clientIDs": ["blocked"]}])
    reader = broker.subscriber("reader", "#")

    for options, replayed in ((["--dry-run"], 1), ([], 1), ([], 0)):
        answer = replay(gateway, "--all", *options)
        assert (answer.status, answer.json) == (1, {"replayed": replayed, "kept": 2})
    assert "blockedClients[0]" in answer.errors
    broker.client("source").publish("marker", MARKER)
    (message,) = reader.messages_before()
    assert (message.topic, message.payload) == ("dev/a", b"fair")
    assert sent.items() <= message.properties.items()
    assert 500 < message.properties["message_expiry"] <= 600
    assert gateway.outcomes("publish") == {"filtered": 3, "forwarded": 1}
    assert broker.subscriber("late", "dev/a").receive().retain


def test_a_message_that_has_expired_since_is_not_replayed(gateway):
    client = gateway.start(*needing("good"), **DEAD).client("a")
    assert client.publish("dev/a", "fair", message_expiry=1) == codes.PAYLOAD_INVALID
    gateway.reload(*needing("fair"))
    eventually(lambda: "has expired" in replay(gateway, "--all", "--dry-run").errors)


def test_the_oldest_give_way_and_are_counted(gateway):
    gateway.start(*needing("good"), deadLetter={"topic": "dead", "keep": 2})
    reject(gateway.client("a"), "dev/a", "12345")
    assert [ask(gateway, "dead-letters", "show", each["id"]).json["content"] for each in listed(gateway)] == ["4", "5"]
    assert gateway.metric("sluicegate_dead_letters_discarded_total", cause="evicted") == 3


def test_a_retained_message_makes_one_letter_for_each_revision(gateway, source, broker):
    source.publish("state", "bad", retain=True)
    undertaker = broker.subscriber("undertaker", "dead")

    def subscribe(*names):
        for name in names:
            gateway.subscriber(name, "state")
        eventually(lambda: gateway.outcomes("deliver") == {"filtered": len(names)})

    gateway.start(*needing("good", "Deliver"), **DEAD)
    subscribe("a", "b", "c")
    gateway.restart()
    subscribe("d")
    source.publish("dead", MARKER)
    (letter,) = undertaker.messages_before()
    notes = dict(letter.properties["user_properties"])
    assert (notes["sluicegate-retain"], notes["sluicegate-revision"]) == ("true", gateway.status()["revision"])
    assert [each["time"] for each in listed(gateway)] == [notes["sluicegate-time"]]

    gateway.reload(*needing("fine", "Deliver"))
    gateway.subscriber("e", "state")
    eventually(lambda: len(listed(gateway)) == 2)
    assert replay(gateway).json == {"replayed": 0, "kept": 2}


def test_two_replicas_that_replay_at_once_send_each_letter_once(gateway, broker, tmp_path):
    contents = [b"fair %d" % number for number in range(300)]
    with Valkey(tmp_path / "valkey") as valkey, supervised(tmp_path / "other", broker.port) as other:
        for each in (gateway, other):
            each.arguments += ["--state", valkey.url]
        reject(gateway.start(*needing("good"), **DEAD).client("a"), "dev/a", contents)
        other.start(*needing("fair"), **DEAD)
        gateway.reload(*needing("fair"))
        reader = broker.subscriber("reader", "dev/#", qos=0)
        with ThreadPoolExecutor() as threads:
            assert sum(answer.json["replayed"] for answer in threads.map(replay, (gateway, other))) == len(contents)
        broker.client("source").publish("dev/marker", MARKER)
        assert reader.payloads_before() == contents
        assert listed(other) == []


def test_a_replay_that_is_killed_loses_no_letter(gateway, broker, scripted_broker):
    contents = [b"fair %d" % number for number in range(40)]
    reject(gateway.start(*needing("good"), **DEAD).client("a"), "dev/a", contents)
    gateway.reload(*needing("fair"), broker={"mqtt": {"port": scripted_broker.port}})
    with ThreadPoolExecutor() as threads:
        killed = threads.submit(replay, gateway)
        link = scripted_broker.accept()
        link.expect(Kind.CONNECT)
        link.send(Packet(Kind.CONNACK))
        for _ in range(30):
            link.send(Packet(Kind.PUBACK, link.expect(Kind.PUBLISH).id))
        link.expect(Kind.PUBLISH)
        gateway.kill()
        assert killed.result().status == 2
    reader = broker.subscriber("reader", "dev/#")
    assert replay(gateway.start(*needing("fair"), **DEAD)).json == {"replayed": 15, "kept": 0}
    assert [reader.receive().payload for _ in range(15)] == contents[25:]


def test_a_letter_waits_for_a_store_that_is_down(gateway, tmp_path):
    obstacle = tmp_path / "state"
    obstacle.touch()
    gateway.arguments += ["--state", obstacle]
    reject(gateway.start(*needing("good"), **DEAD).client("a"), "dev/a", "12")
    assert "state store" in ask(gateway, "dead-letters", "list").text
    obstacle.unlink()
    eventually(lambda: len(ask(gateway, "dead-letters", "list").json.get("letters", ())) == 2)


def test_nothing_that_a_page_or_a_proxy_sends_is_served(gateway):
    reject(gateway.start(*needing("good"), **DEAD).client("a"), "dev/a", "1")
    own, command = f"http://127.0.0.1:{gateway.admin_port}", {"Sec-Sluicegate-Command": "1"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for name in ("list", "show", "drop", "replay"):
        for headers in (
            {},
            {"Origin": own, "Sec-Fetch-Site": "same-origin"},
            command | {"Origin": own},
            command | {"Host": "rebound.example"},
            command | {"X-Forwarded-For": "192.0.2.1"},
        ):
            body = json.dumps({"all": True}).encode()
            with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
                opener.open(urllib.request.Request(f"{own}/commands/dead-letters/{name}", body, headers))
            refusal.value.close()
    assert len(listed(gateway)) == 1
