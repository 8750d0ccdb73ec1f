"""Both connections stay up for as long as the client is there, and no longer."""

import time

from support.manifests import messaging_policy
from support.mqtt import V5, V311, Kind, Packet, Will

OPEN = messaging_policy("open", "open/*")


def test_a_client_whose_publishes_are_all_dropped_keeps_its_broker_link(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN)
    pairs = []
    for version in (V5, V311):
        client = scripted_gateway.dial(version)
        pairs.append((client, scripted_broker.admit(client, keep_alive=2)))

    for _ in range(16):  # Twice the keep-alive: the client is never idle, and so never pings.
        for client, _ in pairs:
            client.send(client.publication("closed", qos=0))
        time.sleep(0.25)

    for client, link in pairs:
        client.send(client.publication("open/marker", qos=0))
        link.expect(Kind.PUBLISH)
        assert {packet.kind for packet in link.unread} == {Kind.PINGREQ}
        link.send(*(Packet(Kind.PINGRESP) for _ in link.unread), Packet(Kind.PUBLISH, topic="open/marker"))
        assert client.expect().kind is Kind.PUBLISH, "the client got the answer to a ping that it never sent"


def test_a_silent_client_is_dropped_and_its_will_fires(gateway, observer):
    gateway.start(OPEN)
    silent = [gateway.client(f"d{v}", v, keep_alive=1, will=Will(f"open/d{v}")) for v in (V5, V311)]
    patient = gateway.client("patient", keep_alive=0)
    assert {observer.receive().topic for _ in silent} == {"open/d5", "open/d4"}
    for client in silent:
        client.until_closed()
    patient.ping()


def test_the_brokers_keep_alive_is_honoured_for_an_old_client(scripted_gateway, scripted_broker):
    scripted_gateway.start(OPEN)
    for keep_alive in (0, 600):
        client = scripted_gateway.dial(V311)
        link = scripted_broker.admit(client, keep_alive=keep_alive, offering={"server_keep_alive": 1})
        link.expect(Kind.PINGREQ)
        link.send(Packet(Kind.PINGRESP), Packet(Kind.PUBLISH, topic="open/marker"))
        assert client.expect().kind is Kind.PUBLISH


def test_a_socket_that_never_finishes_connecting_is_closed(gateway):
    gateway.start(OPEN)
    mute, stuttering = gateway.dial(), gateway.dial()
    stuttering.send(b"\x10\x20\x00\x04MQ")
    for client in (mute, stuttering):
        client.socket.settimeout(60)
        assert client.until_closed() == []
