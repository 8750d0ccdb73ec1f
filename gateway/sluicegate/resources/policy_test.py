"""PolicyTest, and the request that its cases share with `explain` and the console."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    WithJsonSchema,
    model_validator,
)

from sluicegate.identity import parse_address
from sluicegate.resources.access_filter import Setting
from sluicegate.resources.clients import Fingerprint
from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Model, Text
from sluicegate.resources.vocabulary import ACTIONS, Protocol, Space

RequestAction = Literal["Connect", "Publish", "Subscribe", "Send", "Receive", "Browse", "Control", "Configure"]
Verdict = Literal["Allowed", "Denied", "Filtered"]


def _check_address(text: str) -> str:
    try:
        return str(parse_address(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address; write one such as 10.0.0.7 or fd00::7") from None


def _as_text(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


_LONGEST_NAME = 65_535  # as in MQTT
Destination = Annotated[StrictStr, Field(min_length=1, max_length=_LONGEST_NAME)]
Value = Annotated[StrictStr, Field(max_length=_LONGEST_NAME)]
Content = Annotated[
    StrictStr, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "object", "array"]})
]


class Request(Model):
    """Something that a client might ask of a gateway."""

    action: RequestAction
    """What the client wants to do. Connect needs no destination."""
    topic: Value | None = None
    """A topic, or for Subscribe a topic filter as the client would send it. Only an AMQP routing key may be empty."""
    exchange: Text | None = None
    """The topic's exchange, on RabbitMQ. Defaults to `amq.topic`."""
    queue: Destination | None = None
    """A queue."""
    subscription: Destination | None = None
    """The name of a shared subscription."""
    client_id: Value = Field("", alias="clientID")
    """The client's ID."""
    user: Value = ""
    """The user that it logs in as. This counts only on an endpoint that checks passwords or tokens."""
    groups: tuple[Text, ...] = Field((), max_length=10_000)
    """The groups in its certificate or token. Those that the endpoint gives its user are added."""
    common_name: Value = ""
    """The common name in its certificate."""
    subject_alt_names: tuple[Text, ...] = Field((), max_length=10_000)
    """The DNS names, URIs and e-mail addresses in its certificate."""
    fingerprint: Fingerprint | None = None
    """The SHA-256 fingerprint of its certificate."""
    claims: dict[Text, Any] = Field(default_factory=dict, max_length=256)
    """The claims in its token."""
    address: Annotated[StrictStr, Field(max_length=100), AfterValidator(_check_address)] | None = None
    """Its IP address."""
    protocol: Protocol | None = None
    """What it speaks. Defaults to the protocol of the listener."""
    listener: Text | None = None
    """The listener that it comes through. Defaults to the first that fits."""
    virtual_host: Text | None = None
    """The virtual host that it names, on RabbitMQ. Defaults to `/`, or to the one in an MQTT user name."""
    origin: Text | None = None
    """The origin of the web page that makes the request, if that is not on the gateway's own host."""
    durable: StrictBool = False
    """Whether its session would outlive the connection."""
    content: Content | None = None
    """The message. A mapping or list stands for its JSON. Without it, filters that read content are not run.

    It is encoded and compressed as its schema, type and encoding say.
    """
    content_type: Text | None = None
    """The MIME type that the message is labelled with."""
    properties: dict[Text, Setting] = Field(default_factory=dict, max_length=256)
    """The message's user properties or headers."""
    qos: Annotated[StrictInt, Field(ge=0, le=2)] | None = None
    """The message's quality of service. Defaults to 1 over HTTP, and to 0 otherwise."""
    retain: StrictBool = False
    """Whether the message is retained."""

    @property
    def space(self) -> Space | None:
        return next((space for space in Space if getattr(self, space) is not None), None)

    @property
    def destination(self) -> str:
        return self.topic or self.queue or self.subscription or ""

    @model_validator(mode="after")
    def _names_what_its_action_needs(self) -> Self:
        given = [space for space in Space if getattr(self, space) is not None]
        fitting = " or ".join(space for space in Space if self.action in ACTIONS[space])
        if len(given) > 1:
            raise FieldError(given[1], f"cannot stand beside {given[0]}; give one destination")
        if given and self.action not in ACTIONS[given[0]]:
            raise FieldError(given[0], f"does not go with {self.action}; give {fitting or 'no destination'}")
        if self.topic == "" and not self.exchange:
            raise FieldError("topic", "is empty; give a topic, or the exchange that takes an empty routing key")
        if self.exchange and self.topic is None:
            raise FieldError("exchange", "goes only beside topic; give the routing key as the topic")
        if fitting and not given:
            raise FieldError("action", f"{self.action} needs a destination; give {fitting}")
        return self


class Will(Model):
    """What an MQTT client asks the broker to publish if it vanishes."""

    topic: Destination
    """The will's topic."""
    content: Content | None = None
    """Its message, written as a request's."""
    content_type: Text | None = None
    """The MIME type that it is labelled with."""
    properties: dict[Text, Setting] = Field(default_factory=dict, max_length=256)
    """Its user properties."""
    qos: Annotated[StrictInt, Field(ge=0, le=2)] | None = None
    """Its quality of service. Defaults to 0."""
    retain: StrictBool = False
    """Whether it is retained."""


class Case(Request):
    """A request, and what must come of it."""

    name: Text
    """What the case shows."""
    content_file: Text | None = None
    """A file that holds the message as it is sent, in place of `content`. The path starts at the test's folder."""
    expect: Verdict
    """Denied is a refusal by the policies, Filtered one by `contentTypes` or a filter."""
    policy: Text | None = None
    """The policy that must grant the request. A team's is called `NAMESPACE/NAME`."""
    filter: Text | None = None
    """The filter that must stop the message, or `contentTypes`."""
    reason: Text | None = None
    """Text that the reason for the refusal must contain."""
    will: Will | None = None
    """Beside the action Connect, the client's will. A client whose will is refused may not connect."""

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.content_file and self.content is not None:
            raise FieldError("contentFile", "cannot stand beside content; give one")
        if self.filter and self.expect != "Filtered":
            raise FieldError("filter", f"stops nothing that is {self.expect}; expect Filtered, or remove it")
        if self.reason and self.expect == "Allowed":
            raise FieldError("reason", "is only given for a refusal; expect Denied or Filtered, or remove it")
        if self.will and (self.action != "Connect" or self.protocol not in (None, Protocol.MQTT)):
            raise FieldError("will", "goes only with Connect over MQTT; write action: Connect, or remove it")
        return self

    @property
    def request(self) -> Request:
        """What is to be judged. A will is written as the Publish that it may become."""
        if self.will is None:
            return self
        message = {field: getattr(self.will, field) for field in self.will.model_fields_set}
        return self.model_copy(update={"action": "Publish", "protocol": Protocol.MQTT, **message})


class PolicyTestSpec(Model):
    """Requests with their expected outcomes, for `sluicegate test`. It lives in files only."""

    endpoint: Text | None = None
    """The MessagingEndpoint to ask. It may be left out if there is only one."""
    cases: tuple[Case, ...] = Field(min_length=1, max_length=100_000)
    """The requests."""
