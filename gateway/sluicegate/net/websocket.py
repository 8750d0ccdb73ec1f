"""WebSocket as a byte stream. Frames need not match packets, and none is gathered, so any size of frame will do."""

import asyncio
import time
from typing import Any

from wsproto import ConnectionType, events
from wsproto.connection import Connection, ConnectionState
from wsproto.frame_protocol import CloseReason
from wsproto.handshake import H11Handshake
from wsproto.utilities import RemoteProtocolError

from sluicegate.net.acceptors import WebSocketTerms
from sluicegate.net.layers import TURN_SECONDS, Layer, LayerError
from sluicegate.resources.origins import other_origin

LONGEST_REQUEST = 16 * 2**10


class WebSocketLayer(Layer):
    NAME = "WebSocket"
    _frames: Connection

    def __init__(self, above: asyncio.Protocol, terms: WebSocketTerms) -> None:
        super().__init__(above)
        self._terms, self._request = terms, b""
        self._congested = self._speaks_text = False
        self._origin = ""
        self._pong: events.Pong | None = None

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._origin if name == "origin" else super().get_extra_info(name, default)

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        if data and self._frames.state is ConnectionState.OPEN:
            self._send(b"".join([self._frames.send(self._message(part)) for part in self._terms.split(bytes(data))]))

    def pause_writing(self) -> None:
        self._congested = True
        super().pause_writing()

    def resume_writing(self) -> None:
        self._congested = False
        super().resume_writing()
        self._answer_ping()

    def _message(self, data: bytes) -> events.Event:
        """A client that sends text is answered in text, as far as that can hold what is sent."""
        if self._speaks_text:
            try:
                return events.TextMessage(data.decode())
            except UnicodeDecodeError:
                pass
        return events.BytesMessage(data)

    def _receive(self, data: bytes) -> None:
        if not self._open:
            data = self._read_request(data)
        if not self._open:
            return
        pieces: list[bytes | bytearray] = []
        closing, turn_ends = None, time.monotonic() + TURN_SECONDS
        self._frames.receive_data(data)
        for event in self._frames.events():
            if isinstance(event, events.BytesMessage):
                pieces.append(event.data)
            elif isinstance(event, events.TextMessage) and self._terms.takes_text:
                self._speaks_text = True
                pieces.append(event.data.encode())
            elif isinstance(event, events.TextMessage):
                closing = events.CloseConnection(CloseReason.UNSUPPORTED_DATA, "only binary frames are taken")
            elif isinstance(event, events.Ping):
                self._pong = event.response()
            elif isinstance(event, events.CloseConnection):
                closing = event
            if closing:
                break
            if time.monotonic() > turn_ends:
                self._yield()
                break
        self._answer_ping()
        if content := b"".join(pieces):
            self._above.data_received(content)
        if closing and self._frames.state is ConnectionState.OPEN:  # our own verdict, not the client's goodbye
            self._send(self._frames.send(closing))
            raise LayerError("the client broke the WebSocket protocol")
        if closing:
            self.eof_received()

    def _answer_ping(self) -> None:
        """Only the latest is owed an answer (RFC 6455, 5.5.3), so a client that never reads piles nothing up."""
        if self._pong and not self._congested and self._frames.state is ConnectionState.OPEN:
            pong, self._pong = self._pong, None
            self._send(self._frames.send(pong))

    def _read_request(self, data: bytes) -> bytes:
        """Returns what follows the request."""
        searched = max(len(self._request) - 3, 0)
        request = self._request = self._request + data
        if not b"GET ".startswith(request[:4]):
            raise self._refusal("400 Bad Request", f"this port speaks {self._terms.protocol} over WebSocket")
        size = request.find(b"\r\n\r\n", searched, LONGEST_REQUEST) + 4
        if size < 4:
            if len(request) >= LONGEST_REQUEST:
                problem = f"the request is longer than {LONGEST_REQUEST} bytes"
                raise self._refusal("431 Request Header Fields Too Large", problem)
            return b""
        self._request = b""
        self._upgrade(request[:size])
        return request[size:]

    def _upgrade(self, request: bytes) -> None:
        handshake, known = H11Handshake(ConnectionType.SERVER), self._terms.subprotocols
        try:
            handshake.receive_data(request)
            asked = next(handshake.events(), None)
        except (RemoteProtocolError, ValueError):
            asked = None
        if not isinstance(asked, events.Request):
            raise self._refusal("426 Upgrade Required", "the request is no upgrade to WebSocket version 13")
        chosen = next((name for name in known if name in asked.subprotocols), None)
        if asked.subprotocols and not chosen:
            raise self._refusal("400 Bad Request", f"the subprotocol must be one of {', '.join(known)}")
        origins = [value.decode("latin-1") for name, value in asked.extra_headers if name == b"origin"]
        self._origin = other_origin(", ".join(origins) if origins else None, asked.host)
        self._send(handshake.send(events.AcceptConnection(chosen)))
        self._frames, self._open = Connection(ConnectionType.SERVER), True
        self._above.connection_made(self)

    def _refusal(self, status: str, problem: str) -> LayerError:
        self._send(
            f"HTTP/1.1 {status}\r\nConnection: Upgrade, close\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            f"Content-Type: text/plain\r\nContent-Length: {len(problem) + 1}\r\n\r\n{problem}\n".encode()
        )
        return LayerError(f"the WebSocket handshake failed: {problem}")

    def _say_goodbye(self) -> None:
        if self._frames.state in (ConnectionState.OPEN, ConnectionState.REMOTE_CLOSING):
            self._send(self._frames.send(events.CloseConnection(CloseReason.NORMAL_CLOSURE)))
