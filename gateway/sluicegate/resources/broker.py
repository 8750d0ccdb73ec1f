"""How an endpoint reaches its broker."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StrictStr, WithJsonSchema, model_validator

from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Model, Name, Port
from sluicegate.resources.vocabulary import Flavor, Protocol

Host = Annotated[StrictStr, Field(max_length=253, pattern=r"^[A-Za-z0-9_.:%-]+$")]
MqttVersion = Annotated[
    Literal["5", "3.1.1"],
    BeforeValidator(lambda value: "5" if value in (5, "5.0") else value),
    WithJsonSchema({"anyOf": [{"type": "integer"}, {"type": "string", "maxLength": 5}]}),
]


class BrokerTLS(Model):
    """TLS towards the broker, whose certificate is always verified."""

    ca_secret_name: Name | None = None
    """The Secret whose `ca.crt` signs the broker's certificate. Defaults to the system's authorities."""
    secret_name: Name | None = None
    """The Secret that holds a `tls.crt` and `tls.key` to show the broker."""
    server_name: Host | None = None
    """The name that the broker's certificate must bear. Defaults to `host`."""


class BrokerLink(Model):
    """One port of the broker."""

    host: Host = "127.0.0.1"
    """The broker's name or address."""
    port: Port
    """The broker's TCP port."""
    tls: BrokerTLS | None = None
    """Turns TLS on; `{}` trusts the system's authorities."""


class MqttLink(BrokerLink):
    """The broker's MQTT port."""

    version: MqttVersion = "5"
    """What the gateway speaks to the broker: 5, or 3.1.1 for a broker without it. MQTT 5 clients need 5."""


class Broker(Model):
    """The broker behind the gateway. Give at least one of `mqtt`, `stomp` and `amqp`."""

    flavor: Flavor | None = None
    """How the broker spells destinations. STOMP needs another than Generic. Left out, it is Generic, but a broker
    that answers as RabbitMQ does gets no topic with `.` or `*`.
    """
    mqtt: MqttLink | None = None
    """Where the broker speaks MQTT."""
    stomp: BrokerLink | None = None
    """Where the broker speaks STOMP."""
    amqp: BrokerLink | None = None
    """Where the broker, which must be RabbitMQ, speaks AMQP 0-9-1."""
    credentials_secret_name: Name | None = None
    """The Secret, with keys `username` and `password`, that holds the gateway's own login."""
    allow_remote_guest: StrictBool = False
    """Whether `guest` and nameless logins may reach a RabbitMQ on loopback from clients that are elsewhere."""
    ignore_colons_in_user_names: StrictBool = False
    """Set it if RabbitMQ has `mqtt.ignore_colons_in_username`, and so reads no virtual host out of a user name."""

    @property
    def links(self) -> dict[Protocol, BrokerLink]:
        """The ports that are given, each of which is the field named after its protocol."""
        return {protocol: link for protocol in Protocol if (link := self.link(protocol))}

    def link(self, protocol: str) -> BrokerLink | None:
        found: BrokerLink | None = vars(self).get(protocol.lower())
        return found

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if not self.links:
            raise ValueError("names no port; give mqtt, stomp or amqp, as in mqtt: {port: 11883}")
        if self.amqp and self.flavor is not Flavor.RABBITMQ:
            raise FieldError("amqp", "works only with RabbitMQ; set flavor to RabbitMQ")
        if self.stomp and self.flavor in (None, Flavor.GENERIC):
            raise FieldError("stomp", "needs to know the broker; set flavor to RabbitMQ, ActiveMQ or Artemis")
        return self
