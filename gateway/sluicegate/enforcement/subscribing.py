"""Judging a request to subscribe, and keeping a subscription in step with reloads. Refusals are recorded."""

from collections.abc import Callable
from dataclasses import replace

from sluicegate.dialects.base import Reach
from sluicegate.dialects.subscriptions import Subject, parse_subject
from sluicegate.enforcement import admission
from sluicegate.enforcement.declaring import check_settings
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Subscribe, Target
from sluicegate.enforcement.pending import Pending, Services
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.competition import loss
from sluicegate.engine.decisions import Cause, Decision, Refusal, denied, failed
from sluicegate.engine.revision import Revision
from sluicegate.filters.api import QueryError
from sluicegate.filters.rules import compile_rules
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.state.records import NEVER, StoredSubscription, StoreFailure


def select_topics(revision: Revision, query: str) -> tuple[tuple[str, ...], frozenset[int]]:
    """Topic filters that take in what a query selects, and maybe more; and its `topics` entries. Raises QueryError."""
    entries = revision.topic_document.select(query)
    return tuple(dict.fromkeys(revision.topic_patterns[entry].topic_filter() for entry in entries)), frozenset(entries)


def subscribe(principal: Principal, request: Subscribe, written: str) -> Subscription | Refusal:
    """The subscription, if it is granted. `written` is for the log. Creating a shared one is judged apart."""
    subject = request.subject
    target = Target.of(
        subject.action, subject.name if subject.query is None else request.key, subject.reach, subject.exchange
    )
    if principal.access:
        principal.access.waiver = None
    granting = _granting(principal, subject)
    try:
        judged = granting if isinstance(granting, Refusal) else _complete(principal, request)
    except QueryError as error:
        judged = failed(str(error), Cause.MALFORMED)
    if isinstance(judged, Refusal):
        share = subject.share
        if share is not None and judged == principal.authorizer.grant(Action.RECEIVE, Space.SUBSCRIPTION, share):
            target = Target(Action.RECEIVE, Space.SUBSCRIPTION, share)
        return principal.refuse(subject.action, written, judged, target)
    own_policy = ""
    for policy in () if isinstance(granting, Refusal) else granting:
        if policy.space is Space.SUBSCRIPTION:
            principal.granted(Target(Action.RECEIVE, policy.space, subject.share or ""), policy.name)
        else:
            principal.revision.hits[own_policy := policy.name].count += 1
    if principal.access:
        principal.access.record(target, own_policy)
    return judged


def _granting(principal: Principal, subject: Subject) -> list[MessagingPolicy] | Refusal:
    """The policies that grant a subscription; none where it needs none."""
    revision = principal.revision
    if subject.reach is Reach.REPLY:
        return denied("only the connection that made a temporary destination may receive on it")
    if subject.reach is Reach.OWN or subject.query is not None:
        return []
    needs = [(subject.action, subject.space, subject.name)]
    if subject.share is not None:
        needs.append((Action.RECEIVE, Space.SUBSCRIPTION, subject.share))
    # Narrowing a member's deliveries would drop messages for its whole group.
    narrows = revision.spec.broad_subscriptions == "Narrow" and subject.space is Space.TOPIC and not subject.competes
    policies = []
    for action, space, name in needs:
        found = principal.authorizer.grant(action, space, name, subject.exchange)
        if isinstance(found, MessagingPolicy):
            policies.append(found)
        elif narrows and not revision.dialect.objection(name):
            continue
        elif not principal.waives(action, name, found, Target(action, space, name, subject.exchange)):
            return found
    lossy = subject.competes and loss(principal.authorizer, subject)
    return lossy if lossy and not principal.waives(subject.action, subject.name, lossy) else policies


def _complete(principal: Principal, request: Subscribe) -> Subscription | Refusal:
    """Give a granted subscription its lifetime, rules and targets. Raises QueryError."""
    revision, subject, expiry = principal.revision, request.subject, 0
    if refusal := check_settings(principal, request.settings):
        return refusal
    if request.durable:
        if refusal := admission.objection(principal, durable=True):
            return refusal
        expiry = admission.session_expiry(principal, NEVER)
        if expiry != NEVER and not request.can_expire:
            name = revision.dialect.name
            return denied(f"{name} cannot end one durable subscription after the connection's maxSessionExpiry")
    if request.rules and subject.competes:
        raise QueryError(
            "a queue's consumer or a shared subscription takes no rules, which would drop messages for all"
        )
    rules = compile_rules(request.rules, revision.spec.subscriber_filter_types)
    if subject.query is None:
        return Subscription(request.key, subject, rules, (request.key,), expiry=expiry)
    return Subscription(request.key, subject, rules, *select_topics(revision, subject.query))


