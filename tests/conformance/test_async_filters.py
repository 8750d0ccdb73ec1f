"""A message waits for an async filter. Its connection's later messages wait behind it, and other clients do not."""

import pytest

from conformance.rig.plugin import Service
from conformance.rig.terms import FAILED, FILTERED, FORWARDED, Queue
from support.manifests import access_filter, messaging_policy
from support.stomp_site import queue_policy

POLICIES = messaging_policy("asks", "asks", filters=["consult"]), messaging_policy("free", "*")


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path / "service")


def subscribed(client, destination):
    """`Client.subscribe` would ask `explain` too, which with a plugin takes a process."""
    assert client.request(destination), client.connection.reason
    return client


def test_it_passes_rejects_or_replaces_and_is_asked_once_for_each_message(site, service):
    after = access_filter("after", "Contains", "shout", negate=True)
    site.serve(messaging_policy("p", "*", filters=["consult", "after"]), service.filter(stages=["Publish"]), after)
    client, observer, counters = site.client(), site.observer(), site.counters()
    client.write("t", "no")
    client.connection.answer()
    assert (counters.only_outcome("publish"), service.asked) == (FILTERED, ["no"])
    assert (client.publish("t", "shout"), observer.texts()) == (FORWARDED, ["SHOUT"])
    assert service.asked == ["no", "shout", "shout"]  # the last is that of `explain`


@pytest.mark.needs("connection")
def test_published_messages_keep_their_order_while_others_go_on(site, service):
    site.serve(*POLICIES, service.filter())
    client, other, observer = site.client(), site.client(), site.observer()
    other.write("free", "warm")
    assert other.is_accepted()
    for topic, text in (("free", "0"), ("asks", "1 wait"), ("free", "2"), ("asks", "no"), ("asks", "3")):
        client.write(topic, text)
    service.await_question("1 wait")
    other.write("asks", "other")
    assert other.is_accepted()
    assert sorted(observer.receive().text for _ in range(3)) == ["0", "other", "warm"]
    service.answer()
    assert [observer.receive().text for _ in range(3)] == ["1 wait", "2", "3"]


@pytest.mark.needs("subscribe")
def test_deliveries_keep_their_order_and_subscribers_share_a_question(site, service):
    site.serve(*POLICIES, service.filter())
    readers = [subscribed(site.client(), "+") for _ in range(2)]
    site.inject("free", "0")
    assert [reader.texts(1) for reader in readers] == [["0"]] * 2
    for topic, text in (("asks", "1 wait"), ("free", "2"), ("asks", "no"), ("asks", "3 shout"), ("free", "4")):
        site.inject(topic, text)
    service.await_question("1 wait")
    other = site.client()
    other.write("elsewhere/too", "x")
    assert other.is_accepted()
    service.answer()
    assert [reader.texts(4) for reader in readers] == [["1 wait", "2", "3 SHOUT", "4"]] * 2
    assert service.asked.count("1 wait") == 1 or site.can("bindings") or site.can("queues")  # their headers differ


@pytest.mark.needs("subscribe")
def test_a_subscribers_rule_may_be_async(site, service):
    site.serve(*POLICIES, service.filter(), subscriberFilterTypes=["Consult"])
    reader = site.client()
    assert reader.request("free", f"Consult:{service.folder}")
    site.inject("free", "no", "shout")
    assert reader.texts(1) == ["SHOUT"]


@pytest.mark.parametrize("text", ["wait", "crash"])
def test_a_timeout_is_the_plugins_fault_and_leaves_the_message_with_its_publisher(site, service, text):
    client, observer = site.serve(*POLICIES, service.filter(timeout="200ms")).client(), site.observer()
    client.write("asks", text)
    answer = client.connection.answer()
    told = {"mqtt5": 0x80, "http": 503}.get(site.adapter.name.partition("-")[0])
    assert (answer == told and not client.connection.ended) if told else client.connection.ended
    reason = "it gave no answer within 200ms" if text == "wait" else "it raised SystemExit"
    assert site.records(reason=f"filter consult failed: {reason}")
    assert observer.texts() == []


@pytest.mark.needs("consume")
@pytest.mark.parametrize("on_error", [{}, {"onError": "Drop"}])
def test_a_timeout_leaves_a_delivery_in_its_queue_unless_on_error_is_stated(site, service, name, on_error):
    consult, queue = service.filter(timeout="100ms", onReject="Drop", **on_error), Queue(name)
    reader = subscribed(site.serve(queue_policy("p", name, filters=["consult"]), consult).client(), queue)
    counters = site.counters()
    site.inject(queue, "wait")
    assert counters.only_outcome("deliver") == FAILED
    if on_error:
        assert reader.has_nothing_more(queue)
    else:
        reader.connection.wait_until_ended()
        assert site.observer(queue).receive().text == "wait"


@pytest.mark.parametrize("stage", ["Publish", "Deliver"])
def test_a_reload_judges_a_waiting_message_again_without_asking_again(site, service, stage):
    if stage == "Deliver" and not site.can("subscribe"):
        pytest.skip("it has no subscriptions")
    consult, stop = service.filter(stages=[stage]), access_filter("stop", "Contains", "never")
    client = site.serve(*POLICIES, consult).client()
    if stage == "Deliver":
        subscribed(client, "asks")
    counters = site.counters()
    client.write("asks", "wait") if stage == "Publish" else site.inject("asks", "wait")
    service.await_question("wait")
    site.serve(messaging_policy("asks", "asks", filters=["consult", "stop"]), consult, stop)
    service.answer()
    assert (counters.only_outcome(stage.lower()), service.asked) == (FILTERED, ["wait"])


@pytest.mark.needs("subscribe")
def test_what_waits_for_a_slow_client_keeps_its_order_when_a_reload_brings_an_async_filter(site, service):
    reader = subscribed(site.serve(messaging_policy("asks", "asks")).client(slow=True), "asks").stall("asks")
    site.inject("asks", "1 wait", "no", "2")
    site.serve(*POLICIES, service.filter())
    site.inject("asks", "3")
    service.answer()
    assert reader.release().texts(3) == ["1 wait", "2", "3"]


@pytest.mark.needs("browse")
def test_a_browse_waits_for_it(site, service, name):
    site.serve(queue_policy("p", name, filters=["consult"]), service.filter(onReject="Drop"))
    site.inject(Queue(name), "1", "no", "2 shout")
    assert site.client().browse(Queue(name)) == ["1", "2 SHOUT"]
