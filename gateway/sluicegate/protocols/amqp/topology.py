"""Declaring, binding and deleting queues and exchanges. Each step raises Refused, Inquiry or Unsupported."""

from sluicegate.dialects import routing
from sluicegate.dialects.base import Unsupported
from sluicegate.dialects.subscriptions import Subject
from sluicegate.enforcement import configuring, subscribing
from sluicegate.enforcement.operations import Subscribe
from sluicegate.engine.decisions import Refusal
from sluicegate.protocols.amqp.channel import Channel
from sluicegate.protocols.amqp.codec import Command, method_frame
from sluicegate.protocols.amqp.consumers import Source
from sluicegate.protocols.amqp.context import Context, Inquiry, Refused
from sluicegate.protocols.amqp.fields import Table, decode_table
from sluicegate.protocols.amqp.methods import DECLARE_NO_WAIT, DELETE_NO_WAIT, EXCLUSIVE, PASSIVE, Method
from sluicegate.protocols.amqp.operations import name_of, string_argument, text_of
from sluicegate.protocols.amqp.private_queues import PrivateQueues
from sluicegate.resources.vocabulary import Space

_DEAD_LETTER_EXCHANGE, _DEAD_LETTER_KEY = b"x-dead-letter-exchange", b"x-dead-letter-routing-key"
_ALTERNATE_EXCHANGE = b"alternate-exchange"
_WRONG_TYPE = (
    b"PRECONDITION_FAILED - inequivalent arg 'type' for exchange '%s' in vhost '%s': "
    b"received 'headers' but current is '%s'"
)


