"""Telling whether a file is open for writing. Only Linux can know, and elsewhere no file is."""

import contextlib
import fcntl
import os
import signal
import struct
import sys
from collections import Counter
from collections.abc import Iterator

# From inotify(7)
_MODIFY, _CLOSE_WRITE, _CLOSE_NOWRITE, _OPEN, _MOVED_FROM, _MOVED_TO, _DELETE = 0x2, 0x8, 0x10, 0x20, 0x40, 0x80, 0x200
_OVERFLOW = 0x4000
_ENDS_A_WRITE = _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _DELETE
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, and the length of the name that follows

_Name = tuple[int, bytes]  # the watch on a directory, and a name in it


class Writers:
    """A lease gives the answer, but only to a file's owner. The files of other users are followed with inotify."""

    def __init__(self) -> None:
        self._inotify = -1
        self._opened: Counter[_Name] = Counter()
        self._written: set[_Name] = set()

    def has_writer(self, path: str) -> bool:
        if sys.platform != "linux":
            return False
        try:
            _probe_lease(path)
        except BlockingIOError:
            return True
        except PermissionError:
            return self._watch(path) in self._written
        except OSError:  # it is gone, or its file system has no leases
            pass
        return False

    def catch_up(self) -> None:
        """Take in what has happened to the watched files."""
        for mask, name in self._events():
            if mask & _OVERFLOW:
                self._opened.clear()
                self._written.clear()
            elif mask & _OPEN:
                self._opened[name] += 1
            elif mask & _MODIFY:
                # `truncate` by path modifies a file too, and no close follows.
                self._written.update(self._opened.keys() & {name})
            elif mask & _ENDS_A_WRITE or self._opened[name] <= 1:
                del self._opened[name]
                self._written.discard(name)
            else:
                self._opened[name] -= 1

    def _watch(self, path: str) -> _Name:
        import ctypes

        libc = ctypes.CDLL(None)
        if self._inotify < 0:
            self._inotify = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        directory, name = os.path.split(os.fsencode(os.path.realpath(path)))
        watch = libc.inotify_add_watch(self._inotify, directory, _OPEN | _MODIFY | _CLOSE_NOWRITE | _ENDS_A_WRITE)
        self.catch_up()
        return watch, name

    def _events(self) -> Iterator[tuple[int, _Name]]:
        with contextlib.suppress(BlockingIOError):
            while self._inotify >= 0:
                data, at = os.read(self._inotify, 2**16), 0
                while at < len(data):
                    watch, mask, _, length = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + length
                    yield mask, (watch, data[at - length : at].rstrip(b"\0"))


def _probe_lease(path: str) -> None:
    """Raises BlockingIOError if the file is open for writing. Closing it gives the lease back."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # A writer that comes meanwhile causes a signal, and the usual one would end the process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    finally:
        os.close(descriptor)
