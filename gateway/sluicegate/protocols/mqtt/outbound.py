"""Broker to client: judging each delivery, and holding back those that the client has no room for."""

from functools import partial

from sluicegate.enforcement import dead_letters
from sluicegate.enforcement import delivery as lanes
from sluicegate.enforcement.delivery import Claim, Lane, RecentMessages
from sluicegate.enforcement.subscriptions import TAGS
from sluicegate.engine.decisions import EXPIRED, Buffer, Outcome, Refusal
from sluicegate.filters.message import Message
from sluicegate.protocols.mqtt.codec import LARGEST_PACKET, Code, Hangup, ProtocolError
from sluicegate.protocols.mqtt.context import (
    LONGEST_CACHED_TOPIC,
    MOST_CACHED_TOPICS,
    MOST_WAITING_BYTES,
    PAUSE_BYTES,
    Context,
    outgoing_properties,
)
from sluicegate.protocols.mqtt.copies import NOT_PASSED, Copies
from sluicegate.protocols.mqtt.flow import RETRY
from sluicegate.protocols.mqtt.outbox import Outbox, Waiting
from sluicegate.protocols.mqtt.packets import Ack, Publish, bare_ack, topic_name
from sluicegate.protocols.mqtt.properties import Property
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.resources.vocabulary import Action, Stage

_MOST_BACKLOG_ROUNDS = 100
_MOST_CACHED_CLAIMS = 8 * MOST_CACHED_TOPICS

_COPY = Refusal(Outcome.DISCARDED, "a second copy, for an overlapping subscription", routine=True)
_TOO_LARGE = Refusal(Outcome.DISCARDED, "the message is larger than the client's Maximum Packet Size")

_recent = RecentMessages()


