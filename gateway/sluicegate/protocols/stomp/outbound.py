"""Broker to client: each MESSAGE, and the windows of the client's consumers."""

import time
from typing import cast

from sluicegate.dialects.base import Destination, Reach
from sluicegate.dialects.stomp import Plan
from sluicegate.dialects.subscriptions import Subject
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import Entry
from sluicegate.enforcement.delivery import Deliver, Deliveries, DeliveryRoute
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Hits, Refusal, denied, failed
from sluicegate.filters.rules import NO_RULES
from sluicegate.protocols.context import ignore
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.session import BURST_BYTES
from sluicegate.protocols.stomp.acknowledgements import Acknowledgements, return_frame
from sluicegate.protocols.stomp.codec import Frame, Version, unescape
from sluicegate.protocols.stomp.consumers import MOST_UNACKNOWLEDGED, AckMode, Consumer, State
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.operations import envelope_of
from sluicegate.resources.vocabulary import Space

_OPEN, _AUTO = State.OPEN, AckMode.AUTO
_FROM_TOPIC = denied("the broker sent a topic's message to a queue's consumer")
_GARBLED = failed("the message was sent as text, but is not UTF-8")


class Outbound:
    """Each consumer is a lane of the backlog."""

    def __init__(self, context: Context, acks: Acknowledgements) -> None:
        self._context, self._acks = context, acks
        self._deliveries: Deliveries[Frame] = Deliveries(context.principal)
        self.backlog = self._deliveries.backlog
        self.at_broker: dict[str | None, Consumer] = {}  # by the id that the broker knows

    @property
    def is_full(self) -> bool:
        context = self._context
        if self.backlog.lanes and sum(len(each.run or ()) for each in self._backed_up()) > MOST_UNACKNOWLEDGED:
            return True
        return self.backlog.is_full(bool(context.receipts.due or context.holds) and not context.client.congested)

    def fast_path(self, broker_id: str, destination: str) -> tuple[Consumer, Hits] | None:
        """Where a message belongs, if that is known already and it could go to the client at once, unread."""
        route, consumer = self._deliveries.routes.get((broker_id, destination)), self.at_broker.get(broker_id)
        if not (route and route.fast_path and consumer and consumer.state is _OPEN and self._context.delivering):
            return None
        if consumer.id is not consumer.broker_id or consumer.plan.browse or consumer.run or self.backlog.unjudged:
            return None
        return (consumer, route.fast_path) if consumer not in self.backlog.lanes and self.has_room(consumer) else None

    def has_room(self, consumer: Consumer) -> bool:
        if self._context.client.congested or consumer.gathering:
            return False
        return consumer.mode is _AUTO or (
            len(consumer.unacknowledged) < consumer.window and self._acks.count < MOST_UNACKNOWLEDGED
        )

    def judge_waiting(self, turn_ends: float) -> bool:
        """Go on with what has waited for an async filter, or behind one. True if it stopped because its turn was up."""
        while entry := self.backlog.next_to_judge():
            self.deliver(entry.received, entry, in_turn=True)
            self.pump(BURST_BYTES)
            if time.perf_counter() > turn_ends:
                return True
        return False

    def deliver(self, frame: Frame, waited: Entry[Frame] | None = None, in_turn: bool = False) -> None:
        """Take the broker's MESSAGE; or judge again one that has waited."""
        context, headers = self._context, frame.headers
        consumer = self.at_broker.get(headers.get("subscription")) or self._implicit(frame)
        if consumer is None or consumer.state is not _OPEN or not context.delivering:
            self._turn_away(consumer, frame)
            return
        if consumer.awaits_acks and not ("ack" in headers and "message-id" in headers):
            raise ProtocolError("a MESSAGE cannot be acknowledged")
        if consumer.run is not None and not waited:
            consumer.run[headers["ack"]] = False
        if waited:
            waited.lane = consumer  # an implicit one is made anew unless something waits for it
        if self.backlog.unjudged and not in_turn:
            self._put_off(consumer, frame, waited)
            return
        if consumer.plan.browse and context.dialect.is_browse_end(headers, frame.body):
            entry = self._entry(consumer, frame)
            entry.outgoing = frame
            self.backlog.add(entry)
            return
        route = self._route(consumer, headers.get("destination", ""))
        strayed = consumer.plan.destination.space is Space.QUEUE and context.dialect.is_from_topic(headers)
        if unfit := _GARBLED if frame.is_garbled else _FROM_TOPIC if strayed else None:
            self._withhold(consumer, frame, context.principal.refuse_message(route.decision.action, route.name, unfit))
            return
        verdict = self._deliveries.judge(route, envelope_of(frame), asking=waited.asking if waited else None)
        if isinstance(verdict, Asking):
            self._put_off(consumer, frame, waited, verdict)
            context.wait(verdict.pending, ignore)
        elif isinstance(verdict, Pending):
            self._deliveries.defer(entry := waited or self._entry(consumer, frame))
            context.wait(verdict, self._concluded, consumer, entry)
        elif not isinstance(verdict, Deliver):
            self._withhold(consumer, frame, verdict)
        else:
            outgoing = frame.with_body(verdict.message.content) if verdict.changed else frame
            has_room = self.has_room(consumer)
            if has_room and not waited and consumer not in self.backlog.lanes:
                self._send(consumer, outgoing, verdict.access)
                return
            entry = waited or self._entry(consumer, frame)
            for evicted in self._deliveries.hold(entry, outgoing, verdict, client_is_slow=not has_room):
                self._acknowledge(consumer, evicted.received)

    def pump(self, budget: int) -> bool:
        """Send up to about `budget` bytes of what waits. True if it stopped only for that."""
        context, backlog = self._context, self.backlog
        for consumer in self._backed_up() if backlog.lanes and context.delivering else ():
            while (entry := backlog.first(consumer)) and (frame := entry.outgoing) and self.has_room(consumer):
                if budget <= 0:
                    backlog.lanes[consumer] = backlog.lanes.pop(consumer)  # the others' turn comes first
                    return True
                budget -= entry.size
                if not backlog.take(entry):
                    self._acknowledge(consumer, entry.received)
                elif not entry.name:  # the end of a browse
                    context.to_client.append(self._for_client(consumer, frame))
                elif entry.expires and (aged := context.dialect.expiry_headers(backlog.seconds_left(entry))):
                    self._send(consumer, Frame(frame.command, frame.headers | aged, frame.body), entry.access)
                else:
                    self._send(consumer, frame, entry.access)
        return False

    def revise(self) -> None:
        """Judge what waits again, by the revision now in force."""
        self._deliveries.routes.clear()
        for consumer in self._backed_up():
            for entry in self.backlog.drain(consumer):
                self.backlog.add(entry) if entry.outgoing is None else self.deliver(entry.received, entry)

    def give_up(self, consumer: Consumer) -> list[str]:
        """Let go of a consumer's messages, and return the ids of those that the broker still keeps for it."""
        self._deliveries.routes.clear()
        waiting = self.backlog.abandon(consumer)
        if not consumer.awaits_acks:
            return []
        if consumer.run is not None:
            return list(consumer.run)
        return [*self._acks.forget(consumer), *(entry.received.headers["ack"] for entry in waiting)]

    def _backed_up(self) -> list[Consumer]:
        return cast(list[Consumer], list(self.backlog.lanes))

    def _implicit(self, frame: Frame) -> Consumer | None:
        """The subscription that the broker made for replies to this connection, if the message is for one."""
        prefix, name = self._context.dialect.implicit_prefix, frame.headers.get("subscription", "")
        if prefix is None or not name.startswith(prefix):
            return None
        to = Destination(Space.QUEUE, unescape(name), Reach.OWN)
        subscription = Subscription(to.name, Subject(to.name, space=to.space, reach=to.reach), NO_RULES, ())
        known = next((consumer for consumer in self._backed_up() if consumer.broker_id == name), None)
        return known or Consumer(name, name, name, Plan(to, {}), subscription, state=_OPEN)

    def _turn_away(self, consumer: Consumer | None, frame: Frame) -> None:
        """The message stays unacknowledged, so the broker has it back when the subscription or connection ends."""
        context = self._context
        if not context.dialect.is_browse_end(frame.headers, frame.body):
            subject = consumer.subscription.subject if consumer else Subject()
            context.principal.undelivered(subject.action, subject.name)
        closing = consumer and consumer.state is State.CLOSING and consumer.awaits_acks
        if closing and context.dialect.needs_messages_returned and "ack" in frame.headers:
            context.to_broker.append(return_frame(frame.headers["ack"]))

    def _route(self, consumer: Consumer, written: str) -> DeliveryRoute:
        key, deliveries = (consumer.broker_id, written), self._deliveries
        if route := deliveries.routes.get(key):
            return route
        topic = self._context.dialect.delivered_topic(unescape(written))
        return deliveries.route_by_subscription(key, consumer.subscription, topic)

    def _entry(self, consumer: Consumer, frame: Frame) -> Entry[Frame]:
        size = 2 * (len(frame.raw) or len(frame.body) + sum(map(len, frame.headers.values())))  # raw and parsed
        lifetime = self._context.dialect.seconds_to_live(frame.headers, time.time())
        return self.backlog.entry(frame, size, lifetime, consumer)

    def _put_off(
        self, consumer: Consumer, frame: Frame, waited: Entry[Frame] | None, asking: Asking | None = None
    ) -> None:
        entry, subject = waited or self._entry(consumer, frame), consumer.subscription.subject
        entry.action, entry.name = subject.action, subject.name
        self.backlog.put_off(entry, asking)

    def _concluded(self, consumer: Consumer, entry: Entry[Frame], refusal: Refusal) -> None:
        if self.backlog.remove(entry) or refusal.disconnect:  # or else it has gone back to the broker meanwhile
            self._withhold(consumer, entry.received, refusal)

    def _withhold(self, consumer: Consumer, frame: Frame, refusal: Refusal) -> None:
        if refusal.disconnect:
            raise Hangup(refusal)
        self._acknowledge(consumer, frame)

    def _acknowledge(self, consumer: Consumer, frame: Frame) -> None:
        if consumer.awaits_acks:
            self._acks.acknowledge(consumer, frame.headers["ack"], was_sent=False)

    def _send(self, consumer: Consumer, frame: Frame, access: Access | None) -> None:
        context = self._context
        context.to_client.append(self._for_client(consumer, frame))
        context.principal.delivered(access)
        if address := frame.get("reply-to"):
            context.publisher.allow_reply(address)
        if consumer.awaits_acks and consumer.mode is _AUTO:
            self._acks.acknowledge(consumer, frame.headers["ack"], was_sent=True)
        elif consumer.awaits_acks:
            self._acks.expect(consumer, frame.headers["ack"], frame.headers["message-id"])

    def _for_client(self, consumer: Consumer, frame: Frame) -> bytes:
        """The frame as the client would have had it from the broker, under its own id and mode."""
        version, raw, auto = self._context.version, frame.raw, consumer.mode is _AUTO
        if raw and version is Version.V1_2 and consumer.id is consumer.broker_id:
            if auto is not consumer.awaits_acks:
                return raw
            if auto:
                return raw.replace(f"\nack:{frame.headers['ack']}\n".encode(), b"\n", 1)
        headers = dict(frame.headers)
        if consumer.id is None:
            del headers["subscription"]
        else:
            headers["subscription"] = consumer.id
        if auto or version is not Version.V1_2:
            headers.pop("ack", None)
        elif not consumer.awaits_acks:
            headers["ack"] = headers.get("message-id", "")
        return Frame(frame.command, headers, frame.body).for_client(version)
