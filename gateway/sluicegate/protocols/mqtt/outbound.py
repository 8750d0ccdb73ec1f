"""Broker to client: each PUBLISH, the client's window, and the order of acknowledgements behind messages that wait."""

import heapq
import math
from functools import partial
from time import perf_counter

from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import WAITING_OVERHEAD, Entry
from sluicegate.enforcement.delivery import Deliver, Deliveries, DeliveryRoute, Match
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.subscribing import is_bounded
from sluicegate.enforcement.subscriptions import TAGS
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.protocols.context import ignore
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.mqtt.codec import LARGEST_PACKET, Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.copies import NOT_PASSED, Copies
from sluicegate.protocols.mqtt.flow import RETRY
from sluicegate.protocols.mqtt.operations import envelope_of, is_publishers_fault, outgoing_properties, seconds_to_live
from sluicegate.protocols.mqtt.orphans import ORPHAN, Orphans
from sluicegate.protocols.mqtt.packets import Ack, Publish, bare_ack, topic_name
from sluicegate.protocols.mqtt.properties import LONGEST_CACHED_BLOCK, NO_PROPERTIES, Property
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.resources.vocabulary import Action

_MOST_BACKLOG_ROUNDS = 100

_COPY = Refusal(Outcome.DISCARDED, "a second copy, for an overlapping subscription", routine=True)
_TOO_LARGE = Refusal(Outcome.DISCARDED, "the message is larger than the client's Maximum Packet Size")


