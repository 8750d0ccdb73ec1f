"""Client to broker: each `basic.publish` on the slow path."""

import math
from functools import partial

from sluicegate.dialects import routing
from sluicegate.dialects.base import Destination, Unsupported
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.operations import Target
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.publishing import Forward, PublishRoute, Throttle
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.protocols.amqp.channel import Channel
from sluicegate.protocols.amqp.codec import (
    EXPIRATION,
    REPLY_TO,
    Command,
    content_frames,
    decode_properties,
    encode_properties,
    reply_text,
)
from sluicegate.protocols.amqp.consumers import Source
from sluicegate.protocols.amqp.context import Context, Refused
from sluicegate.protocols.amqp.methods import MANDATORY, Code, Method
from sluicegate.protocols.amqp.operations import (
    check_sent,
    envelope_of,
    milliseconds_to_live,
    name_of,
    queue_named,
    text_of,
)
from sluicegate.protocols.amqp.private_queues import PrivateQueues
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.session import LONGEST_THROTTLE
from sluicegate.resources.vocabulary import Action

_MOST_STOPPED = 65_536  # messages that wait for their confirms behind one that the broker has yet to confirm


class Inbound:
    def __init__(self, context: Context, private: PrivateQueues) -> None:
        self._context, self._private = context, private

    def publish(self, channel: Channel, command: Command, asking: Asking | None = None) -> None:
        context = self._context
        if channel.confirms and len(channel.confirms.stopped) >= _MOST_STOPPED:
            context.set_timer("throttle", LONGEST_THROTTLE, context.hold(self.publish, channel, command))
            return
        most = context.principal.revision.spec.limits.max_message_size
        if command.size > most or command.size > len(command.body):  # which the reader did not keep
            refusal = failed(f"the message has {command.size} bytes, and maxMessageSize is {most}", Cause.TOO_LARGE)
            raise Refused(self._record(command, refusal), Code.PRECONDITION_FAILED)
        properties = decode_properties(command.properties)
        try:
            check_sent(properties, context.principal.client.user)
            envelope = envelope_of(properties, command.body)
            envelope.encoded = command.properties
            if (milliseconds := milliseconds_to_live(properties)) is not None:
                envelope.expiry = max(math.ceil(milliseconds / 1000), 1)
            if properties.get(REPLY_TO):
                envelope.reply_to = (self._reply_address(name_of(properties[REPLY_TO], "reply_to")),)
            route = self._route(command)
        except Unsupported as error:
            raise Refused(self._record(command, denied(str(error), Cause.MALFORMED))) from None
        self._conclude(channel, command, route, context.publisher.publish(route, envelope, asking))

    def _route(self, command: Command) -> PublishRoute:
        publisher, written = self._context.publisher, command.payload[4:]
        if route := publisher.routes.get(written):
            return route
        _, exchange, key, _ = command.values
        if exchange:
            to = routing.published(name_of(exchange, "the name of the exchange"), text_of(key, "the routing key"))
            return publisher.route(written, to)
        name = name_of(key, "the routing key")
        return publisher.route(written, self._queue(name))

    def _queue(self, name: str) -> Destination:
        return queue_named(name, [name] if self._private.source_of(name) is not Source.SHARED else ())

    def _reply_address(self, name: str) -> Destination:
        if name == routing.DIRECT_REPLY_TO:
            return queue_named(name, [name])
        if name in self._private and not self._private.is_server_named(name):
            # Where a policy allows the name anyway, the broker need not be asked whose queue it is.
            named = queue_named(name)
            if not self._context.publisher.objection_to_reply(named):
                return named
        return self._queue(name)

    def _conclude(
        self,
        channel: Channel,
        command: Command,
        route: PublishRoute,
        verdict: Forward | Throttle | Refusal | Asking | Pending[Refusal],
    ) -> None:
        context = self._context
        if isinstance(verdict, Forward):
            self._forward(channel, command, route, verdict)
        elif isinstance(verdict, Refusal):
            self._stop(channel, command, verdict)
        elif isinstance(verdict, Throttle):
            seconds = min(verdict.seconds, LONGEST_THROTTLE)
            context.set_timer("throttle", seconds, context.hold(self.publish, channel, command))
        elif isinstance(verdict, Asking):
            resume = context.hold(partial(self.publish, asking=verdict), channel, command)
            context.wait(verdict.pending, lambda _: resume())
        else:
            context.holds.add(command)
            context.wait(verdict, self._resume, channel, command, route)

    def _resume(self, channel: Channel, command: Command, route: PublishRoute, verdict: Refusal) -> None:
        self._context.holds.discard(command)
        self._context.attempt(lambda *_: self._conclude(channel, command, route, verdict), channel, command)

    def _forward(self, channel: Channel, command: Command, route: PublishRoute, verdict: Forward) -> None:
        context, encoded = self._context, command.properties
        if longest := verdict.time_to_live * 1000:
            properties = decode_properties(encoded)
            asked = milliseconds_to_live(properties)
            properties[EXPIRATION] = b"%d" % (longest if asked is None else min(asked, longest))
            encoded = encode_properties(properties)
        content = content_frames(channel.number, encoded, verdict.content, context.frame_max)
        context.to_broker += command.unchanged(), content
        context.publisher.forwarded(route)
        channel.has_uncommitted = channel.acks.uncommitted is not None
        if channel.confirms:
            channel.confirms.forwarded += 1

    def _stop(self, channel: Channel, command: Command, refusal: Refusal) -> None:
        context = self._context
        if refusal.disconnect:
            raise Hangup(refusal)
        if refusal.outcome is Outcome.DENIED:
            raise Refused(refusal)
        _, exchange, key, flags = command.values
        if flags & MANDATORY:
            code = Code.ACCESS_REFUSED
            context.answer(channel, Method.BASIC_RETURN, code, reply_text(code, refusal.reason), exchange, key)
            context.to_client.append(
                content_frames(channel.number, command.properties, command.body, context.frame_max)
            )
        if channel.confirms:
            channel.confirms.stop()

    def _record(self, command: Command, refusal: Refusal) -> Refusal:
        _, exchange, key, _ = command.values
        action, name = Action.PUBLISH if exchange else Action.SEND, key.decode(errors="replace")
        target = Target.of(action, name)
        if exchange:
            target = Target.of(action, name.replace(".", "/"), exchange=exchange.decode(errors="replace"))
        return self._context.principal.refuse_message(action, target.name, refusal, target)
