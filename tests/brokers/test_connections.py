"""Logging in, versions, heart-beats, malformed frames, and a real client."""

import queue

import pytest
import stomp

from support.manifests import connection_policy
from support.processes import LOOPBACK, PATIENCE
from support.stomp import encode
from support.stomp_site import queue_policy


def test_the_broker_checks_the_password_before_anything_goes_on(site, q):
    site.serve(queue_policy("p", q, clients={"userIDs": ["guest"]}), authentication={"passwords": "Broker"})
    client, hello = site.dial(), {"accept-version": "1.2", "login": "guest", "passcode": "wrong"}
    client.socket.sendall(encode("CONNECT", hello) + encode("SEND", {"destination": f"/queue/{q}"}, "forged"))
    assert "refused the login" in client.read().text
    site.client().send(f"/queue/{q}", "genuine")
    assert site.broker.drain(q) == ["genuine"]


def test_escapes_in_connect_are_read_as_the_broker_reads_them(site, q):
    site.serve(blockedClients=[{"clientIDs": [f"{q}:1", f"{q}\\x"]}])
    assert ["blocked" in site.dial().connect(client_id=q + end).text for end in (":1", "\\c1", "\\x")] == [True] * 3


def test_a_connection_ends_when_it_is_no_longer_allowed(site, q):
    client = site.serve().client(client_id=q)
    site.serve(connection_policy(), blockedClients=[{"clientIDs": [q]}])
    assert ("blocked" in client.read().text, client.read()) == (True, None)
    assert "blocked" in site.dial().connect(client_id=f" {q}\t").text


def test_headers_and_binary_bodies_pass_between_versions(site, q):
    site.serve(queue_policy("p", q))
    written = {"1.0": "a:b\\c", "1.1": "a\\cb\\\\c", "1.2": "a\\cb\\\\c"}
    clients = {version: site.client(version) for version in written}
    for receiver, reader in clients.items():
        assert reader.hello.headers["version"] == receiver
        reader.subscribe(f"/queue/{q}")
        for sender, writer in clients.items():
            writer.send(f"/queue/{q}", b"\0\n\n\xff", content_length=4, note=written[sender])
            message = reader.message()
            assert (message.body, message.headers["note"]) == (b"\0\n\n\xff", written[receiver])
        reader.do("UNSUBSCRIBE", {"id": 1})


def test_a_text_message_gains_no_length(site, activemq, q):
    site.serve(queue_policy("p", q, maxMessagesTimeToLive="1h")).client().send(f"/queue/{q}", "text")
    assert "content-length" not in activemq.stomp().subscribe(f"/queue/{q}").message().headers


def test_stomp_1_0_needs_no_ids_and_may_pad_its_values(site, q):
    client = site.serve(queue_policy("p", q)).client("1.0").send(f" /queue/{q}", "padded")
    message = client.subscribe(f"/queue/{q}", id=None, ack="client").message()
    assert (message.text, "subscription" in message.headers) == ("padded", False)
    client.ack(message).do("UNSUBSCRIBE", {"destination": f"/queue/{q}"})
    assert site.broker.drain(q) == []


def test_heart_beats_flow_while_the_client_is_slowed_and_silence_ends_the_connection(site, q):
    site.serve(queue_policy("p", q, rateLimit={"messages": 1, "per": "3s"}))
    client, silent = site.client(client_id=q, heart_beat="1000,1000"), site.client(heart_beat="1000,0")
    client.send(f"/queue/{q}", "1").write("SEND", {"destination": f"/queue/{q}", "receipt": "slowed"}, "2")
    while b"RECEIPT" not in client.buffer:
        client.buffer += client.socket.recv(1024) or pytest.fail(f"closed after {client.buffer}")
        client.socket.sendall(b"\n")
    assert client.buffer.startswith(b"\n\n\n")
    assert "silent" in silent.read().text


def test_a_malformed_or_oversized_frame_ends_only_its_connection(site, q):
    bystander = site.serve(queue_policy("p", q), limits={"maxMessageSize": "16Ki"}).client()
    start = f"SEND\ndestination:/queue/{q}\n".encode()
    for data, complaint in [
        (b"SENDER\n\n\0", "command"),
        (start + b"no colon\n\n\0", "name:value"),
        (start + b"a:\\t\n\n\0", "escape"),
        (start + b"content-length:1\n\nab\0", "content-length"),
        (start + b"content-length:99999\n\n", "larger"),
        (start + b"\n" + b"x" * 20_000, "larger"),
        (start + b"a:" + b"x" * 10_240 + b"\n\n\0", "longer"),
        (b"SEND\n\n\0", "destination"),
    ]:
        client = site.client()
        client.socket.sendall(data)
        error = client.read()
        assert (error.command, complaint in error.text, client.read()) == ("ERROR", True, None), error
    bystander.send(f"/queue/{q}", "fine")
    assert site.broker.drain(q) == ["fine"]


@pytest.mark.parametrize("connection", [stomp.Connection10, stomp.Connection11, stomp.Connection12])
def test_stomp_py_sends_receives_and_acknowledges(site, q, connection):
    site.serve(queue_policy("p", q))
    client, inbox = connection([(LOOPBACK, site.gateway.port)]), queue.Queue()
    listener = stomp.ConnectionListener()
    listener.on_message = listener.on_receipt = inbox.put
    client.set_listener("", listener)
    client.transport.vhost = "/"
    client.connect("guest", "guest", wait=True)
    client.subscribe(f"/queue/{q}", id="s", ack="client-individual")
    client.send(f"/queue/{q}", "größe", headers={"note": "a:b"})
    message = inbox.get(timeout=PATIENCE)
    assert (message.body, message.headers["note"]) == ("größe", "a:b")
    naming = {stomp.Connection10: ["message-id"], stomp.Connection11: ["message-id", "subscription"]}
    client.ack(*(message.headers[name] for name in naming.get(connection, ["ack"])), receipt="acknowledged")
    assert inbox.get(timeout=PATIENCE).headers["receipt-id"] == "acknowledged"
    client.disconnect()
    assert site.broker.drain(q) == []
