"""The faults in a resource's patterns and queries, which its model cannot see."""

from collections.abc import Iterable, Iterator

from sluicegate.engine.bundle import dead_letter_conflicts
from sluicegate.filters.api import QueryError
from sluicegate.filters.chain import compile_filter
from sluicegate.filters.registry import find_type
from sluicegate.policy.criteria import criteria_patterns
from sluicegate.policy.patterns import Pattern, PatternError, Syntax
from sluicegate.policy.policies import destination_syntax
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Resource
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model

_Problem = tuple[FieldPath, str, str]


def validate(resource: Resource[Model]) -> list[Fault]:
    """Judge one resource alone."""
    problems: Iterable[_Problem] = ()
    faults: list[Fault] = []
    match resource.spec:
        case EndpointSpec() as endpoint:
            problems = _endpoint(endpoint)
            faults += dead_letter_conflicts(resource, endpoint.dead_letter, endpoint)
        case ConnectionPolicySpec() as connection:
            problems = _criteria(("clients",), connection.clients)
        case MessagingPolicySpec() as messaging:
            problems = _messaging_policy(messaging)
        case AccessFilterSpec() as access_filter:
            problems = _filter(access_filter)
    return faults + [resource.fault(*problem) for problem in problems]


def _pattern(path: FieldPath, text: str, syntax: Syntax) -> Iterator[_Problem]:
    try:
        Pattern(text, syntax)
    except PatternError as error:
        yield path, error.message, error.hint


def _criteria(path: FieldPath, spec: ClientCriteria) -> Iterator[_Problem]:
    for field, texts, syntax in criteria_patterns(spec):
        for position, text in enumerate(texts):
            yield from _pattern((*path, *field, position), text, syntax)


def _messaging_policy(spec: MessagingPolicySpec) -> Iterator[_Problem]:
    syntax = destination_syntax(spec.space)
    yield from _pattern((spec.space.value,), spec.destination, syntax)
    for position, text in enumerate(spec.excepted):
        yield from _pattern(("except", position), text, syntax)
    yield from _criteria(("clients",), spec.clients)


def _endpoint(spec: EndpointSpec) -> Iterator[_Problem]:
    for position, criteria in enumerate(spec.blocked_clients):
        yield from _criteria(("blockedClients", position), criteria)
    for position, entry in enumerate(spec.topics):
        yield from _pattern(("topics", position, "topic"), entry.topic, Syntax.FIXED_TOPIC)
        if entry.meta:
            from sluicegate.filters.topic_query import check_meta  # loads lxml, which most endpoints never need

            try:
                check_meta(entry.meta)
            except QueryError as error:
                yield ("topics", position, "meta"), error.message, error.hint
    if "subscriber_filter_types" in spec.model_fields_set:
        for position, name in enumerate(spec.subscriber_filter_types):
            try:
                find_type(name)
            except QueryError as error:
                yield ("subscriberFilterTypes", position), error.message, error.hint


def _filter(spec: AccessFilterSpec) -> Iterator[_Problem]:
    path: FieldPath = ("type",)
    try:
        find_type(spec.type)
        path = ("version",)
        if find_type(spec.type, spec.version).transforms and spec.negate:
            yield ("negate",), f"{spec.type} only transforms, so it cannot be negated", "remove the field"
        path = ("query",)
        compile_filter("", spec)
    except QueryError as error:
        yield ("options", error.option) if error.option else path, error.message, error.hint
    if spec.dead_letter and "DeadLetter" not in (spec.on_reject, spec.on_error):
        yield ("deadLetter",), "would not be used", "set onReject or onError to DeadLetter"
