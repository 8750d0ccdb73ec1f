"""Writing the access log, on a thread of its own, to standard output or to a file that may be rotated."""

import contextlib
import errno
import logging
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from sluicegate.enforcement.access_log import Batch
from sluicegate.telemetry.logs import write_some

_STDOUT, _STDERR = 1, 2
_CHUNK_BYTES = 256 * 2**10
_RETRY_SECONDS = 0.25

log = logging.getLogger("sluicegate")


class AccessOutput:
    """It keeps all that it is given until that is written. Bounding it is the caller's business."""

    def __init__(self, path: Path | None) -> None:
        """Raises OSError if the file cannot be opened."""
        self._path, self._descriptor = path, -1 if path else _STDOUT
        self._ends_mid_line = False
        try:
            self._follow_rotation()
        except OSError as error:
            if error.errno != errno.ENXIO:  # a named pipe whose reader has yet to come
                raise
        # A longer write may be split, and a line of the other log would then land in the middle of a record.
        self._chunk_bytes = select.PIPE_BUF if path is None and _outputs_are_one() else _CHUNK_BYTES
        self._batches: deque[tuple[Batch, Callable[[], object] | None]] = deque()
        self._given_bytes = self._written_bytes = 0  # each belongs to one thread
        self._moved_at = 0.0
        self._has_work = threading.Event()
        threading.Thread(target=self._run, name="access log", daemon=True).start()

    @property
    def waiting_bytes(self) -> int:
        return self._given_bytes - self._written_bytes

    @property
    def waiting_count(self) -> int:
        return sum(batch.count for batch, _ in self._batches.copy())

    @property
    def seconds_stuck(self) -> float:
        return time.monotonic() - self._moved_at if self.waiting_bytes else 0.0

    def write(self, batch: Batch, written: Callable[[], object] | None = None) -> None:
        """`written` is called on the output's thread."""
        if not self.waiting_bytes:
            self._moved_at = time.monotonic()
        self._given_bytes += len(batch.lines)
        self._batches.append((batch, written))
        self._has_work.set()

    def _run(self) -> None:
        while self._has_work.wait():
            self._has_work.clear()
            while self._batches:
                batch, written = self._batches[0]
                self._write_all(batch.lines)
                self._batches.popleft()
                self._written_bytes += len(batch.lines)
                if written:
                    written()

    def _write_all(self, lines: bytes) -> None:
        at, trouble = 0, None
        while at < len(lines):
            try:
                if self._follow_rotation():
                    at = lines.rfind(b"\n", 0, at) + 1
                if self._ends_mid_line:
                    self._ends_mid_line = not write_some(self._descriptor, b"\n")
                end = lines.rfind(b"\n", at, at + self._chunk_bytes) + 1 or lines.index(b"\n", at) + 1
                at += write_some(self._descriptor, lines[at:end])
                self._moved_at = time.monotonic()
            except OSError as error:
                if error.strerror != trouble:
                    trouble = error.strerror
                    log.error("access log unwritable", extra={"fields": {"error": trouble}})
                time.sleep(_RETRY_SECONDS)

    def _follow_rotation(self) -> bool:
        """Open the file, unless the one that is open still has its name. True if it did."""
        if self._path is None:
            return False
        if self._descriptor >= 0:
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(self._path.stat(), os.fstat(self._descriptor)):
                    return False
        opened = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o640)
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._ends_mid_line = opened, _ends_mid_line(self._path)
        return True


def _ends_mid_line(path: Path) -> bool:
    """As after a crash, or on a full disk."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False


def _outputs_are_one() -> bool:
    try:
        return os.path.sameopenfile(_STDOUT, _STDERR)
    except OSError:
        return False
