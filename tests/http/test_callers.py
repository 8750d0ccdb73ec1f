import json
import signal
import socket
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from support.manifests import access_filter, connection_policy, messaging_policy
from support.mqtt import MARKER
from support.mqtt_packets import Kind, Packet
from support.processes import LOOPBACK, PATIENCE, eventually
from support.web import Events, Web, basic, serve_http

OPEN = messaging_policy("open", "*")
OWN = messaging_policy("own", "${UserID}")
BY_BROKER = {"passwords": "Broker"}
USERS = {"ana": "ana-secret", "ben": "ben-secret"}


def test_nothing_is_done_or_revealed_before_the_broker_accepts_the_login(site):
    site.broker.start(users=USERS)
    never = access_filter("never", "Contains", "never", onReject="DeadLetter")
    web = site.serve(OWN, never, filters=["never"], deadLetter={"topic": "dead"}, authentication=BY_BROKER).web()
    requests = [("POST", "/topics/ana"), ("POST", "/topics/ben"), ("GET", "/topics/ana"), ("GET", "/topics/ben")]
    for method, path in [*requests, ("DELETE", "/subscriptions/s")]:
        answer = web.ask(method, path, Authorization=basic("ana", "wrong-secret"))
        assert answer.problem == 401
        assert answer.headers["WWW-Authenticate"].startswith("Basic")
    assert site.outcomes("publish") == {}
    assert site.gateway.metric("sluicegate_policy_grants_total", policy="own") == 0
    assert site.gateway.metric("sluicegate_connections_total", protocol="HTTP", decision="refused") >= 5
    assert "-secret" not in site.gateway.output()


def test_each_request_on_a_connection_has_its_own_identity(site):
    site.broker.start(users=USERS)
    web = site.serve(OWN, authentication=BY_BROKER).web()
    attempts = [("ana", "ana", 204), ("ben", "ana", 403), ("ben", "ben", 204), ("ana", "ana", 204)]
    for user, topic, status in attempts:
        assert web.post(f"/topics/{topic}", Authorization=basic(user, USERS[user])).status == status
    assert site.broker.process.output().count(" as sluicegate~") == 2
    assert web.post("/topics/ana", Authorization=basic("ana", USERS["ben"])).problem == 401
    assert web.post("/topics/ana").problem == 401
    for malformed in ("Basic !", "Basic YW5h", "Digest x", "Bearer", "Basic /zph"):
        assert web.post("/topics/ana", Authorization=malformed).problem == 401


def test_connection_policies_and_blocked_clients_hold(site):
    known = connection_policy(clients={"clientIDs": ["d*"], "protocols": ["HTTP"], "listeners": ["http"]})
    site.serve(OPEN, known, blockedClients=[{"clientIDs": ["d13"]}])
    assert [site.web(Client_ID=name).post("/topics/t").status for name in ("d1", "x", "d13")] == [204, 403, 403]
    site.serve(OPEN, connection_policy(clients={"userIDs": ["*"]}), authentication=BY_BROKER)
    assert site.web().get("/topics/t").problem == 401


def test_an_mqtt_session_of_the_same_id_is_left_alone(site):
    site.serve(OPEN)
    with site.gateway.subscriber("d1", "t") as device:
        assert site.web(Client_ID="d1").get("/topics/t").contents == []
        assert site.web(Client_ID="d1").post("/topics/t", MARKER).status == 204
        assert device.payloads_before() == []


def test_http_connections_count_towards_max_connections(site):
    site.serve(OPEN, limits={"maxConnections": 2})
    site.events("/topics/t")
    with site.web() as second:
        assert second.post("/topics/t").status == 204
        assert site.web().post("/topics/t").problem == 503
    eventually(lambda: site.web().post("/topics/t").status == 204, "a free seat")


