"""Session records that last as long as the process."""

import asyncio
from collections.abc import Callable

from sluicegate.protocols.state import SessionRecord, StoreFailure


class MemoryStore:
    def __init__(self) -> None:
        self._records: dict[str, SessionRecord] = {}

    def load(self, key: str, done: Callable[[SessionRecord | StoreFailure | None], None]) -> None:
        asyncio.get_running_loop().call_soon(done, self._records.get(key))

    def save(self, record: SessionRecord, done: Callable[[StoreFailure | None], None]) -> None:
        self._records[record.key] = record
        asyncio.get_running_loop().call_soon(done, None)

    def leave(self, key: str, owner: str, expiry: int) -> None:
        if not expiry and key in self._records and self._records[key].owner == owner:
            del self._records[key]

    def forget(self, key: str) -> None:
        self._records.pop(key, None)

    def is_held(self, shared_filter: str, done: Callable[[bool | StoreFailure], None]) -> None:
        held = any(shared_filter in s.targets for record in self._records.values() for s in record.subscriptions)
        asyncio.get_running_loop().call_soon(done, held)

    def note_published(self, topic: str) -> None:
        """No policy can ask for reports on absent clients."""
