"""What the parts of an MQTT session share: its two relays, and the terms agreed on each side."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.flow import Flow
from sluicegate.protocols.mqtt.packets import Ack, Connack, Suback
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Properties, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.state.holds import Hold

_PINGREQ = codec.frame(codec.PINGREQ)
_LONGEST_REASON = 512

Answer = TypeVar("Answer", Ack, Connack, Suback)


class Context(BaseContext):
    def _add_parts(self) -> None:
        self.publishing, self.delivering = Flow(self.to_client), Flow(self.to_broker)
        published, delivered = self.publishing.unacknowledged, self.delivering.unacknowledged
        records, history = self.host.enforcer.records, self.principal.history
        self.up = Relay(self.to_broker, published, delivered, records.published, history.published)
        self.down = Relay(self.to_client, delivered, published, records.delivered, history.delivered)

        self.level = 0  # the client's protocol level, once known
        self.client_v5 = self.broker_v5 = False
        self.client_largest = self.broker_largest = codec.LARGEST_PACKET
        self.aliases = 0  # how many the client may set
        self.explains = True  # whether the client takes reason strings on acknowledgements
        self.session_expiry = 0  # as the broker has it
        self.pings: list[Callable[[], None] | None] = []  # for each one unanswered; None for the client's own

    def _release_id(self, hold: Hold) -> None:
        self.host.holders.release(hold, self.session_expiry)

    def ping(self, answered: Callable[[], None] | None) -> None:
        self.pings.append(answered)
        self.to_broker.append(_PINGREQ)

    def reason(self, text: str, always: bool = False) -> Properties:
        """Properties that explain a refusal. CONNACK and DISCONNECT may `always` carry them."""
        if not (text and self.client_v5 and (always or self.explains)):
            return NO_PROPERTIES
        return NO_PROPERTIES.replace({Property.REASON_STRING: text[:_LONGEST_REASON]})

    def for_client(self, answer: Answer) -> bytes:
        """The packet in the client's version, without its explanations if they would make it too large."""
        packet = answer.encode(self.client_v5)
        if len(packet) > self.client_largest:
            terse = answer.properties.replace({Property.REASON_STRING: None, Property.USER: None})
            packet = replace(answer, properties=terse).encode(self.client_v5)
        return packet
