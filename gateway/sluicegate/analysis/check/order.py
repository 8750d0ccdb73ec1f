"""Warnings about policies that never get their turn."""

from collections.abc import Iterator, Sequence
from functools import partial

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.population import Demand
from sluicegate.analysis.reasoning.search import Answer, Question, Reasoner
from sluicegate.analysis.requests import log_in
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.identity import Client
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.faults import FieldPath
from sluicegate.resources.manifests import Resource
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, Action


def warnings(revision: Revision, about: Resource[Model] | None = None) -> Iterator[Finding]:
    order, bundle = _Order(revision), revision.bundle
    for position, admitting in enumerate(bundle.connection_policies):
        if about is None or about is admitting:
            yield from _shadow_findings(revision, admitting, {"Connect": order.turn_to_admit(position)}, ())
    for resource, policy in revision.sourced_policies:
        if about is not None and about is not resource:
            continue
        actions = dict.fromkeys(policy.spec.actions)
        answers = {str(action): order.turn(policy, action) for action in actions}
        with_terms = [str(action) for action in actions if _sets_terms(revision, policy, action)]
        yield from _shadow_findings(revision, resource, answers, with_terms, policy.field if policy.field[1:] else ())


def _shadow_findings(
    revision: Revision,
    resource: Resource[Model],
    answers: dict[str, Answer],
    with_terms: Sequence[str],
    path: FieldPath = (),
) -> Iterator[Finding]:
    """`path` is that of the pattern, where a policy has a list of them."""
    endpoint = revision.bundle.endpoint
    beaten = {action: answer for action, answer in answers.items() if not answer.example and not answer.undecided}
    winners = list(dict.fromkeys(name for answer in beaten.values() for name in answer.covering))
    if winners and (len(beaten) == len(answers) or any(action in with_terms for action in beaten)):
        who = ", ".join(winners[:5]) + (" and others" if len(winners) > 5 else "")
        message = f"in {endpoint}, every {' or '.join(beaten)} that it matches is first matched by {who}"
        hint = "remove it" if winners[0] == resource.name else f"list it before {winners[0]}, or remove it"
        yield Finding(Code.SHADOWED, resource.fault(path, message, hint))
    elif not any(answer.example for answer in answers.values()) and len(beaten) < len(answers):
        message = f"no request was found that it decides in {endpoint}, nor a proof that there is none"
        yield Finding(Code.UNDECIDED, resource.fault(path, message, "write a PolicyTest case that names this policy"))
    elif len(beaten) == len(answers) and any(answer.met_clients for answer in beaten.values()):
        message = f"it can match no destination in {endpoint}"
        yield Finding(Code.UNUSED, resource.fault(path, message, "mend its pattern or its except, or remove it"))


def _sets_terms(revision: Revision, policy: MessagingPolicy, action: Action) -> bool:
    decision = revision.decision(action, policy, None)
    limits = (decision.rate_limit, decision.time_to_live, decision.buffer, policy.spec.content_types)
    return action not in MANAGING_ACTIONS and bool(any(limits) or _own_filters(revision, policy, action))


def _own_filters(revision: Revision, policy: MessagingPolicy, action: Action) -> list[str]:
    steps = [step for step in revision.steps(policy, stage_of(action)) if step.spec and not step.audit]
    return [step.name for step in steps if step.name not in revision.spec.filters]


class _Order:
    def __init__(self, revision: Revision) -> None:
        self._revision, self._reasoner = revision, Reasoner(revision)
        self._positions = {
            (policy, action): position
            for (_, action), listed in revision.lists.items()
            for position, policy in enumerate(listed.policies)
        }

    def turn_to_admit(self, position: int) -> Answer:
        revision = self._revision
        demand = Demand(revision, revision.connection_policies[position].clients)

        def confirm(applicant: Client, *_: str) -> bool:
            return revision.admitted.first(log_in(revision, applicant)) == position

        return self._reasoner.answer(Question(None, [demand], [(revision, position)], confirm))

    def turn(self, policy: MessagingPolicy, action: Action) -> Answer:
        """Is there a request that the policy decides?"""
        revision = self._revision
        within = [Demand(revision, policy.clients, policy)]
        beyond = [(revision, self._positions[policy, action])]
        confirm = partial(self._decides, policy, action)
        return self._reasoner.answer(Question((policy.space, action), within, beyond, confirm))

    def _decides(self, policy: MessagingPolicy, action: Action, applicant: Client, name: str, exchange: str) -> bool:
        client = log_in(self._revision, applicant)
        return Authorizer(self._revision, client).grant(action, policy.space, name, exchange) is policy
