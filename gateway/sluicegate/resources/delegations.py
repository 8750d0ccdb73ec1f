"""Delegation: a part of an endpoint's name space, in which other namespaces write their own policies."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, StrictStr, model_validator

from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Count, Model, Name, Text
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Space

NAMESPACE_VARIABLE = "${Namespace}"

PatternField = Space | Literal["exchange"]
"""A field of a policy that holds patterns. A delegation's field of the plural name confines it."""
PATTERN_FIELDS: tuple[PatternField, ...] = (*Space, "exchange")

_LabelValue = Annotated[StrictStr, Field(max_length=63)]


class LabelRequirement(Model):
    """A condition on one label."""

    key: Text
    """The label's name."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """NotIn also holds where the label is absent."""
    values: tuple[_LabelValue, ...] = Field((), max_length=256)
    """The values for In and NotIn."""

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    @model_validator(mode="after")
    def _values_fit_the_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            problem = "cannot stand beside {}; remove them" if self.values else "is required for {}; list at least one"
            raise FieldError("values", problem.format(self.operator))
        return self


class LabelSelector(Model):
    """A Kubernetes label selector. Everything in it must hold."""

    match_labels: Annotated[dict[Text, _LabelValue], Field(min_length=1, max_length=64)] | None = None
    """Labels that must have these values."""
    match_expressions: Annotated[tuple[LabelRequirement, ...], Field(min_length=1, max_length=64)] | None = None
    """Further conditions on labels."""

    @property
    def text(self) -> str:
        terms = [f"{key}={value}" for key, value in sorted((self.match_labels or {}).items())]
        terms += (" ".join((each.key, each.operator, *each.values)) for each in self.match_expressions or ())
        return ", ".join(terms)

    def selects(self, labels: Mapping[str, str]) -> bool:
        wanted = (self.match_labels or {}).items()
        return wanted <= labels.items() and all(each.holds(labels) for each in self.match_expressions or ())

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not (self.match_labels or self.match_expressions):
            raise ValueError('needs matchLabels or matchExpressions; for every namespace, write namespaces: ["*"]')
        return self


class Delegation(Model):
    """Lets policies in some namespaces attach themselves, if they stay inside these destinations and actions."""

    name: Name
    """The name by which messages refer to it."""
    namespaces: Annotated[tuple[Text, ...], Field(min_length=1, max_length=1024)] | None = None
    """Patterns for the namespaces that it takes. Give this, `namespaceSelector`, or both, which must then both hold."""
    namespace_selector: LabelSelector | None = None
    """The labels of the namespaces that it takes."""
    topics: tuple[Text, ...] = Field((), max_length=64)
    """Patterns for the topics that it hands out. Their only variable is `${Namespace}`, the policy's namespace."""
    exchanges: tuple[Text, ...] = Field((TOPIC_EXCHANGE,), min_length=1, max_length=64)
    """Patterns for RabbitMQ's exchanges, likewise. The topics are handed out on each of these."""
    queues: tuple[Text, ...] = Field((), max_length=64)
    """Patterns for queues, likewise."""
    subscriptions: tuple[Text, ...] = Field((), max_length=64)
    """Patterns for the names of shared subscriptions, likewise."""
    actions: Annotated[tuple[Action, ...], Field(min_length=1, max_length=7)] | None = None
    """The actions that the policies may grant. Defaults to all but Configure."""
    clients: ClientCriteria | None = None
    """Criteria that a client must meet as well as the policy's own."""
    filters: tuple[Name, ...] = Field((), max_length=64)
    """AccessFilters of the endpoint's namespace, which run before each policy's own."""
    filter_types: Annotated[tuple[Text, ...], Field(max_length=64)] | None = None
    """The types that the policies' own filters may have. Defaults to the built-in types; an empty list allows none."""
    max_policies: Count = 200
    """How many policies each namespace may attach. The newest give way."""

    @property
    def allowed_actions(self) -> tuple[Action, ...]:
        return self.actions or tuple(action for action in Action if action is not Action.CONFIGURE)

    def patterns(self, field: PatternField, namespace: str) -> tuple[str, ...]:
        """What one namespace gets."""
        return tuple(text.replace(NAMESPACE_VARIABLE, namespace) for text in getattr(self, f"{field}s"))

    def is_within(self, other: "Delegation") -> bool:
        """Whether it plainly hands out nothing that the other does not, and on no laxer terms."""
        lists = ("namespaces", "topics", "exchanges", "queues", "subscriptions", "allowed_actions", "filter_types")
        pairs = [(getattr(self, name), getattr(other, name)) for name in lists]
        return (
            all(ours == theirs or (None not in (ours, theirs) and set(ours) <= set(theirs)) for ours, theirs in pairs)
            and other.namespace_selector in (None, self.namespace_selector)
            and other.clients in (None, self.clients)
            and set(other.filters) <= set(self.filters)
        )

    @model_validator(mode="after")
    def _says_who_and_what(self) -> Self:
        if not (self.namespaces or self.namespace_selector):
            raise ValueError("takes no namespace; give namespaces, namespaceSelector or both")
        if not (self.topics or self.queues or self.subscriptions):
            raise ValueError("hands out nothing; give topics, queues or subscriptions")
        return self


class EndpointReference(Model):
    """An endpoint to which a policy attaches itself."""

    name: Name
    """The endpoint's name."""
    namespace: Name | None = None
    """The endpoint's namespace. Defaults to the policy's own."""
