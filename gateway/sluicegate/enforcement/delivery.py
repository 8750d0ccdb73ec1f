"""Judging a delivery: by the policy for its topic, and then by the subscription that it came for."""

from dataclasses import dataclass
from time import perf_counter

from sluicegate.enforcement.filtering import UNWANTED, apply_rules
from sluicegate.enforcement.principal import Guard
from sluicegate.enforcement.subscriptions import TAGS, Subscription, Subscriptions, tag_of
from sluicegate.engine.decisions import Buffer, Decision, Outcome, Refusal
from sluicegate.filters.message import Message
from sluicegate.protocols.mqtt.context import message_of
from sluicegate.protocols.mqtt.packets import Publish
from sluicegate.resources.vocabulary import Action, Space

_BUDGET_SECONDS = 0.2  # for the rules of all the subscriptions that one delivery may belong to
_RECENT_BYTES, _RECENT_OVERHEAD = 256 * 2**10, 512
_OVER_BUDGET = Refusal(Outcome.FAILED, "the rules of the overlapping subscriptions take too long")


@dataclass(slots=True)
class Claim:
    """One way in which a topic reaches the client."""

    route: Decision
    subscription: Subscription | None = None  # None if the gateway knows of none, as after losing its state
    tag: int = 0
    wanted: bool = True  # False where a query's target takes in more than the query does


class Lane:
    """All that holds for the deliveries of one topic, until the revision or the subscriptions change."""

    __slots__ = ("_retired", "_unclaimed", "claims", "route", "topic")

    def __init__(self, guard: Guard, table: Subscriptions, topic: str) -> None:
        self.topic = topic
        self.route = guard.route(Action.SUBSCRIBE, Space.TOPIC, topic)
        self.claims = self._claims(guard, table.matching(topic))
        self._retired = self._claims(guard, table.retired_matching(topic))
        self._unclaimed = (Claim(self.route),)

    @property
    def is_plain(self) -> bool:
        """Whether its messages are granted, and need no look whichever subscription they come for."""
        return not self._retired and all(
            claim.route.plain and claim.wanted and not (claim.subscription and claim.subscription.rules.steps)
            for claim in self.claims or self._unclaimed
        )

    def claims_for(self, identifiers: tuple[int, ...]) -> tuple[Claim, ...]:
        """Those that a delivery with these subscription identifiers can belong to."""
        if not identifiers:
            return self.claims or self._retired or self._unclaimed
        for claims in (self.claims, self._retired):
            if named := tuple(claim for claim in claims if _is_named(claim, identifiers)):
                return named
        if any(identifier in TAGS for identifier in identifiers):
            return self._unclaimed
        return self.claims or self._retired or self._unclaimed

    def _claims(self, guard: Guard, matches: list[tuple[str, Subscription]]) -> tuple[Claim, ...]:
        if not matches:
            return ()
        claims = []
        queries: set[Subscription] = set()  # of a query's overlapping targets only one counts, or it would add copies
        for target, subscription in sorted(matches, key=lambda match: match[0]):
            route, share, wanted = self.route, subscription.subject.share, True
            if share is not None:
                route = guard.route(Action.SUBSCRIBE, Space.TOPIC, self.topic, share)
            elif subscription.subject.query is not None:
                wanted = route.entry in (subscription.entries or ()) and subscription not in queries
                queries.add(subscription)
            claims.append(Claim(route, subscription, tag_of(target), wanted))
        return tuple(claims)


class RecentMessages:
    """The broker sends one message once for each subscriber. They share a Message, and so one parse of its content."""

    def __init__(self) -> None:
        self._by_content: dict[bytes, tuple[tuple[object, ...], Message]] = {}
        self._bytes = 0

    def message(self, lane: Lane, publish: Publish) -> Message:
        route, properties, content = lane.route, publish.properties, publish.payload
        # Not the properties as a whole: subscription identifiers differ from one subscriber to the next.
        rest = (lane.topic, publish.first & 7, properties.content_type, properties.user, route.content_type, route.meta)
        known = self._by_content.get(content)
        if known and known[0] == rest:
            return known[1]
        size = len(content) + len(publish.topic) + len(properties.encoded) + _RECENT_OVERHEAD
        self._bytes += size
        if self._bytes > _RECENT_BYTES:
            self._by_content.clear()
            self._bytes = size
        message = message_of(route, lane.topic, publish)
        self._by_content[content] = rest, message
        return message


def _is_named(claim: Claim, identifiers: tuple[int, ...]) -> bool:
    return claim.tag in identifiers or (claim.subscription is not None and claim.subscription.identifier in identifiers)


def judge(guard: Guard, claims: tuple[Claim, ...], message: Message) -> tuple[Message, list[Claim]] | Refusal:
    """The message to deliver with the claims that take it, or else the weightiest reason why none does."""
    delivered, refusal = message, UNWANTED
    takers: list[Claim] = []
    route: Decision | None = None
    screened: Message | Refusal = UNWANTED
    deadline = perf_counter() + _BUDGET_SECONDS if len(claims) > 1 else 0.0
    for claim in claims:
        if not claim.wanted:
            continue
        if claim.route is not route:
            route, screened = claim.route, guard.screen(claim.route, message)
        result = screened
        if claim.subscription and claim.subscription.rules.steps and not isinstance(result, Refusal):
            late = deadline and perf_counter() > deadline
            result = _OVER_BUDGET if late else apply_rules(guard, claim.subscription.rules, result)
        if not isinstance(result, Refusal):
            delivered = delivered if takers else result
            takers.append(claim)
        elif refusal.routine or result.disconnect:
            refusal = result
    return (delivered, takers) if takers else refusal


def buffer_of(guard: Guard, claim: Claim) -> tuple[str, Buffer | None]:
    """The buffer in which a claim's messages wait: its name, and its bound.

    The policy that grants the subscription sets it. For a filter that none covers, the topic's own policy stands in.
    """
    subscription, route = claim.subscription, claim.route
    if subscription and subscription.subject.query is None:
        subject = subscription.subject
        granting = guard.route(Action.SUBSCRIBE, Space.TOPIC, subject.topic_filter, subject.share)
        if not granting.denial:
            return subscription.key, granting.buffer
    # No topic filter holds a NUL, so this is no subscription's key.
    name = f"{subscription.key if subscription else ''}\0{route.buffer.policy if route.buffer else ''}"
    return name, route.buffer
