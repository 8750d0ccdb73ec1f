"""Stopping gently: the spread, and what becomes of wills."""

import signal

import pytest

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V311, Will
from support.processes import is_listening

OPEN = messaging_policy("open", "*")


@pytest.mark.parametrize(("wills", "fired"), [("Fire", "status"), ("Withdraw", "alarm")])
def test_excepted_wills_get_the_other_treatment(gateway, source, observer, wills, fired):
    gateway.start(OPEN, shutdown={"wills": wills, "except": ["alarm/+"]})
    for kind in ("status", "alarm"):
        for version in (V5, V311):
            gateway.client(f"{kind}{version}", version, will=Will(f"{kind}/{version}", b"gone"))
    assert gateway.process.terminate() == 0
    assert {observer.receive().topic for _ in range(2)} == {f"{fired}/{V5}", f"{fired}/{V311}"}
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_those_whose_turn_has_not_come_are_served_under_the_newest_rules(gateway, observer):
    gateway.start(OPEN, shutdown={"spread": "1h", "wills": "Withdraw"})
    stays, vanishes = gateway.client("stays"), gateway.client("vanishes", will=Will("status", b"gone"))
    newcomer = gateway.dial()
    gateway.process.signal(signal.SIGTERM)
    newcomer.until_closed()
    assert gateway.get("/readyz")[0] == 503 and stays.publish("t", b"served") == 0
    vanishes.vanish()
    assert [observer.receive().payload for _ in range(2)] == [b"served", b"gone"]

    gateway.reload(messaging_policy("other", "u"))
    assert stays.publish("t") == codes.NOT_AUTHORIZED and not is_listening(gateway.port)
    gateway.process.signal(signal.SIGINT)
    assert stays.disconnect_code() == codes.SERVER_SHUTTING_DOWN
    assert gateway.process.wait() == 0


def test_connections_end_one_after_another(gateway):
    gateway.start(OPEN, shutdown={"spread": "2s"})
    clients = [gateway.client(f"c{number}") for number in range(4)]
    gateway.process.signal(signal.SIGTERM)
    assert clients[0].disconnect_code() == codes.SERVER_SHUTTING_DOWN
    clients[-1].ping()
    assert {client.disconnect_code() for client in clients[1:]} == {codes.SERVER_SHUTTING_DOWN}
    assert gateway.process.wait() == 0
