"""What a client asked for, in no protocol's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sluicegate.dialects.base import Destination, Reach, Setting
from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject, decode, parse_subject, split_rules
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.filters.api import QueryError
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Space

# To some brokers these are no topics, but ways to reach the topic that follows them.
_VENDOR_PREFIXES = ("$queue/", "$exclusive/", "$oshare/", "$local/", "$SharedSubscription/", "$select/")

_USUAL_SPACES: Mapping[str, Space] = {
    **dict.fromkeys((Action.SEND, Action.RECEIVE, Action.BROWSE, Action.CONFIGURE), Space.QUEUE),
    Action.CONTROL: Space.SUBSCRIPTION,
}


class Target(NamedTuple):
    """An action and its destination, as the records name them."""

    action: str  # an Action, or Connect or Disconnect
    space: Space
    name: str
    exchange: str = TOPIC_EXCHANGE
    mark: str = ""  # a field that the access log sets for it: `temporary` or `will`

    @classmethod
    def of(cls, action: str, name: str = "", reach: Reach = Reach.NAMED, exchange: str = TOPIC_EXCHANGE) -> "Target":
        """In the kind of destination that the action is usually for."""
        return cls(
            action, _USUAL_SPACES.get(action, Space.TOPIC), name, exchange, "" if reach is Reach.NAMED else "temporary"
        )


@dataclass(slots=True)
class Envelope:
    """A message as it arrived, from a client or from the broker, less its destination."""

    content: bytes
    label: str | None  # the content type that it carries
    properties: Mapping[str, str]  # of a repeated one, the first
    qos: int = 0
    retain: bool = False
    pairs: Sequence[tuple[str, str]] = ()  # the properties with their repeats, where a broker client is to carry those
    correlation: bytes | None = None  # where the protocol has a field for it, apart from the properties
    reply_to: Sequence[str | Destination] = ()  # the addresses that the broker would hand to its receivers
    scheduled_by: str = ""  # a property that would make the broker repeat or postpone it
    settings: Sequence[Setting] = ()  # with which the broker would declare its queue
    # Only a replay of its dead letter needs these two.
    expiry: int = 0  # the seconds for which its sender let it live
    encoded: bytes = b""  # all its properties as MQTT 5 or AMQP wrote them


@dataclass(frozen=True, slots=True)
class Subscribe:
    """A request to subscribe, consume or browse."""

    key: str  # the subject as MQTT would write it, which is how the store knows it
    subject: Subject
    rules: Sequence[str] = ()
    durable: bool = False  # it outlives the connection by itself, rather than as part of a session
    can_expire: bool = True  # the broker can be told when a durable one is to end
    settings: Sequence[Setting] = ()  # with which the broker would declare its queue


def parse_subscribe(text: str, more_rules: Sequence[str] = ()) -> Subscribe | Refusal:
    """Read a topic filter with its prefixes. Raises FilterSyntaxError for one that breaks MQTT's own grammar."""
    encoded, key = split_rules(text)
    try:
        subject, rules = parse_subject(key), [*map(decode, encoded), *more_rules]
    except QueryError as error:
        return failed(str(error), Cause.MALFORMED)
    except FilterSyntaxError as error:
        if not encoded:
            raise
        return failed(f"after the rules, {error}", Cause.MALFORMED)
    if subject.name.startswith(_VENDOR_PREFIXES):
        return denied("the prefix is one broker's own, and the gateway cannot tell what it reaches")
    return Subscribe(key, subject, rules)
