"""What an endpoint has to say of the policies that ask to attach to it, and the status that they get from that."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

from sluicegate.engine.delegating import Detached, Policy, no_such_endpoint
from sluicegate_operator import kinds
from sluicegate_operator.plan.conditions import ConditionType, Problem, Reason, Status
from sluicegate_operator.plan.status import Rollout, not_everywhere
from sluicegate_operator.plan.teams import EndpointName, Request
from sluicegate_operator.plan.validation import Key, Validation

_POLICY = f"{kinds.MESSAGING_POLICY.name}/"
_WAITING = Problem(Reason.PENDING, "Waiting for the endpoint to be compiled.", certain=False)


class Finding(NamedTuple):
    """Of one resource, as it was when it had this validation."""

    validation: Validation
    detached: Problem | None
    not_ready: Problem | None


Reply = Mapping[Key, Finding]


def reply_to(namespace: str, request: Request, rollout: Rollout) -> Reply:
    compilation, reply = rollout.compilation, {}
    answer = compilation.answers.get(namespace)
    for key, validation in request.validations.items():
        kind, _, name = key.partition("/")
        held = answer.attached.get(f"{kind}/{namespace}/{name}") if answer else None
        if answer is None and key.startswith(_POLICY):
            problem = Problem(Reason.NOT_DELEGATED, f"{rollout.key} is not usable, so it delegates nothing.")
            reply[key] = Finding(validation, problem, problem)
        elif answer and key.startswith(_POLICY) and name in answer.detached:
            problem = _problem(answer.detached[name], denies=held is not None)
            reply[key] = Finding(validation, problem, problem)
        elif held:
            trouble = compilation.denying_for_teams.get(held.key) or not_everywhere(held.key, held.text, [rollout])
            reply[key] = Finding(validation, None, trouble)
    return reply


def _problem(detached: Detached, denies: bool = False) -> Problem:
    effect = "Until it attaches again, its last form denies what it matched." if denies else "It grants nothing."
    return Problem(Reason(detached.cause), f"{effect} {detached.fault}")


def with_replies(
    statuses: dict[Key, Status],
    namespace: str,
    requests: Mapping[EndpointName, Request],
    replies: Mapping[EndpointName, Reply | None],
) -> dict[Key, Status]:
    """A reply is None if there is no such endpoint. One endpoint's refusal shows, whatever the others say."""
    findings: dict[Key, list[Finding]] = {}
    for endpoint in sorted(requests):
        for key, finding in _findings(namespace, endpoint, requests[endpoint], replies[endpoint]):
            findings.setdefault(key, []).append(finding)
    for key, found in findings.items():
        problems = dict(statuses[key].problems)
        local = problems[ConditionType.READY]
        if key.startswith(_POLICY):
            problems[ConditionType.ATTACHED] = _worst([each.detached for each in found])
        troubles = [None if local and local.reason is Reason.UNUSED else local, *(each.not_ready for each in found)]
        problems[ConditionType.READY] = _worst([problems.get(ConditionType.ATTACHED), *troubles])
        conflict = next((each for each in troubles if each and each.reason is Reason.CONFLICTED), None)
        problems[ConditionType.ACCEPTED] = problems[ConditionType.ACCEPTED] or conflict
        statuses[key] = replace(statuses[key], problems=problems)
    return statuses


def _findings(
    namespace: str, endpoint: EndpointName, request: Request, reply: Reply | None
) -> Iterator[tuple[Key, Finding]]:
    for key, validation in request.validations.items():
        finding = reply.get(key) if reply else None
        if validation.form is None:
            yield key, Finding(validation, validation.problem, validation.problem)
        elif finding and finding.validation is validation:
            yield key, finding
        elif reply is None and key.startswith(_POLICY):
            policy = cast(Policy, validation.form.resource)
            position = [(each.namespace or namespace, each.name) for each in policy.spec.endpoints].index(endpoint)
            problem = _problem(no_such_endpoint(policy, position, endpoint[0]))
            yield key, Finding(validation, problem, problem)
        elif finding or key.startswith(_POLICY):
            yield key, Finding(validation, _WAITING, _WAITING)


def _worst(problems: list[Problem | None]) -> Problem | None:
    return max(filter(None, problems), key=lambda problem: problem.certain, default=None)
