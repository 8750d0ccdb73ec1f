"""Broker to client: judging each MESSAGE, and holding back those that the client has no room for."""

import time
from collections import deque
from functools import partial

from sluicegate.dialects.stomp import Destination, Plan, Reach
from sluicegate.enforcement.filtering import apply_rules
from sluicegate.engine.decisions import EXPIRED, Decision, Outcome, Refusal
from sluicegate.protocols.stomp.acknowledgements import Acknowledgements, ack_frame, return_frame
from sluicegate.protocols.stomp.codec import Frame, Hangup, ProtocolError, Version, unescape
from sluicegate.protocols.stomp.context import LONGEST_CACHED_DESTINATION, MOST_CACHED_DESTINATIONS, Context, message_of
from sluicegate.protocols.stomp.subscriptions import MOST_UNACKNOWLEDGED, AckMode, State, Subscription, Waiting
from sluicegate.resources.vocabulary import Action, Space, Stage

# What may wait in the gateway before it stops reading from the broker. It reads on up to the second figure while a
# receipt is due that may be behind more messages.
PAUSE_BYTES = 2**20
MOST_WAITING_BYTES = 64 * 2**20
_OVERHEAD = 1024  # charged for each message that waits, so that tiny ones are bounded too

_OPEN, _AUTO = State.OPEN, AckMode.AUTO
_NO_TOPIC = Refusal(Outcome.DENIED, "the broker does not say which topic the message is from")


