"""The `heart-beat` header."""

import re
from dataclasses import dataclass

from sluicegate.protocols.errors import ProtocolError
from sluicegate.protocols.heartbeats import keep_heartbeats
from sluicegate.protocols.stomp.codec import HEART_BEAT
from sluicegate.protocols.stomp.context import Context

SHORTEST_INTERVAL = 100  # milliseconds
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


def start_heart_beats(context: Context, client: Intervals, broker: Intervals) -> None:
    keep_heartbeats(context, HEART_BEAT, client.seconds_towards(broker), broker.seconds_towards(client))
