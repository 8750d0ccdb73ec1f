"""Running the cases of PolicyTests."""

from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from sluicegate.analysis.explain import granting_policy
from sluicegate.analysis.revisions import all_faults, parse_tests, revision_of
from sluicegate.analysis.tracing import Trace, trace_request
from sluicegate.engine.revision import Revision
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.policy_test import Case, PolicyTestSpec
from sluicegate.resources.vocabulary import Action, Space

_LARGEST_CONTENT = 256 * 2**20


@dataclass(frozen=True, slots=True)
class Result:
    test: str
    case: Case
    outcome: str
    failure: str  # empty if the case passed
    file: str
    line: int
    seconds: float
    not_run: tuple[str, ...]  # the filters that lacked content, in a case that describes the rest of a message


@dataclass(slots=True)
class Report:
    results: list[Result] = field(default_factory=list)
    unreached: dict[str, list[str]] = field(default_factory=dict)  # by endpoint, the policies that decided no case

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failure]


def run_tests(manifests: Manifests, endpoint: str | None = None) -> Report:
    """Run every PolicyTest, or those for one endpoint. Raises InvalidInput."""
    tests, faults = parse_tests(manifests)
    if faults := all_faults(manifests) + faults:
        raise InvalidInput(faults)
    endpoints = [manifests.endpoint(endpoint)] if endpoint else list(manifests.all(EndpointSpec))
    subjects = [(test, _subject(manifests, test, endpoint)) for test in tests]
    report = Report()
    for each in endpoints:
        revision = revision_of(manifests, each)
        reached: set[str] = set()
        for test in (test for test, subject in subjects if subject is each):
            report.results += (_run(revision, test, position, reached) for position in range(len(test.spec.cases)))
        policies = map(str, (*revision.bundle.connection_policies, *revision.bundle.messaging_policies))
        if unreached := [policy for policy in policies if policy not in reached]:
            report.unreached[f"{each.namespace}/{each.name}".removeprefix("/")] = unreached
    if not report.results:
        which = f" for endpoint {endpoint}" if endpoint else ""
        raise InvalidInput([Fault(f"there is no PolicyTest{which}", "add one, or name the path that holds it")])
    return report


def _subject(manifests: Manifests, test: Resource[PolicyTestSpec], default: str | None) -> Resource[EndpointSpec]:
    name = test.spec.endpoint
    try:
        return (name and manifests.find(EndpointSpec, name, test.namespace)) or manifests.endpoint(name or default)
    except InvalidInput as invalid:
        (fault,) = invalid.faults
        hint = fault.hint.removesuffix(" with --endpoint")
        raise InvalidInput([test.fault(("endpoint",), fault.message, hint)]) from None


def _run(revision: Revision, test: Resource[PolicyTestSpec], position: int, reached: set[str]) -> Result:
    case, started = test.spec.cases[position], perf_counter()
    try:
        trace = trace_request(revision, case.request, _content_file(test, position), is_will=case.will is not None)
    except InvalidInput as invalid:
        within = ("will",) if case.will and not case.content_file else ()
        faults = (
            test.fault(("cases", position, *within, *each.field), each.message, each.hint) for each in invalid.faults
        )
        raise InvalidInput(list(faults)) from None
    authorizer, decision = trace.principal.authorizer, trace.decision
    if trace.admitted and (admitting := authorizer.connection_policy()):
        reached.add(f"ConnectionPolicy/{admitting.name}")
    if decision and decision.policy:
        reached.add(f"MessagingPolicy/{decision.policy.name}")
        sharing = trace.share and authorizer.grant(Action.RECEIVE, Space.SUBSCRIPTION, trace.share)
        if isinstance(sharing, MessagingPolicy):
            reached.add(f"MessagingPolicy/{sharing.name}")
    place = test.fault(("cases", position), "")
    failure, recorder = _failure(case, trace), trace.recorder
    not_run = tuple(
        dict.fromkeys(step.name for step in trace.steps if recorder.has_envelope and not recorder.can_run(step))
    )
    return Result(test.name, case, trace.verdict, failure, place.file, place.line, perf_counter() - started, not_run)


def _content_file(test: Resource[PolicyTestSpec], position: int) -> bytes | None:
    if not (name := test.spec.cases[position].content_file):
        return None
    path, problem = Path(test.origin.file if test.origin else "").parent / name, "is not a file"
    try:
        if path.is_file():
            with path.open("rb") as opened:
                return opened.read(_LARGEST_CONTENT)
    except OSError as error:
        problem = f"cannot be read: {(error.strerror or '').lower()}"
    raise InvalidInput([Fault(f"{path} {problem}", "give its path from the test's folder", field=("contentFile",))])


def _failure(case: Case, trace: Trace) -> str:
    policy, refusal = granting_policy(trace, case), trace.refusal
    if trace.verdict != case.expect:
        why = refusal.reason if refusal else f"granted by policy {policy}" if policy else "no policy stands in its way"
        return f"expected {case.expect}, but it is {trace.verdict}: {why}"
    if case.policy and case.policy not in (policy, granting_policy(trace, case.request)):
        return f"expected policy {case.policy}, but {f'policy {policy}' if policy else 'no policy'} grants it"
    if case.filter and refusal and case.filter != refusal.filter:
        return f"expected filter {case.filter}, but {refusal.filter} stops it"
    if case.reason and refusal and case.reason not in refusal.reason:
        return f"expected a reason with {case.reason!r}, but it is: {refusal.reason}"
    return ""
