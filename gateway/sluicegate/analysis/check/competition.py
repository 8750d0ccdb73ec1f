"""Policies whose consumers the gateway refuses, because they would cost other consumers messages."""

from collections.abc import Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.engine.competition import policy_losses
from sluicegate.engine.revision import Revision
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space


def errors(revision: Revision) -> Iterator[Finding]:
    sharing = revision.lists[Space.SUBSCRIPTION, Action.RECEIVE].policies
    for resource, policy in revision.sourced_policies:
        has_members = Action.SUBSCRIBE in policy.spec.actions and any(_same_clients(policy, each) for each in sharing)
        if policy in revision.denying or not (has_members or Action.RECEIVE in policy.spec.actions):
            continue
        who = "members of shared subscriptions" if has_members else "consumers"
        if reason := next(policy_losses(revision, policy), ""):
            cause, _, hint = reason.rpartition("; ")
            field = "filters" if policy.spec.filters or not policy.spec.content_types else "contentTypes"
            yield Finding(Code.LOSSY_FILTER, resource.fault((field,), f"its {who} are refused: {cause}", hint), True)
        if has_members and policy.excepted:
            message = "a member is refused if its shared filter overlaps this, as its group would lose those messages"
            fault = resource.fault(("except",), message, "grant the members their topics by a policy without except")
            yield Finding(Code.LOSSY_FILTER, fault, True)


def _same_clients(one: MessagingPolicy, other: MessagingPolicy) -> bool:
    """Whether the two plainly have clients in common. The gateway judges the other cases when a member subscribes."""
    return one.clients.is_everyone or other.clients.is_everyone or one.clients.specs == other.clients.specs
