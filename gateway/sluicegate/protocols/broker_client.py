"""The gateway's own use of a broker, in no protocol's terms: for dead letters and reports, and on behalf of HTTP."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar, cast

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Refusal
from sluicegate.net.broker_errors import BrokerError, NoAnswer, in_time
from sluicegate.net.connections import Connections
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.context import Host, ignore
from sluicegate.tasks import Tasks

_CLOSED = "the broker closed the connection"

Answer = TypeVar("Answer")


class DriverHost(Host, Protocol):
    """The server, as a driver sees it."""

    connections: Connections
    dialer: Dialer
    tasks: Tasks

    async def end_shared_subscription(self, name: str) -> None:
        """End it for all members: connected here, on other replicas, and offline. Raises BrokerError."""


@dataclass(frozen=True, slots=True)
class Received:
    """A message that the broker has delivered to the gateway itself."""

    name: str
    envelope: Envelope
    size: int
    seconds_to_live: float | None = None
    identifiers: tuple[int, ...] = ()  # of the subscriptions that it came for


class BrokerConnection(asyncio.Protocol, Generic[Answer]):
    """What the broker clients of all protocols share: requests that wait for their answers, by name."""

    GOODBYE: bytes
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._awaited: dict[object, asyncio.Future[Answer]] = {}
        self._unsent: list[bytes] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def ask(self, name: object, request: bytes) -> asyncio.Future[Answer]:
        self._write(request)
        answer = self._awaited[name] = asyncio.get_running_loop().create_future()
        return answer

    def close(self) -> None:
        if self.is_open:
            self._transport.write(self.GOODBYE)
            self._transport.abort() if self._transport.get_write_buffer_size() else self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail(BrokerError(_CLOSED))

    def _answer(self, name: object, answer: Answer) -> None:
        if (awaited := self._awaited.pop(name, None)) and not awaited.done():
            awaited.set_result(answer)

    def _fail(self, error: BrokerError) -> None:
        self._transport.abort()
        if self._timer:
            self._timer.cancel()
        while self._awaited:
            if not (awaited := self._awaited.popitem()[1]).done():
                awaited.set_exception(error)
                awaited.exception()  # or asyncio would log those that nobody waits for

    def _write(self, data: bytes) -> None:
        if not self.is_open:
            raise BrokerError(_CLOSED)
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(data)

    def _flush(self) -> None:
        """One write for all the requests of a turn of the loop: the system call is what costs."""
        data, self._unsent = b"".join(self._unsent), []
        if self.is_open:
            self._transport.write(data)


class BrokerClient(ABC):
    """A logged-in connection. Its coroutines raise BrokerError, and leave time limits to their callers."""

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @abstractmethod
    async def publish(self, destination: Destination, envelope: Envelope, expiry: int = 0) -> None:
        """Return once the broker has the message. `expiry` is in seconds, and 0 for none."""

    @abstractmethod
    def close(self) -> None: ...

    async def publish_in_time(self, destination: Destination, envelope: Envelope, expiry: int = 0) -> None:
        try:
            async with in_time():
                await self.publish(destination, envelope, expiry)
        except NoAnswer:
            self.close()  # so that it is not used again
            raise


class QueueClient(BrokerClient):
    @abstractmethod
    async def browse(self, name: str, most_messages: int, most_bytes: int) -> tuple[list[Received], bool]:
        """The first messages of a queue, which keeps them, and whether those are all. It ends the connection."""


class TopicClient(BrokerClient):
    on_message: Callable[[Received], None] = staticmethod(ignore)  # it is acknowledged on return
    on_unreadable: Callable[[str, Refusal], None] = staticmethod(ignore)  # likewise
    on_close: Callable[[], None] = staticmethod(ignore)

    @abstractmethod
    def subscribe(self, topic_filter: str, identifier: int = 0) -> Awaitable[int]:
        """The request is sent at once, and its answer need not be awaited."""

    @abstractmethod
    def refusal(self, what: str, answer: int) -> Refusal | None:
        """What the answer to such a request says against it."""

    @abstractmethod
    def unsubscribe(self, topic_filters: Sequence[str]) -> Awaitable[int]: ...

    @abstractmethod
    def round_trip(self) -> Awaitable[int]:
        """Answered once the broker has read all that was sent so far."""

    @abstractmethod
    def hold(self, held: bool, queued: int) -> None:
        """Stop reading, which pushes back on the broker, or go on. `queued` bytes of its messages wait to go on."""
