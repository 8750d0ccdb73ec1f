"""MessagingEndpoint: the configuration of one gateway."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, StrictStr, model_validator

from sluicegate.resources.access_filter import ConcreteName, DeadLetter
from sluicegate.resources.authentication import Authentication
from sluicegate.resources.broker import Broker
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.delegations import Delegation
from sluicegate.resources.faults import FieldError
from sluicegate.resources.listeners import Listener
from sluicegate.resources.message_schema import ContentEncoding, SchemaReference
from sluicegate.resources.observability import AccessLogSpec, Telemetry
from sluicegate.resources.values import Count, Duration, MimeType, Model, Name, Size, Text
from sluicegate.resources.vocabulary import Mode, Protocol

_LETTERS_KEPT = 10_000
_LONGEST_SPREAD = 3600


class TopicEntry(Model):
    """Facts about some topics."""

    topic: Text
    """A pattern for the topics, without variables."""
    content_type: MimeType | None = None
    """The MIME type of their messages. It overrides whatever label a publisher chooses."""
    message_schema: SchemaReference | None = Field(None, alias="schema")
    """Filters read their content as this Protobuf message, whatever a policy or a label says."""
    content_encoding: ContentEncoding | None = None
    """How their content is compressed, whatever a policy or a message says."""
    meta: Annotated[StrictStr, Field(max_length=65_536)] = ""
    """An XML fragment that describes them, for topic queries and plugins."""


class Notifications(Model):
    """Reports on offline durable clients."""

    topic: ConcreteName = "sluicegate/disconnected"
    """Where reports go. Only a policy that names it without wildcards grants reading it, and none grants writing."""
    interval: Duration = 60.0
    """How often to report. At least 1s."""

    @model_validator(mode="after")
    def _is_not_constant(self) -> Self:
        if self.interval < 1:
            raise FieldError("interval", "is too short; the least is 1s")
        return self


class Limits(Model):
    """Bounds that hold for every client, in Audit mode too."""

    max_message_size: Size = 4 * 2**20
    """The largest packet, frame or request body that a client may send, from 128 bytes to 255Mi."""
    max_connections: Count = 50_000
    """How many clients one gateway serves at once. The next is refused."""
    max_memory: Size | None = None
    """All that one gateway holds for its clients: unfinished packets, waiting messages and parsed content. The process
    needs 150Mi more, and 10Ki for each client. Defaults to what fits the container's memory limit, or else the machine.
    """

    @property
    def least_memory(self) -> int:
        return 4 * self.max_message_size

    @model_validator(mode="after")
    def _size_fits_the_protocols(self) -> Self:
        if not 128 <= self.max_message_size <= 255 * 2**20:
            raise FieldError("maxMessageSize", "is out of range; give from 128 bytes to 255Mi")
        if self.max_memory is not None and self.max_memory < self.least_memory:
            raise FieldError("maxMemory", "has no room for four messages of maxMessageSize; raise it, or lower that")
        return self


class Shutdown(Model):
    """How a gateway ends its connections on SIGTERM."""

    spread: Duration = 0.0
    """It ends them evenly over this time, and serves the rest meanwhile. At most 1h."""
    wills: Literal["Fire", "Withdraw"] = "Fire"
    """Whether the broker publishes the wills of those connections."""
    excepted: tuple[Text, ...] = Field((), alias="except", max_length=100)
    """Patterns, without variables, for the topics whose wills get the other treatment."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.spread > _LONGEST_SPREAD:
            raise FieldError("spread", "is too long; the most is 1h")
        return self


class State(Model):
    """Where gateways in pods keep durable sessions' state. Give one field; the default is an emptyDir."""

    redis_secret_name: Name | None = None
    """The Secret whose key `url` names a Redis or Valkey server that all replicas share."""
    volume_name: Name | None = None
    """A volume of the pod."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if self.redis_secret_name and self.volume_name:
            raise FieldError("volumeName", "cannot stand beside redisSecretName; keep one")
        return self


class EndpointDeadLetter(DeadLetter):
    """Where copies of filtered messages go, and how many are kept. Give exactly one of `topic` and `queue`."""

    keep: Annotated[StrictInt, Field(ge=0, le=100_000)] = _LETTERS_KEPT
    """How many of all filters' letters the state store keeps: the newest, within 256Mi. 0 keeps none."""


