"""Access records in memory, where repeats are folded until the server writes them out."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import orjson

from sluicegate.engine.decisions import Hits

_MOST_FOLDED_BYTES = 2 * 2**20  # past it the records are written out before their interval is over

Access = tuple[bytes, bytes]
"""What happened and to whom, each as members of a JSON object. Equal ones are repeats."""


def members(fields: Mapping[str, object]) -> bytes:
    """Those that have a value. In ASCII, so that no name can end a line or drive a terminal."""
    given = {name: value for name, value in fields.items() if value}
    try:
        text = orjson.dumps(given)
    except TypeError:  # half of a surrogate pair, or a claim with a huge number
        text = b"\xff"
    return (text if text.isascii() else json.dumps(given, separators=(",", ":"), default=str).encode())[1:-1]


def timestamp(seconds: float) -> bytes:
    return b"%b.%03dZ" % (_whole_second(int(seconds)), seconds % 1 * 1000)


@lru_cache(maxsize=1)
def _whole_second(second: int) -> bytes:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}".encode()


@dataclass(frozen=True, slots=True)
class Batch:
    """Records as JSON lines."""

    lines: bytes
    count: int  # the sum of their counts


@dataclass(frozen=True, slots=True)
class Span:
    """The decision on a message that is part of a sampled trace."""

    parent: re.Match[str]  # its `traceparent`, with groups for the trace and the span
    state: str  # its `tracestate`
    began: int  # nanoseconds since the epoch
    ended: int
    access: Access


@dataclass(slots=True)
class _Fold:
    began: float
    count: int = 0


class Tally(Hits):
    """Stands in for a policy's hits on one route of the fast path, so that a relay records a message by counting it.

    It has no `count` while it is idle. The first message therefore comes to `__getattr__`, which enters it in the log,
    and the others cost nothing more than they do without a log.
    """

    __slots__ = ("access", "hits", "log")

    def __init__(self, log: "AccessLog", access: Access, hits: Hits) -> None:
        self.log, self.access, self.hits = log, access, hits

    def __getattr__(self, name: str) -> int:
        if name != "count":
            raise AttributeError(name)
        self.log.enter(self)
        self.count = 0
        return 0


class AccessLog:
    def __init__(self, write: Callable[[Batch], None], clock: Callable[[], float] = time.time) -> None:
        self.export_span: Callable[[Span], None] | None = None
        self._write, self._clock = write, clock
        self._folds: dict[Access, _Fold] = {}
        self._size = 0
        self._tallies: list[tuple[Tally, _Fold]] = []

    def add(self, access: Access) -> None:
        (self._folds.get(access) or self._open(access)).count += 1

    def enter(self, tally: Tally) -> None:
        self._grow(len(tally.access[0]))  # a client that cycles through many topics makes new tallies for old records
        fold = self._folds.get(tally.access) or self._open(tally.access)
        self._tallies.append((tally, fold))

    def settle(self) -> None:
        """Add what the fast path has counted to the records, and to the policies' hits."""
        for tally, fold in self._tallies:
            fold.count += tally.count
            tally.hits.count += tally.count
            del tally.count
        self._tallies.clear()

    def flush(self) -> None:
        self.settle()
        folds, self._folds, self._size = self._folds, {}, 0
        lines = [
            b'{"time":"%b",%b,"count":%d,%b}\n' % (timestamp(fold.began), what, fold.count, who)
            for (what, who), fold in folds.items()
            if fold.count
        ]
        if lines:
            self._write(Batch(b"".join(lines), sum(fold.count for fold in folds.values())))

    def _open(self, access: Access) -> _Fold:
        self._grow(len(access[0]) + len(access[1]))
        fold = self._folds[access] = _Fold(self._clock())
        return fold

    def _grow(self, size: int) -> None:
        if self._size > _MOST_FOLDED_BYTES:
            self.flush()
        self._size += size
