"""One client's subscriptions, and which of them a delivery belongs to.

A *subscription* is what the client asked for. Its *targets* are the filters that the gateway subscribes to at the
broker for it: usually one, any number for a topic query, and none for a member that is out of its group.

Where it matters which target a delivery came by, each gets a subscription identifier of the gateway's, its *tag*. The
broker keeps it with a durable session, so it also tells a gateway whether its record of that session is the latest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

from sluicegate.dialects.base import Dialect
from sluicegate.dialects.subscriptions import Subject, filter_matches
from sluicegate.filters.rules import Rules
from sluicegate.state.records import StoredSubscription

MOST_SUBSCRIPTIONS = 10_000
MOST_TARGETS = 20_000
MOST_RULES_AND_QUERIES = 256
MOST_TEXT = 2 * 2**20  # characters in all filters and rules
_MOST_RETIRED = 16

# The broker stores tags, so they must be the same on every gateway and in every release.
TAGS = range(0x0A00_0000, 0x0C00_0000)
SPECIAL_TAGS = range(0x0B00_0000, 0x0C00_0000)
RULE_BITS = 16  # the low bits of a special tag, which depend on the rules as well as the target


def tag_of(target: str) -> int:
    """The tag of a bare topic filter."""
    return TAGS[crc32(target.encode()) % len(SPECIAL_TAGS)]


@dataclass(frozen=True, slots=True, eq=False)
class Subscription:
    key: str
    subject: Subject
    rules: Rules
    targets: tuple[str, ...]
    entries: frozenset[int] | None = None  # the `topics` entries that a query selects
    options: int = 0  # MQTT's
    identifier: int = 0  # likewise
    ended: bool = False  # while its client was away, and the broker has yet to be told
    expiry: int = 0  # seconds for which it outlives its connection by itself
    restored: bool = False  # it is known from the store, and was not made on this connection

    @property
    def is_special(self) -> bool:
        """Whether its deliveries are treated unlike those of a bare topic filter."""
        return bool(self.rules.steps) or self.subject.share is not None or self.subject.query is not None

    def tag(self, target: str) -> int:
        if not self.is_special:
            return tag_of(target)
        rules = crc32("\0".join((self.key, *self.rules.texts)).encode()) % (1 << RULE_BITS)
        return SPECIAL_TAGS[(tag_of(target) - TAGS.start) ^ rules]

    def stored(self) -> StoredSubscription:
        return StoredSubscription(self.key, self.rules.texts, self.options, self.identifier, self.targets, self.ended)

    def filter_of(self, target: str) -> str:
        return self.subject.name or target


class _Shape(NamedTuple):
    """Where a topic filter has its wildcards. Of each shape, at most one filter matches a topic."""

    levels: int  # before any `#`
    wildcards: tuple[int, ...]
    is_open: bool  # it ends with `#`

    @classmethod
    def of(cls, topic_filter: str) -> "_Shape":
        levels = topic_filter.split("/")
        is_open = levels[-1] == "#"
        return cls(len(levels) - is_open, tuple(at for at, level in enumerate(levels) if level == "+"), is_open)

    def filter_for(self, topic: list[str]) -> str | None:
        if len(topic) < self.levels or (len(topic) > self.levels and not self.is_open):
            return None
        levels = topic[: self.levels] + ["#"] * self.is_open
        for at in self.wildcards:
            levels[at] = "+"
        return None if topic[0].startswith("$") and levels[0] != topic[0] else "/".join(levels)


class Subscriptions:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._by_key: dict[str, Subscription] = {}
        self._users: dict[str, list[Subscription]] = {}  # of each target
        self._filed: dict[str, tuple[str, ...]] = {}  # the targets of each topic filter
        self._shapes: dict[_Shape, int] = {}  # with how many targets have each
        self._retired: tuple[Subscription, ...] = ()
        self._totals: tuple[int, ...] = (0, 0, 0)  # rules and queries; characters; targets
        self.special = 0  # how many subscriptions are

    def __iter__(self) -> Iterator[Subscription]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    @property
    def targets(self) -> dict[str, list[Subscription]]:
        return self._users

    def get(self, key: str) -> Subscription | None:
        return self._by_key.get(key)

    def excess(self) -> str:
        """The bound that the table is over, or ""."""
        for count, most, what in (
            (len(self._by_key), MOST_SUBSCRIPTIONS, "subscriptions"),
            (self._totals[2], MOST_TARGETS, "topic filters at the broker"),
            (self._totals[0], MOST_RULES_AND_QUERIES, "rules and topic queries"),
            (self._totals[1], MOST_TEXT, "characters of topic filters and rules"),
        ):
            if count > most:
                return f"a connection may have at most {most} {what}"
        return ""

    def put(self, key: str, subscription: Subscription | None) -> Subscription | None:
        """Set or remove the subscription of a key, and return the one that it had."""
        old = self._by_key.pop(key, None)
        if old:
            self._count(old, -1)
            for target in old.targets:
                self._users[target].remove(old)
                if not self._users[target]:
                    del self._users[target]
                    self._unfile(old, target)
        if subscription:
            self._by_key[key] = subscription
            self._count(subscription, 1)
            for target in subscription.targets:
                if target not in self._users:
                    self._file(subscription, target)
                self._users.setdefault(target, []).append(subscription)
        return old

    def retire(self, subscription: Subscription) -> None:
        """Remember an ended subscription, whose rules still hold for what the broker had already queued for it."""
        if subscription.is_special and subscription.targets:
            self._retired = (subscription, *self._retired[: _MOST_RETIRED - 1])

    def matching(self, topic: str) -> list[tuple[str, Subscription]]:
        """Each target that takes in the topic, with each subscription that uses it."""
        levels = self._dialect.topic(topic).split("/")
        return [
            (target, subscription)
            for shape in self._shapes
            if (topic_filter := shape.filter_for(levels)) is not None
            for target in self._filed.get(topic_filter, ())
            for subscription in self._users[target]
        ]

    def retired_matching(self, topic: str) -> list[tuple[str, Subscription]]:
        return [
            (target, subscription)
            for subscription in self._retired
            for target in subscription.targets
            if target not in self._users
            and filter_matches(self._dialect.topic(subscription.filter_of(target)), self._dialect.topic(topic))
        ]

    def _file(self, subscription: Subscription, target: str) -> None:
        topic_filter = self._dialect.topic(subscription.filter_of(target))
        self._filed[topic_filter] = (*self._filed.get(topic_filter, ()), target)
        shape = _Shape.of(topic_filter)
        self._shapes[shape] = self._shapes.get(shape, 0) + 1

    def _unfile(self, subscription: Subscription, target: str) -> None:
        topic_filter = self._dialect.topic(subscription.filter_of(target))
        if others := tuple(each for each in self._filed.pop(topic_filter) if each != target):
            self._filed[topic_filter] = others
        if count := self._shapes.pop(shape := _Shape.of(topic_filter)) - 1:
            self._shapes[shape] = count

    def _count(self, subscription: Subscription, sign: int) -> None:
        texts = subscription.rules.texts
        rules = len(texts) + (subscription.subject.query is not None)
        characters = len(subscription.key) + sum(map(len, texts))
        counts = zip(self._totals, (rules, characters, len(subscription.targets)), strict=True)
        self._totals = tuple(total + sign * count for total, count in counts)
        self.special += sign * subscription.is_special
