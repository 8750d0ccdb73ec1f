"""What the gateway remembers of a session beyond one connection, and the store that keeps it.

A session has a record if it is durable, or is a member of a shared subscription.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sluicegate.engine.login import Login

NEVER = 0xFFFF_FFFF  # as an expiry
FOREVER = 1e15  # as a time


@dataclass(frozen=True, slots=True)
class StoredSubscription:
    key: str  # as the client wrote it, less its rules: `a/#`, `$share/NAME/a/#` or `$xpath/EXPR`
    rules: tuple[str, ...]
    options: int  # the MQTT subscription options
    identifier: int  # the client's subscription identifier, or 0
    targets: tuple[str, ...]  # the filters subscribed at the broker for it; none while it is out of its group
    ended: bool = False  # for all its members, while this one was away


@dataclass(frozen=True, slots=True)
class SessionRecord:
    key: str  # the client ID at the broker
    owner: str  # names the connection that wrote the record
    login: Login  # from which each revision works out what the offline client is granted
    expiry: int  # seconds for which the session outlives its connection
    tagged: bool  # whether its subscriptions carry the gateway's identifiers
    subscriptions: tuple[StoredSubscription, ...]
    keep_alive: int = 0  # seconds, on the broker link
    will_delay: int = 0


@dataclass(frozen=True, slots=True)
class Absence:
    since: float
    noted: float  # when it was written, or last changed in a way that other gateways must look at
    doubt: float = 0  # seconds by which the broker may have seen the connection end later
    counts: Mapping[str, int] = field(default_factory=dict)  # of messages, for each subscription's key
    unreported: bool = False
    locked_until: float = 0  # until then, one gateway has the right to log in as this session


@dataclass(frozen=True, slots=True)
class StoredSession:
    record: SessionRecord
    gateway: str  # that wrote the record
    saved: float
    absence: Absence | None = None

    @property
    def ends(self) -> float:
        if self.absence is None or self.record.expiry == NEVER:
            return FOREVER
        return self.absence.since + self.absence.doubt + self.record.expiry


@dataclass(frozen=True, slots=True)
class StoreFailure:
    reason: str


class SessionStore(Protocol):
    """Calls never block, and take effect in the order in which they were made."""

    def load(self, key: str, done: Callable[[SessionRecord | StoreFailure | None], None]) -> None: ...

    def save(self, record: SessionRecord, done: Callable[[StoreFailure | None], None]) -> None:
        """Replace the record, and mark its client as connected to this gateway.

        A save that has failed may still take effect later, unless another one follows it.
        """

    def leave(self, key: str, owner: str, expiry: int) -> None:
        """The connection has ended, and the session ends in `expiry` seconds. Ignored if another owner took over."""

    def forget(self, key: str) -> None:
        """The broker has started this session afresh."""

    def is_held(self, shared_filter: str, done: Callable[[bool | StoreFailure], None]) -> None:
        """Whether any living session has `$share/NAME/FILTER` among its targets."""
