"""Warnings about Configure, with which a client can route messages around the filters that are meant for it."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.neighbours import Neighbours
from sluicegate.analysis.reasoning.population import Demand
from sluicegate.analysis.reasoning.search import Question, Reasoner
from sluicegate.analysis.requests import log_in
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.identity import Client
from sluicegate.policy.policies import MessagingPolicy, Miss
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, Action, Space

_MOST_TRIED = 20  # policies with Configure, for one with filters


def warnings(revision: Revision) -> Iterator[Finding]:
    configuring = [policy for policy in revision.policies if Action.CONFIGURE in policy.spec.actions]
    # A route has two ends, so Configure on one queue alone leads nowhere.
    if not configuring or (
        len(configuring) == 1 and configuring[0].space is Space.QUEUE and configuring[0].destination.is_literal
    ):
        return
    reasoner = Reasoner(revision)
    near = {
        space: Neighbours(
            (at, (each.destination, each.clients)) for at, each in enumerate(configuring) if each.space is space
        )
        for space in Space
    }
    for resource, policy in revision.sourced_policies:
        others = islice(near[policy.space].of((policy.destination, policy.clients)), _MOST_TRIED)
        pairs = ((configuring[at], action) for at in others for action in policy.spec.actions)
        for other, action in pairs if policy.spec.filters else ():
            if (filters := _own_filters(revision, policy, action)) and _meet(reasoner, revision, policy, action, other):
                message = f"with Configure from policy {other.name}, a client can route these messages around {filters}"
                hint = "grant Configure only to other clients, or move the filters to the endpoint"
                yield Finding(Code.FILTER_BYPASS, resource.fault(("filters",), message, hint))
                break


def _own_filters(revision: Revision, policy: MessagingPolicy, action: Action) -> str:
    steps = () if action in MANAGING_ACTIONS else revision.steps(policy, stage_of(action))
    return ", ".join(
        step.name for step in steps if step.spec and not step.audit and step.name not in revision.spec.filters
    )


def _meet(
    reasoner: Reasoner, revision: Revision, policy: MessagingPolicy, action: Action, other: MessagingPolicy
) -> bool:
    """Whether one client has the action from the policy, and Configure from the other, on one destination."""
    within = [Demand(revision, each.clients, each) for each in dict.fromkeys((policy, other))]
    beyond = [(revision, list(revision.lists[policy.space, action].policies).index(policy))]
    question = Question((policy.space, action), within, beyond, partial(_has_both, revision, policy, action, other))
    return reasoner.answer(question).example is not None


def _has_both(
    revision: Revision,
    policy: MessagingPolicy,
    action: Action,
    other: MessagingPolicy,
    applicant: Client,
    name: str,
    exchange: str,
) -> bool:
    client = log_in(revision, applicant)
    if isinstance(bound := other.bind(client), Miss) or bound.miss(name, exchange=exchange):
        return False
    return Authorizer(revision, client).grant(action, policy.space, name, exchange) is policy