def check_creation(principal: Principal, subscription: Subscription) -> Pending[Refusal | None] | None:
    """A client without Control may only join a shared subscription that some member holds, as the store knows."""
    name, grant = subscription.subject.share, principal.authorizer.grant
    if name is None:
        return None
    if not isinstance(lacking := grant(Action.CONTROL, Space.SUBSCRIPTION, name), Refusal):
        if principal.access:
            principal.access.granted(Target.of(Action.CONTROL, name), lacking.name)
        return None

    def conclude(held: bool | StoreFailure) -> Refusal | None:
        if isinstance(held, StoreFailure):
            refusal = failed(f"the state cannot be read ({held.reason}), and {lacking.reason}", Cause.UNAVAILABLE)
        else:
            refusal = replace(lacking, reason=f"it does not exist yet, and {lacking.reason}")
        if held is True or principal.waives(Action.CONTROL, name, refusal):
            return None
        return principal.refuse(Action.CONTROL, name, refusal)

    def start(services: Services, done: Callable[[Refusal | None], None]) -> None:
        services.sessions.is_held(subscription.key, lambda held: done(conclude(held)))

    return Pending(start, None)


def decide(principal: Principal, subject: Subject, name: str | None = None) -> Decision:
    """What holds for the subject as a whole, or for the topic `name` that reaches the client by it."""
    if subject.reach is not Reach.NAMED:
        return principal.revision.temporary(subject.action)
    name = subject.name if name is None else name
    return principal.authorizer.decide(subject.action, subject.space, name, subject.share, subject.exchange)


def is_bounded(principal: Principal, subject: Subject | None = None) -> bool:
    """Whether `maxMessages` may apply to the subject's messages, or without one to any of the client's."""
    if subject and subject.query is None and not (decision := decide(principal, subject)).denial:
        return decision.buffer is not None
    return principal.revision.buffering.first(principal.client) is not None


def revocation(principal: Principal, subject: Subject) -> Refusal | None:
    """Why the client may no longer compete for messages, and so must be unsubscribed at the broker."""
    if not subject.competes or principal.revision.audit:
        return None
    return decide(principal, subject).denial or (
        loss(principal.authorizer, subject) if subject.reach is Reach.NAMED else None
    )


def report_revocation(principal: Principal, subject: Subject, written: str, denial: Refusal) -> Refusal:
    what = "unsubscribed at the broker" if subject.share is None else "taken out of its group"
    refusal = replace(denial, reason=f"{what}: {denial.reason}")
    return principal.refuse(Action.RECEIVE, written, refusal, Target.of(subject.action, subject.name))


def restore(stored: StoredSubscription) -> Subscription:
    """As it was stored; `revised` brings it up to date. Raises ValueError if it no longer compiles."""
    key, rules = stored.key, compile_rules(stored.rules, None)
    subscription = Subscription(key, parse_subject(key), rules, stored.targets, ended=stored.ended, restored=True)
    return replace(subscription, options=stored.options, identifier=stored.identifier)


def revised(principal: Principal, subscription: Subscription) -> Subscription:
    """The subscription with the targets that the principal's revision gives it; the same object if unchanged."""
    subject, entries = subscription.subject, None
    if subject.query is not None:
        try:
            targets, entries = select_topics(principal.revision, subject.query)
        except QueryError as error:  # the topics have grown past what the query may cost
            principal.refuse(Action.SUBSCRIBE, subscription.key, failed(str(error)))
            targets, entries = (), frozenset()
    else:
        denial = revocation(principal, subject)
        targets = () if denial else (subscription.key,)
        if denial and subscription.targets:
            report_revocation(principal, subject, subscription.key, denial)
    if (targets, entries) == (subscription.targets, subscription.entries):
        return subscription
    return replace(subscription, targets=targets, entries=entries)
