"""Broker to client: each `basic.deliver` and `basic.get-ok` on the slow path, and those that wait for the client."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import cast

from sluicegate.dialects import routing
from sluicegate.dialects.base import Unsupported
from sluicegate.dialects.subscriptions import Subject
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import Entry
from sluicegate.enforcement.delivery import Deliver, Deliveries, DeliveryRoute
from sluicegate.enforcement.pending import Pending
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.protocols.amqp.acknowledgements import MOST_UNSETTLED
from sluicegate.protocols.amqp.channel import Channel, State
from sluicegate.protocols.amqp.codec import (
    EXPIRATION,
    REPLY_TO,
    Command,
    content_frames,
    decode_properties,
    encode_properties,
    method_frame,
)
from sluicegate.protocols.amqp.consumers import Consumer, Source
from sluicegate.protocols.amqp.context import Context
from sluicegate.protocols.amqp.methods import Method
from sluicegate.protocols.amqp.operations import envelope_of, milliseconds_to_live, text_of
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.resources.vocabulary import Action, Space

_DELIVER = Method.BASIC_DELIVER

Verdict = Deliver | Refusal | Asking | Pending[Refusal]


@dataclass(slots=True)
class Delivery:
    channel: Channel
    consumer: Consumer
    command: Command
    on_withheld: Callable[[], None] | None = None  # set for a `basic.get`, which never waits in the backlog
    on_answered: Callable[[Asking], None] | None = None  # likewise; a reload may have revoked it meanwhile

    @property
    def tag(self) -> int:
        tag: int = self.command.values[self.command.method is _DELIVER]
        return tag


class Outbound:
    """Each consumer is a lane of the backlog."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.deliveries: Deliveries[Delivery] = Deliveries(context.principal)
        self.backlog, self.routes = self.deliveries.backlog, self.deliveries.routes
        self.is_pending = False  # a verdict is awaited, and all else from the broker waits behind it
        self._pending_bytes = 0

    @property
    def waiting_bytes(self) -> int:
        """Of the messages that wait."""
        return self.backlog.bytes + self._pending_bytes

    def has_room(self, channel: Channel, consumer: Consumer) -> bool:
        if self._context.client.congested or len(channel.acks.unsettled) >= MOST_UNSETTLED:
            return False
        return not consumer.window or consumer.unsettled < consumer.window

    def deliver(self, channel: Channel, command: Command) -> None:
        if consumer := channel.consumers.get(command.values[0]):
            self.judge(Delivery(channel, consumer, command))
        else:
            # Whether it can be handed back is not known, so it stays as it is until the channel closes.
            channel.acks.reordered = True
            self._context.principal.undelivered(Action.RECEIVE, "")

    def judge(self, delivery: Delivery, waited: Entry[Delivery] | None = None, asking: Asking | None = None) -> None:
        consumer, command = delivery.consumer, delivery.command
        if not self._is_wanted(delivery):
            self.turn_away(delivery)
            return
        verdict: Verdict
        try:
            route = self._route(consumer, command)
            encoded = b"\0\0" if route.fast_path else command.properties  # what no filter reads cannot be at fault
            verdict = self.deliveries.judge(route, envelope_of(decode_properties(encoded), command.body), (), asking)
        except (Unsupported, ProtocolError) as error:
            refusal = denied(str(error)) if isinstance(error, Unsupported) else failed(error.reason, Cause.MALFORMED)
            verdict = self._context.principal.refuse_message(
                consumer.subscription.subject.action, consumer.queue, refusal
            )
        self.conclude(delivery, waited, verdict)

    def pump(self, budget: int) -> bool:
        """Send up to about `budget` bytes of what waits. True if it stopped only for that."""
        backlog = self.backlog
        for consumer in cast(list[Consumer], list(backlog.lanes)):
            while (entry := backlog.first(consumer)) and (delivery := entry.outgoing):
                if not (self._is_wanted(delivery) and self.has_room(delivery.channel, consumer)):
                    break
                if budget <= 0:
                    backlog.lanes[consumer] = backlog.lanes.pop(consumer)  # the others' turn comes first
                    return True
                budget -= entry.size
                self._release(entry, delivery)
        return False

    def judge_again(self, turn_ends: float) -> bool:
        """Go on with what `revise` has left. False if the turn ended first."""
        while not self.is_pending and (again := self.backlog.next_to_judge()):
            self.judge(again.received, again, again.asking)
            if perf_counter() > turn_ends:
                return False
        return True

    def revise(self) -> None:
        """Judge what waits again, by the revision now in force."""
        self.routes.clear()
        for consumer in list(self.backlog.lanes):
            for entry in self.backlog.drain(consumer):
                self.backlog.put_off(entry)

    def give_up(self, consumer: Consumer) -> None:
        """The consumer has ended. What waits for it goes back to its queue, or if it cannot, on to the client."""
        while (entry := self.backlog.first(consumer)) and (delivery := entry.outgoing):
            if self._is_wanted(delivery) and not consumer.broker_awaits:
                self._release(entry, delivery)
            else:
                self.backlog.remove(entry)
                self.turn_away(delivery)
        consumer.is_active = False

    def turn_away(self, delivery: Delivery) -> None:
        self._context.principal.undelivered(Action.RECEIVE, delivery.consumer.queue)
        if delivery.consumer.broker_awaits:
            delivery.channel.acks.unwanted.append(delivery.tag)
            self._context.owing.add(delivery.channel)

    def _is_wanted(self, delivery: Delivery) -> bool:
        return self._context.delivering and delivery.consumer.is_active and delivery.channel.state is State.OPEN

    def _route(self, consumer: Consumer, command: Command) -> DeliveryRoute:
        """On a private queue it depends on how the message came. The relay makes the same keys."""
        subscription = consumer.subscription
        if consumer.source is Source.SHARED:
            return self.routes.get(consumer) or self.deliveries.route_by_subscription(consumer, subscription, None)
        exchange, key = command.values[3:] if command.method is _DELIVER else command.values[2:4]
        cached = consumer, bytes((len(exchange), *exchange, len(key), *key))
        if route := self.routes.get(cached):
            return route
        if exchange:
            topic = routing.topic_of_key(text_of(key, "the routing key"))
            subject = Subject(topic, exchange=text_of(exchange, "the name of the exchange"))
        elif consumer.source is Source.PRIVATE_NAMED:
            subject = Subject(consumer.queue, space=Space.QUEUE)
        else:
            subject = subscription.subject
        return self.deliveries.route_by_subscription(cached, replace(subscription, subject=subject), subject.name)

    def conclude(self, delivery: Delivery, waited: Entry[Delivery] | None, verdict: Verdict) -> None:
        if isinstance(verdict, Deliver):
            self._pass(delivery, waited, verdict)
        elif isinstance(verdict, Asking):
            self.is_pending, self._pending_bytes = True, len(delivery.command.body)
            self._context.wait(verdict.pending, self._answered, delivery, waited)
        elif isinstance(verdict, Pending):
            self.is_pending, self._pending_bytes = True, len(delivery.command.body)
            self._context.wait(verdict, self._resume, delivery, waited)
        elif verdict.disconnect:
            raise Hangup(verdict)
        else:
            self._acknowledge(delivery)
            if delivery.on_withheld:
                delivery.on_withheld()

    def _resume(self, delivery: Delivery, waited: Entry[Delivery] | None, verdict: Refusal) -> None:
        self.is_pending, self._pending_bytes = False, 0
        self.conclude(delivery, waited, verdict)

    def _answered(self, delivery: Delivery, waited: Entry[Delivery] | None, asking: Asking) -> None:
        self.is_pending, self._pending_bytes = False, 0
        if delivery.on_answered:
            delivery.on_answered(asking)
        elif self.backlog.unjudged:  # after a reload, earlier ones may have to be judged first
            self.backlog.put_off(waited or self._entry(delivery), asking)
        else:
            self.judge(delivery, waited, asking)

    def _entry(self, delivery: Delivery) -> Entry[Delivery]:
        # A lifetime of zero means "only if it can be delivered at once", which the broker has done.
        command = delivery.command
        lifetime = milliseconds_to_live(decode_properties(command.properties))
        size = len(command.payload) + len(command.properties) + len(command.body)
        return self.backlog.entry(delivery, size, lifetime / 1000 if lifetime else None, delivery.consumer)

    def _pass(self, delivery: Delivery, waited: Entry[Delivery] | None, verdict: Deliver) -> None:
        channel, consumer, command, outgoing = delivery.channel, delivery.consumer, delivery.command, delivery
        if verdict.changed:
            outgoing = replace(delivery, command=replace(command, body=verdict.message.content))
        has_room = self.has_room(channel, consumer)
        if delivery.on_withheld or (has_room and not waited and consumer not in self.backlog.lanes):
            self._send(outgoing, command.properties, verdict.access)
            return
        channel.acks.reordered = True
        entry = waited or self._entry(delivery)
        for evicted in self.deliveries.hold(entry, outgoing, verdict, client_is_slow=not has_room):
            self._acknowledge(evicted.received)

    def _release(self, entry: Entry[Delivery], delivery: Delivery) -> None:
        properties = delivery.command.properties
        if not self.backlog.take(entry):
            self._acknowledge(delivery)
            return
        if entry.expires:
            left = b"%d" % max(self.backlog.seconds_left(entry) * 1000, 1)
            properties = encode_properties(decode_properties(properties) | {EXPIRATION: left})
        self._send(delivery, properties, entry.access)

    def _acknowledge(self, delivery: Delivery) -> None:
        if delivery.consumer.broker_awaits:
            delivery.channel.acks.owed.append(delivery.tag)
            self._context.owing.add(delivery.channel)

    def _send(self, delivery: Delivery, properties: bytes, access: Access | None) -> None:
        context, channel, command = self._context, delivery.channel, delivery.command
        if (tag := channel.acks.hand_over(delivery.consumer, delivery.tag)) == delivery.tag:
            method = command.unchanged()
        else:
            values = command.values.copy()
            values[command.method is _DELIVER] = tag
            method = method_frame(channel.number, command.method, *values)
        context.to_client += method, content_frames(channel.number, properties, command.body, context.frame_max)
        context.principal.delivered(access)
        if channel.acks.owed:
            context.owing.add(channel)
        if properties[0] << 8 & REPLY_TO:
            address = decode_properties(properties)[REPLY_TO].decode(errors="replace")
            if address.startswith(routing.REPLY_QUEUES):
                context.publisher.allow_reply(address)
