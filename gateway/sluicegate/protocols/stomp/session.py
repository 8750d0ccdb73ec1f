"""One STOMP connection from its first byte to its end: dispatching frames, back pressure, reloads and closing."""

import logging
from collections.abc import Callable
from time import perf_counter

from sluicegate.enforcement.principal import CONNECT
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Peer
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Description, Host, Timer, Transport
from sluicegate.protocols.session import BURST_BYTES, LAST_WORDS_SECONDS, BaseSession
from sluicegate.protocols.stomp.codec import LARGEST_HEAD, Frame, Hangup, ProtocolError, Reader, Version, escape, normal
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.flavors import FLAVORS
from sluicegate.protocols.stomp.handshake import Handshake
from sluicegate.protocols.stomp.heart_beats import HeartBeats, Intervals, Pulse
from sluicegate.protocols.stomp.receipts import MOST_DUE_BYTES
from sluicegate.protocols.stomp.relay import Relay
from sluicegate.protocols.stomp.sending import Sending
from sluicegate.protocols.stomp.subscriber import Subscriber
from sluicegate.resources.vocabulary import Protocol

_PARTING_SECONDS = 5.0  # for the receipts that are still due when a connection ends
_TURN_SECONDS = 0.01  # spent on one connection's frames before the others have theirs
_MOST_HELD_BYTES = 64 * 2**10  # of a client's frames that have to wait
_MOST_UNREAD_BYTES = 2**20  # of answers to a client that reads nothing
_LONGEST_REASON = 1024

log = logging.getLogger("sluicegate")


class _Over(Hangup):
    """An end that needs no word to the client."""

    def __init__(self) -> None:
        super().__init__("")


