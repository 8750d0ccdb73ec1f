"""Subscriptions that outlive their connection, or are shared by name."""

from support.manifests import messaging_policy
from support.processes import eventually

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


def test_a_shared_subscription_outlives_its_creator_and_is_joined_without_control(front, q):
    topic, headers = shared(front, q)
    front.serve(
        messaging_policy("p", topic.replace(".", "/")),
        messaging_policy("owner", subscription=q, actions="Control", clients={"clientIDs": [q]}),
        messaging_policy("members", subscription=q, actions="Receive"),
    )
    front.client(client_id=q).do("SUBSCRIBE", headers).disconnect()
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


def test_reports_of_absent_subscribers_are_refused_without_mqtt(front, activemq, q):
    gateway = front.serve().gateway
    gateway.write(gateway.text(messaging_policy("p", q, disconnectedClientNotification=True), **front.settings))
    assert "needs an MQTT broker" in eventually(lambda: gateway.status()["error"])
