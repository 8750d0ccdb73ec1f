"""What one revision's policies say of one client. Its answers are the same in Audit mode, and leave no record."""

from sluicegate.engine.decisions import Decision, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.overlap import filter_tokens, overlap
from sluicegate.policy.policies import Binding, ConnectionPolicy, MessagingPolicy
from sluicegate.policy.walk import Walk
from sluicegate.resources.vocabulary import ACTIONS, TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space


class Authorizer:
    def __init__(self, revision: Revision, client: Client) -> None:
        self.revision, self.client = revision, client
        self._walks: dict[tuple[Space, Action], Walk] = {}

    def connection_policy(self) -> ConnectionPolicy | None:
        position = self.revision.admitted.first(self.client)
        return None if position is None else self.revision.connection_policies[position]

    def grant(
        self, action: Action, space: Space, name: str, exchange: str = TOPIC_EXCHANGE, routed: str | None = None
    ) -> MessagingPolicy | Refusal:
        """The first policy that grants the action on a name or topic filter.

        `routed` is the queue or topic filter whose messages a Configure would send another way. All of it must be free
        of exceptions, and of the gateway's own destinations.
        """
        revision, is_default = self.revision, exchange == TOPIC_EXCHANGE
        objection = revision.dialect.objection(name) if space is Space.TOPIC and is_default else ""
        name = revision.canonical(space, name)
        protected = is_default and (space, name) in revision.own_destinations
        if protected and action in WRITING_ACTIONS:
            objection = "only the gateway writes there"
        if routed is not None and is_default and self._takes_in_own(space, routed):
            objection = "the gateway's own destinations cannot be routed"
        walk = self._walks.get((space, action))
        if walk is None:
            walk = self._walks[space, action] = Walk(revision.lists[space, action], self.client)
        found = objection or walk.grant(name, protected, exchange, routed if space is Space.TOPIC else None)
        if isinstance(found, MessagingPolicy):
            return revision.denying.get(found, found)
        where = f"this {space}" if is_default else f"this {space} of exchange {exchange}"
        return denied(f"no policy grants {action} on {where}" + (f" ({found})" if found else ""))

    def has_any_grant(self, space: Space, name: str) -> bool:
        """Whether the client may do anything with a queue, or with some topic of an exchange."""
        if space is not Space.TOPIC:
            return any(not isinstance(self.grant(action, space, name), Refusal) for action in ACTIONS[space])
        revision = self.revision
        bound = (
            each.bind(self.client) for each in revision.policies if each.space is space and each not in revision.denying
        )
        return any(isinstance(each, Binding) and each.exchange(name) for each in bound)

    def _takes_in_own(self, space: Space, routed: str) -> bool:
        tokens = filter_tokens(routed) if space is Space.TOPIC else [routed]
        return any(kind is space and overlap([own], tokens) for kind, own in self.revision.own_destinations)

    def decide(
        self, action: Action, space: Space, name: str, shared_as: str | None = None, exchange: str = TOPIC_EXCHANGE
    ) -> Decision:
        """What holds for messages on a destination, reached through the shared subscription `shared_as` if given."""
        revision = self.revision
        is_described = space is Space.TOPIC and exchange == TOPIC_EXCHANGE
        entry = revision.topic_entry(revision.canonical(space, name)) if is_described else None
        policy = self.grant(action, space, name, exchange)
        if isinstance(policy, Refusal):
            return revision.denial(action, policy, entry)
        sharing = None if shared_as is None else self.grant(Action.RECEIVE, Space.SUBSCRIPTION, shared_as)
        if isinstance(sharing, Refusal):
            return revision.denial(action, sharing, entry)
        return revision.decision(action, policy, entry, sharing)
