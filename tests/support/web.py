"""An HTTP client that shows exactly what the gateway answers, and reads event streams."""

import base64
import http.client
import json
import socket
from dataclasses import dataclass

from support.mqtt import MARKER
from support.processes import LOOPBACK, PATIENCE, free_port


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def problem(self):
        """The status, of an answer that must be a well-formed problem."""
        assert self.headers["Content-Type"] == "application/problem+json", (self.status, self.body)
        assert self.json()["status"] == self.status
        assert self.json()["detail"]
        return self.status

    @property
    def contents(self):
        assert self.status == 200, self.body
        return [message["content"] for message in self.json()["messages"]]


class Web:
    """One kept-alive connection. Keyword arguments are headers, with underscores for hyphens."""

    def __init__(self, port, source=LOOPBACK, **headers):
        self.port, self._headers = port, headers
        self.connection = http.client.HTTPConnection(LOOPBACK, port, PATIENCE, (source, 0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def begin(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in (self._headers | headers).items()}
        self.connection.request(method, path, body, headers)
        return self.connection.getresponse()

    def ask(self, method, path, body=None, **headers):
        response = self.begin(method, path, body, **headers)
        return Answer(response.status, response.headers, response.read())

    def get(self, path, **headers):
        return self.ask("GET", path, **headers)

    def post(self, path, body=b"x", **headers):
        return self.ask("POST", path, body, **headers)


class Events(Web):
    """An event stream. `slow` narrows the socket, so that not reading soon holds the gateway up."""

    def __init__(self, port, path, *, slow=False, **headers):
        super().__init__(port, **headers)
        self.connection.sock = socket.socket()
        self.connection.sock.settimeout(PATIENCE)
        if slow:
            self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * 2**10)
        self.connection.sock.connect((LOOPBACK, port))
        self._response = self.begin("GET", path, Accept="text/event-stream")
        assert (self._response.status, self._response.headers["Content-Type"]) == (200, "text/event-stream")

    def __exit__(self, *_):
        self._response.close()

    def next(self):
        """The name and data of the next event, or None at the end."""
        name = "message"
        for line in self._response:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "event":
                name = value
            elif field == "data":
                return name, json.loads(value)
        return None

    def contents_before(self, marker=MARKER):
        marker, contents = marker.decode() if isinstance(marker, bytes) else marker, []
        while (content := self.next()[1]["content"]) != marker:
            contents.append(content)
        return contents

    def last_problem(self):
        name, problem = self.next()
        assert (name, self.next()) == ("problem", None)
        return problem


def serve_http(gateway, *resources, **settings):
    """Starts a gateway with an HTTP listener beside its MQTT one, and returns the port of that."""
    port = free_port()
    listeners = [{"name": "http", "protocol": "HTTP", "port": port}]
    if "mqtt" in settings.get("broker", ["mqtt"]):
        listeners.insert(0, {"name": "mqtt", "protocol": "MQTT", "port": gateway.port})
    gateway.start(*resources, listeners=listeners, **settings)
    return port
