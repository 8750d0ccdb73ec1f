"""A STOMP client that shows the frames as they are, and what the STOMP brokers of the rig have in common."""

import contextlib
import itertools
import re
import socket
import uuid
from dataclasses import dataclass

from support.processes import LOOPBACK, PATIENCE, free_port

_HEAD = re.compile(rb"[\r\n]*([A-Z]+)\r?\n((?:.+\n)*?)\r?\n")


@dataclass
class Frame:
    command: str
    headers: dict
    """Still escaped, so that they can be sent back as they are. Of a repeated one, the first."""
    body: bytes = b""

    @property
    def text(self):
        return self.body.decode()


def encode(command, headers=(), body=b""):
    """`headers` is a dict or a list of pairs, and is written as given. One whose value is None is left out."""
    pairs = headers.items() if isinstance(headers, dict) else headers
    head = "".join(f"{name}:{value}\n" for name, value in pairs if value is not None)
    return f"{command}\n{head}\n".encode() + (body.encode() if isinstance(body, str) else body) + b"\0"


def split(data):
    """The first frame in `data` and what follows it, or None and `data`."""
    if not (head := _HEAD.match(data)):
        return None, data
    headers = {}
    for line in head[2].decode().split("\n")[:-1]:
        headers.setdefault(*line.split(":", 1))
    counted = "content-length" in headers
    end = head.end() + int(headers["content-length"]) if counted else data.find(0, head.end())
    if not 0 <= end < len(data):
        return None, data
    assert data[end] == 0, data
    return Frame(head[1].decode(), headers, data[head.end() : end]), data[end + 1 :]


def unique(prefix="q"):
    """A name that no other test uses on a shared broker."""
    return prefix + uuid.uuid4().hex[:12]


def _spelled(headers):
    return {name.replace("_", "-"): value for name, value in headers.items()}


class Client:
    """In keyword arguments, an underscore stands for a header's hyphen."""

    def __init__(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.buffer, self.held = connection, b"", []
        self.version, self.hello = "1.2", None
        self._receipts = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def write(self, command, headers=(), body=b""):
        self.socket.sendall(encode(command, headers, body))

    def read(self):
        """The next frame, or None at the end of the stream."""
        while True:
            frame, self.buffer = split(self.buffer)
            if frame:
                return frame
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionError:
                data = b""
            if not data:
                return None
            self.buffer += data

    def connect(self, version="1.2", **headers):
        """The answer: CONNECTED or ERROR."""
        self.version = version
        offer = {"accept-version": version, "host": "/"} if version != "1.0" else {}
        self.write("CONNECT", offer | {"login": "guest", "passcode": "guest"} | _spelled(headers))
        self.hello = self.read()
        return self.hello

    def call(self, command, headers=(), body=b""):
        """Sends a frame that asks for a receipt, and returns the answer. Messages that come first are kept."""
        receipt = f"r{next(self._receipts)}"
        self.write(command, [*(headers.items() if isinstance(headers, dict) else headers), ("receipt", receipt)], body)
        while (frame := self.read()) and frame.command == "MESSAGE":
            self.held.append(frame)
        assert frame, "the connection ended without an answer"
        assert frame.command == "ERROR" or frame.headers["receipt-id"] == receipt, frame
        return frame

    def do(self, command, headers=(), body=b""):
        answer = self.call(command, headers, body)
        assert answer.command == "RECEIPT", answer
        return self

    def refusal(self, command, headers=(), body=b""):
        """The reason in the ERROR that a frame must meet, after which the connection must end."""
        answer = self.call(command, headers, body)
        assert answer.command == "ERROR", answer
        assert self.read() is None
        return answer.text

    def send(self, destination, *bodies, **headers):
        for body in bodies:
            self.do("SEND", {"destination": destination, **_spelled(headers)}, body)
        return self

    def subscribe(self, destination, id="1", **headers):
        return self.do("SUBSCRIBE", {"id": id, "destination": destination, **_spelled(headers)})

    def naming(self, message):
        """The headers by which this version's ACK and NACK name a message."""
        if self.version == "1.2":
            return {"id": message.headers["ack"]}
        subscription = message.headers["subscription"] if self.version == "1.1" else None
        return {"message-id": message.headers["message-id"], "subscription": subscription}

    def ack(self, message, **headers):
        return self.do("ACK", self.naming(message) | headers)

    def nack(self, message, **headers):
        return self.do("NACK", self.naming(message) | headers)

    def message(self):
        frame = self.held.pop(0) if self.held else self.read()
        assert frame and frame.command == "MESSAGE", frame
        return frame

    def messages(self, count):
        return [self.message() for _ in range(count)]

    def texts(self, count):
        return [message.text for message in self.messages(count)]

    def texts_before(self, marker):
        """The bodies of the messages up to one whose body is `marker`."""
        return list(iter(lambda: self.message().text, marker))

    def disconnect(self):
        """Returns when the broker has let go of the connection."""
        self.do("DISCONNECT")
        self.socket.close()


class StompServer:
    """Something that STOMP clients can dial at `stomp_port`. It closes their sockets in the end."""

    def __init__(self):
        self.stomp_port = free_port()
        self._stomp_clients = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_clients()

    def close_clients(self):
        self._stomp_clients.close()

    def dial_stomp(self, port=None):
        """A client that has not sent CONNECT yet."""
        connection = socket.create_connection((LOOPBACK, port or self.stomp_port), PATIENCE)
        return self._stomp_clients.enter_context(Client(connection))

    def stomp(self, version="1.2", *, port=None, **headers):
        """A connected client; of a gateway, if `port` is given."""
        client = self.dial_stomp(port)
        assert client.connect(version, **headers).command == "CONNECTED", client.hello
        return client


class StompBroker(StompServer):
    flavor = process = None

    def __exit__(self, *details):
        super().__exit__(*details)
        if self.process:
            self.process.kill()

    @property
    def settings(self):
        """An endpoint's `broker` field."""
        return {"flavor": self.flavor, "stomp": {"port": self.stomp_port}}

    def fill(self, queue, *bodies, **headers):
        self.stomp().send(f"/queue/{queue}", *bodies, **headers).disconnect()

    def drain(self, queue):
        """Takes the messages that are in a queue, which must have no other consumer, and returns their texts."""
        marker, client = unique("end"), self.stomp()
        texts = client.send(f"/queue/{queue}", marker).subscribe(f"/queue/{queue}").texts_before(marker)
        client.disconnect()
        return texts
