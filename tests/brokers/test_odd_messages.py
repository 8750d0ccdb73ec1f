"""A message hurts only its sender, even one that was published at the broker."""

import pytest

from support.stomp import encode
from support.stomp_site import queue_policy


def _with_a_frame_inside(queue):
    """A text that is no UTF-8. Once a broker has mended it, its `content-length` ends just before the inner frame."""
    inner = b"\0\n" + encode("ERROR", {"message": "forged"})[:-1]
    body = b"\xff" * (len(inner) // 2) + b"x" * (len(inner) % 2)
    body += inner[: len(inner) // 2 * 2]
    return {"destination": f"/queue/{queue}", "amq-msg-type": "Text", "content-length": len(body)}, body


def test_text_that_is_not_utf_8_makes_no_frame(site, activemq, q):
    consumer, sender = site.serve(queue_policy("p", q)).client().subscribe(f"/queue/{q}"), site.client()
    sender.send(f"/queue/{q}", "größe \ufffd", amq_msg_type="text", content_length=11)
    assert "not UTF-8" in sender.refusal("SEND", *_with_a_frame_inside(q))
    headers, body = _with_a_frame_inside(q)
    activemq.stomp().do("SEND", headers, body).send(f"/queue/{q}", "last")
    bodies = list(iter(lambda: consumer.message().body, b"last"))
    assert bodies[0].decode() == "größe \ufffd"
    assert bodies[1:] in ([], [body])  # withheld, or else delivered as it was by a release that mends nothing


def test_headers_near_their_limit_end_no_consumer(site, rabbitmq, q):
    consumer = site.serve(queue_policy("p", q)).client().subscribe(f"/queue/{q}")
    site.client().send(f"/queue/{q}", "large", **{f"h{n:02}": "x" * 9350 for n in range(14)})
    rabbitmq.fill(q, "small")
    assert consumer.texts(2) == ["large", "small"]


def test_a_stream_is_read_under_max_messages(site, rabbitmq, q):
    rabbitmq.fill(q, "first", "second", x_queue_type="stream")
    stream = {"ack": "client", "prefetch_count": 10, "x_stream_offset": "first"}
    reader = site.serve(queue_policy("p", q, maxMessages=100)).client().subscribe(f"/amq/queue/{q}", **stream)
    assert reader.texts(2) == ["first", "second"]
    reader.do("UNSUBSCRIBE", {"id": 1})


def test_ack_auto_acknowledges_nothing_that_is_still_in_the_gateway(site, stomp_broker, q):
    sender, texts = stomp_broker.stomp(), [f"{n:<50000}" for n in range(300)]
    sender.send(f"/queue/{q}", *texts)
    slow = site.serve(queue_policy("p", q)).client().subscribe(f"/queue/{q}")
    got = slow.texts(1)
    site.gateway.process.kill()
    got += [frame.text for frame in (*slow.held, *iter(slow.read, None))]
    assert {*got, *stomp_broker.drain(q)} == set(texts)


@pytest.mark.parametrize("other", ["before", "after", "gone"])
def test_settling_together_leaves_nothing_of_its_own_and_takes_nothing_of_another(site, stomp_broker, q, other):
    client, texts = site.serve(queue_policy("p", f"{q}*")).client(), [str(n) for n in range(50)]
    stomp_broker.fill(f"{q}-held", "held")

    def hold():
        assert client.subscribe(f"/queue/{q}-held", id="é:1", ack="client-individual").texts(1) == ["held"]

    def take():
        stomp_broker.fill(q, *texts)
        assert client.texts(len(texts)) == texts

    if other == "before":
        hold()
    client.subscribe(f"/queue/{q}", id=2)
    take()
    if other != "before":
        hold()
        take()
    if other == "gone":
        client.do("UNSUBSCRIBE", {"id": "é:1"})
        take()
    client.do("DISCONNECT")
    assert (stomp_broker.drain(q), stomp_broker.drain(f"{q}-held")) == ([], ["held"])
