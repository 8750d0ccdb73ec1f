"""What a filter turns away can be kept, and is acknowledged only once the broker has the copy."""

import pytest

from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, JSON, Message, Queue
from support.manifests import access_filter, messaging_policy
from support.stomp_site import queue_policy

ORDERS = messaging_policy("orders", "orders*", filters=["has-id"])
SETTINGS = {"deadLetter": {"topic": "dead"}, "topics": [{"topic": "orders*", "contentType": JSON}]}
NO_LOGIN = {"credentialsSecretName": "missing"}


def has_id(**spec):
    return access_filter("has-id", "JSONSchema", '{"required": ["id"]}', **{"onReject": "DeadLetter"} | spec)


def notes(letter):
    return [letter.properties[f"sluicegate-{name}"] for name in ("destination", "filter", "stage", "client-id")]


@pytest.mark.variants
def test_a_rejected_publish_is_copied_with_its_circumstances(site):
    till, observer = site.serve(ORDERS, has_id(), **SETTINGS).client(), site.observer()
    assert till.publish("orders/a", "{}") == FILTERED
    (letter,) = observer.messages()
    assert (letter.destination, letter.text) == ("dead", "{}")
    assert notes(letter) == ["orders/a", "has-id", "Publish", till.id]
    assert letter.properties["sluicegate-reason"] == till.explanation["reason"]


@pytest.mark.needs("subscribe")
def test_a_rejected_delivery_is_copied_as_it_arrived(site):
    site.serve(ORDERS, has_id(), access_filter("redact", "Redact", "$.id"), filters=["redact"], **SETTINGS)
    reader, observer = site.client().subscribe("orders/+"), site.observer("dead")
    assert reader.offer("orders/a", '{"id": 1}') == FILTERED
    letter = observer.receive()
    assert (letter.text, notes(letter)) == ('{"id": 1}', ["orders/a", "has-id", "Deliver", reader.id])


@pytest.mark.needs("metadata")
def test_a_copy_keeps_its_type_and_properties_but_no_forged_note(site):
    till, observer = site.serve(ORDERS, has_id(), **SETTINGS).client(), site.observer()
    properties = {"colour": "a:b", "sluicegate-client-id": "somebody else"}
    assert till.publish("orders", Message("{}", JSON, properties)) == FILTERED
    (letter,) = observer.messages()
    assert (letter.content_type, letter.properties["colour"], notes(letter)[-1]) == (JSON, "a:b", till.id)


@pytest.mark.needs("subscribe")
@pytest.mark.variants
def test_a_copy_keeps_a_priority(site):
    reader, observer = site.serve(ORDERS, has_id(), **SETTINGS).client(), site.observer("dead")
    urgent = Message("{}", properties={"priority": "7"})
    if site.can("metadata"):
        assert reader.publish("orders", urgent) == FILTERED
        assert observer.receive().properties["priority"] == "7"
    assert reader.subscribe("orders").offer("orders", urgent) == FILTERED
    assert observer.receive().properties["priority"] == "7"


@pytest.mark.needs("reply-to", "mqtt link")
@pytest.mark.variants
def test_a_property_that_the_broker_would_act_on_is_renamed_in_a_copy_that_goes_to_a_queue(site, name):
    site.serve(ORDERS, queue_policy("answers", "answers"), has_id(), **SETTINGS | {"deadLetter": {"queue": name}})
    asking = Message("{}", properties={"reply-to": "/queue/answers", "priority": "7"})
    assert site.client().publish("orders", asking) == FILTERED
    found = site.observer(Queue(name)).receive().properties.get
    assert (found("sluicegate-original-reply-to"), found("reply-to"), found("priority")) == (
        "/queue/answers",
        None,
        "7",
    )


def test_errors_and_rejections_are_routed_apart_and_a_filter_may_name_its_own_destination(site):
    strict = has_id(onReject="Drop", onError="DeadLetter", deadLetter={"topic": "dead/unreadable"})
    till, observer = site.serve(ORDERS, strict, **SETTINGS).client(), site.observer()
    assert [till.publish("orders", content) for content in ("{}", "{")] == [FILTERED, FAILED]
    assert [(letter.destination, letter.text) for letter in observer.messages()] == [("dead/unreadable", "{")]


