"""A backend on a thread of its own, so that a slow or broken store never holds up traffic."""

import asyncio
import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from enum import Enum
from functools import partial
from typing import Any, TypeVar

from sluicegate.state.backend import WAIT_SECONDS, Backend, Row, StoreError, Swap
from sluicegate.state.location import Location
from sluicegate.state.records import FOREVER

PAGE = 250  # rows in one call of the backend, so that a long job lets a waiting client's through
_PATIENCE_SECONDS = 2.5 * WAIT_SECONDS  # for what has no time limit of its own, such as a disk or a name lookup
_KEYS_IN_A_PAGE = 4 * PAGE
_MOST_ATTEMPTS = 20
_TOLERATED_SKEW = 0.05  # below it, synchronized clocks agree better than a round trip can measure

_Result = TypeVar("_Result")


class Keep(Enum):
    AS_IT_IS = 0


Edit = Callable[[str, bytes | None], Row | Keep | None]
"""From a key and its value to what it should hold. It runs on the store's thread, again if another gateway wrote."""


def pages(keys: Iterable[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[start : start + PAGE] for start in range(0, len(listed), PAGE))


class Database:
    """Every coroutine raises StoreError. After a failure, the next call opens the store afresh."""

    def __init__(self, locate: Callable[[], Location]) -> None:
        self.location: Location | None = None
        self._locate = locate
        self._backend: Backend | None = None
        self._skew = 0.0
        self._failure = (0.0, "")  # when, and why
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], float, Future[Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="state", daemon=True).start()

    def now(self) -> float:
        """The time by the store's clock, on which all replicas agree."""
        return time.time() + self._skew

    async def check(self) -> None:
        """Follow a change of location, and make sure that the store is of this format."""
        await self._run(self._check)

    async def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for page in pages(keys):
            values = await self._run(partial(self._read, page))
            found.update((key, value) for key, value in zip(page, values, strict=True) if value is not None)
        return found

    async def find(self, label: str, earliest: float = 0, latest: float = FOREVER, most: int = 0) -> dict[str, float]:
        """The keys that have the label in this range of times: all of them, unless `most` is given."""
        found: dict[str, float] = {}
        size = most or _KEYS_IN_A_PAGE
        while True:
            page = await self._run(partial(self._find, label, earliest, latest, size))
            found.update(page)
            if most or len(page) < size:
                return found
            # A page that is all of one time can be passed only by a larger one.
            earliest, size = page[-1][1], size * 2 if page[0][1] == page[-1][1] else _KEYS_IN_A_PAGE

    async def update(self, keys: Iterable[str], edit: Edit, promised: bool = False) -> list[str]:
        """Edit each row atomically, and return the keys of those that were written."""
        written = []
        for page in pages(keys):
            written += await self._run(partial(self._update, page, edit, promised))
        return written

    async def close(self) -> None:
        with contextlib.suppress(StoreError):
            await self._run(self._close)
        self._jobs.put(None)

    async def _run(self, job: Callable[[], _Result]) -> _Result:
        result: Future[_Result] = Future()
        self._jobs.put((job, time.monotonic(), result))
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await asyncio.wrap_future(result)
        except TimeoutError:
            raise StoreError(f"it did not answer within {_PATIENCE_SECONDS:.0f} s") from None

    # On the store's thread

    def _work(self) -> None:
        for job, asked, result in iter(self._jobs.get, None):
            if not result.set_running_or_notify_cancel():
                continue
            if asked < self._failure[0]:  # it has waited through a failure, and need not wait for its own
                result.set_exception(StoreError(self._failure[1]))
                continue
            try:
                result.set_result(job())
            except Exception as error:
                self._close()
                reason = str(error) if isinstance(error, StoreError) else f"it failed with {type(error).__name__}"
                self._failure = (time.monotonic(), reason)
                result.set_exception(StoreError(reason))

    def _opened(self) -> Backend:
        return self._backend or self._check()

    def _check(self) -> Backend:
        if (location := self._locate()) != self.location:
            self._close()
            self.location = location
        backend = self._backend = self._backend or location.open()
        before, there, after = time.time(), backend.check(), time.time()
        if not before - _TOLERATED_SKEW <= there - self._skew <= after + _TOLERATED_SKEW:
            self._skew = there - after
        return backend

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        return self._opened().read(keys)

    def _find(self, label: str, earliest: float, latest: float, most: int) -> list[tuple[str, float]]:
        return self._opened().find(label, earliest, latest, most)

    def _update(self, keys: Sequence[str], edit: Edit, promised: bool) -> list[str]:
        written: list[str] = []
        for _ in range(_MOST_ATTEMPTS):
            edited = ((key, value, edit(key, value)) for key, value in zip(keys, self._read(keys), strict=True))
            swaps = [Swap(key, value, row) for key, value, row in edited if not isinstance(row, Keep)]
            made = self._opened().swap(swaps, promised) if swaps else []
            written += [swap.key for swap, holds in zip(swaps, made, strict=True) if holds]
            keys = [swap.key for swap, holds in zip(swaps, made, strict=True) if not holds]
            if not keys:
                return written
        raise StoreError("other gateways keep changing the same rows")

    def _close(self) -> None:
        backend, self._backend = self._backend, None
        if backend:
            backend.close()
