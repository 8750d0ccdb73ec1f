"""What the parts of one session share: its two wires, the terms agreed on them, and its guard."""

from collections.abc import Callable

from sluicegate.dialects.stomp import Destination
from sluicegate.enforcement import dead_letters
from sluicegate.enforcement.principal import Guard
from sluicegate.engine.decisions import Decision, Refusal
from sluicegate.engine.login import Login, Peer
from sluicegate.filters.message import Message
from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.ports import Host, Transport
from sluicegate.protocols.stomp.codec import Frame, Hangup, Version
from sluicegate.protocols.stomp.flavors import StompFlavor
from sluicegate.protocols.stomp.receipts import Receipts
from sluicegate.protocols.stomp.replies import ReplyAddresses
from sluicegate.resources.vocabulary import Stage

MOST_CACHED_DESTINATIONS = 512  # for each direction
LONGEST_CACHED_DESTINATION = 512


class Context(BaseContext):
    __slots__ = (
        "delivering",
        "ending",
        "flavor",
        "guard",
        "holds",
        "receipts",
        "replies",
        "uncommitted",
        "version",
    )
    flavor: StompFlavor  # from CONNECT on

    def __init__(self, host: Host, client: Transport, peer: Peer, run: Callable[..., None]) -> None:
        super().__init__(host, client, peer, run)
        self.guard: Guard = host.gate.guard(self.login)
        self.version = Version.V1_2  # the client's
        self.receipts, self.replies = Receipts(self.to_client, self.to_broker), ReplyAddresses()
        self.uncommitted: set[Destination] = set()  # sent to in a transaction, since none was last open
        self.holds = 0  # while there are any, the client's next frame waits
        self.ending = False  # nothing more of the client's goes on
        self.delivering = True  # until then, or until the client is gone

    def identify(self, login: Login) -> None:
        self.login, self.guard = login, self.host.gate.guard(login)

    def forward(self, frame: Frame) -> None:
        """Pass on a frame of the client's, whose receipt the broker will give."""
        self.to_broker.append(frame.for_broker())
        self.receipts.forwarded(frame.headers.get("receipt"))

    def refusal(self, action: str, destination: str, refusal: Refusal, frame: Frame | None = None) -> Hangup:
        """Record a refusal, and return what to raise for it."""
        self.guard.report(action, destination, refusal)
        return Hangup(refusal.reason, frame.headers.get("receipt") if frame else None)

    def bury(self, frame: Frame, name: str, refusal: Refusal, stage: Stage, then: Callable[[Refusal], None]) -> None:
        """Send a dead letter, and go on at `then` with what became of the message."""
        assert refusal.dead_letter is not None
        carried = {header: value for header, value in frame.properties().items() if self.flavor.is_property(header)}
        message, label = Message(name, frame.body, properties=carried), frame.get("content-type")
        letter = dead_letters.letter(refusal.dead_letter, message, label, refusal, stage, self.guard.client)
        self.host.send_dead_letter(letter, lambda trouble: self.run(then, dead_letters.outcome(refusal, trouble)))


def message_of(route: Decision, name: str, frame: Frame) -> Message:
    properties = frame.properties()
    return Message(name, frame.body, route.type_of(properties.get("content-type")), 0, False, properties, route.meta)
