"""Back pressure: when the gateway stops reading from a client or from its broker."""

from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.context import PAUSE_BYTES, Context
from sluicegate.protocols.mqtt.relay import Relay

PINGRESP = codec.frame(codec.PINGRESP)
_MOST_HELD_BYTES = 64 * 2**10  # unscanned, in a relay that is held


class Pacing:
    __slots__ = ("_broker_paused", "broker_congested", "unread")

    def __init__(self) -> None:
        self.broker_congested = self._broker_paused = False
        self.unread = 0  # bytes written to the client since it became congested

    def adjust(self, context: Context, inbound_full: bool, outbound_full: bool) -> bool:
        """Pause or resume each wire. True if either is paused."""
        stuck = self.unread > PAUSE_BYTES  # a client that reads nothing must not make the gateway pile up answers
        pause_client = stuck or self.broker_congested or inbound_full or _is_backed_up(context.up)
        pause_broker = stuck or outbound_full or _is_backed_up(context.down)
        if pause_client != context.client_paused:
            context.client_paused = pause_client
            context.client.pause_reading() if pause_client else context.client.resume_reading()
        if pause_broker != self._broker_paused and context.broker:
            self._broker_paused = pause_broker
            context.broker.pause_reading() if pause_broker else context.broker.resume_reading()
        if pause_broker and not context.down.tired and None in context.pings:
            # The broker's answers are stuck behind what is not being read, and for longer than a rest.
            context.to_client.append(PINGRESP * context.pings.count(None))
            context.pings = [answered or ignore for answered in context.pings]
        return pause_client or pause_broker


def _is_backed_up(relay: Relay) -> bool:
    return relay.rest is not None and (relay.tired or (relay.held and len(relay.rest) > _MOST_HELD_BYTES))
