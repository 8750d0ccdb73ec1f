"""AMQP, as the rest of the gateway sees it."""

from functools import partial

from sluicegate.dialects import routing
from sluicegate.dialects.base import Destination, Unsupported
from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject
from sluicegate.enforcement.operations import Envelope, Subscribe, parse_subscribe
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.engine.login import Credentials
from sluicegate.engine.revision import Revision
from sluicegate.net.acceptors import Acceptor, stream_acceptor
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.amqp.broker_client import AmqpClient
from sluicegate.protocols.amqp.handshake import Greetings
from sluicegate.protocols.amqp.operations import (
    address_of,
    check_header_name,
    envelope_of,
    name_of,
    properties_of,
    queue_named,
    text_of,
)
from sluicegate.protocols.amqp.session import AmqpSession
from sluicegate.protocols.broker_client import BrokerClient, DriverHost
from sluicegate.protocols.driver import BrokerDriver, Operation, too_large
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space

_MOST_GREETINGS = 4


class AmqpDriver(BrokerDriver):
    actions = (Action.PUBLISH, Action.SUBSCRIBE, Action.SEND, Action.RECEIVE, Action.CONFIGURE)
    names_exchanges = True

    def operation(self, revision: Revision, request: Request, content: bytes) -> Operation | Refusal:
        envelope = Envelope(content, request.content_type, request.properties)
        space, exchange = request.space or Space.TOPIC, request.exchange or TOPIC_EXCHANGE
        try:
            if request.action not in self.actions:
                raise Unsupported(f"AMQP has no way to {request.action.lower()}")
            if request.action not in WRITING_ACTIONS:
                return Operation(_subscribe(space, request.destination, exchange), envelope)
            to = _as_published(Destination(space, request.destination, exchange=exchange), envelope)
        except (Unsupported, FilterSyntaxError, UnicodeError) as error:
            return denied(str(error), Cause.MALFORMED)
        return too_large(revision, len(content)) or Operation(to, envelope)

    def prepare(self, revision: Revision, to: Destination, envelope: Envelope, expiry: int) -> Envelope | Refusal:
        if envelope.retain:
            return denied("retained messages need a broker that speaks MQTT", Cause.UNSUPPORTED)
        try:
            _as_published(to, envelope)
        except (Unsupported, UnicodeError) as error:
            return denied(str(error), Cause.MALFORMED)
        return envelope

    def acceptor(self, host: DriverHost) -> Acceptor:
        return stream_acceptor(host.connections, partial(AmqpSession, host, Greetings(_MOST_GREETINGS)))

    async def connect(self, dialer: Dialer, login: Credentials) -> BrokerClient:
        return await AmqpClient.connect(dialer, login)


def _as_published(to: Destination, envelope: Envelope) -> Destination:
    """Where a client's `basic.publish` of the message would go. Nothing of it may be lost on the way."""
    exchange, key = address_of(to)
    if len(key) > 255 or len(exchange) > 255:
        raise Unsupported("a name or routing key has at most 255 bytes")
    for name in envelope.properties:
        check_header_name(name)
    carried = envelope_of(properties_of(envelope), envelope.content)
    if (carried.label, carried.properties) != (envelope.label or None, envelope.properties):
        raise Unsupported("the content type or the properties are longer than AMQP takes")
    if exchange:
        return routing.published(name_of(exchange, "the name of the exchange"), text_of(key, "the routing key"))
    return queue_named(name_of(key, "the name of the queue"))


def _subscribe(space: Space, name: str, exchange: str) -> Subscribe:
    """The binding or consumer that a client would ask for, from a request that names its topic as MQTT does."""
    if space is Space.QUEUE:
        return Subscribe(name, Subject(routing.shared_queue(routing.checked_name(name)), space=space))
    asked = parse_subscribe(name) if name else Subscribe(name, Subject(name))
    if isinstance(asked, Refusal):
        raise Unsupported(asked.reason)
    if asked.subject.query is not None or asked.subject.share is not None:
        raise Unsupported("AMQP has no topic queries or shared subscriptions")
    topics = routing.binding_filter(asked.subject.name.replace("/", "."))
    return Subscribe(topics, Subject(topics, exchange=routing.checked_name(exchange)), asked.rules)


DRIVER = AmqpDriver()
