"""One STOMP connection on the session loop: dispatching frames, following reloads, and closing."""

from collections.abc import Callable
from time import perf_counter

from sluicegate.dialects.stomp import StompDialect
from sluicegate.enforcement.memory import Holding
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.engine.decisions import failed
from sluicegate.engine.login import Peer
from sluicegate.net.sessions import Description, Transport
from sluicegate.protocols.context import Host
from sluicegate.protocols.errors import Closed, Hangup, ProtocolError
from sluicegate.protocols.session import BURST_BYTES, CLIENT_LEFT, MOST_HELD_BYTES, SHUTTING_DOWN, SessionLoop
from sluicegate.protocols.stomp.codec import LARGEST_HEAD, Frame, Reader, Version, escape, normal
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.handshake import Handshake
from sluicegate.protocols.stomp.heart_beats import Intervals, start_heart_beats
from sluicegate.protocols.stomp.inbound import Inbound
from sluicegate.protocols.stomp.receipts import MOST_DUE_BYTES
from sluicegate.protocols.stomp.relay import Relay
from sluicegate.protocols.stomp.subscriber import Subscriber

_CLOSING_SECONDS = 5.0  # for the receipts that are still due when a connection ends
_SENDING_POLL_SECONDS = 0.01
_LONGEST_REASON = 1024


