"""AMQP 0-9-1 frame by frame. pamqp does the encoding, so that the gateway's codec is held to another's."""

from dataclasses import dataclass

from pamqp import body, frame, header, heartbeat
from pamqp.commands import Basic, Channel, Confirm, Connection, Queue

from support.processes import free_port
from support.ways_in import open_socket

PROTOCOL_HEADER = b"AMQP\0\0\x09\x01"
CAPABILITIES = {"consumer_cancel_notify": True, "authentication_failure_close": True}
_WITH_CONTENT = (Basic.Publish, Basic.Deliver, Basic.Return, Basic.GetOk)
_FRAME_MAX = 131_072


@dataclass
class Command:
    channel: int
    method: object
    body: bytes = b""
    properties: object = None

    @property
    def name(self):
        return self.method.name

    def __getattr__(self, field):
        return getattr(self.method, field)


def encode(method, content=None, *, channel=1, step=_FRAME_MAX - 8, **properties):
    frames = [method]
    if content is not None:
        content = content.encode() if isinstance(content, str) else content
        frames.append(header.ContentHeader(0, len(content), Basic.Properties(**properties)))
        frames += (body.ContentBody(content[at : at + step]) for at in range(0, len(content), step))
    return b"".join(frame.marshal(each, 0 if method.name.startswith("Connection") else channel) for each in frames)


def publish(key, content="keep", *, exchange="", mandatory=False, **properties):
    return encode(Basic.Publish(exchange=exchange, routing_key=key, mandatory=mandatory), content, **properties)


def start_ok(name="", user="guest", password="guest", mechanism="PLAIN", capabilities=CAPABILITIES):
    properties = {"capabilities": capabilities} | ({"connection_name": name} if name else {})
    return encode(Connection.StartOk(properties, mechanism, f"\0{user}\0{password}"))


def split(data):
    """The first command and the rest, or None and the data if it is not all there."""
    at, command, parts, left = 0, None, [], 0
    while len(data) >= at + 8 and len(data) >= (end := at + 8 + int.from_bytes(data[at + 3 : at + 7])):
        (_, channel, found), at = frame.unmarshal(bytes(data[at:end])), end
        if isinstance(found, heartbeat.Heartbeat):
            continue
        if isinstance(found, header.ContentHeader):
            command.properties, left = found.properties, found.body_size
        elif isinstance(found, body.ContentBody):
            parts.append(found.value)
            left -= len(found.value)
        else:
            command, left = Command(channel, found), isinstance(found, _WITH_CONTENT)
        if not left:
            command.body = b"".join(parts)
            return command, data[at:]
    return None, data


class Client:
    def __init__(self, connection):
        self.socket, self._data = connection, b""
        self.held = []
        """Deliveries that came while an answer was awaited."""

    def send(self, *pieces):
        self.socket.sendall(b"".join(each if isinstance(each, bytes) else encode(each) for each in pieces))
        return self

    def read(self):
        """The next command, or None at the end of the connection."""
        while True:
            command, self._data = split(self._data)
            if command:
                return command
            try:
                more = self.socket.recv(2**22)
            except ConnectionError:
                more = b""
            if not more:
                return None
            self._data += more

    def answer(self):
        while (command := self.read()) and command.name == "Basic.Deliver":
            self.held.append(command)
        return command

    def call(self, *pieces):
        return self.send(*pieces).answer()

    def ok(self, method):
        answer = self.call(method)
        assert answer.name == f"{method.name}Ok", vars(answer) | {"text": getattr(answer, "reply_text", "")}
        return answer

    def code(self, *pieces):
        """200, or the code that closed channel 1, which is then opened again. A publish needs confirms."""
        answer = self.call(*pieces)
        if answer.name != "Channel.Close":
            return getattr(answer, "reply_code", 200)
        self.send(Channel.CloseOk()).open_channel()
        return answer.reply_code

    def log_in(self, *login, virtual_host="/", seconds=0, **options):
        """`connection.open-ok`, or what came instead. `seconds` is the heartbeat."""
        self.greeting = self.call(PROTOCOL_HEADER)
        answer = self.call(start_ok(*login, **options)) if self.greeting.name == "Connection.Start" else self.greeting
        if answer and answer.name == "Connection.Tune":
            answer = self.call(
                Connection.TuneOk(answer.channel_max, _FRAME_MAX, seconds), Connection.Open(virtual_host)
            )
        return answer

    def open_channel(self, confirms=True):
        self.ok(Channel.Open())
        if confirms:
            self.ok(Confirm.Select())
        return self

    def delivery(self):
        command = self.held.pop(0) if self.held else self.read()
        assert command.name == "Basic.Deliver", command
        return command

    def texts(self, count):
        return [self.delivery().body.decode() for _ in range(count)]

    def fill(self, queue, *texts, **properties):
        self.ok(Queue.Declare(queue=queue, durable=True))
        for text in texts:
            assert self.code(publish(queue, text, **properties)) == 200
        return self

    def drain(self, queue):
        texts = []
        while (answer := self.call(Basic.Get(queue=queue, no_ack=True))).name == "Basic.GetOk":
            texts.append(answer.body.decode())
        return texts

    def leave(self):
        self.ok(Connection.Close(200, "", 0, 0))
        self.socket.close()


class AmqpServer:
    """A port that speaks AMQP, and the clients that tests have made for it."""

    def __init__(self, port=None):
        self.port, self._clients = port or free_port(), []

    def dial(self, **options):
        self._clients.append(Client(open_socket(self.port, **options)))
        return self._clients[-1]

    def client(self, *login, confirms=True, **options):
        client = self.dial()
        assert (answer := client.log_in(*login, **options)).name == "Connection.OpenOk", answer.reply_text
        return client.open_channel(confirms)

    def close_clients(self):
        while self._clients:
            self._clients.pop().socket.close()
