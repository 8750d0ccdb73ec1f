"""Which offline clients a policy wants reported, and how many of the messages that passed were for each."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace

from sluicegate.dialects.subscriptions import Subject
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.subscriptions import Subscription, Subscriptions
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Login
from sluicegate.filters.rules import NO_RULES
from sluicegate.offline.traffic import Period
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.state.records import StoredSession
from sluicegate.tasks import in_turns

Counts = dict[tuple[str, float], Counter[str]]
"""For a session's key and the time at which its client left, the messages for each subscription."""


@dataclass(frozen=True, slots=True, eq=False)
class Interest:
    """One subscription of an offline client."""

    key: str  # of the session in the store
    login: Login
    since: float
    subscription: Subscription
    covered: bool  # a policy that asks for reports grants its whole filter
    has_exceptions: bool

    def filters(self) -> set[str]:
        return {self.subscription.filter_of(target) for target in self.subscription.targets}

    def takes(self, principal: Principal, topic: str) -> bool:
        subscription = self.subscription
        decision = principal.authorizer.decide(Action.SUBSCRIBE, Space.TOPIC, topic)
        if decision.policy is None or not (subscription.entries is None or decision.entry in subscription.entries):
            return False
        return self.covered or decision.policy.spec.disconnected_client_notification


def interests_of(enforcer: Enforcer, key: str, session: StoredSession) -> list[Interest]:
    """The policy that supplies a subscription's limits decides. Where none covers it, each topic's own policy does."""
    if session.absence is None:
        return []
    login, principal, found = session.record.login, Principal(enforcer, session.record.login), []
    grant = principal.authorizer.grant
    for stored in session.record.subscriptions:
        if stored.ended or not stored.targets:
            continue
        try:
            subscription = subscribing.restore(replace(stored, rules=()))
        except ValueError:  # a STOMP name that MQTT cannot spell
            continue
        subject = subscription.subject
        granting: MessagingPolicy | Refusal | None = None
        if subject.query is None:
            granting = grant(Action.SUBSCRIBE, Space.TOPIC, subject.name)
        else:
            subscription = subscribing.revised(principal, subscription)
        deciding = granting if subject.share is None else grant(Action.RECEIVE, Space.SUBSCRIPTION, subject.share)
        if isinstance(granting, MessagingPolicy) and isinstance(deciding, MessagingPolicy):
            if deciding.spec.disconnected_client_notification:
                exceptions = bool(granting.spec.excepted)
                found.append(Interest(key, login, session.absence.since, subscription, True, exceptions))
        elif subject.share is None:
            found.append(Interest(key, login, session.absence.since, subscription, False, True))
    return found


class OfflineSessions:
    """Interests, filed by topic filter."""

    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer
        self._of: dict[str, list[Interest]] = {}
        self._in: dict[str, set[Interest]] = {}
        self._filters = Subscriptions(enforcer.revision.dialect)

    def since(self, key: str) -> float | None:
        return self._of[key][0].since if key in self._of else None

    def put(self, key: str, interests: list[Interest]) -> None:
        for old in self._of.pop(key, ()):
            for name in old.filters():
                self._in[name].remove(old)
                if not self._in[name]:
                    del self._in[name]
                    self._filters.put(name, None)
        for interest in interests:
            self._of[key] = interests
            for name in interest.filters():
                if name not in self._in:
                    self._filters.put(name, Subscription(name, Subject(name), NO_RULES, (name,)))
                self._in.setdefault(name, set()).add(interest)

    async def count(self, period: Period, counts: Counts) -> None:
        """Add the period's messages to `counts`."""
        topics_of: dict[str, list[str]] = {}
        async for topic in in_turns(period.times if self._of else ()):
            for name, _ in self._filters.matching(topic):
                topics_of.setdefault(name, []).append(topic)
        totals = {name: sum(len(period.times[topic]) for topic in topics) for name, topics in topics_of.items()}
        async for interest in in_turns({interest for name in topics_of for interest in self._in[name]}):
            names = interest.filters() & topics_of.keys()
            if interest.since <= period.began and not interest.has_exceptions:
                number = totals[names.pop()]
            else:
                number, principal = 0, Principal(self._enforcer, interest.login)
                async for topic in in_turns({topic for name in names for topic in topics_of[name]}):
                    times = period.times[topic]
                    if times[-1] >= interest.since and interest.takes(principal, topic):
                        number += len(times) - bisect_left(times, interest.since)
            if number:
                counts.setdefault((interest.key, interest.since), Counter())[interest.subscription.key] += number
