"""The store as sessions see it. Calls are gathered into batches, and a write that fails is made again later."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from secrets import token_hex

from sluicegate.state import rows
from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import Database, Keep, pages
from sluicegate.state.format import decode
from sluicegate.state.holders import Holders
from sluicegate.state.records import Absence, SessionRecord, StoredSession, StoreFailure
from sluicegate.tasks import Tasks

MOST_OVERDUE = 200_000  # sessions whose changes wait for the store to return
_GATHER_SECONDS = 0.02  # for changes that no client waits for


@dataclass(slots=True)
class _Pending:
    """What has happened to one session since its row was written."""

    replaced: float = 0  # when it was saved or forgotten, if it was
    record: SessionRecord | None = None  # None if forgotten
    left: tuple[str, int, float] | None = None  # the owner, the expiry, and when
    late: bool = False  # so the client may have moved to another gateway since

    def applied(self, stored: StoredSession | None, gateway: str, now: float) -> StoredSession | None:
        if self.replaced:
            overtaken = stored is not None and stored.saved > self.replaced
            if self.record is None:
                stored = stored if overtaken else None
            elif not (overtaken and self.late):
                stored = StoredSession(self.record, gateway, self.replaced)
        if self.left and stored and stored.record.owner == self.left[0]:
            _, expiry, since = self.left
            stored = replace(stored, record=replace(stored.record, expiry=expiry), absence=Absence(since, now))
        return stored


class StateStore:
    def __init__(self, database: Database, tasks: Tasks) -> None:
        self.database, self._tasks = database, tasks
        self.gateway = token_hex(8)  # names this gateway in the store
        self.trouble: str | None = None  # why the store cannot be used, as last checked
        self._connected: dict[str, _Pending] = {}  # the last save of each session that is connected here
        self._pending: dict[str, _Pending] = {}
        self._overdue: dict[str, _Pending] = {}
        self._saves: list[tuple[str, Callable[[StoreFailure | None], None]]] = []
        self._loads: list[tuple[str, Callable[[SessionRecord | StoreFailure | None], None]]] = []
        self._questions: list[tuple[str, Callable[[bool | StoreFailure], None]]] = []
        self._turn = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._called = False  # a batch is about to be made
        self.holders = Holders(self, tasks)

    # What sessions call

    def load(self, key: str, done: Callable[[SessionRecord | StoreFailure | None], None]) -> None:
        key = rows.key_of(key)
        if key in self._overdue:
            self._pending[key] = self._overdue.pop(key)
        self._loads.append((key, done))
        self._call()

    def save(self, record: SessionRecord, done: Callable[[StoreFailure | None], None]) -> None:
        key = rows.key_of(record.key)
        self._overdue.pop(key, None)
        self._pending[key] = self._connected[key] = _Pending(self.database.now(), record)
        self._saves.append((key, done))
        self._call()

    def leave(self, key: str, owner: str, expiry: int) -> None:
        key = rows.key_of(key)
        saved = self._connected.get(key)
        if saved and saved.record and saved.record.owner == owner:
            del self._connected[key]
            earlier = self._pending.get(key) or self._overdue.pop(key, None) or _Pending()
            self._pending[key] = replace(earlier, left=(owner, expiry, self.database.now()))
            self._call_soon()

    def forget(self, key: str) -> None:
        key = rows.key_of(key)
        self._connected.pop(key, None)
        self._overdue.pop(key, None)
        self._pending[key] = _Pending(self.database.now())
        self._call_soon()

    def is_held(self, shared_filter: str, done: Callable[[bool | StoreFailure], None]) -> None:
        self._questions.append((shared_filter, done))
        self._call()

    # What the server calls

    def start_over(self) -> None:
        """The store has lost this gateway or given it up for dead: take a new name, and write its clients again."""
        self.gateway = token_hex(8)
        for key, saved in self._connected.items():
            if key not in self._pending:
                self._overdue[key] = replace(saved, late=True)

    async def catch_up(self) -> None:
        """Write all that is still unwritten. Raises StoreError."""
        await self._serve()
        for page in pages(self._overdue):
            async with self._turn:
                await self._write({key: self._overdue.pop(key) for key in page if key in self._overdue}, False)
        await self.holders.catch_up()

    # Batches

    def _call_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._call)

    def _call(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._called:
            self._called = True
            self._tasks.start("state", self._serve())

    async def _serve(self) -> None:
        async with self._turn:
            self._called = False
            changes, saves, loads, questions = self._pending, self._saves, self._loads, self._questions
            self._pending, self._saves, self._loads, self._questions = {}, [], [], []
            waiting: list[Callable[[StoreFailure], None]] = [done for _, done in (*saves, *loads, *questions)]
            try:
                unfit = await self._write(changes, promised=bool(saves))
                values = await self.database.read({key for key, _ in loads})
                held = {name: await self._is_held(name) for name in {name for name, _ in questions}}
            except StoreError as error:
                for done in waiting:
                    done(StoreFailure(f"the state store is unavailable: {error}"))
                return
            for key, saved in saves:
                saved(StoreFailure("the client's login cannot be written as JSON") if key in unfit else None)
            for key, loaded in loads:
                loaded(_record_in(values.get(key)))
            for name, answered in questions:
                answered(held[name])

    async def _is_held(self, shared_filter: str) -> bool:
        return bool(await self.database.find(rows.holding(shared_filter), self.database.now(), most=1))

    async def _write(self, changes: dict[str, _Pending], promised: bool) -> set[str]:
        """Returns the keys of the records that have no stored form."""
        gateway, now, unfit = self.gateway, self.database.now, set()

        def edit(key: str, value: bytes | None) -> Row | Keep | None:
            change, before = changes[key], decode(value)
            after = change.applied(before, gateway, now())
            if after is None:
                return None if change.replaced and value is not None else Keep.AS_IT_IS
            with contextlib.suppress(ValueError):
                return Keep.AS_IT_IS if after is before else rows.row_of(after)
            unfit.add(key)
            return Keep.AS_IT_IS

        try:
            await self.database.update(changes, edit, promised)
        except (StoreError, asyncio.CancelledError):
            for key, change in changes.items():
                self._postpone(key, change)
            raise
        return unfit

    def _postpone(self, key: str, change: _Pending) -> None:
        newer = self._pending.get(key)
        if newer and not newer.replaced:
            self._pending[key] = replace(change, left=newer.left, late=True)
        # Forgetting is the first to be given up: what it leaves behind still expires.
        elif not newer and len(self._overdue) < (MOST_OVERDUE if change.record or change.left else MOST_OVERDUE // 2):
            self._overdue[key] = replace(change, late=True)


def _record_in(value: bytes | None) -> SessionRecord | StoreFailure | None:
    if stored := decode(value):
        return stored.record
    return None if value is None else StoreFailure("its record is damaged; connect with a clean start")
