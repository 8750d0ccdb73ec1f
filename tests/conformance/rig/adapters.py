"""The ways into the gateway. A new protocol or broker is one more entry of `ADAPTERS`."""

from dataclasses import dataclass

from conformance.rig.amqp import Amqp
from conformance.rig.brokers import (
    ActiveMQ6Broker,
    ActiveMQ6MqttBroker,
    ActiveMQBroker,
    ArtemisBroker,
    ArtemisMqttBroker,
    MosquittoBroker,
    RabbitMQAmqpBroker,
    RabbitMQBroker,
    RabbitMQMqttBroker,
)
from conformance.rig.http import Http
from conformance.rig.mqtt import Mqtt5, Mqtt31, Mqtt311
from conformance.rig.stomp import ActiveMQStomp, ArtemisStomp, RabbitMQStomp

CAPABILITIES = {
    # Every adapter can log in and publish to a topic. Besides that, its client may be able to use:
    "subscribe": "subscriptions to topics",
    "connection": "one connection for all its requests, on which it acknowledges messages",
    "metadata": "a content type, properties and an expiry on its messages",
    "qos": "a quality of service on its messages",
    "window": "a window of one unacknowledged message",
    "retained": "retained messages, under wildcards too",
    "topic queries": "subscriptions by an XPath over the `topics` entries",
    "durable": "subscriptions that outlive their connection",
    "private durable": "durable subscriptions that no other client can join",
    "session expiry": "durable subscriptions that the broker ends after a time",
    "shared": "shared subscriptions",
    "queues": "sending to queues",
    "consume": "receiving from queues",
    "browse": "reading a queue without emptying it",
    # And these may hold of its protocol and broker:
    "named logins": "every login needs a name or a certificate",
    "greets first": "the broker speaks first, so a client that finds it down has not named itself yet",
    "unowned IDs": "a client ID belongs to nobody",
    "bindings": "a subscription is granted before its rules are seen",
    "fixed consumers": "a consumer is never started again, be it for a new bound or a grant that has returned",
    "rate refusals": "a sender can be told that it is over its rate",
    "wide window": "the broker hands over a whole backlog when the gateway offers room for it",
    "byte window": "the broker keeps a window in bytes, to which the gateway can add no slack",
    "virtual hosts": "the broker has virtual hosts",
    "copies": "each copy for overlapping subscriptions names all of them",
    "mqtt link": "the endpoint has `broker.mqtt`",
    "mqtt 3 link": 'it works with `broker.mqtt.version: "3.1.1"`',
    "dotted": "the broker takes a dot for a separator",
    "dots in names": "the client can write a dot inside a level, which the broker then takes for a separator",
    "reply-to": "the broker acts on a property named reply-to",
    "declaring": "a sender's or consumer's headers decide how the broker declares a queue",
    "broker refusals": "the test can make the broker refuse a message",
    "broker size limit": "the broker has a largest message that a test can afford to exceed",
}


@dataclass(frozen=True)
class Adapter:
    name: str
    connection: type
    broker: type
    capabilities: set
    variant: bool = False
    """It differs from another only in its version or its broker, so it runs just the tests marked `variants`."""

    @property
    def group(self):
        """The tests of a group run on one worker, so that its servers start once."""
        return self.broker.group or f"conformance-{self.name}"


_MQTT = {"subscribe", "connection", "qos", "topic queries", "durable", "private durable", "session expiry"}
_MQTT_5 = _MQTT | {"metadata", "window", "rate refusals"}
_STOMP = {"subscribe", "connection", "metadata", "window", "durable", "shared", "queues", "consume", "wide window"}
_AMQP = {"subscribe", "connection", "metadata", "window", "queues", "consume", "wide window", "dotted"}
_AMQP_TRAITS = {"named logins", "greets first", "unowned IDs", "bindings", "fixed consumers"}
_HTTP = {"metadata", "rate refusals"}
_HTTP_TO_MQTT = _HTTP | {"subscribe", "qos", "topic queries"}

_MOSQUITTO = {"retained", "wide window", "mqtt link", "broker refusals", "broker size limit"}
_RABBITMQ = {"virtual hosts", "mqtt link", "dotted", "reply-to", "broker size limit"}
_RABBITMQ_MQTT = _RABBITMQ | {"dots in names"}
_RABBITMQ_STOMP = _RABBITMQ | {"session expiry", "broker refusals", "declaring"}
_ACTIVEMQ = {"dotted", "queues", "browse"}
_ACTIVEMQ_STOMP = _ACTIVEMQ | {"private durable", "reply-to", "broker refusals"}
_ARTEMIS_STOMP = {"byte window", "dotted", "private durable", "reply-to", "broker refusals"}

ADAPTERS = (
    Adapter("mqtt5", Mqtt5, MosquittoBroker, _MQTT_5 | _MOSQUITTO | {"shared"}),
    Adapter("mqtt311", Mqtt311, MosquittoBroker, _MQTT | _MOSQUITTO | {"shared"}),
    Adapter("http", Http, MosquittoBroker, _HTTP_TO_MQTT | _MOSQUITTO | {"mqtt 3 link"}),
    Adapter("stomp-rabbitmq", RabbitMQStomp, RabbitMQBroker, _STOMP | _RABBITMQ_STOMP),
    Adapter("stomp-activemq", ActiveMQStomp, ActiveMQBroker, _STOMP | _ACTIVEMQ_STOMP),
    Adapter("amqp", Amqp, RabbitMQAmqpBroker, _AMQP | _AMQP_TRAITS),
    Adapter("mqtt31", Mqtt31, MosquittoBroker, _MQTT | _MOSQUITTO | {"shared"}, variant=True),
    Adapter("mqtt5-rabbitmq", Mqtt5, RabbitMQMqttBroker, _MQTT_5 | _RABBITMQ_MQTT, variant=True),
    Adapter("http-rabbitmq", Http, RabbitMQMqttBroker, _HTTP_TO_MQTT | _RABBITMQ_MQTT | {"queues"}, variant=True),
    Adapter("http-activemq", Http, ActiveMQBroker, _HTTP | _ACTIVEMQ, variant=True),
    # `make test-brokers` runs these.
    Adapter("stomp-activemq6", ActiveMQStomp, ActiveMQ6Broker, _STOMP | _ACTIVEMQ_STOMP),
    Adapter("mqtt311-activemq6", Mqtt311, ActiveMQ6MqttBroker, _MQTT | {"mqtt link", "dotted"}, variant=True),
    Adapter("stomp-artemis", ArtemisStomp, ArtemisBroker, _STOMP - {"shared", "window"} | _ARTEMIS_STOMP),
    Adapter("mqtt5-artemis", Mqtt5, ArtemisMqttBroker, _MQTT_5 | {"mqtt link", "shared", "dotted", "copies"}),
    Adapter("http-artemis", Http, ArtemisBroker, _HTTP | {"dotted", "queues"}, variant=True),
)
