"""The client interface over AMQP 0-9-1. A subscription to a topic is a private queue, bound to `amq.topic`."""

import contextlib

from pamqp import commands
from pamqp.commands import Basic, Channel

from conformance.rig.connection import CLOSED, Connection
from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, Message, Queue
from support.amqp import Client, publish


def _key(topic):
    return ".".join("*" if level == "+" else level for level in topic.split("/"))


class Amqp(Connection):
    """It has one channel, so it counts as ended when that is closed."""

    protocol = "AMQP"
    answers = ((FORWARDED, {"ack"}), (DENIED, {403, 406}), (FILTERED, {"ack"}), (FAILED, {"ack", CLOSED}))
    broker = None
    """The RabbitMQ behind the gateway. It declares the queues, which a client without Configure cannot."""

    def open(self):
        login, self._client = self.login, Client(self.dial())
        self._declared = set()
        mechanism = "EXTERNAL" if login.common_name and not login.user else "PLAIN"
        named = (login.user, login.token or login.password) if login.user else ("guest", "guest")
        hello = self._client.log_in(login.id, *named, mechanism)
        self.ended, self.reason = hello.name != "Connection.OpenOk", getattr(hello, "reply_text", "")
        if not self.ended:
            self._client.open_channel()
        return not self.ended

    def _declare(self, queue):
        if not queue.startswith("amq.") and queue not in self._declared:
            self._declared.add(queue)
            self.broker.amqp.client().fill(queue).leave()

    def write(self, destination, message):
        is_queue = isinstance(destination, Queue)
        if is_queue:
            self._declare(destination)
        headers = dict(message.properties)
        properties = {
            "content_type": message.content_type,
            "content_encoding": headers.pop("content-encoding", None),
            "expiration": str(int(message.expiry * 1000)) if message.expiry else None,
            "user_id": headers.pop("user-id", None),
            "headers": headers or None,
        }
        key, exchange = (destination, "") if is_queue else (destination.replace("/", "."), "amq.topic")
        with contextlib.suppress(ConnectionError):
            self._client.send(publish(key, message.content, exchange=exchange, **properties))

    def _note(self, command):
        self.reason = getattr(command, "reply_text", "") if command else ""
        self.ended = command is None or command.name.endswith(".Close")
        if self.ended:
            self._client.socket.close()
        return command

    def answer(self):
        command = self._note(self._client.answer())
        if command is None or command.name == "Connection.Close":
            return CLOSED
        return command.reply_code if self.ended else command.name.removeprefix("Basic.").lower()

    def _call(self, method):
        self._client.send(method)
        while (command := self._note(self._client.answer())) and command.name == "Basic.Cancel":
            pass
        return None if self.ended else command

    def subscribe(self, subscription):
        queue = subscription.destination
        if subscription.share:
            return False
        if isinstance(queue, Queue):
            self._declare(queue)
        else:
            queue = self._call(commands.Queue.Declare(exclusive=True)).queue
            if not self._call(
                commands.Queue.Bind(queue=queue, exchange="amq.topic", routing_key=_key(subscription.destination))
            ):
                return False
        self._call(Basic.Qos(prefetch_count=1 if self.login.slow else 0))
        rules = {f"filter-{n}" if n > 1 else "filter": rule for n, rule in enumerate(subscription.rules, 1)}
        return bool(self._call(Basic.Consume(queue=queue, arguments=rules)))

    def browse(self, queue, rules):
        return None

    def receive(self):
        last = self._last = self._client.delivery()
        properties = last.properties
        expiry = int(properties.expiration) / 1000 if properties.expiration else None
        destination = last.routing_key.replace(".", "/") if last.exchange else Queue(last.routing_key)
        headers = dict(properties.headers or {})
        return Message(last.body, properties.content_type, headers, expiry, destination=destination)

    def acknowledge(self):
        self._client.send(Basic.Ack(self._last.delivery_tag))

    def unread(self):
        if not self.ended:
            self._call(Basic.Qos(prefetch_count=1 if self.login.slow else 0))
        return len(self._client.held)

    def wait_until_ended(self):
        rest = (*self._client.held, *iter(self._client.read, None))
        assert [command.name for command in rest] == ["Connection.Close"]
        self.ended = True

    def leave(self):
        if not self.ended and self._call(Channel.Close(200, "", 0, 0)):
            self._client.leave()
