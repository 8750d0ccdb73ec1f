"""Putting a request to the engine as a protocol would, without leaving a trace in a gateway that is running."""

from dataclasses import dataclass, replace

from sluicegate.analysis.requests import applicant, log_in
from sluicegate.dialects.subscriptions import parse_subject, split_rules
from sluicegate.enforcement.principal import Gate, Guard
from sluicegate.enforcement.records import Records
from sluicegate.enforcement.subscribing import Declined, judge_all
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.revision import Revision
from sluicegate.filters.chain import FilterStats, Step
from sluicegate.filters.message import Message
from sluicegate.identity import Client
from sluicegate.protocols.mqtt.codec import ProtocolError
from sluicegate.resources.policy_test import Request, Verdict
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Action, Space


@dataclass(slots=True)
class Trace:
    """How far a request got."""

    guard: Guard
    audited: list[Refusal]  # what Audit mode let pass
    refusal: Refusal | None = None
    admitted: bool = False
    name: str = ""  # the destination, without the prefixes of a subscription
    share: str | None = None
    route: Decision | None = None  # its steps are copies, whose statistics tell what each one did
    narrowed: bool = False  # accepted only by `broadSubscriptions: Narrow`
    message: Message | None = None  # as it came
    passed: Message | None = None  # as it would go on

    @property
    def verdict(self) -> Verdict:
        if self.refusal is None:
            return "Allowed"
        return "Filtered" if self.refusal.filter else "Denied"


class _Notes(Records):
    def __init__(self) -> None:
        super().__init__()
        self.refused: list[Refusal] = []

    def record(
        self, client: Client, action: str, destination: str, refusal: Refusal, revision: str, audit: bool = False
    ) -> None:
        self.refused.append(refusal)


def decide(revision: Revision, request: Request, content: bytes | None = None) -> Trace:
    """`content` stands in for the request's own, which can only be text."""
    notes = _Notes()
    guard = Guard(Gate(revision.uncounted(), notes), *log_in(revision, applicant(revision.spec, request)))
    trace = Trace(guard, notes.refused, guard.admit(request.durable))
    trace.admitted = trace.refusal is None
    if trace.admitted and request.space:
        trace.name = request.destination
        trace.refusal = _act(trace, request, request.space, content)
    return trace


def _act(trace: Trace, request: Request, space: Space, content: bytes | None) -> Refusal | None:
    guard, action = trace.guard, Action(request.action)
    rules: tuple[Step, ...] = ()
    refusal = None
    if action is Action.PUBLISH and has_wildcards(trace.name):
        return Refusal(Outcome.DENIED, "the topic of a message cannot hold + or #")
    if action is Action.SUBSCRIBE:
        try:
            (judged,) = judge_all(guard, [(trace.name, 0)], 0, [])
        except ProtocolError as error:
            return Refusal(Outcome.DENIED, str(error))
        if isinstance(judged, Declined):
            refusal = judged.refusal
            trace.name, trace.share = _subject(trace.name)
        elif judged.subject.query is not None:
            return None  # each delivery is judged by its own topic
        else:
            trace.name, trace.share, rules = judged.subject.topic_filter, judged.subject.share, judged.rules.steps

    route = guard.route(action, space, trace.name, trace.share)
    steps = tuple(replace(step, stats=FilterStats()) for step in (*route.steps, *rules))
    trace.route = route = replace(route, steps=() if action is Action.CONTROL else steps)
    if refusal:
        return refusal
    if route.denial and action is Action.SUBSCRIBE and not guard.revision.audit:
        trace.narrowed = True
        if has_wildcards(trace.name):
            return None
    return _screen(trace, route, request, content)


def _subject(text: str) -> tuple[str, str | None]:
    """What a refused subscription was to, as far as that can be told."""
    try:
        subject = parse_subject(split_rules(text)[1])
    except ValueError:
        return text, None
    return subject.topic_filter or text, subject.share


def _screen(trace: Trace, route: Decision, request: Request, content: bytes | None) -> Refusal | None:
    if content is None and (request.content is not None or request.properties):
        content = (request.content or "").encode()
    most = trace.guard.revision.spec.limits.max_message_size
    if content and len(content) > most and route.action in WRITING_ACTIONS:
        return Refusal(Outcome.DENIED, f"the message is larger than maxMessageSize, {most} bytes")
    content_type = route.type_of(request.content_type)
    retain = request.retain and content is not None
    message = Message(trace.name, content or b"", content_type, request.qos, retain, request.properties, route.meta)
    if content is None:
        labelled = bool(request.content_type or route.content_type)
        route = replace(route, steps=tuple(step for step in route.steps if _needs_no_content(step, labelled)))
    result = trace.guard.screen(route, message)
    if content is not None:
        trace.message, trace.passed = message, None if isinstance(result, Refusal) else result
    return result if isinstance(result, Refusal) else None


def _needs_no_content(step: Step, labelled: bool) -> bool:
    is_missing = step.spec is None and step.on_error == "Disconnect"
    return is_missing or (labelled and step.name == "contentTypes")


def has_wildcards(topic_filter: str) -> bool:
    return "+" in topic_filter or "#" in topic_filter
