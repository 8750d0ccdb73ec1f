"""Other spellings, headers that name destinations, topics, and replies."""

import pytest

from support.manifests import access_filter, messaging_policy
from support.stomp_site import queue_policy


def test_other_spellings_reach_no_other_queue(site, q):
    site.serve(queue_policy("p", "*", except_=[q]), messaging_policy("t", "*"))
    spellings = [q, f"/queue/{q}", f"/amq/queue/{q}", f"/reply-queue/{q}", f"/exchange//{q}", f"queue\\c//{q}"]
    if site.broker.flavor == "ActiveMQ":
        spellings += [f"/queue/{q} ", f" /queue/{q}", f"/queue/a,{q}", f"/topic/a,/queue/{q}", f"/queue/{q}?a=b"]
        spellings += ["/queue/>", "/queue/*", f"/queue/{q}\\n"]
    site.broker.fill(q, "private")
    for destination in spellings:
        assert site.client().refusal("SEND", {"destination": destination}, "forged")
        assert site.client().refusal("SUBSCRIBE", {"id": 1, "destination": destination})
    site.client().do("SEND", [("destination", f"/queue/{q}-mine"), ("destination", f"/queue/{q}")], "second")
    assert (site.broker.drain(q), site.broker.drain(f"{q}-mine")) == (["private"], ["second"])


def test_a_bare_name_is_a_queue(site, q):
    client = site.serve(queue_policy("p", q)).client().send(q, "bare")
    assert client.subscribe(q).texts(1) == ["bare"]


def test_headers_that_name_a_destination_are_authorized_or_refused(site, q):
    site.serve(queue_policy("in", q, "Send"), queue_policy("answers", f"{q}-answers", "Receive"))
    others = {"ActiveMQ": ["JMSReplyTo"], "RabbitMQ": ["x-dead-letter-routing-key", "x-queue-name", "CC"]}
    for header in ["reply-to", *others[site.broker.flavor]]:
        assert header in site.client().refusal("SEND", {"destination": f"/queue/{q}", header: "/queue/private"})
    site.client().send(f"/queue/{q}", "ask", reply_to=f"/queue/{q}-answers")
    assert site.broker.drain(q) == ["ask"]


@pytest.mark.parametrize("version", ["1.0", "1.2"])
def test_request_and_reply_on_a_temporary_queue(site, q, version):
    site.serve(queue_policy("p", q), access_filter("clean", "Contains", "secret", negate=True), filters=["clean"])
    asker, server = site.client(version), site.client(version).subscribe(f"/queue/{q}")
    if site.broker.flavor == "ActiveMQ":
        asker.subscribe("/temp-queue/answers")
    asker.send(f"/queue/{q}", "ask", reply_to="/temp-queue/answers")
    address = server.message().headers["reply-to"]
    assert "reply-to was delivered" in site.client(version).refusal("SEND", {"destination": address}, "forged")
    assert "only the connection" in site.client(version).refusal("SUBSCRIBE", {"id": 1, "destination": address})
    server.send(address, "a secret", "the answer")
    assert asker.texts(1) == ["the answer"]


def test_one_topic_policy_serves_stomp_with_its_exceptions_and_rules(site, q):
    site.serve(messaging_policy("p", f"{q}/#", except_=[f"{q}/private/*"]))
    rest = ">" if site.broker.flavor == "ActiveMQ" else "#"
    rules = {"filter": "Contains\\ckeep", "filter-2": "!Selector:colour = 'red'"}
    reader = site.client().subscribe(f"/topic/{q}.{rest}", **rules)
    site.broker.stomp().send(f"/topic/{q}.private.a", "keep out")
    site.client().send(f"/topic/{q}.a", "drop", colour="blue").send(f"/topic/{q}.a.b", "keep red", colour="red").send(
        f"/topic/{q}.a.b", "keep", colour="blue"
    )
    assert reader.texts(1) == ["keep"]
    assert "no policy" in site.client().refusal("SUBSCRIBE", {"id": 1, "destination": "/topic/*.a"})
    assert "wildcards" in site.client().refusal("SEND", {"destination": f"/topic/{q}.*.a"})
    assert "rule 1" in site.client().refusal("SUBSCRIBE", {"id": 1, "destination": f"/topic/{q}", "filter": "Regex:("})
