"""Heart-beats on both sides. Neither side must take the other for dead because the gateway stopped or slowed it."""

import re
from dataclasses import dataclass

from sluicegate.protocols.context import Side
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.stomp.codec import HEART_BEAT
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


@dataclass(slots=True)
class _Watch:
    """What one side expects, and for how long it has been silent."""

    name: str
    side: Side
    outgoing: list[bytes]
    wants_beats: bool
    patience: float
    silence: float = 0.0

    def tick(self, seconds: float) -> None:
        side = self.side
        self.silence = 0.0 if side.heard or side.paused else self.silence + seconds
        if self.wants_beats and not side.wrote:
            self.outgoing.append(HEART_BEAT)
        side.heard = side.wrote = False
        if self.patience and self.silence >= self.patience:
            raise Hangup(f"the {self.name} was silent for longer than its heart-beats allow")


def start_heart_beats(context: Context, client: Intervals, broker: Intervals) -> None:
    up, down = client.seconds_towards(broker), broker.seconds_towards(client)
    if up or down:
        with_broker = down and max(down * _PATIENCE, _LEAST_PATIENCE_WITH_BROKER)
        watches = (
            _Watch("client", context.client, context.to_client, bool(down), up * _PATIENCE),
            _Watch("broker", context.broker, context.to_broker, bool(up), with_broker),
        )
        seconds = min(filter(None, (up, down))) / _TICKS_AN_INTERVAL
        context.set_timer("heart-beat", seconds, _tick, context, watches, seconds)


def _tick(context: Context, watches: tuple[_Watch, ...], seconds: float) -> None:
    for watch in watches:
        watch.tick(seconds)
    context.set_timer("heart-beat", seconds, _tick, context, watches, seconds)
