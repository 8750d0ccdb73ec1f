"""Who may use a destination, and all that one client may do. The answers are ready to be written as JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from sluicegate.analysis.reasoning.marks import Budget, TooHard, mark
from sluicegate.analysis.reasoning.population import CLIENT_ID, Demand, Generic, Population, variables_of
from sluicegate.analysis.requests import log_in
from sluicegate.analysis.solving import Kind, Values, having, narrowed, solutions, written
from sluicegate.analysis.tracing import trace_request
from sluicegate.dialects.subscriptions import has_wildcards, is_topic_filter
from sluicegate.enforcement.operations import parse_subscribe
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.overlap import filter_tokens, overlap
from sluicegate.policy.patterns import Pattern, Token, Variable
from sluicegate.policy.policies import Binding, MessagingPolicy, Miss
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space

Answer = dict[str, Any]

_STEPS_FOR_A_POLICY = 200_000
_UNKNOWN = mark(0, tame=True)  # text that only a wildcard matches


def who_can(revision: Revision, request: Request) -> Answer:
    """The kinds of client that may take the request's action on its destination. Raises InvalidInput.

    Policies that hold only some topics of a filter are under `partly`, unless that is enough for the request.
    """
    grants: list[Answer] = []
    partly: list[Answer] = []
    if request.space is None:
        grants = list(_admitted(revision))
    else:
        question = _Question(revision, request)
        narrows = request.action != "Configure" and (
            request.action != "Subscribe" or revision.spec.broad_subscriptions == "Narrow"
        )
        for grant in {json.dumps(each): each for each in question.grants()}.values():
            (grants if narrows or "within" not in grant else partly).append(grant)
    blocked = [block.clients.spec.manifest() for block in revision.blocked]
    return {"grants": grants, "partly": partly, "blocked": blocked, **_source(revision)}


def what_can(revision: Revision, request: Request) -> Answer:
    """All that the policies grant the client of a request to connect, in their order."""
    trace = trace_request(revision, request, by_protocol=False)
    refusal = trace.refusal or next(iter(trace.recorder.waived), None)
    grants = list(_held(trace.principal.authorizer)) if trace.admitted else []
    return {"connect": trace.admitted, "reason": refusal and refusal.reason, "grants": grants, **_source(revision)}


def _source(revision: Revision) -> Answer:
    return {"audit": revision.audit, "endpoint": revision.name, "revision": revision.id}


def _filters(revision: Revision, policy: MessagingPolicy, actions: Iterable[Action]) -> list[str]:
    stages = dict.fromkeys(stage_of(action) for action in actions if action not in MANAGING_ACTIONS)
    steps = (step for owner in (None, policy) for stage in stages for step in revision.steps(owner, stage))
    return list(dict.fromkeys(step.name for step in steps))


def _clients(population: Population, demands: Sequence[Demand], budget: Budget) -> Iterator[tuple[Client, Generic]]:
    """Generic clients that meet the demands and are not blocked. Raises TooHard."""
    revision = demands[0].revision
    for generic in population.generics(demands, budget):
        client = log_in(revision, generic.applicant)
        unmet = {demand.criteria.unmet(client) for demand in demands} - {"", "clientIDs" if generic.ties else ""}
        if not unmet and revision.blocked.first(client) is None:
            yield client, generic


def _admitted(revision: Revision) -> Iterator[Answer]:
    population, denied = Population(revision), list[Answer]()
    for position, policy in enumerate(revision.connection_policies):
        clients = policy.spec.clients.manifest()
        if policy in revision.denying:
            denied.append(clients)
            continue
        found = _clients(population, [Demand(revision, policy.clients)], Budget(_STEPS_FOR_A_POLICY))
        try:
            decides = any(revision.admitted.first(client) not in range(position) for client, _ in found)
        except TooHard:
            decides = True
        if decides:
            yield {"policy": policy.name, "clients": clients, "filters": [], "unless": list(denied)}


class _Question:
    def __init__(self, revision: Revision, request: Request) -> None:
        self._revision, self._population = revision, Population(revision)
        self._action, self._space = Action(request.action), request.space or Space.TOPIC
        self._is_filter = self._space is Space.TOPIC and has_wildcards(request.destination)
        self._objection = self._space is Space.TOPIC and _objection(revision, request)
        self._name = revision.canonical(self._space, request.destination)
        self._exchange = request.exchange or TOPIC_EXCHANGE
        self._protected = self._exchange == TOPIC_EXCHANGE and (self._space, self._name) in revision.own_destinations
        self._routes = self._action is Action.CONFIGURE and self._name != "#"
        self._policies = revision.lists[self._space, self._action].policies
        self._positions = {policy.name: position for position, policy in enumerate(self._policies)}

    def grants(self) -> Iterator[Answer]:
        if self._objection or (self._protected and self._action in WRITING_ACTIONS):
            return
        denied: list[Answer] = []
        for policy in self._policies:
            try:
                found = list(self._kinds(policy, Budget(_STEPS_FOR_A_POLICY)))
            except TooHard:
                found = [{"clients": policy.spec.clients.manifest(), "undecided": True}]
            if policy in self._revision.denying:
                plain = [] if policy.clients.outer else [kind for kind in found if kind.keys() <= {"clients", "unless"}]
                denied += (kind["clients"] for kind in plain)
                continue
            filters = _filters(self._revision, policy, [self._action])
            if outer := policy.clients.outer:
                found = [kind | {"also": [*kind.get("also", ()), outer.spec.manifest()]} for kind in found]
            for kind in found:
                yield {"policy": policy.name, **kind, "filters": filters, "unless": denied + kind.get("unless", [])}

    def _kinds(self, policy: MessagingPolicy, budget: Budget) -> Iterator[Answer]:
        criteria, pattern = policy.spec.clients.manifest(), policy.destination
        # Of the engine's reasons against a match, these do not depend on the client.
        if Binding(policy, lambda _: True, (), policy.exchanges.spares).miss(
            self._name, self._protected, self._exchange
        ):
            return
        on_exchange = solutions(
            policy.exchanges.pattern.tokens, self._exchange, self._revision.dialect.reserved, {}, budget
        )
        covering = [values for known in on_exchange for values in self._solve(pattern, known, budget)]
        for values in covering:
            excepted = [each for pattern in policy.excepted for each in self._solve(pattern, values, budget)]
            if values in excepted or (self._routes and self._gaps(policy, values)):
                continue
            unless = [_describe({key: each[key] for key in each if key not in values}) for each in excepted]
            for kind in narrowed(criteria, values, budget):
                if self._is_real(policy, kind, budget):
                    yield _described(policy, kind) | {"unless": unless} | self._gaps(policy, values)
        overlaps = self._is_filter and not covering and overlap(pattern.tokens, filter_tokens(self._name))
        for known in on_exchange if overlaps else ():
            values = {**self._fixed_by_filter(pattern), **known}
            if not any(values in self._solve(each, values, budget) for each in policy.excepted):
                for kind in narrowed(criteria, values, budget):
                    if self._is_real(policy, kind, budget):
                        within = {"within": written(pattern.tokens, values)}
                        yield _described(policy, kind) | within | self._gaps(policy, values)

    def _solve(self, pattern: Pattern, known: Values, budget: Budget) -> list[Values]:
        if not pattern.variables:
            return [known] if pattern.matches(self._name) else []
        return solutions(pattern.tokens, self._name, self._revision.dialect.reserved, known, budget)

    def _fixed_by_filter(self, pattern: Pattern) -> Values:
        """The variables that fill a level which the filter spells out, as far as their levels line up."""
        values = {}
        variables = {str(variable): variable for variable in pattern.variables}
        for own, asked in zip(written(pattern.tokens, {}).split("/"), self._name.split("/"), strict=False):
            if "*" in own or asked == "#":
                break
            if own in variables and asked and set(asked).isdisjoint(self._revision.dialect.reserved):
                values[variables[own]] = asked
        return values

    def _gaps(self, policy: MessagingPolicy, values: Values) -> Answer:
        """The policy's exceptions that lie inside a filter."""
        asked = filter_tokens(self._name)
        inside = [each for each in policy.excepted if self._is_filter and overlap(each.tokens, asked)]
        return {"except": [written(each.tokens, values) for each in inside]} if inside else {}

    def _is_real(self, policy: MessagingPolicy, kind: Kind, budget: Budget) -> bool:
        """Whether some client of the kind can connect, and is not decided by an earlier policy. Raises TooHard."""
        revision = self._revision
        demands = [Demand(revision, Criteria(ClientCriteria.model_validate(criteria))) for criteria in kind]
        if not any(self._has_turn(policy, client) for client, _ in _clients(self._population, demands, budget)):
            return False
        if revision.audit:
            return True
        for admitting in (each for each in revision.connection_policies if each not in revision.denying):
            for client, generic in _clients(self._population, [*demands, Demand(revision, admitting.clients)], budget):
                deciding = Authorizer(revision, client).connection_policy()
                if (generic.ties or deciding not in revision.denying) and self._has_turn(policy, client):
                    return True
        return False

    def _has_turn(self, policy: MessagingPolicy, client: Client) -> bool:
        found = Authorizer(self._revision, client).grant(self._action, self._space, self._name, self._exchange)
        position = self._positions.get(found.policy if isinstance(found, Refusal) else found.name)
        if position is None or position >= self._positions[policy.name]:
            return True
        # Such exceptions may leave other clients of the kind, or other topics of the filter, to later policies.
        return any(each.variables or self._is_filter for each in self._policies[position].excepted)


