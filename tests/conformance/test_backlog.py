"""`maxMessages`, and the expiry of what waits for a slow client."""

import time

import pytest

from conformance.rig.terms import DENIED, FORWARDED, Message, Queue
from support.manifests import messaging_policy
from support.processes import eventually
from support.stomp_site import queue_policy

pytestmark = pytest.mark.needs("subscribe", "wide window")

OLDEST, NEWEST = "RejectNewMessages", "DiscardOldMessages"


def bounded(topic, most, behavior=None, name="bounded", **spec):
    return messaging_policy(name, topic, maxMessages=most, maxMessagesBehavior=behavior, **spec)


def stalled(site, destination, role="reader"):
    return site.client(role, slow=True).subscribe(destination).stall(destination)


def assert_gets_just(reader, destination, texts):
    assert reader.release().texts(len(texts)) == list(texts)
    assert reader.has_nothing_more(destination)


def wait_in_gateway(site, topic, *messages):
    """Publishes at the broker, and returns once the gateway has judged each message."""
    counters = site.counters()
    site.inject(topic, *messages)
    eventually(lambda: sum(counters.grants().values()) >= len(messages), "the messages reaching the gateway")


@pytest.mark.parametrize(("behavior", "kept"), [(None, "123"), (NEWEST, "789")], ids=["default", NEWEST])
def test_a_slow_reader_loses_the_excess_and_nobody_else_does(site, behavior, kept):
    site.serve(bounded("t", 3, behavior, clients={"clientIDs": ["reader-*"]}), messaging_policy("rest", "t"))
    counters, reader = site.counters(), stalled(site, "t")
    bystander = site.client("bystander").subscribe("t")
    site.inject("t", *"123456789")
    counters.wait_for_discards(6)
    assert bystander.texts(9) == list("123456789")
    assert_gets_just(reader, "t", kept)
    assert counters.outcomes("deliver")["discarded"] == 6
    assert site.records(client=reader.id, destination="t", outcome="discarded", policy="bounded")
    assert any(step["name"] == "maxMessages" for step in reader.explanation["steps"])


def test_the_policy_that_grants_the_subscription_sets_the_bound(site):
    site.serve(bounded("a/first", 2, name="first"), bounded("a/*", 4, name="wide"), bounded("a/last", 1, name="last"))
    for topic, kept in (("a/first", "12"), ("a/last", "1234")):
        counters, reader = site.counters(), stalled(site, topic)
        site.inject(topic, *"123456")
        counters.wait_for_discards(6 - len(kept))
        assert_gets_just(reader, topic, kept)


def test_without_max_messages_a_slow_reader_loses_nothing(site):
    counters = site.serve(messaging_policy("p", "t")).counters()
    reader, texts = stalled(site, "t"), [str(number).ljust(2**16) for number in range(40)]
    site.inject("t", *texts)
    assert_gets_just(reader, "t", texts)
    assert counters.outcomes("deliver") == {FORWARDED: 42}


@pytest.mark.parametrize(("behavior", "kept"), [(OLDEST, "12"), (NEWEST, "45")])
def test_under_narrow_each_policy_bounds_only_its_own_messages(site, behavior, kept):
    site.serve(bounded("x/a", 2, behavior, "few"), bounded("x/b", 1000, behavior, "many"), broadSubscriptions="Narrow")
    counters, reader = site.counters(), site.client(slow=True).subscribe("x/#").stall("x/b")
    large = [f"b{number}".ljust(2**16) for number in range(40)]
    site.inject("x/b", *large)
    site.inject("x/a", *"12345")
    counters.wait_for_discards(3)
    assert_gets_just(reader, "x/b", [*large, *kept])


def assert_a_new_bound_reaches(site, destination, policy):
    reader = site.serve(policy("p", destination)).client(slow=True).subscribe(destination)
    site.serve(policy("p", destination, maxMessages=2, maxMessagesBehavior=NEWEST))
    counters = site.counters()
    reader.catch_up().stall(destination)
    site.inject(destination, *"1234567")
    counters.wait_for_discards(5)
    assert_gets_just(reader, destination, "67")


@pytest.mark.needs(without="byte window")
def test_a_new_bound_reaches_an_existing_subscription(site):
    assert_a_new_bound_reaches(site, "t", messaging_policy)


@pytest.mark.needs("consume")
@pytest.mark.needs(without="fixed consumers")
def test_a_new_bound_reaches_an_existing_consumer(site, name):
    assert_a_new_bound_reaches(site, Queue(name), queue_policy)


def test_a_lower_bound_applies_to_what_already_waits(site):
    counters, reader = site.serve(bounded("t", 8)).counters(), stalled(site, "t")
    site.inject("t", *"123456789")
    counters.wait_for_discards(1)
    site.serve(bounded("t", 2, NEWEST))
    assert_gets_just(reader, "t", "78")


def test_what_waits_is_authorized_again_after_a_reload(site):
    counters = site.serve(bounded("t/*", 10)).counters()
    reader = site.client(slow=True).subscribe("t/+").stall("t/open")
    wait_in_gateway(site, "t/secret", "secret")
    wait_in_gateway(site, "t/open", "open")
    site.serve(bounded("t/*", 10, except_=["t/secret"]))
    assert_gets_just(reader, "t/open", ["open"])
    assert counters.outcomes("deliver") == {FORWARDED: 3, DENIED: 1}


def test_an_expired_message_is_never_delivered_and_is_the_first_to_give_way(site):
    site.serve(bounded("oldest", 3, OLDEST, "a"), bounded("newest", 3, NEWEST, "b"), bounded("roomy", 9, name="c"))
    readers = {topic: stalled(site, topic) for topic in ("oldest", "newest", "roomy")}
    counters = site.counters()
    for topic in readers:
        wait_in_gateway(site, topic, "1", Message("brief", expiry=2), "2")
    time.sleep(2.1)  # The passing of time is the subject.
    for topic in readers:
        wait_in_gateway(site, topic, "3")
    for topic, reader in readers.items():
        assert_gets_just(reader, topic, "123")
    assert counters.outcomes("deliver")["discarded"] == 3


@pytest.mark.needs("window")
def test_time_spent_waiting_comes_off_the_expiry(site):
    reader = stalled(site.serve(bounded("t", 3)), "t")
    wait_in_gateway(site, "t", Message(expiry=1000))
    time.sleep(2.1)  # The passing of time is the subject.
    assert 0 < reader.release().receive().expiry <= 998
