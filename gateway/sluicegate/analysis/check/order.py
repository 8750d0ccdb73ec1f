"""Warnings about the order of policies: those that never get their turn, and those that stand ready behind another."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.neighbours import Neighbours
from sluicegate.analysis.reasoning.population import Demand
from sluicegate.analysis.reasoning.search import Answer, Question, Reasoner
from sluicegate.analysis.requests import log_in
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.identity import Client
from sluicegate.policy.policies import MessagingPolicy, Miss
from sluicegate.resources.manifests import Resource
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, Action, Space

_MOST_STAND_INS = 20  # that are tried for one policy


def warnings(revision: Revision, about: Resource[Model] | None = None) -> Iterator[Finding]:
    order, bundle = _Order(revision), revision.bundle
    for position, admitting in enumerate(bundle.connection_policies):
        if about is None or about is admitting:
            yield from _shadow_findings(revision, admitting, {"Connect": order.turn_to_admit(position)}, ())
    for resource, policy in zip(bundle.messaging_policies, revision.policies, strict=True):
        if about is not None and about is not resource:
            continue
        actions = dict.fromkeys(policy.spec.actions)
        answers = {str(action): order.turn(policy, action) for action in actions}
        with_terms = [str(action) for action in actions if _sets_terms(revision, policy, action)]
        yield from _shadow_findings(revision, resource, answers, with_terms)
        for action in actions:
            if not (stand_in := order.stand_in(policy, action)):
                continue
            other, lacking = stand_in
            message = (
                f"policy {other.name} grants some of the same {action} requests without {', '.join(lacking)}, "
                "and takes over if this policy is deleted"
            )
            hint = f"give {other.name} these filters too, or an except for these destinations"
            yield Finding(Code.FILTER_BYPASS, resource.fault(("filters",), message, hint))
            break


def _shadow_findings(
    revision: Revision, resource: Resource[Model], answers: dict[str, Answer], with_terms: Sequence[str]
) -> Iterator[Finding]:
    endpoint = revision.bundle.endpoint
    beaten = {action: answer for action, answer in answers.items() if not answer.example and not answer.undecided}
    winners = list(dict.fromkeys(name for answer in beaten.values() for name in answer.covering))
    if winners and (len(beaten) == len(answers) or any(action in with_terms for action in beaten)):
        who = ", ".join(winners[:5]) + (" and others" if len(winners) > 5 else "")
        message = f"in {endpoint}, every {' or '.join(beaten)} that it matches is first matched by {who}"
        yield Finding(Code.SHADOWED, resource.fault((), message, f"list it before {winners[0]}, or remove it"))
    elif not any(answer.example for answer in answers.values()) and len(beaten) < len(answers):
        message = f"no request was found that it decides in {endpoint}, nor a proof that there is none"
        yield Finding(Code.UNDECIDED, resource.fault((), message, "write a PolicyTest case that names this policy"))
    elif len(beaten) == len(answers) and any(answer.met_clients for answer in beaten.values()):
        message = f"it can match no destination in {endpoint}"
        yield Finding(Code.UNUSED, resource.fault((), message, "mend its pattern or its except, or remove it"))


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
        self._neighbours: dict[tuple[Space, Action], Neighbours] = {}

    def turn_to_admit(self, position: int) -> Answer:
        revision = self._revision
        demand = Demand(revision, revision.connection_policies[position].clients)

        def confirm(applicant: Client, _: str) -> bool:
            return revision.admitted.first(log_in(revision, applicant)) == position

        return self._reasoner.answer(Question(None, [demand], [(revision, position)], confirm))

    def turn(self, policy: MessagingPolicy, action: Action, also: MessagingPolicy | None = None) -> Answer:
        """Is there a request that the policy decides, and that `also` matches too?"""
        revision = self._revision
        within = [Demand(revision, each.clients, each) for each in (policy, also) if each]
        beyond = [(revision, self._positions[policy, action])]
        confirm = partial(self._decides, policy, action, also)
        return self._reasoner.answer(Question((policy.space, action), within, beyond, confirm))

    def stand_in(self, policy: MessagingPolicy, action: Action) -> tuple[MessagingPolicy, list[str]] | None:
        """A later policy that grants some of the same, and the filters that it lacks."""
        filters = _own_filters(self._revision, policy, action) if action not in MANAGING_ACTIONS else []
        if not filters:
            return None
        asked = (policy.space, action)
        listed = self._revision.lists[asked].policies
        if asked not in self._neighbours:
            self._neighbours[asked] = Neighbours(enumerate((each.destination, each.clients) for each in listed))
        positions = self._neighbours[asked].of((policy.destination, policy.clients))
        later = (listed[position] for position in positions if position > self._positions[policy, action])
        laxer = (other for other in later if not set(filters) <= set(other.spec.filters))
        for other in islice(laxer, _MOST_STAND_INS):
            if self.turn(policy, action, other).example:
                return other, [name for name in filters if name not in other.spec.filters]
        return None

    def _decides(
        self, policy: MessagingPolicy, action: Action, also: MessagingPolicy | None, applicant: Client, name: str
    ) -> bool:
        client = log_in(self._revision, applicant)
        if also and (isinstance(bound := also.bind(client), Miss) or bound.miss(name)):
            return False
        return Authorizer(self._revision, client).grant(action, policy.space, name) is policy
