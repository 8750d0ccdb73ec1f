"""Why a request is allowed or refused, step by step. It is safe to call inside a running gateway."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal, TypedDict

from sluicegate.analysis.asking import Ask, ask_and_block
from sluicegate.analysis.tracing import Trace, trace_request
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Decision, Refusal
from sluicegate.engine.identity_rules import knows_users, takes_certificates
from sluicegate.engine.revision import Revision
from sluicegate.filters.chain import FilterStats
from sluicegate.filters.chain import Step as FilterStep
from sluicegate.identity import Client
from sluicegate.policy.parts import Part
from sluicegate.policy.policies import OTHER_DESTINATION, MessagingPolicy, Miss
from sluicegate.resources.policy_test import Request, Verdict
from sluicegate.resources.values import format_duration
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space

_MISSING = "it does not exist, so it grants nothing"
Phase = Literal["identity", "connection", "policy", "filter", "limit"]
Result = Literal["matched", "missed", "refused", "passed", "rejected", "failed", "skipped", "applies", "note"]


class Step(TypedDict):
    phase: Phase
    name: str
    result: Result
    reason: str


class Explanation(TypedDict):
    allowed: bool
    outcome: Verdict
    reason: str
    policy: str | None  # the one that grants; for Connect, the connection policy
    filter: str | None  # the one that stops the message
    audited: list[str]  # what would have refused it, but for Audit mode
    content: str | None  # the message as it goes on, if a filter changes it
    endpoint: str
    revision: str
    steps: list[Step]


def explain(
    revision: Revision, request: Request, content: bytes | None = None, ask: Ask = ask_and_block
) -> Explanation:
    """`content` is the message as it is sent, in place of the request's own."""
    trace = trace_request(revision, request, content, ask=ask)
    refusal, policy = trace.refusal, granting_policy(trace, request)
    return Explanation(
        allowed=refusal is None,
        outcome=trace.verdict,
        reason=refusal.reason if refusal else _why_allowed(trace, policy),
        policy=policy,
        filter=(refusal.filter or None) if refusal else None,
        audited=list(dict.fromkeys(audited.reason for audited in trace.recorder.waived)),
        content=trace.content,
        endpoint=revision.name,
        revision=revision.id,
        steps=list(_steps(trace, request)),
    )


def granting_policy(trace: Trace, request: Request) -> str | None:
    if request.space is None:
        admitting = trace.principal.authorizer.connection_policy() if trace.admitted else None
        return admitting.name if admitting else None
    return trace.decision.policy.name if trace.decision and trace.decision.policy else None


def _why_allowed(trace: Trace, policy: str | None) -> str:
    if trace.recorder.waived:
        return f"only because of Audit mode: {trace.recorder.waived[0].reason}"
    if policy:
        return f"granted by policy {policy}"
    return "accepted, and each delivery is then judged by its own topic"


def _step(phase: Phase, name: str, result: Result, reason: str) -> Step:
    return Step(phase=phase, name=name, result=result, reason=reason)


def _steps(trace: Trace, request: Request) -> Iterator[Step]:
    authorizer, decision = trace.principal.authorizer, trace.decision
    yield from _identity(authorizer, request)
    yield from _connecting(trace)
    if decision and request.space:
        yield from policy_steps(authorizer, decision.action, request.space, trace.name, trace.exchange, trace.routed)
        if trace.share is not None:
            yield from _sharing(authorizer, trace.share)
        if trace.narrowed:
            reason = "Narrow accepts the subscription all the same, and delivers only topics that a policy grants"
            yield _step("policy", "broadSubscriptions", "note", reason)
        stats = trace.recorder.stats
        for step in trace.steps:
            yield _filter(step, stats.get(step) or FilterStats(), trace)
            stats = {} if trace.refusal and trace.refusal.filter == step.name else stats  # one may be listed twice
    elif trace.admitted and trace.refusal:
        yield _step("policy", "", "refused", trace.refusal.reason)
    if trace.admitted and trace.verdict != "Denied":
        yield from _limits(authorizer, decision)


