"""The one budget for all that the gateway holds for its clients.

Each stream that the gateway reads has an account while it holds anything: an unfinished packet, and messages that wait
to go on. A large packet is read on only once there is room for the whole of it, so that each read can finish.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sluicegate.enforcement.turns import Later
from sluicegate.engine.decisions import Cause, failed

UNCOUNTED_BYTES = 2**10  # of one stream
STALL_SECONDS = 10.0
_SMALL_BYTES = 8 * 2**10  # a stream that holds no more goes on while others wait; reading this much is progress
_GRANT_SECONDS, _SWEEP_SECONDS = 0.005, 1.0

# Shares of the budget. The rest is for parsed content, and for the copies of the message in hand.
_COMMITTED = 0.45  # waiting messages, and room promised to packets
_QUEUED = 0.33  # past it no stream adds to its waiting messages, which leaves room for the others' packets
_LOOSE = 0.3  # the beginnings of packets that have no room yet
_LOOSE_OF_ONE = 0.1  # a client that has more of that is stopped first, which may spare the others
_PARSED, _PARSED_BESIDES = 0.25, 60 * 2**20

STALLED = failed(
    f"it held memory for {STALL_SECONDS:.0f} s without progress, while others waited for room under limits.maxMemory",
    Cause.OVER_QUOTA,
)


_Source = tuple[Hashable, bool]  # all streams from one client, or from the broker for it


class Holding(NamedTuple):
    received: int = 0  # bytes that were read and not yet handled
    size: int = 0  # of the packet that they begin, or the most that it may have
    queued: int = 0  # bytes of messages that wait to go on
    unsent: int = 0  # bytes on their way to the receiver, which shrink as it reads


NOTHING = Holding()


class Holder(Protocol):
    def revise(self) -> None:
        """Report what is held again, and follow the answer."""

    def evict(self) -> None:
        """End the connection with STALLED, acknowledging nothing."""


@dataclass(slots=True)
class _Account:
    holder: Holder
    from_broker: bool
    source: _Source
    progressed: float  # when it last did
    holding: Holding = NOTHING
    mark: int = 0  # how much had been received then
    reserved: int = 0

    @property
    def committed(self) -> int:
        return self.holding.queued + self.reserved

    @property
    def loose(self) -> int:
        return 0 if self.reserved else self.holding.received

    @property
    def wanted(self) -> int:
        received = self.holding.received
        return max(self.holding.size, received) if received > _SMALL_BYTES else 0


class Budget:
    def __init__(self, size: Callable[[], int], clock: Callable[[], float], later: Later) -> None:
        self.size, self._clock, self._later = size, clock, later
        self.wake_all: Callable[[Holder | None], None] = lambda _but: None  # has every session look at `is_crowded`
        self.is_crowded = [False, False]  # clients, or brokers: none of them is read without a reservation
        self._accounts: dict[Hashable, _Account] = {}
        self._waiting: dict[Hashable, _Account] = {}
        self._committed, self._loose = 0, [0, 0]
        self._unplaced: Counter[_Source] = Counter()  # the beginnings of large packets that have no room yet
        self._restrained: set[_Source] = set()
        self._contended_since: float | None = None
        self._will_grant = False

    @property
    def held(self) -> int:
        return self._committed + sum(self._loose)

    @property
    def for_parsing(self) -> int:
        return int(self.size() * _PARSED) + _PARSED_BESIDES

    def update(
        self, stream: Hashable, holder: Holder, from_broker: bool, holding: Holding, client: Hashable = None
    ) -> bool:
        """Note what a stream holds, and say whether it may be read. If not, its holder is woken when it may."""
        if holding.received + holding.queued <= UNCOUNTED_BYTES:
            if stream in self._accounts:
                self.release(stream)
            return not (
                self.is_crowded[from_broker] or (self._restrained and (client, from_broker) in self._restrained)
            )
        account = self._accounts.get(stream) or self._accounts.setdefault(
            stream, _Account(holder, from_broker, (client, from_broker), self._clock())
        )
        before, committed = account.holding, account.committed
        self._count(account, -1)
        account.holding = holding
        is_new_packet = holding.received < before.received or account.wanted > account.reserved
        is_draining = holding.queued + holding.unsent < before.queued + before.unsent
        if is_draining or not account.mark <= holding.received < account.mark + _SMALL_BYTES:
            account.progressed, account.mark = self._clock(), holding.received
        account.reserved = 0 if is_new_packet else account.reserved
        may_read = bool(account.reserved) or self._has_room(account, self._committed)
        if may_read and not account.reserved:
            account.reserved = account.wanted
        self._count(account, 1)
        if not may_read:
            self._waiting[stream] = account
            self._contend()
        elif self._waiting.pop(stream, None):
            account.progressed = self._clock()
        if account.committed < committed:
            self._grant_soon()
        if sum(self._loose) > self.size() * _LOOSE:
            self._crowd(account)
        return may_read

    def release(self, stream: Hashable) -> None:
        if account := self._accounts.pop(stream, None):
            self._count(account, -1)
            self._waiting.pop(stream, None)
            self._grant_soon()

    def _count(self, account: _Account, sign: int) -> None:
        self._committed += sign * account.committed
        self._loose[account.from_broker] += sign * account.loose
        if account.wanted and account.loose:
            self._unplaced[account.source] += sign * account.loose
            if not self._unplaced[account.source]:
                del self._unplaced[account.source]

    def _has_room(self, account: _Account, others: int) -> bool:
        queued, size = account.holding.queued, self.size()
        if queued > _SMALL_BYTES and others + queued > size * _QUEUED:
            return False
        if account.wanted:
            return not others or others + queued + account.wanted <= size * _COMMITTED
        return not self.is_crowded[account.from_broker]

    def _pressure(self) -> float:
        """The loose bytes, less the greediest client's excess, about which stopping the others would do nothing."""
        most = max((self._unplaced[source] for source in self._restrained), default=0)
        return sum(self._loose) - max(most - self.size() * _LOOSE_OF_ONE, 0)

    def _crowd(self, account: _Account) -> None:
        """Any stream may bring a whole read at once, so with enough of them even that has to be stopped."""
        source, from_broker, size = account.source, account.from_broker, self.size()
        if source[0] and source not in self._restrained and self._unplaced[source] > size * _LOOSE_OF_ONE:
            self._restrained.add(source)
        else:
            holds_more = self._loose[from_broker] >= self._loose[not from_broker]
            if self.is_crowded[from_broker] or not holds_more or self._pressure() <= size * _LOOSE:
                return
            self.is_crowded[from_broker] = True
        self._contend()
        self.wake_all(account.holder)

    def _grant_soon(self) -> None:
        if self._contended_since is not None and not self._will_grant:
            self._will_grant = True
            self._later(_GRANT_SECONDS, self._grant)

    def _grant(self) -> None:
        self._will_grant = False
        for account in list(self._waiting.values()):
            if self._has_room(account, self._committed - account.committed):
                account.holder.revise()
        if any(self.is_crowded) and self._pressure() < self.size() * _LOOSE / 2:
            self.is_crowded = [False, False]
            self.wake_all(None)
        if eased := {each for each in self._restrained if self._unplaced[each] < self.size() * _LOOSE_OF_ONE / 2}:
            self._restrained -= eased
            self.wake_all(None)

    def _contend(self) -> None:
        if self._contended_since is None:
            self._contended_since = self._clock()
            self._later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        """Close the connections that keep others waiting. One that only waits for room itself is not to blame."""
        since, self._contended_since = self._contended_since or 0.0, None
        if not (self._waiting or self._restrained or any(self.is_crowded)):
            return
        self._contend()
        self._contended_since, overdue = since, self._clock() - STALL_SECONDS
        for stream, account in list(self._accounts.items()):
            if max(account.progressed, since) > overdue:
                continue
            account.holder.revise()  # which shows whether its receiver has read anything meanwhile
            is_to_blame = account.committed > _SMALL_BYTES or (any(self.is_crowded) and not account.wanted)
            others_wait = any(self.is_crowded) or len(self._waiting) > (stream in self._waiting)
            if is_to_blame and others_wait and account.progressed <= overdue and stream in self._accounts:
                account.holder.evict()
        self._grant()
