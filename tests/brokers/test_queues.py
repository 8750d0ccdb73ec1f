"""Send, Receive and Browse, acknowledgements and transactions."""

import threading

import pytest

from support.manifests import access_filter
from support.stomp import encode
from support.stomp_site import queue_policy

KEEP = access_filter("keep", "Contains", "keep")
VERSIONS = ["1.0", "1.1", "1.2"]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("mode", "left"), [("auto", []), ("client", ["keep 3"]), ("client-individual", ["keep 1", "keep 3"])]
)
def test_each_ack_mode_settles_just_its_own_and_the_filtered(site, q, version, mode, left):
    site.serve(queue_policy("p", q, filters=["keep"]), KEEP)
    site.broker.fill(q, "keep 1", "drop", "keep 2", "drop", "keep 3")
    worker = site.client(version).subscribe(f"/queue/{q}", ack=mode)
    messages = worker.messages(3)
    assert [message.text for message in messages] == ["keep 1", "keep 2", "keep 3"]
    assert ("ack" in messages[0].headers) == (mode != "auto" and version == "1.2")
    if mode != "auto":
        worker.ack(messages[1])
    worker.disconnect()
    assert site.broker.drain(q) == left


def test_nack_reaches_the_broker(site, q):
    site.serve(queue_policy("p", q)).broker.fill(q, "bad", "good")
    worker = site.client().subscribe(f"/queue/{q}", ack="client-individual")
    worker.nack(worker.messages(2)[0], requeue="false").disconnect()
    assert site.broker.drain(q) == ["good"]


def test_an_ack_for_no_message_is_an_error(site, q):
    worker = site.serve(queue_policy("p", q)).client().subscribe(f"/queue/{q}", ack="client")
    assert "names no message" in worker.refusal("ACK", {"id": "T_1@@session@@1"})


def test_transactions_hold_sends(site, q):
    client = site.serve(queue_policy("p", q, filters=["keep"]), KEEP).client()
    for name, end in (("a", "ABORT"), ("b", "COMMIT")):
        client.do("BEGIN", {"transaction": name})
        client.write("SEND", {"destination": f"/queue/{q}", "transaction": name}, f"keep {name}")
        client.send(f"/queue/{q}", "drop", transaction=name).do(end, {"transaction": name})
    client.send(f"/queue/{q}", "keep last")
    assert site.broker.drain(q) == ["keep b", "keep last"]


def test_transactions_hold_acknowledgements(site, q):
    site.serve(queue_policy("p", q)).broker.fill(q, "1", "2", "3")
    worker = site.client().subscribe(f"/queue/{q}", ack="client")
    messages = worker.messages(3)
    worker.do("BEGIN", {"transaction": "a"}).ack(messages[2], transaction="a").do("ABORT", {"transaction": "a"})
    worker.do("BEGIN", {"transaction": "b"}).ack(messages[1], transaction="b").do("COMMIT", {"transaction": "b"})
    worker.disconnect()
    assert site.broker.drain(q) == ["3"]


def test_browse_never_consumes(site, activemq, q):
    site.serve(queue_policy("p", q, "Browse"))
    activemq.fill(q, "a", "b1", "b2")
    browse = {"id": 1, "destination": f"/queue/{q}", "browser": "true"}
    assert "Receive" in site.client().refusal("SUBSCRIBE", browse | {"browser": "false"})
    assert "true or false" in site.client().refusal("SUBSCRIBE", browse | {"browser": "TRUE"})
    assert "activemq.browser" in site.client().refusal("SUBSCRIBE", browse | {"activemq.browser": "false"})
    browser = site.client().do("SUBSCRIBE", browse | {"ack": "client", "filter": "Contains:b"})
    first, second, end = browser.messages(3)
    assert (first.text, second.text, end.headers["browser"]) == ("b1", "b2", "end")
    browser.ack(first).nack(second).disconnect()
    assert activemq.drain(q) == ["a", "b1", "b2"]


def test_a_revoked_consumer_gives_its_messages_back_and_returns_with_its_grant(site, q):
    site.serve(queue_policy("p", q)).broker.fill(q, "done", "held")
    worker = site.client().subscribe(f"/queue/{q}", ack="client-individual")
    done, held = worker.messages(2)
    worker.ack(done)
    site.serve(queue_policy("p", q, "Send"))
    worker.ack(held)  # too late to count
    site.broker.fill(q, "later")
    assert sorted(site.broker.drain(q)) == ["held", "later"]
    site.broker.fill(q, "again")
    site.serve(queue_policy("p", q))
    worker.ack(again := worker.message()).disconnect()
    assert (again.text, again.headers["subscription"]) == ("again", "1")
    assert site.broker.drain(q) == []


def test_unsubscribing_in_full_flow_loses_and_strands_nothing(site, q):
    site.serve(queue_policy("p", q))
    texts, filler = [str(number) for number in range(2000)], site.broker.stomp()
    filler.socket.sendall(b"".join(encode("SEND", {"destination": f"/queue/{q}"}, text) for text in texts[:-1]))
    filler.send(f"/queue/{q}", texts[-1])
    worker = site.client().subscribe(f"/queue/{q}")
    got = [worker.message().text]
    got += [message.text for message in worker.do("UNSUBSCRIBE", {"id": 1}).held]
    assert sorted(got + site.broker.drain(q)) == sorted(texts)


def test_killing_the_gateway_in_the_middle_loses_nothing(site, q):
    site.serve(queue_policy("p", q))
    texts, sender = [str(number) for number in range(10_000)], site.client()
    burst = b"".join(encode("SEND", {"destination": f"/queue/{q}"}, text) for text in texts[:-1])
    filling = threading.Thread(target=sender.socket.sendall, args=(burst,))
    filling.start()
    worker, handled = site.client().subscribe(f"/queue/{q}", ack="client-individual", prefetch_count=500), set()
    while len(handled) < 5000:
        message = worker.message()
        handled.add(message.text)
        worker.write("ACK", worker.naming(message))
    filling.join()
    sender.send(f"/queue/{q}", texts[-1])
    site.gateway.restart()

    worker = site.client().subscribe(f"/queue/{q}", ack="client-individual")
    while len(handled) < len(texts):  # a lost message makes this time out
        message = worker.message()
        handled.add(message.text)
        worker.write("ACK", worker.naming(message))
    assert handled == set(texts)


def test_a_consumer_needs_configure_to_declare_a_lossy_queue(site, rabbitmq, q):
    site.serve(queue_policy("p", q))
    for destination in (q, f"/queue/{q}"):
        assert "Configure" in site.client().refusal("SUBSCRIBE", {"id": 1, "destination": destination, "x-expires": 1})
    sender = site.client().send(f"/queue/{q}", "first").send(f"/amq/queue/{q}", "declares nothing", x_max_length=0)
    assert "Configure" in sender.refusal("SEND", {"destination": f"/queue/{q}", "x-max-length": 0})  # on a known route
    assert rabbitmq.drain(q) == ["first", "declares nothing"]
