"""What waits for a slow client: its order, `maxMessages`, expiry, and the bytes that call for back pressure.

The backlog records what it discards and returns it. Windows and acknowledgements are the protocol's business.
"""

import heapq
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.enforcer import Principal
from sluicegate.engine.decisions import Buffer, Outcome, Refusal
from sluicegate.resources.vocabulary import Action

# What may wait for one direction of a connection before the gateway stops reading. It reads on up to the second
# figure while the answer that would get things moving again is somewhere behind more messages.
PAUSE_BYTES = 512 * 2**10
MOST_WAITING_BYTES = 64 * 2**20
WAITING_OVERHEAD = 512  # charged for each message that waits, so that tiny ones are bounded too

EXPIRED = Refusal(Outcome.DISCARDED, "the message expired while it waited for the client")

Item = TypeVar("Item")


@dataclass(slots=True, eq=False)
class Entry(Generic[Item]):
    received: Item  # in the protocol's own form, so that a new revision can judge it again
    size: int
    number: int  # its place in the order of arrival
    expires: float | None  # by the enforcer's clock
    lane: Hashable = None  # entries of one lane leave in order; lanes do not wait for each other
    outgoing: Item | None = None  # None while its verdict is pending
    action: Action = Action.SUBSCRIBE
    name: str = ""
    bound: "_Bound[Item] | None" = None
    access: Access | None = None  # for `Principal.delivered`
    asking: Asking | None = None  # its last verdict, while it is among the unjudged


@dataclass(slots=True, eq=False)
class _Bound(Generic[Item]):
    """The entries that count against one `maxMessages`."""

    key: Hashable
    entries: OrderedDict[Entry[Item], None] = field(default_factory=OrderedDict)
    expiring: list[tuple[float, int, Entry[Item]]] = field(default_factory=list)  # a heap, with some that have left


class Waiting(NamedTuple):
    messages: int
    size: int  # in bytes


NOTHING_WAITS = Waiting(0, 0)


