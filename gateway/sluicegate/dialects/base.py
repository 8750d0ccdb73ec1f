"""What a broker makes of a name on any protocol, so that policies judge what the broker will do."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space


class Unsupported(ValueError):
    """The gateway cannot tell what the broker would do with this, or could not hold it to the policies."""


class Reach(Enum):
    NAMED = auto()  # a queue or topic, which policies govern
    OWN = auto()  # a temporary destination of this connection
    REPLY = auto()  # a temporary destination of another connection


@dataclass(frozen=True, slots=True)
class Destination:
    space: Space
    name: str  # as policies write it; for a temporary one, as the broker does
    reach: Reach = Reach.NAMED
    exchange: str = TOPIC_EXCHANGE  # of a topic


@dataclass(frozen=True, slots=True)
class Setting:
    """A header with which a frame would set a queue up to drop messages, or to pass them on."""

    header: str
    queue: str  # the one that is set up, or the one that its messages would go to


@dataclass(frozen=True)
class BrokersOwn:
    """Destinations that the broker keeps for itself. They show or change other destinations' messages."""

    space: Space
    text: str  # the name, or how the names begin
    opening: str  # only a pattern that begins with this text reaches them
    is_prefix: bool = True
    any_case: bool = False

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        return re.compile(re.escape(self.text) + ("" if self.is_prefix else r"\Z"), re.IGNORECASE * self.any_case)

    def holds(self, name: str) -> bool:
        return bool(self._expression.match(name))


class Dialect:
    """As it stands, the dialect of a broker that does just what MQTT says."""

    name = "Generic"
    reserved = "/+#*"  # separators and wildcards, which no identity may bring into a destination
    separator_alias = ""  # in a topic, the same as `/`
    refused = ""  # in an MQTT topic, would reach destinations other than the one that it seems to name
    trims = False  # it takes white space and control characters off both ends of a topic
    has_mqtt_shares = True
    reports_sessions = True  # its CONNACK says whether it has resumed a session
    retains_under_wildcards = True  # a filter with wildcards brings the retained messages too
    relays_bad_text = False  # what another protocol's publisher wrote can reach MQTT though it is not UTF-8
    own_destinations: tuple[BrokersOwn, ...] = ()
    reply_property: str | None = None  # a property in which receivers find where to send their answers

    def topic(self, name: str) -> str:
        """The one spelling of a topic, or topic filter, that policies and filters see."""
        return name.replace(self.separator_alias, "/") if self.separator_alias else name

    def objection(self, topic: str) -> str:
        for character in self.refused:
            if character in topic:
                return f"{character!r} has a meaning of its own on this broker"
        if self.trims and topic and min(topic[0], topic[-1]) <= " ":
            return "this broker takes the white space off the ends of a topic"
        return ""

    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        """Where an address in the broker's own spelling leads. Raises Unsupported."""
        return Destination(Space.TOPIC, text)
