"""Works out the status of every resource in a namespace."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate_operator import kinds
from sluicegate_operator.plan.compilation import Compilation, Texts, endpoint_key
from sluicegate_operator.plan.conditions import (
    ConditionType,
    Problem,
    Reason,
    Status,
    condition_types,
    enumerate_briefly,
)
from sluicegate_operator.plan.pods import GatewayPod
from sluicegate_operator.plan.validation import Key, Validation, references


@dataclass(frozen=True, slots=True)
class Report:
    """What a gateway last said on its admin port. Without a revision, it does not answer."""

    revision: str | None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Rollout:
    """One endpoint, from its compilation to its gateways."""

    key: Key
    compilation: Compilation
    write_error: str | None
    pods: Sequence[GatewayPod]
    reports: Mapping[str, Report | None]  # by pod, for the gateways that run; None until one has been asked
    revisions: Mapping[str, Texts]  # what each revision holds, for those that gateways may still run
    exposed: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by pod, the broker's ports that others reach

    @property
    def revision(self) -> str | None:
        return self.compilation.configuration.revision if self.compilation.configuration else None


def statuses(
    generations: Mapping[Key, int], validations: Mapping[Key, Validation], rollouts: Iterable[Rollout]
) -> dict[Key, Status]:
    users: dict[Key, list[Rollout]] = defaultdict(list)
    for rollout in rollouts:
        for key in rollout.compilation.inputs:
            users[key].append(rollout)
    return {
        key: _of_endpoint(generation, users[key][0])
        if key.startswith(f"{kinds.ENDPOINT.name}/")
        else _of_part(key, generation, validations, users[key])
        for key, generation in generations.items()
    }


def _of_endpoint(generation: int, rollout: Rollout) -> Status:
    compilation = rollout.compilation
    own = compilation.fallbacks.get(rollout.key)
    oversize = next((found for found in compilation.fallbacks.values() if found.reason is Reason.TOO_LARGE), None)
    unwritten = Problem(Reason.WRITE_FAILED, rollout.write_error) if rollout.write_error else None
    programmed = own or oversize or unwritten
    waiting = own if own and own.reason is Reason.BACKEND_NOT_FOUND else None
    unusable = {
        key: found for key, found in {**compilation.denying, **compilation.fallbacks}.items() if key != rollout.key
    }
    missing = [key for key, validation in compilation.inputs.items() if validation is None]
    current = {pod for pod, report in rollout.reports.items() if report and report.revision == rollout.revision}
    ready = _exposed(rollout) or programmed or _restart_required(rollout) or _not_in_force(rollout, current)
    problems = {
        ConditionType.ACCEPTED: own if own and own.reason is Reason.INVALID else None,
        ConditionType.RESOLVED_REFS: waiting
        or (_unresolved(missing, unusable, compilation.denying) if compilation.configuration else own),
        ConditionType.PROGRAMMED: programmed,
        ConditionType.READY: ready or _incomplete(rollout),
    }
    updated = len(current) if rollout.revision else 0
    details = {"revision": rollout.revision, "gateways": len(rollout.reports), "updatedGateways": updated}
    return Status(generation, problems, details)


def _of_part(key: Key, generation: int, validations: Mapping[Key, Validation], users: Sequence[Rollout]) -> Status:
    """The status of a policy or a filter."""
    validation = validations[key]
    troubles = (user.compilation.fallbacks.get(key) or user.compilation.denying.get(key) for user in users)
    fallback = next(filter(None, troubles), None)
    types = condition_types(key.partition("/")[0])
    if validation.form is None:
        return Status(generation, dict.fromkeys(types, validation.problem))
    wanted = {reference: validations.get(reference) for reference in references(validation.form.resource)}
    missing = [reference for reference, found in wanted.items() if found is None]
    invalid = {name: found.problem for name, found in wanted.items() if found and found.faults}
    problems = {
        ConditionType.ACCEPTED: fallback if fallback and fallback.reason is Reason.CONFLICTED else None,
        ConditionType.RESOLVED_REFS: _unresolved(missing, invalid, {}),
        ConditionType.READY: fallback or not_everywhere(key, validation.form.text, users),
    }
    if isinstance(spec := validation.form.resource.spec, ClientBlockSpec):
        absent = [name for name in map(endpoint_key, spec.endpoints or ()) if name not in validations]
        if absent:
            problem = Problem(
                Reason.BACKEND_NOT_FOUND, f"Not found: {enumerate_briefly(absent)}. Nobody is blocked there."
            )
            problems[ConditionType.RESOLVED_REFS] = problems[ConditionType.READY] = problem
    return Status(generation, {each: problems[each] for each in types})


def _unresolved(missing: Sequence[Key], unusable: Mapping[Key, Problem], denying: Container[Key]) -> Problem | None:
    if missing:
        effect = "A missing policy grants nothing, and traffic that needs a missing filter fails."
        if deleted := [key for key in missing if key in denying]:
            effect += f" Until they are unlisted, these deny what they matched: {enumerate_briefly(deleted)}."
        return Problem(Reason.BACKEND_NOT_FOUND, f"Not found: {enumerate_briefly(missing)}. {effect}")
    if unusable:
        key, first = next(iter(unusable.items()))
        effect = "" if key in denying else " The first keeps its last good form, or counts as missing."
        return Problem(first.reason, f"Not usable: {enumerate_briefly(list(unusable))}.{effect} {first.message}")
    return None


def _exposed(rollout: Rollout) -> Problem | None:
    places = [f"port {port} of pod {pod}" for pod, ports in sorted(rollout.exposed.items()) for port in ports]
    if not places:
        return None
    advice = "make it listen on 127.0.0.1 only, or close the port with a NetworkPolicy"
    return Problem(
        Reason.BROKER_EXPOSED, f"The broker answers without the gateway, at {enumerate_briefly(places)}; {advice}."
    )


def _restart_required(rollout: Rollout) -> Problem | None:
    configuration = rollout.compilation.configuration
    lacking = {
        pod.name: lacks
        for pod in rollout.pods
        if configuration and (lacks := pod.lacks(configuration.spec, configuration.filter_secrets))
    }
    if not lacking:
        return None
    needs = enumerate_briefly([f"{pod} lacks {' and '.join(lacks)}" for pod, lacks in sorted(lacking.items())])
    return Problem(Reason.RESTART_REQUIRED, f"Pod {needs}; recreate the pods, as with kubectl rollout restart.")


def _incomplete(rollout: Rollout) -> Problem | None:
    """A gateway takes a revision's policies even if it cannot open one of its listeners."""
    for pod, report in sorted(rollout.reports.items()):
        if report and report.error:
            return Problem(Reason.RELOAD_FAILED, f"Pod {pod} enforces this revision, but reports: {report.error}")
    return None