class StompSession(SessionLoop[Context, Handshake]):
    _subscriber: Subscriber  # from the end of the handshake on

    def __init__(self, host: Host, peer: Peer, client: Transport) -> None:
        context = Context(host, self, self._run, client, peer)
        super().__init__(context, Handshake(context))
        most = host.enforcer.revision.spec.limits.max_message_size
        self._up = Reader(from_client=True, limit=min(LARGEST_HEAD, most))
        dialect = host.enforcer.revision.dialect
        self._up.escapes_login = isinstance(dialect, StompDialect) and dialect.escapes_login
        self._down = Reader(from_client=False)
        self._handlers: dict[str, Callable[[Frame], None]] = {}
        self._ending: Hangup | None = None  # it takes effect when no receipt is due
        self._disconnect: Frame | None = None  # the client's, which waits likewise

    # What the server calls

    def client_closed(self) -> None:
        was_gone, self._context.delivering = self._client_gone, False
        super().client_closed()
        if not (was_gone or self._closed or self._handshake) and self._subscriber.table:
            # Its last frames may be slowed for long, and meanwhile the broker would keep messages for it.
            self._context.set_timer("drain", _CLOSING_SECONDS, self._give_up)

    def end_shared_subscription(self, name: str) -> None:
        if self._handshake is None:
            self._run(self._subscriber.end_share, name)

    def is_settled(self) -> bool:
        if self._handshake:
            return not self._handshake.begun
        context, acks, backlog = self._context, self._subscriber.acks, self._subscriber.outbound.backlog
        waiting = context.holds or context.receipts.due or self._up.buffered or backlog.pending
        return not (waiting or acks.count or acks.transactions)

    def shut_down(self) -> None:
        if self._handshake or not self._is_sending():
            self._end(self._ending or Hangup(SHUTTING_DOWN))
        elif self._ending is None:
            self._hang_up(Hangup(SHUTTING_DOWN))

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        rules = {each.destination: each.subscription.rules.texts for each in self._subscriber.table.values()}
        return self._description(rules, self._subscriber.outbound.backlog)

    # What the loop calls

    def _read_client(self, data: bytes) -> None:
        if data and self._ending is None:
            self._up.feed(data)

    def _read_broker(self, data: bytes) -> None:
        if data:
            self._down.feed(data)

    def _advance(self) -> bool:
        context = self._context
        if not self._yielding:
            turn_ends = perf_counter() + TURN_SECONDS
            if self._handshake is None and self._subscriber.outbound.judge_waiting(turn_ends):
                self._yield()
            if self._down.buffered:
                self._take_broker_frames(turn_ends)
            if self._up.buffered and not context.holds:
                self._take_client_frames(turn_ends)
        if self._handshake:
            return False
        self._subscriber.widen()
        while self._subscriber.outbound.pump(BURST_BYTES):
            self._flush()
        if self._ending and self._is_sending():
            context.set_timer("sending", _SENDING_POLL_SECONDS)
        elif self._ending and not (context.receipts.due or self._subscriber.outbound.backlog.pending):
            self._flush()
            request, self._disconnect = self._disconnect, None
            if request:
                context.forward(request)
            if not context.receipts.due:
                self._end(self._ending)
                raise Closed
        return False  # frames are taken here, so each read has to come this way

    def _flush(self) -> None:
        super()._flush()
        if self._handshake or not self._subscriber.acks.when_written or self._context.client.congested:
            return
        if self._closed or not self._subscriber.acks.put_off():
            self._subscriber.acks.release_written()
            super()._flush()

    def _is_sending(self) -> bool:
        """Whether acknowledged messages may be on their way. Closing would let any byte from the client reset them."""
        transport = self._context.client.transport
        return bool(
            self._subscriber.acknowledges_for_client and transport and not self._client_gone and transport.unsent()
        )

    def _backed_up(self) -> tuple[bool, bool]:
        context = self._context
        held = (context.holds or self._yielding) and self._up.buffered > MOST_HELD_BYTES and not self._ending
        behind = self._yielding and self._down.buffered > MOST_HELD_BYTES
        full = not (self._handshake or self._ending) and self._subscriber.outbound.is_full
        return bool(held) or context.receipts.due_bytes > MOST_DUE_BYTES, behind or full

    def _holding(self) -> tuple[Holding, Holding]:
        up, down = self._up, self._down
        most = self._context.principal.revision.spec.limits.max_message_size
        waiting = 0 if self._handshake else self._subscriber.outbound.backlog.bytes
        from_client = Holding(up.buffered, up.needed or most, self._context.receipts.due_bytes)
        return from_client, Holding(down.buffered, down.needed or most, waiting)

    def _has_heard_all(self) -> bool:
        return not self._context.holds

    def _revise(self) -> None:
        context, revision = self._context, self._context.principal.revision
        if self._ending:
            return
        context.admit(durable=any(consumer.plan.durable for consumer in self._subscriber.table.values()))
        if revision.dialect is not context.dialect:
            raise context.refuse(failed("the endpoint now has another flavor of broker"))
        most = revision.spec.limits.max_message_size
        self._up.limit = min(most, context.dialect.largest_frame(most))
        if refusal := context.publisher.revise():
            raise Hangup(refusal)
        self._subscriber.revise()

    def _drain_broker(self) -> None:
        self._context.delivering = False
        self._take_broker_frames(float("inf"))
        if self._ending:
            self._end(self._ending)

    def _give_up(self) -> None:
        raise Hangup("not all frames were dealt with in time")

    def _hang_up(self, hangup: Hangup) -> None:
        if self._ending and not isinstance(self._ending, Closed):
            self._end(self._ending)
        elif self._handshake or self._ending or isinstance(hangup, Closed):
            self._end(hangup)
        else:
            self._wind_down(hangup)
            self._run()

    def _say_goodbye(self, hangup: Hangup) -> None:
        context = self._context
        if not isinstance(hangup, Closed):
            context.to_client.append(_error_frame(hangup, self._handshake is not None).for_client(context.version))
        if self._handshake is None:
            self._subscriber.leave()
        self._handlers, self._ending = {}, None
        context.receipts.abandon()

    # The slow path

    def _take_client_frames(self, turn_ends: float) -> None:
        context, handlers = self._context, self._handlers
        for frame in self._up.frames():
            try:
                if frame.body and frame.command != "SEND":
                    raise ProtocolError(f"{frame.command} may not have a body")
                handlers.get(frame.command, self._log_in)(frame)
            except Hangup as hangup:
                hangup.receipt = frame.headers.get("receipt")
                raise
            if context.holds:
                return
            if perf_counter() > turn_ends:
                self._yield()
                return

    def _take_broker_frames(self, turn_ends: float) -> None:
        try:
            for frame in self._down.frames():
                if self._handshake:
                    if (offered := self._handshake.from_broker(frame)) is not None:
                        self._establish(self._handshake.heart_beats, offered)
                elif frame.command == "MESSAGE":
                    self._subscriber.outbound.deliver(frame)
                elif frame.command == "RECEIPT":
                    self._context.receipts.received(frame)
                else:
                    self._take_error(frame)
                if perf_counter() > turn_ends:
                    self._yield()
                    return
        except ProtocolError as error:
            raise self._broker_broke_protocol(error) from None

    def _log_in(self, frame: Frame) -> None:
        if self._handshake is None:
            raise ProtocolError("the client has logged in already")
        self._handshake.from_client(frame)

    def _establish(self, client: Intervals, broker: Intervals) -> None:
        context, subscriber = self._context, Subscriber(self._context)
        self._subscriber, acks = subscriber, subscriber.acks
        self._handlers = {
            "SEND": Inbound(context).send,
            "SUBSCRIBE": subscriber.subscribe,
            "UNSUBSCRIBE": subscriber.unsubscribe,
            "DISCONNECT": self._take_disconnect,
            **dict.fromkeys(("ACK", "NACK"), acks.settle),
            **dict.fromkeys(("BEGIN", "COMMIT", "ABORT"), acks.transact),
        }
        self._up.version, self._down.dialect = context.version, context.dialect
        if not context.dialect.rewrites:
            relay = Relay(context, subscriber.outbound, acks)
            self._up.relay, self._down.relay = relay.from_client, relay.from_broker
        self._logged_in()
        start_heart_beats(context, client, broker)
        context.holds -= 1
        self._revise()

    def _take_disconnect(self, frame: Frame) -> None:
        # RabbitMQ would close without the receipts that it still owes.
        self._disconnect, self._parting = frame.only("receipt"), CLIENT_LEFT
        self._wind_down(Closed())

    def _take_error(self, frame: Frame) -> None:
        """Pass on the broker's ERROR, after which the standard wants the connection closed."""
        context = self._context
        if frame.command != "ERROR":
            raise ProtocolError(f"{frame.command} came out of turn")
        if (missed := context.dialect.straggler(frame.body)) is not None:
            consumer = self._subscriber.outbound.at_broker.get(escape(missed))
            if not (consumer and consumer.awaits_acks):
                return  # otherwise only the end of the connection gives the message back
        if context.receipts.is_own(frame.headers.get("receipt-id")):
            frame = Frame(frame.command, {k: v for k, v in frame.headers.items() if k != "receipt-id"}, frame.body)
        context.to_client.append(frame.for_client(context.version))
        # The broker's own words may quote a message.
        self._parting = context.refuse(failed("the broker sent an ERROR frame")).reason
        self._end(Closed())
        raise Closed

    def _wind_down(self, hangup: Hangup) -> None:
        """Take and deliver nothing more, but let the client have the receipts for what went through."""
        context = self._context
        self._ending, context.ending, context.delivering = hangup, True, False
        context.holds += 1
        context.set_timer("heart-beat", None)
        context.set_timer("deadline", _CLOSING_SECONDS, self._give_up)


def _error_frame(hangup: Hangup, in_handshake: bool) -> Frame:
    reason = hangup.reason[:_LONGEST_REASON].replace("\0", "")
    headers = {"message": escape(reason), "content-type": "text/plain;charset=utf-8", "content-length": ""}
    if hangup.receipt is not None:
        headers["receipt-id"] = normal(hangup.receipt)
    if in_handshake:
        headers["version"] = ",".join(Version)
    return Frame("ERROR", headers).with_body(reason.encode())
