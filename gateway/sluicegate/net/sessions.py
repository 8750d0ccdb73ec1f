"""What the server needs of a client's session, and what a session needs of its sockets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sluicegate.enforcement.backlog import NOTHING_WAITS, Waiting
from sluicegate.enforcement.histories import History
from sluicegate.identity import Client

HANDSHAKE_SECONDS = 10.0  # for a client to log in, the broker's answer included


class Transport(Protocol):
    """One byte stream, to a client or to the broker."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None:
        """Send what was written, then close. The session hears nothing more from this transport."""

    def write_through(self) -> None:
        """From now on, it counts as congested whenever anything that was written has not reached the kernel."""

    def unsent(self) -> int:
        """How many of the bytes that were written the peer's machine has not confirmed, as far as can be known."""

    def pause_reading(self) -> None: ...

    def resume_reading(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Description:
    """A connected client, as an administrator sees it."""

    client: Client
    subscriptions: Mapping[str, tuple[str, ...]]  # each with its rules
    history: History = field(default_factory=History)
    waiting: Waiting = NOTHING_WAITS


class Session(Protocol):
    """One client's connection, on any protocol. No method raises."""

    def revise(self) -> None:
        """Catch up with the revision in force. A session also does so by itself before it handles anything."""

    def end_shared_subscription(self, name: str) -> None: ...

    def is_settled(self) -> bool:
        """Whether closing now would leave no message half way."""

    def shut_down(self) -> None: ...

    def describe(self) -> Description | None:
        """None until the client is logged in."""


class StreamSession(Session, Protocol):
    """A session that is handed the bytes of its client, and of a broker connection of its own."""

    def from_client(self, data: bytes) -> None: ...

    def client_closed(self) -> None:
        """The client will send no more."""

    def client_congested(self, congested: bool) -> None:
        """Writes to the client are piling up, or have drained."""

    def broker_opened(self, transport: Transport) -> None: ...

    def from_broker(self, data: bytes) -> None: ...

    def broker_closed(self, reason: str) -> None:
        """The broker has gone, or could not be reached."""

    def broker_congested(self, congested: bool) -> None: ...
