"""The embedded store: one SQLite file for each endpoint, which gateways on one machine may share."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sluicegate.server.state.backend import FORMAT, WAIT_SECONDS, StoreError, Swap, require_format

_SCHEMA = (
    "CREATE TABLE rows (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE labels (key TEXT, label TEXT, time REAL NOT NULL, PRIMARY KEY (key, label)) WITHOUT ROWID",
    "CREATE INDEX labels_by_time ON labels (label, time)",
    f"PRAGMA user_version = {FORMAT}",
)


class SqliteBackend:
    def __init__(self, directory: Path, endpoint: str) -> None:
        self._path = directory / f"{endpoint}.sqlite3"
        with _translated():
            directory.mkdir(0o700, parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)  # it names clients and holds their claims
            self._inode = self._path.stat().st_ino
            self._db = sqlite3.connect(self._path, timeout=WAIT_SECONDS, isolation_level=None)

    def check(self) -> float:
        with _translated():
            if self._path.stat().st_ino != self._inode:
                raise StoreError("its file was replaced")
            if not self._version():
                self._create()
            require_format(self._version())
        return time.time()

    def read(self, keys: Sequence[str]) -> list[bytes | None]:
        with _translated():
            query = f"SELECT key, CAST(value AS BLOB) FROM rows WHERE key IN ({','.join('?' * len(keys))})"
            found = dict(self._db.execute(query, keys).fetchall())
        return [found.get(key) for key in keys]

    def swap(self, swaps: Sequence[Swap], promised: bool) -> list[bool]:
        with _translated():
            self._db.execute(f"PRAGMA synchronous = {'FULL' if promised else 'NORMAL'}")
            with self._transaction():
                values = self.read([swap.key for swap in swaps])
                made = [value == swap.expected for swap, value in zip(swaps, values, strict=True)]
                self._write([swap for swap, holds in zip(swaps, made, strict=True) if holds])
        return made

    def find(self, label: str, earliest: float, latest: float, most: int) -> list[tuple[str, float]]:
        query = "SELECT key, time FROM labels WHERE label = ? AND time BETWEEN ? AND ? ORDER BY time LIMIT ?"
        with _translated():
            return self._db.execute(query, (label, earliest, latest, most)).fetchall()

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._db.close()

    def _version(self) -> object:
        return self._db.execute("PRAGMA user_version").fetchall()[0][0]

    def _create(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL").fetchall()
        with self._transaction():
            if not self._version():  # another gateway may have been quicker
                for statement in _SCHEMA:
                    self._db.execute(statement)

    def _write(self, swaps: list[Swap]) -> None:
        run, kept = self._db.executemany, [(swap.key, swap.row) for swap in swaps if swap.row]
        run("DELETE FROM labels WHERE key = ?", [(swap.key,) for swap in swaps])
        run("DELETE FROM rows WHERE key = ?", [(swap.key,) for swap in swaps if not swap.row])
        run("REPLACE INTO rows VALUES (?, ?)", [(key, row.value) for key, row in kept])
        run("INSERT INTO labels VALUES (?, ?, ?)", [(key, *label) for key, row in kept for label in row.labels.items()])

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(error.strerror or type(error).__name__) from None
    except sqlite3.Error as error:
        raise StoreError(str(error)) from None
