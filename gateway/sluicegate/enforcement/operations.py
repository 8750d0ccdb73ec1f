"""What a client asked for, in no protocol's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sluicegate.dialects.base import Destination, Setting
from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject, decode, parse_subject, split_rules
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.filters.api import QueryError

# To some brokers these are no topics, but ways to reach the topic that follows them.
_VENDOR_PREFIXES = ("$queue/", "$exclusive/", "$oshare/", "$local/", "$SharedSubscription/", "$select/")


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
