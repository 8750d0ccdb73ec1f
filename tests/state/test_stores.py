"""One contract, held on both stores."""

import asyncio
import contextlib
import itertools
import sqlite3
import time
from dataclasses import replace
from ipaddress import ip_address

import pytest

from sluicegate.engine.login import Login, Peer, Token
from sluicegate.state import rows
from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import Database
from sluicegate.state.location import Location
from sluicegate.state.records import NEVER, SessionRecord, StoredSubscription, StoreFailure
from sluicegate.state.replica import LEASE_SECONDS, Replica, notice_to_end
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks
from support.valkey import Valkey

POOL = "$share/pool/jobs/#"
LOGIN = Login(
    Peer("MQTT", "mqtts", ip_address("2001:db8::7"), "van-7", ("fleet",)),
    "van-7",
    token=Token("https://id", "radar", "ana", ("ops",), {"site": {"names": ["é", 1, None]}}, 2e9),
)
RULED = StoredSubscription("a/#", ("Contains:x",), 1, 7, ("a/#",))
RECORD = SessionRecord("van", "first", LOGIN, 600, True, (RULED, StoredSubscription(POOL, (), 1, 0, (POOL,))))
_endpoints = (f"endpoint-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield server


class Site:
    """Gateways that share a store, and a clock that the test can move."""

    def __init__(self, place, runner):
        self.location, self.run = Location(next(_endpoints), place), runner.run
        self.ahead, self.databases = 0, []

    def gateway(self, location=None):
        return Member(self, location or self.location)


class Member:
    def __init__(self, site, location):
        self.run, self.down, self.ended = site.run, False, []
        self.database = Database(lambda: self._locate(location))
        self.database.now = lambda: time.time() + site.ahead
        self.store = StateStore(self.database, Tasks())
        self.replica = Replica(self.store, self._end)
        site.databases.append(self.database)

    def _locate(self, location):
        if self.down:
            raise StoreError("cut off")
        return location

    async def _end(self, name):
        self.ended.append(name)

    def cut_off(self):
        self.down = True
        with pytest.raises(StoreError):
            self.run(self.database.check())

    def ask(self, method, argument):
        async def call():
            answer = asyncio.get_running_loop().create_future()
            getattr(self.store, method)(argument, answer.set_result)
            return await answer

        return self.run(call())

    def tell(self, method, *arguments):
        async def call():
            getattr(self.store, method)(*arguments)
            with contextlib.suppress(StoreError):
                await self.store.catch_up()

        self.run(call())


@pytest.fixture(params=["sqlite", "redis"])
def site(request, tmp_path):
    with asyncio.Runner() as runner:
        site = Site(tmp_path if request.param == "sqlite" else request.getfixturevalue("valkey").url, runner)
        yield site
        for database in site.databases:
            runner.run(database.close())


def test_a_record_reaches_other_gateways_of_its_endpoint_only(site):
    assert site.gateway().ask("save", RECORD) is None
    assert site.gateway().ask("load", "van") == RECORD
    outsider = site.gateway(replace(site.location, endpoint="another"))
    assert (outsider.ask("load", "van"), outsider.ask("is_held", POOL)) == (None, False)


def test_a_fresh_start_forgets(site):
    one, other = site.gateway(), site.gateway()
    one.ask("save", RECORD)
    other.tell("forget", "van")
    one.tell("leave", "van", "first", 600)
    assert (one.ask("load", "van"), one.ask("is_held", POOL)) == (None, False)


def test_a_record_expires_just_after_its_session(site):
    one = site.gateway()
    for key, expiry in (("van", 100), ("lasting", NEVER), ("passing", 0)):
        one.ask("save", replace(RECORD, key=key, subscriptions=RECORD.subscriptions[: 2 if key == "van" else 1]))
        one.tell("leave", key, "first", expiry)
    seen = []
    for site.ahead in (50, 101, 120):
        site.run(one.replica.clear_up())
        seen.append((one.ask("is_held", POOL), [k for k in ("van", "lasting", "passing") if one.ask("load", k)]))
    assert seen == [(True, ["van", "lasting"]), (False, ["van", "lasting"]), (False, ["lasting"])]


def test_the_old_connection_of_a_session_that_moved_changes_nothing(site):
    one, other, moved = site.gateway(), site.gateway(), replace(RECORD, owner="second")
    one.ask("save", RECORD)
    other.ask("save", moved)
    one.tell("leave", "van", "first", 0)
    assert one.ask("load", "van") == moved


def test_the_clients_of_a_dead_gateway_expire_and_those_of_a_living_one_do_not(site):
    dead, living = site.gateway(), site.gateway()
    site.run(dead.replica.beat())
    dead.ask("save", RECORD)
    dead.ask("save", replace(RECORD, key="passing", expiry=0))
    living.ask("save", replace(RECORD, key="connected"))
    seen = []
    for site.ahead in (0, LEASE_SECONDS + 1, 1000):
        site.run(living.replica.beat())
        site.run(living.replica.clear_up())
        seen.append([key for key in ("van", "passing", "connected") if living.ask("load", key)])
    assert seen == [["van", "passing", "connected"], ["van", "connected"], ["connected"]]

    site.run(dead.replica.beat())  # it was only cut off
    site.run(dead.store.catch_up())
    assert living.ask("load", "van") == RECORD


def test_what_could_not_be_written_is_written_later_unless_the_client_has_moved(site):
    one, other = site.gateway(), site.gateway()
    one.ask("save", replace(RECORD, key="leaver"))
    one.cut_off()
    for key in ("van", "mover"):
        assert one.ask("save", replace(RECORD, key=key)) == StoreFailure("the state store is unavailable: cut off")
    one.tell("leave", "leaver", "first", 0)
    one.tell("forget", "restarter")
    for key in ("mover", "restarter"):
        other.ask("save", replace(RECORD, key=key, owner="second"))
    one.down = False
    site.run(one.store.catch_up())
    records = [other.ask("load", key) for key in ("van", "mover", "restarter", "leaver")]
    assert [record and record.owner for record in records] == ["first", "second", "second", None]


def test_a_damaged_record_fails_its_own_session_until_that_starts_afresh(site):
    one = site.gateway()
    one.ask("save", RECORD)
    site.run(one.database.update([rows.key_of("hurt")], lambda *_: Row(b'{"record": \xff', {})))
    assert "damaged" in one.ask("load", "hurt").reason
    assert one.ask("load", "van") == RECORD
    one.tell("forget", "hurt")
    assert one.ask("load", "hurt") is None


def test_a_newer_format_is_refused(site, request):
    site.gateway().ask("save", RECORD)
    place, endpoint = site.location.place, site.location.endpoint
    if isinstance(place, str):
        request.getfixturevalue("valkey").client.set(f"sluicegate:{endpoint}:format", 2)
    else:
        with contextlib.closing(sqlite3.connect(place / f"{endpoint}.sqlite3")) as file:
            file.execute("PRAGMA user_version = 2")
    for method, argument in (("load", "van"), ("save", RECORD), ("is_held", POOL)):
        assert "format 2" in site.gateway().ask(method, argument).reason


def test_a_truncated_file_is_not_taken_for_a_new_store(tmp_path):
    with asyncio.Runner() as runner:
        site = Site(tmp_path, runner)
        file, one = tmp_path / f"{site.location.endpoint}.sqlite3", site.gateway()
        file.touch()
        assert "empty" in one.ask("load", "van").reason
        file.unlink()
        assert one.ask("save", RECORD) is None
        runner.run(one.database.close())


def test_a_long_search_finds_every_key_even_among_equal_times(site):
    database, times = site.gateway().database, {str(number): max(number, 1200) + 0.1 for number in range(3300)}
    site.run(database.update(times, lambda key, _: Row(b"x", {"label": times[key]})))
    assert site.run(database.find("label")) == times


def test_edits_from_several_gateways_at_once_are_all_kept(site):
    databases = [site.gateway().database for _ in range(3)]
    site.run(databases[0].check())

    async def add(database):
        for _ in range(15):
            await database.update(["n"], lambda _, value: Row(b"%d" % (int(value or 0) + 1), {}))

    async def race():
        await asyncio.gather(*map(add, databases[:2]))
        return await databases[2].read(["n"])

    assert site.run(race()) == {"n": b"30"}


def test_a_notice_is_obeyed_once_by_every_gateway(site):
    one, other = site.gateway(), site.gateway()

    async def post():
        await other.replica.beat()
        async with notice_to_end(one.database, "pool") as is_obeyed:
            assert not await is_obeyed()
            await other.replica.beat()
            await other.replica.beat()
            assert await is_obeyed()

    site.run(post())
    assert other.ended == ["pool"]


@pytest.mark.parametrize(
    "url",
    [
        "redis://ana:hunter2@127.0.0.1:{port}/0",
        "redis://127.0.0.1:{port}?password=hunter2",
        "redis://127.0.0.1:{port}?hunter2=1",
        "redis://127.0.0.1:hunter2/x@127.0.0.1:{port}",
    ],
)
def test_no_failure_quotes_a_password(valkey, url):
    with asyncio.Runner() as runner:
        site = Site(url.format(port=valkey.port), runner)
        failure = site.gateway().ask("load", "van")
        runner.run(site.databases[0].close())
    assert "hunter2" not in f"{failure.reason} {site.location} {site.location!r}"
