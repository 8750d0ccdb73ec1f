"""One subscription at the broker, whose messages are judged just as an MQTT subscriber's are."""

import asyncio
from collections import OrderedDict, deque
from dataclasses import dataclass
from itertools import count
from typing import Protocol

from sluicegate.enforcement import delivery as lanes
from sluicegate.enforcement import subscribing as grants
from sluicegate.enforcement.delivery import Claim, Lane
from sluicegate.enforcement.principal import Guard
from sluicegate.enforcement.subscriptions import Subscription, Subscriptions, tag_of
from sluicegate.engine.decisions import EXPIRED, Buffer, Refusal
from sluicegate.filters.message import Message
from sluicegate.net.dialer import BrokerError
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.mqtt.broker_client import BrokerRefusal, MqttClient
from sluicegate.protocols.mqtt.codec import Code
from sluicegate.protocols.mqtt.context import (
    LONGEST_CACHED_TOPIC,
    MOST_CACHED_TOPICS,
    PAUSE_BYTES,
    WAITING_OVERHEAD,
    message_of,
)
from sluicegate.protocols.mqtt.packets import Publish, topic_name
from sluicegate.protocols.mqtt.properties import Property
from sluicegate.resources.vocabulary import Action


class Sink(Protocol):
    is_endless: bool

    @property
    def congested(self) -> bool: ...

    def wants(self, publish: Publish) -> bool:
        """False for a message that is no part of the answer, and so is neither judged nor counted."""

    def put(self, message: Message) -> None:
        """Take a message that has passed, and count it."""


@dataclass(frozen=True, slots=True)
class _Waiting:
    received: Publish  # kept so that a new revision can judge it again
    passed: Message
    arrived: float
    buffer: str | None  # the name of the bounded buffer that it counts against