class Outbound:
    __slots__ = (
        "_asking",
        "_awaits_suback",
        "_backlog_rounds",
        "_buffers",
        "_claims",
        "_context",
        "_copies",
        "_discarded",
        "_lanes",
        "_outbox",
        "_provisional",
        "subscriber",
    )
    subscriber: Subscriber  # set by the session, as each needs the other

    def __init__(self, context: Context) -> None:
        self._context = context
        self._outbox = Outbox(context.delivering)
        self._lanes: dict[bytes, Lane] = {}
        self._claims = 0  # in all those lanes
        self._buffers: dict[object, tuple[str, Buffer | None]] = {}
        self._copies = Copies()
        self._provisional: Waiting | None = None  # first in the outbox, while a copy at a higher QoS may follow
        self._asking = False  # a ping is under way for such an entry
        self._backlog_rounds = 0  # while positive, a resumed session's backlog is being gathered
        self._discarded = False  # in this round
        self._awaits_suback = False  # retained messages wait for the answer to the SUBSCRIBE that brought them
        context.down.largest = context.client_largest

    @property
    def is_idle(self) -> bool:
        return self._outbox.first is None

    @property
    def is_full(self) -> bool:
        context = self._context
        # Some answer from the broker is due, and can only be had by reading past more deliveries.
        pinged = self._backlog_rounds or self._provisional
        awaited = pinged or context.delivering.releasing or context.publishing.is_open or self.subscriber.is_busy
        # A client that does not read can wait for that answer, unless it is stuck in a write that waits for it too.
        reads_on = awaited and (context.publishing.backed_up or not context.client_congested)
        return self._outbox.unbounded_bytes > (MOST_WAITING_BYTES if reads_on else PAUSE_BYTES)

    def gather_backlog(self) -> None:
        """Hold deliveries until the broker has sent all that it kept, so that `maxMessages` can choose among them."""
        self._backlog_rounds = _MOST_BACKLOG_ROUNDS
        self._set_room()
        self._context.ping(self._backlog_round_ended)

    def forget_lanes(self) -> None:
        self._lanes.clear()
        self._buffers.clear()
        self._copies.forget()
        self._claims = 0
        self._context.down.plain.clear()

    def revise(self) -> None:
        """Judge what waits again, by the revision now in force."""
        self.forget_lanes()
        self._provisional = None
        for entry in self._outbox.drain():
            followers, entry.followers = entry.followers, None
            if entry.outgoing is None:
                self._outbox.add(entry)
            else:
                self.deliver(entry.received, entry.arrived)
            if followers:
                self._outbox.answer(bytes(followers))

    def abandon(self) -> None:
        """The connection has ended. What waited is unacknowledged, so the broker keeps it for a durable session."""
        self._context.down.counters.discarded += sum(1 for _ in self._outbox.drain())

    def acknowledged(self, packet: bytes) -> None:
        """Take the client's PUBACK, PUBREC or PUBCOMP."""
        self._context.delivering.acknowledged(Ack.parse(packet, self._context.client_v5), packet)
        self._set_room()

    def released(self, packet: bytes) -> None:
        """Take the broker's PUBREL."""
        context = self._context
        release = Ack.parse(packet, context.broker_v5)
        if context.delivering.released(release.id):
            context.to_client.append(context.for_client(release))
        self._set_room()

    def pump(self, budget: int) -> bool:
        """Send up to about `budget` bytes of what waits. True if it stopped only for that."""
        context, outbox = self._context, self._outbox
        if self._backlog_rounds and outbox.unbounded_bytes > MOST_WAITING_BYTES:
            self._backlog_rounds = 0
        if self._awaits_suback:
            self._awaits_suback = self.subscriber.is_busy and outbox.unbounded_bytes <= PAUSE_BYTES
        while (entry := outbox.first) and entry.outgoing and self._may_send(entry.outgoing[0] & 6) and budget > 0:
            publish = Publish.parse(entry.received, context.broker_v5)
            packet = self._aged(entry.outgoing, publish, context.host.now() - entry.arrived)
            context.delivering.waiting.pop(publish.id, None)
            if packet is None:
                outbox.remove(entry, self._stop(publish, EXPIRED))
            else:
                self._send(publish, packet)
                outbox.remove(entry)
                budget -= len(packet)
        self._set_room()
        return budget <= 0

    def _may_send(self, qos: int) -> bool:
        context = self._context
        held = context.client_congested or self._backlog_rounds or self._awaits_suback or self._provisional
        return not held and context.delivering.has_room_for(qos)

    def _set_room(self) -> None:
        context = self._context
        blocked = self._outbox.first or context.client_congested or self._backlog_rounds
        context.down.room = 0 if blocked else context.delivering.room

    def deliver(self, packet: bytes, arrived: float = 0.0) -> None:
        """Take the broker's PUBLISH; or judge again one that has waited since `arrived`."""
        context, outbox = self._context, self._outbox
        try:
            publish = Publish.parse(packet, context.broker_v5)
            lane = self._lanes.get(publish.topic) or self._find_lane(publish)
        except ProtocolError as error:
            # These are a publisher's doing. Ending the connection over one would end each later connection too.
            if error.code not in (Code.BAD_TOPIC_NAME, Code.QUOTA_EXCEEDED):
                raise
            self._drop(Publish.parse(packet, False), Refusal(Outcome.FAILED, error.reason))
            return
        message = _recent.message(lane, publish)
        judged = lanes.judge(context.guard, lane.claims_for(publish.properties.identifiers), message)
        overlapping = not context.client_v5 and (len(lane.claims) != 1 or self._provisional)
        if isinstance(judged, Refusal):
            if overlapping:
                self._copies.note(publish, None)
            if judged.dead_letter:
                self._bury(Waiting(packet, arrived, None), publish, message, judged)
            else:
                self._drop(publish, judged)
            return
        passed, takers = judged
        if overlapping and self._is_copy(publish, lane, takers[0]):
            self._drop(publish, _COPY)
            return
        unchanged = passed is message and context.client_v5 == context.broker_v5 and not self.subscriber.tagged
        outgoing = packet if unchanged else self._rewritten(publish, passed, passed is not message, takers)
        if publish.first & 1 and outbox.first is None:
            self._follow_suback()
        if len(outgoing) > context.client_largest:
            self._drop(publish, _TOO_LARGE)
        elif not arrived and outbox.first is None and self._may_send(publish.first & 6):
            if overlapping and self._copies.may_come_higher(publish, lane.claims):
                self._await_copies(Waiting(packet, context.host.now(), outgoing))
            else:
                self._send(publish, outgoing)
        elif publish.qos == 2 and not arrived and not context.delivering.begin_wait(publish):
            context.guard.refuse_message(Action.SUBSCRIBE, "", RETRY)
        else:
            self._hold(Waiting(packet, arrived or context.host.now(), outgoing), publish, takers[0])

    def _follow_suback(self) -> None:
        """A SUBSCRIBE that the broker gets in parts is answered after the last, but brings messages from the first."""
        guard, subscriber = self._context.guard, self.subscriber
        if subscriber.is_busy and subscriber.tagged:
            # Not under `maxMessages`, which would count them as waiting for a slow client.
            self._awaits_suback = guard.revision.buffering.first(guard.client) is None

    def _find_lane(self, publish: Publish) -> Lane:
        context, subscriber, raw_topic = self._context, self.subscriber, publish.topic
        if not raw_topic and Property.TOPIC_ALIAS in publish.properties:  # to acknowledge it would lose a good message
            raise ProtocolError("a delivery has an alias, though none were offered", Code.PROTOCOL_ERROR)
        lane = Lane(context.guard, subscriber.table, topic_name(raw_topic))
        if len(raw_topic) <= LONGEST_CACHED_TOPIC:
            if len(self._lanes) >= MOST_CACHED_TOPICS or self._claims >= _MOST_CACHED_CLAIMS:
                self.forget_lanes()
            self._claims += len(lane.claims)
            self._lanes[raw_topic] = lane
            comes_once = len(lane.claims) == 1 or not context.broker_v5
            if lane.is_plain and (not subscriber.tagged if context.client_v5 else comes_once):
                context.down.plain[raw_topic] = lane.route.hits
        return lane

    def _rewritten(self, publish: Publish, passed: Message, changed: bool, takers: list[Claim]) -> bytes:
        context, properties = self._context, publish.properties
        if context.client_v5:
            properties = outgoing_properties(takers[0].route, properties, passed.content, changed)
            if self.subscriber.tagged and properties.identifiers:
                # The client's own identifiers stand in for the tags.
                own = [claim.subscription.identifier for claim in takers if claim.subscription]
                own = own or [number for number in properties.identifiers if number not in TAGS]
                properties = properties.replace({Property.SUBSCRIPTION_ID: [number for number in own if number]})
        return Publish(publish.first, publish.topic, publish.id, properties, passed.content).encode(context.client_v5)

    def _is_copy(self, publish: Publish, lane: Lane, taker: Claim) -> bool:
        """Whether an MQTT 3 client has this message already. One that only waits gives way to a higher QoS."""
        before = self._copies.note(publish, taker)
        is_copy = publish.qos <= before
        if (entry := self._provisional) and not (is_copy and self._copies.may_come_higher(publish, lane.claims)):
            self._provisional = None
            if before != NOT_PASSED and not is_copy:
                lower = Publish.parse(entry.received, self._context.broker_v5)
                self._outbox.remove(entry, self._stop(lower, _COPY))
            self.pump(LARGEST_PACKET)
        return is_copy

    def _await_copies(self, entry: Waiting) -> None:
        """Keep a delivery until the next one, or the answer to a ping, shows whether a better copy follows."""
        self._provisional = entry
        self._wait(entry)
        if not self._asking:
            self._copies_ended(None)

    def _copies_ended(self, entry: Waiting | None) -> None:
        if self._provisional is entry:
            self._provisional = None
        self._asking = self._provisional is not None
        if self._asking:
            self._context.ping(partial(self._copies_ended, self._provisional))

    def _send(self, publish: Publish, packet: bytes) -> None:
        context = self._context
        context.to_client.append(packet)
        context.down.counters.forwarded += 1
        if publish.id:
            context.delivering.forwarded(publish.id)

    def _hold(self, entry: Waiting, publish: Publish, claim: Claim) -> None:
        context, outbox = self._context, self._outbox
        key = (claim.subscription, claim.route)
        if key not in self._buffers:
            if len(self._buffers) >= MOST_CACHED_TOPICS:
                self._buffers.clear()
            self._buffers[key] = lanes.buffer_of(context.guard, claim)
        name, buffer = self._buffers[key]
        if buffer is not None:
            entry.buffer = name
            while outbox.count(name) >= buffer.size and self._discard_if_expired(outbox.oldest(name)):
                pass
            if outbox.count(name) >= buffer.size:
                self._discarded = True
                full = buffer.overflow()
                if not buffer.keeps_newest:
                    self._drop(publish, full)
                    return
                oldest = outbox.oldest(name)
                outbox.remove(oldest, self._stop(Publish.parse(oldest.received, context.broker_v5), full))
        self._wait(entry)

    def _discard_if_expired(self, entry: Waiting) -> bool:
        """A dead message must not keep a fresh one out of a full buffer."""
        waited = self._context.host.now() - entry.arrived
        if waited < 1:
            return False
        publish = Publish.parse(entry.received, self._context.broker_v5)
        expired = self._aged(entry.received, publish, waited) is None
        if expired:
            self._outbox.remove(entry, self._stop(publish, EXPIRED))
        return expired

    def _wait(self, entry: Waiting) -> None:
        self._outbox.add(entry)
        self._context.down.room, self._context.unsettled = 0, True

    def _aged(self, outgoing: bytes, publish: Publish, waited: float) -> bytes | None:
        """The packet with the time that it waited taken off its expiry, or None if that is over."""
        if Property.MESSAGE_EXPIRY not in publish.properties or waited < 1:
            return outgoing
        left = publish.properties.number(Property.MESSAGE_EXPIRY, 0) - int(waited)
        if left <= 0:
            return None
        if not self._context.client_v5:
            return outgoing
        aged = Publish.parse(outgoing, True)
        aged.properties = aged.properties.replace({Property.MESSAGE_EXPIRY: left})
        return aged.encode(True)

    def _stop(self, publish: Publish, refusal: Refusal) -> bytes:
        """Account for a message that goes no further, and return its acknowledgement."""
        context = self._context
        topic = "" if refusal.routine else publish.topic.decode(errors="replace")
        context.guard.refuse_message(Action.SUBSCRIBE, topic, refusal)
        context.delivering.waiting.pop(publish.id, None)
        if refusal.disconnect:
            raise Hangup(Code.IMPLEMENTATION_SPECIFIC, refusal.reason)
        return bare_ack(context.delivering.stopped(publish), publish.id) if publish.id else b""

    def _drop(self, publish: Publish, refusal: Refusal) -> None:
        if ack := self._stop(publish, refusal):
            self._outbox.answer(ack)

    def _bury(self, entry: Waiting, publish: Publish, message: Message, refusal: Refusal) -> None:
        context, label = self._context, publish.properties.content_type
        assert refusal.dead_letter is not None
        copy = dead_letters.letter(refusal.dead_letter, message, label, refusal, Stage.DELIVER, context.guard.client)
        self._wait(entry)
        context.host.send_dead_letter(copy, context.then(self._buried, entry, publish, refusal))

    def _buried(self, entry: Waiting, publish: Publish, refusal: Refusal, trouble: str) -> None:
        outcome = dead_letters.outcome(refusal, trouble)
        self._outbox.remove(entry, self._stop(publish, outcome))

    def _backlog_round_ended(self) -> None:
        # Acknowledging discards lets a broker with a narrow window send more, so they call for another round.
        self._backlog_rounds = max(self._backlog_rounds - 1, 0) if self._discarded else 0
        self._discarded = False
        if self._backlog_rounds:
            self._context.ping(self._backlog_round_ended)
