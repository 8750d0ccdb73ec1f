"""The dead letters that are kept: writing them in batches, bounding them, and reading them back."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import PAGE, Database, Keep, pages
from sluicegate.state.letter_format import Letter, Original, Summary, decode_original, decode_summary
from sluicegate.tasks import in_turns

MOST_BYTES = 256 * 2**20
MOST_UNWRITTEN_BYTES = 16 * 2**20  # of letters that wait for the store to return
_BATCH_BYTES = 2**20
_UNTRIMMED_BYTES = 16 * 2**20  # written, after which trimming does not wait for its time
_TRIM_SECONDS = 1.0

_SUMMARY, _ORIGINAL = "letter:", "original:"  # of keys
_BY_TIME, _BY_SIZE = "letters", "letter-sizes"  # labels


@dataclass(frozen=True, slots=True)
class Selection:
    """Which letters are meant. Each field that is given must match."""

    ids: Sequence[str] = ()
    filter: str | None = None
    client: str | None = None
    stage: str | None = None
    since: float | None = None  # seconds ago

    def matches(self, summary: Summary) -> bool:
        asked = (self.filter, summary.filter), (self.client, summary.client), (self.stage, summary.stage)
        return all(wanted in (None, found) for wanted, found in asked)


class UnknownLetter(Exception):
    pass


class _Encoded(NamedTuple):
    time: float
    summary: bytes
    original: bytes

    @property
    def size(self) -> int:
        return len(self.summary) + len(self.original)


class Letters:
    """Coroutines raise StoreError, except `keep` and `finish`."""

    def __init__(self, database: Database, most: Callable[[], int]) -> None:
        self.database, self._most = database, most
        self.evicted = 0  # to make room for newer ones
        self.unkept = 0  # because the store could not take them
        self._unwritten: dict[str, _Encoded] = {}
        self._unwritten_bytes = 0
        self._untrimmed = 0  # bytes
        self._trimmed_to = most()
        self._is_failing = False
        self._writing, self._trimming = asyncio.Lock(), asyncio.Lock()

    async def keep(self, letter: Letter) -> None:
        """Return once the store has it. While the store is down, the letter waits in memory and its sender goes on."""
        if not self._most() or letter.id in self._unwritten:
            return
        try:
            encoded = _Encoded(letter.summary.time, *letter.encode())
        except ValueError:
            self.unkept += 1
            return
        is_full = self._is_failing and self._unwritten_bytes + encoded.size > MOST_UNWRITTEN_BYTES
        if is_full or encoded.size > MOST_BYTES:
            self.unkept += 1
            return
        self._unwritten[letter.id] = encoded
        self._unwritten_bytes += encoded.size
        if not self._is_failing:
            with contextlib.suppress(StoreError):
                await self.flush(unless_failing=True)
                if self._untrimmed > _UNTRIMMED_BYTES:
                    await self.trim()

    async def flush(self, unless_failing: bool = False) -> None:
        async with self._writing:
            if unless_failing and self._is_failing:
                return
            try:
                sizes = {name: each.size for name, each in self._unwritten.items()}
                for batch in batches(sizes, sizes):
                    await self._write(batch)
            except StoreError:
                self._is_failing = True
                raise
            self._is_failing = False

    async def keep_trimmed(self) -> None:
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            await self.finish()

    async def finish(self) -> None:
        with contextlib.suppress(StoreError):
            await self.flush()
            await self.trim()

    async def trim(self) -> None:
        """Delete the oldest that are past the bounds. It reads the index of all, and so only after a change."""
        async with self._trimming:
            most, written = self._most(), self._untrimmed
            if not written and most == self._trimmed_to:
                return
            names, sizes, room, places = await self._names(), await self.sizes(), MOST_BYTES, most
            while names and places and (room := room - sizes.get(names[-1], 0)) >= 0:
                names.pop()
                places -= 1
            evicted = await self.forget(names, sizes)
            self.evicted += evicted
            self._untrimmed, self._trimmed_to = self._untrimmed - written, most

    async def has(self, name: str) -> bool:
        return name in self._unwritten or (not self._is_failing and bool(await self.database.read([_SUMMARY + name])))

    async def select(self, selection: Selection) -> list[str]:
        """The IDs that may be meant, oldest first, for `summaries` to narrow. Raises UnknownLetter."""
        await self.flush()
        await self.trim()
        names = await self._names(0 if selection.since is None else time.time() - selection.since)
        if not (wanted := set(selection.ids)):
            return names
        if unknown := wanted.difference(names if selection.since is None else await self._names()):
            raise UnknownLetter(min(unknown))
        return [name for name in names if name in wanted]

    async def summaries(self, names: Iterable[str], selection: Selection) -> AsyncIterator[dict[str, Summary]]:
        """A page at a time, less those that have gone or are damaged."""
        for page in pages(names):
            values = await self.database.read(_SUMMARY + name for name in page)
            decoded = [(key, decode_summary(value)) async for key, value in in_turns(values.items())]
            yield {key.removeprefix(_SUMMARY): each for key, each in decoded if each and selection.matches(each)}

    async def originals(self, names: Iterable[str]) -> dict[str, Original | None]:
        """Of the letters that are still there; None for a damaged one."""
        values = await self.database.read(_ORIGINAL + name for name in names)
        return {key.removeprefix(_ORIGINAL): decode_original(value) async for key, value in in_turns(values.items())}

    async def sizes(self) -> dict[str, int]:
        found = await self.database.find(_BY_SIZE)
        return {key.removeprefix(_ORIGINAL): int(size) for key, size in found.items()}

    async def forget(self, names: Iterable[str], sizes: Mapping[str, int]) -> int:
        """Returns how many were still there."""
        gone = 0
        for batch in batches(names, sizes):
            keys = [kind + name for name in batch for kind in (_SUMMARY, _ORIGINAL)]
            deleted = await self.database.update(keys, lambda _, value: Keep.AS_IT_IS if value is None else None)
            gone += sum(key.startswith(_SUMMARY) for key in deleted)
        return gone

    async def _names(self, earliest: float = 0) -> list[str]:
        return [key.removeprefix(_SUMMARY) for key in await self.database.find(_BY_TIME, earliest)]

    async def _write(self, names: list[str]) -> None:
        rows = {}
        for name in names:
            letter = self._unwritten[name]
            rows[_SUMMARY + name] = Row(letter.summary, {_BY_TIME: letter.time})
            rows[_ORIGINAL + name] = Row(letter.original, {_BY_SIZE: letter.size})
        await self.database.update(rows, lambda key, value: rows[key] if value is None else Keep.AS_IT_IS)
        size = sum(self._unwritten.pop(name).size for name in names)
        self._unwritten_bytes -= size
        self._untrimmed += size


def batches(names: Iterable[str], sizes: Mapping[str, int], most: int = PAGE // 2) -> Iterator[list[str]]:
    """Each is small enough to be held in memory, and both rows of its letters change in one step."""
    batch: list[str] = []
    size = 0
    for name in names:
        batch.append(name)
        size += sizes.get(name, 0)
        if len(batch) == most or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
