"""Judging one topic filter of a SUBSCRIBE, and working out what a subscription needs at the broker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from sluicegate.dialects.subscriptions import (
    QUERY_PREFIX,
    RULE_PREFIX,
    FilterSyntaxError,
    Subject,
    decode,
    is_vendor_prefixed,
    parse_subject,
    split_rules,
)
from sluicegate.enforcement.filtering import Selection, select_topics
from sluicegate.enforcement.principal import Guard
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.filters.api import QueryError
from sluicegate.filters.rules import compile_rules
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.state.records import StoredSubscription

_BUDGET_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Declined:
    code: int
    refusal: Refusal

    @classmethod
    def because(cls, code: int, reason: str) -> "Declined":
        return cls(code, Refusal(Outcome.DENIED if code == Code.NOT_AUTHORIZED else Outcome.FAILED, reason))


def judge_all(
    guard: Guard, filters: Sequence[tuple[str, int]], identifier: int, rules: list[str]
) -> list[Subscription | Declined]:
    """Judge the filters of one packet. Compiling rules and running queries is costly, so a packet has a budget."""
    judged: list[Subscription | Declined] = []
    deadline = perf_counter() + _BUDGET_SECONDS
    for text, options in filters:
        if (rules or text.startswith((RULE_PREFIX, QUERY_PREFIX))) and perf_counter() > deadline:
            reason = "the packet's rules and topic queries take too long to prepare; subscribe in several packets"
            judged.append(Declined.because(Code.QUOTA_EXCEEDED, reason))
        else:
            judged.append(_judge(guard, text, options, identifier, rules))
    return judged


def _judge(guard: Guard, text: str, options: int, identifier: int, more_rules: list[str]) -> Subscription | Declined:
    """The subscription, if it is well-formed and granted. Creating a shared one is judged apart."""
    encoded_rules, key = split_rules(text)
    try:
        subject = parse_subject(key)
        if subject.query is None and (refusal := _refusal(guard, subject.topic_filter, subject.share)):
            return Declined(Code.NOT_AUTHORIZED, refusal)
        texts = [*map(decode, encoded_rules), *more_rules]
        if texts and subject.share is not None:
            raise QueryError("a shared subscription takes no rules, as they would drop messages for all its members")
        rules = compile_rules(texts, guard.revision.spec.subscriber_filter_types)
        if subject.query is None:
            return Subscription(key, subject, rules, options, identifier, (key,))
        selection = select_topics(guard.revision, subject.query)
        return Subscription(key, subject, rules, options, identifier, selection.filters, selection.entries)
    except QueryError as error:
        return Declined.because(Code.IMPLEMENTATION_SPECIFIC, str(error))
    except FilterSyntaxError as error:
        if encoded_rules:
            return Declined.because(Code.IMPLEMENTATION_SPECIFIC, f"after the rules, {error}")
        raise ProtocolError(str(error)) from None


def _refusal(guard: Guard, topic_filter: str, share: str | None) -> Refusal | None:
    if is_vendor_prefixed(topic_filter):
        return Refusal(Outcome.DENIED, "the prefix is one broker's own, and the gateway cannot tell what it reaches")
    if share is None:
        return guard.permit(Action.SUBSCRIBE, Space.TOPIC, topic_filter)
    # Narrowing a member's deliveries would drop messages for its whole group.
    refusal = guard.permit(Action.SUBSCRIBE, Space.TOPIC, topic_filter, narrowable=False)
    return refusal or guard.permit(Action.RECEIVE, Space.SUBSCRIPTION, share)


def restore(stored: StoredSubscription) -> Subscription:
    """As it was stored; `revised` brings it up to date. Raises ValueError if it no longer compiles."""
    subject, rules = parse_subject(stored.key), compile_rules(stored.rules, None)
    return Subscription(
        stored.key, subject, rules, stored.options, stored.identifier, stored.targets, None, stored.ended
    )


def expulsion(guard: Guard, subject: Subject) -> Refusal | None:
    """Why the guard's client may no longer be a member of a shared subscription."""
    if guard.revision.audit:
        return None
    return guard.route(Action.SUBSCRIBE, Space.TOPIC, subject.topic_filter, subject.share).denial


def report_expulsion(guard: Guard, key: str, denial: Refusal) -> None:
    guard.report(Action.RECEIVE, key, replace(denial, reason=f"taken out of its group: {denial.reason}"))


def revised(guard: Guard, subscription: Subscription) -> Subscription:
    """The subscription with the targets that the guard's revision gives it; the same object if unchanged."""
    subject, entries = subscription.subject, None
    if subject.query is not None:
        try:
            selection = select_topics(guard.revision, subject.query)
        except QueryError as error:  # the topics have grown past what the query may cost
            guard.report(Action.SUBSCRIBE, subscription.key, Refusal(Outcome.FAILED, str(error)))
            selection = Selection()
        targets, entries = selection.filters, selection.entries
    elif subject.share is not None:
        denial = expulsion(guard, subject)
        targets = () if denial else (subscription.key,)
        if denial and subscription.targets:
            report_expulsion(guard, subscription.key, denial)
    else:
        return subscription
    if (targets, entries) == (subscription.targets, subscription.entries):
        return subscription
    return replace(subscription, targets=targets, entries=entries)
