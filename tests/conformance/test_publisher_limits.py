"""What bounds a publisher: the life of its messages, its rate, their size, and the broker."""

import pytest

from conformance.rig.terms import FORWARDED, THROTTLED, Message, Queue
from support.manifests import messaging_policy
from support.stomp_site import queue_policy

OPEN = messaging_policy("p", "*")


def rated(burst):
    return messaging_policy("p", "*", rateLimit={"messages": 1, "per": "1h", "burst": burst})


def hours_left(observer):
    return [message.expiry and round(message.expiry / 3600) for message in observer.messages()]


@pytest.mark.variants
def test_the_publishers_policy_caps_the_expiry_from_the_reload_on(site):
    client, observer = site.serve(OPEN).client(), site.observer()
    assert client.publish("t") == FORWARDED
    site.serve(messaging_policy("p", "*", maxMessagesTimeToLive="10h"))
    assert client.publish("t") == FORWARDED
    assert hours_left(observer) == [None, 10]
    assert any(step["name"] == "maxMessagesTimeToLive" for step in client.explanation["steps"])


@pytest.mark.needs("metadata")
@pytest.mark.variants
def test_the_cap_shortens_an_expiry_and_never_lengthens_one(site, name):
    cap = {"maxMessagesTimeToLive": "10h"}
    client = site.serve(messaging_policy("topics", "t", **cap), queue_policy("queues", name, **cap)).client()
    for destination in ("t", Queue(name)) if site.can("queues") else ("t",):
        observer = site.observer(destination if isinstance(destination, Queue) else "#")
        for hours in (50, 5):
            assert client.publish(destination, Message(expiry=hours * 3600)) == FORWARDED
        assert hours_left(observer) == [10, 5]


@pytest.mark.needs("rate refusals")
def test_the_excess_over_a_rate_is_refused_for_each_client_until_the_limit_goes(site):
    loud = site.serve(rated(3)).client()
    assert [loud.publish("t") for _ in range(4)] == [FORWARDED] * 3 + [THROTTLED]
    site.close_clients()
    loud = site.client(id=loud.id)
    assert (loud.publish("t"), site.client().publish("t")) == (THROTTLED, FORWARDED)
    site.serve(OPEN)
    assert loud.publish("t") == FORWARDED


@pytest.mark.needs(without="rate refusals")
def test_a_sender_that_cannot_be_told_of_its_rate_waits_and_loses_nothing(site):
    loud, observer = site.serve(rated(1)).client(), site.observer()
    assert loud.publish("t", "first") == FORWARDED
    for text in "123":
        loud.write("t", text)
    assert site.client().publish("t", "from another") == FORWARDED
    assert observer.texts() == ["first", "from another"]
    site.serve(messaging_policy("p", "*", rateLimit={"messages": 20, "burst": 1}))
    assert [loud.is_accepted() for _ in range(3)] == [True] * 3
    assert observer.texts() == ["1", "2", "3"]


@pytest.mark.variants
def test_max_message_size_counts_what_the_protocol_counts(site):
    """Some protocols measure the content, and others the packet around it too."""
    site.serve(OPEN, limits={"maxMessageSize": 1024})
    accepted = {}
    for size in (800, 1020, 1025):
        client, message = site.client(), Message("x" * size)
        client.write("some/topic", message)
        accepted[size] = client.is_accepted()
        assert client.explain("Publish", "some/topic", message)["allowed"] == accepted[size], size
    assert (accepted[800], accepted[1025]) == (True, False)


@pytest.mark.needs("broker refusals")
def test_a_message_that_the_broker_refuses_counts_as_forwarded_and_is_logged(site):
    message = site.broker.message_to_refuse()
    counters, client = site.serve(OPEN).counters(), site.client()
    client.write("t", message)
    client.connection.answer()
    assert site.records(event="refused", client=client.id)
    assert counters.outcomes("publish") == {FORWARDED: 1}