class Topology:
    def __init__(self, context: Context, private: PrivateQueues) -> None:
        self._context, self._principal, self._private = context, context.principal, private

    # Queues

    def declare_queue(self, channel: Channel, command: Command) -> None:
        _, written, flags, encoded = command.values
        name, arguments = name_of(written, "the name of the queue"), decode_table(encoded)
        if self._only_looks(name, bool(flags & PASSIVE)):
            channel.last_queue = written or channel.last_queue
            self._declare(channel, command, PASSIVE, b"")
            return
        server_named = not name or self._private.is_server_named(name)
        if not (server_named or flags & EXCLUSIVE):
            self._check_dead_lettering(arguments)
            channel.last_queue = written
            self._declare(channel, command, flags, encoded)
            return
        if arguments.keys() & {_DEAD_LETTER_EXCHANGE, _DEAD_LETTER_KEY}:
            raise Unsupported("a private queue cannot route messages elsewhere")
        if name not in self._private:
            self._private.make_room()
        self._declare(
            channel, command, flags | EXCLUSIVE, encoded, Source.PRIVATE if server_named else Source.PRIVATE_NAMED
        )

    def bind_queue(self, channel: Channel, command: Command) -> None:
        """Or unbind it."""
        ticket, written, exchange_name, key, *rest = command.values
        decode_table(rest[-1])
        queue, source = self._private.resolve(channel, written)
        key = key if key or written else channel.last_queue
        exchange, topic_filter = _exchange(exchange_name), routing.binding_filter(text_of(key, "the binding key"))
        if source is Source.SHARED:
            _require(configuring.route_to_queue(self._principal, routing.shared_queue(queue)))
            _require(configuring.route(self._principal, exchange, self._narrowed(exchange, topic_filter)))
        elif command.method is Method.QUEUE_BIND:
            request = Subscribe(topic_filter, Subject(topic_filter, exchange=exchange))
            _require(subscribing.subscribe(self._principal, request, topic_filter))
        self._send(command, ticket, queue.encode(), exchange_name, key, *rest)

    def empty_queue(self, channel: Channel, command: Command) -> None:
        """Purge or delete it."""
        ticket, written, flags = command.values
        queue, source = self._private.resolve(channel, written)

        def deleted(answer: Command) -> None:
            self._private.forget(queue)
            self._context.publisher.routes.clear()
            if not flags & DELETE_NO_WAIT:
                self._context.pass_back(answer)

        if source is Source.SHARED:
            _require(configuring.change(self._principal, Space.QUEUE, routing.shared_queue(queue)))
        if source is Source.SHARED or command.method is Method.QUEUE_PURGE:
            self._send(command, ticket, queue.encode(), flags)
        else:
            values = ticket, queue.encode(), flags & ~DELETE_NO_WAIT
            self._context.call_and_hold(channel, command.method, *values, then=deleted)

    def _only_looks(self, name: str, passive: bool) -> bool:
        """Whether a declare has to go on as a passive one."""
        if not name or self._private.is_server_named(name):
            return passive
        if passive and (
            self._context.publisher.may_reply_to(name) or self._private.source_of(name) is not Source.SHARED
        ):
            return True
        verdict = configuring.declare(self._principal, Space.QUEUE, routing.shared_queue(name), passive)
        _require(verdict)
        return not verdict

    def _declare(
        self, channel: Channel, command: Command, flags: int, arguments: bytes, private: Source | None = None
    ) -> None:
        context, flags = self._context, flags & ~DECLARE_NO_WAIT

        def declared(answer: Command) -> None:
            if private:
                channel.last_queue = answer.values[0]
                self._private.add(channel.last_queue.decode(errors="replace"), private, flags, arguments)
                context.publisher.routes.clear()
            if not command.values[2] & DECLARE_NO_WAIT:
                context.pass_back(answer)

        if private:
            context.call_and_hold(channel, command.method, *command.values[:2], flags, arguments, then=declared)
        else:
            channel.call(command.method, *command.values[:2], flags, arguments, then=declared)

    def _check_dead_lettering(self, arguments: Table) -> None:
        exchange, key = (string_argument(arguments, each) for each in (_DEAD_LETTER_EXCHANGE, _DEAD_LETTER_KEY))
        if exchange:
            name = _exchange(exchange)
            topic = "#" if key is None else routing.topic_of_key(text_of(key, "the routing key"))
            _require(configuring.route(self._principal, name, self._narrowed(name, topic)))
        elif exchange is not None and key is not None:
            queue = routing.shared_queue(name_of(key, "the routing key"))
            _require(configuring.route_to_queue(self._principal, queue))
        elif exchange is not None or key is not None:
            raise Unsupported("dead-lettering needs an exchange, and with the default exchange a routing key too")

    # Exchanges

    def declare_exchange(self, _: Channel, command: Command) -> None:
        ticket, written, kind, flags, encoded = command.values
        name, arguments = _exchange(written), decode_table(encoded)
        verdict = configuring.declare(self._principal, Space.TOPIC, name, bool(flags & PASSIVE))
        _require(verdict)
        if not verdict:
            self._send(command, ticket, written, kind, PASSIVE | flags & DECLARE_NO_WAIT, b"")
            return
        if (alternate := string_argument(arguments, _ALTERNATE_EXCHANGE)) is not None:
            _require(configuring.route(self._principal, _exchange(alternate), "#"))
        self._context.forward(command)

    def delete_exchange(self, _: Channel, command: Command) -> None:
        _require(configuring.change(self._principal, Space.TOPIC, _exchange(command.values[1])))
        self._context.forward(command)

    def bind_exchange(self, _: Channel, command: Command) -> None:
        """Or unbind it."""
        destination, source, key = command.values[1:4]
        decode_table(command.values[-1])
        destination, source = _exchange(destination), _exchange(source)
        routed = self._narrowed(source, routing.binding_filter(text_of(key, "the binding key")), destination)
        _require(configuring.route(self._principal, source, routed))
        _require(configuring.route_to_exchange(self._principal, destination, routed))
        self._context.forward(command)

    def _narrowed(self, exchange: str, topic_filter: str, onward: str | None = None) -> str:
        """The topics that a key routes, which are all unless the exchange goes by keys."""
        if exchange in routing.KEYED_EXCHANGES:
            return topic_filter
        if not configuring.hinges_on_key(self._principal, exchange, topic_filter, onward):
            return "#"
        written, context = exchange.encode(), self._context
        if (learned := context.learned.get(("exchange", exchange))) is None:
            # Only the error for a declare of the wrong type names the right one. The passive one stops a creation.
            declares = [(0, written, b"headers", flags, b"") for flags in (PASSIVE, 0)]
            raise Inquiry(("exchange", exchange), [(Method.EXCHANGE_DECLARE, values) for values in declares])
        keyed = [_WRONG_TYPE % (written, context.virtual_host, kind) for kind in (b"direct", b"topic")]
        return topic_filter if learned[1] in keyed else "#"

    def _send(self, command: Command, *values: object) -> None:
        self._context.to_broker.append(method_frame(command.number, command.method, *values))


def _exchange(written: bytes) -> str:
    if not written:
        raise Unsupported("no policy reaches the default exchange as a whole")
    return name_of(written, "the name of the exchange")


def _require(verdict: object) -> None:
    if isinstance(verdict, Refusal):
        raise Refused(verdict)
