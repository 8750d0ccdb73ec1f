"""The interface of a flavor. Destinations are plain text here; headers are escaped, as a frame keeps them."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto

from sluicegate.protocols.stomp.codec import LARGEST_FRAME, Frame
from sluicegate.resources.vocabulary import Space

Headers = dict[str, str]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_PROTOCOL_HEADERS = frozenset(
    {
        "ack",
        "content-length",
        "content-type",
        "destination",
        "message-id",
        "persistent",
        "priority",
        "receipt",
        "redelivered",
        "reply-to",
        "subscription",
        "timestamp",
        "transaction",
    }
)


class Unsupported(ValueError):
    """The gateway cannot tell what the broker would do with this, or could not hold it to the policies."""


class Reach(Enum):
    NAMED = auto()  # a queue or topic, which policies govern
    OWN = auto()  # a temporary destination of this connection
    REPLY = auto()  # a temporary destination of another


@dataclass(frozen=True, slots=True)
class Destination:
    space: Space
    name: str  # as policies write it; for a temporary one, as the broker does
    reach: Reach = Reach.NAMED


@dataclass(frozen=True, slots=True)
class Plan:
    """What the broker would do for a SUBSCRIBE."""

    destination: Destination
    headers: Headers  # to send it
    browse: bool = False
    durable: bool = False  # it outlives the connection
    name: str = ""  # by which a durable or shared subscription is found again
    shared: bool = False  # with whoever gives that name
    deletion: Headers | None = None  # of the UNSUBSCRIBE that ends it for good


class StompFlavor(ABC):
    name: str
    rest_wildcard: str  # its `#`
    can_browse: bool
    largest_frame = LARGEST_FRAME
    window_header: str  # how many messages a subscription may leave unacknowledged
    widest_window: str
    # An ended subscription's messages stay with the connection unless they are handed back.
    needs_messages_returned = False
    # Messages may still come for a subscription after its end was confirmed.
    delivers_late = False
    confirms_at_commit = False  # a SEND in a transaction gets its receipt only then, or never
    implicit_prefix: str | None = None  # of the subscriptions that the broker makes by itself, for replies
    refused_headers: frozenset[str]  # on SEND
    multiplying_headers: frozenset[str] = frozenset()  # on SEND, would get round a rate limit or an expiry cap
    acting_headers: frozenset[str]  # other headers that the broker acts on

    @abstractmethod
    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        """Where a destination leads. Raises Unsupported."""

    @abstractmethod
    def write(self, space: Space, name: str) -> str:
        """The destination for a name as policies write it, unchecked."""

    @abstractmethod
    def delivered_topic(self, text: str) -> str | None:
        """The topic that a MESSAGE's destination names, if it names one."""

    @abstractmethod
    def plan(self, text: str, headers: Headers) -> Plan:
        """Raises Unsupported."""

    @abstractmethod
    def limit_lifetime(self, plan: Plan, seconds: int) -> None:
        """Make a durable subscription end when it has been unused for so long. Raises Unsupported."""

    @abstractmethod
    def asks_deletion(self, headers: Headers) -> bool:
        """Whether an UNSUBSCRIBE is meant to end a durable subscription for good."""

    @abstractmethod
    def cap_expiry(self, headers: Headers, seconds: int, now: float) -> None:
        """Make a SEND expire within `seconds`. `now` is the time of day."""

    @abstractmethod
    def expires_at(self, headers: Headers, arrived: float) -> float | None:
        """The time of day by which a MESSAGE has expired."""

    def own_subscription_named(self, headers: Headers) -> tuple[str, Headers] | None:
        """The name and deletion of a subscription that an UNSUBSCRIBE may end without being subscribed to it."""
        return None

    def is_browse_end(self, frame: Frame) -> bool:
        return False

    def straggler(self, error: Frame) -> str | None:
        """If an ERROR only says that a message missed a subscription that had just ended, the id of that."""
        return None

    def respell(self, destination: str, error: Frame) -> str | None:
        """Another spelling of the same destination, which would not meet this ERROR."""
        return None

    def spell(self, space: Space, name: str) -> str:
        """The destination for one queue or topic, named as in policies. Raises Unsupported."""
        text = self.write(space, name)
        found = self.resolve(text)
        if not self._same(found, name):
            raise Unsupported(f"{self.name} would take this for another {space}")
        return text

    def is_property(self, header: str) -> bool:
        """Whether a header is only carried along with its message."""
        special = (_PROTOCOL_HEADERS, self.refused_headers, self.multiplying_headers, self.acting_headers)
        return not any(header in names for names in special)

    def _same(self, found: Destination, name: str) -> bool:
        return found.name == name

    def _check_text(self, text: str) -> None:
        if _CONTROL_CHARACTER.search(text):
            raise Unsupported("the destination holds a control character")

    def _topic_levels(self, name: str, wildcards: bool) -> list[str]:
        """The levels of a dotted topic, with MQTT's wildcards for the broker's."""
        levels = name.split(".")
        for position, level in enumerate(levels):
            if level == "*" or level == self.rest_wildcard:
                if not wildcards:
                    raise Unsupported("only a subscription may have wildcards")
                if level != "*" and position < len(levels) - 1:
                    raise Unsupported(f"{level!r} must be the last level of the topic")
                levels[position] = "+" if level == "*" else "#"
            elif odd := next((character for character in "*+#" + self.rest_wildcard if character in level), None):
                raise Unsupported(f"{odd!r} cannot stand there; the wildcards are '*' and {self.rest_wildcard!r}")
        return levels


def asks_to_browse(headers: Headers) -> bool:
    if headers.get("browser", "false") not in ("true", "false"):
        raise Unsupported("the header browser must be true or false")
    return headers.get("browser") == "true"


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 20 else None
