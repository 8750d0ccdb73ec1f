"""Taking a request through the steps that live traffic takes, with a recorder in place of the gateway's records."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from sluicegate.analysis.asking import Ask, ask_and_block
from sluicegate.analysis.content import as_sent, as_text
from sluicegate.analysis.requests import log_in, login_of
from sluicegate.dialects.base import Destination
from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject, has_wildcards
from sluicegate.enforcement import admission, configuring, subscribing
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.delivery import Deliver, Deliveries
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.filtering import message_of
from sluicegate.enforcement.operations import Envelope, Subscribe, parse_subscribe
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.publishing import Forward, Publisher, Throttle
from sluicegate.enforcement.records import Records
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Decision, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.filters.api import FilterType, Reads
from sluicegate.filters.chain import FilterStats, Step, Stop, run_chain, without_secret
from sluicegate.filters.message import Message
from sluicegate.filters.questions import Question, walk
from sluicegate.identity import Client, parse_address
from sluicegate.protocols import registry
from sluicegate.protocols.driver import Operation
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.origins import other_origin
from sluicegate.resources.policy_test import Request, Verdict
from sluicegate.resources.vocabulary import (
    MANAGING_ACTIONS,
    TOPIC_EXCHANGE,
    WRITING_ACTIONS,
    Action,
    Protocol,
    Space,
    Stage,
)

_CONTENT = Reads.BYTES | Reads.DOCUMENT | Reads.SIZE
_UNREAD = b"?"  # stands for content that is not given, as an empty message that is retained would be a deletion


class Recorder(Records):
    """Keeps what enforcement says and what each filter does, and leaves no trace in a gateway that is running."""

    def __init__(self, has_content: bool, has_envelope: bool = False, ask: Ask = ask_and_block) -> None:
        super().__init__()
        self._ask = ask
        self.waived: list[Refusal] = []  # by Audit mode
        self.stats: dict[Step, FilterStats] = {}
        self.message: Message | None = None  # as the first filter got it, if it has content
        self.has_content, self.has_envelope, self.is_labelled = has_content, has_envelope, False

    def can_run(self, step: Step) -> bool:
        """Whether the request gives all that the filter reads."""
        if self.has_content or step.is_missing or (self.is_labelled and step.name == "contentTypes"):
            return True
        return self.has_envelope and not step.reads & _CONTENT

    def log(
        self,
        client: Client,
        action: str,
        destination: str,
        refusal: Refusal,
        revision: str,
        audited: bool = False,
        stage: Stage | None = None,
        exchange: str = TOPIC_EXCHANGE,
    ) -> None:
        self.waived += [refusal] * audited

    def run_chain(
        self, steps: Sequence[Step], message: Message, client: Client, audited: Callable[[Stop], None] | None = None
    ) -> Message | Stop:
        if self.has_content:
            self.message = self.message or message
        return run_chain(self._copies(steps), message, client, audited)

    def walk(
        self, steps: Sequence[Step], message: Message, client: Client, started: Collection[FilterType]
    ) -> Message | Stop | Question:
        """It answers each question at once, so no verdict of the tools is an `Asking`."""
        copies = self._copies(steps)
        while isinstance(reached := walk(copies, message, client, started), Question):
            reached.answer(self._ask(reached))
        return reached

    def _copies(self, steps: Sequence[Step]) -> list[Step]:
        steps = [step for step in steps if self.can_run(step)]
        return [replace(without_secret(step), stats=self.stats.setdefault(step, FilterStats())) for step in steps]


@dataclass(slots=True)
class Trace:
    """How far a request got."""

    principal: Principal
    recorder: Recorder
    refusal: Refusal | None = None
    admitted: bool = False
    name: str = ""  # the destination, without the prefixes of a subscription
    exchange: str = TOPIC_EXCHANGE
    routed: str | None = None  # by a Configure
    share: str | None = None
    decision: Decision | None = None
    steps: list[Step] = field(default_factory=list)  # the filters and rules on its way
    narrowed: bool = False  # accepted only by `broadSubscriptions: Narrow`
    content: str | None = None  # as it goes on, if a filter has changed it
    encodes: bool = False  # the content was written as text, and stands for its encoded form
    is_will: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.refusal is None:
            return "Allowed"
        return "Filtered" if self.refusal.filter else "Denied"


def applicant(spec: EndpointSpec, request: Request) -> Client:
    """The client as the request describes it, at the first listener that fits."""
    fitting = [each for each in spec.listeners if request.listener in (None, each.name)]
    fitting = [each for each in fitting if request.protocol in (None, each.protocol)]
    if request.exchange not in (None, TOPIC_EXCHANGE) or (request.topic and Action(request.action) is Action.CONFIGURE):
        fitting.sort(key=lambda listener: listener.protocol is not Protocol.AMQP)
    elif request.queue:
        fitting.sort(key=lambda listener: request.action not in registry.driver(listener.protocol).actions)
    address = parse_address(request.address) if request.address else None
    protocol, listener = (fitting[0].protocol, fitting[0].name) if fitting else (Protocol.MQTT, "")
    identity = request.client_id, request.user, request.groups, request.common_name, request.claims
    way_in = address, request.protocol or protocol, request.listener or listener, request.virtual_host or ""
    origin, fingerprint = other_origin(request.origin, ""), request.fingerprint or ""
    return Client(*identity, *way_in, "", origin, fingerprint, request.subject_alt_names)


def trace_request(
    revision: Revision,
    request: Request,
    content: bytes | None = None,
    by_protocol: bool = True,
    is_will: bool = False,
    ask: Ask = ask_and_block,
) -> Trace:
    """`content` is the message as it is sent, in place of the request's. Without `by_protocol`, only policies count.

    Raises InvalidInput for content that does not fit its schema.
    """
    encodes, has_envelope = content is None, request.qos is not None or "retain" in request.model_fields_set
    if content is None and (request.content is not None or (request.properties and not has_envelope)):
        content = (request.content or "").encode()
    asking, enforcer = applicant(revision.spec, request), Enforcer(revision.uncounted())
    enforcer.records = recorder = Recorder(content is not None, has_envelope, ask)
    if content is None and has_envelope:
        content, encodes = _UNREAD, False
    enforcer.run_chain, enforcer.walk = recorder.run_chain, recorder.walk
    principal = Principal(enforcer, login_of(revision, asking))
    principal.client = log_in(revision, asking)
    principal.authorizer = Authorizer(principal.revision, principal.client)

    trace = Trace(principal, recorder, admission.objection(principal, request.durable), name=request.destination)
    trace.admitted, trace.encodes, trace.is_will = trace.refusal is None, encodes, is_will
    trace.exchange = request.exchange or TOPIC_EXCHANGE
    if trace.admitted and (space := request.space):
        if (action := Action(request.action)) is Action.CONFIGURE and space is Space.TOPIC:
            trace.refusal = _configure(trace)
        elif action in MANAGING_ACTIONS:
            trace.decision = principal.authorizer.decide(action, space, trace.name)
            trace.refusal = principal.permit(action, space, trace.name)
        else:
            trace.refusal = _act(trace, _operation(principal, request, content or b"", by_protocol), request)
    return trace


def _configure(trace: Trace) -> Refusal | None:
    """On `#` it stands for declaring or deleting the exchange, and on any other topic filter for binding that."""
    principal, name = trace.principal, trace.principal.revision.canonical(Space.TOPIC, trace.name)
    trace.routed = None if name == configuring.ALL_TOPICS else name
    found = principal.authorizer.grant(Action.CONFIGURE, Space.TOPIC, name, trace.exchange, trace.routed)
    if isinstance(found, Refusal):
        trace.decision = principal.revision.denial(Action.CONFIGURE, found)
    else:
        trace.decision = principal.revision.decision(Action.CONFIGURE, found, None)
    if trace.routed is None:
        return configuring.change(principal, Space.TOPIC, trace.exchange)
    return configuring.route(principal, trace.exchange, name)


def _operation(principal: Principal, request: Request, content: bytes, by_protocol: bool) -> Operation | Refusal:
    """The driver's own step. A request that none of the endpoint's listeners could get is taken as it is written."""
    revision, action, name = principal.revision, Action(request.action), request.destination
    driver, space = registry.driver(principal.client.protocol), request.space or Space.TOPIC
    is_served = any(listener.protocol == principal.client.protocol for listener in revision.spec.listeners)
    exchange = request.exchange or TOPIC_EXCHANGE
    if by_protocol and is_served and exchange != TOPIC_EXCHANGE and not driver.names_exchanges:
        return denied(f"{principal.client.protocol} reaches no exchange but {TOPIC_EXCHANGE}")
    if by_protocol and is_served and space is not Space.SUBSCRIPTION and (request.protocol or action in driver.actions):
        return driver.operation(revision, request, content)
    envelope = Envelope(content, request.content_type, request.properties, request.qos or 0, request.retain)
    if action is Action.PUBLISH and has_wildcards(name):
        return denied("the topic of a message cannot hold + or #")
    if action in WRITING_ACTIONS:
        return Operation(Destination(space, name, exchange=exchange), envelope)
    if action is not Action.SUBSCRIBE:
        return Operation(Subscribe(name, Subject(name, space=space, browses=action is Action.BROWSE)), envelope)
    try:
        asked = parse_subscribe(name) if name else Subscribe(name, Subject(name))
    except FilterSyntaxError as error:
        return denied(str(error))
    if isinstance(asked, Refusal):
        return asked
    return Operation(replace(asked, subject=replace(asked.subject, exchange=exchange)), envelope)


def _act(trace: Trace, operation: Operation | Refusal, request: Request) -> Refusal | None:
    principal = trace.principal
    if isinstance(operation, Refusal):
        return operation
    if isinstance(operation.target, Subscribe):
        return _subscribe(trace, operation.target, operation.envelope, request)
    publisher = Publisher(principal)
    route = publisher.route(None, operation.target)
    _note(trace, route.destination.name, route.decision, request)
    envelope = as_sent(route.decision, operation.envelope) if trace.encodes else operation.envelope
    if trace.is_will:
        refusal = _conclude(trace, envelope, publisher.judge_will(operation.target.name, envelope))
        return refusal and replace(refusal, reason=f"the will is refused: {refusal.reason}")
    return _conclude(trace, envelope, publisher.publish(route, envelope))


def _subscribe(trace: Trace, asked: Subscribe, envelope: Envelope, request: Request) -> Refusal | None:
    principal, subject = trace.principal, asked.subject
    judged = subscribing.subscribe(principal, asked, trace.name)
    if subject.query is None:
        trace.share = subject.share
        _note(trace, subject.name, subscribing.decide(principal, subject), request)
    if isinstance(judged, Refusal):
        return judged
    if subject.query is None and trace.decision and trace.decision.denial and not principal.revision.audit:
        trace.narrowed = True
        if has_wildcards(subject.name):
            return None
    refusal = None
    # A message for a topic query may be on any topic that it selects, so it is refused only if it is on all of them.
    for name in _topics_of(trace, judged):
        trace.recorder.stats.clear()
        deliveries: Deliveries[None] = Deliveries(principal)
        route = deliveries.route_by_subscription(None, judged, name)
        _note(trace, route.name, route.decision, request)
        trace.steps += judged.rules.steps
        sent = as_sent(route.decision, envelope) if trace.encodes else envelope
        if (refusal := _conclude(trace, sent, deliveries.judge(route, sent))) is None:
            break
    return refusal


def _topics_of(trace: Trace, subscription: Subscription) -> list[str]:
    revision = trace.principal.revision
    if subscription.subject.query is None:
        return [revision.canonical(subscription.subject.space, subscription.subject.name)]
    has_message = trace.recorder.has_content or trace.recorder.has_envelope
    entries = sorted(subscription.entries or ()) if has_message else []
    return [revision.topic_patterns[entry].example() for entry in entries]


def _note(trace: Trace, name: str, decision: Decision, request: Request) -> None:
    trace.name, trace.decision, trace.steps = name, decision, list(decision.steps)
    trace.recorder.is_labelled = bool(request.content_type or decision.content_type)


def _conclude(
    trace: Trace, envelope: Envelope, verdict: Forward | Deliver | Throttle | Refusal | Asking | Pending[Refusal]
) -> Refusal | None:
    assert not isinstance(verdict, Asking)
    if isinstance(verdict, Forward | Deliver):
        content = verdict.content if isinstance(verdict, Forward) else verdict.message.content
        if content != envelope.content and trace.decision:
            trace.content = as_text(message_of(trace.decision, "", replace(envelope, content=content)))
        return None
    refusal = verdict.refusal if isinstance(verdict, Throttle) else verdict
    return refusal.expected if isinstance(refusal, Pending) else refusal
