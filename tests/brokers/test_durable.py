"""Subscriptions that outlive their connection, or are shared by name."""

import json
import time

import pytest

from support.manifests import connection_policy, messaging_policy
from support.processes import eventually
from support.stomp_front import queue_policy

ANY_NAME = messaging_policy("names", subscription="*", actions=["Control", "Receive"])


def durable(front, topic):
    """The headers of a durable subscription to the topic."""
    own = {"ActiveMQ": {"activemq.subscriptionName": topic}, "RabbitMQ": {"durable": "true", "auto-delete": "false"}}
    return {"id": topic, "destination": f"/topic/{topic}"} | own[front.broker.flavor]


def shared(front, name):
    """The topic of a shared subscription, and its headers."""
    if front.broker.flavor == "ActiveMQ":
        return f"VirtualTopic.{name}", {"id": 1, "destination": f"/queue/Consumer.{name}.VirtualTopic.{name}"}
    return name, durable(front, name) | {"id": 1, "x-queue-name": name}


def test_a_durable_subscription_keeps_messages_until_it_is_deleted(front, q):
    front.serve(messaging_policy("p", q), ANY_NAME)
    headers, source = durable(front, q), front.broker.stomp()
    front.client(client_id=q).do("SUBSCRIBE", headers).disconnect()
    source.send(f"/topic/{q}", "kept")
    reader = front.client(client_id=q).do("SUBSCRIBE", headers)
    assert reader.texts(1) == ["kept"]
    reader.do("UNSUBSCRIBE", headers)
    source.send(f"/topic/{q}", "missed")
    reader.do("SUBSCRIBE", headers)
    source.send(f"/topic/{q}", "fresh")
    assert reader.texts(1) == ["fresh"]


def test_allow_durable_refuses_and_revokes(front, q):
    reader = front.serve(messaging_policy("p", q), ANY_NAME).client(client_id=q).do("SUBSCRIBE", durable(front, q))
    front.serve(messaging_policy("p", q), ANY_NAME, connection_policy(allowDurable=False))
    assert "no durable session" in reader.read().text
    passing = front.client(client_id=f"{q}-2").subscribe(f"/topic/{q}")
    assert "no durable session" in passing.refusal("SUBSCRIBE", durable(front, q))


def test_max_session_expiry_ends_the_subscription(front, rabbitmq, q):
    front.serve(messaging_policy("p", q), ANY_NAME, connection_policy(maxSessionExpiry="1s"))
    front.client().do("SUBSCRIBE", durable(front, q)).disconnect()
    source = rabbitmq.stomp().send(f"/topic/{q}", "stale")
    time.sleep(2.5)  # looking would count as using it
    reader = front.client().do("SUBSCRIBE", durable(front, q))
    source.send(f"/topic/{q}", "fresh")
    assert reader.texts(1) == ["fresh"]


def test_max_session_expiry_refuses_what_the_broker_would_keep_for_ever(front, activemq, q):
    front.serve(messaging_policy("p", q), connection_policy(maxSessionExpiry="1h"))
    assert "maxSessionExpiry" in front.client(client_id=q).refusal("SUBSCRIBE", durable(front, q))


@pytest.mark.parametrize(("behavior", "kept"), [("RejectNewMessages", "012"), ("DiscardOldMessages", "789")])
def test_max_messages_bounds_the_backlog(front, q, behavior, kept):
    limit = {"maxMessages": 3, "maxMessagesBehavior": behavior}
    names = messaging_policy("names", subscription="*", actions=["Control", "Receive"], **limit)
    front.serve(messaging_policy("p", q, **limit), names)
    front.client(client_id=q).do("SUBSCRIBE", durable(front, q)).disconnect()
    source = front.broker.stomp().send(f"/topic/{q}", *"0123456789")
    reader = front.client(client_id=q).do("SUBSCRIBE", durable(front, q))
    source.send(f"/topic/{q}", "end")
    assert reader.texts_before("end") == list(kept)


def test_a_shared_subscription_needs_receive_to_join_and_control_to_create(front, q):
    topic, headers = shared(front, q)
    topics = messaging_policy("p", topic.replace(".", "/"))
    front.serve(topics, queue_policy("any-queue", "*"))
    assert "Receive on this subscription" in front.client().refusal("SUBSCRIBE", headers)
    front.serve(
        topics,
        messaging_policy("owner", subscription=q, actions="Control", clients={"clientIDs": [q]}),
        messaging_policy("members", subscription=q, actions="Receive"),
    )
    assert "does not exist yet" in front.client().refusal("SUBSCRIBE", headers)
    front.client(client_id=q).do("SUBSCRIBE", headers).disconnect()
    assert "takes no rules" in front.client().refusal("SUBSCRIBE", headers | {"filter": "Contains:a"})
    front.broker.stomp().send(f"/topic/{topic}", "job")
    assert front.client().do("SUBSCRIBE", headers).texts(1) == ["job"]


def test_a_revoked_member_leaves_its_messages_to_the_others(front, q):
    topic, headers = shared(front, q)
    topics = messaging_policy("p", topic.replace(".", "/"))
    first = front.serve(topics, ANY_NAME).client().do("SUBSCRIBE", headers | {"ack": "client"})
    front.broker.stomp().send(f"/topic/{topic}", "job")
    assert first.texts(1) == ["job"]
    front.serve(topics, messaging_policy("one", subscription=q, actions="Receive", clients={"clientIDs": [q]}))
    assert front.client(client_id=q).do("SUBSCRIBE", headers).texts(1) == ["job"]


def test_a_subscription_named_after_a_queue_neither_drains_nor_deletes_it(front, rabbitmq, q):
    front.serve(messaging_policy("p", "*"), ANY_NAME)
    rabbitmq.fill(q, "private")
    _, headers = shared(front, q)
    thief = front.client().do("SUBSCRIBE", headers).do("UNSUBSCRIBE", headers)
    assert (thief.held, rabbitmq.drain(q)) == ([], ["private"])


def test_deleting_a_shared_subscription_needs_control(front, rabbitmq, q):
    member = front.serve(messaging_policy("p", q), ANY_NAME).client().do("SUBSCRIBE", durable(front, q))
    front.serve(messaging_policy("p", q), messaging_policy("members", subscription=q, actions="Receive"))
    assert "Control" in member.refusal("UNSUBSCRIBE", durable(front, q))


def test_an_absent_durable_subscriber_is_reported(front, rabbitmq, q):
    reported = {"disconnectedClientNotification": True}
    names = messaging_policy("names", subscription="*", actions=["Control", "Receive"], **reported)
    front.serve(messaging_policy("p", q, **reported), names, notifications={"topic": f"{q}/absent", "interval": "1s"})
    observer = front.broker.stomp().subscribe(f"/topic/{q}.absent")
    front.client(client_id=q).do("SUBSCRIBE", durable(front, q)).disconnect()
    front.client().send(f"/topic/{q}", "missed")
    report = json.loads(observer.message().body)
    assert (report["ClientId"], report["MessagesArrived"][0]["MessageCount"]) == (q, 1)


def test_reports_of_absent_subscribers_are_refused_without_mqtt(front, activemq, q):
    gateway = front.serve().gateway
    gateway.write(gateway.text(messaging_policy("p", q, disconnectedClientNotification=True), **front.settings))
    assert "needs an MQTT broker" in eventually(lambda: gateway.status()["error"])
