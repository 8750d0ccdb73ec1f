"""Client to broker: each PUBLISH, and keeping the client's packets in order while one of them has to wait."""

from collections import deque
from collections.abc import Callable
from time import perf_counter

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import MOST_WAITING_BYTES, PAUSE_BYTES, WAITING_OVERHEAD
from sluicegate.enforcement.publishing import TOO_LARGE, Forward, PublishRoute, Throttle
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.engine.decisions import Cause, Refusal
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.flow import RETRY
from sluicegate.protocols.mqtt.operations import broker_refusal, code_of, envelope_of, outgoing_properties
from sluicegate.protocols.mqtt.packets import Ack, Publish, bare_ack, topic_name
from sluicegate.protocols.mqtt.properties import LONGEST_CACHED_BLOCK, NO_PROPERTIES, Properties, Property
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.protocols.session import LONGEST_THROTTLE
from sluicegate.resources.vocabulary import Action, Space


def _is_qos_2(packet: bytes) -> bool:
    return packet[0] & 0xF6 == codec.PUBLISH | 4


class Inbound:
    def __init__(
        self, context: Context, terms: Properties, subscriber: Subscriber, control: Callable[[bytes], None]
    ) -> None:
        """`control` takes, each in its turn, the packets that are neither messages nor subscriptions."""
        self._context, self._subscriber, self._control = context, subscriber, control
        # An MQTT 5 client was told the broker's Maximum QoS, and keeps to it.
        self._highest_qos = 2 if context.client_v5 else terms.number(Property.MAXIMUM_QOS, 2)
        self._aliases: dict[int, bytes] = {}
        self._downgraded: dict[int, None] = {}  # sent on at QoS 1, for a client that sent QoS 2
        self._freeing: dict[int, int] = {}  # for each identifier, how many of the gateway's own PUBRELs are unanswered
        self._waiting: deque[bytes] | None = None
        self.waiting_bytes = 0
        self._pending = False  # a verdict is
        self._asking: tuple[bytes, Asking] | None = None  # the first packet that waits, if that is for a filter
        self.is_slowed = False
        context.up.routes = context.publisher.routes
        context.up.largest = context.broker_largest - 2 * (not context.client_v5) if self._highest_qos else 0

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._is_blocked())

    @property
    def is_held_up(self) -> bool:
        """Whether its packets may wait for long, by no fault of the client or the broker."""
        return self.is_slowed or self._asking is not None

    @property
    def is_full(self) -> bool:
        awaited = self._context.publishing.releasing  # the client's PUBRELs, which free the broker's window
        return self.waiting_bytes > (MOST_WAITING_BYTES if awaited else PAUSE_BYTES)

    def revise(self) -> None:
        context = self._context
        context.publisher.revise()
        context.up.limit = context.principal.revision.spec.limits.max_message_size
        context.up.usual_properties = NO_PROPERTIES.encoded
        self._stop_slowing()

    def _stop_slowing(self) -> None:
        self.is_slowed = False

    def submit(self, packet: bytes) -> None:
        """Handle a packet from the client now, or after those before it."""
        if self._waiting or self._is_blocked() or not self._handle(packet):
            self._wait(packet)
        self._set_room()

    def pump(self) -> bool:
        """Go on with the packets that wait. True if it stopped because its turn was up."""
        waiting, flow, is_late = self._waiting, self._context.publishing, False
        turn_ends = perf_counter() + TURN_SECONDS
        while waiting and not self._is_blocked() and self._handle(waiting[0]):
            packet = waiting.popleft()
            self.waiting_bytes -= len(packet) + WAITING_OVERHEAD
            if _is_qos_2(packet):
                flow.waiting.pop(Publish.parse(packet, False).id, None)
            if is_late := perf_counter() > turn_ends:
                break
        self._waiting, flow.backed_up = waiting or None, self.waiting_bytes > PAUSE_BYTES
        self._set_room()
        return is_late

    def acknowledged(self, packet: bytes) -> None:
        """Take the broker's PUBACK, PUBREC or PUBCOMP."""
        context, flow = self._context, self._context.publishing
        ack = Ack.parse(packet, context.broker_v5)
        if ack.first == codec.PUBCOMP and ack.id in self._freeing:
            if others := self._freeing.pop(ack.id) - 1:
                self._freeing[ack.id] = others
            return
        first, failed = ack.first, ack.code >= Code.UNSPECIFIED and ack.first != codec.PUBCOMP
        if failed:
            refusal = context.principal.refuse(Action.PUBLISH, "", broker_refusal("a message", ack.code))
            if not context.client_v5 and (ack.code != Code.NOT_AUTHORIZED or self._disconnects_on_refusal()):
                raise Hangup(refusal)
        if context.client_v5:
            flow.acknowledged(ack, packet if len(packet) <= context.client_largest else context.for_client(ack))
            return
        if first == codec.PUBACK and ack.id in self._downgraded:
            del self._downgraded[ack.id]
            first = codec.PUBREC
        if first == codec.PUBREC and (failed or ack.first == codec.PUBACK):
            flow.complete_here(ack.id)
        flow.acknowledged(ack, bare_ack(first, ack.id))
        self._set_room()

    def released(self, packet: bytes) -> None:
        """Take the client's PUBREL. It frees the broker's window, so it waits for nothing but its own message."""
        flow = self._context.publishing
        packet_id = Ack.parse(packet, self._context.client_v5).id
        if packet_id in flow.waiting and packet_id not in flow.releasing:
            self.submit(packet)
        else:
            self._release(packet, packet_id)

    def _release(self, packet: bytes, packet_id: int) -> None:
        context = self._context
        if self._highest_qos < 2:
            context.publishing.complete_here(packet_id)
        if context.publishing.released(packet_id):
            context.to_broker.append(packet)
        self._set_room()

    def _wait(self, packet: bytes) -> None:
        context = self._context
        context.unsettled = True
        if _is_qos_2(packet) and not context.publishing.begin_wait(Publish.parse(packet, False)):
            context.principal.refuse_message(Action.PUBLISH, "", RETRY)
            return
        self._waiting = self._waiting or deque()
        self._waiting.append(packet)
        self.waiting_bytes += len(packet) + WAITING_OVERHEAD

    def _is_blocked(self) -> bool:
        return self._pending or self.is_slowed or self._subscriber.is_busy

    def _set_room(self) -> None:
        context = self._context
        context.up.room = context.publishing.room if self.is_idle else 0
        context.down.ack_size = 0 if self._downgraded else 3 if context.client_v5 else 2

    def _handle(self, packet: bytes) -> bool:
        """False if the packet has to wait."""
        first = packet[0]
        if first & 0xF0 == codec.PUBLISH:
            return self._publish(packet)
        if first in (codec.SUBSCRIBE, codec.UNSUBSCRIBE):
            self._subscriber.request(packet)
        elif first == codec.PUBREL:
            self._release(packet, Ack.parse(packet, self._context.client_v5).id)
        else:
            self._control(packet)
        return True

    def _publish(self, packet: bytes) -> bool:
        context, publisher = self._context, self._context.publisher
        if not context.publishing.has_room_for(packet[0] & 6):
            return False
        publish = Publish.parse(packet, context.client_v5)
        given = publish.properties
        if given is not NO_PROPERTIES:
            self._check_properties(publish)
        if self._highest_qos < 2 and self._is_repeat(publish):
            return True
        route = publisher.routes.get(publish.topic) or self._find_route(publish.topic)
        asking = None
        if self._asking:
            asking, self._asking = self._asking[1] if self._asking[0] is packet else None, None
        verdict = publisher.publish(route, envelope_of(publish, context.principal.revision.dialect), asking)
        if isinstance(verdict, Forward):
            self._forward(publish, packet if publish.properties is given else None, route, verdict)
        elif isinstance(verdict, Refusal):
            self._refuse(publish, verdict)
        elif isinstance(verdict, Asking):
            self._pending, self._asking = True, (packet, verdict)
            context.wait(verdict.pending, self._answered)
            return False
        elif not isinstance(verdict, Throttle):
            self._pending = True
            context.wait(verdict, self._concluded, publish)
        elif context.client_v5:
            self._refuse(publish, publisher.refuse(route, verdict.refusal))
        else:  # MQTT 3 has no way to refuse it
            self.is_slowed = True
            context.set_timer("throttle", min(verdict.seconds, LONGEST_THROTTLE), self._stop_slowing)
            return False
        return True

    def _is_repeat(self, publish: Publish) -> bool:
        """Answer the repeat of a QoS 2 message, which a broker that lacks QoS 2 would take for a new one."""
        flow = self._context.publishing
        if publish.qos == 2 and flow.is_completed_here(publish.id):
            flow.answer(bare_ack(codec.PUBREC, publish.id))
            return True
        return publish.qos == 2 and publish.id in self._downgraded

    def _forward(self, publish: Publish, packet: bytes | None, route: PublishRoute, verdict: Forward) -> None:
        """`packet` is the message as it came, unless something in it has changed already."""
        context, flow, client_qos = self._context, self._context.publishing, publish.qos
        changed = None if verdict.content is publish.payload else verdict.content
        if changed is not None or verdict.time_to_live:
            publish.payload, packet = verdict.content, None
            publish.properties = outgoing_properties(publish.properties, changed, verdict.time_to_live)
        if client_qos > self._highest_qos:
            publish.lower_qos(self._highest_qos)
            packet = None
        if packet is None or context.client_v5 != context.broker_v5:
            packet = publish.encode(context.broker_v5)
        if len(packet) > context.broker_largest:
            raise Hangup(context.publisher.refuse(route, TOO_LARGE))
        context.to_broker.append(packet)
        context.publisher.forwarded(route)
        if publish.qos:
            flow.forwarded(publish.id)
            if client_qos > publish.qos:
                self._downgraded[publish.id] = None
        elif client_qos:
            flow.answer(bare_ack(codec.PUBACK if client_qos == 1 else codec.PUBREC, publish.id))

    def _check_properties(self, publish: Publish) -> None:
        """Resolve an alias, which the broker never sees: it would miss those that a refused message set."""
        properties = publish.properties
        if properties.identifiers:
            raise ProtocolError("a client's PUBLISH has a subscription identifier", Code.PROTOCOL_ERROR)
        if Property.TOPIC_ALIAS not in properties:
            is_judged = self._context.principal.revision.dialect.reply_property in properties.user_values
            if len(properties.encoded) <= LONGEST_CACHED_BLOCK and not is_judged:
                self._context.up.usual_properties = properties.encoded
            return
        alias = properties.number(Property.TOPIC_ALIAS, 0)
        if not 0 < alias <= self._context.aliases:
            raise ProtocolError(f"topic alias {alias} is out of range", Code.BAD_TOPIC_ALIAS)
        if publish.topic:
            self._aliases[alias] = publish.topic
        elif alias not in self._aliases:
            raise ProtocolError(f"topic alias {alias} was never set on this connection", Code.PROTOCOL_ERROR)
        publish.topic, publish.properties = self._aliases[alias], properties.replace({Property.TOPIC_ALIAS: None})

    def _find_route(self, topic: bytes) -> PublishRoute:
        if not topic:
            raise ProtocolError("a PUBLISH has neither a topic nor an alias", Code.PROTOCOL_ERROR)
        return self._context.publisher.route(topic, Destination(Space.TOPIC, topic_name(topic)))

    def _disconnects_on_refusal(self) -> bool:
        return not self._context.client_v5 and self._context.principal.revision.spec.on_refusal == "Disconnect"

    def _refuse(self, publish: Publish, refusal: Refusal) -> None:
        context, flow = self._context, self._context.publishing
        is_told = refusal.cause is Cause.PLUGIN_FAULT and context.client_v5 and publish.qos > 0
        if (refusal.disconnect and not is_told) or self._disconnects_on_refusal():
            raise Hangup(refusal)
        if publish.qos:
            ack = Ack(flow.stopped(publish), publish.id, code_of(refusal), context.reason(refusal.reason))
            flow.answer(context.for_client(ack))
        if publish.qos == 2 and publish.duplicate and context.client_v5:
            self._free(publish.id)

    def _free(self, packet_id: int) -> None:
        """Release what the broker may hold from an earlier connection, as a client that is refused will not.

        The broker would take the next message with that identifier for the old one, and acknowledge it unread.
        """
        self._context.to_broker.append(bare_ack(codec.PUBREL, packet_id))
        self._freeing[packet_id] = self._freeing.get(packet_id, 0) + 1
        self._context.publishing.complete_here(packet_id)

    def _answered(self, _: Asking) -> None:
        self._pending = False

    def _concluded(self, publish: Publish, refusal: Refusal) -> None:
        self._pending = False
        self._refuse(publish, refusal)