@pytest.mark.needs("queues")
@pytest.mark.variants
def test_copies_can_go_to_a_queue_that_no_client_may_send_to(site, name):
    queue, dead = Queue(name), Queue(f"{name}-dead")
    keep = access_filter("keep", "Contains", "keep", onReject="DeadLetter")
    client = site.serve(queue_policy("p", f"{name}*", filters=["keep"]), keep, deadLetter={"queue": dead}).client()
    observer, picture = site.observer(dead), Message(b"\0\xff", "image/png", {"colour": "a:b"})
    assert (client.publish(dead, "keep"), client.publish(queue, picture)) == (DENIED, FILTERED)
    stages = ["Publish"]
    if site.can("consume"):
        assert client.subscribe(queue).offer(queue, picture) == FILTERED
        client.leave()
        stages.append("Deliver")
    for stage in stages:
        letter = observer.receive()
        assert (letter.content, letter.content_type, letter.properties["colour"]) == (b"\0\xff", "image/png", "a:b")
        assert notes(letter) == [queue, "keep", stage, client.id]
    assert site.drain(queue) == []


def test_a_publish_is_not_acknowledged_if_its_copy_is_not_accepted(site):
    till = site.serve(ORDERS, has_id(), broker=NO_LOGIN, **SETTINGS).client()
    assert (till.publish("orders", "{}"), till.connection.ended) == (FAILED, site.can("connection"))
    assert "dead letter was not accepted" in site.records(client=till.id)[0]["reason"]


@pytest.mark.needs("durable")
def test_a_delivery_stays_with_the_broker_if_its_copy_is_not_accepted(site, name):
    topic, names = f"orders/{name}", messaging_policy("names", subscription="*", actions=["Control", "Receive"])
    van = site.serve(ORDERS, names, has_id(), broker=NO_LOGIN, **SETTINGS).client(durable=True).subscribe(topic)
    site.inject(topic, "{}")
    van.connection.wait_until_ended()
    site.serve(messaging_policy("orders", topic), names)
    assert van.resume().texts(1) == ["{}"]


@pytest.mark.needs("subscribe")
def test_neither_a_dead_letter_nor_a_subscribers_rule_makes_a_dead_letter(site):
    keep = access_filter("keep", "Contains", "keep", onReject="DeadLetter")
    site.serve(messaging_policy("audit", "dead"), messaging_policy("open", "open"), keep, filters=["keep"], **SETTINGS)
    observer = site.observer()
    auditor, picky = site.client().subscribe("dead"), site.client().subscribe("open", "Contains:blue")
    assert [auditor.offer("dead", text) for text in ("drop", "keep")] == [FILTERED, FORWARDED]
    assert [picky.offer("open", text) for text in ("keep red", "keep blue")] == [FILTERED, FORWARDED]
    assert [each.text for each in observer.messages() if each.destination == "dead"] == ["drop", "keep"]


@pytest.mark.needs("subscribe", "broker size limit")
def test_a_copy_that_the_broker_would_find_too_large_is_cut_and_ends_no_subscriber(site, name):
    dead, target = (Queue(name), {"queue": name}) if site.can("queues") else ("dead", {"topic": "dead"})
    largest = site.broker.largest_message(dead)
    reader = site.serve(ORDERS, has_id(), **SETTINGS | {"deadLetter": target}).client().subscribe("orders")
    observer = site.observer(dead)
    roomy = Message(b"{}".ljust(largest - 2000), properties={"note": "x" * 1850})
    assert [reader.offer("orders", each) for each in (roomy, "{}".ljust(largest - 150))] == [FILTERED] * 2
    letters = observer.receive(), observer.receive()
    omitted = [(letter.properties["sluicegate-omitted"], len(letter.content)) for letter in letters]
    assert omitted == [("properties", largest - 2000), ("content", 0)]
    assert reader.offer("orders", '{"id": 1}') == FORWARDED


@pytest.mark.needs("metadata", "connection")
def test_control_characters_in_a_copy_are_escaped(site):
    till, observer = site.serve(ORDERS, has_id(), **SETTINGS).client(), site.observer()
    assert till.publish("orders", Message("{}", properties={"note": "a\nb\x7f"})) == FILTERED
    assert observer.messages()[0].properties["note"] == r"a\nb\x7f"
