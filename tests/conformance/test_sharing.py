"""Shared subscriptions."""

import pytest

from conformance.rig.terms import FILTERED, FORWARDED
from support.manifests import access_filter, messaging_policy

TOPICS = messaging_policy("topics", "VirtualTopic/*")


def names(policy="names", actions=("Control", "Receive"), role="*", **spec):
    return messaging_policy(policy, None, actions, {"clientIDs": [f"{role}-*"]}, subscription="*", **spec)


@pytest.fixture
def topic(name):
    """One that every broker with shared subscriptions can share."""
    return f"VirtualTopic/{name}"


@pytest.mark.needs("shared")
def test_a_member_needs_subscribe_on_the_topic_and_receive_on_the_name(site, topic, name):
    readers = messaging_policy("topics", topic, clients={"clientIDs": ["both-*", "topic-*"]})
    any_queue = messaging_policy("queues", None, "Receive", queue="*")
    site.serve(readers, any_queue, names("a", role="both"), names("b", role="name"), broadSubscriptions="Narrow")
    roles = ["topic", "name", "both"]
    assert [role for role in roles if site.client(role).may_subscribe(topic, share=name)] == ["both"]


@pytest.mark.needs("shared")
def test_creating_a_shared_subscription_needs_control_and_joining_one_does_not(site, topic, name):
    site.serve(TOPICS, names("owners", "Control", "owner"), names("members", "Receive"))
    member = site.client("member")
    assert not member.request(topic, share=name)  # `explain` cannot know whether it exists.
    assert "Control" in site.records(event="refused", client=member.id)[0]["reason"]
    assert site.client("owner").may_subscribe(topic, share=name)
    assert member.may_subscribe(topic, share=name)


@pytest.mark.needs("shared")
def test_the_subscription_policys_filters_run_after_the_topic_policys(site, topic, name):
    filters = [access_filter(word, "Contains", word) for word in ("first", "second")]
    site.serve(messaging_policy("topics", topic, filters=["first"]), names(filters=["second"]), *filters)
    member = site.client().subscribe(topic, share=name)
    stops = [(member.offer(topic, text), member.explanation["filter"]) for text in ("none", "first", "first second")]
    assert stops == [(FILTERED, "first"), (FILTERED, "second"), (FORWARDED, None)]
    assert site.records(client=member.id)[0]["filter"] == "first"


@pytest.mark.needs("shared", "wide window")
def test_the_subscription_policy_supplies_the_limits(site, topic, name):
    site.serve(messaging_policy("topics", topic, maxMessages=1), names(maxMessages=3))
    counters, member = site.counters(), site.client(slow=True).subscribe(topic, share=name).stall(topic)
    site.inject(topic, *"12345")
    counters.wait_for_discards(2)
    assert (member.release().texts(3), member.has_nothing_more(topic)) == (["1", "2", "3"], True)


@pytest.mark.needs("shared")
def test_a_revoked_member_leaves_all_messages_to_the_others(site, topic, name):
    site.serve(TOPICS, names())
    revoked, kept = (site.client(role).subscribe(topic, share=name) for role in ("revoked", "kept"))
    site.serve(TOPICS, names(role="kept"))
    revoked.catch_up()
    site.inject(topic, *"123456")
    assert sorted(kept.texts(6)) == list("123456")
    assert revoked.connection.unread() == 0


@pytest.mark.needs("shared")
def test_a_member_takes_no_rules(site, topic, name):
    member = site.serve(TOPICS, names()).client()
    assert not member.may_subscribe(topic, "Contains:a", share=name)
    assert member.may_subscribe(topic, share=name)


@pytest.mark.needs(without="shared")
@pytest.mark.variants
def test_a_shared_subscription_is_refused_where_it_would_not_be_one(site, topic, name):
    assert not site.serve(TOPICS, names()).client().may_subscribe(topic, share=name)
