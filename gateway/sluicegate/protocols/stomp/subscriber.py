"""Opening and closing consumers at the broker: when the client asks, and when a reload takes or returns a grant.

While a change is under way the client's next frames wait, so that none meets a consumer half closed.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from secrets import token_hex

from sluicegate.dialects.stomp import Headers, whole_number
from sluicegate.enforcement import subscribing
from sluicegate.engine.decisions import Refusal
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.session import WINDOW_SLACK
from sluicegate.protocols.stomp.acknowledgements import Acknowledgements, return_frame
from sluicegate.protocols.stomp.codec import Frame, Version, escape_all, normal
from sluicegate.protocols.stomp.consumers import MOST_UNACKNOWLEDGED, AckMode, Consumer, State, consumer_of
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.outbound import Outbound
from sluicegate.protocols.stomp.stored import StoredConsumers
from sluicegate.resources.vocabulary import Action, Space

MOST_SUBSCRIPTIONS = 1000  # on one connection
MOST_RULES = 256  # likewise
_BACKLOG_ROUND_SECONDS = 0.2
_MOST_BACKLOG_ROUNDS = 50
_MOST_REMEMBERED_IDS = 64

_Then = Callable[[], None] | None


class Subscriber:
    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, StoredConsumers(context)
        self.table: dict[str, Consumer] = {}  # by the client's id, if it gave one
        self.acks = Acknowledgements(context, self.table)
        self.outbound = Outbound(context, self.acks)
        self.acknowledges_for_client = False  # it has had an `ack:auto` consumer whose messages the broker keeps
        self._first: Consumer | None = None  # of those whose messages the broker has kept for this connection
        self._used_ids: set[str] = set()
        self._too_narrow: list[Consumer] = []  # for a `maxMessages` that came after them

    # What the client asks

    def subscribe(self, frame: Frame) -> None:
        context = self._context
        consumer = consumer_of(context, frame)
        if consumer.broker_id in self.table:
            raise ProtocolError("the id is that of another subscription")
        if len(self.table) >= MOST_SUBSCRIPTIONS:
            raise ProtocolError(f"a connection may have at most {MOST_SUBSCRIPTIONS} subscriptions")
        rules = len(consumer.subscription.rules.steps)
        if rules and rules + sum(len(each.subscription.rules.steps) for each in self.table.values()) > MOST_RULES:
            raise ProtocolError(f"a connection may have at most {MOST_RULES} rules")
        if pending := subscribing.check_creation(context.principal, consumer.subscription):
            context.wait(pending, context.hold(self._add, frame), consumer)
        else:
            self._add(frame, consumer, None)

    def unsubscribe(self, frame: Frame) -> None:
        context, dialect, headers = self._context, self._context.dialect, frame.plain_headers()
        consumer, own = self._named(frame), dialect.own_subscription_named(headers)
        if consumer is None and own is None:
            raise ProtocolError("UNSUBSCRIBE names no subscription of this connection")
        deletion = own[1] if own else None
        if own:
            self._stored.forget_named(own[0])
        elif consumer and consumer.plan.shared and dialect.asks_deletion(headers):
            if refusal := context.principal.permit(Action.CONTROL, Space.SUBSCRIPTION, consumer.plan.name):
                raise Hangup(refusal)
            if consumer.state is not State.OPEN:
                raise Hangup("a member that has lost its grant cannot delete the subscription")
            deletion = consumer.plan.deletion
        self._end(consumer, deletion, partial(context.receipts.answer, frame))

    # What the session asks

    def revise(self) -> None:
        self._too_narrow = []
        for consumer in list(self.table.values()):
            self._follow(consumer)
        self.outbound.revise()
        self.widen(gather=False)

    def widen(self, gather: bool = True) -> None:
        """A broker's window is fixed at SUBSCRIBE, so subscribe again, at a time when that gives no message back."""
        narrow, self._too_narrow = self._too_narrow, []
        for consumer in narrow:
            if consumer.unacknowledged or self.acks.is_in_transaction(consumer) or self.outbound.backlog.pending:
                self._too_narrow.append(consumer)
            elif consumer.state is State.OPEN and self._context.delivering:
                self._close(consumer, None, partial(self._follow, consumer, gather))

    def end_share(self, name: str) -> None:
        """End a shared subscription for good, and then the connection, as STOMP has no other way to say so."""
        members = [each for each in self.table.values() if each.plan.shared and each.plan.name == name]
        members = [each for each in members if each.state is State.OPEN]

        def tell() -> None:
            raise Hangup(f"the shared subscription {name} has been ended")

        for member in members:
            self._end(member, member.plan.deletion, tell if member is members[-1] else None)

    def leave(self) -> None:
        """The connection has ended, and with it the broker takes back whatever is unacknowledged."""
        for consumer in self.table.values():
            self.outbound.give_up(consumer)
            self._stored.leave(consumer)

    def _add(self, frame: Frame, consumer: Consumer, refusal: Refusal | None) -> None:
        principal, subject = self._context.principal, consumer.subscription.subject
        if refusal:
            raise Hangup(refusal)
        if denial := subscribing.revocation(principal, subject):  # by a reload, while the store was being asked
            raise Hangup(principal.refuse(subject.action, subject.name, denial))
        if not self._context.ending:
            self.table[consumer.broker_id] = consumer
            self.acks.forgives |= consumer.plan.browse
            self._open(consumer, frame, consumer.plan.durable)

    def _named(self, frame: Frame) -> Consumer | None:
        if self._context.version is not Version.V1_0 or "id" in frame.headers:
            return self.table.get(normal(frame.require("id")))
        written = normal(frame.require("destination"))
        return next((found for found in self.table.values() if found.destination == written), None)

    def _follow(self, consumer: Consumer, gather: bool | None = None) -> None:
        principal, subject = self._context.principal, consumer.subscription.subject
        denial = subscribing.revocation(principal, subject)
        is_wanted = self.table.get(consumer.id or consumer.broker_id) is consumer
        if consumer.state is State.OPEN and denial:
            refusal = subscribing.report_revocation(principal, subject, subject.name, denial)
            if self.acks.is_in_transaction(consumer):
                raise Hangup(refusal)  # only ending the connection undoes what the transaction has acknowledged
            self._close(consumer, None, partial(self._follow, consumer))
        elif consumer.state is State.OPEN:
            if consumer.plan.resumable and not consumer.is_wide and subscribing.is_bounded(principal, subject):
                self._too_narrow.append(consumer)
        elif consumer.state is State.CLOSED and not denial and self._context.delivering and is_wanted:
            self._open(consumer, None, consumer.plan.durable if gather is None else gather)

    # Opening

    def _open(self, consumer: Consumer, request: Frame | None, gather: bool) -> None:
        context, plan = self._context, consumer.plan
        if consumer.id and (consumer.id in self._used_ids or len(self._used_ids) >= _MOST_REMEMBERED_IDS):
            consumer.broker_id = f"sluicegate-{token_hex(8)}"  # so that it gets no late message of the last one
        mode = AckMode.INDIVIDUAL if consumer.awaits_acks else AckMode.AUTO
        consumer.run, consumer.stand_in, consumer.most_settled = None, None, 0
        if self._can_settle_together(consumer):
            mode, consumer.run = AckMode.CLIENT, OrderedDict()
        headers = escape_all(plan.headers) | {"id": consumer.broker_id, "ack": mode.value} | self._set_window(consumer)
        consumer.state, consumer.gathering = State.OPEN, gather and consumer.is_wide
        self.outbound.at_broker[consumer.broker_id] = consumer
        if consumer.awaits_acks and consumer.mode is AckMode.AUTO and context.client.transport:
            self.acknowledges_for_client = True
            context.client.transport.write_through()
        if plan.durable or plan.shared or consumer.gathering:
            context.holds += 1
            context.receipts.ask("SUBSCRIBE", headers, partial(self._opened, consumer, request))
        else:
            receipt = request.headers.get("receipt") if request else None
            context.forward(Frame("SUBSCRIBE", headers if receipt is None else headers | {"receipt": receipt}))
        if consumer.awaits_acks:
            first = self._first = self._first or consumer
            is_running = first.run is not None and first.state is State.OPEN
            if context.dialect.settles_by_connection and is_running and first is not consumer:
                self.acks.end_run(first, consumer)

    def _can_settle_together(self, consumer: Consumer) -> bool:
        """Not where messages are likely to be dropped, as their ACKs would have to wait for a slow client."""
        principal, dialect, subject = self._context.principal, self._context.dialect, consumer.subscription.subject
        # Any earlier consumer may have left messages with the connection, which have to go back when that ends.
        if not (dialect.settles_by_subscription or (dialect.settles_by_connection and self._first is None)):
            return False
        if not (consumer.mode is AckMode.AUTO and consumer.plan.resumable and subject.space is Space.QUEUE):
            return False
        return bool(subscribing.decide(principal, subject).fast_path) and not subscribing.is_bounded(principal, subject)

    def _set_window(self, consumer: Consumer) -> Headers:
        """`maxMessages` can bound only what the broker hands over, so the client's window may be kept here instead."""
        dialect, subject = self._context.dialect, consumer.subscription.subject
        asked = whole_number(consumer.plan.headers.get(dialect.window_header))
        asked = None if dialect.window_in_bytes else asked
        consumer.is_wide = consumer.awaits_acks and subscribing.is_bounded(self._context.principal, subject)
        consumer.window = MOST_UNACKNOWLEDGED
        if consumer.is_wide:
            consumer.window = asked or MOST_UNACKNOWLEDGED
            return {dialect.window_header: dialect.widest_window}
        # Slack for a consumer that competes would take work away from the others.
        if consumer.awaits_acks and asked and asked < WINDOW_SLACK and not subject.competes:
            consumer.window = asked
            return {dialect.window_header: str(asked + WINDOW_SLACK)}
        return {}

    def _opened(self, consumer: Consumer, request: Frame | None) -> None:
        self._stored.save(consumer)
        self._gather(consumer, request, _MOST_BACKLOG_ROUNDS, -1)

    def _gather(self, consumer: Consumer, request: Frame | None, rounds: int, seen: int) -> None:
        """No broker says where a backlog ends, so it is taken to have ended when a round brings no discard."""
        context, discards = self._context, self.outbound.backlog.discards
        if consumer.gathering and rounds and discards != seen:
            again = partial(self._gather, consumer, request, rounds - 1, discards)
            context.host.later(_BACKLOG_ROUND_SECONDS, context.then(context.receipts.round_trip, again))
            return
        consumer.gathering = False
        context.holds -= 1
        if request:
            context.receipts.answer(request)

    # Closing

    def _end(self, consumer: Consumer | None, deletion: Headers | None, then: _Then) -> None:
        if consumer:
            del self.table[consumer.id or consumer.broker_id]
        if consumer and consumer.state is State.OPEN:
            self._close(consumer, deletion, then)
        elif consumer is None and deletion:
            self._context.holds += 1
            headers = {"id": self._stored.owner} | escape_all(deletion)
            self._context.receipts.ask("UNSUBSCRIBE", headers, partial(self._closed, None, then))
        elif then:
            then()

    def _close(self, consumer: Consumer, deletion: Headers | None, then: _Then) -> None:
        context, dialect, named = self._context, self._context.dialect, {"id": consumer.broker_id}
        if (first := self._first) and first.stand_in is consumer and first.state is State.OPEN:
            self._close(first, None, partial(self._follow, first))  # it comes back in a mode that needs no stand-in
        ask, deleting = context.receipts.ask, named | escape_all(deletion or {})
        context.holds += 1
        self.acks.release_written()  # the broker takes none once the subscription has ended
        self._stored.leave(consumer, for_good=bool(deletion) and deletion == consumer.plan.deletion)
        consumer.state = State.CLOSING
        kept, closed = self.outbound.give_up(consumer), partial(self._closed, consumer, then)
        if dialect.needs_messages_returned and consumer.awaits_acks:
            # RabbitMQ takes a NACK only under the id of a living subscription, and would hand the message straight
            # back to this one. So the id moves to a topic that nobody writes to, until all messages have gone back.
            nowhere = dialect.write(Space.TOPIC, f"sluicegate/nowhere/{token_hex(16)}")
            parking = named | {"destination": nowhere, "ack": AckMode.INDIVIDUAL.value, "exclusive": "true"}
            context.to_broker.append(Frame("UNSUBSCRIBE", deleting).for_broker())
            ask("SUBSCRIBE", parking, partial(context.receipts.round_trip, partial(ask, "UNSUBSCRIBE", named, closed)))
            context.to_broker.extend(map(return_frame, kept))
        elif deletion:  # ActiveMQ deletes only a subscription that is not in use
            ask("UNSUBSCRIBE", named, partial(ask, "UNSUBSCRIBE", deleting, closed))
        else:
            ask("UNSUBSCRIBE", named, partial(context.receipts.round_trip, closed))

    def _closed(self, consumer: Consumer | None, then: _Then) -> None:
        context = self._context
        context.holds -= 1
        if consumer:
            consumer.state = State.CLOSED
            del self.outbound.at_broker[consumer.broker_id]
            if context.dialect.delivers_late and consumer.id and len(self._used_ids) < _MOST_REMEMBERED_IDS:
                self._used_ids.add(consumer.id)
        if then:
            then()
