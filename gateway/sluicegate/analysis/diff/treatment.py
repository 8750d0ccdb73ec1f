"""Requests that both revisions allow, but under other filters or limits."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from sluicegate.analysis.diff.access import sameness
from sluicegate.analysis.diff.report import Entry, request_for
from sluicegate.analysis.diff.terms import Terms, connection_terms, policy_terms
from sluicegate.analysis.reasoning.neighbours import Neighbours, Scope
from sluicegate.analysis.reasoning.population import Demand
from sluicegate.analysis.reasoning.search import Question, Reasoner
from sluicegate.analysis.requests import log_in
from sluicegate.analysis.tracing import trace_request
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space

_MOST_PAIRS = 50_000
_Asked = tuple[Space, Action] | None


@dataclass(frozen=True, slots=True)
class _Rule:
    """A connection policy or a messaging policy, at its place in a walk."""

    name: str
    position: int
    demand: Demand
    terms: Terms


def changed_treatment(reasoner: Reasoner, old: Revision, new: Revision) -> Iterator[Entry]:
    for asked in (None, *new.lists):
        pairs = _pairs(reasoner, _rules(old, asked), _rules(new, asked))
        for number, (before, after) in enumerate(pairs):
            if number == _MOST_PAIRS:
                message = f"too many policies for {asked[1] if asked else 'Connect'} overlap to compare their terms"
                yield Entry("undecided", new.name, message, widens=True, narrows=True)
                break
            yield from _compare(reasoner, asked, before, after)


def _rules(revision: Revision, asked: _Asked) -> list[_Rule]:
    if asked is None:
        return [
            _Rule(policy.name, position, Demand(revision, policy.clients), connection_terms(policy))
            for position, policy in enumerate(revision.connection_policies)
        ]
    return [
        _Rule(policy.name, position, Demand(revision, policy.clients, policy), policy_terms(revision, policy, asked[1]))
        for position, policy in enumerate(revision.lists[asked].policies)
    ]


def _pairs(reasoner: Reasoner, old: Sequence[_Rule], new: Sequence[_Rule]) -> Iterator[tuple[_Rule, _Rule]]:
    """The pairs with different terms of which the first might have handed a request to the second.

    Between two rules that are both unchanged and still in the same order, no request can have moved.
    """
    if len({rule.terms for rule in (*old, *new)}) < 2:
        return
    steady = _steady(*([_key(reasoner, rule) for rule in rules] for rules in (old, new)))
    steady_old = set(steady.values())

    def neighbours(rules: Sequence[_Rule]) -> Neighbours:
        return Neighbours((rule.position, _scope(rule)) for rule in rules)

    everything, moved = neighbours(old), neighbours([rule for rule in old if rule.position not in steady_old])
    for after in new:
        for position in (moved if after.position in steady else everything).of(_scope(after)):
            if old[position].terms != after.terms:
                yield old[position], after


def _scope(rule: _Rule) -> Scope:
    return rule.demand.policy.destination if rule.demand.policy else None, rule.demand.criteria


def _key(reasoner: Reasoner, rule: _Rule) -> Hashable:
    return sameness(reasoner, rule.demand.revision, rule.demand.criteria, rule.demand.policy), rule.terms


def _steady(old: Sequence[Hashable], new: Sequence[Hashable]) -> dict[int, int]:
    """A longest run of keys that both have in the same order, as new position to old."""
    old_positions = {key: position for position, key in enumerate(old)}
    ends: list[int] = []  # of the best run of each length, the last old position
    lengths: list[tuple[int, int, int]] = []
    for position, key in enumerate(new):
        if (was := old_positions.get(key)) is not None:
            length = bisect_left(ends, was)
            ends[length : length + 1] = [was]
            lengths.append((length, position, was))
    steady: dict[int, int] = {}
    for length, position, was in reversed(lengths):
        if length == len(ends) - 1 - len(steady):
            steady[position] = was
    return steady


def _compare(reasoner: Reasoner, asked: _Asked, before: _Rule, after: _Rule) -> Iterator[Entry]:
    old, new = before.demand.revision, after.demand.revision

    def confirm(client: Client, name: str, exchange: str) -> bool:
        deciding = [_deciding(rule.demand.revision, asked, client, name, exchange) for rule in (before, after)]
        admitted = trace_request(new, request_for((old, new), None, client, ""), by_protocol=False).admitted
        return admitted and deciding == [before.name, after.name]

    beyond = [(old, before.position), (new, after.position)]
    answer = reasoner.answer(Question(asked, [after.demand, before.demand], beyond, confirm, new))
    policy = after.demand.policy
    what = f"{asked[1]} on {policy.scope}" if asked and policy else "Connect"
    who = f"policy {after.name}" + (f" (was {before.name})" if before.name != after.name else "")
    message = f"{what}, by {who}: {after.terms.since(before.terms)}"
    widens, narrows = after.terms.is_laxer_than(before.terms), before.terms.is_laxer_than(after.terms)
    if answer.example:
        durable = before.terms.durable != after.terms.durable
        example = request_for((old, new), asked, *answer.example, durable=durable)
        was, now = (trace_request(revision, example, by_protocol=False).admitted for revision in (old, new))
        if durable and was != now:
            yield Entry("gained" if now else "lost", new.name, message, after.name, example, widens=now, narrows=was)
        else:
            yield Entry("changed", new.name, message, after.name, example, widens, narrows)
    elif answer.undecided:
        yield Entry("undecided", new.name, f"may have changed: {message}", after.name, None, widens, narrows)


def _deciding(revision: Revision, asked: _Asked, applicant: Client, name: str, exchange: str) -> str | None:
    authorizer = Authorizer(revision, log_in(revision, applicant))
    if asked is None:
        admitting = authorizer.connection_policy()
        return admitting.name if admitting else None
    found = authorizer.grant(asked[1], asked[0], name, exchange)
    return found.name if isinstance(found, MessagingPolicy) else None
