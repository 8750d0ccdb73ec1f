"""Who gets in, as whom, and what those who do not are told."""

import pytest

from support import codes
from support.manifests import connection_policy, messaging_policy
from support.mqtt import MARKER, V5, V31, V311, Kind, Packet
from support.mqtt_packets import frame, sized
from support.processes import eventually

OPEN = messaging_policy("open", "*")


def test_blocked_and_unlisted_clients_are_refused(gateway, version):
    vans = connection_policy("vans", {"clientIDs": ["van-*"]})
    gateway.start(vans, OPEN, blockedClients=[{"clientIDs": ["van-13"]}])
    for client_id in ("van-13", "bus-1", "VAN-1"):
        client = gateway.dial(version)
        connack = client.connect(client_id)
        assert connack.code == codes.in_connack(codes.NOT_AUTHORIZED, version)
        assert bool(connack.properties.get("reason_string")) == (version == V5)
        assert client.until_closed() == []
    gateway.client("van-1", version).ping()


def test_a_refused_client_does_not_touch_the_session_that_it_names(gateway, broker, observer):
    gateway.start(connection_policy("vans", {"clientIDs": ["van-*"]}), OPEN)
    rightful = broker.client("office")
    client = gateway.dial()
    client.send(Packet(Kind.CONNECT, client_id="office"), client.publication("t", "too early"))
    assert [(packet.kind, packet.code) for packet in client.until_closed()] == [(Kind.CONNACK, codes.NOT_AUTHORIZED)]
    rightful.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_a_wrong_password_gets_the_brokers_own_answer(gateway, broker, version):
    broker.start(users={"ana": "right"})
    gateway.start(OPEN, authentication={"passwords": "Broker"})
    direct_answer = broker.dial(version).connect("c", user="ana", password="wrong").code
    assert gateway.dial(version).connect("c", user="ana", password="wrong").code == direct_answer != 0


def test_nothing_is_passed_on_or_answered_before_the_broker_accepts_the_login(scripted_gateway, scripted_broker):
    scripted_gateway.start(messaging_policy("some", "allowed"), authentication={"passwords": "Broker"})
    client = scripted_gateway.dial()
    connect = Packet(Kind.CONNECT, client_id="c", user="ana", password=b"wrong")
    client.send(connect, client.publication("allowed"), client.publication("denied"))
    link = scripted_broker.accept()
    login = link.expect(Kind.CONNECT)
    assert (login.client_id, login.user, login.password) == ("c", "ana", b"wrong")

    link.send(Packet(Kind.CONNACK, code=codes.BAD_LOGIN))
    assert [(packet.kind, packet.code) for packet in client.until_closed()] == [(Kind.CONNACK, codes.BAD_LOGIN)]
    assert Kind.PUBLISH not in [packet.kind for packet in link.until_closed()]


def test_the_brokers_refusal_is_put_in_an_old_clients_words(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN)
    identifier_not_valid, server_busy, banned = 0x85, 0x89, 0x8A
    wording = {identifier_not_valid: 2, codes.SERVER_UNAVAILABLE: 3, server_busy: 3, codes.BAD_LOGIN: 4, banned: 5}
    for code, old_code in wording.items():
        client = scripted_gateway.dial(V311)
        client.send_connect("c")
        link = scripted_broker.accept()
        assert link.expect(Kind.CONNECT).version == V5
        link.send(Packet(Kind.CONNACK, code=code, properties={"reason_string": "no"}))
        assert client.expect(Kind.CONNACK).code == old_code


def test_an_id_that_the_broker_assigns_is_the_clients_id(gateway):
    gateway.start(messaging_policy("own", "dev/${ClientID}/*"))
    client = gateway.client("")
    assigned = client.connack.properties["assigned_client_id"]
    assert client.subscribe(f"dev/{assigned}/#", "dev//#") == [1, codes.NOT_AUTHORIZED]