class StompSession(BaseSession[Context, Handshake]):
    __slots__ = (
        "_beats",
        "_broker_congested",
        "_down",
        "_ending",
        "_farewell",
        "_handlers",
        "_last_words",
        "_sending",
        "_subscriber",
        "_unread",
        "_up",
    )
    # From the end of the handshake on:
    _sending: Sending
    _subscriber: Subscriber

    def __init__(self, host: Host, client: Transport, peer: Peer) -> None:
        context = Context(host, client, peer, self._run)
        super().__init__(context, Handshake(context, self))
        self._up = Reader(from_client=True, limit=min(LARGEST_HEAD, host.gate.revision.spec.limits.max_message_size))
        self._down = Reader(from_client=False)
        self._handlers: dict[str, Callable[[Frame], None]] = {}
        self._beats = HeartBeats(context)
        self._last_words: Timer | None = None
        self._ending: Hangup | None = None  # it takes effect when no receipt is due
        self._farewell: Frame | None = None  # the client's DISCONNECT, which waits likewise
        self._broker_congested = False
        self._unread = 0  # bytes written to the client since it became congested

    # What the server calls

    def from_client(self, data: bytes) -> None:
        self._beats.client.heard = True
        if self._ending is None:
            self._up.feed(data)
            self._run()

    def from_broker(self, data: bytes) -> None:
        self._beats.broker.heard = True
        self._down.feed(data)
        self._run()

    def client_closed(self) -> None:
        if not (self._client_gone or self._closed):
            # Its last frames may be slowed for long, and meanwhile the broker would keep messages for it.
            subscribed = self._handshake is None and self._subscriber.table
            self._last_words = self._context.later(
                _PARTING_SECONDS if subscribed else LAST_WORDS_SECONDS, self._give_up
            )
        self._client_gone, self._context.delivering = True, False
        self._run()

    def client_congested(self, congested: bool) -> None:
        self._context.client_congested, self._unread = congested, 0
        if not congested:
            self._run()

    def broker_congested(self, congested: bool) -> None:
        self._broker_congested = congested
        if not congested:
            self._run()

    def end_shared_subscription(self, name: str) -> None:
        if self._handshake is None:
            self._run(self._subscriber.end_share, name)

    def is_settled(self) -> bool:
        if self._handshake:
            return not self._handshake.begun
        context, acks = self._context, self._subscriber.acks
        waiting = context.holds or context.receipts.due or self._up.buffered or self._subscriber.deliveries.burials
        return not (waiting or acks.count or acks.transactions)

    def shut_down(self) -> None:
        self._end(self._ending or Hangup("the gateway is shutting down"))

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        subscriptions = self._subscriber.table.values()
        return Description(
            self._context.guard.client, {found.destination: found.rules.texts for found in subscriptions}
        )

    # Moving things on

    def _run(self, step: Callable[..., None] | None = None, *arguments: object) -> None:
        if self._context.guard.revision is not self._gate.revision and not (self._handshake or self._closed):
            try:
                self._follow_revision()
            except Exception as error:
                self._fail(error)
        if self._closed:
            return
        try:
            if step:
                step(*arguments)
            if not self._resting:
                turn_ends = perf_counter() + _TURN_SECONDS
                if self._down.buffered:
                    self._read_broker(turn_ends)
                if self._up.buffered and not self._context.holds:
                    self._read_client(turn_ends)
            self._settle()
        except Exception as error:
            self._fail(error)

    def _read_client(self, turn_ends: float) -> None:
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
                self._rest()
                return

    def _read_broker(self, turn_ends: float) -> None:
        try:
            for frame in self._down.frames():
                if self._handshake:
                    self._establish(self._handshake.heart_beats, self._handshake.from_broker(frame))
                elif frame.command == "MESSAGE":
                    self._subscriber.deliveries.deliver(frame)
                elif frame.command == "RECEIPT":
                    self._context.receipts.received(frame)
                else:
                    self._broker_objects(frame)
                if perf_counter() > turn_ends:
                    self._rest()
                    return
        except ProtocolError as error:
            self._report(f"the broker broke the protocol: {error.reason}")
            self._end(Hangup("the broker link failed"))
            raise _Over from None

    def _settle(self) -> None:
        context, beats = self._context, self._beats
        deliveries = None if self._handshake else self._subscriber.deliveries
        while deliveries and deliveries.pump(BURST_BYTES):
            self._flush()
        if self._client_gone and not (context.holds or self._resting or self._ending):
            raise _Over
        if self._ending and not (context.receipts.due or (deliveries and deliveries.burials)):
            farewell, self._farewell = self._farewell, None
            if farewell:
                context.forward(farewell)
            if not context.receipts.due:
                self._end(self._ending)
                return
        self._flush()

        held = (context.holds or self._resting) and self._up.buffered > _MOST_HELD_BYTES and not self._ending
        owed = self._unread > _MOST_UNREAD_BYTES or context.receipts.due_bytes > MOST_DUE_BYTES
        _throttle(context.client, beats.client, bool(held or owed or self._broker_congested))
        if deliveries and context.broker:
            behind = self._resting and self._down.buffered > _MOST_HELD_BYTES
            _throttle(context.broker, beats.broker, behind or (deliveries.is_full and not self._ending))

    def _flush(self) -> None:
        # The client's turn comes first: no message is acknowledged before it has been handed on.
        context = self._context
        if context.to_client:
            data = b"".join(context.to_client)
            context.to_client.clear()
            self._beats.client.wrote = True
            if context.client_congested:
                self._unread += len(data)
            context.client.write(data)
        if context.to_broker and context.broker:
            data = b"".join(context.to_broker)
            context.to_broker.clear()
            self._beats.broker.wrote = True
            context.broker.write(data)

    # Beginning, and following reloads

    def _log_in(self, frame: Frame) -> None:
        if self._handshake is None:
            raise ProtocolError("the client has logged in already")
        self._handshake.from_client(frame)

    def _establish(self, client: Intervals, broker: Intervals) -> None:
        context, self._handshake = self._context, None
        self._sending, self._subscriber = Sending(context), Subscriber(context)
        acks = self._subscriber.acks
        self._handlers = {
            "SEND": self._sending.send,
            "SUBSCRIBE": self._subscriber.subscribe,
            "UNSUBSCRIBE": self._subscriber.unsubscribe,
            "DISCONNECT": self._disconnect,
            **dict.fromkeys(("ACK", "NACK"), acks.settle),
            **dict.fromkeys(("BEGIN", "COMMIT", "ABORT"), acks.transact),
        }
        relay = Relay(context, self._sending, self._subscriber.deliveries, acks)
        self._up.relay, self._down.relay = relay.from_client, relay.from_broker
        self._gate.records.connections[Protocol.STOMP, True] += 1
        self._up.version = context.version
        self._beats.start(client, broker)
        self._end_with_token()
        context.holds -= 1
        self._follow_revision()

    def _follow_revision(self) -> None:
        context = self._context
        context.identify(context.login)
        guard, spec = context.guard, context.guard.revision.spec
        if self._ending:
            return
        if refusal := guard.admit(durable=any(found.plan.durable for found in self._subscriber.table.values())):
            raise context.refusal(CONNECT, "", refusal)
        if FLAVORS.get(spec.broker.flavor) is not context.flavor:
            raise context.refusal(CONNECT, "", Refusal(Outcome.FAILED, "the endpoint now has another flavor of broker"))
        self._up.limit = min(spec.limits.max_message_size, context.flavor.largest_frame)
        self._sending.revise()
        self._subscriber.revise()

    # Ending

    def _handshake_timed_out(self) -> None:
        if self._handshake and not self._handshake.begun:
            raise ProtocolError(f"no CONNECT came within {HANDSHAKE_SECONDS:.0f} s")
        self._lose_broker(f"the login took more than {HANDSHAKE_SECONDS:.0f} s")

    def _token_expired(self) -> None:
        raise self._context.refusal(CONNECT, "", Refusal(Outcome.DENIED, "the token has expired"))

    def _disconnect(self, frame: Frame) -> None:
        # RabbitMQ would close without the receipts that it still owes.
        self._farewell = Frame(
            frame.command, {name: frame.headers[name] for name in frame.headers.keys() & {"receipt"}}
        )
        self._wind_down(_Over())

    def _broker_objects(self, frame: Frame) -> None:
        """Pass on the broker's ERROR, after which the standard wants the connection closed."""
        context = self._context
        if frame.command != "ERROR":
            raise ProtocolError(f"{frame.command} came out of turn")
        if (missed := context.flavor.straggler(frame)) is not None:
            subscription = self._subscriber.deliveries.at_broker.get(missed)
            if not (subscription and subscription.awaits_acks):
                return  # otherwise only the end of the connection gives the message back
        if context.receipts.is_own(frame.headers.get("receipt-id")):
            frame = Frame(frame.command, {k: v for k, v in frame.headers.items() if k != "receipt-id"}, frame.body)
        context.to_client.append(frame.for_client(context.version))
        self._report("the broker sent an ERROR frame")  # whose words may quote a message
        self._end(_Over())
        raise _Over

    def _lose_broker(self, reason: str) -> None:
        self._context.delivering = False
        self._read_broker(float("inf"))  # its last words
        if self._handshake:
            self._report(f"the broker is unavailable: {reason}")
        self._end(self._ending or Hangup("the broker is unavailable"))
        raise _Over

    def _report(self, reason: str) -> None:
        self._context.guard.report(CONNECT, "", Refusal(Outcome.FAILED, reason))

    def _fail(self, error: Exception) -> None:
        if self._closed:
            return
        if isinstance(error, ProtocolError):
            self._gate.records.protocol_errors[Protocol.STOMP] += 1
            self._report(error.reason)
        if not isinstance(error, Hangup):
            log.error("a session failed", exc_info=error)
            self._end(Hangup("the gateway failed"))
        elif self._handshake or self._ending:
            self._end(error if self._ending is None or isinstance(self._ending, _Over) else self._ending)
        else:
            self._wind_down(error)
            self._run()

    def _wind_down(self, hangup: Hangup) -> None:
        """Take and deliver nothing more, but let the client have the receipts for what went through."""
        self._ending, self._context.ending, self._context.delivering = hangup, True, False
        self._context.holds += 1
        self._beats.stop()
        self._context.set_deadline(_PARTING_SECONDS, self._give_up)

    def _give_up(self) -> None:
        raise Hangup("not all frames were dealt with in time")

    def _end(self, hangup: Hangup) -> None:
        if self._closed:
            return
        context, self._closed = self._context, True
        if not isinstance(hangup, _Over):
            context.to_client.append(
                _error_frame(hangup, in_handshake=self._handshake is not None).for_client(context.version)
            )
        if self._handshake:
            self._gate.records.connections[Protocol.STOMP, False] += self._handshake.begun
        else:
            self._subscriber.leave()
        self._flush()
        self._beats.stop()
        if self._last_words:
            self._last_words.cancel()
        context.close()
        context.host.release(self)
        # Break the cycles, so that the memory comes back now and the garbage collector has little to do.
        self._handlers, self._ending = {}, _Over()
        context.receipts.abandon()
        if self._handshake:
            self._handshake.abandon()


def _throttle(wire: Transport, pulse: Pulse, pause: bool) -> None:
    if pause != pulse.paused:
        pulse.paused = pause
        wire.pause_reading() if pause else wire.resume_reading()


def _error_frame(hangup: Hangup, in_handshake: bool) -> Frame:
    reason = hangup.reason[:_LONGEST_REASON].replace("\0", "")
    headers = {"message": escape(reason), "content-type": "text/plain;charset=utf-8", "content-length": ""}
    if hangup.receipt is not None:
        headers["receipt-id"] = normal(hangup.receipt)
    if in_handshake:
        headers["version"] = ",".join(Version)
    return Frame("ERROR", headers).with_body(reason.encode())
