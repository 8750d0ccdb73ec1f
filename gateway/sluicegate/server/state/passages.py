"""When messages passed, by topic. Whom they count for is worked out later, off the path of each message."""

from collections.abc import Callable
from dataclasses import dataclass, field

MOST_BYTES = 32 * 2**20  # roughly, of one stretch
_TOPIC_BYTES, _TIME_BYTES = 200, 32


@dataclass(slots=True)
class Stretch:
    began: float
    times: dict[str, list[float]] = field(default_factory=dict)
    size: int = 0
    missed: int = 0  # messages that came when it was full


class Passages:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._stretch = Stretch(clock())

    def note(self, topic: str) -> None:
        stretch = self._stretch
        if stretch.size > MOST_BYTES:
            stretch.missed += 1
        elif times := stretch.times.get(topic):
            times.append(self._clock())
            stretch.size += _TIME_BYTES
        else:
            stretch.times[topic] = [self._clock()]
            stretch.size += _TOPIC_BYTES + len(topic)

    def take(self) -> Stretch:
        """All that was noted since the last call."""
        taken, self._stretch = self._stretch, Stretch(self._clock())
        return taken
