"""Warnings about filters: those that a label gets around, and those that destroy what others wait for."""

from collections.abc import Iterator, Sequence

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.marks import Budget, TooHard, mark
from sluicegate.analysis.reasoning.names import Alphabet, NameSearch, Region, forms
from sluicegate.analysis.reasoning.population import variables_of
from sluicegate.engine.revision import Revision, stages_of
from sluicegate.filters.chain import Step
from sluicegate.filters.codecs import DATA_TYPES
from sluicegate.filters.mime import MimeSet
from sluicegate.filters.registry import find_type
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.endpoint import TopicEntry
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Protocol, Space, Stage

_STEPS = 200_000


def warnings(revision: Revision) -> Iterator[Finding]:
    bundle = revision.bundle
    # For each of the endpoint's filters, the policies that leave a way around it.
    open_to: dict[str, dict[str, None]] = {}
    for resource, policy in revision.sourced_policies:
        own, common = (_steps(revision, owner, stages_of(policy)) for owner in (policy, None))
        scoped = [step for step in own if step.scope and not _sees_by_schema(step, policy)]
        if scoped and not _is_closed(revision, policy, [step.scope.types for step in (*own, *common) if step.scope]):
            message = f"content of another type gets past {', '.join(step.name for step in scoped)}"
            hint = f"set contentTypes to [{', '.join(_types(scoped))}], or declare the type in the endpoint's topics"
            if policy.space is not Space.QUEUE and _has_unlabelled_clients(revision):
                hint = f"add an entry with contentType {_types(scoped)[0]} to the endpoint's topics"
            yield Finding(Code.FILTER_BYPASS, resource.fault(("filters",), message, hint))
        if any(step.scope for step in common) and not _is_closed(revision, policy, None):
            for step in common:
                if step.scope and not _sees_by_schema(step, policy):
                    open_to.setdefault(step.name, {})[policy.name] = None
        if Action.RECEIVE in policy.spec.actions:
            for step in filter(_drops_deliveries, (*common, *own)):
                message = f"filter {step.name} drops what it rejects on delivery, so no other consumer gets it either"
                hint = "set the filter's onReject to DeadLetter, or its stages to [Publish]"
                yield Finding(Code.LOSSY_FILTER, resource.fault(("filters",), message, hint))

    for name, policies in open_to.items():
        which = ", ".join(list(policies)[:5]) + (" and others" if len(policies) > 5 else "")
        message = f"under {which}, content of another type gets past {name}"
        hint = "give those policies contentTypes, or declare the types in topics"
        if _has_unlabelled_clients(revision):
            hint = "give each topic a contentType in topics"
        path = ("filters", revision.spec.filters.index(name))
        yield Finding(Code.FILTER_BYPASS, bundle.endpoint.fault(path, message, hint))


def _sees_by_schema(step: Step, policy: MessagingPolicy) -> bool:
    return bool(policy.spec.message_schema and step.scope and step.scope.takes_schemas)


def _steps(revision: Revision, owner: MessagingPolicy | None, stages: set[Stage]) -> list[Step]:
    steps = (step for stage in Stage if stage in stages for step in revision.steps(owner, stage) if step.spec)
    return list({step.name: step for step in steps}.values())


def _has_unlabelled_clients(revision: Revision) -> bool:
    """MQTT 3 can carry no label, so `contentTypes` alone would shut its clients out."""
    return any(listener.protocol is Protocol.MQTT for listener in revision.spec.listeners)


def _types(steps: Sequence[Step]) -> list[str]:
    specs = [step.spec for step in steps if step.spec]
    types = (spec.mime_types or find_type(spec.type, spec.version).mime_types for spec in specs)
    return list(dict.fromkeys(each for some in types for each in (some[:1] if some is DATA_TYPES else some)))


def _drops_deliveries(step: Step) -> bool:
    rejects = step.spec is not None and not find_type(step.spec.type, step.spec.version).transforms
    return rejects and not step.audit and step.on_reject == "Drop" and Stage.DELIVER in step.stages


def _is_closed(revision: Revision, policy: MessagingPolicy, scopes: Sequence[MimeSet] | None) -> bool:
    """Whether each message under the policy has a type in one of the scopes. Without scopes, any settled type does."""

    def is_seen(mime_range: str) -> bool:
        types = MimeSet([mime_range])
        return not types.everything if scopes is None else any(scope.covers(types) for scope in scopes)

    if policy.spec.content_types and all(map(is_seen, policy.spec.content_types)):
        return True
    return has_declared_types(revision, policy)


def _settles_type(entry: TopicEntry) -> bool:
    return bool(entry.content_type or entry.message_schema)


def has_declared_types(revision: Revision, policy: MessagingPolicy) -> bool:
    """A declared type leaves publishers no choice, whether or not a filter sees it."""
    if (
        policy.space is not Space.TOPIC
        or policy.spec.exchange not in (None, TOPIC_EXCHANGE)
        or not revision.spec.topics
    ):
        return False
    values = {variable: [mark(number, tame=True)] for number, variable in enumerate(variables_of(policy))}
    excepted = tuple(form for pattern in policy.excepted for form in forms(pattern, values))
    own = Region(tuple(forms(policy.destination, values)), excepted, policy.destination.prefix.startswith("$"))
    search = NameSearch([own], Alphabet("+#"), Budget(_STEPS))
    seen = set()
    try:
        while (name := search.shortest()) is not None:
            entry = revision.topic_entry(name)
            if entry is None or entry in seen or not _settles_type(revision.spec.topics[entry]):
                return False
            seen.add(entry)
            earlier = zip(revision.spec.topics[:entry], revision.topic_patterns, strict=False)
            untyped = tuple(form for facts, each in earlier if not _settles_type(facts) for form in forms(each, {}))
            pattern = revision.topic_patterns[entry]
            search.exclude(Region(tuple(forms(pattern, {})), untyped, pattern.prefix.startswith("$")))
    except TooHard:
        return False
    return True
