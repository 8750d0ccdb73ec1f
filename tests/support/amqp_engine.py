"""An AMQP session without sockets, whose client and broker the test plays."""

from pamqp.commands import Basic, Channel, Connection

from sluicegate.engine.login import Peer
from sluicegate.protocols.amqp.handshake import Greetings
from sluicegate.protocols.amqp.session import AmqpSession
from support.amqp import PROTOCOL_HEADER, encode, split, start_ok
from support.engine import FakeHost, FakeTransport, revision

ENDPOINT = {
    "listeners": [{"name": "amqp", "protocol": "AMQP", "port": 1}],
    "broker": {"flavor": "RabbitMQ", "amqp": {"port": 2}},
}


class CommandTransport(FakeTransport):
    def __init__(self):
        super().__init__(None)

    def take(self):
        commands, self.written = [], self.written.removeprefix(PROTOCOL_HEADER)
        while (found := split(self.written))[0]:
            commands.append(found[0])
            self.written = found[1]
        return commands

    def names(self):
        return [command.name for command in self.take()]

    def settlements(self):
        return [(each.name, each.delivery_tag, each.multiple) for each in self.take() if hasattr(each, "multiple")]


def amqp_revision(*resources, **settings):
    return revision(*resources, **ENDPOINT | settings)


class Played:
    def __init__(self, revision, greetings=None):
        self.host, self.client, self.broker = FakeHost(revision), CommandTransport(), CommandTransport()
        greetings = Greetings(1) if greetings is None else greetings
        self.session = AmqpSession(self.host, greetings, Peer("AMQP", "amqp"), self.client)

    def says(self, *pieces):
        return self._feed(self.session.from_client, pieces)

    def hears(self, *pieces):
        return self._feed(self.session.from_broker, pieces)

    def _feed(self, receive, pieces):
        receive(b"".join(each if isinstance(each, bytes) else encode(each) for each in pieces))
        self.host.advance()
        return self

    def greet(self):
        self.says(PROTOCOL_HEADER)
        self.host.dialled.pop().broker_opened(self.broker)
        return self.hears(Connection.Start(server_properties={"product": "RabbitMQ"}))

    def connect(self, heartbeat=0, **login):
        """Logs in, and opens channel 1."""
        self.greet().says(start_ok(**login)).hears(Connection.Tune(16, 8192, 60))
        self.says(Connection.TuneOk(8, 8192, heartbeat), Connection.Open()).hears(Connection.OpenOk())
        self.says(Channel.Open()).hears(Channel.OpenOk())
        assert self.client.names()[-1] == "Channel.OpenOk" and self.broker.names()[-1] == "Channel.Open"
        return self

    def consume(self, queue="q", tag="c", **options):
        self.says(Basic.Consume(queue=queue, consumer_tag=tag, **options))
        self.asked = self.broker.take()
        self.hears(*(Basic.QosOk() if each.name == "Basic.Qos" else Basic.ConsumeOk(tag) for each in self.asked))
        assert self.client.names() == ["Basic.ConsumeOk"]
        return self

    def reload(self, *resources, **settings):
        self.host.enforcer.revision = amqp_revision(*resources, **settings)
        self.session.revise()
        return self


def delivery(number, content="keep", tag="c", key="q", exchange="", **properties):
    return encode(Basic.Deliver(tag, number, False, exchange, key), content, **properties)