def _objection(revision: Revision, request: Request) -> bool:
    """Whether the gateway refuses the topic whatever the policies say. Raises InvalidInput."""
    topic = request.destination
    if topic and not is_topic_filter(topic):
        raise InvalidInput([Fault("has a misplaced wildcard", "+ and a last # fill a whole level", field=("topic",))])
    if request.action == "Subscribe" and topic:
        if topic.startswith(("$share/", "$filter/", "$xpath/")):
            hint = "ask about the topic filter alone, and about a shared subscription by its name"
            raise InvalidInput([Fault("has a prefix", hint, field=("topic",))])
        if isinstance(parse_subscribe(topic), Refusal):
            return True
    return request.exchange in (None, TOPIC_EXCHANGE) and bool(revision.dialect.objection(topic))


def _describe(values: Values) -> Answer:
    return next(narrowed({}, values, Budget(1)))[0]


def _described(policy: MessagingPolicy, kind: Kind) -> Answer:
    """A policy matches only clients that have a value for each of its variables, so that is said too."""
    clients = kind[0]
    for variable in variables_of(policy):
        if variable != CLIENT_ID:
            for field, needed in having(variable, ["*"]).items():
                clients[field] = needed | clients.get(field, {}) if field == "claims" else clients.get(field, needed)
    if len(clients) > 1 and clients.get("clientIDs") == ["*"]:
        del clients["clientIDs"]
    return {"clients": clients} | ({"also": kind[1:]} if kind[1:] else {})


