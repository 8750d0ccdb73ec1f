"""From a broker's message to one of: deliver it, withhold it, or wait for a filter or a dead letter.

Each is judged by the policy for its own destination, and then by the rules of the subscriptions that it came for.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Generic

from sluicegate.cache import Cache
from sluicegate.dialects.base import Reach
from sluicegate.dialects.subscriptions import Subject, has_wildcards
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.backlog import Backlog, Entry, Item
from sluicegate.enforcement.client_log import RouteLog
from sluicegate.enforcement.dead_letters import dispose
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import apply_rules, message_of, screen
from sluicegate.enforcement.operations import Envelope, Target
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.publishing import ROUTE_BYTES, ROUTE_CACHE_BYTES
from sluicegate.enforcement.quick_path import QuickPath, has_quick_path
from sluicegate.enforcement.subscriptions import RULE_BITS, SPECIAL_TAGS, TAGS, Subscription, Subscriptions, tag_of
from sluicegate.engine.decisions import Buffer, Decision, Hits, Outcome, Refusal, denied, failed
from sluicegate.filters.message import Message
from sluicegate.filters.rules import NO_RULES, Rules
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Space

_BUDGET_SECONDS = 0.2  # for the rules of all the subscriptions that one delivery may belong to
_MATCH_BYTES = 64
_RECEIVE = Action.RECEIVE  # reading an enum's member is slow
_UNWANTED = Refusal(Outcome.FILTERED, "the subscriber did not ask for it", routine=True)
_OVER_BUDGET = failed("the rules of the overlapping subscriptions take too long")
_NO_TOPIC = denied("the broker does not say which topic the message is from")


@dataclass(slots=True)
class Match:
    """One way in which a destination reaches the client."""

    decision: Decision
    subscription: Subscription | None = None  # None if the gateway knows of none, as after losing its state
    target: str = ""
    tags: tuple[int, ...] = ()  # the identifiers that its deliveries may have
    wanted: bool = True  # False where a query's target takes in more than the query does
    limit: tuple[Hashable, Buffer] | bool | None = False  # the buffer that it waits in; False until that is known

    @property
    def rules(self) -> Rules:
        return self.subscription.rules if self.subscription else NO_RULES


class DeliveryRoute:
    """All that holds for the deliveries from one destination, until the revision or the subscriptions change."""

    log: RouteLog | None = None
    quick_path: QuickPath | None = None  # a protocol that clears `fast_path` clears this too
    subject: Subject | None = None  # where the name alone does not say what it is

    def __init__(
        self, name: str, decision: Decision, matches: tuple[Match, ...], retired: tuple[Match, ...] = ()
    ) -> None:
        self.name, self.decision, self.matches, self._retired = name, decision, matches, retired
        self._usual = matches or retired or (Match(decision),)
        unchecked = not retired and all(
            match.decision.fast_path and match.wanted and not match.rules.steps for match in self._usual
        )
        self.waits = decision.waits or any(match.decision.waits or match.rules.waits for match in (*matches, *retired))
        # Set if its messages may be forwarded unread, each adding one to this count. A protocol may clear it.
        self.fast_path: Hits | None = decision.hits if unchecked else None

    @cached_property
    def target(self) -> Target:
        if subject := self.subject:
            return Target.of(self.decision.action, self.name, subject.reach, subject.exchange)
        return Target.of(self.decision.action, self.name)

    @property
    def has_one_verdict(self) -> bool:
        """Whether its own decision is all that counts, whichever subscription a message comes for."""
        plain = (match.decision is self.decision and match.wanted and not match.rules.steps for match in self._usual)
        return not self._retired and all(plain)

    def matches_for(self, identifiers: tuple[int, ...]) -> tuple[Match, ...]:
        """Those that a delivery with these subscription identifiers can belong to."""
        if not identifiers:
            return self._usual
        if len(self.matches) == 1 and identifiers[0] in self.matches[0].tags:
            return self.matches
        for is_named in (_has_tag, _had_tag):
            for matches in (self.matches, self._retired):
                if targets := {match.target for match in matches if is_named(match, identifiers)}:
                    return tuple(match for match in matches if match.target in targets)
        return (Match(self.decision),) if any(identifier in TAGS for identifier in identifiers) else self._usual

    def is_orphan(self, identifiers: tuple[int, ...], has_record: bool) -> bool:
        """Whether a resumed session's delivery may be for a subscription whose rules or filters are not known here."""
        if has_record and not any(identifier in SPECIAL_TAGS for identifier in identifiers):
            return False
        return self.matches_for(identifiers)[0].subscription is None


