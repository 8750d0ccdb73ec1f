"""One subscription: judging the SUBSCRIBE that asks for it, and what is kept for it."""

import re
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from secrets import token_hex

from sluicegate.dialects.stomp import Plan, Reach, Unsupported
from sluicegate.enforcement.principal import Guard
from sluicegate.engine.decisions import Buffer, Decision, Outcome, Refusal
from sluicegate.filters.api import QueryError
from sluicegate.filters.rules import NO_RULES, Rules, compile_rules
from sluicegate.protocols.stomp.codec import Frame, ProtocolError, Version, normal, unescape
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.replies import temporary_route
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.state.records import NEVER

MOST_UNACKNOWLEDGED = 65_536  # messages on one connection; the next waits
_ID = re.compile(r"(?! )[^\x00-\x1f]{1,200}(?<! )")  # which no broker trims or cuts
_RULE_HEADER = re.compile(r"filter(?:-([0-9]{1,9}))?")


class AckMode(StrEnum):
    AUTO = "auto"
    CLIENT = "client"
    INDIVIDUAL = "client-individual"


class State(Enum):
    OPEN = auto()
    CLOSING = auto()  # what still comes for it goes back to the broker
    CLOSED = auto()  # at the broker; the client still has it if it only lost its grant


@dataclass(slots=True, eq=False)
class Waiting:
    received: Frame  # kept so that a new revision can judge it again
    outgoing: Frame
    name: str
    arrived: float  # the time of day
    weight: int  # in bytes, towards back pressure; 0 if `maxMessages` bounds it


@dataclass(slots=True, eq=False)
class Subscription:
    id: str | None  # the client's, escaped; STOMP 1.0 may do without
    broker_id: str
    destination: str  # as the client wrote it
    plan: Plan
    mode: AckMode = AckMode.AUTO
    rules: Rules = NO_RULES
    state: State = State.CLOSED
    awaits_acks: bool = False  # the broker keeps each message until the gateway acknowledges it
    expiry: int = 0  # seconds for which it outlives its connection
    window: int = MOST_UNACKNOWLEDGED
    gathering: bool = False  # its backlog is held back, so that `maxMessages` can choose from all of it
    discards: int = 0
    # Under the revision in force:
    route: Decision | None = None  # of all its messages; None for a topic, each of whose messages finds its own
    buffer: Buffer | None = None
    covered: bool = True  # by one policy, rather than accepted as a broad subscription

    waiting: deque[Waiting] = field(default_factory=deque)
    burying: set[str] = field(default_factory=set)  # the broker's ids of messages whose dead letters are on their way
    unacknowledged: dict[str, str] = field(default_factory=dict)  # in order; the broker's id by the client's

    @property
    def action(self) -> Action:
        if self.plan.destination.space is Space.TOPIC:
            return Action.SUBSCRIBE
        return Action.BROWSE if self.plan.browse else Action.RECEIVE

    @property
    def share(self) -> str | None:
        return self.plan.name if self.plan.shared else None

    @property
    def competes(self) -> bool:
        """Whether a message that it takes is one that another client does not get."""
        return self.plan.shared or self.action is Action.RECEIVE

    def follow(self, guard: Guard) -> Refusal | None:
        """Take on the guard's revision. If that no longer lets it compete for messages, say why."""
        destination = self.plan.destination
        if destination.reach is not Reach.NAMED:
            self.route = temporary_route(guard.revision, self.action)
            return None
        granting = guard.route(self.action, destination.space, destination.name, self.share)
        self.route = granting if destination.space is Space.QUEUE else None
        self.buffer, self.covered = granting.buffer, not granting.denial
        return granting.denial if self.competes and not guard.revision.audit else None


def judge(context: Context, frame: Frame) -> Subscription:
    """The subscription that a SUBSCRIBE asks for. Creating a shared one is judged apart. Raises Hangup."""
    written = frame.require("destination")
    try:
        subscription = _read(context, frame)
    except Unsupported as error:
        raise context.refusal(Action.SUBSCRIBE, unescape(written), Refusal(Outcome.DENIED, str(error)), frame) from None
    try:
        refusal = _refusal(context.guard, subscription) or _complete(context, subscription, frame)
    except (QueryError, Unsupported) as error:
        refusal = Refusal(Outcome.FAILED if isinstance(error, QueryError) else Outcome.DENIED, str(error))
    if refusal:
        raise context.refusal(subscription.action, subscription.plan.destination.name, refusal, frame)
    return subscription


def _read(context: Context, frame: Frame) -> Subscription:
    given = frame.headers.get("id") if context.version is Version.V1_0 else frame.require("id")
    if given is not None and not _ID.fullmatch(unescape(given)):
        raise ProtocolError("an id has from 1 to 200 characters, no control character and no space at either end")
    try:
        mode = AckMode(frame.headers.get("ack", AckMode.AUTO))
    except ValueError:
        raise ProtocolError(f"ack must be one of {', '.join(AckMode)}") from None
    own_id = given and normal(given)
    broker_id, written = own_id or f"sluicegate-{token_hex(8)}", frame.headers["destination"]
    passed_on = {name: value for name, value in frame.headers.items() if not _RULE_HEADER.fullmatch(name)}
    passed_on.pop("receipt", None)
    plan = context.flavor.plan(unescape(written), passed_on | {"id": broker_id})
    if plan.shared and (plan.name == broker_id != own_id or not plan.name or set(plan.name) & set("/+#")):
        raise Unsupported("a shared subscription needs a name, without any of '/', '+' and '#'")
    subscription = Subscription(own_id, broker_id, normal(written), plan, mode)
    # Where nothing is kept for it or for others, the broker needs no acknowledgements unless the client gives them.
    subscription.awaits_acks = not plan.browse and (subscription.competes or plan.durable or mode is not AckMode.AUTO)
    return subscription


def _refusal(guard: Guard, subscription: Subscription) -> Refusal | None:
    destination, share = subscription.plan.destination, subscription.share
    if destination.reach is Reach.REPLY:
        raise Unsupported("only the connection that made a temporary destination may receive on it")
    if destination.reach is Reach.OWN:
        return None
    # Narrowing a member's deliveries would drop messages for its whole group.
    refusal = guard.permit(subscription.action, destination.space, destination.name, narrowable=share is None)
    return refusal or (None if share is None else guard.permit(Action.RECEIVE, Space.SUBSCRIPTION, share))


def _complete(context: Context, subscription: Subscription, frame: Frame) -> Refusal | None:
    """Give a granted subscription its lifetime and its rules."""
    guard = context.guard
    if subscription.plan.durable:
        if refusal := guard.admit(durable=True):
            return refusal
        subscription.expiry = guard.session_expiry(NEVER)
        if subscription.expiry != NEVER:
            context.flavor.limit_lifetime(subscription.plan, subscription.expiry)
    found = filter(None, map(_RULE_HEADER.fullmatch, frame.headers))
    texts = [unescape(frame.headers[rule[0]]) for rule in sorted(found, key=lambda rule: int(rule[1] or 1))]
    if texts and subscription.competes:
        raise QueryError(
            "a queue's consumer or a shared subscription takes no rules, as they would drop messages for all"
        )
    subscription.rules = compile_rules(texts, guard.revision.spec.subscriber_filter_types)
    return None
