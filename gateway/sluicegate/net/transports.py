"""Sockets as the transports that sessions write to, and their events as calls on those sessions."""

import asyncio
import contextlib
import fcntl
import sys
import termios
from collections.abc import Callable
from typing import cast

from sluicegate.engine.login import Ingress
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import StreamSession, Transport

_LINGER_SECONDS = 5.0
_lingering: "set[SocketTransport]" = set()  # closed by their sessions, and not yet by the system


def are_sending() -> bool:
    """Whether the end of the process could cost a peer the last that it was sent. Lingering bounds how long."""
    return any(each.is_sending() for each in _lingering)


class SocketTransport(asyncio.Protocol):
    _transport: asyncio.Transport
    session: StreamSession | None = None  # None once it has closed this transport
    _linger: asyncio.TimerHandle | None = None
    _peer_done = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def write_through(self) -> None:
        if not self._transport.is_closing():
            self._transport.set_write_buffer_limits(0)

    def unsent(self) -> int:
        if self._transport.is_closing():
            return 0
        size = self._transport.get_write_buffer_size()
        with contextlib.suppress(OSError):  # only Linux answers this for a socket
            queued = fcntl.ioctl(self._transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4))
            size += int.from_bytes(queued, sys.byteorder)
        return size

    def is_sending(self) -> bool:
        return bool(self._transport.get_write_buffer_size() or self.unsent())

    def pause_reading(self) -> None:
        if not self._transport.is_closing():
            self._transport.pause_reading()

    def resume_reading(self) -> None:
        if not (self._transport.is_closing() or self._peer_done):
            self._transport.resume_reading()

    def close(self) -> None:
        transport, self.session = self._transport, None
        if transport.is_closing() or self._linger:
            return
        self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, transport.abort)
        _lingering.add(self)
        if self._peer_done or not transport.can_write_eof():
            transport.close()
            return
        # Closing with input unread would reset the connection, and the peer could lose the last that it was sent.
        try:
            transport.write_eof()
            transport.resume_reading()
        except OSError:
            transport.abort()

    def eof_received(self) -> bool:
        self._peer_done = True
        if self.session:
            self._ended(self.session, "it closed the connection")
        # A peer that has only finished sending may still be owed answers.
        return self.session is not None

    def connection_lost(self, error: Exception | None) -> None:
        if self._linger:
            self._linger.cancel()
            _lingering.discard(self)
        if self.session:
            self._ended(self.session, str(error or "it closed the connection"))

    def pause_writing(self) -> None:
        if self.session:
            self._congested(self.session, True)

    def resume_writing(self) -> None:
        if self.session:
            self._congested(self.session, False)

    def _congested(self, session: StreamSession, congested: bool) -> None:
        """Tell the session that writes pile up, or have drained."""

    def _ended(self, session: StreamSession, reason: str) -> None:
        """Tell the session that nothing more will come."""


class ClientTransport(SocketTransport):
    def __init__(
        self, start: Callable[[Transport], StreamSession], connections: Connections, ingress: Ingress | None
    ) -> None:
        self._start, self._connections, self._ingress, self._is_charged = start, connections, ingress, True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.session = self._start(self)
        self._connections.add(self.session, self._ingress)
        del self._start

    def data_received(self, data: bytes) -> None:
        if self.session:
            self.session.from_client(data)
            if self._is_charged and self.session:
                self._is_charged = self._connections.charge(self.session, len(data))

    def _congested(self, session: StreamSession, congested: bool) -> None:
        session.client_congested(congested)

    def _ended(self, session: StreamSession, reason: str) -> None:
        session.client_closed()


class BrokerTransport(SocketTransport):
    def __init__(self, session: StreamSession) -> None:
        self._waiting = session

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.session = self._waiting
        del self._waiting
        self.session.broker_opened(self)

    def data_received(self, data: bytes) -> None:
        if self.session:
            self.session.from_broker(data)

    def _congested(self, session: StreamSession, congested: bool) -> None:
        session.broker_congested(congested)

    def _ended(self, session: StreamSession, reason: str) -> None:
        session.broker_closed(reason)
