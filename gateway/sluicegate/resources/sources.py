"""Finding the files under some paths, and reading them as one snapshot."""

import gzip
import io
import json
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sluicegate.resources.faults import Fault

STDIN = "-"
LARGEST_FILE = 32 * 2**20  # after decompression
LARGEST_INPUT = 128 * 2**20
MOST_ENTRIES = 100_000  # files and directories looked at

_SUFFIXES = (".yaml", ".yml", ".json", ".json.gz")
_SNAPSHOT_ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Source:
    """The text of one file, or why there is none."""

    name: str
    text: str = ""
    fault: Fault | None = None
    named: bool = True  # given as a path, rather than found in a directory


class Entry(NamedTuple):
    """A file as its directory shows it. It stays equal for as long as the file is unchanged."""

    path: str
    named: bool
    stamp: tuple[int, ...] = ()  # empty for a stream, which is read once
    fault: Fault | None = None


def read_sources(paths: Sequence[str | Path]) -> tuple[Source, ...]:
    """Every file under the paths, once each. If they change meanwhile they are read again, so as not to mix states."""
    entries = tuple(walk(paths))
    for _ in range(_SNAPSHOT_ATTEMPTS):
        sources = tuple(within_limit(map(read_entry, entries)))
        before, entries = entries, tuple(walk(paths))
        if before == entries:
            break
    return sources


def walk(paths: Sequence[str | Path]) -> Iterator[Entry]:
    """Opens no file."""
    seen: set[tuple[int, int]] = set()
    pending = [(str(path), True) for path in reversed(paths)]
    if (STDIN, True) in pending:
        yield Entry(STDIN, True)
    for _ in range(MOST_ENTRIES):
        if not pending:
            return
        path, named = pending.pop()
        if path == STDIN:
            continue
        wanted, is_directory = named or path.lower().endswith(_SUFFIXES), False
        try:
            status = os.stat(path)
            is_directory = stat.S_ISDIR(status.st_mode)
            identity = (status.st_dev, status.st_ino)
            if identity in seen or not (wanted or is_directory):
                continue
            seen.add(identity)
            if is_directory:
                names = sorted((name for name in os.listdir(path) if not name.startswith(".")), reverse=True)
                pending += [(os.path.join(path, name), False) for name in names]
            elif stat.S_ISREG(status.st_mode):
                yield Entry(path, named, (*identity, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            elif named:
                yield Entry(path, named)
        except OSError as error:
            if wanted or is_directory:
                yield Entry(path, named, fault=_unreadable(path, error))
    if pending:
        fault = Fault(f"the paths hold more than {MOST_ENTRIES:,} files", "name only the directories with manifests")
        yield Entry("", True, fault=fault)


def _unreadable(path: str, error: OSError) -> Fault:
    if not isinstance(error, FileNotFoundError):
        return Fault(f"cannot be read: {(error.strerror or str(error)).lower()}", file=path)
    if os.path.islink(path):
        return Fault("is a link to something that does not exist", "mend or remove it", file=path)
    return Fault("does not exist", "give a YAML or JSON file, or a directory of them", file=path)


def read_entry(entry: Entry) -> Source:
    name = "<stdin>" if entry.path == STDIN else entry.path
    text = entry.fault or _read_text(entry, name)
    return Source(name, fault=text) if isinstance(text, Fault) else Source(name, text, named=entry.named)


def within_limit(sources: Iterable[Source]) -> Iterator[Source]:
    """The sources, ending with a fault where they grow too large together."""
    total = 0
    for source in sources:
        total += len(source.text)
        if total > LARGEST_INPUT:
            fault = Fault("the files add up to more than 128 MiB", "load fewer", file=source.name)
            yield Source(source.name, fault=fault)
            return
        yield source


def _read_text(entry: Entry, name: str) -> str | Fault:
    try:
        data = _read_file(entry.path) if entry.stamp else _read_stream(entry.path)
        if data.startswith(b"\x1f\x8b") and len(data) <= LARGEST_FILE:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST_FILE + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return Fault("is a damaged or incomplete gzip file", "write it again", file=name)
    except OSError as error:
        return _unreadable(name, error)
    if len(data) > LARGEST_FILE:
        return Fault("is larger than 32 MiB", "split it into several files", file=name)
    # Read as `json.loads` reads bytes, whose encodings are those of YAML too. But one NUL is no sign of UTF-16.
    has_stray_nul = data[:4].count(0) == 1 and data[:2] not in (b"\xff\xfe", b"\xfe\xff")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8" if has_stray_nul else json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        nul = ", and holds NUL bytes" if 0 in data else ""
        return Fault(f"is not {error.encoding.upper()} text{nul}", "save it as UTF-8", file=name, line=line)
    # Joining files with `cat` leaves their byte order marks at the starts of lines, and `copy` adds a Ctrl-Z.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")


def _read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(LARGEST_FILE + 1)


@cache
def _read_stream(path: str) -> bytes:
    """A pipe can be read only once, so a reload gets what the first load got."""
    return sys.stdin.buffer.read(LARGEST_FILE + 1) if path == STDIN else _read_file(path)
