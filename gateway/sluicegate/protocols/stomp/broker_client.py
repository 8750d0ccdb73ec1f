"""A STOMP connection that the gateway makes itself."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from itertools import count

from sluicegate.dialects.base import Destination, Unsupported
from sluicegate.dialects.stomp import Headers, StompDialect
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.publishing import TOO_LARGE
from sluicegate.engine.decisions import Cause, failed
from sluicegate.engine.login import Credentials
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, LoginRefused, NotSent
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.broker_client import BrokerConnection, QueueClient, Received
from sluicegate.protocols.errors import ProtocolError
from sluicegate.protocols.stomp.codec import Frame, Reader, escape_all
from sluicegate.protocols.stomp.handshake import connect_frame
from sluicegate.protocols.stomp.operations import dialect_of, envelope_of, send_of
from sluicegate.resources.vocabulary import Protocol, Space

# RabbitMQ declares a queue once for each connection, and confirms messages to it even after it has been deleted.
IDLE_SECONDS = 5.0
_LOGIN = "login"  # the answer to CONNECT is awaited like a receipt of this name
_BROWSE = "browse"  # and so is the end of a browse


class _Refused(BrokerRefusal):
    def __init__(self, error: Frame) -> None:
        said = (error.get("message") or "no reason given")[:200]
        cause = Cause.TOO_LARGE if b"frame_too_big" in error.body else Cause.UNAVAILABLE  # in RabbitMQ's words
        super().__init__(failed(f"the broker refused it: {said}", cause))
        self.details = error.body


class StompClient(QueueClient):
    """An ERROR or an idle spell ends its connection, so it connects again whenever it finds that gone."""

    is_open = True

    def __init__(self, dialer: Dialer, login: Credentials) -> None:
        self._dialer, self._login = dialer, login
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._respelled: dict[str, str] = {}  # for as long as the connection lasts

    async def publish(self, destination: Destination, envelope: Envelope, expiry: int = 0) -> None:
        revision = self._dialer.enforcer.revision
        with _unsent_if_unsupported():
            dialect = dialect_of(revision)
            spelled, frame = dialect.spell(destination.space, destination.name), send_of(dialect, envelope)
            if expiry:
                dialect.cap_expiry(frame.headers, expiry, time.time())
            largest = dialect.largest_frame(revision.spec.limits.max_message_size)
            try:
                await (await self.connected()).send(
                    dialect.address(self._respelled.get(spelled, spelled)), frame, largest
                )
            except _Refused as refused:
                if not (other := dialect.respell(spelled, refused.details)):
                    raise
                connection = await self.connected()
                self._respelled[spelled] = other
                await connection.send(dialect.address(other), frame, largest)

    async def browse(self, name: str, most_messages: int, most_bytes: int) -> tuple[list[Received], bool]:
        messages: list[Received] = []
        room, complete = most_bytes, True

        def take(frame: Frame) -> bool:
            nonlocal room, complete
            if dialect.is_browse_end(frame.headers, frame.body):
                return False
            room -= (size := len(frame.raw or frame.body))
            complete = room >= 0 and len(messages) < most_messages
            if complete and not frame.is_garbled:
                messages.append(Received(name, envelope_of(frame), size))
            return complete

        with _unsent_if_unsupported(), contextlib.closing(self):
            dialect = dialect_of(self._dialer.enforcer.revision)
            headers = {"id": _BROWSE, "destination": dialect.spell(Space.QUEUE, name), "browser": "true"}
            dialect.plan(headers["destination"], headers)  # refuses where the broker would consume instead
            connection = await self.connected()
            connection.take = take
            await connection.ask(_BROWSE, Frame("SUBSCRIBE", escape_all(headers)).for_broker())
        return messages, complete

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    async def connected(self) -> "_Connection":
        async with self._connecting:
            if self._connection is None or not self._connection.is_open:
                with _unsent_if_unsupported():
                    dialect = dialect_of(self._dialer.enforcer.revision)
                try:
                    hello = connect_frame(dialect, self._login, {}).for_broker()
                except ProtocolError as error:
                    raise LoginRefused(error.reason) from error
                self._respelled.clear()
                connection = await self._dialer.connect(Protocol.STOMP, lambda: _Connection(dialect))
                try:
                    await connection.ask(_LOGIN, hello)
                except BaseException as error:
                    connection.close()
                    if isinstance(error, _Refused):
                        raise LoginRefused("the broker refused the login") from None
                    raise
                self._connection = connection
            return self._connection


@contextlib.contextmanager
def _unsent_if_unsupported() -> Iterator[None]:
    try:
        yield
    except (Unsupported, ProtocolError) as error:
        raise NotSent(failed(str(error), Cause.MALFORMED)) from error


class _Connection(BrokerConnection[None]):
    GOODBYE = Frame("DISCONNECT", {}).for_broker()

    def __init__(self, dialect: StompDialect) -> None:
        super().__init__()
        self._reader, self._receipts = Reader(from_client=False), map(str, count())
        self._reader.dialect = dialect
        self.take: Callable[[Frame], bool] | None = None  # is handed messages until it has had enough

    async def send(self, address: Headers, frame: Frame, largest: int) -> None:
        receipt = next(self._receipts)
        headers = {**escape_all(address), "receipt": receipt, **frame.headers}
        if len(data := Frame("SEND", headers, frame.body).for_broker()) > largest:
            raise NotSent(TOO_LARGE)
        await self.ask(receipt, data)

    def _close_if_idle(self) -> None:
        if not self._awaited:
            self.close()

    def data_received(self, data: bytes) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close_if_idle)
        self._reader.feed(data)
        try:
            for frame in self._reader.frames():
                if frame.command == "ERROR":
                    self._fail(_Refused(frame))
                elif frame.command != "MESSAGE":
                    self._answer(_LOGIN if frame.command == "CONNECTED" else frame.headers.get("receipt-id"), None)
                elif self.take and not self.take(frame):
                    self.take = None
                    self._answer(_BROWSE, None)
        except ProtocolError as error:
            self._fail(BrokerError(f"the broker broke the protocol: {error.reason}"))
