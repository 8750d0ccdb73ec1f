"""The kinds of message, the policies that they meet, and what each receiver is therefore owed.

Reloads change how a message is handled, but the verdict only for leases: so what is owed never depends on timing.
"""

import enum
import random
import re
from array import array
from collections import defaultdict
from dataclasses import dataclass

from history.judge import Due
from support.manifests import access_filter, messaging_policy

DEAD_LETTERS = "dead"
RULE = "Selector:content.colour = 'red'"
_LEAD = 200  # how far a sender may run ahead of its slowest receiver: less than any window that the gateway offers
_IDENTITY = re.compile(rb'\{"from":"([\w-]+)","number":(\d+),')


class Sort(enum.StrEnum):
    OPEN = "open"
    SCREENED = "screened"  # passes the filters
    POISON = "poison"  # filtered on its way in
    DEAD_LETTERED = "diverted"  # the same, with a dead letter
    PRIVATE = "private"  # filtered on its way out
    CLOSED = "closed"  # denied on its way in
    SECRET = "secret"  # denied on its way out
    LEASED = "leased"  # granted until the next reload
    LAPSED = "lapsed"  # granted until the last reload


class Answer(enum.Enum):
    NONE = enum.auto()
    ACCEPTED = enum.auto()
    REFUSED = enum.auto()
    UNTELLING = enum.auto()  # MQTT 3.1.1 acknowledges what is refused too


TOPIC_MIX = dict(zip(Sort, (55, 15, 5, 1, 5, 5, 5, 7, 2), strict=True))
QUEUE_MIX = {Sort.SCREENED: 8, Sort.POISON: 1, Sort.PRIVATE: 1}  # a denial would end a STOMP connection
_ALLOWED = (Sort.OPEN, Sort.SCREENED)
_AREAS = dict.fromkeys((Sort.POISON, Sort.DEAD_LETTERED, Sort.PRIVATE), Sort.SCREENED)


def resources(revision, *, queues):
    """Every other revision filters the open topics too, which moves them off the fast path and back."""
    screens = ["poison", "diverted", "private"]
    queue = messaging_policy(
        "queues", queue="*", actions=["Send", "Receive", "Configure"], filters=["poison", "private"]
    )
    return [
        access_filter("poison", "Contains", "poison", negate=True, stages=["Publish"]),
        access_filter("diverted", "Contains", "diverted", negate=True, stages=["Publish"], onReject="DeadLetter"),
        access_filter("private", "Selector", "content.sort <> 'private'", stages=["Deliver"]),
        messaging_policy("open", "open/*", filters=screens if revision % 2 else None),
        messaging_policy("screened", "screened/*", filters=screens),
        messaging_policy("secret", "secret/*", "Publish"),
        messaging_policy("lease", f"lease-{revision}/*", "Publish"),
        messaging_policy("dead-letters", DEAD_LETTERS, "Subscribe"),
        messaging_policy("read", "*", "Subscribe", except_=["secret/*"]),
        *([queue] if queues else []),
    ]


@dataclass
class Pace:
    """What the trial tells all senders."""

    sent: int = 0
    allowed: int = 0
    revision: int = 0  # the latest that is known to be in force
    closing: bool = False  # each sender ends with a message that all its receivers are owed


class Outgoing:
    """One sender's messages, and the answer that each has had."""

    def __init__(self, name, mix, pace, seed, size=0):
        self.name, self.pace, self._size = name, pace, size
        self.sorts, self.answers, self.inboxes = [], [], []
        self.closed = False
        self._mix = [sort for sort, weight in mix.items() for _ in range(weight)]
        self._chance = random.Random(f"{seed} {name}")

    def take(self, most):
        """The numbers of up to `most` new messages."""
        pace, first = self.pace, len(self.sorts)
        slowest = min(inbox.latest[self.name] for inbox in self.inboxes if not inbox.dead_letters)
        count = max(min(most, pace.allowed - pace.sent, slowest + _LEAD - first), 0)
        sorts = self._chance.choices(self._mix, k=count)
        if pace.closing and not self.closed and most > count:
            sorts.append(Sort.SCREENED)
            self.closed = True
        self.sorts += sorts
        self.answers += [Answer.NONE] * len(sorts)
        pace.sent += count
        return range(first, len(self.sorts))

    def topic(self, number):
        """Most are one of a few, and some are new, to keep the gateway's caches turning over."""
        sort, revision = self.sorts[number], self.pace.revision
        leases = {Sort.LEASED: f"lease-{revision}", Sort.LAPSED: f"lease-{revision - 1}"}
        return f"{leases.get(sort) or _AREAS.get(sort, sort)}/{self.name}/{number % 3 if number % 11 else number}"

    def is_red(self, number):
        return number % 5 < 3 or (self.closed and number == len(self.sorts) - 1)

    def content(self, number):
        colour, padding = "red" if self.is_red(number) else "blue", "." * self._padding(number)
        facts = f'"from":"{self.name}","number":{number},"sort":"{self.sorts[number]}","colour":"{colour}"'
        return f'{{{facts},"padding":"{padding}"}}'.encode()

    def _padding(self, number):
        return self._size + (number % 97 if number % 499 else 40_000)

    def wrongly_refused(self, *, guarded):
        pairs = enumerate(zip(self.sorts, self.answers, strict=True))
        return [n for n, (sort, answer) in pairs if answer is Answer.REFUSED and (sort in _ALLOWED or not guarded)]


class Inbox:
    """What reached one subscriber, or all the consumers of one queue."""

    def __init__(self, name, senders, *, ruled=False, dead_letters=False):
        self.name, self.ruled, self.dead_letters = name, ruled, dead_letters
        self.senders = {sender.name: sender for sender in senders}
        self.arrivals, self.latest = defaultdict(lambda: array("i")), defaultdict(int)
        self.strays = []
        """Contents that none of its senders sent."""
        for sender in senders:
            sender.inboxes.append(self)

    def add(self, content):
        identity = _IDENTITY.match(content)
        sender, number = (self.senders.get(identity[1].decode()), int(identity[2])) if identity else (None, 0)
        if sender and number < len(sender.sorts) and content == sender.content(number):
            self.arrivals[sender.name].append(number)
            self.latest[sender.name] = max(self.latest[sender.name], number)
        else:
            self.strays.append(content[:80])

    def dues(self, sender, *, guarded):
        """Without a gateway (not `guarded`) every message is allowed, and none has a dead letter."""
        return [self._due(sender, number, guarded) for number in range(len(sender.sorts))]

    def _due(self, sender, number, guarded):
        sort, answer = sender.sorts[number], sender.answers[number]
        once_answered = Due.MAY if answer is Answer.NONE else Due.MUST
        if self.dead_letters:
            return once_answered if guarded and sort is Sort.DEAD_LETTERED else Due.NEVER
        if not guarded:
            return once_answered
        if self.ruled and not sender.is_red(number):
            return Due.NEVER
        if sort is Sort.LEASED:  # One that is refused may have got through on an earlier try, before the reload.
            return Due.MUST if answer is Answer.ACCEPTED else Due.MAY
        return once_answered if sort in _ALLOWED else Due.NEVER
