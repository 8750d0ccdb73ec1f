"""Explaining a refusal that has happened. Nothing is judged again: its outcome and reason are the recorded ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from sluicegate.analysis.explain import Phase, Result, Step, describe_client, limits_of, policy_steps
from sluicegate.analysis.tracing import Recorder
from sluicegate.enforcement import admission
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.recent import Refused
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.revision import Revision
from sluicegate.resources.vocabulary import ACTIONS, TOPIC_EXCHANGE, Action

# The other fields of an endpoint are compared as they are, since any of them may be behind a refusal.
_WORKED_OUT = {"connection_policies", "messaging_policies", "blocked_clients", "filters", "mode"}
_NO_BEARING = {"access_log", "telemetry", "notifications"}


class Account(TypedDict):
    outcome: str
    reason: str
    audited: bool
    steps: list[Step]  # under the revision that refused
    today: list[str] | None  # how the revision in force differs for this request; None if it is the same revision


def explain_refusal(refused: Refused, current: Revision) -> Account:
    refusal, then = refused.refusal, refused.revision
    return Account(
        outcome=refusal.outcome.value,
        reason=refusal.reason,
        audited=refused.audited,
        steps=list(_steps(refused)),
        today=None if then and then.id == current.id else list(_differences(refused, current)),
    )


def _decision(authorizer: Authorizer, refused: Refused) -> Decision | None:
    """None where no policy has a say. The only destination that a login has is that of its will."""
    target = refused.target
    action = Action.PUBLISH if target.action == CONNECT else Action(target.action)
    is_named = target.name or target.exchange != TOPIC_EXCHANGE
    if not is_named or target.mark == "temporary" or action not in ACTIONS[target.space]:
        return None
    return authorizer.decide(action, target.space, target.name, None, target.exchange)


def _steps(refused: Refused) -> Iterator[Step]:
    refusal, target = refused.refusal, refused.target
    yield Step(phase="identity", name="client", result="note", reason=describe_client(refused.client))
    if refused.revision is None:
        yield Step(phase="policy", name="", result="note", reason="that revision's policies are no longer kept")
    else:
        authorizer = Authorizer(refused.revision.uncounted(), refused.client)
        if admitting := authorizer.connection_policy():
            yield Step(phase="connection", name=admitting.name, result="matched", reason="the client matches it")
        if decision := _decision(authorizer, refused):
            yield from policy_steps(authorizer, decision.action, target.space, target.name, target.exchange)
            if decision.denial and decision.denial.reason == refusal.reason:
                return
            yield from _filters(decision, refusal)
            if decision.policy and refusal.policy == decision.policy.name and not refusal.filter:
                for name, text in limits_of(decision).items():
                    yield Step(phase="limit", name=name, result="applies", reason=text)
    if refusal.filter:
        result: Result = "failed" if refusal.outcome is Outcome.FAILED else "rejected"
        yield Step(phase="filter", name=refusal.filter, result=result, reason=refusal.reason)
    else:
        phase: Phase = "connection" if target.action == CONNECT else "policy"
        yield Step(phase=phase, name="", result="refused", reason=refusal.reason)


def _filters(decision: Decision, refusal: Refusal) -> Iterator[Step]:
    """Those before the one that stopped the message."""
    names = [step.name for step in decision.steps]
    for name in names[: names.index(refusal.filter)] if refusal.filter in names else ():
        yield Step(phase="filter", name=name, result="passed", reason="it did not stop the message")


@dataclass(frozen=True, slots=True)
class _Standing:
    """All that a revision says of a request without seeing its content."""

    login: str
    grant: str
    filters: object = None
    limits: object = None

    @classmethod
    def under(cls, revision: Revision, refused: Refused) -> "_Standing":
        enforcer = Enforcer(revision.uncounted())
        enforcer.records = recorder = Recorder(has_content=False)
        principal = Principal(enforcer, refused.login)
        if objection := admission.objection(principal) or next(iter(recorder.waived), None):
            login = f"it refuses the client: {objection.reason}"
        elif admission.objection(principal, durable=True) or recorder.waived:
            login = "its connection policy admits the client, without a durable session"
        else:
            login = "its connection policy admits the client"
        decision = _decision(principal.authorizer, refused)
        if decision is None or decision.policy is None:
            return cls(login, f"it denies this: {decision.denial.reason}" if decision and decision.denial else "")
        filters = [(step.name, step.spec) for step in decision.steps]
        content = decision.policy.spec.content_types, decision.content_type, filters
        return cls(login, f"policy {decision.policy.name} grants this", content, limits_of(decision))


def _differences(refused: Refused, current: Revision) -> Iterator[str]:
    now = _Standing.under(current, refused)
    if refused.revision is None:
        yield from filter(None, (now.login, now.grant))
        return
    old, then = refused.revision, _Standing.under(refused.revision, refused)
    if old.audit != current.audit:
        yield f"it is in {current.spec.mode} mode"
    yield from (after for before, after in ((then.login, now.login), (then.grant, now.grant)) if before != after)
    if then.filters and now.filters:
        if then.filters != now.filters:
            yield "its filters or content types have changed, and the content was not kept to try them on"
        if then.limits != now.limits:
            yield "the policy's limits have changed"
    fields = type(current.spec).model_fields
    for name in (name for name in fields if name not in _WORKED_OUT | _NO_BEARING):
        if getattr(old.spec, name) != getattr(current.spec, name):
            yield f"the endpoint's field {fields[name].alias} has changed"
