"""Opening and closing subscriptions at the broker: when the client asks, and when a reload takes or returns a grant.

While a change is under way the client's next frames wait, so that none meets a subscription half closed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from secrets import token_hex

from sluicegate.dialects.stomp import whole_number
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import RESERVED_ID_PREFIX
from sluicegate.protocols.stomp.acknowledgements import Acknowledgements, return_frame
from sluicegate.protocols.stomp.codec import Frame, Hangup, ProtocolError, Version, normal
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.deliveries import Deliveries
from sluicegate.protocols.stomp.subscriptions import MOST_UNACKNOWLEDGED, AckMode, State, Subscription, judge
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.state.records import SessionRecord, StoredSubscription, StoreFailure

MOST_SUBSCRIPTIONS = 1000  # on one connection
MOST_RULES = 256  # likewise
_BACKLOG_ROUND_SECONDS = 0.2
_MOST_BACKLOG_ROUNDS = 50
_MOST_REMEMBERED_IDS = 64


class Subscriber:
    __slots__ = ("_context", "_owner", "_used_ids", "acks", "deliveries", "table")

    def __init__(self, context: Context) -> None:
        self._context = context
        self.table: dict[str, Subscription] = {}  # by the client's id, if it gave one
        self.acks = Acknowledgements(context, self.table)
        self.deliveries = Deliveries(context, self.acks)
        self._owner = token_hex(8)  # names this connection in the store
        self._used_ids: set[str] = set()

    # What the client asks

    def subscribe(self, frame: Frame, held: bool | StoreFailure | None = None) -> None:
        """`held` says, once the store has been asked, whether a shared subscription exists already."""
        context, guard = self._context, self._context.guard
        subscription = judge(context, frame)
        if subscription.broker_id in self.table:
            raise ProtocolError("the id is that of another subscription")
        if len(self.table) >= MOST_SUBSCRIPTIONS:
            raise ProtocolError(f"a connection may have at most {MOST_SUBSCRIPTIONS} subscriptions")
        if (
            subscription.rules.steps
            and sum(len(s.rules.steps) for s in (subscription, *self.table.values())) > MOST_RULES
        ):
            raise ProtocolError(f"a connection may have at most {MOST_RULES} rules")
        share = subscription.share
        if share and held is not True and isinstance(guard.grant(Action.CONTROL, Space.SUBSCRIPTION, share), Refusal):
            if held is None:
                context.holds += 1
                context.host.sessions.is_held(_subject(subscription), context.then(self._creation_known, frame))
                return
            if refusal := guard.permit(Action.CONTROL, Space.SUBSCRIPTION, share):
                doubt = f"the state cannot be read ({held.reason})" if held else "it does not exist yet"
                raise context.refusal(
                    Action.CONTROL, share, replace(refusal, reason=f"{doubt}, and {refusal.reason}"), frame
                )
        self.table[subscription.broker_id] = subscription
        self.acks.forgives |= subscription.plan.browse
        subscription.follow(guard)
        self._open(subscription, frame)

    def unsubscribe(self, frame: Frame) -> None:
        context, flavor = self._context, self._context.flavor
        subscription, own = self._named(frame), flavor.own_subscription_named(frame.headers)
        if subscription is None and own is None:
            raise ProtocolError("UNSUBSCRIBE names no subscription of this connection")
        deletion = own[1] if own else None
        if own:
            context.host.sessions.forget(self._own_key(own[0]))
        elif subscription and subscription.share and flavor.asks_deletion(frame.headers):
            if refusal := context.guard.permit(Action.CONTROL, Space.SUBSCRIPTION, subscription.share):
                raise context.refusal(Action.CONTROL, subscription.share, refusal, frame)
            if subscription.state is not State.OPEN:
                raise Hangup("a member that has lost its grant cannot delete the subscription")
            deletion = subscription.plan.deletion
        self._end(subscription, deletion, partial(context.receipts.answer, frame))

    # What the session asks

    def revise(self) -> None:
        for subscription in list(self.table.values()):
            self._follow(subscription)
        self.deliveries.revise()

    def end_share(self, name: str) -> None:
        """End a shared subscription for good, and then the connection, as STOMP has no other way to say so."""
        members = [member for member in self.table.values() if member.share == name and member.state is State.OPEN]

        def tell() -> None:
            raise Hangup(f"the shared subscription {name} has been ended")

        for member in members:
            self._end(member, member.plan.deletion, tell if member is members[-1] else None)

    def leave(self) -> None:
        """The connection has ended, and with it the broker takes back whatever is unacknowledged."""
        for subscription in self.table.values():
            self.deliveries.give_up(subscription)
            self._mark_absent(subscription)

    def _creation_known(self, frame: Frame, held: bool | StoreFailure) -> None:
        self._context.holds -= 1
        if not self._context.ending:
            self.subscribe(frame, held)  # judged afresh, as a reload may have come in between

    def _named(self, frame: Frame) -> Subscription | None:
        if self._context.version is not Version.V1_0 or "id" in frame.headers:
            return self.table.get(normal(frame.require("id")))
        written = normal(frame.require("destination"))
        return next((found for found in self.table.values() if found.destination == written), None)

    def _follow(self, subscription: Subscription) -> None:
        context = self._context
        denial = subscription.follow(context.guard)
        if denial and subscription.state is State.OPEN:
            refusal = replace(denial, reason=f"unsubscribed at the broker: {denial.reason}")
            hangup = context.refusal(subscription.action, subscription.plan.destination.name, refusal)
            if self.acks.is_in_transaction(subscription):
                raise hangup  # only ending the connection undoes what the transaction has acknowledged
            self._close(subscription, None, partial(self._follow, subscription))
        elif not denial and subscription.state is State.CLOSED and context.delivering and self._is_wanted(subscription):
            self._open(subscription, None)

    def _is_wanted(self, subscription: Subscription) -> bool:
        return self.table.get(subscription.id or subscription.broker_id) is subscription

    # Opening

    def _open(self, subscription: Subscription, request: Frame | None) -> None:
        context, flavor, plan = self._context, self._context.flavor, subscription.plan
        if subscription.id and (subscription.id in self._used_ids or len(self._used_ids) >= _MOST_REMEMBERED_IDS):
            subscription.broker_id = f"sluicegate-{token_hex(8)}"  # so that it gets no late message of the last one
        mode = AckMode.INDIVIDUAL if subscription.awaits_acks else AckMode.AUTO
        headers = plan.headers | {"id": subscription.broker_id, "ack": mode.value}
        subscription.window = MOST_UNACKNOWLEDGED
        if subscription.buffer and subscription.awaits_acks:
            # `maxMessages` can bound only what the broker hands over, so the client's window is kept here instead.
            subscription.window = whole_number(headers.get(flavor.window_header)) or MOST_UNACKNOWLEDGED
            headers[flavor.window_header] = flavor.widest_window
        subscription.state = State.OPEN
        self.deliveries.at_broker[subscription.broker_id] = subscription
        if plan.durable or plan.shared:
            context.holds += 1
            subscription.gathering = plan.durable and subscription.buffer is not None
            context.receipts.ask("SUBSCRIBE", headers, partial(self._opened, subscription, request))
        else:
            receipt = request.headers.get("receipt") if request else None
            context.forward(Frame("SUBSCRIBE", headers if receipt is None else headers | {"receipt": receipt}))

    def _opened(self, subscription: Subscription, request: Frame | None) -> None:
        context = self._context
        if subscription.state is State.OPEN and (key := self._key(subscription)):
            subject = _subject(subscription)
            stored = StoredSubscription(subject, (), 1, 0, (subject,))
            record = SessionRecord(key, self._owner, context.login, subscription.expiry, False, (stored,))
            context.host.sessions.save(record, context.then(self._saved, subscription))
        self._gather(subscription, request, _MOST_BACKLOG_ROUNDS, -1)

    def _saved(self, subscription: Subscription, failure: StoreFailure | None) -> None:
        # The broker holds the subscription itself. Without the record, joining it takes Control, which errs safely.
        if failure:
            refusal = Refusal(Outcome.FAILED, f"the subscription's state cannot be kept: {failure.reason}")
            self._context.guard.report(subscription.action, subscription.plan.destination.name, refusal)

    def _gather(self, subscription: Subscription, request: Frame | None, rounds: int, seen: int) -> None:
        """No broker says where a backlog ends, so it is taken to have ended when a round brings no discard."""
        context = self._context
        if subscription.gathering and rounds and subscription.discards != seen:
            again = partial(self._gather, subscription, request, rounds - 1, subscription.discards)
            context.later(_BACKLOG_ROUND_SECONDS, context.receipts.round_trip, again)
            return
        subscription.gathering = False
        context.holds -= 1
        if request:
            context.receipts.answer(request)

    # Closing

    def _end(
        self, subscription: Subscription | None, deletion: dict[str, str] | None, then: Callable[[], None] | None
    ) -> None:
        if subscription:
            del self.table[subscription.id or subscription.broker_id]
        if subscription and subscription.state is State.OPEN:
            self._close(subscription, deletion, then)
        elif subscription is None and deletion:
            self._context.holds += 1
            self._context.receipts.ask("UNSUBSCRIBE", {"id": self._owner} | deletion, partial(self._closed, None, then))
        elif then:
            then()

    def _close(
        self, subscription: Subscription, deletion: dict[str, str] | None, then: Callable[[], None] | None
    ) -> None:
        context, flavor, named = self._context, self._context.flavor, {"id": subscription.broker_id}
        context.holds += 1
        self._mark_absent(subscription)
        subscription.state = State.CLOSING
        kept, closed = self.deliveries.give_up(subscription), partial(self._closed, subscription, then)
        if deletion and deletion == subscription.plan.deletion and (key := self._key(subscription)):
            context.host.sessions.forget(key)
        if flavor.needs_messages_returned and subscription.awaits_acks:
            # RabbitMQ takes a NACK only under the id of a living subscription, and would hand the message straight
            # back to this one. So the id moves to a topic that nobody writes to, until all messages have gone back.
            nowhere = flavor.write(Space.TOPIC, f"sluicegate/nowhere/{token_hex(16)}")
            parking = named | {"destination": nowhere, "ack": AckMode.INDIVIDUAL.value, "exclusive": "true"}
            context.to_broker.append(Frame("UNSUBSCRIBE", named | (deletion or {})).for_broker())
            leave = partial(context.receipts.ask, "UNSUBSCRIBE", named, closed)
            context.receipts.ask("SUBSCRIBE", parking, partial(context.receipts.round_trip, leave))
            context.to_broker.extend(map(return_frame, kept))
        elif deletion:  # ActiveMQ deletes only a subscription that is not in use
            context.receipts.ask(
                "UNSUBSCRIBE", named, partial(context.receipts.ask, "UNSUBSCRIBE", named | deletion, closed)
            )
        else:
            context.receipts.ask("UNSUBSCRIBE", named, partial(context.receipts.round_trip, closed))

    def _closed(self, subscription: Subscription | None, then: Callable[[], None] | None) -> None:
        context = self._context
        context.holds -= 1
        if subscription:
            subscription.state = State.CLOSED
            del self.deliveries.at_broker[subscription.broker_id]
            if context.flavor.delivers_late and subscription.id and len(self._used_ids) < _MOST_REMEMBERED_IDS:
                self._used_ids.add(subscription.id)
        if then:
            then()

    # The store, which knows who is absent, and which shared subscriptions exist

    def _key(self, subscription: Subscription) -> str:
        """Of its record; "" if it has none. A durable shared subscription has one for all its members."""
        plan = subscription.plan
        if plan.shared:
            return f"{RESERVED_ID_PREFIX}stomp~{'' if plan.durable else self._owner}~{_subject(subscription)}"
        return self._own_key(plan.name) if plan.name and self._context.login.broker_id else ""

    def _own_key(self, name: str) -> str:
        return f"{RESERVED_ID_PREFIX}stomp~{(self._context.login.broker_id, name)!r}"

    def _mark_absent(self, subscription: Subscription) -> None:
        if subscription.state is State.OPEN and (key := self._key(subscription)):
            self._context.host.sessions.leave(key, self._owner, subscription.expiry)


def _subject(subscription: Subscription) -> str:
    """The subscription as MQTT would write it, which is how the store knows them all."""
    topic_filter = subscription.plan.destination.name
    return f"$share/{subscription.share}/{topic_filter}" if subscription.share else topic_filter
