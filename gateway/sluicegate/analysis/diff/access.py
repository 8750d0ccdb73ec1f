"""The requests that one revision allows and another denies."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sluicegate.analysis.diff.report import Entry, request_for
from sluicegate.analysis.reasoning.population import Demand, involves_groups
from sluicegate.analysis.reasoning.search import Answer, Question, Reasoner
from sluicegate.analysis.tracing import trace_request
from sluicegate.engine.identity_rules import knows_users
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.vocabulary import Action, Space

_EVERYONE = {"clientIDs": ["*"]}
_Asked = tuple[Space, Action]


def sameness(
    reasoner: Reasoner, revision: Revision, criteria: Criteria, policy: MessagingPolicy | None = None
) -> Hashable:
    """Equal for two policies, or two sets of criteria, only if they match the same requests in their revisions."""
    if reasoner.population.regrouped and involves_groups(criteria.spec, policy):
        return object()
    spec = criteria.spec
    who = tuple(tuple(value.items()) if isinstance(value, dict) else value for value in vars(spec).values())
    who += (sameness(reasoner, revision, criteria.outer),) if criteria.outer else ()
    if policy is None:
        return knows_users(revision.spec), who
    exchanges = policy.exchanges.pattern.tokens, frozenset(policy.spec.except_exchanges)
    where = (policy.destination.tokens, frozenset(each.tokens for each in policy.excepted), exchanges)
    return knows_users(revision.spec), who, where, revision.dialect, frozenset(revision.own_destinations)


def gains(reasoner: Reasoner, less: Revision, more: Revision, section: Literal["gained", "lost"]) -> Iterator[Entry]:
    """What `more` allows and `less` does not. All that a newly admitted client may do counts as its one Connect."""
    comparison = _Comparison(reasoner, less, more, section)
    yield from comparison.unblocked()
    if less.audit:
        return
    yield from comparison.admitted()
    for asked in more.lists:
        yield from comparison.granted(asked)
    yield from comparison.waved_through()


def _trusting_names(revision: Revision) -> Revision:
    twin = copy.copy(revision)
    authentication = revision.spec.authentication.model_copy(update={"passwords": "Broker"})
    twin.spec = revision.spec.model_copy(update={"authentication": authentication})
    return twin


@dataclass(frozen=True, slots=True)
class _Comparison:
    reasoner: Reasoner
    less: Revision
    more: Revision
    section: Literal["gained", "lost"]

    def unblocked(self) -> Iterator[Entry]:
        kept = {sameness(self.reasoner, self.more, block.clients) for block in self.more.blocked}
        for block in self.less.blocked:
            criteria = block.clients
            if sameness(self.reasoner, self.less, criteria) not in kept:
                what = f"Connect, for clients that {block.name} {self._tense('blocked', 'blocks')}"
                # A block goes by the name as it is typed, so it is reasoned about as if names were checked.
                by_name = _trusting_names(self.less) if criteria.spec.user_ids else self.less
                yield from self._entries(self._ask(None, Demand(by_name, criteria), []), None, what)

    def admitted(self) -> Iterator[Entry]:
        kept = {sameness(self.reasoner, self.less, policy.clients) for policy in self.less.connection_policies}
        for policy in self.more.connection_policies:
            if sameness(self.reasoner, self.more, policy.clients) not in kept:
                answer = self._ask(None, Demand(self.more, policy.clients), [(self.less, None)])
                what = f"Connect, with all that the policies grant such clients, by connection policy {policy.name}"
                yield from self._entries(answer, None, what, policy.name)

    def granted(self, asked: _Asked) -> Iterator[Entry]:
        kept = {sameness(self.reasoner, self.less, each.clients, each) for each in self.less.lists[asked].policies}
        # Narrow accepts any filter, except as part of a shared subscription.
        narrowed = asked[1] is Action.SUBSCRIBE and self.less.spec.broad_subscriptions == "Narrow"
        for policy in self.more.lists[asked].policies:
            if sameness(self.reasoner, self.more, policy.clients, policy) in kept:
                continue
            demand, beyond = Demand(self.more, policy.clients, policy), [(self.less, None)]
            answer = self._ask(asked, demand, beyond, filters=not narrowed)
            if narrowed and not answer.example and self.more.lists[Space.SUBSCRIPTION, Action.RECEIVE].policies:
                answer.undecided |= self._ask(asked, demand, beyond).undecided
            what = f"{asked[1]} on {policy.scope}, by policy {policy.name}"
            yield from self._entries(answer, asked, what, policy.name)

    def waved_through(self) -> Iterator[Entry]:
        """Examples of what Audit and Narrow let in. The settings themselves are reported in any case."""
        everyone = Criteria(ClientCriteria.model_validate(_EVERYONE))
        subscribing = (Space.TOPIC, Action.SUBSCRIBE)
        cases: list[tuple[_Asked | None, str]] = []
        if self.more.audit:
            cases = [(asked, "Audit mode") for asked in (None, (Space.TOPIC, Action.PUBLISH), subscribing)]
        elif (self.less.spec.broad_subscriptions, self.more.spec.broad_subscriptions) == ("Refuse", "Narrow"):
            cases = [(subscribing, "broadSubscriptions: Narrow")]
        for asked, setting in cases:
            spec = MessagingPolicySpec.model_validate({"topic": "*", "actions": ["Publish"], "clients": _EVERYONE})
            anything = MessagingPolicy("", spec, self.more.dialect) if asked else None
            answer = self._ask(asked, Demand(self.more, everyone, anything), [(self.less, None)])
            if answer.example:
                yield from self._entries(answer, asked, f"{asked[1] if asked else 'Connect'}, by {setting}")

    def _ask(
        self, asked: _Asked | None, demand: Demand, beyond: Sequence[tuple[Revision, None]], filters: bool = True
    ) -> Answer:
        def confirm(client: Client, name: str, exchange: str) -> bool:
            request = request_for((self.less, self.more), asked, client, name, exchange)
            traces = [trace_request(each, request, by_protocol=False) for each in (self.less, self.more)]
            return traces[0].verdict == "Denied" != traces[1].verdict

        return self.reasoner.answer(Question(asked, [demand], beyond, confirm, self.more, filters))

    def _entries(self, answer: Answer, asked: _Asked | None, what: str, policy: str | None = None) -> Iterator[Entry]:
        endpoint, widens = self._tense(self.more.name, self.less.name), self.section == "gained"
        if answer.example:
            example = request_for((self.less, self.more), asked, *answer.example)
            yield Entry(self.section, endpoint, what, policy, example, widens, not widens)
        elif answer.undecided:
            yield Entry("undecided", endpoint, f"may be {self.section}: {what}", policy, None, widens, not widens)

    def _tense(self, if_gained: str, if_lost: str) -> str:
        return if_gained if self.section == "gained" else if_lost