def _identity(authorizer: Authorizer, request: Request) -> Iterator[Step]:
    client, spec = authorizer.client, authorizer.revision.spec
    yield _step("identity", "client", "note", describe_client(client))
    if request.user and not knows_users(spec):
        reason = "the endpoint checks neither passwords nor tokens, so the name does not count"
        yield _step("identity", "user", "note", reason)
    certificates, tokens = takes_certificates(spec), bool(spec.authentication.jwt)
    for field, unfounded, source in (
        ("groups", request.groups and not (certificates or tokens), "certificates or tokens"),
        ("commonName", request.common_name and not certificates, "client certificates"),
        ("subjectAltNames", request.subject_alt_names and not certificates, "client certificates"),
        ("fingerprint", request.fingerprint and not certificates, "client certificates"),
        ("claims", request.claims and not tokens, "tokens"),
    ):
        if unfounded:
            yield _step("identity", field, "note", f"taken as given, though the endpoint takes no {source}")
    if not any((each.name, each.protocol) == (client.listener, client.protocol) for each in spec.listeners):
        yield _step("identity", "listener", "note", "taken as given, though the endpoint has no such listener")


def describe_client(client: Client) -> str:
    facts = [
        f"ID {client.id!r}" if client.id else "no ID",
        f"user {client.user!r}" if client.user else "anonymous",
        f"groups {', '.join(map(repr, dict.fromkeys(client.groups)))}" if client.groups else "",
        f"common name {client.common_name!r}" if client.common_name else "",
        f"alternative names {', '.join(map(repr, client.alt_names))}" if client.alt_names else "",
        f"fingerprint {client.fingerprint}" if client.fingerprint else "",
        f"virtual host {client.virtual_host!r}" if client.virtual_host else "",
        f"a page of {client.foreign_origin}, which the listener's origins do not list" if client.foreign_origin else "",
        f"from {client.address}" if client.address else "",
        f"over {client.protocol}" + (f" at listener {client.listener}" if client.listener else ""),
    ]
    return ", ".join(filter(None, facts))


def _connecting(trace: Trace) -> Iterator[Step]:
    authorizer = trace.principal.authorizer
    for policy in authorizer.revision.connection_policies:
        if criterion := policy.clients.unmet(authorizer.client):
            yield _step("connection", policy.name, "missed", f"the client does not match its {criterion}")
        else:
            yield _step("connection", policy.name, "matched", "the client matches its criteria")
            break
    if trace.refusal and not trace.admitted:
        yield _step("connection", "", "refused", trace.refusal.reason)


def _is_near(revision: Revision, policy: MessagingPolicy, space: Space, name: str) -> bool:
    if not (attached := revision.bundle.attached.get(f"MessagingPolicy/{policy.name}")):
        return False
    delegation = revision.bundle.delegation_of(attached.resource)
    assert delegation
    patterns = Part(delegation, attached.resource.namespace, revision.dialect).patterns[space]
    return any(each.matches(revision.canonical(space, name)) for each in patterns)


def policy_steps(
    authorizer: Authorizer,
    action: Action,
    space: Space,
    name: str,
    exchange: str = TOPIC_EXCHANGE,
    routed: str | None = None,
) -> Iterator[Step]:
    """The authorizer names the policy that grants; those before it say why they do not."""
    revision, found = authorizer.revision, authorizer.grant(action, space, name, exchange, routed)
    policies = {key: list(parts) for key, parts in groupby(revision.policies, lambda policy: policy.name)}
    # Of thousands that teams attach, only those whose part holds the name could have been meant.
    attached = (each.name for each in revision.policies if each is found or _is_near(revision, each, space, name))
    for listed in dict.fromkeys((*revision.spec.messaging_policies, *attached)):
        parts = policies.get(listed, [])
        if deciding := next((each for each in parts if revision.denying.get(each, each) is found), None):
            verb = "denies" if isinstance(found, Refusal) else "grants"
            yield _step("policy", listed, "matched", f"{verb} {action} on {deciding.scope}")
            break
        reasons = list(
            dict.fromkeys(_why_not(authorizer, each, action, space, name, exchange, routed) for each in parts)
        )
        if len(reasons) > 1:
            near = (each for each in reasons if not each.startswith(OTHER_DESTINATION))
            reasons = [next(near, f"none of its {len(parts)} patterns matches")]
        yield _step("policy", listed, "missed", reasons[0] if reasons else _MISSING)
    if isinstance(found, Refusal):
        yield _step("policy", "", "refused", found.reason)


