"""Publisher confirms. The client numbers all its messages, and the broker only those that it gets."""

from bisect import bisect_left, bisect_right

from sluicegate.protocols.amqp.codec import settlement
from sluicegate.protocols.amqp.methods import MULTIPLE, Code, Method
from sluicegate.protocols.errors import ProtocolError


class Confirms:
    __slots__ = ("_ahead", "_number", "_to_client", "confirmed", "forwarded", "offset", "stopped")

    def __init__(self, number: int, to_client: list[bytes]) -> None:
        self._number, self._to_client = number, to_client
        self.forwarded = 0
        self.confirmed = 0  # the broker has answered for all up to this one
        self._ahead: set[int] = set()  # and for these
        self.stopped: list[int] = []  # for each stopped message that waits for its turn, how many were forwarded before
        self.offset = 0  # stopped messages that have been confirmed

    @property
    def are_due(self) -> bool:
        return self.confirmed < self.forwarded

    def stop(self) -> None:
        """The client's next message is not forwarded. It is confirmed once all before it are."""
        self.stopped.append(self.forwarded)
        self._release()

    def answer(self, method: int, tag: int, flags: int) -> None:
        """Pass on the broker's `basic.ack` or `basic.nack`."""
        if not self.stopped:
            self.note(tag, flags)
            self._to_client.append(settlement(self._number, method, tag + self.offset, flags))
            return
        # One by one, or the stopped messages among them would share their answer.
        first = self.confirmed + 1 if flags & MULTIPLE else tag
        for each in [each for each in range(first, min(tag, self.forwarded) + 1) if each not in self._ahead]:
            self.note(each, 0)
            own = each + self.offset + bisect_left(self.stopped, each)
            self._to_client.append(settlement(self._number, method, own, flags & ~MULTIPLE))
            self._release()

    def note(self, tag: int, flags: int) -> None:
        """Record an answer of the broker's."""
        if tag > self.forwarded:
            raise ProtocolError("it confirmed a message that was not sent", Code.COMMAND_INVALID)
        if tag <= self.confirmed:
            return
        if not flags & MULTIPLE and tag > self.confirmed + 1:
            self._ahead.add(tag)
            return
        if ahead := self._ahead:
            ahead.difference_update(range(self.confirmed + 1, tag + 1))
            while tag + 1 in ahead:
                ahead.remove(tag := tag + 1)
        self.confirmed = tag

    def _release(self) -> None:
        count = bisect_right(self.stopped, self.confirmed)
        for before in self.stopped[:count]:
            self.offset += 1
            self._to_client.append(settlement(self._number, Method.BASIC_ACK, before + self.offset))
        del self.stopped[:count]
