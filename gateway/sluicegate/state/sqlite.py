"""The embedded store: one SQLite file for each endpoint, which gateways on one machine may share."""

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sluicegate.state.backend import FORMAT, WAIT_SECONDS, StoreError, Swap, require_format

_SCHEMA = (
    "CREATE TABLE rows (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE labels (key TEXT, label TEXT, time REAL NOT NULL, PRIMARY KEY (key, label)) WITHOUT ROWID",
    "CREATE INDEX labels_by_time ON labels (label, time)",
    f"PRAGMA user_version = {FORMAT}",
    "PRAGMA journal_mode = WAL",
)
_SMALLEST_PAGE = 512
_REMEDY = "restore it or delete it"


class SqliteBackend:
    def __init__(self, directory: Path, endpoint: str) -> None:
        self._path = directory / f"{endpoint}.sqlite3"
        with _translated():
            if not self._path.exists():
                _create(self._path)
            status = self._path.stat()
            self._inode, self._size = status.st_ino, status.st_size
            _require_whole(self._path, status.st_size)
            self._db = sqlite3.connect(self._path, timeout=WAIT_SECONDS, isolation_level=None)

    def check(self) -> float:
        with _translated():
            status = self._path.stat()
            if status.st_ino != self._inode or status.st_size < self._size:
                raise StoreError("its file was replaced or cut short")
            self._size = status.st_size
            if not (version := self._db.execute("PRAGMA user_version").fetchall()[0][0]):
                raise StoreError(f"its file is empty or not a gateway's; {_REMEDY}")
        require_format(version)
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


def _require_whole(path: Path, size: int) -> None:
    """Only reads. A connection that may write would delete the `-wal` file, which can hold all that is left."""
    if size < _SMALLEST_PAGE:  # beside an empty file, even a reader deletes it
        raise StoreError(f"its file is empty or cut short; {_REMEDY}")
    address = f"{path.absolute().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, timeout=WAIT_SECONDS, uri=True)) as reader:
        try:
            is_whole = reader.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
        except sqlite3.OperationalError:  # locked or out of reach, which says nothing of the file
            raise
        except sqlite3.DatabaseError:
            is_whole = False
    if not is_whole:
        raise StoreError(f"its file is damaged or cut short; {_REMEDY}")


def _create(path: Path) -> None:
    """The file appears whole or not at all, so that an empty one is always damage and never a fresh start."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    directory, draft = os.open(path.parent, os.O_RDONLY), Path(f"{path}-new")
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        if path.exists():  # another gateway was quicker
            return
        for suffix in ("-wal", "-shm", "-new", "-new-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        draft.touch(0o600)  # it names clients and holds their claims
        with contextlib.closing(sqlite3.connect(draft)) as database:
            database.executescript("PRAGMA synchronous = OFF;" + ";".join(_SCHEMA))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(path)
    finally:
        os.close(directory)


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(error.strerror or type(error).__name__) from None
    except sqlite3.Error as error:
        raise StoreError(str(error)) from None
