"""What TLS and WebSocket have in common: each is a protocol to the transport below, and a transport to what is above.

A layer calls `connection_made` above once its handshake is done. If that fails, it calls only `connection_lost`.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, cast

TURN_SECONDS = 0.002  # for one read, which may hold tens of thousands of tiny records or frames
_CLOSING_SECONDS = 1.0  # for the peer to read why it is turned away
_NOBODY = asyncio.Protocol()


class LayerError(ConnectionError):
    """The peer broke the layer's protocol, or failed its handshake. The text quotes nothing that it sent."""


class Layer(asyncio.Transport, asyncio.Protocol, ABC):
    _below: asyncio.Transport
    NAME: str

    def __init__(self, above: asyncio.Protocol) -> None:
        self._above = above
        self._heard = self._open = self._failed = False
        self._paused = self._yielding = self._peer_done = False
        self._finished = False  # nothing more may be written
        self._half_open: bool | None = None  # once the peer has finished: whether what is above still wants to write

    @abstractmethod
    def _receive(self, data: bytes) -> None:
        """Raises LayerError. After `_yield` it is called with no data, to go on with what it has left."""

    @abstractmethod
    def _say_goodbye(self) -> None:
        """Write what ends this layer in good order."""

    # Called from below

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._below = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._finished and self._half_open is None:
            self._heard = True
            try:
                self._receive(data)
            except LayerError as error:
                self._fail(error)

    def eof_received(self) -> bool:
        self._peer_done = True
        if self._yielding:
            return True
        if self._half_open is None:
            self._half_open = self._open and bool(self._above.eof_received())
        if not self._half_open:
            self.close()
        return self._half_open

    def connection_lost(self, error: Exception | None) -> None:
        self._finished = True
        if self._heard and not self._open and not isinstance(error, LayerError):
            error = LayerError(f"the connection ended during the {self.NAME} handshake")
        above, self._above = self._above, _NOBODY
        above.connection_lost(error)

    def pause_writing(self) -> None:
        self._above.pause_writing()

    def resume_writing(self) -> None:
        self._above.resume_writing()

    # Called from above. A layer hands on all of one read before it takes another, so back pressure is the socket's own.

    def pause_reading(self) -> None:
        self._paused = True
        self._below.pause_reading()

    def resume_reading(self) -> None:
        self._paused = False
        if not self._yielding:
            self._below.resume_reading()

    def get_write_buffer_size(self) -> int:
        return self._below.get_write_buffer_size()

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._below.set_write_buffer_limits(high, low)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._below.get_extra_info(name, default)

    def get_protocol(self) -> asyncio.Protocol:
        return self._above

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._above = cast(asyncio.Protocol, protocol)

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        self._finish()
        if not self._below.is_closing():
            self._below.write_eof()

    def is_closing(self) -> bool:
        return self._failed or self._below.is_closing()

    def close(self) -> None:
        self._finish()
        self._below.close()

    def abort(self) -> None:
        self._finished = True
        self._below.abort()

    # For the layers themselves

    def _send(self, data: bytes) -> None:
        if data and not self._finished and not self._below.is_closing():
            self._below.write(data)

    def _yield(self, queue: Callable[[Callable[[], None]], object] | None = None) -> None:
        """Let other connections have their turn before the remainder of this read. A `queue` says when it goes on."""
        if not self._yielding and not self._below.is_closing():
            self._yielding = True
            self._below.pause_reading()
            (queue or asyncio.get_running_loop().call_soon)(self._resume)

    def _resume(self) -> None:
        self._yielding = False
        self.data_received(b"")
        if self._peer_done:
            self.eof_received()
        elif not (self._yielding or self._paused or self._below.is_closing()):
            self._below.resume_reading()

    def _finish(self) -> None:
        if self._open and not self._finished:
            self._say_goodbye()
        self._finished = True

    def _fail(self, error: LayerError) -> None:
        self._failed = self._finished = True
        self.connection_lost(error)
        # Closing with input unread would reset the connection, and the peer could miss the alert or status.
        asyncio.get_running_loop().call_later(_CLOSING_SECONDS, self._below.abort)
        try:
            self.write_eof()
        except OSError:
            self._below.abort()
