"""Giving new connections to the workers in turn. The supervisor accepts each, passes its descriptor on, and forgets it.

SO_REUSEPORT would spread a few busy clients unevenly, reset those that wait for a worker that dies, and let a second
gateway share the port unnoticed.
"""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass

from sluicegate.net.addresses import listening_socket
from sluicegate.net.listeners import Place, Port
from sluicegate.tasks import Tasks

_PLACE = struct.Struct("256pH")
_MOST_AT_ONCE = 64
_RETRY_SECONDS = 0.005


def hand_over(channel: socket.socket, place: Place, connection: socket.socket) -> bool:
    """False if the worker has ended, is stopping, or has many waiting."""
    try:
        return bool(socket.send_fds(channel, [_PLACE.pack(place[0].encode(), place[1])], [connection.fileno()]))
    except OSError:
        return False


class Dispatcher:
    """The supervisor's end of one port. While no worker takes a connection, the rest wait in the system's backlog."""

    def __init__(self, place: Place, offer: Callable[[Place, socket.socket], bool]) -> None:
        """Raises OSError."""
        self._place, self._offer, self._loop = place, offer, asyncio.get_running_loop()
        self._listening = listening_socket(*place)
        self._listening.setblocking(False)
        self._held: socket.socket | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._loop.add_reader(self._listening.fileno(), self._accept)

    def close(self) -> None:
        if self._listening.fileno() < 0:
            return
        self._loop.remove_reader(self._listening.fileno())
        self._listening.close()
        if self._retry:
            self._retry.cancel()
        if self._held:
            self._held.close()

    def _accept(self) -> None:
        for _ in range(_MOST_AT_ONCE):
            try:
                self._held = self._held or self._listening.accept()[0]
            except (BlockingIOError, ConnectionError):
                return
            except OSError:  # such as a want of descriptors
                break
            if not self._offer(self._place, self._held):
                break
            self._held.close()
            self._held = None
        else:
            return
        self._loop.remove_reader(self._listening.fileno())
        self._retry = self._loop.call_later(_RETRY_SECONDS, self._resume)

    def _resume(self) -> None:
        self._loop.add_reader(self._listening.fileno(), self._accept)
        self._accept()


@dataclass(frozen=True, slots=True)
class _HandedPort:
    close: Callable[[], object]


class Receiver:
    """A worker's end, for all ports."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._loop, self._tasks = channel, asyncio.get_running_loop(), Tasks()
        self._protocols: dict[Place, Callable[[], asyncio.Protocol]] = {}
        channel.setblocking(False)
        self._loop.add_reader(channel.fileno(), self._receive)

    @property
    def places(self) -> frozenset[Place]:
        return frozenset(self._protocols)

    async def open(self, place: Place, protocol: Callable[[], asyncio.Protocol]) -> Port:
        self._protocols[place] = protocol
        return _HandedPort(lambda: self._protocols.pop(place, None))

    def close(self) -> None:
        self._loop.remove_reader(self._channel.fileno())
        self._channel.close()

    def _receive(self) -> None:
        try:
            message, descriptors, _, _ = socket.recv_fds(self._channel, _PLACE.size, 1)
        except (BlockingIOError, ConnectionError):
            return
        for descriptor in descriptors:  # none, if this process has run out of them
            connection, (address, port) = socket.socket(fileno=descriptor), _PLACE.unpack(message)
            connection.set_inheritable(False)
            if protocol := self._protocols.get((address.decode(), port)):
                self._tasks.start("accepting", self._accept(protocol, connection))
            else:
                connection.close()

    async def _accept(self, protocol: Callable[[], asyncio.Protocol], connection: socket.socket) -> None:
        with contextlib.suppress(OSError):  # the client has gone already
            await self._loop.connect_accepted_socket(protocol, connection)
