"""One AMQP connection on the session loop: dispatching commands, following reloads, and closing."""

from collections.abc import Callable
from time import perf_counter

from sluicegate.enforcement.memory import UNCOUNTED_BYTES, Holding
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.engine.decisions import Cause, Outcome, failed
from sluicegate.engine.login import Peer
from sluicegate.net.sessions import Description, Transport
from sluicegate.protocols.amqp.channel import State
from sluicegate.protocols.amqp.channels import Channels
from sluicegate.protocols.amqp.codec import (
    HEARTBEAT_FRAME,
    PROTOCOL_HEADER,
    Command,
    Reader,
    close_frame,
    content_frames,
    method_frame,
)
from sluicegate.protocols.amqp.context import Context, Step
from sluicegate.protocols.amqp.handshake import LARGEST_LOGIN, Greetings, Handshake
from sluicegate.protocols.amqp.inbound import Inbound
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.amqp.private_queues import PrivateQueues
from sluicegate.protocols.amqp.relay import Relay
from sluicegate.protocols.amqp.subscriber import Subscriber
from sluicegate.protocols.amqp.topology import Topology
from sluicegate.protocols.context import Host
from sluicegate.protocols.errors import Closed, Hangup, ProtocolError
from sluicegate.protocols.heartbeats import keep_heartbeats
from sluicegate.protocols.session import BURST_BYTES, CLIENT_LEFT, MOST_HELD_BYTES, SessionLoop

MOST_UNFINISHED = 8  # times maxMessageSize and a frame, in the messages that a client has begun on its channels
_MOST_CALLS = 64  # unanswered on a channel, past which the client's next command waits
_LARGEST_BROKER_FRAME = 2**28  # it sends a content header whole, whatever was agreed
_CLOSING_SECONDS = 30.0
_CODES = {
    Cause.UNAVAILABLE: Code.CONNECTION_FORCED,
    Cause.SHUTTING_DOWN: Code.CONNECTION_FORCED,
    Cause.OVER_QUOTA: Code.RESOURCE_ERROR,
}


