"""One gateway's place among those that share a store: its lease, notices to all, and clearing up after the dead.

There is no leader. Each job is a set of atomic edits that any number of gateways may make at once.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from secrets import token_hex

from sluicegate.state import rows
from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import PAGE, Database, Keep
from sluicegate.state.format import decode
from sluicegate.state.records import Absence, StoredSession
from sluicegate.state.store import StateStore

BEAT_SECONDS = 1.0
LEASE_SECONDS = 10.0  # a gateway that is silent for so long is taken for dead
_SETTLING_SECONDS = 3.0  # after the store's own outage, for the others to renew their leases
_NOTICE_SECONDS = 30.0
_MOST_DELETED = 20 * PAGE  # in one beat

# Labels. The time of the first two is that of the last beat, and of posting.
_GATEWAYS, _NOTICES = "gateways", "notices"

log = logging.getLogger("sluicegate")


def _lease_key(gateway: str) -> str:
    return f"gateway:{gateway}"


def _obeyed(notice: str) -> str:
    return f"obeyed:{notice}"


class Replica:
    def __init__(self, store: StateStore, end_share: Callable[[str], Awaitable[None]]) -> None:
        """`end_share` is called with the name in each notice."""
        self._store, self._database, self._end_share = store, store.database, end_share
        self._leased = False
        self._notices: set[str] = set()  # that are posted, and obeyed here
        self._in_touch_since: float | None = None

    async def keep_lease(self) -> None:
        while True:
            try:
                await self.beat()
            except StoreError as error:
                self._in_touch_since = None
                self._note(str(error))
                # A store that is too full for the lease still deletes, and only that can make room.
                with contextlib.suppress(StoreError):
                    await self.delete_expired()
            else:
                self._in_touch_since = self._in_touch_since or time.monotonic()
                self._note(None)
            await asyncio.sleep(BEAT_SECONDS)

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            with contextlib.suppress(StoreError):
                await self._store.catch_up()
                if self._in_touch_since and time.monotonic() > self._in_touch_since + _SETTLING_SECONDS:
                    await self.clear_up()

    async def beat(self) -> None:
        await self._database.check()
        posted = set(await self._database.find(_NOTICES, self._database.now() - _NOTICE_SECONDS))
        for name in (await self._database.read(posted - self._notices)).values():
            await self._end_share(name.decode(errors="replace").removeprefix("end "))
        self._notices = posted
        if not await self._renew():
            self._store.start_over()
            self._leased = False
            await self._renew()

    async def clear_up(self) -> None:
        """Mark the clients of dead gateways as absent, and delete what has expired."""
        database, now = self._database, self._database.now()
        for lease, last_beat in (await database.find(_GATEWAYS, latest=now - LEASE_SECONDS)).items():
            await self._mark_dead(lease, last_beat)
        await self.delete_expired()

    async def delete_expired(self) -> None:
        database, now = self._database, self._database.now()

        def expire(_: str, value: bytes | None) -> Keep | None:
            session = decode(value)  # whose client may just have returned
            return Keep.AS_IT_IS if session and session.ends > now else None

        await database.update(await database.find(rows.DUE, latest=now, most=_MOST_DELETED), expire)
        await self._store.holders.clear_up()

    async def resign(self) -> None:
        """Write what is left to write. If that fails, the lease runs out as after a crash."""
        with contextlib.suppress(StoreError):
            await self._store.catch_up()
            await self._database.update([_lease_key(self._store.gateway)], lambda *_: None)

    async def _renew(self) -> bool:
        """False if the lease was lost."""
        now, leased = self._database.now(), self._leased
        lease = Row(b"alive %f" % now, {_GATEWAYS: now} | {_obeyed(notice): now for notice in self._notices})

        def renew(_: str, value: bytes | None) -> Row | Keep:
            return Keep.AS_IT_IS if leased and not (value or b"").startswith(b"alive") else lease

        renewed = await self._database.update([_lease_key(self._store.gateway)], renew)
        self._leased = True
        return bool(renewed)

    async def _mark_dead(self, lease: str, last_beat: float) -> None:
        database, gateway = self._database, lease.removeprefix(_lease_key(""))

        def condemn(_: str, value: bytes | None) -> Row | Keep:
            has_beaten = (value or b"").startswith(b"alive") and value != b"alive %f" % last_beat
            return Keep.AS_IT_IS if has_beaten else Row(b"dead", {_GATEWAYS: last_beat})

        def orphan(_: str, session: StoredSession) -> StoredSession | None:
            if session.absence or session.gateway != gateway:
                return None
            # If the machine died with the gateway, the broker notices only by the silence.
            doubt = BEAT_SECONDS + 1.5 * session.record.keep_alive
            return replace(session, absence=Absence(max(last_beat, session.saved), database.now(), doubt))

        if await database.update([lease], condemn):
            await rows.edit_sessions(database, await database.find(rows.connected_to(gateway)), orphan)
            await self._store.holders.orphan(gateway)
            await database.update([lease], lambda *_: None)

    def _note(self, trouble: str | None) -> None:
        fields = {"store": str(self._database.location or "")}
        if trouble and trouble != self._store.trouble:
            log.error("state store unavailable", extra={"fields": fields | {"error": trouble}})
        elif self._store.trouble and not trouble:
            log.info("state store recovered", extra={"fields": fields})
        self._store.trouble = trouble


@contextlib.asynccontextmanager
async def notice_to_end(database: Database, name: str) -> AsyncIterator[Callable[[], Awaitable[bool]]]:
    """Tell every gateway to end a shared subscription. Gives a way to ask whether all that live have obeyed."""
    key, now = f"notice:{token_hex(8)}", database.now()
    notice = Row(b"end " + name.encode(errors="replace"), {_NOTICES: now, rows.DUE: now + _NOTICE_SECONDS})

    async def is_obeyed() -> bool:
        living = await database.find(_GATEWAYS, database.now() - LEASE_SECONDS)
        return living.keys() <= (await database.find(_obeyed(key))).keys()

    await database.update([key], lambda *_: notice)
    try:
        yield is_obeyed
    finally:
        with contextlib.suppress(StoreError):
            await database.update([key], lambda *_: None)