class Outbound:
    subscriber: Subscriber  # set by the session, as each needs the other

    def __init__(self, context: Context, orphans: Orphans | None) -> None:
        """`orphans` is given for a session that the broker has resumed."""
        self._context, self.orphans = context, orphans
        self._deliveries: Deliveries[bytes] = Deliveries(context.principal)
        self.backlog = self._deliveries.backlog
        self._owed: list[tuple[int, bytes]] = []  # a heap of acknowledgements, each behind the entries before it
        self._copies = Copies()
        self._provisional: Entry[bytes] | None = None  # first in the backlog, while a copy at a higher QoS may follow
        self._asking = False  # a ping is under way for such an entry
        self._backlog_rounds = 0  # while positive, a resumed session's backlog is being gathered
        self._awaits_suback = False  # retained messages wait for the answer to the SUBSCRIBE that brought them
        context.down.largest, context.down.routes = context.client_largest, self._deliveries.routes
        # Each new tag of a resumed session has to be looked at, and so has text that the broker does not vouch for.
        looks = orphans or context.principal.revision.dialect.relays_bad_text
        context.down.usual_properties = NO_PROPERTIES.encoded if looks else None

    @property
    def is_idle(self) -> bool:
        return not (self.backlog.lanes or self.backlog.unjudged)

    @property
    def awaits_verdict(self) -> bool:
        return self.backlog.pending > 0

    @property
    def waiting_bytes(self) -> int:
        return self.backlog.bytes + (self.orphans.held.bytes if self.orphans else 0)

    @property
    def is_full(self) -> bool:
        context = self._context
        # Some answer from the broker is due, and can only be had by reading past more deliveries.
        pinged = self._backlog_rounds or self._provisional
        awaited = pinged or context.delivering.releasing or context.publishing.is_open or self.subscriber.is_busy
        if self.orphans and self.orphans.held.is_full(answer_due=True):
            return True
        # A client that does not read can wait for that answer, unless it is stuck in a write that waits for it too.
        return self.backlog.is_full(bool(awaited) and (context.publishing.backed_up or not context.client.congested))

    def gather_backlog(self) -> None:
        """Hold deliveries until the broker has sent all that it kept, so that `maxMessages` can choose among them."""
        self._backlog_rounds = _MOST_BACKLOG_ROUNDS
        self._set_room()
        self._context.ping(partial(self._backlog_round_ended, 0))

    def forget_routes(self) -> None:
        self._deliveries.routes.clear()
        self._copies.forget()

    def subscriptions_changed(self) -> None:
        self.forget_routes()
        if self.orphans:
            self.orphans.subscriptions_changed()

    def revise(self) -> None:
        """Judge what waits again, by the revision now in force."""
        self.forget_routes()
        self._provisional = None
        for entry in self.backlog.drain():
            self.backlog.add(entry) if entry.outgoing is None else self.deliver(entry.received, entry)
        self._release_acks()

    def abandon(self) -> None:
        """The connection has ended. What waited is unacknowledged, so the broker keeps it for a durable session."""
        self.backlog.abandon()
        del self.subscriber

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
        backlog = self.backlog
        if self.orphans and self.orphans.is_due and not self.subscriber.is_busy:
            for orphan in self.orphans.release():
                self.deliver(orphan.received, orphan)
        if self._backlog_rounds and backlog.is_full(answer_due=True):
            self._backlog_rounds = 0
        if self._awaits_suback:
            self._awaits_suback = self.subscriber.is_busy and not backlog.is_full()
        self._release_acks()
        while (entry := backlog.first()) and entry.outgoing and self._may_send(entry.outgoing[0] & 6) and budget > 0:
            publish = Publish.parse(entry.received, False)
            if backlog.take(entry):
                self._context.delivering.waiting.pop(publish.id, None)
                self._send(publish, self._aged(entry, entry.outgoing), entry.access)
                budget -= len(entry.outgoing)
            else:
                self._acknowledge(publish, entry)
            self._release_acks()
        self._set_room()
        return budget <= 0

    def judge_waiting(self) -> bool:
        """Go on with what has waited for an async filter, or behind one. True if it stopped because its turn was up."""
        turn_ends = perf_counter() + TURN_SECONDS
        while entry := self.backlog.next_to_judge():
            self.deliver(entry.received, entry, in_turn=True)
            self.pump(LARGEST_PACKET)
            if perf_counter() > turn_ends:
                return True
        return False

    def deliver(self, packet: bytes, waited: Entry[bytes] | None = None, in_turn: bool = False) -> None:
        """Take the broker's PUBLISH; or judge again one that has waited."""
        context = self._context
        try:
            publish = Publish.parse(packet, context.broker_v5)
            route = self._deliveries.routes.get(publish.topic) or self._find_route(publish)
        except ProtocolError as error:
            if not is_publishers_fault(error):
                raise
            self._drop(Publish.parse(packet, False), error.refusal, waited)
            return
        if self.backlog.unjudged and not in_turn:
            self._put_off(packet, publish, route, waited)
            return
        if self.orphans and self._holds_orphan(self.orphans, packet, publish, route, waited):
            return
        if (
            context.down.usual_properties
            and not self.orphans
            and len(publish.properties.encoded) <= LONGEST_CACHED_BLOCK
        ):
            context.down.usual_properties = publish.properties.encoded
        asking = waited.asking if waited else None
        verdict = self._deliveries.judge(route, envelope_of(publish), publish.properties.identifiers, asking)
        if isinstance(verdict, Asking):
            self._put_off(packet, publish, route, waited, verdict)
            return
        overlapping = not context.client_v5 and (len(route.matches) != 1 or self._provisional)
        if not isinstance(verdict, Deliver):
            if overlapping:
                self._copies.note(publish, None)
            self._withhold(packet, publish, verdict, waited)
            return
        if overlapping and self._is_copy(publish, route, verdict.takers[0]):
            self._drop(publish, _COPY, waited)
            return
        unchanged = not verdict.changed and context.client_v5 == context.broker_v5 and not self._has_tags(publish)
        outgoing = packet if unchanged else self._rewritten(publish, verdict)
        is_next = not self.backlog.lanes
        if publish.first & 1 and is_next:
            self._follow_suback()
        if len(outgoing) > context.client_largest:
            self._drop(publish, _TOO_LARGE, waited)
        elif is_next and not waited and self._may_send(publish.first & 6):
            if overlapping and self._copies.may_come_higher(publish, route.matches):
                self._await_copies(self._hold(self._entry(packet, publish), outgoing, verdict))
            else:
                self._send(publish, outgoing, verdict.access)
        elif publish.qos == 2 and not waited and not context.delivering.begin_wait(publish):
            context.principal.refuse_message(Action.SUBSCRIBE, "", RETRY)
        else:
            self._hold(waited or self._entry(packet, publish), outgoing, verdict)

    def _may_send(self, qos: int) -> bool:
        context = self._context
        held = context.client.congested or self._backlog_rounds or self._awaits_suback or self._provisional
        return not held and context.delivering.has_room_for(qos)

    def _set_room(self) -> None:
        context = self._context
        blocked = self.backlog.lanes or self.backlog.unjudged or context.client.congested or self._backlog_rounds
        context.down.room = 0 if blocked else context.delivering.room

    def _follow_suback(self) -> None:
        """A SUBSCRIBE that the broker gets in parts is answered after the last, but brings messages from the first."""
        if self.subscriber.is_busy and self.subscriber.tagged:
            # Not under `maxMessages`, which would count them as waiting for a slow client.
            self._awaits_suback = not is_bounded(self._context.principal)

    def _find_route(self, publish: Publish) -> DeliveryRoute:
        context, subscriber = self._context, self.subscriber
        if not publish.topic and Property.TOPIC_ALIAS in publish.properties:  # to acknowledge it would lose a message
            raise ProtocolError("a delivery has an alias, though none were offered", Code.PROTOCOL_ERROR)
        route = self._deliveries.route_by_topic(publish.topic, topic_name(publish.topic), subscriber.table)
        # The gateway's tags must be taken out for an MQTT 5 client, and copies for an older one.
        if subscriber.tagged if context.client_v5 else context.broker_v5 and len(route.matches) != 1:
            route.fast_path = route.quick_path = None
        if self.orphans and (self.orphans.held.lanes or not (self.orphans.has_record or route.matches)):
            route.fast_path = route.quick_path = None
        return route

    def _has_tags(self, publish: Publish) -> bool:
        identifiers = publish.properties.identifiers
        return bool(identifiers) and (self.subscriber.tagged or (bool(self.orphans) and max(identifiers) in TAGS))

    def _holds_orphan(
        self, orphans: Orphans, packet: bytes, publish: Publish, route: DeliveryRoute, waited: Entry[bytes] | None
    ) -> bool:
        """While orphans may be about to be claimed, every later message waits behind them."""
        if route.is_orphan(publish.properties.identifiers, orphans.has_record):
            orphans.note()
            if orphans.given_up or not publish.qos:
                self._drop(publish, ORPHAN, waited)
                return True
        elif not (orphans.is_due and orphans.held.lanes):
            if self.subscriber.tagged or not self._has_tags(publish):
                self._context.down.usual_properties = publish.properties.encoded
            return False
        orphans.held.add(waited or self._entry(packet, publish))
        return True

    def _rewritten(self, publish: Publish, verdict: Deliver) -> bytes:
        context, properties, content = self._context, publish.properties, verdict.message.content
        if context.client_v5:
            properties = outgoing_properties(properties, content if verdict.changed else None)
            if self._has_tags(publish):
                # The client's own identifiers stand in for the tags.
                own = [match.subscription.identifier for match in verdict.takers if match.subscription]
                own = own or [number for number in properties.identifiers if number not in TAGS]
                properties = properties.replace({Property.SUBSCRIPTION_ID: [number for number in own if number]})
        return Publish(publish.first, publish.topic, publish.id, properties, content).encode(context.client_v5)

    def _send(self, publish: Publish, packet: bytes, access: Access | None) -> None:
        context = self._context
        context.to_client.append(packet)
        context.principal.delivered(access)
        if publish.id:
            context.delivering.forwarded(publish.id)

    # Copies for overlapping subscriptions

    def _is_copy(self, publish: Publish, route: DeliveryRoute, taker: Match) -> bool:
        """Whether an MQTT 3 client has this message already. One that only waits gives way to a higher QoS."""
        before = self._copies.note(publish, taker)
        is_copy = publish.qos <= before
        if (entry := self._provisional) and not (is_copy and self._copies.may_come_higher(publish, route.matches)):
            self._provisional = None
            if before != NOT_PASSED and not is_copy and self.backlog.remove(entry):
                self._drop(Publish.parse(entry.received, False), _COPY, entry)
            self.pump(LARGEST_PACKET)
        return is_copy

    def _await_copies(self, entry: Entry[bytes]) -> None:
        """Keep a delivery until the next one, or the answer to a ping, shows whether a better copy follows."""
        self._provisional = entry
        if not self._asking:
            self._copies_ended(None)

    def _copies_ended(self, entry: Entry[bytes] | None) -> None:
        if self._provisional is entry:
            self._provisional = None
        self._asking = self._provisional is not None
        if self._asking:
            self._context.ping(partial(self._copies_ended, self._provisional))

    # Messages that wait

    def _entry(self, packet: bytes, publish: Publish) -> Entry[bytes]:
        self._context.down.room, self._context.unsettled = 0, True
        return self.backlog.entry(packet, len(packet), seconds_to_live(publish.properties))

    def _put_off(
        self,
        packet: bytes,
        publish: Publish,
        route: DeliveryRoute,
        waited: Entry[bytes] | None,
        asking: Asking | None = None,
    ) -> None:
        context = self._context
        if publish.qos == 2 and not waited and not context.delivering.begin_wait(publish):
            context.principal.refuse_message(Action.SUBSCRIBE, "", RETRY)
            return
        entry = waited or self._entry(packet, publish)
        entry.name = route.name
        self.backlog.put_off(entry, asking)
        if asking:
            context.wait(asking.pending, ignore)

    def _hold(self, entry: Entry[bytes], outgoing: bytes, verdict: Deliver) -> Entry[bytes]:
        entry.size = len(entry.received) + WAITING_OVERHEAD + (0 if outgoing is entry.received else len(outgoing))
        for evicted in self._deliveries.hold(entry, outgoing, verdict, client_is_slow=not self._may_send(1)):
            self._acknowledge(Publish.parse(evicted.received, False), evicted)
        return entry

    def _aged(self, entry: Entry[bytes], outgoing: bytes) -> bytes:
        """The packet with the time that it waited taken off its expiry."""
        if entry.expires is None or not self._context.client_v5:
            return outgoing
        aged, left = Publish.parse(outgoing, True), math.ceil(self.backlog.seconds_left(entry))
        aged.properties = outgoing_properties(aged.properties, None, max(left, 1))
        return aged.encode(True)

    def _backlog_round_ended(self, discards: int) -> None:
        # Acknowledging discards lets a broker with a narrow window send more, so they call for another round.
        self._backlog_rounds = max(self._backlog_rounds - 1, 0) if self.backlog.discards > discards else 0
        if self._backlog_rounds:
            self._context.ping(partial(self._backlog_round_ended, self.backlog.discards))

    # Messages that go no further

    def _withhold(
        self, packet: bytes, publish: Publish, verdict: Refusal | Pending[Refusal], waited: Entry[bytes] | None
    ) -> None:
        if isinstance(verdict, Pending):
            entry = waited or self._entry(packet, publish)
            self._deliveries.defer(entry)
            self._context.wait(verdict, self._concluded, entry)
        elif verdict.disconnect:
            raise Hangup(verdict, Code.IMPLEMENTATION_SPECIFIC)
        else:
            self._acknowledge(publish, waited)

    def _concluded(self, entry: Entry[bytes], refusal: Refusal) -> None:
        self.backlog.remove(entry)
        self._withhold(entry.received, Publish.parse(entry.received, False), refusal, entry)

    def _drop(self, publish: Publish, refusal: Refusal, waited: Entry[bytes] | None) -> None:
        """Stop a message for a reason that only MQTT has."""
        self._context.principal.refuse_message(Action.SUBSCRIBE, publish.topic.decode(errors="replace"), refusal)
        self._acknowledge(publish, waited)

    def _acknowledge(self, publish: Publish, waited: Entry[bytes] | None) -> None:
        flow = self._context.delivering
        flow.waiting.pop(publish.id, None)
        if not publish.id:
            return
        ack = bare_ack(flow.stopped(publish), publish.id)
        if waited or not self.is_idle:
            heapq.heappush(self._owed, (waited.number if waited else self.backlog.next_number(), ack))
        else:
            flow.answer(ack)

    def _release_acks(self) -> None:
        owed, unjudged = self._owed, self.backlog.unjudged
        while owed and ((first := self.backlog.first()) is None or owed[0][0] < first.number):
            if unjudged and unjudged[0][0] < owed[0][0]:
                break
            self._context.delivering.answer(heapq.heappop(owed)[1])