def test_an_old_client_needs_an_id_for_a_durable_session(gateway):
    gateway.start(OPEN)
    gateway.client("", V311).ping()
    identifier_rejected = 2
    assert gateway.dial(V311).connect("", clean=False).code == identifier_rejected


def test_an_unknown_protocol_level_is_refused_in_words(gateway):
    gateway.start(OPEN)
    client = gateway.dial(V311)
    client.send(frame(0x10, sized("MQTT") + b"\x02\x02\x00\x00" + sized("c")))
    unacceptable_protocol_version = 1
    assert client.expect(Kind.CONNACK).code == unacceptable_protocol_version


def test_the_gateway_outlives_its_broker(gateway, broker, version):
    gateway.start(OPEN)
    connected = gateway.client("early", version)
    broker.stop()
    connected.until_closed()
    assert gateway.dial(version).connect("c").code == codes.in_connack(codes.SERVER_UNAVAILABLE, version)
    assert gateway.get("/readyz")[0] == 200

    broker.start()
    gateway.client("c", version).ping()


def test_connections_past_the_limit_wait_for_a_free_place(gateway):
    gateway.start(OPEN, limits={"maxConnections": 2}, mode="Audit")
    first, second = gateway.client("first"), gateway.client("second")
    for version in (V5, V311, V31):
        assert gateway.dial(version).connect("third").code == codes.in_connack(codes.QUOTA_EXCEEDED, version)
    second.ping()
    first.vanish()
    eventually(lambda: gateway.dial().connect("third").code == 0, "the place being free again")


@pytest.fixture
def challenged(scripted_gateway, scripted_broker):
    """A client and its broker link, after one challenge and response and before the verdict."""
    scripted_gateway.start(messaging_policy("some", "allowed"))
    client = scripted_gateway.dial()
    client.send_connect("c", auth_method="SCRAM-SHA-256", auth_data=b"hello")
    link = scripted_broker.accept()
    opening = link.expect(Kind.CONNECT).properties
    assert (opening["auth_method"], opening["auth_data"]) == ("SCRAM-SHA-256", b"hello")
    relay_auth(link, client, codes.CONTINUE_AUTHENTICATION, b"challenge")
    relay_auth(client, link, codes.CONTINUE_AUTHENTICATION, b"response")
    return client, link


def relay_auth(sender, receiver, code, data):
    packet = Packet(Kind.AUTH, code=code, properties={"auth_method": "SCRAM-SHA-256", "auth_data": data})
    sender.send(packet)
    assert receiver.expect() == packet


def test_enhanced_authentication_and_its_renewal_pass_through(challenged):
    client, link = challenged
    link.send(Packet(Kind.CONNACK, properties={"auth_method": "SCRAM-SHA-256", "auth_data": b"proof"}))
    assert client.expect(Kind.CONNACK).properties["auth_data"] == b"proof"
    assert client.publish("denied") == codes.NOT_AUTHORIZED

    relay_auth(client, link, codes.REAUTHENTICATE, b"again")
    relay_auth(link, client, codes.SUCCESS, b"welcome back")


def test_a_failed_challenge_lets_nothing_through(challenged):
    client, link = challenged
    link.send(Packet(Kind.CONNACK, code=codes.NOT_AUTHORIZED))
    assert [(packet.kind, packet.code) for packet in client.until_closed()] == [(Kind.CONNACK, codes.NOT_AUTHORIZED)]


def test_a_name_beside_another_method_of_login_is_no_identity(scripted_gateway, scripted_broker):
    """The broker checks the method's own data, which may be somebody else's, and never looks at the name."""
    admins = messaging_policy("admins", "*", clients={"userIDs": ["admin"]})
    scripted_gateway.start(admins, authentication={"passwords": "Broker"})
    client = scripted_gateway.dial()
    method = {"auth_method": "SCRAM-SHA-256"}
    link = scripted_broker.admit(client, user="admin", auth_data=b"n=guest", offering=method, **method)
    client.send(client.publication("t"))
    client.disconnect()
    assert Kind.PUBLISH not in [packet.kind for packet in link.until_closed()]
