"""Which text of each manifest counts. Half of a file can be valid and grant more than the whole."""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import count

from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.sources import Entry, Source, read_entry, walk, within_limit
from sluicegate.server.writers import Writers

POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 0.3  # for which a finished file waits for unfinished ones, as they may be one change
_WARN_SECONDS = 3.0
_START_SECONDS, _START_ATTEMPTS = 10.0, 3

log = logging.getLogger("sluicegate")


class Watcher:
    """Polls rather than subscribes: that also sees swapped links, replaced directories and network file systems.

    A changed file is finished once it has held still for one poll and nobody has it open for writing. Until then it
    keeps its last text.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._writers = paths, Writers()
        self._seen: dict[str, Entry] = {}  # by path, at the last poll
        self._taken: dict[str, Entry] = {}
        self._sources: dict[str, Source] = {}
        self._finished_since: float | None = None
        self._warn_at: dict[str, float] = {}  # of each unfinished file

    def first(self) -> list[Source]:
        """With no earlier text to go by, this waits for writers. Raises InvalidInput."""
        deadline, attempts = time.monotonic() + _START_SECONDS, count(1)
        while True:
            self._seen = self._walk()
            if not (written := [path for path in self._seen if self._has_writer(path)]):
                sources = list(within_limit(map(read_entry, self._seen.values())))
                self._taken, self._sources = dict(self._seen), dict(zip(self._seen, sources, strict=False))
                if self._walk() == self._seen or next(attempts) == _START_ATTEMPTS:
                    return sources
            elif time.monotonic() > deadline:
                hint = "have the program that writes it close it"
                raise InvalidInput(Fault("is still open for writing", hint, file=path) for path in written)
            else:
                time.sleep(POLL_SECONDS)

    def poll(self) -> list[Source] | None:
        """All the sources, if some change is finished."""
        self._writers.catch_up()
        earlier, self._seen, now = self._seen, self._walk(), time.monotonic()
        changed = _differing(self._seen, self._taken)
        finished = {path for path in changed - _differing(self._seen, earlier) if not self._has_writer(path)}
        self._warn(changed - finished, now)
        if not finished:
            self._finished_since = None
            return None
        self._finished_since = self._finished_since or now
        is_patient = now < self._finished_since + _PATIENCE_SECONDS
        if is_patient and finished != changed:
            return None
        return self._take(finished, is_patient)

    def again(self) -> list[Source] | None:
        """All the sources, with another try at the files that could not be read."""
        faulty = {path for path, source in self._sources.items() if source.fault}
        unchanged = faulty - _differing(self._seen, self._taken)
        return self._take(unchanged, False) if unchanged else self._all()

    def _take(self, paths: set[str], only_at_rest: bool) -> list[Source] | None:
        entries = [entry for path, entry in self._seen.items() if path in paths]
        read = dict(zip(entries, within_limit(map(read_entry, entries)), strict=False))
        moved = _differing(self._seen, self._walk())
        paths = paths - moved
        if not paths or (moved and only_at_rest):
            return None
        for path in paths:
            self._sources.pop(path, None)
            self._taken.pop(path, None)
        self._taken.update((entry.path, entry) for entry in entries if entry.path in paths)
        self._sources.update((entry.path, source) for entry, source in read.items() if entry.path in paths)
        self._finished_since = None
        return self._all()

    def _all(self) -> list[Source]:
        return list(within_limit(self._in_order()))

    def _in_order(self) -> Iterator[Source]:
        for path in self._seen | self._taken:
            if path in self._taken:
                if path not in self._sources:  # it lay beyond the limit on all files
                    self._sources[path] = read_entry(self._taken[path])
                yield self._sources[path]

    def _walk(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in walk(self._paths)}

    def _has_writer(self, path: str) -> bool:
        return path in self._seen and bool(self._seen[path].stamp) and self._writers.has_writer(path)

    def _warn(self, unfinished: set[str], now: float) -> None:
        self._warn_at = {path: self._warn_at.get(path, now + _WARN_SECONDS) for path in unfinished}
        for path in [path for path, due in self._warn_at.items() if now > due]:
            self._warn_at[path] = float("inf")
            log.warning("manifest still being written", extra={"fields": {"file": path}})


def _differing(one: dict[str, Entry], other: dict[str, Entry]) -> set[str]:
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}