@dataclass(slots=True)
class Deliver:
    """The message may go to the client."""

    message: Message  # whose content is the envelope's own object, or equal to it, unless `changed`
    changed: bool
    takers: list[Match]
    access: Access | None = None  # for `Principal.delivered`


def _weigh_route(_key: Hashable, route: DeliveryRoute) -> int:
    return len(route.name) + ROUTE_BYTES + _MATCH_BYTES * len(route.matches)


# The broker sends one message once for each subscriber. They share a Message, and so one parse of its content.
_RECENT_BYTES = 256 * 2**10
_recent: Cache[bytes, tuple[object, Message, int]] = Cache(_RECENT_BYTES, lambda _, known: known[2])


class Deliveries(Generic[Item]):
    """Judges all that the broker sends for one connection. The refusals that it returns have been recorded."""

    def __init__(self, principal: Principal) -> None:
        self._principal = principal
        # By the protocol's spelling. The protocol clears it when the revision or the subscriptions change.
        self.routes: Cache[Hashable, DeliveryRoute] = Cache(ROUTE_CACHE_BYTES, _weigh_route)
        self.backlog: Backlog[Item] = Backlog(principal)

    def route_by_topic(self, key: Hashable, topic: str, table: Subscriptions) -> DeliveryRoute:
        """For a protocol on which the broker names only the topic of a message."""
        decision = self._principal.authorizer.decide(Action.SUBSCRIBE, Space.TOPIC, topic)
        matches = self._matches(topic, decision, table.matching(topic))
        retired = self._matches(topic, decision, table.retired_matching(topic))
        name = self._principal.revision.dialect.topic(topic)
        route = self._keep(key, DeliveryRoute(name, decision, matches, retired))
        if has_quick_path(self._principal, decision) and route.has_one_verdict:
            access = self._principal.access
            if hits := access.tally(route.log, decision) if access and route.log else decision.hits:
                route.quick_path = QuickPath(self._principal.client, decision, name, hits)
        return route

    def route_by_subscription(self, key: Hashable, subscription: Subscription, topic: str | None) -> DeliveryRoute:
        """For a protocol on which the broker names the subscription, and for one to a topic maybe the topic."""
        subject = subscription.subject
        is_topic = subject.space is Space.TOPIC and subject.reach is Reach.NAMED
        name = topic if topic is not None and is_topic else subject.name
        if is_topic and topic is None and (has_wildcards(name) or subject.exchange != TOPIC_EXCHANGE):
            decision = self._principal.revision.denial(Action.SUBSCRIBE, _NO_TOPIC)
        else:
            decision = subscribing.decide(self._principal, subject, name)
        route = DeliveryRoute(name, decision, (Match(decision, subscription),))
        route.subject = subject
        return self._keep(key, route)

    def judge(
        self, route: DeliveryRoute, envelope: Envelope, identifiers: tuple[int, ...] = (), asking: Asking | None = None
    ) -> Deliver | Refusal | Asking | Pending[Refusal]:
        """It is delivered if some subscription takes it. Otherwise the weightiest reason counts.

        `asking` is the verdict that this message got last, once it has been answered.
        """
        principal, matches = self._principal, route.matches_for(identifiers)
        if (access := principal.access) and asking:
            asking.resume_log(principal)
        elif access:
            access.begin(route.decision.action, envelope.properties)
        deadline = perf_counter() + _BUDGET_SECONDS if len(matches) > 1 else 0.0
        if route.waits:
            asking = Asking.about(principal, route.decision, route.name, envelope, asking)
            (message := asking.message).share()
            for match in matches:
                rules = NO_RULES if deadline and perf_counter() > deadline else match.rules
                if match.wanted and asking.must_wait(principal, match.decision, rules):
                    return asking
        else:
            message = _shared_message(route, envelope)
        delivered, refusal = message, _UNWANTED
        takers: list[Match] = []
        decision: Decision | None = None
        screened: Message | Refusal = _UNWANTED
        for match in matches:
            if not match.wanted:
                continue
            if match.decision is not decision:
                exchange = route.subject.exchange if route.subject else TOPIC_EXCHANGE
                decision, screened = match.decision, screen(principal, match.decision, message, exchange)
            result = screened
            if match.subscription and match.subscription.rules.steps and not isinstance(result, Refusal):
                late = deadline and perf_counter() > deadline
                result = _OVER_BUDGET if late else apply_rules(principal, match.subscription.rules, result)
            if not isinstance(result, Refusal):
                delivered = delivered if takers else result
                takers.append(match)
            elif refusal.routine or result.disconnect:
                refusal = result
        if takers:
            record = access.passed(route.log or access.route(route.target, route.decision)) if access else None
            return Deliver(delivered, delivered is not message, takers, record)
        if refusal.routine:  # as for most messages of a subscriber with a rule
            return principal.refuse_message(route.decision.action, route.name, refusal, route.target)
        return dispose(principal, route.target, envelope, refusal)

    def hold(self, entry: Entry[Item], outgoing: Item, verdict: Deliver, client_is_slow: bool) -> list[Entry[Item]]:
        """Let a message that has passed wait. Returns the entries that give way, which have to be acknowledged."""
        match = verdict.takers[0]
        entry.outgoing, entry.action, entry.name = outgoing, match.decision.action, verdict.message.destination
        entry.access = verdict.access
        if match.limit is False:
            match.limit = self._limit_of(match)
        # What waits only behind a pending verdict is no sign of a slow client, and must not be discarded for one.
        counts = client_is_slow or not self.backlog.pending
        return self.backlog.add(entry, match.limit if counts and isinstance(match.limit, tuple) else None)

    def defer(self, entry: Entry[Item]) -> None:
        """Keep the place of a message whose verdict is pending, until it is removed from the backlog."""
        entry.outgoing, entry.name = None, ""
        self.backlog.add(entry)

    def _keep(self, key: Hashable, route: DeliveryRoute) -> DeliveryRoute:
        if access := self._principal.access:
            route.log = access.route(route.target, route.decision)
            route.fast_path = route.fast_path and access.tally(route.log, route.decision)
        return self.routes.put(key, route)

    def _limit_of(self, match: Match) -> tuple[Hashable, Buffer] | None:
        """The policy that grants the subscription sets it. Where none covers that, each topic's own policy does."""
        subscription, buffer = match.subscription, match.decision.buffer
        if subscription and subscription.subject.query is None:
            granting = subscribing.decide(self._principal, subscription.subject)
            buffer = buffer if granting.denial else granting.buffer
        return ((subscription and subscription.key, buffer.policy), buffer) if buffer else None

    def _matches(self, topic: str, decision: Decision, found: Iterable[tuple[str, Subscription]]) -> tuple[Match, ...]:
        matches = []
        queries: set[Subscription] = set()  # of a query's overlapping targets only one counts, or it would add copies
        for target, subscription in sorted(found, key=lambda each: each[0]):
            subject, own, wanted = subscription.subject, decision, True
            if subject.share is not None:
                own = subscribing.decide(self._principal, subject, topic)
            elif subject.query is not None:
                wanted = decision.entry in (subscription.entries or ()) and subscription not in queries
                queries.add(subscription)
            tags = subscription.tag(target), tag_of(target), subscription.identifier
            matches.append(Match(own, subscription, target, tags, wanted))
        return tuple(matches)


