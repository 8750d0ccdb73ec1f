"""TLS on a connection that is already open, towards a client or the broker.

The event loop's own TLS keeps a 256 KiB buffer for each connection, and cannot begin with bytes that were read along
with a PROXY header. This one drives the same OpenSSL and keeps nothing for an idle one.
"""

import asyncio
import contextlib
import ssl
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from sluicegate.credentials.certificates import explain
from sluicegate.net.layers import TURN_SECONDS, Layer, LayerError

# The most that a record holds. OpenSSL's memory buffers never shrink, so they are given no more at a time.
_RECORD = 16 * 2**10


class _HandshakeQueue:
    """A step of a handshake takes milliseconds, so together they get one short turn between two polls for traffic."""

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], None]] = deque()
        self.is_serving = False

    def join(self, step: Callable[[], None]) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._serve)
        self._waiting.append(step)

    def _serve(self) -> None:
        self.is_serving, turn_ends = True, time.monotonic() + TURN_SECONDS
        try:
            while self._waiting:
                self._waiting.popleft()()
                if time.monotonic() > turn_ends:
                    break
        finally:
            self.is_serving = False
            if self._waiting:
                asyncio.get_running_loop().call_soon(self._serve)


_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, _HandshakeQueue] = WeakKeyDictionary()


class TlsLayer(Layer):
    NAME = "TLS"

    def __init__(self, above: asyncio.Protocol, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """With `server_name` this end is the client."""
        server_name = server_name and server_name.removesuffix(".")  # no certificate or SNI has the root's dot
        super().__init__(above)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._unread = b""
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if not self._tls.server_side:
            try:
                self._shake_hands()
            except LayerError as error:
                self._fail(error)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name == "tls_version":
            return self._tls.version()
        if name == "ssl_object":
            return self._tls
        if name == "sslcontext":
            return self._tls.context
        return self._tls.getpeercert() if name == "peercert" else super().get_extra_info(name, default)

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        if self._finished:
            return
        if len(data) <= _RECORD:
            self._send(self._sealed(data))
        else:
            whole = memoryview(data)
            self._send(b"".join([self._sealed(whole[at : at + _RECORD]) for at in range(0, len(data), _RECORD)]))

    def _sealed(self, data: "bytes | bytearray | memoryview[Any]") -> bytes:
        try:
            self._tls.write(data)
        except ssl.SSLError:
            self.abort()
        return self._outgoing.read()

    def _receive(self, data: bytes) -> None:
        if not self._open:
            queue = _queues.setdefault(asyncio.get_running_loop(), _HandshakeQueue())
            if not queue.is_serving:
                self._unread += data
                self._yield(queue.join)
                return
        incoming, read = self._incoming, self._tls.read
        pieces: list[bytes] = []
        ended, failure = False, None
        data, self._unread, turn_ends = self._unread + data, b"", time.monotonic() + TURN_SECONDS
        for at in range(0, len(data), _RECORD):
            if at and time.monotonic() > turn_ends:
                self._unread = data[at:]
                self._yield()
                break
            incoming.write(data[at : at + _RECORD])
            if not (self._open or self._shake_hands()):
                continue
            try:
                while incoming.pending and not ended:
                    pieces.append(read(_RECORD))
                    ended = not pieces[-1]
            except ssl.SSLWantReadError:
                continue
            except ssl.SSLZeroReturnError:
                ended = True
            except ssl.SSLError as error:
                failure = LayerError(f"TLS failed: {explain(error)}")
            if ended or failure:
                break
        if self._outgoing.pending:
            self._send(self._outgoing.read())
        if plain := b"".join(pieces):
            self._above.data_received(plain)
        if failure:
            raise failure
        if ended:
            self.eof_received()

    def _shake_hands(self) -> bool:
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        except ssl.SSLError as error:
            raise LayerError(f"the TLS handshake failed: {explain(error)}") from None
        finally:
            self._send(self._outgoing.read())
        # A resumed session shows no certificate again, and each resumption can earn the ticket for another.
        certificate: Any = self._tls.getpeercert() if self._tls.session_reused else None
        if certificate and ssl.cert_time_to_seconds(certificate["notAfter"]) < time.time():
            raise LayerError("the TLS handshake failed: certificate has expired")
        self._open = True
        self._above.connection_made(self)
        return True

    def _say_goodbye(self) -> None:
        with contextlib.suppress(ssl.SSLError):  # it would like to wait for the peer's goodbye
            self._tls.unwrap()
        self._send(self._outgoing.read())
