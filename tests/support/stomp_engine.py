"""A STOMP session without sockets, whose client and broker the test plays."""

from sluicegate.engine.login import Peer
from sluicegate.protocols.stomp.session import StompSession
from support.engine import FakeHost, FakeTransport, revision
from support.stomp import encode, split

TO_QUEUE = {"destination": "/queue/q"}


class FrameTransport(FakeTransport):
    def take(self):
        frames = []
        while (found := split(self.written))[0]:
            frames.append(found[0])
            self.written = found[1]
        return frames

    def commands(self):
        return [frame.command for frame in self.take()]


class Game:
    def __init__(self, *resources, flavor="RabbitMQ", **settings):
        listeners = [{"name": "stomp", "protocol": "STOMP", "port": 1}]
        self._settings = {"listeners": listeners, "broker": {"flavor": flavor, "stomp": {"port": 2}}} | settings
        self.host, self.client, self.broker = (
            FakeHost(revision(*resources, **self._settings)),
            FrameTransport(None),
            FrameTransport(None),
        )
        self.session = StompSession(self.host, Peer("STOMP", "stomp"), self.client)

    def connect(self, **headers):
        self.says("CONNECT", {"accept-version": "1.2"} | headers)
        self.session.broker_opened(self.broker)
        (self.asked,) = self.broker.take()
        self.hears("CONNECTED", {"version": "1.2"})
        assert self.client.commands() == ["CONNECTED"]
        return self

    def says(self, *frame):
        self.session.from_client(encode(*frame))
        self.host.advance()
        return self

    def hears(self, *frame):
        self.session.from_broker(encode(*frame))
        self.host.advance()

    def subscribe(self, **headers):
        self.says("SUBSCRIBE", TO_QUEUE | {"id": 1} | headers)
        self.broker_id = self.confirm()[0].headers["id"]
        return self

    def deliver(self, number, body="keep", **headers):
        names = {"subscription": self.broker_id, "message-id": f"m{number}", "ack": f"a{number}"}
        self.hears("MESSAGE", TO_QUEUE | names | headers, body)

    def confirm(self):
        """Plays a broker that gives every receipt, and returns what it was sent."""
        seen = []
        while frames := self.broker.take():
            seen += frames
            for frame in frames:
                if "receipt" in frame.headers:
                    self.hears("RECEIPT", {"receipt-id": frame.headers["receipt"]})
        return seen

    def settled(self):
        return [(f.command, f.headers["id"]) for f in self.confirm() if f.command in ("ACK", "NACK")]

    def reload(self, *resources, **settings):
        self.host.enforcer.revision = revision(*resources, **self._settings | settings)
        self.session.revise()