def not_everywhere(key: Key, text: bytes, users: Sequence[Rollout]) -> Problem | None:
    """Judged by what each gateway's revision holds, so that an edit to one policy leaves the others Ready."""
    if not users:
        return Problem(Reason.UNUSED, "No endpoint uses it.")
    found = []
    for user in users:
        running = ((pod, user.revisions.get(each.revision or "", {})) for pod, each in user.reports.items() if each)
        found.append(_not_in_force(user, {pod for pod, texts in running if texts.get(key) == text}))
    return max(filter(None, found), key=lambda problem: problem.certain, default=None)


def _not_in_force(rollout: Rollout, current: set[str]) -> Problem | None:
    if not rollout.reports:
        return Problem(Reason.NO_GATEWAYS, f"No gateway runs {rollout.key}; label a pod, or add one to the chart.")
    behind = {pod: rollout.reports[pod] for pod in sorted(rollout.reports.keys() - current)}
    for pod, report in behind.items():
        if report and report.revision is None:
            return Problem(Reason.UNREACHABLE, f"The admin port of pod {pod} does not answer the operator.")
        if report and report.error:
            return Problem(Reason.RELOAD_FAILED, f"Pod {pod} keeps an earlier revision: {report.error}")
    if behind:
        # The message names no pod, or every policy's status would be rewritten as each gateway catches up.
        return Problem(Reason.PENDING, f"Waiting for the gateways of {rollout.key}.", certain=any(behind.values()))
    return None
