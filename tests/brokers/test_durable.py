"""Subscriptions that outlive their connection, or are shared by name."""

from support.manifests import messaging_policy
from support.processes import eventually

ANY_NAME = messaging_policy("names", subscription="*", actions=["Control", "Receive"])


def durable(site, topic):
    """The headers of a durable subscription to the topic."""
    own = {"ActiveMQ": {"activemq.subscriptionName": topic}, "RabbitMQ": {"durable": "true", "auto-delete": "false"}}
    return {"id": topic, "destination": f"/topic/{topic}"} | own[site.broker.flavor]


def shared(site, name):
    """The topic of a shared subscription, and its headers."""
    if site.broker.flavor == "ActiveMQ":
        return f"VirtualTopic.{name}", {"id": 1, "destination": f"/queue/Consumer.{name}.VirtualTopic.{name}"}
    return name, durable(site, name) | {"id": 1, "x-queue-name": name}


def test_a_durable_subscription_keeps_messages_until_it_is_deleted(site, q):
    site.serve(messaging_policy("p", q), ANY_NAME)
    headers, source = durable(site, q), site.broker.stomp()
    site.client(client_id=q).do("SUBSCRIBE", headers).disconnect()
    source.send(f"/topic/{q}", "kept")
    reader = site.client(client_id=q).do("SUBSCRIBE", headers)
    assert reader.texts(1) == ["kept"]
    reader.do("UNSUBSCRIBE", headers)
    source.send(f"/topic/{q}", "missed")
    reader.do("SUBSCRIBE", headers)
    source.send(f"/topic/{q}", "fresh")
    assert reader.texts(1) == ["fresh"]


def test_a_shared_subscription_outlives_its_creator_and_is_joined_without_control(site, q):
    topic, headers = shared(site, q)
    site.serve(
        messaging_policy("p", topic.replace(".", "/")),
        messaging_policy("owner", subscription=q, actions="Control", clients={"clientIDs": [q]}),
        messaging_policy("members", subscription=q, actions="Receive"),
    )
    site.client(client_id=q).do("SUBSCRIBE", headers).disconnect()
    site.broker.stomp().send(f"/topic/{topic}", "job")
    assert site.client().do("SUBSCRIBE", headers).texts(1) == ["job"]


def test_a_revoked_member_leaves_its_messages_to_the_others(site, q):
    topic, headers = shared(site, q)
    topics = messaging_policy("p", topic.replace(".", "/"))
    first = site.serve(topics, ANY_NAME).client().do("SUBSCRIBE", headers | {"ack": "client"})
    site.broker.stomp().send(f"/topic/{topic}", "job")
    assert first.texts(1) == ["job"]
    site.serve(topics, messaging_policy("one", subscription=q, actions="Receive", clients={"clientIDs": [q]}))
    assert site.client(client_id=q).do("SUBSCRIBE", headers).texts(1) == ["job"]


def test_a_subscription_named_after_a_queue_neither_drains_nor_deletes_it(site, rabbitmq, q):
    site.serve(messaging_policy("p", "*"), ANY_NAME)
    rabbitmq.fill(q, "private")
    _, headers = shared(site, q)
    thief = site.client().do("SUBSCRIBE", headers).do("UNSUBSCRIBE", headers)
    assert (thief.held, rabbitmq.drain(q)) == ([], ["private"])


def test_deleting_a_shared_subscription_needs_control(site, rabbitmq, q):
    member = site.serve(messaging_policy("p", q), ANY_NAME).client().do("SUBSCRIBE", durable(site, q))
    site.serve(messaging_policy("p", q), messaging_policy("members", subscription=q, actions="Receive"))
    assert "Control" in member.refusal("UNSUBSCRIBE", durable(site, q))


def test_reports_of_absent_subscribers_are_refused_without_mqtt(site, activemq, q):
    gateway = site.serve().gateway
    gateway.write(gateway.text(messaging_policy("p", q, disconnectedClientNotification=True), **site.settings))
    assert "needs an MQTT broker" in eventually(lambda: gateway.status()["error"])
