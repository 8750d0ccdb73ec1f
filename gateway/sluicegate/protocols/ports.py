"""What a protocol session needs of the server, and what the server needs of a session.

Every `done` callback is called once, on the event loop's thread, and never before the call that took it returns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sluicegate.enforcement.dead_letters import Letter
from sluicegate.enforcement.principal import Gate
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Token
from sluicegate.identity import Client
from sluicegate.state.records import SessionStore

HANDSHAKE_SECONDS = 10.0  # for a client to log in, the broker's answer included


class Transport(Protocol):
    """One byte stream, to a client or to the broker."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None:
        """Send what was written, then close. The session hears nothing more from this wire."""

    def pause_reading(self) -> None: ...

    def resume_reading(self) -> None: ...


class Timer(Protocol):
    def cancel(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Credentials:
    name: str | None = None
    password: bytes | None = field(default=None, repr=False)


class SecretError(Exception):
    """A Secret cannot be read. The text names it, and holds none of its content."""


@dataclass(frozen=True, slots=True)
class Description:
    """A connected client, as an administrator sees it."""

    client: Client
    subscriptions: Mapping[str, tuple[str, ...]]  # each with its rules


class Session(Protocol):
    """One client's connection, and the broker connection that serves it. No method raises."""

    def from_client(self, data: bytes) -> None: ...

    def client_closed(self) -> None:
        """The client will send no more."""

    def client_congested(self, congested: bool) -> None:
        """Writes to the client are piling up, or have drained."""

    def broker_opened(self, wire: Transport) -> None: ...

    def from_broker(self, data: bytes) -> None: ...

    def broker_closed(self, reason: str) -> None:
        """The broker has gone, or could not be reached."""

    def broker_congested(self, congested: bool) -> None: ...

    def revise(self) -> None:
        """Catch up with the gate's revision. A session also does so by itself before it handles anything."""

    def end_shared_subscription(self, name: str) -> None: ...

    def is_settled(self) -> bool:
        """Whether closing now would leave no message half way."""

    def shut_down(self) -> None: ...

    def describe(self) -> Description | None:
        """None until the client is logged in."""


class Host(Protocol):
    """The server, as a session sees it."""

    @property
    def gate(self) -> Gate: ...

    @property
    def sessions(self) -> SessionStore: ...

    @property
    def withdrawn_wills(self) -> dict[str, Session]:
        """The MQTT sessions whose will the broker still holds and must not publish, by their client ID there."""

    def now(self) -> float:
        """Monotonic seconds."""

    def later(self, seconds: float, callback: Callable[[], None]) -> Timer: ...

    def seat(self, session: Session) -> bool:
        """Count a client that has introduced itself, unless that would exceed `maxConnections`."""

    def release(self, session: Session) -> None:
        """The session has ended."""

    def dial(self, protocol: str, session: Session) -> None:
        """Connect to the broker, then call `broker_opened` or `broker_closed`."""

    def own_login(self) -> Credentials:
        """The gateway's login at the broker; empty if it has none. Raises SecretError."""

    def verify_token(self, text: bytes, done: Callable[[Token | Refusal | None], None]) -> None:
        """None: it is no token from a listed issuer. A refusal is DENIED for a bad token, FAILED for missing keys."""

    def send_dead_letter(self, letter: Letter, done: Callable[[str], None]) -> None:
        """`done` gets "" once the broker has accepted the letter, or else what went wrong."""
