"""The terms on which a policy grants: its filters and limits, by meaning rather than by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from sluicegate.analysis.explain import limits_of
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.engine.schemas import Schemas
from sluicegate.filters.api import QueryError
from sluicegate.filters.errors import Unavailable
from sluicegate.filters.mime import MimeSet, essence
from sluicegate.policy.policies import ConnectionPolicy, MessagingPolicy
from sluicegate.resources.message_schema import SchemaReference
from sluicegate.resources.values import format_duration
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, Action, Space, Stage

_DISPOSAL = ("onReject", "onError", "deadLetter")  # what becomes of a message that has been stopped


@dataclass(frozen=True, slots=True)
class FilterTerms:
    """A filter. Two are equal if they do the same."""

    name: str = field(compare=False)
    settings: tuple[tuple[str, str], ...]
    audit: bool = field(default=False, compare=False)
    may_refuse_consumers: bool = field(default=False, compare=False)  # as one without `onReject` does, on a queue

    def stops_all_that(self, old: "FilterTerms") -> bool:
        """A filter that judges in another way is taken not to."""
        now, was = ([each for each in terms.settings if each[0] not in _DISPOSAL] for terms in (self, old))
        return now == was and self.may_refuse_consumers >= old.may_refuse_consumers


@dataclass(frozen=True, slots=True)
class Terms:
    filters: tuple[FilterTerms, ...] = ()
    content_types: frozenset[str] = frozenset("*")
    limits: tuple[tuple[str, str], ...] = ()
    durable: bool = True
    takeover: bool = False
    reading: tuple[tuple[str, str], ...] = ()  # how its filters read the content

    def is_laxer_than(self, old: "Terms") -> bool:
        """Whether a message may pass now that did not."""
        remaining = iter(self.filters)
        return (
            not all(any(now.stops_all_that(was) for now in remaining) for was in old.filters if not was.audit)
            or not MimeSet(old.content_types).covers(MimeSet(self.content_types))
            or (self.reading != old.reading and bool(old.filters))
            or self.durable > old.durable
            or self.takeover > old.takeover
        )

    def since(self, old: "Terms") -> str:
        changes = _changes(old._facts(), self._facts())
        earlier = {each_filter.name: each_filter for each_filter in old.filters}
        for each_filter in self.filters:
            if earlier.get(each_filter.name, each_filter) != each_filter:
                changes += [
                    f"filter {each_filter.name}: {each}"
                    for each in _changes(earlier[each_filter.name].settings, each_filter.settings)
                ]
        return "; ".join(changes)

    def _facts(self) -> list[tuple[str, str]]:
        return [
            ("filters", f"[{', '.join(each_filter.name for each_filter in self.filters)}]"),
            ("contentTypes", f"[{', '.join(sorted(self.content_types))}]"),
            ("allowDurable", str(self.durable).lower()),
            ("allowTakeover", str(self.takeover).lower()),
            *self.limits,
            *self.reading,
        ]


def _changes(old: Iterable[tuple[str, str]], new: Iterable[tuple[str, str]]) -> list[str]:
    before, after = dict(old), dict(new)
    return [
        change(name, before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def change(name: str, old: str | None, new: str | None) -> str:
    if len(old or "") + len(new or "") > 200:
        return f"{name} differs"
    return f"{name} {'unset' if old is None else old} -> {'unset' if new is None else new}"


def filter_terms(revision: Revision, policy: MessagingPolicy | None, stage: Stage) -> tuple[FilterTerms, ...]:
    """Of a policy's own filters, or without a policy of the endpoint's."""
    found = []
    spaces = [Space.SUBSCRIPTION] if policy and policy.space is Space.TOPIC else [Space.SUBSCRIPTION, Space.QUEUE]
    has_consumers = stage is Stage.DELIVER and any(revision.lists[space, Action.RECEIVE].policies for space in spaces)
    for step in revision.steps(policy, stage):
        settings = {"exists": "false"}
        if step.spec:
            settings = {key: repr(value) for key, value in step.spec.manifest().items() if key != "stages"}
        if step.schemas:
            settings["definitions"] = _digest(step.schemas)
        if step.scope and step.scope.takes_unlabelled:
            settings["sees every unlabelled message"] = "true"
        may_refuse = has_consumers and step.spec is not None and step.spec.on_reject is None
        found.append(FilterTerms(step.name, tuple(settings.items()), step.audit, may_refuse))
    return tuple(found)


def policy_terms(revision: Revision, policy: MessagingPolicy, action: Action) -> Terms:
    if action in MANAGING_ACTIONS:
        return Terms()
    return Terms(
        filter_terms(revision, policy, stage_of(action)),
        frozenset(map(essence, policy.spec.content_types or "*")),
        tuple(limits_of(revision.decision(action, policy, None)).items()),
        reading=reading_of(revision, policy.name, policy.spec.message_schema, policy.spec.content_encoding),
    )


def reading_of(
    revision: Revision, owner: str, named: SchemaReference | None, encoding: str | None
) -> tuple[tuple[str, str], ...]:
    facts = [("contentEncoding", encoding)] if encoding else []
    if named:
        try:
            definitions = _digest(Schemas(revision.bundle.schemas).definitions(owner, [named.name], "Protobuf"))
        except (Unavailable, QueryError):
            definitions = "missing"
        facts.append(("schema", f"{named.message or named.name} ({definitions})"))
    return tuple(facts)


def _digest(definitions: Mapping[str, str]) -> str:
    return sha256(repr(sorted(definitions.items())).encode()).hexdigest()[:12]


def connection_terms(policy: ConnectionPolicy) -> Terms:
    expiry = policy.spec.max_session_expiry
    limits = () if expiry is None else (("maxSessionExpiry", format_duration(expiry)),)
    return Terms(limits=limits, durable=policy.spec.allow_durable, takeover=policy.spec.allow_takeover)
