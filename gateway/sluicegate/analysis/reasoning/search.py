"""Answering one question: with a proof that no request fits it, with an example, or not at all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from sluicegate.analysis.reasoning.examples import instances
from sluicegate.analysis.reasoning.exchanges import sample_exchanges
from sluicegate.analysis.reasoning.marks import Budget, TooHard
from sluicegate.analysis.reasoning.names import NameSearch
from sluicegate.analysis.reasoning.population import Demand, Generic, Population
from sluicegate.analysis.reasoning.regions import Use, alphabet, plainest_name, region, sure_region
from sluicegate.analysis.requests import log_in
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.policies import Miss
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Space

_TAKE_FILTERS = ((Space.TOPIC, Action.SUBSCRIBE), (Space.TOPIC, Action.CONFIGURE))
_STEPS_FOR_A_QUESTION = 2_000_000
_STEPS_FOR_ALL = 30_000_000
_MOST_KINDS_TRIED = 16  # for an example

Example = tuple[Client, str, str]  # an applicant, a name and its exchange


@dataclass(frozen=True, slots=True)
class Question:
    """Is there a request that all of `within` match, and none of `beyond`? Without `asked`, a request to connect."""

    asked: tuple[Space, Action] | None
    within: Sequence[Demand]
    beyond: Sequence[tuple[Revision, int | None]]  # a revision's policies for that request, up to a position
    confirm: Callable[[Client, str, str], bool]  # the engine's word on an example
    admitted_by: Revision | None = None  # only clients that may connect to this one count
    filters: bool = True  # whether topic filters with wildcards count


@dataclass(slots=True)
class Answer:
    example: Example | None = None
    undecided: bool = False
    covering: list[str] = field(default_factory=list)  # the policies of `beyond` that took requests away
    met_clients: bool = False  # some client has all that `within` asks for, whatever became of its names


class Reasoner:
    def __init__(self, *revisions: Revision) -> None:
        self.population = Population(*revisions)
        self._steps_left = _STEPS_FOR_ALL

    def answer(self, question: Question) -> Answer:
        steps = min(_STEPS_FOR_A_QUESTION, self._steps_left)
        search = _Search(question, self.population, Budget(steps))
        answer = Answer()
        try:
            answer.example = search.obvious_example()
            for generic in () if answer.example else islice(search.open_kinds(), _MOST_KINDS_TRIED):
                answer.example = search.example(generic)
                answer.undecided = answer.example is None
                if answer.example:
                    break
        except TooHard:
            answer.undecided = True
        self._steps_left -= steps - search.budget.left
        answer.covering, answer.met_clients = list(search.covering), search.met_clients
        return answer


class _Search:
    def __init__(self, question: Question, population: Population, budget: Budget) -> None:
        self._question, self._population, self.budget = question, population, budget
        self.covering: dict[str, None] = {}
        self.met_clients = False
        self._hints: dict[str, None] = {}

    def obvious_example(self) -> Example | None:
        """The plainest request that the first policy matches is often one, and needs no search."""
        question = self._question
        generic = next(self._population.generics(question.within, self.budget), None)
        admitting = question.admitted_by
        if generic and admitting and admitting.connection_policies and not self._is_admitted(generic):
            demands = [*question.within, Demand(admitting, admitting.connection_policies[0].clients)]
            generic = next(self._population.generics(demands, self.budget), None)
        if generic is None or question.asked is None:
            return None
        applicant = next(instances(generic, ()))
        use = self._uses(applicant)[0]
        name = plainest_name(use)
        letters = alphabet(use.revision, question.asked[0], filters=False)
        bound = use.policy.bind(use.client)
        if not name or any(each in name for each in letters.banned) or isinstance(bound, Miss) or bound.miss(name):
            return None
        return (applicant, name, TOPIC_EXCHANGE) if question.confirm(applicant, name, TOPIC_EXCHANGE) else None

    def open_kinds(self) -> Iterator[Generic]:
        """The kinds of client for which the answer may be yes."""
        within, admitting = self._question.within, self._question.admitted_by
        hinges_on_connecting = False
        for generic in self._open(within):
            if self._is_admitted(generic):
                yield generic
            else:
                hinges_on_connecting = True
        if admitting and hinges_on_connecting:
            for policy in admitting.connection_policies:
                self.budget.spend(10)
                yield from self._open([*within, Demand(admitting, policy.clients)])

    def example(self, generic: Generic) -> Example | None:
        for applicant in instances(generic, list(self._hints)):
            self.budget.spend(50)
            if self._may_fit(Generic(applicant), self._question.within):
                for name, exchange in self._names(applicant):
                    if self._question.confirm(applicant, name, exchange):
                        return applicant, name, exchange
        return None

    def _is_admitted(self, generic: Generic) -> bool:
        by = self._question.admitted_by
        return by is None or by.audit or by.admitted.first(log_in(by, generic.applicant)) is not None

    def _open(self, demands: Sequence[Demand]) -> Iterator[Generic]:
        for generic in self._population.generics(demands, self.budget):
            if not self._may_fit(generic, demands):
                continue
            if self._question.asked is None:
                yield generic
                continue
            # A proof needs only one of the policies to be followed exactly, so each gets a turn.
            uses = self._uses(generic.applicant)
            self.met_clients |= all(not isinstance(use.policy.bind(use.client), Miss) for use in uses)
            turns = ([*uses[first:], *uses[:first]] for first in range(len(uses)))
            if uses and all(self._may_have_name(generic.applicant, turn) for turn in turns):
                yield generic

    def _may_have_name(self, applicant: Client, uses: Sequence[Use]) -> bool:
        placed = self._on_exchanges(applicant, uses, generic=True)
        return any(self._name(applicant, each, True, True) is not None for each in placed)

    def _on_exchanges(self, applicant: Client, uses: Sequence[Use], generic: bool) -> Iterator[list[Use]]:
        def rivals() -> Iterator[Use]:
            assert self._question.asked
            for revision, stop in self._question.beyond:
                client = log_in(revision, applicant)
                for policy in revision.lists[self._question.asked].policies[:stop]:
                    self.budget.spend()
                    if policy.spec.exchange and not policy.clients.unmet(client):
                        yield Use(revision, policy, client)

        for exchange in sample_exchanges(uses, rivals(), generic, self.budget):
            yield [use._replace(exchange=exchange) for use in uses]

    def _may_fit(self, generic: Generic, demands: Sequence[Demand]) -> bool:
        question, applicant = self._question, generic.applicant
        for demand in demands:
            unmet = demand.criteria.unmet(log_in(demand.revision, applicant))
            if unmet and not (unmet == "clientIDs" and generic.ties):
                return False
        if (admitting := question.admitted_by) and admitting.blocked.first(log_in(admitting, applicant)) is not None:
            return False
        for revision, stop in question.beyond if question.asked is None else ():
            position = revision.admitted.first(log_in(revision, applicant))
            if position is not None and (stop is None or position < stop):
                self.covering[revision.connection_policies[position].name] = None
                return False
        return True

    def _uses(self, applicant: Client) -> list[Use]:
        within = self._question.within
        return [Use(each.revision, each.policy, log_in(each.revision, applicant)) for each in within if each.policy]

    def _names(self, applicant: Client) -> Iterator[tuple[str, str]]:
        """Names to try for a real client: a topic rather than a filter, and full levels rather than empty ones."""
        if self._question.asked is None:
            yield "", TOPIC_EXCHANGE
            return
        for uses in self._on_exchanges(applicant, self._uses(applicant), generic=False):
            yield from ((name, uses[0].exchange) for name in self._names_on_exchange(applicant, uses))

    def _names_on_exchange(self, applicant: Client, uses: Sequence[Use]) -> Iterator[str]:
        for filters in (False, True) if self._question.asked in _TAKE_FILTERS else (False,):
            if name := self._name(applicant, uses, filters, generic=False):
                yield from dict.fromkeys(("/".join(level or "x" for level in name.split("/")), name))
                if filters and not name.endswith("#"):
                    yield f"{name}/#"  # what Narrow accepts

    def _name(self, applicant: Client, uses: Sequence[Use], filters: bool, generic: bool) -> str | None:
        """Policies are taken into account only as the index offers them for a name that has been found."""
        assert self._question.asked
        space, action = self._question.asked
        filters = filters and self._question.filters and (space, action) in _TAKE_FILTERS
        regions = [region(use, action, any_group=generic and use is not uses[0]) for use in uses]
        search = NameSearch(regions, alphabet(uses[0].revision, space, filters), self.budget)
        for use in uses[1:]:
            self._take_hints(use)
        met: set[tuple[Revision, int]] = set()
        while (name := search.shortest()) is not None:
            for rival in self._rivals(applicant, name, uses[0].exchange, met):
                self._take_hints(rival)
                if found := sure_region(rival, action, uses[0]) if generic else region(rival, action):
                    self.covering[rival.policy.name] = None
                    search.exclude(found)
                    break
            else:
                return name
        return None

    def _rivals(self, applicant: Client, name: str, exchange: str, met: set[tuple[Revision, int]]) -> Iterator[Use]:
        """The policies of `beyond`, not met before, whose pattern matches the name for this client."""
        assert self._question.asked
        for revision, stop in self._question.beyond:
            listed, client = revision.lists[self._question.asked], log_in(revision, applicant)
            for position in listed.index.candidates(name, listed.index.for_client(client)):
                if stop is not None and position >= stop:
                    break
                self.budget.spend(2)
                bound = listed.policies[position].bind(client)
                if not isinstance(bound, Miss) and (revision, position) not in met and bound.destination(name):
                    met.add((revision, position))
                    if bound.exchange(exchange):
                        yield Use(revision, bound.policy, client, exchange)

    def _take_hints(self, use: Use) -> None:
        patterns = (*use.policy.excepted[:64], use.policy.destination)
        texts = [token for pattern in patterns for token in pattern.tokens if isinstance(token, str)]
        for text in (*texts, *(name for _, name in sorted(use.revision.own_destinations))):
            self._hints.update(dict.fromkeys(filter(None, reversed(text.split("/")))))
