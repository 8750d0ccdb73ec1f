"""What all of a gateway's processes must agree on at once, in memory that they share."""

import fcntl
import mmap
import os
import struct
import tempfile
from collections.abc import Callable

from sluicegate.enforcement.numbering import Numbering
from sluicegate.enforcement.rates import Rates
from sluicegate.identity import Client
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import Session
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.resources.policies import RateLimit

_WORD = 8
_BUCKET = struct.Struct("qdd")  # its key, its tokens, and when they were counted
_ROWS, _BUCKETS_IN_A_ROW = 2**15, 8
_ROW_BYTES = _BUCKET.size * _BUCKETS_IN_A_ROW


class SharedMemory:
    """`with` locks it. The system unlocks it for a process that dies, which a semaphore would not."""

    def __init__(self, descriptor: int, workers: int) -> None:
        self.descriptor = descriptor
        counts_end = _WORD * (1 + 2 * workers)
        os.ftruncate(descriptor, size := counts_end + _ROWS * _ROW_BYTES)
        whole = memoryview(mmap.mmap(descriptor, size))
        counts = whole[:counts_end].cast("q")
        self.refusals = counts[:1]
        self.connections, self.withdrawn_wills = counts[1 : 1 + workers], counts[1 + workers :]  # by worker
        self.buckets = whole[counts_end:]

    @classmethod
    def create(cls, workers: int) -> "SharedMemory":
        if hasattr(os, "memfd_create"):
            return cls(os.memfd_create("sluicegate"), workers)
        with tempfile.TemporaryFile() as file:
            return cls(os.dup(file.fileno()), workers)

    def __enter__(self) -> None:
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        fcntl.lockf(self.descriptor, fcntl.LOCK_UN)

    def forget(self, worker: int) -> None:
        """It has ended, and its connections with it."""
        self.connections[worker] = self.withdrawn_wills[worker] = 0


class SharedConnections(Connections):
    """`worker` is None in the supervisor, which has no clients."""

    def __init__(self, memory: SharedMemory, worker: int | None = None) -> None:
        super().__init__()
        self._memory, self._worker = memory, worker

    @property
    def total(self) -> int:
        return sum(self._memory.connections)

    def reserve(self, session: Session, most: int) -> bool:
        with self._memory:
            has_room = super().reserve(session, most)
            self._publish()
        return has_room

    def release(self, session: Session) -> None:
        super().release(session)
        self._publish()

    def _publish(self) -> None:
        if self._worker is not None:
            self._memory.connections[self._worker] = self.count


class SharedWills(WithdrawnWills):
    """Other workers are asked only while they have some, which is rare."""

    def __init__(self, memory: SharedMemory, worker: int, ask_all: Callable[[str, Callable[[], None]], None]) -> None:
        super().__init__()
        self._counts, self._worker, self._ask_all = memory.withdrawn_wills, worker, ask_all

    def set_listed(self, client_id: str, session: Session, listed: bool) -> None:
        super().set_listed(client_id, session, listed)
        self._counts[self._worker] = len(self._sessions)

    def end(self, client_id: str, later: Callable[[], None]) -> bool:
        self.end_here(client_id)
        if is_elsewhere := sum(self._counts) > len(self._sessions):
            self._ask_all(client_id, later)
        return not is_elsewhere


class SharedNumbering(Numbering):
    def __init__(self, memory: SharedMemory) -> None:
        self._memory = memory

    @property
    def last(self) -> int:
        return self._memory.refusals[0]

    def take(self) -> int:
        with self._memory:
            self._memory.refusals[0] += 1
            return self.last


class SharedRates(Rates):
    """A key picks a row of buckets, in which the one unused for longest gives way. All processes must hash alike."""

    def __init__(self, memory: SharedMemory, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self._memory = memory

    def take(self, policy: str, limit: RateLimit, client: Client) -> float:
        with self._memory:
            return super().take(policy, limit, client)

    def _read(self, key: int) -> tuple[float, float] | None:
        return next(((tokens, counted) for owner, tokens, counted in self._row(key) if owner == key), None)

    def _write(self, key: int, tokens: float, counted: float) -> None:
        row = self._row(key)
        place = min(range(_BUCKETS_IN_A_ROW), key=lambda at: (row[at][0] != key, row[at][2]))
        _BUCKET.pack_into(self._memory.buckets, key % _ROWS * _ROW_BYTES + place * _BUCKET.size, key, tokens, counted)

    def _row(self, key: int) -> list[tuple[int, float, float]]:
        start = key % _ROWS * _ROW_BYTES
        return list(_BUCKET.iter_unpack(self._memory.buckets[start : start + _ROW_BYTES]))
