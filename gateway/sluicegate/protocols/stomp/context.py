"""What the parts of a STOMP session share."""

from collections.abc import Callable

from sluicegate.dialects.stomp import StompDialect
from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.stomp.codec import Frame, Version
from sluicegate.protocols.stomp.receipts import Receipts


class Context(BaseContext):
    dialect: StompDialect  # from CONNECT on

    def _add_parts(self) -> None:
        self.version = Version.V1_2  # the client's
        self.receipts = Receipts(self.to_client, self.to_broker)
        self.holds = 0  # while there are any, the client's next frame waits
        self.ending = False  # nothing more of the client's goes on
        self.delivering = True  # until then, or until the client is gone

    def forward(self, frame: Frame) -> None:
        """Pass on a frame of the client's, whose receipt the broker will give."""
        self.to_broker.append(frame.for_broker())
        self.receipts.forwarded(frame.headers.get("receipt"))

    def hold(self, step: Callable[..., None], frame: Frame) -> Callable[..., None]:
        """Make the client's next frames wait. Returns a step that lets them go on, and calls `step` for this one."""
        self.holds += 1

        def resume(*results: object) -> None:
            self.holds -= 1
            try:
                step(frame, *results)
            except Hangup as hangup:
                hangup.receipt = frame.headers.get("receipt")
                raise

        return resume
