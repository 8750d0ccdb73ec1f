"""STOMP, as the rest of the gateway sees it."""

from functools import partial

from sluicegate.dialects.base import Destination, Unsupported
from sluicegate.dialects.stomp import Headers, StompDialect
from sluicegate.dialects.subscriptions import FilterSyntaxError
from sluicegate.enforcement.operations import Envelope, parse_subscribe
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.engine.login import Credentials
from sluicegate.engine.revision import Revision
from sluicegate.net.acceptors import Acceptor, WebSocketTerms, stream_acceptor
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.broker_client import BrokerClient, DriverHost
from sluicegate.protocols.driver import BrokerDriver, Operation, too_large
from sluicegate.protocols.errors import ProtocolError
from sluicegate.protocols.stomp.broker_client import StompClient
from sluicegate.protocols.stomp.codec import Frame, escape_all, split_frames
from sluicegate.protocols.stomp.operations import MOST_PROPERTIES, cut_to_fit, dialect_of, envelope_of, subscribe_of
from sluicegate.protocols.stomp.session import StompSession
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space

_SUBPROTOCOLS = ("v12.stomp", "v11.stomp", "v10.stomp", "stomp")  # the last is ActiveMQ's own


class StompDriver(BrokerDriver):
    actions = (Action.PUBLISH, Action.SUBSCRIBE, Action.SEND, Action.RECEIVE, Action.BROWSE)
    names_exchanges = True

    def operation(self, revision: Revision, request: Request, content: bytes) -> Operation | Refusal:
        headers = request.properties | ({"content-type": request.content_type} if request.content_type else {})
        try:
            dialect = dialect_of(revision)
            written = (
                dialect.write(Space.QUEUE, request.queue)
                if request.queue
                else dialect.write_exchange(request.exchange or TOPIC_EXCHANGE, request.destination)
            )
            frame = Frame("SEND", escape_all(headers | {"destination": written})).with_body(content)
            if request.action not in WRITING_ACTIONS:
                return Operation(subscribe_of(dialect, _subscribe_headers(dialect, request))[0], envelope_of(frame))
            sending = Operation(dialect.resolve(written), envelope_of(frame, dialect))
            return too_large(revision, len(frame.for_broker())) or sending
        except (Unsupported, FilterSyntaxError, ProtocolError, UnicodeError) as error:
            return denied(str(error), Cause.MALFORMED)

    def prepare(self, revision: Revision, to: Destination, envelope: Envelope, expiry: int) -> Envelope | Refusal:
        if envelope.retain:
            return denied("retained messages need a broker that speaks MQTT", Cause.UNSUPPORTED)
        try:
            dialect = dialect_of(revision)
            dialect.spell(to.space, to.name)
            _check_properties(dialect, envelope)
        except Unsupported as error:
            return denied(str(error), Cause.MALFORMED)
        return envelope

    def browsing(self, revision: Revision, queue: str) -> Refusal | None:
        dialect = dialect_of(revision)
        try:
            dialect.spell(Space.QUEUE, queue)
        except Unsupported as error:
            return denied(str(error), Cause.MALFORMED)
        reason = f"{dialect.name} cannot browse: it would consume the queue"
        return None if dialect.can_browse else denied(reason, Cause.UNSUPPORTED)

    def acceptor(self, host: DriverHost) -> Acceptor:
        # Many clients read just one frame from each WebSocket message, which is how the brokers send them.
        websocket = WebSocketTerms("STOMP", _SUBPROTOCOLS, takes_text=True, split=split_frames)
        return stream_acceptor(host.connections, partial(StompSession, host), websocket)

    async def connect(self, dialer: Dialer, login: Credentials) -> BrokerClient:
        client = StompClient(dialer, login)
        await client.connected()
        return client


def _subscribe_headers(dialect: StompDialect, request: Request) -> Headers:
    """The SUBSCRIBE that a client would send, from a request that names its topic as MQTT does."""
    if request.queue:
        browser = str(Action(request.action) is Action.BROWSE).lower()
        return {"id": "1", "destination": dialect.write(Space.QUEUE, request.queue), "browser": browser}
    asked = parse_subscribe(request.destination)
    if isinstance(asked, Refusal) or asked.subject.query is not None:
        raise Unsupported(asked.reason if isinstance(asked, Refusal) else "STOMP has no topic queries")
    rules = {f"filter-{number}": rule for number, rule in enumerate(asked.rules, 1)}
    written = dialect.write_exchange(request.exchange or TOPIC_EXCHANGE, asked.subject.name)
    headers = dialect.subscribe_headers(written, asked.subject.share, request.durable)
    return {"id": request.client_id or "1"} | rules | headers


def _check_properties(dialect: StompDialect, envelope: Envelope) -> None:
    """What filters judge must be what the broker gets, so nothing may be left out on the way."""
    if len(envelope.properties) > MOST_PROPERTIES:
        raise Unsupported(f"STOMP takes at most {MOST_PROPERTIES} properties")
    for name, value in envelope.properties.items():
        if not dialect.carries(name, value):
            raise Unsupported(f"{dialect.name} would act on a header named {name[:64]!r}, so it cannot be a property")
    for name, value in [("content-type", envelope.label or ""), *envelope.properties.items()]:
        if cut_to_fit(dialect, name, value) != value:
            raise Unsupported(f"the header {name[:64]!r} would be longer than {dialect.name} takes over STOMP")


DRIVER = StompDriver()
