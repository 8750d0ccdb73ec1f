"""Filters, dead letters, and the limits that a policy sets."""

import time

from support.manifests import access_filter
from support.stomp import encode
from support.stomp_front import queue_policy


def burying(stage):
    return access_filter("keep", "Contains", "keep", stages=[stage], onReject="DeadLetter")


def test_receipts_keep_their_order_around_filtered_sends_and_a_denial(front, q):
    client = front.serve(queue_policy("p", q, filters=["keep"]), access_filter("keep", "Contains", "keep")).client()
    bodies = ["keep", "drop", "drop", "keep", "drop"]
    frames = [encode("SEND", {"destination": f"/queue/{q}", "receipt": n}, body) for n, body in enumerate(bodies)]
    client.socket.sendall(b"".join(frames) + encode("SEND", {"destination": "/queue/other", "receipt": 5}))
    answers = [(frame.command, frame.headers["receipt-id"]) for frame in iter(client.read, None)]
    assert answers == [*(("RECEIPT", str(n)) for n in range(5)), ("ERROR", "5")]
    assert front.broker.drain(q) == ["keep", "keep"]


def test_dead_letters_go_to_a_topic_without_mqtt(front, q):
    only_stomp = dict(front.broker.settings)
    only_stomp.pop("mqtt", None)
    front.serve(
        queue_policy("p", q, filters=["keep"]), burying("Publish"), deadLetter={"topic": f"{q}/dead"}, broker=only_stomp
    )
    observer = front.broker.stomp().subscribe(f"/topic/{q}.dead")
    front.client().send(f"/queue/{q}", "drop")
    assert observer.texts(1) == ["drop"]


def test_dead_letters_go_to_a_queue_that_exists_with_settings_of_its_own(front, rabbitmq, q):
    front.serve(queue_policy("p", q, filters=["keep"]), burying("Publish"), deadLetter={"queue": f"{q}-dead"})
    observer = rabbitmq.stomp().subscribe(f"/queue/{q}-dead", x_max_length=100)
    front.client().send(f"/queue/{q}", "drop 1", "drop 2")
    assert observer.texts(2) == ["drop 1", "drop 2"]


def test_a_message_stays_in_its_queue_if_its_dead_letter_is_not_accepted(front, q):
    no_login = front.broker.settings | {"credentialsSecretName": "missing"}
    front.serve(queue_policy("p", q, filters=["keep"]), burying("Deliver"), deadLetter={"queue": "d"}, broker=no_login)
    front.broker.fill(q, "drop")
    assert "dead letter was not accepted" in front.client().subscribe(f"/queue/{q}").read().text
    assert front.broker.stomp().subscribe(f"/queue/{q}").texts(1) == ["drop"]


def test_the_expiry_cap_holds_whatever_the_sender_asks(front, q):
    client = front.serve(queue_policy("p", q, maxMessagesTimeToLive="1s")).client()
    for headers in ({}, {"expires": 0, "JMSExpiration": 0}, {"expires": 2**60, "expiration": 3_600_000}):
        client.send(f"/queue/{q}", "stale", **headers)
    time.sleep(1.2)
    assert front.broker.drain(q) == []


def test_scheduling_does_not_get_round_a_limit(front, activemq, q):
    client = front.serve(queue_policy("p", q, rateLimit={"messages": 5})).client()
    assert "get round" in client.refusal("SEND", {"destination": f"/queue/{q}", "AMQ_SCHEDULED_REPEAT": 1000})
