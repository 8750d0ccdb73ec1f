"""STOMP over TLS and WebSocket."""

import queue

import pytest
import stomp

from support.certificates import Authority
from support.processes import LOOPBACK, PATIENCE
from support.stomp import encode, split
from support.stomp_site import queue_policy
from support.ways_in import listener, open_socket, open_websocket


def test_stomp_py_is_known_by_its_certificate(site, q, tmp_path):
    authority = Authority(tmp_path)
    site.gateway.add_secret(q, **authority.issue("gateway").secret, **authority.secret)
    secure = listener(
        "secure", "STOMP", tls={"secretName": q, "clientCertificate": "Required", "clientCASecretName": q}
    )
    site.serve(queue_policy("p", "${CommonName}"), listeners=[secure])
    address, identity = [(LOOPBACK, secure["port"])], authority.issue(q)
    client, inbox, handler = stomp.Connection12(address, vhost="/"), queue.Queue(), stomp.ConnectionListener()
    client.set_ssl(address, key_file=identity.key, cert_file=identity.certificate, ca_certs=authority.certificate)
    handler.on_message = handler.on_error = inbox.put
    client.set_listener("", handler)
    client.connect("guest", "guest", wait=True)
    client.subscribe(f"/queue/{q}", id="s")
    client.send(f"/queue/{q}", "own")
    assert inbox.get(timeout=PATIENCE).body == "own"
    client.send("/queue/other", "forged")
    assert "no policy grants Send" in inbox.get(timeout=PATIENCE).body


@pytest.mark.parametrize("body", ["größe", b"\0\xff"], ids=["text", "binary"])
def test_frames_pass_over_a_websocket(site, q, body):
    door = listener("web", "STOMP", transport="WebSocket")
    site.serve(queue_policy("p", q), listeners=[door])
    content = body.encode() if isinstance(body, str) else body
    with open_websocket(open_socket(door["port"]), "v12.stomp") as websocket:
        websocket.send(encode("CONNECT", {"accept-version": "1.2", "host": "/"}).decode())
        websocket.send(encode("SUBSCRIBE", {"id": 1, "destination": f"/queue/{q}"}).decode())
        send = encode("SEND", {"destination": f"/queue/{q}", "content-length": len(content)}, content)
        websocket.send(send.decode() if isinstance(body, str) else send)
        frames, data = [], b""
        while len(frames) < 2:
            frame, data = split(data)
            if frame:
                frames.append(frame)
            else:
                data += websocket.recv(PATIENCE, decode=False)
    assert [(frame.command, frame.body) for frame in frames] == [("CONNECTED", b""), ("MESSAGE", content)]


def test_each_websocket_message_holds_one_frame(site, q):
    door, texts = listener("web", "STOMP", transport="WebSocket"), [str(number) for number in range(20)]
    site.serve(queue_policy("p", q), listeners=[door]).broker.fill(q, *texts)
    with open_websocket(open_socket(door["port"]), "stomp") as websocket:
        websocket.send(encode("CONNECT", {"accept-version": "1.2", "host": "/"}).decode())
        websocket.send(encode("SUBSCRIBE", {"id": 1, "destination": f"/queue/{q}"}).decode())
        frames = [split(websocket.recv(PATIENCE, decode=False))[0] for _ in range(21)]
    assert [frame.text for frame in frames[1:]] == texts
