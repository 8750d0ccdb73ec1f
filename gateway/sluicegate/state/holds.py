"""One connection's hold on its client ID, and what a session needs of the store that knows whose each ID is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass(slots=True, eq=False)
class Hold:
    client_id: str
    holder: str  # as `holder_name` spells it; "" for a client that can hold no ID
    takes: bool = False  # it may have the ID even if another has it
    connected: bool = False  # the broker has accepted the login
    expiry: int | None = None  # of its MQTT session, as agreed at the login
    follows_another: bool = False  # the ID had another's durable session, which the broker may be slow to end
    is_listed: bool = False  # among the gateway's own, until it is released


class IdHolders(Protocol):
    """Calls never block, and take effect in order. Each `done` hears whether the ID is the client's to use."""

    def check(self, client_id: str, holder: str, done: Callable[[bool], None]) -> None:
        """Ask without holding."""

    def is_taken_here(self, client_id: str, holder: str) -> bool:
        """Whether another holder is connected to this gateway under the ID."""

    def reserve(self, hold: Hold, proven: bool, done: Callable[[bool], None]) -> None:
        """Keep others from the ID during a login. One whose credentials are `proven` ousts such a reservation."""

    def confirm(self, hold: Hold, expiry: int | None, done: Callable[[bool], None]) -> None:
        """The broker has accepted the login. `done` is not called for a client that has nothing to record."""

    def keep(self, hold: Hold, name: str, expiry: int) -> None:
        """A durable subscription of this name outlives the connection by `expiry` seconds, or with 0 has ended."""

    def release(self, hold: Hold, expiry: int | None = None) -> None:
        """The connection has ended, and its MQTT session ends in `expiry` seconds."""
