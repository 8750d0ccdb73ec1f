"""A subscriber narrows its own subscription."""

import pytest

from conformance.rig.terms import FAILED, FILTERED, FORWARDED, XML, Message
from support.manifests import messaging_policy

pytestmark = pytest.mark.needs("subscribe")

OPEN = messaging_policy("open", "*", except_=["secret/*"])


def test_rules_narrow_only_their_own_subscription(site):
    site.serve(OPEN)
    west, east = (site.client().subscribe("Track", f"Selector:content.lon {test}") for test in ("< 10", ">= 10"))
    everyone, positions = site.client().subscribe("Track"), [f'{{"lon": {lon}}}' for lon in (3, 10, 9.99, 25)]
    site.inject("Track", *positions)
    assert (west.texts(2), east.texts(2), everyone.texts(4)) == (positions[::2], positions[1::2], positions)


@pytest.mark.variants
def test_all_rules_must_pass(site):
    reader = site.serve(OPEN).client().subscribe("t", "Contains@1:a/b+#%", "!Regex:^x", "ContentLength:8")
    outcomes = [reader.offer("t", text) for text in ("other", "xa/b+#%", "a/b+#% and more", "a/b+#%")]
    assert outcomes == [FILTERED, FILTERED, FILTERED, FORWARDED]


def test_a_rule_reads_properties_the_topic_and_the_client(site):
    selector = "Selector:rank > 5 AND recipient = client.id AND message.topic LIKE 'jobs/%'"
    van = site.serve(OPEN).client().subscribe("+/+", selector)
    jobs = [("jobs/a", "5", van.id), ("jobs/b", "9", "another"), ("news/c", "9", van.id), ("jobs/d", "10", van.id)]
    outcomes = [van.offer(topic, Message(topic, None, {"rank": rank, "recipient": to})) for topic, rank, to in jobs]
    assert outcomes == [FILTERED, FILTERED, FILTERED, FORWARDED]


def test_a_rule_that_is_malformed_too_large_or_not_allowed_refuses_the_subscription(site):
    site.serve(OPEN)
    malformed = ["just words", "Nonesuch:x", "Contains@99:x", "Regex:(", "Selector:a = = 1"]
    for rules in [*([rule] for rule in malformed), ["Redact:$.a"], ["Contains:" + "x" * 4097], ["Contains:x"] * 9]:
        reader = site.client()
        assert not reader.may_subscribe("t", *rules), rules
        assert site.records(event="refused", client=reader.id)[0]["reason"] == reader.explanation["reason"]
    assert site.client().may_subscribe("t", *["Contains:" + "x" * 4000] * 8)


@pytest.mark.needs(without="bindings")
def test_a_subscription_that_is_refused_for_its_rule_is_not_counted_as_granted(site):
    counters = site.serve(OPEN).counters()
    assert not site.client().may_subscribe("t", "Regex:(")
    assert counters.grants() == {}
    assert site.client().may_subscribe("t", "Regex:a")
    assert counters.grants() == {"open": 1}


def test_a_rule_grants_nothing(site):
    site.serve(OPEN)
    assert [site.client().may_subscribe(topic, "Contains:x") for topic in ("secret/a", "$SYS/#")] == [False, False]


def test_the_endpoint_chooses_the_types_and_withdrawing_one_opens_nothing(site):
    site.serve(OPEN, subscriberFilterTypes=["Contains"])
    reader = site.client().subscribe("t", "Contains:keep")
    assert not site.client().may_subscribe("u", "Regex:keep")
    site.serve(OPEN, subscriberFilterTypes=[])
    assert not site.client().may_subscribe("u", "Contains:keep")
    assert site.client().may_subscribe("u")
    counters = site.counters()
    site.inject("t", "drop")
    assert (counters.only_outcome("deliver") != FORWARDED, reader.connection.unread()) == (True, 0)


def test_rules_outlive_a_reload(site):
    reader = site.serve(OPEN).client().subscribe("t", "Contains:keep")
    site.serve(messaging_policy("renamed", "*"))
    assert [reader.offer("t", text) for text in ("drop", "keep")] == [FILTERED, FORWARDED]


def test_a_rules_error_only_drops_the_message(site):
    reader = site.serve(OPEN, topics=[{"topic": "t", "contentType": XML}]).client().subscribe("t", "!XPath:/b")
    assert [reader.offer("t", text) for text in ("<a>", "<b/>", "<a/>")] == [FAILED, FILTERED, FORWARDED]


@pytest.mark.needs("connection", without="copies")
def test_where_subscriptions_overlap_a_message_arrives_if_the_rules_of_a_matching_one_pass(site):
    reader = site.serve(OPEN).client().subscribe("a/#", "Contains:wide").subscribe("a/+", "Contains:narrow")
    site.inject("a/b", "neither", "wide", "narrow")
    site.inject("a/b/c", "narrow, but too deep", "wide again")
    assert sorted(reader.texts(3)) == ["narrow", "wide", "wide again"]
    assert reader.connection.unread() == 0