class Feed:
    """The session at the broker ends with the request, so nothing is gained by acknowledging a message late."""

    def __init__(self, caller: Caller, client: MqttClient, subscription: Subscription, sink: Sink) -> None:
        self.problem: Problem | None = None
        self.ended = asyncio.Event()
        self._caller, self._client, self.subscription, self._sink = caller, client, subscription, sink
        self._guard = caller.guard()
        self._table = Subscriptions(self._guard.revision.spelling)
        self._table.put(subscription.key, subscription)
        self._lanes: dict[bytes, Lane] = {}
        self._targets: set[str] = set()  # subscribed at the broker
        self._waiting: OrderedDict[int, _Waiting] = OrderedDict()
        self._buffers: dict[str, deque[int]] = {}
        self._bounds: dict[object, tuple[str, Buffer | None]] = {}  # by route
        self._numbers = count()
        self._unbounded_bytes = 0  # of what no `maxMessages` bounds, and so only back pressure can
        self._burials: set[asyncio.Task[None]] = set()
        client.on_message = self._receive
        client.on_close = lambda: self._lose_broker(BrokerError("it closed the connection"))

    @property
    def is_endless(self) -> bool:
        return self._sink.is_endless

    async def subscribe(self) -> None:
        """Bring the subscriptions at the broker in line with the targets. Raises BrokerError.

        It returns when the broker has taken one target. The answers for a query's others may lie behind more retained
        messages than a slow client lets the gateway read; as on MQTT, the query stands whatever they are.
        """
        wanted, is_query = self.subscription.targets, self.subscription.subject.query is not None
        if gone := self._targets.difference(wanted):
            self._client.unsubscribe(sorted(gone))
        new = [target for target in wanted if target not in self._targets]
        self._targets = set(wanted)
        answers = [self._client.subscribe(target, tag_of(target) if is_query else 0) for target in new]
        code = Code.SUCCESS.value
        for answer in answers:
            if (code := await answer) < Code.UNSPECIFIED:
                return
        if code >= Code.UNSPECIFIED and len(new) == len(wanted):
            raise BrokerRefusal("the subscription", code)

    async def settle(self) -> None:
        """Wait for the dead letters that are on their way."""
        if self._burials:
            await asyncio.wait(self._burials)

    def revise(self) -> None:
        """Catch up with the revision in force, and judge what waits again."""
        if self.ended.is_set():
            return
        try:
            guard = self._caller.guard()
        except Problem as problem:
            self.end(problem)
            return
        if guard is self._guard:
            return
        self._guard, old = guard, self.subscription
        self.subscription = grants.revised(guard, old)
        self._table = Subscriptions(guard.revision.spelling)
        self._table.put(old.key, self.subscription)
        self._lanes.clear()
        self._bounds.clear()
        if self.subscription.targets != old.targets:
            self._caller.host.tasks.start("topic query", self._follow_query())
        for entry in [self._remove(number) for number in list(self._waiting)]:
            self._judge(entry.received, entry.arrived)
        self._pace()

    def pump(self) -> None:
        """Send what waits, for as long as the client takes it."""
        self.revise()
        while self._waiting and not self._sink.congested:
            entry = self._remove(next(iter(self._waiting)))
            self._send(entry.received, entry.passed, entry.arrived)
        self._pace()

    def end(self, problem: Problem | None = None) -> None:
        if not self.ended.is_set():
            self.problem = problem
            self.ended.set()
            self._guard.gate.records.delivered.discarded += len(self._waiting)
            self._waiting.clear()
            self._client.close()

    async def _follow_query(self) -> None:
        try:
            await self.subscribe()
        except BrokerError as error:
            self._lose_broker(error)

    def _lose_broker(self, error: BrokerError) -> None:
        if not self.ended.is_set():
            self.end(self._caller.broker_failed(Action.SUBSCRIBE, self.subscription.key, error))

    def _receive(self, publish: Publish) -> None:
        self.revise()
        if not self.ended.is_set() and self._sink.wants(publish):
            self._judge(publish, 0.0)
            self._pace()

    def _judge(self, publish: Publish, arrived: float) -> None:
        guard, lane = self._guard, self._lanes.get(publish.topic) or self._find_lane(publish.topic)
        claims = lane.claims_for(publish.properties.identifiers)
        # What no target claims is left over from a query's earlier selection, and would meet none of its rules.
        if self.ended.is_set() or (self.subscription.is_special and claims[0].subscription is None):
            guard.gate.records.delivered.discarded += 1
            return
        message = message_of(lane.route, lane.topic, publish)
        judged = lanes.judge(guard, claims, message)
        if not isinstance(judged, Refusal):
            if self._waiting or self._sink.congested:
                self._hold(publish, judged[0], arrived or self._caller.host.now(), judged[1][0])
            else:
                self._send(publish, judged[0], arrived)
        elif judged.dead_letter:
            self._unbounded_bytes += _weight(publish)
            burial = asyncio.create_task(self._bury(guard, publish, message, judged))
            self._burials.add(burial)
            burial.add_done_callback(self._burials.discard)
        else:
            guard.refuse_message(Action.SUBSCRIBE, lane.topic, judged)
            if judged.disconnect:
                self.end(Problem.of(judged))

    def _find_lane(self, raw_topic: bytes) -> Lane:
        lane = Lane(self._guard, self._table, topic_name(raw_topic))
        if len(raw_topic) <= LONGEST_CACHED_TOPIC:
            if len(self._lanes) >= MOST_CACHED_TOPICS:
                self._lanes.clear()
                self._bounds.clear()
            self._lanes[raw_topic] = lane
        return lane

    def _send(self, publish: Publish, passed: Message, arrived: float) -> None:
        if arrived and self._has_expired(publish, arrived):
            self._guard.refuse_message(Action.SUBSCRIBE, passed.destination, EXPIRED)
        else:
            self._sink.put(passed)

    def _has_expired(self, publish: Publish, arrived: float) -> bool:
        return self._caller.host.now() - arrived >= max(publish.properties.number(Property.MESSAGE_EXPIRY, 1 << 32), 1)

    def _hold(self, publish: Publish, passed: Message, arrived: float, claim: Claim) -> None:
        if claim.route not in self._bounds:
            self._bounds[claim.route] = lanes.buffer_of(self._guard, claim)
        (name, buffer), number = self._bounds[claim.route], next(self._numbers)
        if buffer is None:
            self._unbounded_bytes += _weight(publish)
        else:
            numbers = self._buffers.setdefault(name, deque())
            while numbers and self._has_expired((oldest := self._waiting[numbers[0]]).received, oldest.arrived):
                self._guard.refuse_message(Action.SUBSCRIBE, self._remove(numbers[0]).passed.destination, EXPIRED)
            if len(numbers) >= buffer.size:
                loser = self._remove(numbers[0]).passed if buffer.keeps_newest else passed
                self._guard.refuse_message(Action.SUBSCRIBE, loser.destination, buffer.overflow())
                if not buffer.keeps_newest:
                    return
            numbers.append(number)
        self._waiting[number] = _Waiting(publish, passed, arrived, name if buffer else None)

    def _remove(self, number: int) -> _Waiting:
        """A bounded entry must be the oldest in its buffer."""
        entry = self._waiting.pop(number)
        if entry.buffer is None:
            self._unbounded_bytes -= _weight(entry.received)
        else:
            self._buffers[entry.buffer].popleft()
        return entry

    async def _bury(self, guard: Guard, publish: Publish, message: Message, refusal: Refusal) -> None:
        problem = await self._caller.refuse(guard, Action.SUBSCRIBE, message, publish.properties.content_type, refusal)
        self._unbounded_bytes -= _weight(publish)
        self._pace()
        if problem.closes:
            self.end(problem)

    def _pace(self) -> None:
        self._client.hold(self._unbounded_bytes > PAUSE_BYTES)


def _weight(publish: Publish) -> int:
    return len(publish.topic) + len(publish.properties.encoded) + len(publish.payload) + WAITING_OVERHEAD
