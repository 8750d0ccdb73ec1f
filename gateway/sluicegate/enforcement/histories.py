"""What has become of each client's messages, while it is connected and for a while after it has left."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sluicegate.cache import Cache
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import Stage

MOST_REASONS = 10  # for each client; past it the one that was given longest ago is forgotten
LONGEST_TEXT = 512
_MOST_GROUPS = 20
_DEPARTED_BYTES = 8 * 2**20
_TURNED_AWAY_BYTES = 2 * 2**20
_HISTORY_BYTES, _REASON_BYTES, _TEXT_BYTES = 1024, 400, 64  # what each is charged beside its characters


@dataclass(slots=True)
class Counters:
    """The messages of one stage, by outcome."""

    forwarded: int = 0
    denied: int = 0
    filtered: int = 0
    discarded: int = 0
    failed: int = 0

    def add(self, outcome: Outcome, count: int = 1) -> None:
        setattr(self, outcome, getattr(self, outcome) + count)


@dataclass(slots=True)
class Repeats:
    """The refusals that had one reason, with the time and destination of the last."""

    time: float
    times: int
    destination: str
    outcome: Outcome
    policy: str
    filter: str


Kind = tuple[str, Stage | None, str]


class Departure(NamedTuple):
    time: float
    reason: str


@dataclass(slots=True)
class History:
    published: Counters = field(default_factory=Counters)
    delivered: Counters = field(default_factory=Counters)
    refusals: dict[Kind, Repeats] | None = None  # by action, stage and reason
    client: Client | None = None  # as it was last seen, once it is no longer connected
    left: Departure | None = None

    def counters(self, stage: Stage) -> Counters:
        return self.published if stage is Stage.PUBLISH else self.delivered

    def note(self, action: str, stage: Stage | None, destination: str, refusal: Refusal) -> None:
        """No rate limit applies, and repeats are folded, so a flood for one reason hides no other."""
        key = action, stage, refusal.reason[:LONGEST_TEXT]
        if self.refusals and (repeats := self.refusals.get(key)):  # as for each message that a subscriber's rule stops
            repeats.time, repeats.destination = time.time(), destination[:LONGEST_TEXT]
            repeats.times += 1
        else:
            name = destination[:LONGEST_TEXT]
            self._add(key, Repeats(time.time(), 1, name, refusal.outcome, refusal.policy, refusal.filter))

    @classmethod
    def sum_of(cls, parts: Iterable["History | None"]) -> "History":
        """A new one, with its oldest refusals first. On the client and its departure, the later part counts."""
        total, refusals = cls(), []
        for part in filter(None, parts):
            for outcome in Outcome:
                total.published.add(outcome, getattr(part.published, outcome))
                total.delivered.add(outcome, getattr(part.delivered, outcome))
            total.client, total.left = part.client or total.client, part.left or total.left
            refusals += list(part.refusals.items()) if part.refusals else []
        for key, repeats in sorted(refusals, key=lambda each: each[1].time):
            total._add(key, replace(repeats))
        return total

    def _add(self, key: Kind, latest: Repeats) -> None:
        refusals = self.refusals = self.refusals or {}
        if earlier := refusals.pop(key, None):
            latest.times += earlier.times
        elif len(refusals) == MOST_REASONS:
            del refusals[min(refusals, key=lambda each: refusals[each].time)]
        refusals[key] = latest


def name_of(client: Client) -> str:
    """What a client is asked for by. Only MQTT's are sure to have an ID."""
    return (client.id or client.user or client.common_name)[:LONGEST_TEXT]


def _weigh(name: str, history: History) -> int:
    texts = [name, history.left.reason if history.left else ""]
    if client := history.client:
        values = (getattr(client, each) for each in client.__slots__)
        for value in values:
            texts += [value] if isinstance(value, str) else value if isinstance(value, tuple) else []
    size = _HISTORY_BYTES + sum(_TEXT_BYTES + len(text) for text in texts if text)
    for (_, _, reason), repeats in (history.refusals or {}).items():
        size += _REASON_BYTES + len(reason) + len(repeats.destination)
    return size


class Histories:
    """Those of connections that have ended. What is stored is never changed, as its weight must stay the same."""

    def __init__(self) -> None:
        self._departed: Cache[str, History] = Cache(_DEPARTED_BYTES, _weigh)
        # Anyone can make up IDs to be refused under, so these have room of their own.
        self._turned_away: Cache[str, History] = Cache(_TURNED_AWAY_BYTES, _weigh)

    def of(self, name: str) -> History:
        return History.sum_of((self._turned_away.get(name), self._departed.get(name)))

    def add(self, client: Client, history: History) -> None:
        """Take over the history of a login that has ended, or of one that was refused."""
        if name := name_of(client):
            kept = self._departed if history.left else self._turned_away
            is_large = client.claims or len(client.groups) > _MOST_GROUPS
            history.client = replace(client, claims={}, groups=client.groups[:_MOST_GROUPS]) if is_large else client
            kept.put(name, History.sum_of((kept.get(name), history)))
