"""One `basic.consume` or `basic.get`."""

from dataclasses import dataclass
from enum import Enum, auto

from sluicegate.enforcement.subscriptions import Subscription


class Source(Enum):
    SHARED = auto()  # a queue, which its policy governs
    PRIVATE = auto()  # a queue that the broker named for this connection, or the direct reply-to
    PRIVATE_NAMED = auto()  # an exclusive queue whose name the client chose


@dataclass(slots=True, eq=False)
class Consumer:
    queue: str
    source: Source
    subscription: Subscription
    client_settles: bool
    broker_awaits: bool  # an acknowledgement of each message; the gateway gives those that the client does not
    tag: bytes = b""  # once the broker has started it
    window: int = 0  # the client's prefetch, where the gateway keeps it rather than the broker
    unsettled: int = 0  # in that window
    is_active: bool = True