def _why_not(
    authorizer: Authorizer,
    policy: MessagingPolicy,
    action: Action,
    space: Space,
    name: str,
    exchange: str,
    routed: str | None,
) -> str:
    if policy.space is not space:
        return f"it is for {policy.space}s"
    if action not in policy.spec.actions:
        return f"it grants only {', '.join(policy.spec.actions)}"
    bound = policy.bind(authorizer.client)
    if isinstance(bound, Miss):
        return bound.reason
    name = authorizer.revision.canonical(space, name)
    protected = exchange == TOPIC_EXCHANGE and (space, name) in authorizer.revision.own_destinations
    reason = bound.miss(name, protected, exchange) or policy.exception_within(routed, authorizer.client)
    return f"{reason} ({policy.destination.text})" if reason else "it matches, but no policy can grant this name"


def _sharing(authorizer: Authorizer, share: str) -> Iterator[Step]:
    yield from policy_steps(authorizer, Action.RECEIVE, Space.SUBSCRIPTION, share)
    if isinstance(authorizer.grant(Action.CONTROL, Space.SUBSCRIPTION, share), Refusal):
        yield _step("policy", "", "note", "without Control, the client can only join a subscription that another holds")


def _filter(step: FilterStep, stats: FilterStats, trace: Trace) -> Step:
    message = trace.recorder.message
    refusals = [*trace.recorder.waived, *filter(None, [trace.refusal])]
    what = f"{step.spec.type}{', negated,' if step.negate else ''}" if step.spec else "it"
    if stats.rejected or stats.failed:
        reason = next((refusal.reason for refusal in refusals if refusal.filter == step.name), step.rejection)
        disposal = step.on_error if stats.failed else step.on_reject
        if trace.refusal and trace.refusal.filter == step.name and trace.refusal.disconnect:
            disposal = "Disconnect"
        disposal = "Audit" if step.audit else disposal
        return _step("filter", step.name, "failed" if stats.failed else "rejected", f"{reason}; then: {disposal}")
    if stats.passed:
        return _step("filter", step.name, "passed", f"{what} passes the message")
    if not trace.recorder.can_run(step):
        reason = "not run, as the request has no content"
    elif message and step.scope and not step.scope.sees(message):
        reason = f"it does not see messages of type {message.content_type}"
    elif refusals:
        reason = "the message does not get this far"
    else:
        reason = "an empty message may be a deletion, which this filter does not judge"
    return _step("filter", step.name, "skipped", reason)


def _limits(authorizer: Authorizer, decision: Decision | None) -> Iterator[Step]:
    limits: dict[str, str] = {}
    if decision is None:
        if (admitting := authorizer.connection_policy()) and not authorizer.revision.audit:
            if not admitting.spec.allow_durable:
                limits["allowDurable"] = "no session may outlive its connection"
            elif admitting.spec.max_session_expiry is not None:
                limits["maxSessionExpiry"] = format_duration(admitting.spec.max_session_expiry)
    else:
        limits = limits_of(decision)
        if decision.action in WRITING_ACTIONS:
            limits["maxMessageSize"] = f"{authorizer.revision.spec.limits.max_message_size} bytes"
    yield from (_step("limit", name, "applies", text) for name, text in limits.items())


def limits_of(decision: Decision) -> dict[str, str]:
    """The limits that a policy puts on a decision, by field."""
    limits = {}
    if rate := decision.rate_limit:
        limits["rateLimit"] = f"{rate.messages} per {format_duration(rate.per)}, burst {rate.burst or rate.messages}"
    if decision.time_to_live:
        limits["maxMessagesTimeToLive"] = format_duration(decision.time_to_live)
    if buffer := decision.buffer:
        limits["maxMessages"] = f"{buffer.size}, keeping the {'newest' if buffer.keeps_newest else 'oldest'}"
    policy = decision.policy if decision.action is Action.SUBSCRIBE else None
    if policy and policy.spec.disconnected_client_notification:
        limits["disconnectedClientNotification"] = "on"
    return limits
