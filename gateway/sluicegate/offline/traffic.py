"""When messages passed, by topic. Whom they count for is worked out later, off the path of each message."""

from collections.abc import Callable
from dataclasses import dataclass, field

MOST_BYTES = 32 * 2**20  # roughly, of one period
_TOPIC_BYTES, _TIME_BYTES = 200, 32


@dataclass(slots=True)
class Period:
    began: float
    times: dict[str, list[float]] = field(default_factory=dict)
    size: int = 0
    missed: int = 0  # messages that came when it was full


class Traffic:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._period = Period(clock())

    def note(self, topic: str) -> None:
        period = self._period
        if period.size > MOST_BYTES:
            period.missed += 1
        elif times := period.times.get(topic):
            times.append(self._clock())
            period.size += _TIME_BYTES
        else:
            period.times[topic] = [self._clock()]
            period.size += _TOPIC_BYTES + len(topic)

    def take(self) -> Period:
        """All that was noted since the last call."""
        taken, self._period = self._period, Period(self._clock())
        return taken
