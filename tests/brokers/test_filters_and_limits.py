"""Filters, dead letters, and the limits that a policy sets."""

import time

from support.manifests import access_filter
from support.stomp import encode
from support.stomp_site import queue_policy


def dead_lettering(stage):
    return access_filter("keep", "Contains", "keep", stages=[stage], onReject="DeadLetter")


def test_receipts_keep_their_order_around_filtered_sends_and_a_denial(site, q):
    client = site.serve(queue_policy("p", q, filters=["keep"]), access_filter("keep", "Contains", "keep")).client()
    bodies = ["keep", "drop", "drop", "keep", "drop"]
    frames = [encode("SEND", {"destination": f"/queue/{q}", "receipt": n}, body) for n, body in enumerate(bodies)]
    client.socket.sendall(b"".join(frames) + encode("SEND", {"destination": "/queue/other", "receipt": 5}))
    answers = [(frame.command, frame.headers["receipt-id"]) for frame in iter(client.read, None)]
    assert answers == [*(("RECEIPT", str(n)) for n in range(5)), ("ERROR", "5")]
    assert site.broker.drain(q) == ["keep", "keep"]


def test_dead_letters_go_to_a_topic_without_mqtt(site, q):
    only_stomp = dict(site.broker.settings)
    only_stomp.pop("mqtt", None)
    site.serve(
        queue_policy("p", q, filters=["keep"]),
        dead_lettering("Publish"),
        deadLetter={"topic": f"{q}/dead"},
        broker=only_stomp,
    )
    observer = site.broker.stomp().subscribe(f"/topic/{q}.dead")
    site.client().send(f"/queue/{q}", "drop")
    assert observer.texts(1) == ["drop"]


def test_dead_letters_go_to_a_queue_that_exists_with_settings_of_its_own(site, rabbitmq, q):
    site.serve(queue_policy("p", q, filters=["keep"]), dead_lettering("Publish"), deadLetter={"queue": f"{q}-dead"})
    observer = rabbitmq.stomp().subscribe(f"/queue/{q}-dead", x_max_length=100)
    site.client().send(f"/queue/{q}", "drop 1", "drop 2")
    assert observer.texts(2) == ["drop 1", "drop 2"]


def test_a_message_stays_in_its_queue_if_its_dead_letter_is_not_accepted(site, q):
    no_login = site.broker.settings | {"credentialsSecretName": "missing"}
    site.serve(
        queue_policy("p", q, filters=["keep"]), dead_lettering("Deliver"), deadLetter={"queue": "d"}, broker=no_login
    )
    site.broker.fill(q, "drop")
    assert "dead letter was not accepted" in site.client().subscribe(f"/queue/{q}").read().text
    assert site.broker.stomp().subscribe(f"/queue/{q}").texts(1) == ["drop"]


def test_the_expiry_cap_holds_whatever_the_sender_asks(site, q):
    client = site.serve(queue_policy("p", q, maxMessagesTimeToLive="1s")).client()
    for headers in ({}, {"expires": 0, "JMSExpiration": 0}, {"expires": 2**60, "expiration": 3_600_000}):
        client.send(f"/queue/{q}", "stale", **headers)
    time.sleep(1.2)
    assert site.broker.drain(q) == []


def test_scheduling_does_not_get_round_a_limit(site, activemq, q):
    client = site.serve(queue_policy("p", q, rateLimit={"messages": 5})).client()
    assert "get round" in client.refusal("SEND", {"destination": f"/queue/{q}", "AMQ_SCHEDULED_REPEAT": 1000})
