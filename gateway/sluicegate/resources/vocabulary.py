"""The closed sets of words that resources, the engine and the protocols share."""

from enum import StrEnum

GROUP = "sluicegate.io"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
TOPIC_EXCHANGE = (
    "amq.topic"  # where RabbitMQ has the topics of MQTT and STOMP. On other brokers, all topics count as on it
)


class Protocol(StrEnum):
    MQTT = "MQTT"
    STOMP = "STOMP"
    HTTP = "HTTP"
    AMQP = "AMQP"


class Flavor(StrEnum):
    GENERIC = "Generic"
    RABBITMQ = "RabbitMQ"
    ACTIVEMQ = "ActiveMQ"
    ARTEMIS = "Artemis"


class Mode(StrEnum):
    ENFORCE = "Enforce"
    AUDIT = "Audit"


class Stage(StrEnum):
    PUBLISH = "Publish"
    DELIVER = "Deliver"


class Action(StrEnum):
    PUBLISH = "Publish"
    SUBSCRIBE = "Subscribe"
    SEND = "Send"
    RECEIVE = "Receive"
    BROWSE = "Browse"
    CONTROL = "Control"
    CONFIGURE = "Configure"


class Space(StrEnum):
    """The kind of thing that a destination names. Each value is also the field that holds such a name."""

    TOPIC = "topic"
    QUEUE = "queue"
    SUBSCRIPTION = "subscription"


ACTIONS = {
    Space.TOPIC: (Action.PUBLISH, Action.SUBSCRIBE, Action.CONFIGURE),
    Space.QUEUE: (Action.SEND, Action.RECEIVE, Action.BROWSE, Action.CONFIGURE),
    Space.SUBSCRIPTION: (Action.CONTROL, Action.RECEIVE),
}
WRITING = {Space.TOPIC: Action.PUBLISH, Space.QUEUE: Action.SEND}
READING = {Space.TOPIC: Action.SUBSCRIBE, Space.QUEUE: Action.RECEIVE}
WRITING_ACTIONS = tuple(WRITING.values())
MANAGING_ACTIONS = (Action.CONTROL, Action.CONFIGURE)  # they carry no message, so no filter or limit applies
