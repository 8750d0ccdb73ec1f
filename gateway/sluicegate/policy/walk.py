"""The ordered walk: the first policy that matches grants, and no match denies."""

from collections.abc import Iterator, Sequence

from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.index import Index
from sluicegate.policy.policies import OTHER_DESTINATION, Binding, MessagingPolicy, Miss
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE


class ClientList:
    """Criteria in order, as in `blockedClients` or the connection policies."""

    def __init__(self, entries: Sequence[Criteria]) -> None:
        self._entries = entries
        self._index = Index([(None, criteria) for criteria in entries])

    def first(self, client: Client) -> int | None:
        """The position of the first entry that the client matches."""
        for position in self._index.for_client(client) if self._entries else ():
            if not self._entries[position].unmet(client):
                return position
        return None

    def matching(self, client: Client) -> Iterator[int]:
        return (position for position in self._index.for_client(client) if not self._entries[position].unmet(client))


class PolicyList:
    """The policies, in order, that could grant one action on one kind of destination."""

    def __init__(self, policies: Sequence[MessagingPolicy]) -> None:
        self.policies = policies
        self.index = Index([(policy.destination, policy.clients) for policy in policies])


class Walk:
    """One client's walks over a list. Each policy is bound to the client when it is first needed."""

    __slots__ = ("_bound", "_client", "_list", "_own")

    def __init__(self, policies: PolicyList, client: Client) -> None:
        self._list, self._client = policies, client
        self._own = policies.index.for_client(client)
        self._bound: dict[int, Binding | Miss] = {}

    def grant(
        self, name: str, protected: bool = False, exchange: str = TOPIC_EXCHANGE, routed: str | None = None
    ) -> MessagingPolicy | str:
        """The policy that grants the name. Failing that, a note on the first near miss, or ""."""
        note = ""
        for position in self._list.index.candidates(name, self._own):
            policy = self._list.policies[position]
            bound = self._bound.get(position)
            if bound is None:
                bound = policy.bind(self._client)
                if not isinstance(bound, Miss) or bound.surprising:  # policies for others cost this client no memory
                    self._bound[position] = bound
            if isinstance(bound, Miss):
                reason = bound.reason if bound.surprising else OTHER_DESTINATION
            elif not (reason := bound.miss(name, protected, exchange) or policy.exception_within(routed, self._client)):
                return policy
            if not note and reason is not OTHER_DESTINATION:
                note = f"policy {policy.name} does not apply: {reason}"
        return note
