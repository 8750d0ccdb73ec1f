"""One request's subscription at the broker, whose messages go to a list or an event stream."""

import asyncio
from collections.abc import Generator, Iterator
from functools import partial
from typing import Protocol

from sluicegate.enforcement import subscribing
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import Entry
from sluicegate.enforcement.delivery import Deliver, Deliveries
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.subscriptions import Subscription, Subscriptions, tag_of
from sluicegate.engine.decisions import Refusal
from sluicegate.filters.message import Message
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal
from sluicegate.protocols.broker_client import Received, TopicClient
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.jobs import Jobs, ruled, split_rules
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import Action


class Sink(Protocol):
    is_endless: bool

    @property
    def congested(self) -> bool: ...

    def wants(self, envelope: Envelope) -> bool:
        """False for a message that is no part of the answer, and so is neither judged nor counted."""

    def put(self, message: Message, access: Access | None) -> None:
        """Take a message that has passed, and count it."""


class Subscriber:
    """The session at the broker ends with the request, so nothing is gained by acknowledging a message late."""

    def __init__(self, caller: Caller, client: TopicClient, subscription: Subscription, sink: Sink, jobs: Jobs) -> None:
        self._jobs = jobs
        self._is_judging = False  # one message has a job, or waits for a filter; the broker is not read meanwhile
        self.problem: Problem | None = None
        self.ended, self.settled = asyncio.Event(), asyncio.Event()  # the second, while no verdict is pending
        self._caller, self._client, self.sink = caller, client, sink
        self._deliveries: Deliveries[Received] = Deliveries(caller.principal)
        self.backlog = self._deliveries.backlog
        self._targets: set[str] = set()  # subscribed at the broker
        self._adopt(subscription)
        self.settled.set()
        client.on_message, client.on_unreadable = self._receive, self._withhold_unreadable
        client.on_close = lambda: self._lose_broker(BrokerError("it closed the connection"))

    async def subscribe(self) -> None:
        """Bring the subscriptions at the broker in line with the targets. Raises BrokerError.

        It returns when the broker has taken one target. The answers for a query's others may lie behind more retained
        messages than a slow client lets the gateway read; as on MQTT, the query stands whatever they are.
        """
        wanted, is_query = self.subscription.targets, self.subscription.subject.query is not None
        if gone := self._targets.difference(wanted):
            self._client.unsubscribe(sorted(gone))
        new, refusal = [target for target in wanted if target not in self._targets], None
        self._targets = set(wanted)
        for answer in [self._client.subscribe(target, tag_of(target) if is_query else 0) for target in new]:
            if (refusal := self._client.refusal("the subscription", await answer)) is None:
                return
        if refusal and len(new) == len(wanted):
            raise BrokerRefusal(refusal)

    def revise(self) -> None:
        """Catch up with the revision in force, and judge what waits again."""
        if self.ended.is_set():
            return
        try:
            principal, old = self._caller.follow(), self.subscription
        except Problem as problem:
            self.end(problem)
            return
        if principal.revision is self._revision:
            return
        self._adopt(subscribing.revised(principal, old))
        if self.subscription.targets != old.targets:
            self._caller.host.tasks.start("topic query", self._follow_query())
        for entry in self.backlog.drain():
            self.backlog.add(entry) if entry.outgoing is None else self.backlog.put_off(entry)
        self._judge_next()

    def pump(self) -> None:
        """Send what waits, for as long as the client takes it."""
        self.revise()
        while (entry := self.backlog.first()) and (passed := entry.outgoing) and not self.sink.congested:
            if self.backlog.take(entry):
                sent = passed.envelope
                message = Message(passed.name, sent.content, sent.label or "", properties=sent.properties)
                self.sink.put(message, entry.access)
        self._client.hold(self._is_judging or self.backlog.is_full(), self.backlog.bytes)
        self.settled.clear() if self._is_judging or self.backlog.pending else self.settled.set()

    def end(self, problem: Problem | None = None) -> None:
        if not self.ended.is_set():
            self.problem = problem
            self.ended.set()
            self.settled.set()
            self.backlog.abandon()
            self._client.close()

    def _adopt(self, subscription: Subscription) -> None:
        self.subscription, self._revision = subscription, self._caller.principal.revision
        self._table = Subscriptions(self._revision.dialect)
        unruled, self._rules = split_rules(subscription)
        self._table.put(subscription.key, unruled)
        self._deliveries.routes.clear()

    async def _follow_query(self) -> None:
        try:
            await self.subscribe()
        except BrokerError as error:
            self._lose_broker(error)

    def _lose_broker(self, error: BrokerError) -> None:
        if not self.ended.is_set():
            self.end(self._caller.broker_failed(Action.SUBSCRIBE, self.subscription.key, error))

    def _withhold_unreadable(self, topic: str, refusal: Refusal) -> None:
        self._caller.principal.refuse_message(Action.SUBSCRIBE, topic, refusal)

    def _receive(self, received: Received) -> None:
        if self.ended.is_set() or not self.sink.wants(received.envelope):
            return
        entry = self.backlog.entry(received, received.size, received.seconds_to_live)
        entry.name = received.name
        self.backlog.put_off(entry)
        self._judge_next()
        if self._is_judging:
            self.pump()

    def _judge_next(self) -> None:
        if self.backlog.unjudged and not self._is_judging:
            self._is_judging = True
            self._jobs.take(self._judge_first(), self.backlog.unjudged[0][1].size)

    def _judge_first(self) -> Iterator[None]:
        self.revise()
        entry = self.backlog.next_to_judge()
        if entry and (asking := (yield from self._judge(entry))):
            self.backlog.put_off(entry, asking)
            asking.pending.start(self._caller.host, lambda _: self._go_on())
        else:
            self._go_on()

    def _go_on(self) -> None:
        self._is_judging = False
        self._judge_next()
        if not self.ended.is_set() and (self.backlog.lanes or not self.settled.is_set()):
            self.pump()

    def _judge(self, entry: Entry[Received]) -> Generator[None, None, Asking | None]:
        deliveries, principal, received = self._deliveries, self._caller.principal, entry.received
        route = deliveries.routes.get(received.name) or deliveries.route_by_topic(
            received.name, received.name, self._table
        )
        # What no target matches is left over from a query's earlier selection, and would meet none of its rules.
        if self.subscription.is_special and route.matches_for(received.identifiers)[0].subscription is None:
            principal.undelivered(Action.SUBSCRIBE, route.name)
            return None
        verdict = deliveries.judge(route, received.envelope, received.identifiers, entry.asking)
        if isinstance(verdict, Asking):
            return verdict
        revision = self._revision
        if isinstance(verdict, Deliver) and self._rules.steps:
            verdict = yield from ruled(principal, self._rules, verdict)
            self.revise()
        if isinstance(verdict, Refusal):
            self._conclude(None, verdict)
        elif isinstance(verdict, Pending):
            deliveries.defer(entry)
            verdict.start(self._caller.host, partial(self._conclude, entry))
        elif self.ended.is_set():
            principal.undelivered(Action.SUBSCRIBE, route.name)
        elif revision is not self._revision:
            self.backlog.put_off(entry)
        elif self.backlog.lanes or self.sink.congested:
            message = verdict.message  # which is not kept, as it may hold parsed content
            passed = Envelope(message.content, message.content_type, message.properties)
            deliveries.hold(entry, Received(message.destination, passed, 0), verdict, self.sink.congested)
        elif self.backlog.take(entry):
            self.sink.put(verdict.message, verdict.access)
        return None

    def _conclude(self, entry: Entry[Received] | None, refusal: Refusal) -> None:
        if refusal.disconnect:
            self.end(Problem.of(refusal))
        elif entry and self.backlog.remove(entry):
            self.pump()