class Backlog(Generic[Item]):
    def __init__(self, principal: Principal) -> None:
        self._principal = principal
        self.lanes: dict[Hashable, OrderedDict[Entry[Item], None]] = {}  # those in which something waits
        # A heap of those that have yet to be judged. All that arrives meanwhile has to join them.
        self.unjudged: list[tuple[int, Entry[Item]]] = []
        self._bounds: dict[Hashable, _Bound[Item]] = {}
        self._arrivals = 0
        self.unbounded_bytes = 0  # of what no `maxMessages` bounds, and so only back pressure can
        self.bytes = 0
        self.pending = 0  # how many entries wait for their verdict
        self.discards = 0  # for `maxMessages`, so far

    @property
    def waiting(self) -> Waiting:
        messages = sum(map(len, self.lanes.values())) + len(self.unjudged)
        return Waiting(messages, self.bytes - messages * WAITING_OVERHEAD)

    def entry(self, received: Item, size: int, seconds_to_live: float | None, lane: Hashable = None) -> Entry[Item]:
        """An entry for a message that has just arrived."""
        expires = None if seconds_to_live is None else self._principal.enforcer.clock() + seconds_to_live
        return Entry(received, size + WAITING_OVERHEAD, self.next_number(), expires, lane)

    def next_number(self) -> int:
        self._arrivals += 1
        return self._arrivals

    def is_full(self, answer_due: bool = False) -> bool:
        """Whether to stop reading from the broker. `answer_due` says that something behind these messages is needed."""
        return self.unbounded_bytes > (MOST_WAITING_BYTES if answer_due else PAUSE_BYTES)

    def first(self, lane: Hashable = None) -> Entry[Item] | None:
        return next(iter(entries)) if (entries := self.lanes.get(lane)) else None

    def add(self, entry: Entry[Item], limit: tuple[Hashable, Buffer] | None = None) -> list[Entry[Item]]:
        """Let an entry wait, within the named buffer if given. Returns those that give way, which may be this one."""
        evicted: list[Entry[Item]] = []
        if limit is None:
            self.unbounded_bytes += entry.size
        else:
            key, buffer = (entry.lane, limit[0]), limit[1]
            evicted = self._make_room(self._bounds.get(key), buffer, entry)
            if entry in evicted:
                return evicted
            bound = entry.bound = self._bounds.get(key) or self._bounds.setdefault(key, _Bound(key))
            bound.entries[entry] = None
            if entry.expires is not None:
                if len(bound.expiring) > 2 * len(bound.entries):
                    bound.expiring = sorted(each for each in bound.expiring if each[2].bound is bound)
                heapq.heappush(bound.expiring, (entry.expires, entry.number, entry))
        entry.asking = None
        self.pending += entry.outgoing is None
        self.bytes += entry.size
        (self.lanes.get(entry.lane) or self.lanes.setdefault(entry.lane, OrderedDict()))[entry] = None
        return evicted

    def put_off(self, entry: Entry[Item], asking: Asking | None = None) -> None:
        """Let an entry be judged later: in its turn, and not before `asking` has been answered."""
        entry.outgoing, entry.asking = None, asking
        heapq.heappush(self.unjudged, (entry.number, entry))
        self._count_unjudged(entry, 1)

    def next_to_judge(self) -> Entry[Item] | None:
        if not self.unjudged or ((asking := self.unjudged[0][1].asking) and asking.question):
            return None
        entry = heapq.heappop(self.unjudged)[1]
        self._count_unjudged(entry, -1)
        return entry

    def _count_unjudged(self, entry: Entry[Item], sign: int) -> None:
        self.pending += sign
        self.bytes += sign * entry.size
        self.unbounded_bytes += sign * entry.size

    def take(self, entry: Entry[Item]) -> bool:
        """Remove an entry in order to send it. False if it has expired, and so must be acknowledged instead."""
        if entry.expires is not None and self.seconds_left(entry) <= 0:
            self._discard(entry, EXPIRED)
            return False
        self.remove(entry)
        return True

    def seconds_left(self, entry: Entry[Item]) -> float:
        return float("inf") if entry.expires is None else entry.expires - self._principal.enforcer.clock()

    def remove(self, entry: Entry[Item]) -> bool:
        """False if it was no longer there."""
        entries, bound = self.lanes.get(entry.lane), entry.bound
        if not entries or entry not in entries:
            return False
        del entries[entry]
        if not entries:
            del self.lanes[entry.lane]
        self.pending -= entry.outgoing is None
        self.bytes -= entry.size
        if bound is None:
            self.unbounded_bytes -= entry.size
        else:
            del bound.entries[entry]
            entry.bound = None
            if not bound.entries:
                del self._bounds[bound.key]
        return True

    def drain(self, lane: Hashable = None) -> list[Entry[Item]]:
        """Empty a lane, in order to judge its entries again."""
        entries = list(self.lanes.get(lane, ()))
        for entry in entries:
            self.remove(entry)
        return entries

    def abandon(self, lane: Hashable = None) -> list[Entry[Item]]:
        """Empty a lane whose client will not get its messages. A pending one is counted when its verdict comes."""
        entries = self.drain(lane)
        for entry in entries:
            if entry.name:
                self._principal.undelivered(entry.action, entry.name)
        unjudged = sorted(self.unjudged)
        self.unjudged = [each for each in unjudged if each[1].lane is not lane]
        for _, entry in unjudged:
            if entry.lane is lane:
                self._count_unjudged(entry, -1)
                self._principal.undelivered(entry.action, entry.name)
                entries.append(entry)
        return entries

    def _make_room(self, bound: _Bound[Item] | None, buffer: Buffer, newcomer: Entry[Item]) -> list[Entry[Item]]:
        if bound is None or len(bound.entries) < buffer.size:
            return []
        self.discards += 1
        # A dead message must not keep a live one out, wherever it stands.
        while bound.expiring and self.seconds_left(bound.expiring[0][2]) <= 0:
            if (dead := heapq.heappop(bound.expiring)[2]).bound is bound:
                return [self._discard(dead, EXPIRED)]
        if self.seconds_left(newcomer) <= 0:
            return [self._discard(newcomer, EXPIRED)]
        reason = f"{buffer.size} messages wait already, the most that policy {buffer.policy} allows"
        loser = next(iter(bound.entries)) if buffer.keeps_newest else newcomer
        return [self._discard(loser, Refusal(Outcome.DISCARDED, reason, buffer.policy))]

    def _discard(self, entry: Entry[Item], refusal: Refusal) -> Entry[Item]:
        self.remove(entry)
        self._principal.refuse_message(entry.action, entry.name, refusal)
        return entry
