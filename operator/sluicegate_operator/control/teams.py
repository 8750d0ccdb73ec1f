"""Carries requests from the teams' namespaces to those of the endpoints, and replies back.

Each namespace reads its own resources in its own passes, so an endpoint never waits for a team.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from sluicegate_operator import kinds
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.plan.team_status import Reply
from sluicegate_operator.plan.teams import EndpointName, Request, named_endpoints


class Teams:
    def __init__(self, cache: Cache, enqueue: Callable[[str], None]) -> None:
        self._cache, self._enqueue = cache, enqueue
        # A request is None until its namespace has had a pass. Leaving it out would revoke it at each change of leader.
        self._requests: dict[EndpointName, dict[str, Request | None]] = defaultdict(dict)
        self._asked: dict[str, set[EndpointName]] = {}
        self._labels: dict[str, dict[str, str] | None] = {}
        self._replies: dict[str, Mapping[str, Mapping[str, Reply]]] = {}  # by namespace, endpoint and team
        for namespace in cache.namespaces():
            for policy in cache.objects(kinds.MESSAGING_POLICY, namespace).values():
                for endpoint in named_endpoints(namespace, policy):
                    self._requests[endpoint][namespace] = None
                    self._asked.setdefault(namespace, set()).add(endpoint)

    def ask(self, namespace: str, requests: Mapping[EndpointName, Request]) -> None:
        for endpoint in self._asked.pop(namespace, set()) - requests.keys():
            del self._requests[endpoint][namespace]
            if not self._requests[endpoint]:
                del self._requests[endpoint]
            self._wake(endpoint)
        for endpoint, request in requests.items():
            if self._requests[endpoint].get(namespace) != request:
                self._requests[endpoint][namespace] = request
                self._wake(endpoint)
        if requests:
            self._asked[namespace] = set(requests)
        else:
            self._labels.pop(namespace, None)

    def follow_labels(self, namespace: str) -> None:
        """A withdrawn label must not wait for the team's own pass, which the team can make slow."""
        labels = self._cache.labels(namespace)
        if namespace in self._asked and self._labels.get(namespace, ()) != labels:
            self._labels[namespace] = labels
            for endpoint in self._asked[namespace]:
                self._wake(endpoint)

    def requests_to(self, endpoint: EndpointName) -> dict[str, Request | None]:
        return dict(sorted(self._requests.get(endpoint, {}).items()))

    def reply(self, namespace: str, replies: Mapping[str, Mapping[str, Reply]]) -> None:
        """For every endpoint of the namespace. Only teams for which something has changed get a pass."""
        before = self._replies.pop(namespace, {})
        if replies:
            self._replies[namespace] = replies
        for name in before.keys() | replies.keys():
            for team in self._requests.get((namespace, name), ()):
                if name not in replies or before.get(name, {}).get(team) != replies[name].get(team):
                    self._enqueue(team)

    def reply_from(self, endpoint: EndpointName, team: str) -> Reply | None:
        """None if there is no such endpoint."""
        return self._replies.get(endpoint[0], {}).get(endpoint[1], {}).get(team, {}) if self._exists(endpoint) else None

    def _exists(self, endpoint: EndpointName) -> bool:
        found = self._cache.objects(kinds.ENDPOINT, endpoint[0]).get(endpoint[1])
        return found is not None and "deletionTimestamp" not in found["metadata"]

    def _wake(self, endpoint: EndpointName) -> None:
        if self._exists(endpoint):
            self._enqueue(endpoint[0])
