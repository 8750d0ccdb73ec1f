import asyncio
from types import SimpleNamespace

from sluicegate.engine.login import Login, Peer
from sluicegate.protocols.http import logins
from sluicegate.protocols.ports import Credentials


class Link:
    is_open = True

    def close(self):
        self.is_open = False


def pool():
    async def connect(*_):
        return Link()

    gate = SimpleNamespace(revision=SimpleNamespace(spec=SimpleNamespace(broker="broker")))
    return logins.Logins(SimpleNamespace(gate=gate), connect)


async def lease(kept, password):
    caller = SimpleNamespace(login=Login(Peer("HTTP")), for_broker=Credentials("ana", password), accepted=True)
    return await kept.shared(caller)


def test_a_login_is_given_up_in_time_but_not_under_a_request(monkeypatch):
    monkeypatch.setattr(logins, "REUSE_SECONDS", 0.01)

    async def scenario():
        kept = pool()
        with await lease(kept, b"1") as first:
            await asyncio.sleep(0.02)  # timers fire in order, however late
            with await lease(kept, b"1") as second:
                assert second is not first
            assert first.is_open
        assert not first.is_open

    asyncio.run(scenario())


def test_the_oldest_login_makes_room(monkeypatch):
    monkeypatch.setattr(logins, "MOST_KEPT", 2)

    async def scenario():
        kept, links = pool(), []
        for password in (b"1", b"2", b"2", b"3"):
            with await lease(kept, password) as link:
                links.append(link)
        assert links[1] is links[2]
        assert [link.is_open for link in links] == [False, True, True, True]

    asyncio.run(scenario())
