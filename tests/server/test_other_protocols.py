"""STOMP and HTTP come in by the same layers as MQTT."""

import contextlib
import http.client
import socket

from support.manifests import messaging_policy
from support.processes import LOOPBACK, PATIENCE, free_port
from support.tokens import Issuer, key_set
from support.ways_in import listener, open_socket, open_websocket

VERIFYING = {"secretName": "server", "clientCertificate": "Optional", "clientCASecretName": "server"}


def test_stomp_over_secure_websocket_is_answered_in_the_kind_of_frame_that_it_sends(gateway, authority):
    way, port = listener("wss", "STOMP", transport="WebSocket", tls=VERIFYING), free_port()
    gateway.add_secret("server", **authority.issue("gateway").secret, **authority.secret)
    gateway.start(listeners=[way], broker={"flavor": "RabbitMQ", "stomp": {"port": port}})
    hello = "CONNECT\naccept-version:1.2\nhost:/\n\n\0"
    with socket.create_server((LOOPBACK, port)) as broker:
        broker.settimeout(PATIENCE)
        for sent, answer in ((hello, "CONNECTED\n"), (hello.encode(), b"CONNECTED\n")):
            with open_websocket(
                open_socket(way["port"], tls=authority.client()), "v10.stomp", "v12.stomp"
            ) as websocket:
                assert websocket.subprotocol == "v12.stomp"
                websocket.send(sent)
                with broker.accept()[0] as link:
                    link.recv(1000)
                    link.sendall(b"CONNECTED\nversion:1.2\n\n\0")
                    assert websocket.recv(PATIENCE).startswith(answer)


def test_https_knows_certificates_and_tokens_and_follows_a_tightened_listener(gateway, broker, authority):
    def caller(identity=None):
        connection = http.client.HTTPSConnection(LOOPBACK, way["port"], context=authority.client(identity), timeout=5)
        return contextlib.closing(connection)

    def post(connection, topic, **headers):
        connection.request("POST", f"/topics/{topic}", b"x" * 300_000, headers)
        with connection.getresponse() as response:
            response.read()
            return response.status

    way, issuer, watcher = listener("https", "HTTP", tls=VERIFYING), Issuer(), broker.subscriber("watcher", "#")
    gateway.add_secret(
        "server", **authority.issue("gateway").secret, **authority.secret, **{"jwks.json": key_set(issuer)}
    )
    policies = messaging_policy("vans", "${CommonName}"), messaging_policy("users", "${UserID}")
    gateway.start(*policies, listeners=[way], authentication={"jwt": [issuer.entry(secretName="server")]})
    with caller(authority.issue("van")) as van, caller() as ana:
        assert [post(van, "van"), post(van, "ana")] == [204, 403]
        assert post(ana, "ana", Authorization=f"Bearer {issuer.token('ana')}") == 204
        assert [watcher.receive().topic for _ in range(2)] == ["van", "ana"]
        gateway.reload(*policies, listeners=[way | {"tls": VERIFYING | {"clientCertificate": "Required"}}])
        assert ana.sock.recv(1) == b""
        assert post(van, "van") == 204