class Deliveries:
    __slots__ = ("_acks", "_backed_up", "_context", "_counters", "_routes", "_weight", "at_broker", "burials")

    def __init__(self, context: Context, acks: Acknowledgements) -> None:
        self._context, self._acks, self._counters = context, acks, context.host.gate.records.delivered
        self.at_broker: dict[str | None, Subscription] = {}  # by the id that the broker knows
        self.burials = 0  # dead letters on their way
        self._routes: dict[tuple[str, str | None], tuple[str, Decision]] = {}  # of topics
        self._backed_up: dict[Subscription, None] = {}  # those with waiting messages, in the order of their turns
        self._weight = 0

    @property
    def is_full(self) -> bool:
        if self._weight <= PAUSE_BYTES:
            return False
        context = self._context
        return (
            context.client_congested or not (context.receipts.due or context.holds) or self._weight > MOST_WAITING_BYTES
        )

    def plain_lane(self, broker_id: str, destination: str) -> tuple[Subscription, Decision] | None:
        """Where a message belongs, if that is known already and it could go to the client at once, unread."""
        subscription = self.at_broker.get(broker_id)
        if subscription is None or subscription.state is not _OPEN or not self._context.delivering:
            return None
        if subscription.id is not subscription.broker_id or subscription.plan.browse or subscription.rules.steps:
            return None
        if subscription.waiting or not self.has_room(subscription):
            return None
        route = subscription.route or self._routes.get((destination, subscription.share), ("", None))[1]
        return (subscription, route) if route and route.plain else None

    def has_room(self, subscription: Subscription) -> bool:
        if self._context.client_congested or subscription.gathering:
            return False
        return subscription.mode is _AUTO or (
            len(subscription.unacknowledged) < subscription.window and self._acks.count < MOST_UNACKNOWLEDGED
        )

    def deliver(self, frame: Frame, arrived: float = 0.0) -> None:
        context, headers = self._context, frame.headers
        subscription = self.at_broker.get(headers.get("subscription")) or self._implicit(frame)
        if subscription is None or subscription.state is not _OPEN or not context.delivering:
            self._turn_away(subscription, frame)
            return
        if subscription.awaits_acks and not ("ack" in headers and "message-id" in headers):
            raise ProtocolError("a MESSAGE cannot be acknowledged")
        if subscription.plan.browse and context.flavor.is_browse_end(frame):
            self._hold(subscription, Waiting(frame, frame, "", 0.0, 0))
            return
        if route := subscription.route:
            name = subscription.plan.destination.name
        else:
            key = headers.get("destination", ""), subscription.share
            name, route = self._routes.get(key) or self._find_route(subscription, key)

        outgoing = frame
        if route.plain and not subscription.rules.steps:
            route.hits.count += 1
        elif judged := self._judge(subscription, frame, name, route):
            outgoing = judged
        else:
            return
        if subscription.waiting or arrived or not self.has_room(subscription):
            self._wait(subscription, route, Waiting(frame, outgoing, name, arrived or time.time(), 0))
        else:
            self._hand_over(subscription, outgoing)

    def pump(self, budget: int) -> bool:
        """Send up to about `budget` bytes of what waits. True if it stopped only for that."""
        if not self._backed_up or not self._context.delivering:
            return False
        context, now = self._context, time.time()
        for subscription in list(self._backed_up):
            waiting = subscription.waiting
            while waiting and budget > 0 and self.has_room(subscription):
                entry = waiting.popleft()
                self._weight -= entry.weight
                budget -= len(entry.outgoing.body) + _OVERHEAD
                if not entry.name:  # the end of a browse
                    context.to_client.append(self._for_client(subscription, entry.outgoing))
                elif self._has_expired(entry, now):
                    self._stop(subscription, entry.received, entry.name, EXPIRED)
                else:
                    self._hand_over(subscription, entry.outgoing)
            del self._backed_up[subscription]
            if waiting:
                self._backed_up[subscription] = None
            if budget <= 0:
                return True
        return False

    def revise(self) -> None:
        """Judge what waits again, by the revision now in force."""
        self._routes.clear()
        for subscription in list(self._backed_up):
            for entry in self._take_waiting(subscription):
                self.deliver(entry.received, entry.arrived)

    def give_up(self, subscription: Subscription) -> list[str]:
        """Let go of a subscription's messages, and return the ids of those that the broker still keeps for it."""
        waiting, burying, subscription.burying = self._take_waiting(subscription), subscription.burying, set()
        self._counters.discarded += sum(1 for entry in waiting if entry.name)
        if not subscription.awaits_acks:
            return []
        return [*self._acks.forget(subscription), *burying, *(entry.received.headers["ack"] for entry in waiting)]

    def _implicit(self, frame: Frame) -> Subscription | None:
        """The subscription that the broker made for replies to this connection, if the message is for one."""
        prefix, name = self._context.flavor.implicit_prefix, frame.headers.get("subscription", "")
        if prefix is None or not name.startswith(prefix):
            return None
        plan = Plan(Destination(Space.QUEUE, unescape(name), Reach.OWN), {})
        subscription = next((found for found in self._backed_up if found.broker_id == name), None)
        subscription = subscription or Subscription(name, name, name, plan, state=_OPEN)
        subscription.follow(self._context.guard)
        return subscription

    def _turn_away(self, subscription: Subscription | None, frame: Frame) -> None:
        """The message stays unacknowledged, so the broker has it back when the subscription or connection ends."""
        context = self._context
        self._counters.discarded += not context.flavor.is_browse_end(frame)
        closing = subscription and subscription.state is State.CLOSING and subscription.awaits_acks
        if closing and context.flavor.needs_messages_returned and "ack" in frame.headers:
            context.to_broker.append(return_frame(frame.headers["ack"]))

    def _find_route(self, subscription: Subscription, key: tuple[str, str | None]) -> tuple[str, Decision]:
        guard, subscribed = self._context.guard, subscription.plan.destination.name
        topic = self._context.flavor.delivered_topic(unescape(key[0]))
        if not topic and {"+", "#"} & set(subscribed.split("/")):
            return unescape(key[0]) or subscribed, guard.revision.denied_route(Action.SUBSCRIBE, _NO_TOPIC, None)
        found = topic or subscribed, guard.route(Action.SUBSCRIBE, Space.TOPIC, topic or subscribed, key[1])
        if topic and len(key[0]) <= LONGEST_CACHED_DESTINATION:
            if len(self._routes) >= MOST_CACHED_DESTINATIONS:
                self._routes.clear()
            self._routes[key] = found
        return found

    def _judge(self, subscription: Subscription, frame: Frame, name: str, route: Decision) -> Frame | None:
        """The frame as it goes on, or None if it is stopped."""
        context, message = self._context, message_of(route, name, frame)
        passed = context.guard.screen(route, message)
        if subscription.rules.steps and not isinstance(passed, Refusal):
            passed = apply_rules(context.guard, subscription.rules, passed)
        if not isinstance(passed, Refusal):
            return frame if passed is message else frame.with_body(passed.content)
        if passed.dead_letter:
            self.burials += 1
            self._weight += _weight_of(frame)
            if subscription.awaits_acks:
                subscription.burying.add(frame.headers["ack"])
            context.bury(frame, name, passed, Stage.DELIVER, partial(self._buried, subscription, frame, name))
        else:
            self._stop(subscription, frame, name, passed)
        return None

    def _buried(self, subscription: Subscription, frame: Frame, name: str, refusal: Refusal) -> None:
        self.burials -= 1
        self._weight -= _weight_of(frame)
        broker_id = frame.headers.get("ack", "")
        kept = broker_id in subscription.burying  # or else it has gone back to the broker meanwhile
        subscription.burying.discard(broker_id)
        self._stop(subscription, frame, name, refusal, acknowledge=kept)

    def _stop(
        self, subscription: Subscription, frame: Frame, name: str, refusal: Refusal, acknowledge: bool = True
    ) -> None:
        self._context.guard.refuse_message(subscription.action, name, refusal)
        if refusal.disconnect:
            raise Hangup(refusal.reason)
        if acknowledge and subscription.awaits_acks:
            self._context.to_broker.append(ack_frame(frame.headers["ack"]))

    def _hand_over(self, subscription: Subscription, frame: Frame) -> None:
        context = self._context
        context.to_client.append(self._for_client(subscription, frame))
        self._counters.forwarded += 1
        if "reply-to" in frame.headers:
            context.replies.add(frame.headers["reply-to"])
        if not subscription.awaits_acks:
            return
        if subscription.mode is _AUTO:
            context.to_broker.append(ack_frame(frame.headers["ack"]))
        else:
            self._acks.expect(subscription, frame.headers["ack"], frame.headers["message-id"])

    def _for_client(self, subscription: Subscription, frame: Frame) -> bytes:
        """The frame as the client would have had it from the broker, under its own id and mode."""
        version, raw, auto = self._context.version, frame.raw, subscription.mode is _AUTO
        if raw and version is Version.V1_2 and subscription.id is subscription.broker_id:
            if auto is not subscription.awaits_acks:
                return raw
            if auto:
                return raw.replace(f"\nack:{frame.headers['ack']}\n".encode(), b"\n", 1)
        headers = dict(frame.headers)
        if subscription.id is None:
            del headers["subscription"]
        else:
            headers["subscription"] = subscription.id
        if auto or version is not Version.V1_2:
            headers.pop("ack", None)
        elif not subscription.awaits_acks:
            headers["ack"] = headers.get("message-id", "")
        return Frame(frame.command, headers, frame.body).for_client(version)

    def _wait(self, subscription: Subscription, route: Decision, entry: Waiting) -> None:
        # For a broad subscription, which no one policy grants, the topic's own policy stands in.
        buffer = subscription.buffer if subscription.covered else route.buffer
        if buffer is None:
            entry.weight = _weight_of(entry.received)
        elif len(subscription.waiting) >= buffer.size:
            subscription.discards += 1
            # A dead message must not keep a fresh one out.
            expired = self._has_expired(subscription.waiting[0], time.time())
            discarded = subscription.waiting.popleft() if expired or buffer.keeps_newest else entry
            self._weight -= discarded.weight
            self._stop(subscription, discarded.received, discarded.name, EXPIRED if expired else buffer.overflow())
            if discarded is entry:
                return
        self._hold(subscription, entry)

    def _has_expired(self, entry: Waiting, now: float) -> bool:
        return (self._context.flavor.expires_at(entry.received.headers, entry.arrived) or now) < now

    def _hold(self, subscription: Subscription, entry: Waiting) -> None:
        subscription.waiting.append(entry)
        self._weight += entry.weight
        self._backed_up[subscription] = None

    def _take_waiting(self, subscription: Subscription) -> deque[Waiting]:
        waiting, subscription.waiting = subscription.waiting, deque()
        self._weight -= sum(entry.weight for entry in waiting)
        self._backed_up.pop(subscription, None)
        return waiting


def _weight_of(frame: Frame) -> int:
    return 2 * (len(frame.raw) or len(frame.body) + sum(map(len, frame.headers.values()))) + _OVERHEAD
