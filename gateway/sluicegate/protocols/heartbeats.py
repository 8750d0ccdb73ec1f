"""Heartbeats on both sides. Neither side must take the other for dead because the gateway stopped or slowed it."""

from dataclasses import dataclass

from sluicegate.protocols.context import BaseContext, Side
from sluicegate.protocols.errors import Hangup

_TICKS_AN_INTERVAL = 4
_PATIENCE = 2  # intervals
_LEAST_PATIENCE_WITH_BROKER = 10.0  # seconds, as a pause to collect its garbage is no reason to drop its clients


@dataclass(slots=True)
class _Watch:
    """What one side expects, and for how long it has been silent."""

    name: str
    side: Side
    outgoing: list[bytes]
    beat: bytes  # empty if it wants none
    patience: float
    silence: float = 0.0

    def tick(self, seconds: float) -> None:
        side = self.side
        self.silence = 0.0 if side.heard or side.paused else self.silence + seconds
        if self.beat and not side.wrote:
            self.outgoing.append(self.beat)
        side.heard = side.wrote = False
        if self.patience and self.silence >= self.patience:
            raise Hangup(f"the {self.name} was silent for longer than its heart-beats allow")


def keep_heartbeats(context: BaseContext, beat: bytes, up: float, down: float) -> None:
    """The broker must hear from the client every `up` seconds, and the client from it every `down`; 0 for never."""
    if up or down:
        with_broker = down and max(down * _PATIENCE, _LEAST_PATIENCE_WITH_BROKER)
        watches = (
            _Watch("client", context.client, context.to_client, beat if down else b"", up * _PATIENCE),
            _Watch("broker", context.broker, context.to_broker, beat if up else b"", with_broker),
        )
        seconds = min(filter(None, (up, down))) / _TICKS_AN_INTERVAL
        context.set_timer("heart-beat", seconds, _tick, context, watches, seconds)


def _tick(context: BaseContext, watches: tuple[_Watch, ...], seconds: float) -> None:
    for watch in watches:
        watch.tick(seconds)
    context.set_timer("heart-beat", seconds, _tick, context, watches, seconds)
