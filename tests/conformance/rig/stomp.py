"""The client interface over STOMP 1.2, in each broker's dialect."""

import contextlib
import re
import time

from conformance.rig.connection import CLOSED, Connection
from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, Message, Queue
from support.processes import PATIENCE
from support.stomp import Client, unique

_ESCAPES = {"\\": "\\\\", ":": "\\c", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {written: character for character, written in _ESCAPES.items()}


def _escaped(headers):
    table = str.maketrans(_ESCAPES)
    return {name: str(value).translate(table) for name, value in headers.items() if value is not None}


def _unescaped(headers):
    return {name: re.sub(r"\\.", lambda found: _UNESCAPES[found[0]], value) for name, value in headers.items()}


class Stomp(Connection):
    """A subclass supplies the dialect: `rest_wildcard`, `window_header` and the last four methods."""

    protocol = "STOMP"
    answers = ((FORWARDED, {"RECEIPT"}), (DENIED, {"ERROR"}), (FILTERED, {"RECEIPT"}), (FAILED, {"RECEIPT", "ERROR"}))

    def open(self):
        login, self._client = self.login, Client(self.dial())
        headers = {"login": login.user, "passcode": login.token or login.password, "client_id": login.id or None}
        hello = self._client.connect(**headers)
        self.ended = hello.command != "CONNECTED"
        self.reason = hello.text
        return not self.ended

    def _spelled(self, destination):
        if isinstance(destination, Queue):
            return f"/queue/{destination}"
        wildcards = {"+": "*", "#": self.rest_wildcard}
        return "/topic/" + ".".join(wildcards.get(level, level) for level in destination.split("/"))

    def _ask(self, command, headers, body=b""):
        # A gateway may close as soon as it has seen the head of a frame. Its ERROR is still there to be read.
        with contextlib.suppress(ConnectionError):
            self._client.write(command, _escaped(headers | {"receipt": unique("r")}), body)

    def _call(self, command, headers):
        self._ask(command, headers)
        return self.answer() == "RECEIPT"

    def write(self, destination, message):
        headers = {
            "destination": self._spelled(destination),
            "content-type": message.content_type,
            "content-length": len(message.content),
        }
        expiry = self._expiring_in(message.expiry) if message.expiry else {}
        self._ask("SEND", headers | expiry | message.properties, message.content)

    def answer(self):
        while (frame := self._client.read()) and frame.command == "MESSAGE":
            self._client.held.append(frame)
        self.ended = frame is None or frame.command == "ERROR"
        self.reason = frame.text if frame else ""
        return frame.command if frame else CLOSED

    def _subscribing(self, destination, rules):
        headers = {"id": unique("s"), "destination": self._spelled(destination), "ack": "client-individual"}
        return headers | {f"filter-{n}" if n > 1 else "filter": rule for n, rule in enumerate(rules, 1)}

    def subscribe(self, subscription):
        headers = self._subscribing(subscription.destination, subscription.rules)
        if self.login.slow:
            headers[self.window_header] = 1
        if subscription.share:
            headers |= self._shared(subscription.share, headers["destination"])
        elif self.login.durable:
            headers |= self._durable(self.login.id)
        return self._call("SUBSCRIBE", headers)

    def browse(self, queue, rules):
        if not self._call("SUBSCRIBE", self._subscribing(queue, rules) | {"browser": "true", "ack": "auto"}):
            return None
        messages = []
        while (message := self.receive()).properties.get("browser") != "end":
            messages.append(message)
        return messages

    def receive(self):
        self._last = self._client.message()
        headers = _unescaped(self._last.headers)
        destination = self._destination_of(headers)
        content_type = headers.pop("content-type", None)
        return Message(self._last.body, content_type, headers, self._seconds_left(headers), destination=destination)

    def _destination_of(self, headers):
        kind, _, name = headers.pop("destination", "").removeprefix("/").partition("/")
        return name.replace(".", "/") if kind == "topic" else Queue(name)

    def acknowledge(self):
        self._client.ack(self._last)

    def unread(self):
        transaction = {"transaction": unique("t")}
        if self._call("BEGIN", transaction):
            self._call("ABORT", transaction)
        return len(self._client.held)

    def wait_until_ended(self):
        assert [frame.command for frame in (*self._client.held, *iter(self._client.read, None))] == ["ERROR"]
        self.ended = True

    def leave(self):
        self._client.disconnect()


class RabbitMQStomp(Stomp):
    rest_wildcard, window_header = "#", "prefetch-count"

    def _durable(self, name):
        return {"id": name, "durable": "true", "auto-delete": "false"}

    def _shared(self, name, destination):
        return self._durable(name) | {"x-queue-name": name}

    def _expiring_in(self, seconds):
        return {"expiration": seconds * 1000}

    def _seconds_left(self, headers):
        return int(headers["expiration"]) / 1000 if "expiration" in headers else None


class ActiveMQStomp(Stomp):
    rest_wildcard, window_header = ">", "activemq.prefetchSize"

    def open(self):
        # The broker refuses a client ID until it has cleared away the last connection that had it.
        deadline = time.monotonic() + PATIENCE
        while not super().open() and "already connected" in self.reason and time.monotonic() < deadline:
            pass
        return not self.ended

    def _durable(self, name):
        return {"id": name, "activemq.subscriptionName": name}

    def _shared(self, name, destination):
        assert destination.startswith("/topic/VirtualTopic."), "ActiveMQ shares only virtual topics"
        return {"destination": destination.replace("/topic/", f"/queue/Consumer.{name}.")}

    def _expiring_in(self, seconds):
        return {"expires": int((time.time() + seconds) * 1000)}

    def _seconds_left(self, headers):
        return int(headers["expires"]) / 1000 - time.time() if int(headers.get("expires", 0)) else None


class ArtemisStomp(ActiveMQStomp):
    """In the broker's own spelling: a bare address, and a header for its kind."""

    rest_wildcard, window_header = "#", "consumer-window-size"

    def _ask(self, command, headers, body=b""):
        if "destination" in headers:
            _, kind, address = headers["destination"].split("/", 2)
            header = "destination-type" if command == "SEND" else "subscription-type"
            headers = headers | {"destination": address, header: "ANYCAST" if kind == "queue" else "MULTICAST"}
        super()._ask(command, headers, body)

    def _destination_of(self, headers):
        name = headers.pop("destination")
        return Queue(name) if headers.get("destination-type") == "ANYCAST" else name.replace(".", "/")

    def _durable(self, name):
        return {"id": name, "durable-subscription-name": name}
