"""Heart-beats on both wires. Neither side must take the other for dead because the gateway stopped or slowed it."""

import re
from dataclasses import dataclass

from sluicegate.protocols.ports import Timer
from sluicegate.protocols.stomp.codec import HEART_BEAT, Hangup, ProtocolError
from sluicegate.protocols.stomp.context import Context

SHORTEST_INTERVAL = 100  # milliseconds
_TICKS_AN_INTERVAL = 4
_PATIENCE = 2  # intervals
_LEAST_PATIENCE_WITH_BROKER = 10.0  # seconds, as a pause to collect its garbage is no reason to drop its clients
_INTERVALS = re.compile(r" *([0-9]{1,10}) *, *([0-9]{1,10}) *")


@dataclass(frozen=True, slots=True)
class Intervals:
    """A `heart-beat` header, in milliseconds."""

    gives: int = 0
    wants: int = 0

    @classmethod
    def parse(cls, text: str | None) -> "Intervals":
        if text is None:
            return cls()
        if not (found := _INTERVALS.fullmatch(text)):
            raise ProtocolError("heart-beat is not two numbers of milliseconds")
        return cls(*(interval and max(interval, SHORTEST_INTERVAL) for interval in map(int, found.groups())))

    def __str__(self) -> str:
        return f"{self.gives},{self.wants}"

    def seconds_towards(self, other: "Intervals") -> float:
        """How often this side must be heard by the other; 0 for never."""
        return max(self.gives, other.wants) / 1000 if self.gives and other.wants else 0.0


class Pulse:
    """What has happened on one wire since the last tick."""

    __slots__ = ("heard", "patience", "paused", "silence", "wants", "wrote")

    def __init__(self) -> None:
        self.heard = self.wrote = self.paused = self.wants = False
        self.patience = self.silence = 0.0

    def tick(self, seconds: float, outgoing: list[bytes]) -> bool:
        """Whether the peer still counts as alive."""
        self.silence = 0.0 if self.heard or self.paused else self.silence + seconds
        if self.wants and not self.wrote:
            outgoing.append(HEART_BEAT)
        self.heard = self.wrote = False
        return not self.patience or self.silence < self.patience


class HeartBeats:
    __slots__ = ("_context", "_timer", "broker", "client")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._timer: Timer | None = None
        self.client, self.broker = Pulse(), Pulse()

    def start(self, client: Intervals, broker: Intervals) -> None:
        up, down = client.seconds_towards(broker), broker.seconds_towards(client)
        self.client.wants, self.client.patience = bool(down), up * _PATIENCE
        self.broker.wants, self.broker.patience = bool(up), down and max(down * _PATIENCE, _LEAST_PATIENCE_WITH_BROKER)
        if up or down:
            self._wait(min(interval for interval in (up, down) if interval) / _TICKS_AN_INTERVAL)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wait(self, seconds: float) -> None:
        self._timer = self._context.later(seconds, self._tick, seconds)

    def _tick(self, seconds: float) -> None:
        if not self.client.tick(seconds, self._context.to_client):
            raise Hangup("the client was silent for longer than its heart-beats allow")
        if not self.broker.tick(seconds, self._context.to_broker):
            raise Hangup("the broker was silent for longer than its heart-beats allow")
        self._wait(seconds)
