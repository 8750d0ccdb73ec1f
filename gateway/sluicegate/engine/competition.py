"""Consumers of a queue or shared subscription compete: a message that is withheld from one is lost to all.

So a consumer is refused where, by default, the gateway would drop a message that another consumer may have.
"""

from collections.abc import Iterator, Sequence

from sluicegate.dialects.subscriptions import Subject
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.revision import Revision
from sluicegate.filters.mime import MimeSet
from sluicegate.policy.overlap import filter_tokens, overlap
from sluicegate.policy.patterns import Token
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space, Stage

_STATE_IT = "give the filter stages: [Publish], or state its onReject"


def loss(authorizer: Authorizer, subject: Subject) -> Refusal | None:
    """Why a consumer that is granted the subject would cost the others messages."""
    for policy, reason in _losses(authorizer, subject):
        return Refusal(Outcome.DENIED, f"other consumers would lose messages: {reason}", policy.name)
    return None


def _losses(authorizer: Authorizer, subject: Subject) -> Iterator[tuple[MessagingPolicy, str]]:
    revision, client = authorizer.revision, authorizer.client
    space, name = (Space.QUEUE, subject.name) if subject.share is None else (Space.SUBSCRIPTION, subject.share)
    receiving = authorizer.grant(Action.RECEIVE, space, name)
    if isinstance(receiving, Refusal):
        return
    yield from ((receiving, reason) for reason in policy_losses(revision, receiving, name))
    if subject.share is None:
        return
    topics = revision.canonical(Space.TOPIC, subject.name)
    covering, tokens = authorizer.grant(Action.SUBSCRIBE, Space.TOPIC, topics), filter_tokens(topics)
    # Each message is judged by the first policy for its own topic, which may come before the one that covers them all.
    for policy in revision.lists[Space.TOPIC, Action.SUBSCRIBE].policies:
        may_withhold = policy.spec.filters or policy.spec.content_types or policy in revision.denying
        if (
            may_withhold
            and policy.exchanges.may_be_default
            and not policy.clients.unmet(client)
            and overlap(policy.destination.tokens, tokens, client)
        ):
            yield from ((policy, reason) for reason in policy_losses(revision, policy, topics))
        if policy is covering:
            for excepted in policy.excepted:
                if overlap(excepted.tokens, tokens, client):
                    yield policy, f"policy {policy.name} excepts {excepted.text}; share a filter that leaves it out"
            return


def policy_losses(revision: Revision, policy: MessagingPolicy, name: str | None = None) -> Iterator[str]:
    """How the policy would lose messages of the name or topic filter; without one, of any that it grants."""
    if policy in revision.denying:
        yield revision.denying[policy].reason
    own = [step for step in revision.steps(policy, Stage.DELIVER) if step.drops_by_default]
    for step in (*revision.steps(None, Stage.DELIVER), *own):
        if step.drops_by_default and step.reads_client:
            yield f"filter {step.name} reads the client, and drops what it rejects; {_STATE_IT}"
    types = policy.spec.content_types
    for rival in _rivals(revision, policy, name) if own or types else ():
        for step in own:
            if step.name not in (*rival.spec.filters, *revision.spec.filters):
                yield f"filter {step.name} drops what policy {rival.name} grants without it; {_STATE_IT}"
        if types and not MimeSet(types).covers(MimeSet(rival.spec.content_types or "*")):
            yield f"policy {rival.name} grants content types that {policy.name} drops; give both the same contentTypes"


def _rivals(revision: Revision, policy: MessagingPolicy, name: str | None) -> Iterator[MessagingPolicy]:
    """The other policies by which some client may consume the same."""
    is_topic, is_later = policy.space is Space.TOPIC, False
    tokens: Sequence[Token] = policy.destination.tokens if name is None else filter_tokens(name) if is_topic else [name]
    for other in revision.lists[policy.space, Action.SUBSCRIBE if is_topic else Action.RECEIVE].policies:
        is_later |= other is policy
        if other is policy or other in revision.denying or not other.exchanges.may_be_default:
            continue
        is_excepted = name is not None and any(not each.variables and each.matches(name) for each in other.excepted)
        is_hidden = _hides(policy, other) if is_later else _hides(other, policy)
        if not (is_excepted or is_hidden) and overlap(other.destination.tokens, tokens):
            yield other


def _hides(earlier: MessagingPolicy, later: MessagingPolicy) -> bool:
    """Whether no client reaches the later policy for a name that both match."""
    takes_all = earlier.clients.is_everyone or earlier.clients.specs == later.clients.specs
    return takes_all and not (earlier.excepted or earlier.destination.variables or earlier.exchanges.pattern.variables)
