"""Stores that are full, or whose files have been cut."""

import asyncio
import os
import shutil

import pytest

from sluicegate.state import replica, rows
from sluicegate.state.backend import Row, StoreError, Swap
from sluicegate.state.database import Database
from sluicegate.state.location import Location
from sluicegate.state.sqlite import SqliteBackend
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks
from support.valkey import Valkey


def write(backend, numbers):
    backend.swap([Swap(str(number), None, Row(bytes(4000), {rows.DUE: 1})) for number in numbers], False)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_file_is_reported_and_left_as_it_is(tmp_path, share):
    backend = SqliteBackend(tmp_path / "live", "e")
    write(backend, range(100))
    backend.close()
    backend = SqliteBackend(tmp_path / "live", "e")
    write(backend, [100])
    killed = shutil.copytree(tmp_path / "live", tmp_path / "killed?")
    backend.close()
    files = [killed / "e.sqlite3", killed / "e.sqlite3-wal"]
    os.truncate(files[0], int(files[0].stat().st_size * share))
    before = [file.read_bytes() for file in files]
    with pytest.raises(StoreError, match="cut short"):
        SqliteBackend(killed, "e")
    assert [file.read_bytes() for file in files] == before


def test_a_full_redis_is_cleared_of_what_has_expired(tmp_path, monkeypatch):
    async def troubles_until_recovery(location):
        store, troubles = StateStore(Database(lambda: location), Tasks()), []
        leasing = asyncio.create_task(replica.Replica(store, None).keep_lease())
        async with asyncio.timeout(20):
            while not troubles or store.trouble:
                troubles += filter(None, [store.trouble])
                await asyncio.sleep(0.001)
        leasing.cancel()
        await store.database.close()
        return troubles

    monkeypatch.setattr(replica, "BEAT_SECONDS", 0.05)
    with Valkey(tmp_path, {"maxmemory-policy": "noeviction"}) as valkey:
        location = Location("e", valkey.url)
        backend = location.open()
        backend.check()
        write(backend, range(2000))
        backend.close()
        valkey.client.script_flush()
        valkey.client.config_set("maxmemory", "6mb")
        assert "maxmemory" in asyncio.run(troubles_until_recovery(location))[0]
        assert valkey.client.zcard("sluicegate:e:label:due") == 0
