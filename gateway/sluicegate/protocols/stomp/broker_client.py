"""A STOMP connection of the gateway's own making, for dead letters and for requests that come by HTTP."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import cast

from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.ports import Credentials
from sluicegate.protocols.stomp.codec import LONGEST_LINE, MOST_HEADERS, Frame, ProtocolError, Reader, escape
from sluicegate.protocols.stomp.flavors import StompFlavor, Unsupported, flavor_of
from sluicegate.protocols.stomp.handshake import connect_frame
from sluicegate.resources.vocabulary import Protocol, Space

ANSWER_SECONDS = 10.0
# RabbitMQ declares a queue once for each connection, and confirms messages to it even after it has been deleted.
IDLE_SECONDS = 5.0
_LOGIN = "login"  # the answer to CONNECT is awaited like a receipt of this name
_BROWSE = "browse"  # and so is the end of a browse
_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")


class LoginRefused(BrokerError):
    """The broker does not accept the credentials."""


class _Refused(BrokerError):
    def __init__(self, error: Frame) -> None:
        super().__init__(f"the broker refused it: {(error.get('message') or 'no reason given')[:200]}")
        self.error = error


@dataclass(frozen=True, slots=True)
class Queued:
    content: bytes
    content_type: str | None
    properties: dict[str, str]  # all of its headers, as filters see them on a STOMP listener


@dataclass(slots=True)
class Browsed:
    messages: list[Queued] = field(default_factory=list)
    complete: bool = True  # False if the queue holds more than was asked for


class StompClient:
    """Connects when it is first used, and again whenever it finds the connection gone. Sends may overlap.

    Its methods raise BrokerError, or Unsupported for what the broker's flavor cannot do or spell.
    """

    def __init__(self, brokers: Dialer, credentials: Credentials) -> None:
        self._brokers, self._credentials = brokers, credentials
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._respelled: dict[str, str] = {}  # for as long as the connection lasts

    async def __aenter__(self) -> "StompClient":
        await self.log_in()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def log_in(self) -> None:
        """Raises LoginRefused if that is what went wrong."""
        with self._explained():
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._connected()

    async def send(
        self,
        space: Space,
        name: str,
        content: bytes,
        content_type: str | None = None,
        properties: Iterable[tuple[str, str]] = (),
        time_to_live: int = 0,
    ) -> None:
        """Return once the broker has the message. Properties that it would act on, or could not read, are left out."""
        flavor = flavor_of(self._brokers.gate.revision)
        destination = flavor.spell(space, name)
        frame = _send_frame(flavor, content, content_type, properties, time_to_live)
        with self._explained():
            async with asyncio.timeout(ANSWER_SECONDS):
                try:
                    await (await self._connected()).send(self._respelled.get(destination, destination), frame)
                except _Refused as refused:
                    if not (other := flavor.respell(destination, refused.error)):
                        raise
                    connection = await self._connected()
                    self._respelled[destination] = other
                    await connection.send(other, frame)

    async def browse(self, name: str, most_messages: int, most_bytes: int) -> Browsed:
        """The first messages of a queue, which keeps them. It ends the connection."""
        flavor = flavor_of(self._brokers.gate.revision)
        headers = {"id": _BROWSE, "destination": escape(flavor.spell(Space.QUEUE, name)), "browser": "true"}
        flavor.plan(flavor.spell(Space.QUEUE, name), headers)  # refuses where the broker would consume instead
        browsed, room = Browsed(), most_bytes

        def take(frame: Frame) -> bool:
            nonlocal room
            if flavor.is_browse_end(frame):
                return False
            room -= len(frame.raw or frame.body)
            browsed.complete = room >= 0 and len(browsed.messages) < most_messages
            if browsed.complete:
                browsed.messages.append(Queued(frame.body, frame.get("content-type"), frame.properties()))
            return browsed.complete

        with self._explained(), contextlib.closing(self):
            async with asyncio.timeout(ANSWER_SECONDS):
                await (await self._connected()).browse(Frame("SUBSCRIBE", headers), take)
        return browsed

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self.close()
            raise BrokerError(f"the broker did not answer within {ANSWER_SECONDS:.0f} s") from None
        except ProtocolError as error:
            raise Unsupported(error.reason) from error

    async def _connected(self) -> "_Connection":
        async with self._connecting:
            if self._connection is None or not self._connection.is_open:
                try:
                    hello = connect_frame(self._credentials, {}).for_broker()
                except ProtocolError as error:
                    raise LoginRefused(error.reason) from error
                self._respelled.clear()
                connection = await self._brokers.connect(Protocol.STOMP, _Connection)
                try:
                    await connection.exchange(_LOGIN, hello)
                except BaseException as error:
                    connection.close()
                    if isinstance(error, _Refused):
                        raise LoginRefused("the broker refused the login") from None
                    raise
                self._connection = connection
            return self._connection


def _send_frame(
    flavor: StompFlavor, content: bytes, content_type: str | None, properties: Iterable[tuple[str, str]], expiry: int
) -> Frame:
    if len(content) > flavor.largest_frame:
        raise Unsupported(f"{flavor.name} takes no message of more than {flavor.largest_frame} bytes")
    headers = {"persistent": "true"}
    carried = [(name, value) for name, value in properties if name and flavor.is_property(name)]
    for name, value in [("content-type", content_type), *carried] if content_type else carried:
        name, value = escape(name), escape(value)
        line = f"{name}:{value}\n"
        if not _UNWRITABLE.search(line) and len(line.encode()) <= LONGEST_LINE and len(headers) < MOST_HEADERS:
            headers.setdefault(name, value)
    if expiry:
        flavor.cap_expiry(headers, expiry, time.time())
    try:
        content.decode()
    except UnicodeDecodeError:
        headers["content-length"] = ""  # so that it is counted, and ActiveMQ keeps it as bytes rather than text
    return Frame("SEND", headers).with_body(content)


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._reader = Reader(from_client=False)
        self._awaited: dict[str, asyncio.Future[None]] = {}
        self._receipts = map(str, count())
        self._take: Callable[[Frame], bool] | None = None
        self._idle: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def send(self, destination: str, frame: Frame) -> None:
        receipt = next(self._receipts)
        headers = {"destination": escape(destination), "receipt": receipt, **frame.headers}
        await self.exchange(receipt, Frame("SEND", headers, frame.body).for_broker())

    async def browse(self, subscribe: Frame, take: Callable[[Frame], bool]) -> None:
        """Hand messages to `take` until it has had enough."""
        self._take = take
        await self.exchange(_BROWSE, subscribe.for_broker())

    async def exchange(self, name: str, data: bytes) -> None:
        if not self.is_open:
            raise BrokerError("the broker closed the connection")
        loop = asyncio.get_running_loop()
        if self._idle:
            self._idle.cancel()
        self._awaited[name] = answer = loop.create_future()
        self._transport.write(data)
        try:
            await answer
        finally:
            del self._awaited[name]
            if not self._awaited and self.is_open:
                self._idle = loop.call_later(IDLE_SECONDS, self.close)

    def close(self) -> None:
        if self.is_open:
            self._transport.write(Frame("DISCONNECT", {}).for_broker())
            self._transport.abort() if self._transport.get_write_buffer_size() else self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        try:
            for frame in self._reader.frames():
                if frame.command == "ERROR":
                    self._fail(_Refused(frame))
                elif frame.command != "MESSAGE":
                    self._answer(_LOGIN if frame.command == "CONNECTED" else frame.headers.get("receipt-id", ""))
                elif self._take and not self._take(frame):
                    self._take = None
                    self._answer(_BROWSE)
        except ProtocolError as error:
            self._fail(BrokerError(f"the broker broke the protocol: {error.reason}"))

    def connection_lost(self, error: Exception | None) -> None:
        if self._idle:
            self._idle.cancel()
        self._fail(BrokerError("the broker closed the connection"))

    def _answer(self, name: str) -> None:
        if (answer := self._awaited.get(name)) and not answer.done():
            answer.set_result(None)

    def _fail(self, error: BrokerError) -> None:
        self._transport.abort()
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_exception(error)
