"""The topics whose messages may count for an offline client. Only these need leave the fast path."""

from collections.abc import Sequence

from sluicegate.policy.index import Index
from sluicegate.policy.matching import Wildcard, matcher
from sluicegate.policy.patterns import Variable
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space


class ReportedTopics:
    def __init__(self, policies: Sequence[MessagingPolicy]) -> None:
        asking = [policy for policy in policies if policy.spec.disconnected_client_notification]
        # A shared subscription may be to any topic that its members can read.
        if any(policy.space is Space.SUBSCRIPTION for policy in asking):
            asking = list(policies)
        patterns = [p.destination for p in asking if p.space is Space.TOPIC and Action.SUBSCRIBE in p.spec.actions]
        self._index = Index([(pattern, None) for pattern in patterns])
        self._matchers = [
            matcher([Wildcard.ANY if isinstance(token, Variable) else token for token in pattern.tokens])
            for pattern in patterns
        ]

    def __contains__(self, topic: str) -> bool:
        # `a/*` grants the filter `a/#`, which takes in the topic `a`.
        return any(
            self._matchers[position](name)
            for name in (topic, f"{topic}/#")
            for position in self._index.candidates(name, self._index.for_client())
        )