def _held(authorizer: Authorizer) -> Iterator[Answer]:
    revision, client = authorizer.revision, authorizer.client
    denied: list[tuple[MessagingPolicy, list[Token], list[Token]]] = []
    for policy in revision.policies:
        if isinstance(policy.bind(client), Miss):
            continue
        exchanges = _forms(policy.exchanges.pattern, revision, client)
        for exchange, tokens in product(exchanges, _forms(policy.destination, revision, client)):
            if policy in revision.denying:
                denied.append((policy, exchange, tokens))
                continue
            actions = [
                each
                for each in dict.fromkeys(policy.spec.actions)
                if _decides(authorizer, policy, each, tokens, _stem(exchange))
            ]
            excepted = [form for pattern in policy.excepted for form in _forms(pattern, revision, client)]
            by_gaps: dict[tuple[str, ...], list[Action]] = {}
            for action in actions:
                lost = [
                    form
                    for other, on, form in denied
                    if other.space is policy.space and action in other.spec.actions and overlap(on, exchange)
                ]
                gaps = excepted + [form for form in lost if overlap(form, tokens)]
                by_gaps.setdefault(tuple(dict.fromkeys(written(form, {}) for form in gaps)), []).append(action)
            for texts, alike in by_gaps.items():
                grant = {
                    "policy": policy.name,
                    "actions": list(map(str, alike)),
                    **({"exchange": written(exchange, {})} if policy.spec.exchange else {}),
                    **({"exceptExchanges": list(others)} if (others := policy.spec.except_exchanges) else {}),
                    policy.space.value: written(tokens, {}),
                }
                yield grant | {"except": list(texts), "filters": _filters(revision, policy, alike)}


def _forms(pattern: Pattern, revision: Revision, client: Client) -> Iterator[list[Token]]:
    """The pattern's tokens for each choice among the client's values."""
    reserved = set(revision.dialect.reserved)
    choices = [
        [value for value in dict.fromkeys(variable.values(client)) if value and reserved.isdisjoint(value)]
        for variable in pattern.variables
    ]
    for chosen in product(*choices):
        values = dict(zip(pattern.variables, chosen, strict=True))
        yield [values[token] if isinstance(token, Variable) else token for token in pattern.tokens]


def _stem(tokens: Sequence[Token]) -> str:
    return "".join(token if isinstance(token, str) else _UNKNOWN for token in tokens if token is not Wildcard.REST)


def _decides(
    authorizer: Authorizer, policy: MessagingPolicy, action: Action, tokens: Sequence[Token], exchange: str
) -> bool:
    """False only if the engine shows that the policy grants none of the names."""
    revision, stem = authorizer.revision, _stem(tokens)
    if _UNKNOWN in exchange and any(each.spec.except_exchanges for each in revision.policies):
        return True
    if all(isinstance(token, str) for token in tokens):
        return authorizer.grant(action, policy.space, stem, exchange) is policy
    for name in (stem, f"{stem}/#") if tokens[-1] is Wildcard.REST else (stem,):
        found = authorizer.grant(action, policy.space, name, exchange)
        if found is policy:
            return True
        rival = next(each for each in revision.policies if each is policy or revision.denying.get(each, each) is found)
        if rival is policy or rival.excepted or (Wildcard.LEVEL in rival.destination.tokens and Wildcard.ANY in tokens):
            return True
    return False
