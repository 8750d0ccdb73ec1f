"""What one revision's policies say of one client. Its answers are the same in Audit mode, and leave no record."""

from sluicegate.engine.decisions import Decision, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.policies import ConnectionPolicy, MessagingPolicy
from sluicegate.policy.walk import Walk
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Action, Space


class Authorizer:
    def __init__(self, revision: Revision, client: Client) -> None:
        self.revision, self.client = revision, client
        self._walks: dict[tuple[Space, Action], Walk] = {}

    def connection_policy(self) -> ConnectionPolicy | None:
        position = self.revision.admitted.first(self.client)
        return None if position is None else self.revision.connection_policies[position]

    def grant(self, action: Action, space: Space, name: str) -> MessagingPolicy | Refusal:
        """The first policy that grants the action on a name or topic filter."""
        revision = self.revision
        objection = revision.dialect.objection(name) if space is Space.TOPIC else ""
        name = revision.canonical(space, name)
        protected = (space, name) in revision.own_destinations
        if protected and action in WRITING_ACTIONS:
            objection = "only the gateway writes there"
        walk = self._walks.get((space, action))
        if walk is None:
            walk = self._walks[space, action] = Walk(revision.lists[space, action], self.client)
        found = objection or walk.grant(name, protected)
        if isinstance(found, MessagingPolicy):
            return revision.denying.get(found, found)
        return denied(f"no policy grants {action} on this {space}" + (f" ({found})" if found else ""))

    def decide(self, action: Action, space: Space, name: str, shared_as: str | None = None) -> Decision:
        """What holds for messages on a destination, reached through the shared subscription `shared_as` if given."""
        revision = self.revision
        entry = revision.topic_entry(revision.canonical(space, name)) if space is Space.TOPIC else None
        policy = self.grant(action, space, name)
        if isinstance(policy, Refusal):
            return revision.denial(action, policy, entry)
        sharing = None if shared_as is None else self.grant(Action.RECEIVE, Space.SUBSCRIPTION, shared_as)
        if isinstance(sharing, Refusal):
            return revision.denial(action, sharing, entry)
        return revision.decision(action, policy, entry, sharing)