def _has_tag(match: Match, identifiers: tuple[int, ...]) -> bool:
    return any(tag in identifiers for tag in match.tags)


def _had_tag(match: Match, identifiers: tuple[int, ...]) -> bool:
    """Whether the delivery was queued for this target under earlier rules, which the client has since replaced."""
    if match.subscription is None or match.subscription.restored:
        return False
    special = SPECIAL_TAGS[tag_of(match.target) - TAGS.start]
    return any(identifier >> RULE_BITS == special >> RULE_BITS for identifier in identifiers)


def _shared_message(route: DeliveryRoute, envelope: Envelope) -> Message:
    decision, content, properties = route.decision, envelope.content, envelope.properties
    if decision.action is _RECEIVE:  # a queue's message goes to one consumer, so nobody would share its parse
        return message_of(decision, route.name, envelope)
    sent = envelope.qos, envelope.retain, envelope.label, envelope.correlation, properties
    rest = route.name, decision.content_type, decision.meta, decision.coding, decision.states_encoding, sent
    known = _recent.get(content)
    if known and known[0] == rest:
        return known[1]
    size = len(content) + len(route.name) + len(envelope.label or "") + len(envelope.correlation or b"") + ROUTE_BYTES
    size += sum(len(name) + len(value) for name, value in properties.items()) if properties else 0
    return _recent.put(content, (rest, message_of(decision, route.name, envelope), min(size, _RECENT_BYTES)))[1]
