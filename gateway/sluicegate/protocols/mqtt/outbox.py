"""The deliveries that wait for a slow client, in the order in which the broker sent them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from sluicegate.protocols.mqtt.context import WAITING_OVERHEAD
from sluicegate.protocols.mqtt.flow import Flow


@dataclass(slots=True, eq=False)
class Waiting:
    received: bytes  # kept so that a new revision can judge it again
    arrived: float
    outgoing: bytes | None  # None while its dead letter is on the way to the broker
    buffer: str | None = None  # the name of the bounded buffer that it counts against
    followers: bytearray | None = None  # acknowledgements for stopped messages that came after it
    earlier: "Waiting | None" = None
    later: "Waiting | None" = None


class Outbox:
    """A linked list, as a full buffer discards from the middle."""

    __slots__ = ("_buffers", "_flow", "_last", "first", "unbounded_bytes")

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.first: Waiting | None = None
        self._last: Waiting | None = None
        self._buffers: dict[str, deque[Waiting]] = {}
        self.unbounded_bytes = 0  # of what no `maxMessages` bounds, and so only back pressure can

    def count(self, buffer: str) -> int:
        return len(self._buffers.get(buffer, ()))

    def oldest(self, buffer: str) -> Waiting:
        return self._buffers[buffer][0]

    def add(self, entry: Waiting) -> None:
        entry.earlier, entry.later = self._last, None
        if self._last:
            self._last.later = entry
        else:
            self.first = entry
        self._last = entry
        if entry.buffer is None:
            self.unbounded_bytes += len(entry.received) + WAITING_OVERHEAD
        else:
            self._buffers.setdefault(entry.buffer, deque()).append(entry)

    def answer(self, acks: bytes) -> None:
        """Acknowledge messages that came after all those that wait."""
        self._answer_after(self._last, acks)

    def remove(self, entry: Waiting, ack: bytes = b"") -> None:
        """Take out an entry that was sent, or is stopped with `ack`. A bounded one must be the oldest in its buffer."""
        earlier, later = entry.earlier, entry.later
        self._unlink(entry, earlier, later)
        if acks := ack + (entry.followers or b""):
            self._answer_after(earlier, acks)

    def drain(self) -> Iterator[Waiting]:
        """Empty the outbox, leaving each entry its followers."""
        entries = []
        while entry := self.first:
            self._unlink(entry, None, entry.later)
            entries.append(entry)
        return iter(entries)

    def _unlink(self, entry: Waiting, earlier: Waiting | None, later: Waiting | None) -> None:
        if earlier:
            earlier.later = later
        else:
            self.first = later
        if later:
            later.earlier = earlier
        else:
            self._last = earlier
        entry.earlier = entry.later = None
        if entry.buffer is None:
            self.unbounded_bytes -= len(entry.received) + WAITING_OVERHEAD
        else:
            self._buffers[entry.buffer].popleft()
            if not self._buffers[entry.buffer]:
                del self._buffers[entry.buffer]

    def _answer_after(self, entry: Waiting | None, acks: bytes) -> None:
        if entry is None:
            self._flow.answer(acks)
        elif entry.followers is None:
            entry.followers = bytearray(acks)
        else:
            entry.followers += acks
