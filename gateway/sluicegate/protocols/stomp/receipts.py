"""Receipts: the client's, kept in order with those that the gateway gives, and the gateway's own."""

import contextlib
from collections import deque
from collections.abc import Callable
from secrets import token_hex

from sluicegate.protocols.stomp.codec import Frame, Version, normal

MOST_DUE_BYTES = 2 * 2**20  # past it, the client is not read until the broker has caught up
_OVERHEAD = 128


class Receipts:
    def __init__(self, to_client: list[bytes], to_broker: list[bytes]) -> None:
        self._to_client, self._to_broker = to_client, to_broker
        self.version = Version.V1_2
        # Text is the id of a receipt that the broker owes. Bytes are a receipt that waits for those before it.
        self.due: deque[str | bytes] = deque()
        self.due_bytes = 0
        self._own: dict[str, Callable[[], None] | None] = {}
        self._unconfirmed = False  # frames have gone to the broker since the last that asked for a receipt

    def forwarded(self, receipt: str | None) -> None:
        """Note a frame on its way to the broker, with the receipt that it asks for."""
        self._unconfirmed = receipt is None
        if receipt is not None:
            self._add(normal(receipt).strip())

    def answer(self, frame: Frame) -> None:
        """Give the receipt for a frame that the broker does not get."""
        receipt = frame.headers.get("receipt")
        if receipt is None:
            return
        if self._unconfirmed:  # a receipt also says that the broker has all earlier frames
            self.round_trip(None)
        self._add(Frame("RECEIPT", {"receipt-id": normal(receipt)}).for_client(self.version))
        self._release()

    def ask(self, command: str, headers: dict[str, str], then: Callable[[], None] | None) -> None:
        """Send the broker a frame of the gateway's own, and call `then` when it has been dealt with."""
        receipt = f"sluicegate-{token_hex(8)}"
        self._to_broker.append(Frame(command, headers | {"receipt": receipt}).for_broker())
        self._own[receipt] = then
        self.forwarded(receipt)

    def round_trip(self, then: Callable[[], None] | None) -> None:
        """STOMP has no ping. An empty transaction is the nearest thing."""
        headers = {"transaction": f"sluicegate-{token_hex(8)}"}
        self._to_broker.append(Frame("BEGIN", headers).for_broker())
        self.ask("ABORT", headers, then)

    def is_own(self, receipt: str | None) -> bool:
        return receipt in self._own

    def received(self, frame: Frame) -> None:
        """Take the broker's RECEIPT."""
        receipt, then = frame.headers.get("receipt-id", "").strip(), None
        if receipt in self._own:
            then = self._own.pop(receipt)
        else:
            self._to_client.append(frame.for_client(self.version))
        with contextlib.suppress(ValueError):
            self.due.remove(receipt)
            self.due_bytes -= len(receipt) + _OVERHEAD
        self._release()
        if then:
            then()

    def pass_on_next(self, receipt: str, frame: bytes) -> bool:
        """Give the client the broker's RECEIPT, if it is the one that the client waits for next."""
        due = self.due
        if not due or due[0] != receipt or receipt in self._own:
            return False
        self._to_client.append(frame)
        self.due_bytes -= len(due.popleft()) + _OVERHEAD
        self._release()
        return True

    def abandon(self) -> None:
        self._own.clear()

    def _add(self, entry: str | bytes) -> None:
        self.due.append(entry)
        self.due_bytes += len(entry) + _OVERHEAD

    def _release(self) -> None:
        due = self.due
        while due and isinstance(receipt := due[0], bytes):
            self._to_client.append(receipt)
            self.due_bytes -= len(due.popleft()) + _OVERHEAD
