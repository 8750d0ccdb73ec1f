"""Broker connections that are shared among those who log in alike."""

import asyncio
from types import SimpleNamespace

from sluicegate.engine.login import Credentials
from sluicegate.protocols import pool


class Client:
    is_open = True

    def close(self):
        self.is_open = False


class Driver:
    async def connect(self, *_):
        return Client()


def new_pool():
    """Returns a way to share a connection by password."""
    enforcer = SimpleNamespace(revision=SimpleNamespace(spec=SimpleNamespace(broker="broker")))
    kept, driver = pool.Pool(SimpleNamespace(enforcer=enforcer)), Driver()
    return lambda password: kept.shared(driver, Credentials("ana", password))


def test_a_login_is_given_up_in_time_but_not_under_a_request(monkeypatch):
    monkeypatch.setattr(pool, "REUSE_SECONDS", 0.01)

    async def scenario():
        shared = new_pool()
        async with shared(b"1") as first:
            await asyncio.sleep(0.02)  # timers fire in order, however late
            async with shared(b"1") as second:
                assert second is not first
            assert first.is_open
        assert not first.is_open

    asyncio.run(scenario())


def test_the_oldest_login_makes_room(monkeypatch):
    monkeypatch.setattr(pool, "MOST_KEPT", 2)

    async def scenario():
        shared, clients = new_pool(), []
        for password in (b"1", b"2", b"2", b"3"):
            async with shared(password) as client:
                clients.append(client)
        assert clients[1] is clients[2]
        assert [client.is_open for client in clients] == [False, True, True, True]

    asyncio.run(scenario())