class AmqpSession(SessionLoop[Context, Handshake]):
    # From the end of the handshake on:
    _channels: Channels
    _subscriber: Subscriber
    _relay: Relay

    def __init__(self, host: Host, greetings: Greetings, peer: Peer, client: Transport) -> None:
        context = Context(host, self, self._run, client, peer)
        super().__init__(context, Handshake(context, greetings))
        self._up, self._down = Reader(LARGEST_LOGIN), Reader(_LARGEST_BROKER_FRAME)
        self._up.largest_body = 0
        self._requests: dict[Method, Step] = {}
        self._events: dict[Method, Step] = {}
        self._is_leaving = False  # the client's `connection.close` has gone on

    # What the server calls

    def client_closed(self) -> None:
        self._context.delivering = False
        super().client_closed()

    def end_shared_subscription(self, name: str) -> None:
        """AMQP has none."""

    def is_settled(self) -> bool:
        if self._handshake:
            return not self._handshake.begun
        context = self._context
        if context.holds or self._up.buffered or self._up.unfinished or self._subscriber.outbound.is_pending:
            return False
        return not any(
            channel.calls
            or channel.acks.unsettled
            or channel.has_uncommitted
            or (channel.confirms and channel.confirms.are_due)
            for channel in context.channels.values()
            if channel.state is State.OPEN
        )

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        rules = {consumer.queue: consumer.subscription.rules.texts for consumer in self._subscriber.active}
        return self._description(rules, self._subscriber.outbound.backlog)

    # What the loop calls

    def _read_client(self, data: bytes) -> None:
        if not self._is_leaving:
            self._up.feed(data)
        if not self._yielding:
            self._take_from_client()
        if self._up.held > UNCOUNTED_BYTES:
            self._context.unsettled = True

    def _read_broker(self, data: bytes) -> None:
        self._down.feed(data)
        if not self._yielding:
            self._take_from_broker(TURN_SECONDS)
            if self._context.owing:
                self._context.pay()
        if self._down.held > UNCOUNTED_BYTES:
            self._context.unsettled = True

    def _advance(self) -> bool:
        context = self._context
        if self._handshake is None:
            self._pump()
        if not self._yielding:
            self._take_from_broker(TURN_SECONDS)
        if self._up.buffered and not self._yielding:
            self._take_from_client()
        if self._handshake:
            return False
        self._pump()
        context.pay()
        outbound = self._subscriber.outbound
        return not (context.holds or outbound.is_pending or outbound.backlog.lanes or outbound.backlog.unjudged)

    def _backed_up(self) -> tuple[bool, bool]:
        context = self._context
        from_client = bool(context.holds or self._yielding) and self._up.buffered > MOST_HELD_BYTES
        if self._handshake:
            return from_client, False
        outbound = self._subscriber.outbound
        behind = (self._yielding or outbound.is_pending) and self._down.buffered > MOST_HELD_BYTES
        # A client that reads may be waiting for an answer, which would be behind the deliveries.
        return from_client, behind or outbound.backlog.is_full(answer_due=not context.client.congested)

    def _holding(self) -> tuple[Holding, Holding]:
        up, down = self._up, self._down
        sent = sum(len(each.body) for each in self._context.holds if isinstance(each, Command))
        waiting = 0 if self._handshake else self._subscriber.outbound.waiting_bytes
        return Holding(up.held, up.needed, sent), Holding(down.held, down.needed, waiting)

    def _has_heard_all(self) -> bool:
        return self._handshake is not None or not self._context.holds

    def _revise(self) -> None:
        context = self._context
        if self._is_leaving:
            return
        context.admit()
        self._up.largest_body = context.principal.revision.spec.limits.max_message_size
        self._relay.harmless = b""
        if refusal := context.publisher.revise():
            raise Hangup(refusal)
        self._subscriber.revise()

    def _drain_broker(self) -> None:
        self._context.delivering = False
        self._take_from_broker(float("inf"))

    def _say_goodbye(self, hangup: Hangup) -> None:
        context = self._context
        if not isinstance(hangup, Closed):
            refusal = hangup.refusal
            usual = Code.ACCESS_REFUSED if refusal.outcome is Outcome.DENIED else Code.INTERNAL_ERROR
            code = hangup.code or (_CODES.get(refusal.cause, usual) if refusal.cause else usual)
            speaks_amqp = self._handshake is None or self._handshake.speaks_amqp
            context.to_client.append(close_frame(0, code, hangup.reason) if speaks_amqp else PROTOCOL_HEADER)
        if self._handshake is None:
            self._subscriber.leave()
            self._close_at_broker()
        self._requests, self._events = {}, {}
        for channel in context.channels.values():
            channel.calls.clear()
            channel.on_broker_close = None
        context.channels.clear()
        context.holds.clear()

    # From the client

    def _take_from_client(self) -> None:
        context, reader, turn_ends = self._context, self._up, 0.0
        while not (context.holds or self._is_leaving):
            if self._handshake is None:
                if not reader.unfinished:
                    self._relay.from_client(reader)
            elif not self._handshake.take_protocol_header(reader):
                return
            if (command := reader.command()) is None:
                break
            context.unsettled, turn_ends = True, turn_ends or perf_counter() + TURN_SECONDS
            self._handshake.from_client(command) if self._handshake else self._take_request(command)
            if perf_counter() > turn_ends:
                self._yield()
                break
        if reader.promised > MOST_UNFINISHED * (reader.largest_body + reader.largest_frame):
            raise ProtocolError("too much content is unfinished on the connection's channels", Code.RESOURCE_ERROR)

    def _take_request(self, command: Command) -> None:
        context, method = self._context, command.method
        channel, step = context.channels.get(command.number), self._requests.get(method)
        if channel and channel.state is not State.OPEN and method is not Method.CHANNEL_OPEN:
            self._channels.take_late(channel, command)
        elif channel and step:
            context.attempt(step, channel, command)
            if len(channel.calls) > _MOST_CALLS:
                context.holds.add(("calls", channel))
        elif command.number and method is Method.CHANNEL_OPEN:
            self._channels.open(command)
        elif not command.number and method is Method.CONNECTION_CLOSE:
            self._parting = CLIENT_LEFT
            self._close_at_broker()
            context.set_timer("deadline", _CLOSING_SECONDS, self._give_up)
        elif step:
            raise ProtocolError(
                f"{method.label} came on channel {command.number}, which is not open", Code.CHANNEL_ERROR
            )
        elif method is not Method.BASIC_CANCEL_OK:  # with which some clients answer a cancel that asks for no answer
            raise ProtocolError(f"a client cannot send {method.label} here", Code.COMMAND_INVALID)

    def _close_at_broker(self) -> None:
        context = self._context
        if not self._is_leaving:
            self._is_leaving, context.delivering = True, False
            for channel in context.channels.values():
                channel.pay(abandoning=True)
                channel.state = State.CLOSING if channel.state is State.OPEN else channel.state
            context.to_broker.append(close_frame(0, Code.REPLY_SUCCESS, "closed"))

    # From the broker

    def _take_from_broker(self, seconds: float) -> None:
        context, reader, turn_ends = self._context, self._down, perf_counter() + seconds
        try:
            while perf_counter() < turn_ends:
                if self._handshake is None:
                    outbound = self._subscriber.outbound
                    if outbound.backlog.unjudged and not outbound.judge_again(turn_ends):
                        break
                    if outbound.is_pending:
                        return
                    if not reader.unfinished and (stopped := self._relay.from_broker(reader, turn_ends)):
                        context.unsettled = True
                        outbound.conclude(stopped[0], None, stopped[1])
                        continue
                if (command := reader.command()) is None:
                    return
                context.unsettled = True
                if self._handshake is None:
                    self._take_event(command)
                elif self._handshake.from_broker(command):
                    self._establish(self._handshake.heartbeat)
        except ProtocolError as error:
            raise self._broker_broke_protocol(error) from None
        self._yield()

    def _take_event(self, command: Command) -> None:
        context, method = self._context, command.method
        channel = context.channels.get(command.number)
        if not command.number:
            self._take_connection_event(command)
        elif channel is None or channel.state is State.CLOSED:
            return
        elif step := self._events.get(method):
            step(channel, command)
        else:
            caller: Callable[[Command], None] = channel.caller(method) or self._pass_back
            caller(command)
        if context.holds and channel and not channel.calls:
            context.holds.discard(("calls", channel))

    def _pass_back(self, command: Command) -> None:
        context = self._context
        if command.method is Method.BASIC_GET_OK:
            raise ProtocolError("it sent a message that was not asked for")
        context.pass_back(command)
        if command.size >= 0:
            context.to_client.append(
                content_frames(command.number, command.properties, command.body, context.frame_max)
            )

    def _take_connection_event(self, command: Command) -> None:
        context = self._context
        if command.size >= 0:
            raise ProtocolError("it sent a message on channel 0")
        context.pass_back(command)
        if command.method is Method.CONNECTION_CLOSE:
            self._is_leaving = True
            context.to_broker.append(method_frame(0, Method.CONNECTION_CLOSE_OK))
            refusal = failed(f"the broker closed the connection with the code {command.values[0]}")
            self._parting = context.refuse(refusal).reason
        if command.method in (Method.CONNECTION_CLOSE, Method.CONNECTION_CLOSE_OK):
            raise Closed

    def _pump(self) -> None:
        while self._subscriber.outbound.pump(BURST_BYTES):
            self._flush()

    def _establish(self, heartbeat: int) -> None:
        context, private = self._context, PrivateQueues(self._context)
        subscriber, topology = Subscriber(context, private), Topology(context, private)
        channels = Channels(context, subscriber.channel_closed)
        self._channels, self._subscriber, self._relay = channels, subscriber, Relay(context, subscriber.outbound)
        self._requests = {
            Method.CHANNEL_CLOSE: channels.close,
            Method.CONFIRM_SELECT: channels.select_confirms,
            Method.TX_SELECT: channels.select_transactions,
            **dict.fromkeys((Method.TX_COMMIT, Method.TX_ROLLBACK), channels.end_transaction),
            Method.EXCHANGE_DECLARE: topology.declare_exchange,
            Method.EXCHANGE_DELETE: topology.delete_exchange,
            **dict.fromkeys((Method.EXCHANGE_BIND, Method.EXCHANGE_UNBIND), topology.bind_exchange),
            Method.QUEUE_DECLARE: topology.declare_queue,
            **dict.fromkeys((Method.QUEUE_BIND, Method.QUEUE_UNBIND), topology.bind_queue),
            **dict.fromkeys((Method.QUEUE_PURGE, Method.QUEUE_DELETE), topology.empty_queue),
            Method.BASIC_PUBLISH: Inbound(context, private).publish,
            Method.BASIC_QOS: subscriber.set_prefetch,
            Method.BASIC_CONSUME: subscriber.consume,
            Method.BASIC_CANCEL: subscriber.cancel,
            Method.BASIC_GET: subscriber.get,
            Method.BASIC_RECOVER: subscriber.recover,
            **dict.fromkeys((Method.BASIC_ACK, Method.BASIC_NACK, Method.BASIC_REJECT), subscriber.settle),
        }
        self._events = {
            Method.CHANNEL_CLOSE: channels.closed_by_broker,
            Method.CHANNEL_CLOSE_OK: channels.closed,
            **dict.fromkeys((Method.BASIC_ACK, Method.BASIC_NACK), channels.confirm),
            Method.BASIC_DELIVER: subscriber.outbound.deliver,
            Method.BASIC_CANCEL: subscriber.cancelled_by_broker,
        }
        self._up.largest_frame = context.frame_max
        self._logged_in()
        keep_heartbeats(context, HEARTBEAT_FRAME, heartbeat, heartbeat)
        self._revise()
