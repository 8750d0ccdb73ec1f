"""ConnectionPolicy and MessagingPolicy."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.delegations import EndpointReference
from sluicegate.resources.faults import FieldError, FieldPath
from sluicegate.resources.message_schema import ContentEncoding, SchemaReference
from sluicegate.resources.values import Count, Duration, MimeRange, Model, Name, Text
from sluicegate.resources.vocabulary import ACTIONS, WRITING_ACTIONS, Action, Space

Destinations = Annotated[tuple[Text, ...], Field(min_length=1, max_length=1000)]
DESTINATION_FIELDS = {field: space for space in Space for field in (space.value, f"{space}s")}


class ConnectionPolicySpec(Model):
    """Who may connect. Of an endpoint's connection policies, the first that matches a client decides."""

    clients: ClientCriteria
    """The clients that this policy lets in."""
    allow_durable: StrictBool = True
    """Whether a session may outlive its connection. If `false`, a client that asks for one is refused."""
    allow_takeover: StrictBool = False
    """Whether a client may use an ID, and take the session, that belongs to another user or common name."""
    max_session_expiry: Duration | None = None
    """The longest that a session outlives its connection. A client that asks for more gets this."""


class RateLimit(Model):
    """A token bucket for each client on each gateway."""

    messages: Count
    """How many messages a client may send in each period."""
    per: Duration = 1.0
    """The period."""
    burst: Count | None = None
    """How many messages a client may send at once after a pause. Defaults to `messages`."""

    @model_validator(mode="after")
    def _needs_a_period(self) -> Self:
        if not self.per:
            raise FieldError("per", "must be longer than zero; write a period such as 1s")
        return self


class MessagingPolicySpec(Model):
    """Who may do what, where. Of an endpoint's messaging policies, the first that matches a request grants it."""

    topic: Text | None = None
    """A pattern for topics. Give exactly one of `topic`, `queue` and `subscription`, or of their plurals."""
    topics: Destinations | None = None
    """Several patterns in place of `topic`. A request must match one of them whole."""
    exchange: Text | None = None
    """Beside `topic`, a pattern for RabbitMQ's exchanges. Defaults to `amq.topic`, which MQTT and STOMP use too."""
    except_exchanges: tuple[Text, ...] = Field((), max_length=1000)
    """Patterns, without variables, for exchanges that `exchange` does not match after all."""
    queue: Text | None = None
    """A pattern for queue names."""
    queues: Destinations | None = None
    """Several patterns in place of `queue`."""
    subscription: Text | None = None
    """A pattern for the names of shared subscriptions."""
    subscriptions: Destinations | None = None
    """Several patterns in place of `subscription`."""
    excepted: tuple[Text, ...] = Field((), alias="except", max_length=10_000)
    """Patterns for destinations that this policy does not match after all."""
    actions: tuple[Action, ...] = Field(min_length=1, max_length=6)
    """Topic: Publish, Subscribe, Configure. Queue: Send, Receive, Browse, Configure. Subscription: Control, Receive."""
    clients: ClientCriteria
    """The clients to whom it is granted."""
    content_types: Annotated[tuple[MimeRange, ...], Field(min_length=1, max_length=64)] | None = None
    """If given, a message of any other MIME type is filtered."""
    message_schema: SchemaReference | None = Field(None, alias="schema")
    """Filters read the content as this Protobuf message, unless its `topics` entry has a `schema`."""
    content_encoding: ContentEncoding | None = None
    """How the content is compressed, unless its `topics` entry says. Defaults to the message's `content-encoding`."""
    filters: tuple[Name, ...] = Field((), max_length=64)
    """AccessFilters to run, in order, after the endpoint's. If one does not exist, traffic that needs it fails."""
    max_messages: Count | None = None
    """How many messages may wait for one subscription. Without it nothing is discarded, and the broker waits."""
    max_messages_behavior: Literal["RejectNewMessages", "DiscardOldMessages"] = "RejectNewMessages"
    """Whether a full subscription keeps its oldest messages (RejectNewMessages) or its newest."""
    max_messages_time_to_live: Duration | None = None
    """Caps the expiry of the messages and wills that this policy lets a client publish. At least 1s."""
    disconnected_client_notification: StrictBool = False
    """Whether to report the messages that arrive for a durable subscription while its client is away."""
    rate_limit: RateLimit | None = None
    """How fast each client may publish or send. The excess is refused, or slowed where a protocol cannot refuse."""
    endpoints: tuple[EndpointReference, ...] = Field((), max_length=16)
    """Endpoints to which this policy attaches itself, if one of their `delegations` covers it."""
    priority: Annotated[StrictInt, Field(ge=-1_000_000, le=1_000_000)] = 100
    """Its place among the policies that its namespace attaches: lower goes first, and ties go by name."""

    @property
    def restricts(self) -> bool:
        """Whether its clients would gain by falling to a later policy."""
        limits = self.max_messages, self.max_messages_time_to_live, self.rate_limit
        return bool(self.filters or self.content_types or any(limits))

    @property
    def space(self) -> Space:
        return next(space for field, space in DESTINATION_FIELDS.items() if getattr(self, field) is not None)

    @property
    def destinations(self) -> dict[FieldPath, str]:
        """Its patterns, each by the place where it is written."""
        field = self.space.value
        if only := getattr(self, field):
            return {(field,): only}
        return {(f"{field}s", position): text for position, text in enumerate(getattr(self, f"{field}s"))}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        given = [field for field in DESTINATION_FIELDS if getattr(self, field) is not None]
        if not given:
            raise ValueError("names no destination; give one of topic, queue and subscription")
        if len(given) > 1:
            hint = f"list all under {given[1]}" if given[1] == f"{given[0]}s" else "write one policy for each"
            raise FieldError(given[1], f"cannot stand beside {given[0]}; {hint}")
        if "priority" in self.model_fields_set and not self.endpoints:
            raise FieldError("priority", "orders only policies that attach themselves; add endpoints, or remove it")
        if self.exchange and self.space is not Space.TOPIC:
            raise FieldError("exchange", f"does not apply to a {self.space}; remove it, or give topic")
        if self.except_exchanges and not self.exchange:
            raise FieldError("exceptExchanges", "has nothing to narrow; give exchange too")
        for position, action in enumerate(self.actions):
            if action not in ACTIONS[self.space]:
                known = " or ".join(ACTIONS[self.space])
                raise FieldError(("actions", position), f"{action} does not apply to a {self.space}; use {known}")
        if self.max_messages_time_to_live is not None and self.max_messages_time_to_live < 1:
            raise FieldError("maxMessagesTimeToLive", "is too short; the least is 1s")
        if self.rate_limit and not any(action in WRITING_ACTIONS for action in self.actions):
            raise FieldError("rateLimit", "limits only senders; add Publish or Send to actions, or remove it")
        return self
