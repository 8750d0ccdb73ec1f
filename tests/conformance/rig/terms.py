"""Requests and their outcomes, in no protocol's terms. Names are written as policies write them."""

from dataclasses import dataclass, field

from support.mqtt_packets import as_bytes
from support.rules import as_prefix, topic_query

FORWARDED, DENIED, FILTERED, FAILED = "forwarded", "denied", "filtered", "failed"
THROTTLED = "throttled"
"""Counted as denied, but the sender is told that it was over its rate."""

JSON, XML = "application/json", "application/xml"


class Queue(str):
    """The name of a queue. A plain string is a topic or a topic filter."""


class TopicQuery(str):
    """An XPath expression that selects `topics` entries."""


@dataclass
class Message:
    content: bytes | str = b"x"
    content_type: str | None = None
    properties: dict = field(default_factory=dict)
    expiry: float | None = None
    """The seconds that it has left."""
    retain: bool = False
    destination: str | None = None
    """Where it came from, once it has been received."""

    def __post_init__(self):
        self.content = as_bytes(self.content)

    @property
    def text(self):
        return self.content.decode()


def as_message(content):
    return content if isinstance(content, Message) else Message(content)


@dataclass
class Subscription:
    destination: str
    rules: tuple = ()
    share: str | None = None

    def topic_filter(self):
        """With the prefixes that MQTT and `explain` take."""
        if isinstance(self.destination, TopicQuery):
            return as_prefix(topic_query(self.destination), *self.rules)
        return as_prefix(f"$share/{self.share}/{self.destination}" if self.share else self.destination, *self.rules)


@dataclass
class Login:
    """Who a client is, and what kind of session it asks for."""

    id: str
    user: str | None = None
    password: str | None = None
    token: str | None = None
    claims: dict = field(default_factory=dict)
    common_name: str | None = None
    groups: tuple = ()
    """Those in its token or certificate."""
    origin: str | None = None
    """That of the web page which makes its requests."""
    durable: bool = False
    slow: bool = False
    """It takes as little at a time as its protocol allows."""
