"""A replayed message goes where it was sent, with what only its own protocol has."""

import time

import pytest
from pamqp.commands import Basic, Exchange, Queue

from support.amqp import publish
from support.amqp_site import EVERYTHING
from support.commands import asked
from support.manifests import access_filter
from support.stomp_site import queue_policy

SETTINGS = {"filters": ["check"], "deadLetter": {"topic": "dead"}}


def needing(text):
    return access_filter("check", "Contains", text, onReject="DeadLetter", stages=["Publish"])


def replay(gateway, name):
    return asked(gateway, "dead-letters/replay", all=True, client=name)


@pytest.mark.parametrize("is_private", [False, True], ids=["named reply queue", "private reply queue"])
def test_over_amqp_it_keeps_its_exchange_and_properties(amqp, q, is_private):
    direct = amqp.direct.client().fill(q)
    direct.ok(Exchange.Declare(exchange=q, exchange_type="topic"))
    direct.ok(Queue.Bind(queue=q, exchange=q, routing_key="orders.new"))
    client = amqp.serve(*EVERYTHING, needing("good"), **SETTINGS).client(q)
    reply_to = client.ok(Queue.Declare()).queue if is_private else "answers"
    sent = {"headers": {"n": 7}, "message_id": "m1", "priority": 3, "content_encoding": "identity", "app_id": "till"}
    client.code(publish("orders.new", "fair", exchange=q, reply_to=reply_to, expiration="600000", **sent))
    amqp.serve(*EVERYTHING, needing("fair"), **SETTINGS)
    assert replay(amqp.gateway, q) == {"replayed": 1, "kept": 0}
    got = direct.call(Basic.Get(queue=q, no_ack=True))
    assert (got.exchange, got.routing_key, got.body) == (q, "orders.new", b"fair")
    assert {name: getattr(got.properties, name) for name in sent} == sent
    assert got.properties.reply_to == (None if is_private else "answers")
    assert 500_000 < int(got.properties.expiration) <= 600_000


def test_over_stomp_it_keeps_its_expiry_and_its_reply_address_is_judged_again(site, broker_name, q):
    both = queue_policy("p", f"{q}*")
    expiry = {"expiration": "600000"} if broker_name == "rabbitmq" else {"expires": f"{time.time() * 1000 + 6e5:.0f}"}
    client = site.serve(both, needing("good"), **SETTINGS).client(**{"client-id": q})
    client.send(f"/queue/{q}", "fair", **expiry, **{"reply-to": f"/queue/{q}-answers", "correlation-id": "c1"})
    site.serve(queue_policy("p", q), needing("fair"), **SETTINGS)
    assert replay(site.gateway, q) == {"replayed": 0, "kept": 1}
    site.serve(both, needing("fair"), **SETTINGS)
    assert replay(site.gateway, q) == {"replayed": 1, "kept": 0}
    (message,) = site.broker.stomp().subscribe(f"/queue/{q}").messages(1)
    assert (message.text, message.headers["correlation-id"]) == ("fair", "c1")
    assert message.headers["reply-to"].endswith(f"{q}-answers")
    assert all(abs(int(message.headers[name]) - int(value)) < 100_000 for name, value in expiry.items())
