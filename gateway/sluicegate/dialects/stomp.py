"""What a broker makes of STOMP's destinations and headers, all of which are plain text here, without escapes."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from sluicegate.dialects.base import Destination, Dialect, Setting, Unsupported
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space

Headers = dict[str, str]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
# These describe a frame rather than its message, so filters do not see them as properties.
FRAMING_HEADERS = frozenset(
    ("ack", "content-length", "content-type", "destination", "receipt", "subscription", "transaction")
)
_MESSAGE_HEADERS = frozenset(("message-id", "persistent", "priority", "redelivered", "reply-to", "timestamp"))
_CONTENT_SELECTOR = re.compile(r"(?i)(?:xpath|xquery)\s*(?:'|/\*|--)")
_PRIORITIES = frozenset("0123456789")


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
    resumable: bool = False  # the broker is sure to keep its messages between an UNSUBSCRIBE and a SUBSCRIBE


class StompDialect(Dialect, ABC):
    reply_property = "reply-to"
    rest_wildcard: str  # its `#`
    can_browse: bool
    window_header: str  # how many messages a subscription may leave unacknowledged
    widest_window: str
    window_in_bytes = False  # rather than in messages
    rewrites = False  # no frame may pass as it came: see `address`
    escapes_login = True  # against the standard, it reads escapes in CONNECT
    settles_at_commit = True  # otherwise it ignores the transaction of an ACK
    # Under `ack:client`, an ACK settles the earlier messages of its subscription; or those of all subscriptions.
    settles_by_subscription = settles_by_connection = False
    can_expire_subscriptions = False
    # An ended subscription's messages stay with the connection unless they are handed back.
    needs_messages_returned = False
    # Messages may still come for a subscription after its end was confirmed.
    delivers_late = False
    confirms_at_commit = False  # a SEND in a transaction gets its receipt only then, or never
    last_counts: frozenset[str] = frozenset()  # headers of a MESSAGE that the broker writes after the sender's
    recoding_header = ""  # the one that `recodes` looks at
    implicit_prefix: str | None = None  # of the subscriptions that the broker makes by itself, for replies
    refused_headers: frozenset[str]  # on SEND
    scheduling_headers: frozenset[str] = frozenset()  # on SEND, would get round a rate limit or an expiry cap
    declaring_headers: frozenset[str] = frozenset()  # those that `settings` looks at
    acting_headers: frozenset[str]  # other headers that the broker acts on

    @abstractmethod
    def largest_frame(self, max_message_size: int) -> int:
        """The largest SEND that the broker can be trusted to take."""

    @abstractmethod
    def write(self, space: Space, name: str) -> str:
        """The destination for a name as policies write it, unchecked."""

    def write_exchange(self, exchange: str, topic: str) -> str:
        """The destination for a topic of any exchange. Raises Unsupported."""
        if exchange != TOPIC_EXCHANGE:
            raise Unsupported(f"{self.name} has no exchanges")
        return self.write(Space.TOPIC, topic)

    @abstractmethod
    def delivered_topic(self, text: str) -> str | None:
        """The topic that a MESSAGE's destination names, if it names one."""

    @abstractmethod
    def plan(self, text: str, headers: Headers) -> Plan:
        """Raises Unsupported."""

    @abstractmethod
    def subscribe_headers(self, destination: str, share: str | None, durable: bool) -> Headers:
        """The headers with which a client would ask for such a subscription. Raises Unsupported."""

    @abstractmethod
    def asks_deletion(self, headers: Headers) -> bool:
        """Whether an UNSUBSCRIBE is meant to end a durable subscription for good."""

    def ack_id_under(self, subscription: str, ack_id: str) -> str:
        """With `settles_by_connection`, the id that settles a message in another subscription's mode. All escaped."""
        return ack_id

    def refuses(self, header: str) -> bool:
        return header in self.refused_headers

    def destination_of(self, headers: Headers, subscribing: bool = False) -> str:
        """A client's destination, in a spelling that `resolve` takes. Raises Unsupported."""
        return headers["destination"]

    def address(self, text: str) -> Headers:
        """The headers that take a SEND to such a destination."""
        return {"destination": text}

    def is_from_topic(self, headers: Headers) -> bool:
        """Whether a MESSAGE is a topic's, on a broker that could hand one to a queue's consumer."""
        return False

    def cap_expiry(self, headers: Headers, seconds: int, now: float) -> None:
        """Make a SEND expire within `seconds`. `now` is the time of day."""
        latest = int((now + seconds) * 1000)
        headers["expires"] = str(min(whole_number(headers.get("expires")) or latest, latest))

    def seconds_to_live(self, headers: Headers, now: float) -> float | None:
        """What a MESSAGE that has just come has left. `now` is the time of day."""
        expires = whole_number(headers.get("expires"))
        return expires / 1000 - now if expires else None

    def settings(self, text: str, headers: Headers) -> list[Setting]:
        """What a SEND or SUBSCRIBE would set up beside its own work. Raises Unsupported."""
        return []

    def expiry_headers(self, seconds_left: float) -> Headers:
        """What must change in a MESSAGE that has waited."""
        return {}

    def lifetime_headers(self, headers: Headers, seconds: int) -> Headers:
        """What a SUBSCRIBE needs so that its subscription ends once it has been unused for so long."""
        return {}

    def own_subscription_named(self, headers: Headers) -> tuple[str, Headers] | None:
        """The name and deletion of a subscription that an UNSUBSCRIBE may end without being subscribed to it."""
        return None

    def recodes(self, headers: Headers) -> bool:
        """Whether the broker reads the body as UTF-8 and writes it afresh, while it keeps the `content-length`."""
        return False

    def longest_value(self, header: str) -> int | None:
        """In bytes, where the broker has a limit for this header. 0 if it takes no such name."""
        return None

    def is_browse_end(self, headers: Headers, body: bytes) -> bool:
        return False

    def straggler(self, error: bytes) -> str | None:
        """If an ERROR only says that a message missed a subscription that had just ended, the id of that."""
        return None

    def respell(self, destination: str, error: bytes) -> str | None:
        """Another spelling of the same destination, which would not meet this ERROR."""
        return None

    def spell(self, space: Space, name: str) -> str:
        """The destination for one queue or topic, named as in policies. Raises Unsupported."""
        text = self.write(space, name)
        if self.resolve(text).name != (self.topic(name) if space is Space.TOPIC else name):
            raise Unsupported(f"{self.name} would take this for another {space}")
        return text

    def carries(self, header: str, value: str) -> bool:
        """Whether a property can go as a header without the broker acting on it, or taking it amiss."""
        if header == "priority":
            return value in _PRIORITIES
        own = self.scheduling_headers, self.declaring_headers, self.acting_headers
        return not (self.refuses(header) or any(header in names for names in (FRAMING_HEADERS, _MESSAGE_HEADERS, *own)))

    def _dotted(self, levels: list[str]) -> str:
        """The levels as a dotted topic, with the broker's wildcards for MQTT's."""
        return ".".join({"+": "*", "#": self.rest_wildcard}.get(level, level) for level in levels)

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


def header_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


def asks_to_browse(headers: Headers) -> bool:
    if headers.get("browser", "false") not in ("true", "false"):
        raise Unsupported("the header browser must be true or false")
    return headers.get("browser") == "true"


def check_selector(headers: Headers) -> None:
    if _CONTENT_SELECTOR.search(headers.get("selector", "")):
        raise Unsupported("a selector may not read content before the filters have; use a filter header")


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 20 else None
