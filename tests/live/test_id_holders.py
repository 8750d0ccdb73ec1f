"""Client IDs among gateways that share a store, and across restarts and outages."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import codes
from support.gateway import supervised
from support.manifests import messaging_policy
from support.mqtt import V5, durable
from support.processes import eventually
from support.valkey import Valkey

OPEN = messaging_policy("open", "*")
BY_BROKER = {"authentication": {"passwords": "Broker"}}


@pytest.fixture(autouse=True)
def _users(broker):
    broker.start(users={"ana": "pw", "ben": "pw"})


def code(gateway, user, client_id="phone", **options):
    with gateway.dial(V5) as client:
        return client.connect(client_id, user=user, password="pw", **options).code


def test_replicas_agree_and_each_remembers_through_an_outage(gateway, broker, tmp_path):
    (tmp_path / "other").mkdir()
    with supervised(tmp_path / "other", broker.port) as other:
        with Valkey(tmp_path / "valkey") as valkey:
            for each in (gateway, other):
                each.arguments = ["--state", valkey.url]
                each.start(OPEN, **BY_BROKER)
            connected = gateway.client("desk", user="ana", password="pw")
            assert code(gateway, "ana", **durable(V5)) == codes.SUCCESS
            assert [code(other, "ben", each) for each in ("desk", "phone")] == [codes.NOT_AUTHORIZED] * 2
            assert code(other, "ana", "laptop", **durable(V5)) == code(gateway, "ana", "laptop") == codes.SUCCESS
            eventually(lambda: code(other, "ben", "laptop") == codes.SUCCESS, "a clean start freeing the ID")
        assert [code(gateway, "ben", each) for each in ("desk", "phone")] == [codes.NOT_AUTHORIZED] * 2
        assert code(gateway, "ben", "tablet") == connected.publish("t") == codes.SUCCESS


def test_of_two_who_ask_at_once_one_gets_the_id(gateway):
    gateway.start(OPEN, **BY_BROKER)
    with gateway.dial(V5) as ana, gateway.dial(V5) as ben:
        pairs = ((ana, "ana"), (ben, "ben"))
        with ThreadPoolExecutor(2) as pool:
            answers = list(pool.map(lambda pair: pair[0].connect("c", user=pair[1], password="pw").code, pairs))
        assert codes.NOT_AUTHORIZED in answers
        assert codes.SUCCESS in answers


def test_a_session_that_was_stored_without_its_holder_is_still_its_users(gateway, tmp_path):
    gateway.arguments = ["--state", tmp_path / "state"]
    ana = gateway.start(OPEN, **BY_BROKER).client("phone", user="ana", password="pw", **durable(V5))
    assert ana.subscribe("t") == [1]
    gateway.kill()
    with contextlib.closing(sqlite3.connect(tmp_path / "state" / "test.sqlite3")) as database, database:
        assert database.execute("DELETE FROM rows WHERE key = 'holding:phone'").rowcount == 1
    gateway.run()
    assert code(gateway, "ben") == codes.NOT_AUTHORIZED
    assert gateway.client("phone", user="ana", password="pw", **durable(V5)).connack.session_present
