"""The log: one line for each event, as JSON unless it goes to a terminal."""

import contextlib
import json
import logging
import os
import queue
import select
import sys
import threading
from datetime import UTC, datetime
from typing import IO, NamedTuple, TextIO

_MOST_WAITING_LINES = 10_000


class Settings(NamedTuple):
    level: str
    is_plain: bool  # rather than JSON
    worker: int | None = None


class _LineHandler(logging.Handler):
    """Writes on a thread of its own and drops what cannot wait, so that a stalled reader never stalls traffic."""

    def __init__(self, stream: TextIO, settings: Settings) -> None:
        super().__init__()
        self._stream, self.settings = stream, settings
        self._lines: queue.Queue[str | None] = queue.Queue(_MOST_WAITING_LINES)
        self._dropped = 0
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.full():
            self._dropped += 1
            return
        fields = dict(getattr(record, "fields", {}))
        if self.settings.worker:
            fields["worker"] = self.settings.worker
        if self._dropped:
            fields["dropped_lines"], self._dropped = self._dropped, 0
        if record.exc_info and record.exc_info[1]:
            fields["exception"] = logging.Formatter().formatException(record.exc_info)
        moment, event = datetime.fromtimestamp(record.created, UTC), record.getMessage()
        # Values are escaped in both forms: a client's text must not forge a line or drive the terminal.
        if self.settings.is_plain:
            details = " ".join(f"{name}={_shown(value)}" for name, value in fields.items())
            line = f"{moment.astimezone():%H:%M:%S} {record.levelname:<7} {event}  {details}"
        else:
            time = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            line = json.dumps({"time": time, "level": record.levelname.lower(), "event": event, **fields}, default=str)
        self._offer(line)

    def relay(self, lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                if self._lines.full():
                    self._dropped += 1
                elif line.endswith(b"\n"):  # otherwise its writer was killed half way
                    self._offer(line[:-1].decode(self._stream.encoding, "replace"))

    def close(self) -> None:
        self._offer(None)
        self._writer.join(timeout=1)
        super().close()

    def _offer(self, line: str | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write(self) -> None:
        """Bypasses the stream's buffer, where a line that has failed would stay in the way of the next."""
        is_torn = False
        while (line := self._lines.get()) is not None:
            rest = b"\n" * is_torn + line.encode(self._stream.encoding, "backslashreplace") + b"\n"
            with contextlib.suppress(OSError, ValueError):  # such as a full disk, which costs this line alone
                while rest:
                    rest = rest[write_some(self._stream.fileno(), rest) :]
                    is_torn = bool(rest)


def write_some(descriptor: int, data: bytes) -> int:
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:  # another process that shares the pipe has made it non-blocking
            select.select([], [descriptor], [])


def _shown(value: object) -> str:
    text = str(value)
    return text if text and text.isprintable() and not any(mark in text for mark in " \"'=") else repr(text)


def configure_logging(level: str) -> None:
    configure(Settings(level.upper(), sys.stderr.isatty()))


def settings_for_worker(number: int) -> Settings:
    return _handler().settings._replace(worker=number)


def relay(lines: IO[bytes]) -> None:
    """Log a worker's lines until it has ended. With one writer, no line can land in the middle of another."""
    _handler().relay(lines)


def _handler() -> _LineHandler:
    return next(each for each in logging.getLogger().handlers if isinstance(each, _LineHandler))


def configure(settings: Settings) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_LineHandler(sys.stderr, settings)], force=True)
    logging.getLogger("sluicegate").setLevel(settings.level)
    # Its reports of malformed requests quote them, credentials and all, and any client can cause one.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)


def _is_our_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not type(error).__module__.startswith("aiohttp.http_exceptions")
