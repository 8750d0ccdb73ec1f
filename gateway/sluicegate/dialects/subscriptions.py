"""Topic filters, and the prefixes that may stand before one: `$filter/RULE/`, `$share/NAME/` and `$xpath/`."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from sluicegate.dialects.base import Reach
from sluicegate.filters.api import QueryError
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Space

RULE_PREFIX, SHARE_PREFIX, QUERY_PREFIX = "$filter/", "$share/", "$xpath/"

_MISPLACED_WILDCARD = re.compile(r"[^/][+#]|\+[^/]|#.", re.DOTALL)
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})|[+#]")
_MOST_PREFIXES = 64  # well past the most rules, which is judged with those from elsewhere


class FilterSyntaxError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Subject:
    """What a subscription is to: a topic filter, which may be shared; a topic query; or a queue."""

    name: str = ""  # the topic filter or queue
    share: str | None = None
    query: str | None = None
    space: Space = Space.TOPIC
    reach: Reach = Reach.NAMED
    browses: bool = False
    exchange: str = TOPIC_EXCHANGE  # of a topic filter

    @property
    def action(self) -> Action:
        return Action.SUBSCRIBE if self.space is Space.TOPIC else Action.BROWSE if self.browses else Action.RECEIVE

    @property
    def competes(self) -> bool:
        """Whether a message that it takes is one that another client does not get."""
        return self.share is not None or self.action is Action.RECEIVE


def split_rules(text: str) -> tuple[list[str], str]:
    """The rules in the prefixes, still encoded, and the rest, which is the subscription's key."""
    rules: list[str] = []
    while text.startswith(RULE_PREFIX) and len(rules) < _MOST_PREFIXES:
        rule, _, text = text.removeprefix(RULE_PREFIX).partition("/")
        rules.append(rule)
    return rules, text


def decode(text: str) -> str:
    """Undo the percent-encoding of a rule or query. Raises QueryError."""
    if bad := _BAD_ESCAPE.search(text):
        hint = f"write %{ord(bad.group()):02X}"
        raise QueryError(f"{bad.group()!r} at character {bad.start() + 1} must be percent-encoded", hint)
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise QueryError("the percent-encoded text is not UTF-8") from None


def parse_subject(key: str) -> Subject:
    """Raises FilterSyntaxError for a malformed filter, and QueryError for a misused prefix."""
    if key.startswith(QUERY_PREFIX):
        return Subject(query=decode(key.removeprefix(QUERY_PREFIX)))
    share = None
    if key.startswith(SHARE_PREFIX):
        share, _, key = key.removeprefix(SHARE_PREFIX).partition("/")
        if not share or "+" in share or "#" in share:
            raise FilterSyntaxError("the name of a shared subscription is empty or holds a wildcard")
    if key.startswith((RULE_PREFIX, SHARE_PREFIX, QUERY_PREFIX)):
        raise QueryError("a shared subscription takes no rules, topic query or second name", "give it a topic filter")
    if not is_topic_filter(key):
        raise FilterSyntaxError("a topic filter is empty or has a misplaced wildcard")
    return Subject(key, share)


def share_name(key: str) -> str | None:
    """The NAME of `$share/NAME/FILTER`, and None for any other subscription."""
    return key.split("/", 2)[1] if key.startswith(SHARE_PREFIX) else None


def is_topic_filter(text: str) -> bool:
    return bool(text) and not _MISPLACED_WILDCARD.search(text)


def has_wildcards(topic_filter: str) -> bool:
    return "+" in topic_filter or "#" in topic_filter


def filter_matches(topic_filter: str, topic: str) -> bool:
    """Whether a broker would send the topic to a subscriber of the filter."""
    if topic.startswith("$") and topic_filter[0] in "+#":
        return False
    wanted, levels = topic_filter.split("/"), topic.split("/")
    if wanted[-1] == "#":
        wanted.pop()
        del levels[len(wanted) :]
    return len(wanted) == len(levels) and all(want in ("+", level) for want, level in zip(wanted, levels, strict=True))
