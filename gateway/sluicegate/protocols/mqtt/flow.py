"""The QoS 1 and 2 handshakes of one direction, between a sender and a receiver.

The gateway answers for the messages that it stops, and the receiver for the rest. MQTT wants acknowledgements in the
order of the messages, so each of the gateway's follows the receiver's answer to the message forwarded just before.
"""

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.packets import Ack, Publish, bare_ack
from sluicegate.protocols.mqtt.relay import Unacknowledged

MOST_HELD_BYTES = 8 * 2**20  # of acknowledgements behind one message; a full window of refusals takes less

RETRY = Refusal(Outcome.DISCARDED, "a second try of a message that is still under way", routine=True)


class Flow:
    __slots__ = ("_ours", "backed_up", "releasing", "to_sender", "unacknowledged", "waiting", "window")

    def __init__(self, to_sender: list[bytes]) -> None:
        self.to_sender = to_sender
        self.window = codec.WIDEST_WINDOW + 1  # the receiver's, where the gateway has to keep to it
        self.unacknowledged: Unacknowledged = {}  # forwarded, in order, each with the acknowledgements that follow it
        self.waiting: dict[int, None] = {}  # at QoS 2, still in the gateway
        self.backed_up = False  # so much waits that the sender is no longer read
        self.releasing: dict[int, None] = {}  # at QoS 2, received but not complete
        self._ours: dict[int, None] = {}  # at QoS 2, whose PUBREL the gateway answers

    @property
    def room(self) -> int:
        return max(self.window - len(self.releasing), 0)

    @property
    def is_open(self) -> bool:
        return bool(self.unacknowledged or self.releasing)

    def has_room_for(self, qos: int) -> bool:
        return not qos or len(self.unacknowledged) + len(self.releasing) < self.window

    def begin_wait(self, publish: Publish) -> bool:
        """Note a QoS 2 message that has to wait. False for a retry of one that is under way, which must be dropped.

        Older peers retry on a timer. The PUBREL would overtake a retry that waits, which would then count as new.
        """
        tables = (self.waiting, self.unacknowledged, self.releasing, self._ours)
        if publish.duplicate and any(publish.id in table for table in tables):
            return False
        self.waiting[publish.id] = None
        return True

    def forwarded(self, packet_id: int) -> None:
        self.unacknowledged.setdefault(packet_id, None)
        self._ours.pop(packet_id, None)

    def stopped(self, publish: Publish) -> int:
        """Note a message that goes no further, and return the packet type that answers it."""
        if publish.qos == 1:
            return codec.PUBACK
        # The receiver may hold an earlier copy of a duplicate, and then only a PUBREL frees its identifier.
        if not publish.duplicate:
            self.complete_here(publish.id)
        return codec.PUBREC

    def complete_here(self, packet_id: int) -> None:
        self._ours[packet_id] = None

    def is_completed_here(self, packet_id: int) -> bool:
        return packet_id in self._ours

    def answer(self, acks: bytes) -> None:
        """Send acknowledgements of the gateway's own, as soon as their turn comes."""
        if not self.unacknowledged:
            self.to_sender.append(acks)
            return
        last = next(reversed(self.unacknowledged))
        followers = self.unacknowledged[last] = self.unacknowledged[last] or bytearray()
        followers += acks
        if len(followers) > MOST_HELD_BYTES:
            raise ProtocolError("too many messages await their acknowledgement", Code.RECEIVE_MAXIMUM_EXCEEDED)

    def acknowledged(self, ack: Ack, as_sent: bytes) -> None:
        """Pass on the receiver's PUBACK, PUBREC or PUBCOMP, in the form `as_sent`."""
        self.to_sender.append(as_sent)
        if ack.first == codec.PUBCOMP:
            self.releasing.pop(ack.id, None)
            return
        if ack.first == codec.PUBREC and ack.code < Code.UNSPECIFIED and ack.id in self.unacknowledged:
            self.releasing[ack.id] = None
        if followers := self.unacknowledged.pop(ack.id, None):
            self.to_sender.append(bytes(followers))

    def released(self, packet_id: int) -> bool:
        """Take the sender's PUBREL. True if it must go on to the receiver."""
        if packet_id in self._ours:
            del self._ours[packet_id]
            self.to_sender.append(bare_ack(codec.PUBCOMP, packet_id))
            return False
        self.releasing[packet_id] = None
        return True
