"""The gateway's own use of a broker, in no protocol's terms: for dead letters and reports, and on behalf of HTTP."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Refusal
from sluicegate.net.connections import Connections
from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.context import Host, ignore
from sluicegate.tasks import Tasks

ANSWER_SECONDS = 10.0


class DriverHost(Host, Protocol):
    """The server, as a driver sees it."""

    connections: Connections
    dialer: Dialer
    tasks: Tasks

    async def end_shared_subscription(self, name: str) -> None:
        """End it for all members: connected here, on other replicas, and offline. Raises BrokerError."""


class NoAnswer(BrokerError):
    """The broker did not answer in time."""


@asynccontextmanager
async def in_time(seconds: float = ANSWER_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise NoAnswer(f"the broker did not answer within {seconds:.0f} s") from None


class BrokerRefusal(BrokerError):
    """The broker answered, and said no."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


class LoginRefused(BrokerError):
    """The broker does not accept the credentials."""


class NotSent(BrokerRefusal):
    """The broker could not have taken the message, so it never got it."""


@dataclass(frozen=True, slots=True)
class Received:
    """A message that the broker has delivered to the gateway itself."""

    name: str
    envelope: Envelope
    size: int
    seconds_to_live: float | None = None
    identifiers: tuple[int, ...] = ()  # of the subscriptions that it came for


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
    def subscribe(self, topic_filter: str, identifier: int = 0) -> Awaitable[Refusal | None]:
        """The request is sent at once, and its answer need not be awaited."""

    @abstractmethod
    def unsubscribe(self, topic_filters: Sequence[str]) -> Awaitable[Refusal | None]: ...

    @abstractmethod
    async def round_trip(self) -> None:
        """Return once the broker has read all that was sent so far."""

    @abstractmethod
    def hold(self, held: bool) -> None:
        """Stop reading, which pushes back on the broker, or go on."""
