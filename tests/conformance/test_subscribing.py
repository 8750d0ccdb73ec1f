"""Which subscriptions are granted, and the check on every delivery."""

import pytest

from conformance.rig.terms import DENIED, FILTERED, FORWARDED, Message
from support.manifests import access_filter, messaging_policy

pytestmark = pytest.mark.needs("subscribe")

NEWS = messaging_policy("news", "news/*", except_=["news/secret/*"])


def grantable(site, *filters):
    return [each for each in filters if site.client().may_subscribe(each)]


def test_a_policy_must_cover_the_whole_filter(site):
    site.serve(NEWS, messaging_policy("one-level", "room/+"), messaging_policy("blind", "drop/*", "Publish"))
    covered = ["news/a", "news/+/c", "news/#", "room/1", "room/+"]
    assert grantable(site, *covered, "#", "+/a", "news", "room/#", "room/1/2", "drop/a") == covered


def test_a_filter_that_an_exception_covers_is_not_granted(site):
    assert grantable(site.serve(NEWS), "news/secret/a", "news/secret/#", "news/+/a") == ["news/+/a"]


@pytest.mark.variants
def test_excepted_topics_stay_out_of_a_wildcard_subscription(site):
    reader = site.serve(NEWS).client().subscribe("news/#")
    assert [reader.offer(topic, topic) for topic in ("news/secret/a", "news/a")] == [DENIED, FORWARDED]
    assert reader.received.destination == "news/a"
    assert site.records(event="refused", client=reader.id, action="Subscribe", destination="news/secret/a")


@pytest.mark.variants
def test_narrow_accepts_a_broad_filter_and_delivers_what_is_granted(site):
    reader = site.serve(NEWS, broadSubscriptions="Narrow").client().subscribe("#")
    outcomes = [reader.offer(topic, topic) for topic in ("payroll", "news/secret/a", "news/a")]
    assert outcomes == [DENIED, DENIED, FORWARDED]


def test_the_first_policy_for_a_deliverys_own_topic_supplies_its_filters(site):
    strict = messaging_policy("strict", "news/brief", filters=["short"])
    reader = site.serve(strict, NEWS, access_filter("short", "ContentLength", "5")).client().subscribe("news/#")
    assert [reader.offer(topic, f"on {topic}") for topic in ("news/brief", "news/long")] == [FILTERED, FORWARDED]


@pytest.mark.variants
def test_a_revoked_subscription_stays_and_flows_again_when_the_grant_returns(site):
    reader = site.serve(NEWS).client().subscribe("news/#")
    assert reader.offer("news/a", "before") == FORWARDED
    site.serve()
    assert reader.offer("news/a", "meanwhile") == DENIED
    site.serve(messaging_policy("narrower", "news/a"))
    assert reader.offer("news/a", "after") == FORWARDED


@pytest.mark.needs("retained")
@pytest.mark.variants
def test_retained_messages_are_authorized_filtered_and_held_to_the_rules(site):
    site.serve(NEWS, access_filter("short", "ContentLength", "6"), filters=["short"])
    stored = {"news/secret/a": "secret", "news/b": "too long", "news/c": "ruled", "news/d": "fine"}
    for topic, content in stored.items():
        site.inject(topic, Message(content, retain=True))
    counters, reader = site.counters(), site.client().subscribe("news/#", "!Contains:ruled")
    assert (reader.texts(1), reader.has_nothing_more("news/a")) == (["fine"], True)
    assert counters.outcomes("deliver") == {DENIED: 1, FILTERED: 2, FORWARDED: 2}
