"""Taking turns among all the gateways that share a store."""

import asyncio
import contextlib
import time
from secrets import token_hex

from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import Database, Keep

_LEASE_SECONDS = 5.0  # after which the turn of a gateway that was killed is free again
_RENEW_SECONDS = 0.5
_MARGIN_SECONDS = 1.0  # by which a holder gives up before others may take over


class Lease:
    """A row that names its holder, and until when it holds."""

    def __init__(self, database: Database, key: str) -> None:
        self._database, self._key, self._holder = database, key, token_hex(8).encode()
        self._good_until = 0.0
        self._renewing: asyncio.Task[None] | None = None

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._good_until

    async def acquire(self) -> bool:
        """False if another holds it. From then on it renews itself until `release`. Raises StoreError."""
        if is_taken := await self._write(takes_over=True):
            self._renewing = asyncio.create_task(self._renew())
        return is_taken

    async def release(self) -> None:
        self._good_until = 0.0
        if self._renewing:
            self._renewing.cancel()
            with contextlib.suppress(StoreError):  # it then runs out
                await self._database.update(
                    [self._key], lambda _, value: None if self._is_own(value) else Keep.AS_IT_IS
                )

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            with contextlib.suppress(StoreError):
                await self._write(takes_over=False)

    async def _write(self, takes_over: bool) -> bool:
        def edit(_: str, value: bytes | None) -> Row | Keep:
            now = self._database.now()
            is_free = self._is_own(value) or (takes_over and not now < _end_of(value) < now + 2 * _LEASE_SECONDS)
            return Row(b"%s %f" % (self._holder, now + _LEASE_SECONDS), {}) if is_free else Keep.AS_IT_IS

        began = time.monotonic()
        is_written = bool(await self._database.update([self._key], edit))
        self._good_until = began + _LEASE_SECONDS - _MARGIN_SECONDS if is_written else 0.0
        return is_written

    def _is_own(self, value: bytes | None) -> bool:
        return value is not None and value.startswith(self._holder)


def _end_of(value: bytes | None) -> float:
    try:
        return float((value or b"").partition(b" ")[2])
    except ValueError:
        return 0.0
