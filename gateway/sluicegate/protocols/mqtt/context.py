"""What the parts of one session share: its two wires, the terms agreed on each, and its guard."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from sluicegate.enforcement.principal import CONNECT, Guard
from sluicegate.engine.decisions import Decision, Refusal
from sluicegate.engine.login import Peer
from sluicegate.filters.message import Message
from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.flow import Flow
from sluicegate.protocols.mqtt.packets import Ack, Connack, Publish, Suback, Will
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Properties, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.ports import Host, Transport

# What may wait in the gateway for one direction before it stops reading. It reads on up to the second figure while
# the packet that would get things moving again is somewhere behind those that wait.
PAUSE_BYTES = 512 * 2**10
MOST_WAITING_BYTES = 64 * 2**20
WAITING_OVERHEAD = 256  # charged for each packet that waits, so that tiny ones are bounded too

MOST_CACHED_TOPICS = 512  # for each direction
LONGEST_CACHED_TOPIC = 512

_PINGREQ = codec.frame(codec.PINGREQ)
_LONGEST_REASON = 512

Answer = TypeVar("Answer", Ack, Connack, Suback)


class Context(BaseContext):
    __slots__ = (
        "broker_v5",
        "client_largest",
        "client_paused",
        "client_v5",
        "delivering",
        "down",
        "explains",
        "guard",
        "level",
        "pings",
        "publishing",
        "session_expiry",
        "unsettled",
        "up",
        "will",
        "will_withdrawn",
    )
    guard: Guard  # from the login on

    def __init__(
        self,
        host: Host,
        client: Transport,
        peer: Peer,
        run: Callable[..., None],
        from_client: Callable[[bytes], None],
        from_broker: Callable[[bytes], None],
    ) -> None:
        super().__init__(host, client, peer, run)
        self.publishing, self.delivering = Flow(self.to_client), Flow(self.to_broker)
        published, delivered, records = (
            self.publishing.unacknowledged,
            self.delivering.unacknowledged,
            host.gate.records,
        )
        self.up = Relay(self.to_broker, published, delivered, records.published, from_client)
        self.down = Relay(self.to_client, delivered, published, records.delivered, from_broker)
        self.unsettled = False  # something may be waiting or paused, so the session has to look
        self.client_paused = False

        self.level = 0  # the client's protocol level, once known
        self.client_v5 = self.broker_v5 = False
        self.client_largest = codec.LARGEST_PACKET
        self.explains = True  # whether the client takes reason strings on acknowledgements
        self.session_expiry = 0  # as the broker has it
        self.will: tuple[Will, bytes] | None = None  # as the client gave it, and the payload that the broker holds
        self.will_withdrawn = False
        self.pings: list[Callable[[], None] | None] = []  # for each one unanswered; None for the client's own

    def report(self, refusal: Refusal, destination: str = "") -> None:
        """Log why the connection is refused or ended, however little is known of the client yet."""
        self.host.gate.guard(self.login).report(CONNECT, destination, refusal)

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


def message_of(route: Decision, topic: str, sent: Publish | Will) -> Message:
    properties = sent.properties
    content_type = route.type_of(properties.content_type)
    return Message(topic, sent.payload, content_type, sent.qos, sent.retain, properties.user_values, route.meta)


def outgoing_properties(route: Decision, properties: Properties, content: bytes, changed: bool) -> Properties:
    """The properties of a message that goes on, with its expiry capped. They must still be true of new content."""
    if route.time_to_live and properties.number(Property.MESSAGE_EXPIRY, 1 << 32) > route.time_to_live:
        properties = properties.replace({Property.MESSAGE_EXPIRY: route.time_to_live})
    if changed and properties.number(Property.PAYLOAD_FORMAT, 0):
        try:
            content.decode()
        except UnicodeDecodeError:
            properties = properties.replace({Property.PAYLOAD_FORMAT: None})
    return properties
