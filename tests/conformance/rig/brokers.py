"""The brokers, as the conformance tests need them: settings for an endpoint, and a way in that avoids the gateway."""

import contextlib

from conformance.rig.amqp import Amqp
from conformance.rig.mqtt import Mqtt5, Mqtt311
from conformance.rig.stomp import ActiveMQStomp, ArtemisStomp, RabbitMQStomp
from conformance.rig.terms import Message, Queue
from support.activemq import ActiveMQ
from support.fetched import ActiveMQ6, Artemis
from support.mosquitto import Mosquitto
from support.rabbitmq import RabbitMQ

USER = {"user": "guest", "password": "guest"}
"""Every broker knows this login, and also admits clients that give none."""


class MosquittoBroker:
    """It starts quickly, so each test has its own."""

    group, is_fetched = None, False

    def __init__(self, server):
        self._server, self.settings = server, {"mqtt": {"port": server.port}}
        self._restart()

    @classmethod
    @contextlib.contextmanager
    def provided(cls, running, folder):
        with Mosquitto(folder / "mosquitto") as server:
            yield cls(server)

    def _restart(self, **settings):
        self._server.start(users={USER["user"]: USER["password"]}, allow_anonymous=True, **settings)

    def direct(self, destination):
        """The class and port of a connection that reaches this destination at the broker."""
        return Mqtt5, self._server.port

    def message_to_refuse(self):
        """For `broker refusals`: a message that the broker will not take from a client that connects after this."""
        self._restart(acl="topic read #\n")
        return Message()

    def largest_message(self, destination):
        """For `broker size limit`: the bytes above which it takes no message from a client that connects after this."""
        self._restart(max_packet_size=4096)
        return 4096


class _SharedBroker:
    """It starts once for a run, for these tests and for those in `tests/brokers`."""

    is_fetched = False

    def __init__(self, server):
        self._server, self.settings = server, server.settings

    @classmethod
    @contextlib.contextmanager
    def provided(cls, running, folder):
        server = running(cls.group.lower(), cls.server_class)
        yield cls(server if server.process else server.start())


class ActiveMQBroker(_SharedBroker):
    group, server_class = "ActiveMQ", ActiveMQ
    misspelled_queue = Queue("a,b")

    def direct(self, destination):
        return ActiveMQStomp, self._server.stomp_port

    def message_to_refuse(self):
        return Message(properties={"amq-msg-type": "unheard of"})


class ActiveMQ6Broker(ActiveMQBroker):
    group, server_class, is_fetched = "ActiveMQ6", ActiveMQ6, True


class ActiveMQ6MqttBroker(ActiveMQ6Broker):
    def __init__(self, server):
        super().__init__(server)
        self.settings = server.settings | {"mqtt": {"port": server.mqtt.port, "version": "3.1.1"}}

    def direct(self, destination):
        return super().direct(destination) if isinstance(destination, Queue) else (Mqtt311, self._server.mqtt.port)


class ArtemisBroker(_SharedBroker):
    group, server_class, is_fetched = "Artemis", Artemis, True
    misspelled_queue = Queue("a::b")

    def direct(self, destination):
        return ArtemisStomp, self._server.stomp_port

    def message_to_refuse(self):
        return Message(properties={"priority": "highest"})


class ArtemisMqttBroker(ArtemisBroker):
    def __init__(self, server):
        super().__init__(server)
        self.settings = server.settings | {"mqtt": {"port": server.mqtt.port}}

    def direct(self, destination):
        return super().direct(destination) if isinstance(destination, Queue) else (Mqtt5, self._server.mqtt.port)


class RabbitMQBroker(_SharedBroker):
    """For clients whose topics go over STOMP."""

    group, server_class = "RabbitMQ", RabbitMQ
    misspelled_queue = Queue("amq.x")

    def direct(self, destination):
        return RabbitMQStomp, self._server.stomp_port

    def message_to_refuse(self):
        return Message(properties={"user-id": "somebody else"})

    def largest_message(self, destination):
        return 4 * 2**20


class RabbitMQAmqpBroker(RabbitMQBroker):
    """The endpoint has only `broker.amqp`, so the gateway's own messages go that way too."""

    def __init__(self, server):
        self._server, self.settings, Amqp.broker = server, server.amqp_settings, server

    def direct(self, destination):
        return Amqp, self._server.amqp.port


class RabbitMQMqttBroker(RabbitMQBroker):
    """For clients whose topics go over MQTT."""

    def direct(self, destination):
        return super().direct(destination) if isinstance(destination, Queue) else (Mqtt5, self._server.mqtt.port)

    def largest_message(self, destination):
        return super().largest_message(destination) if isinstance(destination, Queue) else 16 * 2**20