def test_tokens(site):
    key, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1", "alg": "ES256"}
    site.gateway.add_secret("keys", **{"jwks.json": json.dumps({"keys": [public]})})
    site.serve(OWN, authentication={"jwt": [{"issuer": "i", "audience": "a", "secretName": "keys"}]})

    def bearer(signer=key, **changes):
        claims = {"iss": "i", "aud": "a", "sub": "ana", "exp": time.time() + 600} | changes
        return "Bearer " + jwt.encode(claims, signer, "ES256", {"kid": "1"})

    web = site.web()
    assert [web.post(f"/topics/{topic}", Authorization=bearer()).status for topic in ("ana", "ben")] == [204, 403]
    bad = [bearer(other), bearer(aud="b"), bearer(exp=1), "Bearer opaque", basic("ana", "password")]
    assert [web.post("/topics/ana", Authorization=credentials).problem for credentials in bad] == [401] * 5

    brief = bearer(exp=int(time.time()) + 3)
    events = site.events("/topics/ana", Authorization=brief)
    assert web.get("/topics/ana", Authorization=brief).status == 200
    assert events.last_problem()["detail"] == "the token has expired"
    assert web.post("/topics/ana", Authorization=brief).problem == 401
    assert brief.rpartition(".")[2] not in site.gateway.output()


def test_control_ends_a_shared_subscription(site, source):
    sharing = messaging_policy("sharing", None, ["Control", "Receive"], {"clientIDs": ["w*"]}, subscription="jobs")
    site.serve(OPEN, sharing)
    with site.gateway.subscriber("worker", "$share/jobs/t", "marker") as worker:

        def heard():
            source.publish("t", "job")
            source.publish("marker", MARKER)
            return worker.payloads_before()

        assert site.web(Client_ID="other").ask("DELETE", "/subscriptions/jobs").problem == 403
        assert heard() == [b"job"]
        assert site.web(Client_ID="warden").ask("DELETE", "/subscriptions/jobs").status == 204
        assert heard() == []


@pytest.mark.parametrize(
    "request_head",
    [b"\x16\x03\x01 hello\r\n\r\n", b"GET /topics/t HTTP/1.1\r\nAuthorization: Bearer hunter2" + b"x" * 70_000],
    ids=["not-http", "long-header"],
)
def test_a_broken_request_is_answered_without_quoting_it(site, request_head):
    site.serve(OPEN)
    with socket.create_connection((LOOPBACK, site.port), PATIENCE) as client, client.makefile("rb") as answers:
        client.sendall(request_head)
        answer = answers.read()
    assert b" 400 " in answer
    assert b"application/problem+json" in answer
    assert "hunter2" not in answer.decode() + site.gateway.output()


def test_stalled_requests_are_ended_and_delay_nobody(site):
    site.serve(OPEN)
    beginnings = (
        b"",
        b"POST /topics/t HTTP/1.1\r\nHo",
        b"POST /topics/t HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nx",
    )
    stalled = [site.cleanup.enter_context(socket.create_connection((LOOPBACK, site.port), PATIENCE)) for _ in range(3)]
    for client, beginning in zip(stalled, beginnings, strict=True):
        client.sendall(beginning)
    assert site.web().post("/topics/t").status == 204
    assert [client.recv(12) for client in stalled] == [b"", b"", b"HTTP/1.1 408"]


def test_draining_finishes_a_request_under_way_and_ends_streams(gateway, scripted_broker):
    port = serve_http(gateway, OPEN)
    with Events(port, "/topics/t") as events, Web(port) as web:
        gateway.reload(OPEN, broker={"mqtt": {"port": scripted_broker.port}})
        web.connection.request("POST", "/topics/t", b"x")
        link = scripted_broker.accept()
        link.expect(Kind.CONNECT)
        link.send(Packet(Kind.CONNACK))
        publish = link.expect(Kind.PUBLISH)
        gateway.process.signal(signal.SIGTERM)
        assert events.last_problem()["status"] == 503
        link.send(Packet(Kind.PUBACK, publish.id))
        assert web.connection.getresponse().status == 204
        assert gateway.process.wait() == 0