class EndpointSpec(Model):
    """One gateway configuration: where it listens, which broker it guards, and which policies it enforces."""

    listeners: tuple[Listener, ...] = Field(min_length=1, max_length=32)
    """The ports on which clients connect."""
    broker: Broker
    """The broker behind the gateway."""
    authentication: Authentication = Field(default_factory=lambda: Authentication())
    """How the gateway learns who a client is."""
    blocked_clients: tuple[ClientCriteria, ...] = Field((), max_length=10_000)
    """Whoever matches an entry may not connect, whatever the policies say."""
    connection_policies: tuple[Name, ...] = Field((), max_length=20_000)
    """ConnectionPolicies, in order. One that does not exist grants nothing."""
    messaging_policies: tuple[Name, ...] = Field((), max_length=20_000)
    """MessagingPolicies, in order. One that does not exist grants nothing."""
    filters: tuple[Name, ...] = Field((), max_length=64)
    """AccessFilters for all traffic, in order, before a policy's own. If one does not exist, all traffic fails."""
    delegations: tuple[Delegation, ...] = Field((), max_length=1000)
    """Parts of the name space in which other namespaces write their own policies, in order, after those listed."""
    topics: tuple[TopicEntry, ...] = Field((), max_length=10_000)
    """Facts about topics. The first entry that matches a topic counts."""
    subscriber_filter_types: tuple[Text, ...] = Field(
        ("ContentLength", "Contains", "Regex", "Selector", "XPath"), max_length=64
    )
    """The filter types that subscribers may use in rules of their own. An empty list turns rules off."""
    broad_subscriptions: Literal["Refuse", "Narrow"] = "Refuse"
    """Narrow accepts a subscription that no policy covers, and delivers only the topics that are granted."""
    on_refusal: Literal["Acknowledge", "Disconnect"] = "Acknowledge"
    """What an MQTT 3 publisher gets for a denied or filtered message, as its protocol cannot say no."""
    dead_letter: EndpointDeadLetter | None = None
    """Where filters send dead letters, unless they name a destination of their own."""
    notifications: Notifications = Field(default_factory=lambda: Notifications())
    """Where and how often offline durable clients are reported."""
    mode: Mode = Mode.ENFORCE
    """Audit passes, unchanged, what policies and filters would have refused, and logs and counts it."""
    limits: Limits = Field(default_factory=lambda: Limits())
    """Bounds on message size and connections."""
    shutdown: Shutdown = Field(default_factory=lambda: Shutdown())
    """How a gateway that is stopped ends its connections, and what becomes of their wills."""
    state: State = Field(default_factory=lambda: State())
    """Where gateways in pods keep state. Outside a cluster, `--state` says it."""
    access_log: AccessLogSpec | None = None
    """Turns on the access log; `{}` will do. It goes to standard output, or to the file of `--access-log`."""
    telemetry: Telemetry | None = None
    """Sends the access records and spans to an OpenTelemetry collector."""

    @property
    def letters_kept(self) -> int:
        return self.dead_letter.keep if self.dead_letter else _LETTERS_KEPT

    @model_validator(mode="after")
    def _delegations_differ_in_name(self) -> Self:
        names = [each.name for each in self.delegations]
        for position, name in enumerate(names):
            if names.index(name) < position:
                raise FieldError(("delegations", position, "name"), f"{name!r} is taken; choose another")
        return self

    @model_validator(mode="after")
    def _listeners_can_serve(self) -> Self:
        for position, listener in enumerate(self.listeners):
            if listener.protocol is not Protocol.HTTP and listener.protocol not in self.broker.links:
                missing = f"broker.{listener.protocol.lower()}"
                raise FieldError(("listeners", position, "protocol"), f"has no broker to talk to; add {missing}")
            for earlier in self.listeners[:position]:
                if earlier.name == listener.name:
                    raise FieldError(("listeners", position, "name"), f"{listener.name!r} is taken; choose another")
                addresses = {earlier.address, listener.address}
                if earlier.port == listener.port and (len(addresses) == 1 or addresses & {None, "0.0.0.0", "::"}):
                    message = f"{listener.port} is taken by listener {earlier.name!r}; choose another port"
                    raise FieldError(("listeners", position, "port"), message)
        return self
