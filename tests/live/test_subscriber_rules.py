"""A subscriber narrows its own subscription, by user property or by a `$filter/` prefix."""

import json

import pytest

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V311, Kind, answer_subscriptions, durable
from support.rules import as_prefix, as_properties

OPEN = messaging_policy("open", "*", except_=["secret/*"])


def test_each_controller_sees_only_its_sector(gateway, source, version):
    gateway.start(OPEN)
    west = gateway.subscriber("west", as_prefix("Track", "Selector:content.lon < 10"), "marker", version=version)
    east = gateway.subscriber("east", "marker")
    assert east.subscribe("Track", **as_properties("Selector:content.lon >= 10")) == [1]
    for lon in (3, 10, 9.99, 25):
        source.publish("Track", json.dumps({"lon": lon}))
    source.publish("marker", MARKER)
    for controller, expected in ((west, [3, 9.99]), (east, [10, 25])):
        seen = [(message.topic, json.loads(message.payload)["lon"]) for message in controller.messages_before()]
        assert seen == [("Track", lon) for lon in expected]
    assert gateway.outcomes("deliver") == {"forwarded": 6, "filtered": 4}


def test_all_rules_must_pass_however_they_are_written(gateway, heard):
    gateway.start(OPEN)
    rules = ["Contains@1:a/b+#%", "!Regex:^x", "ContentLength:8"]
    for split in range(len(rules) + 1):
        reader = gateway.client(f"reader-{split}")
        assert reader.subscribe(as_prefix("t", *rules[:split]), **as_properties(*rules[split:])) == [1]
        assert heard(reader, "a/b+#%", "xa/b+#%", "a/b+#% and more", "other") == ["a/b+#%"]


def test_the_broker_sees_the_filters_without_their_prefixes(scripted_gateway, scripted_broker):
    client = scripted_gateway.start(OPEN).dial()
    link = scripted_broker.admit(client)
    client.send_subscribe("a", as_prefix("b/+", "Contains:x"), **as_properties("Contains:y"))
    answer_subscriptions(link, {"a": 1, "b/+": 0})
    assert client.expect(Kind.SUBACK).codes == [1, 0]


def test_subscribing_again_replaces_rules_and_unsubscribing_removes_them(gateway, heard, version):
    reader = gateway.start(OPEN).client("reader", version)
    reader.subscribe(as_prefix("t", "Contains:a"))
    assert heard(reader, "a", "b") == ["a"]
    reader.subscribe(as_prefix("t", "Contains:b"))
    assert heard(reader, "a", "b") == ["b"]
    reader.subscribe("t")
    assert heard(reader, "a", "b") == ["a", "b"]

    reader.subscribe(as_prefix("t", "Contains:a"))
    reader.unsubscribe(as_prefix("t", "Contains:a"))
    assert heard(reader, "a", "b") == []
    reader.subscribe("t/#")
    assert heard(reader, "a", "b") == ["a", "b"]


def test_a_bad_rule_refuses_only_its_subscription_and_says_why(gateway, heard):
    reader = gateway.start(OPEN).client("reader")
    reader.subscribe(as_prefix("t", "Contains:a"))
    faulty = {
        "no type": ["just words"],
        "unknown type": ["Nonesuch:x"],
        "unknown version": ["Contains@99:x"],
        "type not allowed": ["Redact:$.a"],
        "bad expression": ["Regex:("],
        "bad selector": ["Selector:a = = 1"],
        "too long": ["Contains:" + "x" * 4097],
        "too many": ["Contains:x"] * 9,
    }
    for fault, rules in faulty.items():
        reader.send_subscribe(as_prefix("t", *rules), "fine")
        answer = reader.expect(Kind.SUBACK)
        assert answer.codes == [codes.IMPLEMENTATION_SPECIFIC, 1], fault
        assert answer.properties["reason_string"], fault
    assert reader.subscribe("$filter/Contains:x", "$filter/Contains:%ff/t") == [codes.IMPLEMENTATION_SPECIFIC] * 2
    assert heard(reader, "a", "b") == ["a"]

    assert reader.subscribe(as_prefix("most", *["Contains:x"] * 8)) == [1]
    assert gateway.client("old", V311).subscribe(as_prefix("t", "Regex:("), "fine") == [codes.UNSPECIFIED_ERROR, 1]


@pytest.mark.parametrize("version", [V5, V311])
def test_overlapping_subscriptions_pass_what_either_wants_and_add_no_copies(gateway, broker, heard, version):
    gateway.start(OPEN)
    copies = len(heard(broker.subscriber("direct", "a/#", "a/+", version=version), "x", topic="a/b"))
    wide, narrow = as_prefix("a/#", "Contains:wide"), as_prefix("a/+", "Contains:narrow")
    reader = gateway.subscriber("reader", wide, narrow, version=version)

    both_match = heard(reader, "wide", "narrow", "neither", "wide and narrow", topic="a/b")
    assert list(dict.fromkeys(both_match)) == ["wide", "narrow", "wide and narrow"]
    assert max(map(both_match.count, both_match)) <= copies
    assert heard(reader, "wide", "narrow", topic="a/b/c") == ["wide"]


def test_rules_in_properties_apply_to_each_filter_of_their_packet(gateway, heard):
    reader = gateway.start(OPEN).client("reader")
    reader.subscribe("t", "u", **as_properties("Contains:a"))
    assert heard(reader, "a", "b", topic="t") == heard(reader, "a", "b", topic="u") == ["a"]


def test_the_rules_of_a_durable_session_survive_a_reconnect(gateway, source, heard, version):
    gateway.start(OPEN)
    gateway.subscriber("van", as_prefix("t", "Contains:a"), version=version, **durable(version)).disconnect()
    for content in ("a, while away", "b"):
        source.publish("t", content)
    van = gateway.client("van", version, **durable(version))
    assert heard(van, "a", "b") == ["a, while away", "a"]
    van.disconnect()
    assert heard(gateway.subscriber("van", "t/#", version=version), "a", "b") == ["a", "b"]


def test_a_subscriber_sees_its_own_subscription_identifiers_and_no_others(gateway, source):
    reader = gateway.start(OPEN).subscriber("reader", "marker")
    reader.subscribe(as_prefix("a/#", "Contains:wide"), subscription_ids=[1])
    reader.subscribe(as_prefix("a/+", "Contains:narrow"), subscription_ids=[2])
    reader.subscribe("b")
    for topic, content in (("a/b", "wide"), ("a/b", "narrow"), ("b", "plain"), ("marker", MARKER)):
        source.publish(topic, content)
    seen = [(message.payload, message.properties.get("subscription_ids")) for message in reader.messages_before()]
    assert seen == [(b"wide", [1]), (b"narrow", [2]), (b"plain", None)]


def test_a_new_rule_brings_no_second_round_of_other_retained_messages(gateway, source, heard):
    source.publish("state", "stored", retain=True)
    reader = gateway.start(OPEN).subscriber("reader", "state")
    reader.subscribe(as_prefix("t", "Contains:a"))
    assert heard(reader, "a") == ["stored", "a"]
