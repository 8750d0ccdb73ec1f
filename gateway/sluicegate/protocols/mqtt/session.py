"""One MQTT connection from its first byte to its end: dispatching packets, following reloads, and closing."""

import logging
from collections.abc import Callable

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Peer
from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, Hangup, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.handshake import Agreement, Handshake
from sluicegate.protocols.mqtt.inbound import Inbound
from sluicegate.protocols.mqtt.keep_alive import KeepAlive
from sluicegate.protocols.mqtt.outbound import Outbound
from sluicegate.protocols.mqtt.pacing import PINGRESP, Pacing
from sluicegate.protocols.mqtt.packets import Ack
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.protocols.mqtt.wills import list_will, part, review_will
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Description, Host, Transport
from sluicegate.protocols.session import BURST_BYTES, LAST_WORDS_SECONDS, BaseSession
from sluicegate.resources.vocabulary import Protocol

_PARTING_SECONDS = 2.0  # for the broker to close after the client's DISCONNECT
_MOST_CLIENT_PINGS = 64

_ACKS = (codec.PUBACK, codec.PUBREC, codec.PUBCOMP)
_IN_TURN = (codec.SUBSCRIBE, codec.UNSUBSCRIBE, codec.PINGREQ, codec.DISCONNECT, codec.AUTH)

log = logging.getLogger("sluicegate")


class _Over(Hangup):
    """An end that needs no word to the client."""

    def __init__(self) -> None:
        super().__init__(Code.SUCCESS, "")


class MqttSession(BaseSession[Context, Handshake]):
    __slots__ = (
        "_inbound",
        "_keep_alive",
        "_left",
        "_outbound",
        "_pacing",
        "_subscriber",
    )
    # From the end of the handshake on:
    _inbound: Inbound
    _outbound: Outbound
    _subscriber: Subscriber

    def __init__(self, host: Host, client: Transport, peer: Peer) -> None:
        context = Context(host, client, peer, self._run, self._client_packet, self._broker_packet)
        super().__init__(context, Handshake(context, self, self._establish))
        self._keep_alive = KeepAlive(context)
        self._left = False  # the broker has had a DISCONNECT, or is gone
        self._pacing = Pacing()

    # What the server calls

    def from_client(self, data: bytes) -> None:
        self._keep_alive.heard = True
        self._receive(self._context.up, data)

    def from_broker(self, data: bytes) -> None:
        self._receive(self._context.down, data)

    def client_closed(self) -> None:
        if not (self._client_gone or self._closed or self._handshake or self._left):
            self._context.set_deadline(LAST_WORDS_SECONDS, self._give_up)
        self._client_gone = True
        self._run()

    def client_congested(self, congested: bool) -> None:
        context = self._context
        context.client_congested, context.unsettled, context.down.room, self._pacing.unread = congested, True, 0, 0
        if not congested:
            self._run()

    def broker_congested(self, congested: bool) -> None:
        self._pacing.broker_congested, self._context.unsettled = congested, True
        if not congested:
            self._run()

    def end_shared_subscription(self, name: str) -> None:
        if self._handshake is None:
            self._run(self._subscriber.end_share, name)

    def is_settled(self) -> bool:
        context = self._context
        if self._closed:
            return True
        if self._handshake:
            return not context.level
        return self._inbound.is_idle and not (
            context.up.rest or context.publishing.is_open or context.delivering.is_open
        )

    def shut_down(self) -> None:
        self._end(Hangup(Code.UNAVAILABLE if self._handshake else Code.SHUTTING_DOWN, "the gateway is shutting down"))

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        return Description(
            self._context.guard.client, {found.key: found.rules.texts for found in self._subscriber.table}
        )

    # The two ways in

    def _receive(self, relay: Relay, data: bytes) -> None:
        context = self._context
        if context.unsettled or self._handshake or context.guard.revision is not self._gate.revision:
            self._run(self._feed, relay, data)
            return
        try:
            self._feed(relay, data)
        except Exception as error:
            self._fail(error)
            return
        if not context.unsettled:
            self._flush()
        if context.unsettled or relay.tired:  # a write can unsettle it too
            self._run()

    def _run(self, step: Callable[..., None] | None = None, *arguments: object) -> None:
        if self._closed:
            return
        try:
            self._follow_revision()
            if step:
                step(*arguments)
                self._follow_revision()  # the step may have ended a handshake that began under an earlier one
            self._settle()
        except Exception as error:
            self._fail(error)

    def _feed(self, relay: Relay, data: bytes) -> None:
        try:
            relay.feed(data)
        except ProtocolError as error:
            if relay is self._context.up:
                raise
            self._report(f"the broker broke the protocol: {error.reason}")
            raise Hangup(Code.UNAVAILABLE if self._handshake else Code.UNSPECIFIED, "the broker link failed") from None

    # Packets that need care

    def _client_packet(self, packet: bytes) -> None:
        context, first = self._context, packet[0]
        context.unsettled = True
        if context.level == 3 and first & ~0x08 in (codec.PUBREL, codec.SUBSCRIBE, codec.UNSUBSCRIBE):
            first &= ~0x08  # MQTT 3.1 may mark these as duplicates
            packet = bytes((first,)) + packet[1:]
        if self._handshake:
            self._handshake.from_client(packet)
        elif first in _ACKS:
            self._outbound.acknowledged(packet)
        elif first == codec.PUBREL:
            self._inbound.released(packet)
        elif first == codec.PINGREQ and self._inbound.is_slowed:
            self._control(packet)  # or the client would take being slowed for a dead connection
        elif first in _IN_TURN:
            self._inbound.submit(packet)
            context.up.held = first == codec.DISCONNECT
        else:
            raise ProtocolError(f"a client may not send a packet that begins with 0x{first:02x}")

    def _broker_packet(self, packet: bytes) -> None:
        context, first = self._context, packet[0]
        context.unsettled = True
        if self._handshake:
            self._handshake.from_broker(packet)
        elif first in _ACKS:
            self._inbound.acknowledged(packet)
        elif first == codec.PUBREL:
            self._outbound.released(packet)
        elif first in (codec.SUBACK, codec.UNSUBACK):
            self._subscriber.answered(packet)
        elif first == codec.PINGRESP:
            if context.pings and (answered := context.pings.pop(0)):
                answered()
            else:
                context.to_client.append(PINGRESP)
        elif first == codec.AUTH and context.client_v5:
            context.to_client.append(packet)
        elif first == codec.DISCONNECT:
            if context.client_v5:
                context.to_client.append(context.for_client(Ack.parse(packet, True)))
            self._left = True
            raise _Over
        else:
            raise ProtocolError(f"a broker may not send a packet that begins with 0x{first:02x}")

    def _control(self, packet: bytes) -> None:
        context = self._context
        if packet[0] == codec.DISCONNECT:
            part(context, Ack.parse(packet, context.client_v5))
            self._left = True
            self._context.set_deadline(_PARTING_SECONDS, self._give_up)
        elif packet[0] == codec.AUTH and context.client_v5:
            context.to_broker.append(packet)
        elif packet != codec.frame(codec.PINGREQ):
            raise ProtocolError("a packet is not a PINGREQ, or not one of this version of MQTT")
        elif len(context.pings) >= _MOST_CLIENT_PINGS:
            context.to_client.append(PINGRESP)
        else:
            context.ping(None)

    # Beginning, and following reloads

    def _establish(self, terms: Agreement) -> None:
        context = self._context
        self._outbound = Outbound(context)
        self._subscriber = self._outbound.subscriber = Subscriber(context, terms, self._outbound.forget_lanes)
        self._inbound = Inbound(context, terms, self._subscriber, self._control)
        self._handshake = None
        self._gate.records.connections[Protocol.MQTT, True] += 1
        context.up.reads_v5 = context.down.writes_v5 = context.client_v5
        context.up.writes_v5 = context.down.reads_v5 = context.broker_v5
        context.up.ack_size = 3 if context.client_v5 else 2
        self._inbound.revise()
        self._keep_alive.start(terms)
        self._end_with_token()
        if self._client_gone:
            self._context.set_deadline(LAST_WORDS_SECONDS, self._give_up)
        if terms.subscriptions is not None:
            self._subscriber.resume(terms.subscriptions)
        if terms.session_present and context.guard.revision.buffering.first(context.guard.client) is not None:
            self._outbound.gather_backlog()
        context.up.careful_publish, context.down.careful_publish = self._inbound.submit, self._outbound.deliver
        context.up.release()
        context.down.release()

    def _follow_revision(self) -> None:
        context = self._context
        if self._handshake or context.guard.revision is self._gate.revision:
            return
        guard = context.guard = self._gate.guard(context.login)
        if refusal := guard.admit(durable=context.session_expiry > 0):
            context.will_withdrawn = True
            context.report(refusal)
            raise Hangup(Code.NOT_AUTHORIZED, refusal.reason)
        review_will(context)
        list_will(context, self, context.will_withdrawn)
        self._inbound.revise()
        self._subscriber.revise()
        self._subscriber.pump()
        self._outbound.revise()

    # Moving things on

    def _settle(self) -> None:
        context, established = self._context, self._handshake is None
        idle = True
        if established:
            self._subscriber.pump()
            self._inbound.pump()
            while self._outbound.pump(BURST_BYTES):
                self._flush()
            idle = self._inbound.is_idle and self._outbound.is_idle
        self._flush()
        if context.up.tired or context.down.tired:
            self._rest()
        if self._client_gone and not self._resting and self._has_heard_all():
            raise _Over
        paused = self._pacing.adjust(
            context, established and self._inbound.is_full, established and self._outbound.is_full
        )
        self._flush()
        context.unsettled = not idle or paused or self._resting or context.client_congested

    def _has_heard_all(self) -> bool:
        """Whether all that a client sent before it went away has been dealt with."""
        if self._handshake:
            return (
                not self._context.level
            )  # otherwise it may have sent more behind its CONNECT, or have a will to judge
        return self._inbound.is_idle

    def _wake(self) -> None:
        super()._wake()
        for relay in (self._context.down, self._context.up):
            relay.tired = False
            self._feed(relay, b"")

    def _flush(self) -> None:
        context = self._context
        if context.to_broker and context.broker:
            data = b"".join(context.to_broker)
            context.to_broker.clear()
            self._keep_alive.wrote = True
            context.broker.write(data)
        if context.to_client:
            data = b"".join(context.to_client)
            context.to_client.clear()
            if context.client_congested:
                self._pacing.unread += len(data)
            context.client.write(data)

    # Ending

    def _handshake_timed_out(self) -> None:
        if not self._context.level:
            raise ProtocolError(f"no CONNECT came within {HANDSHAKE_SECONDS:.0f} s")
        self._lose_broker(f"the login took more than {HANDSHAKE_SECONDS:.0f} s")

    def _give_up(self) -> None:
        context = self._context
        # An MQTT 3 client's DISCONNECT may still wait behind messages that its rate limit holds back.
        context.will_withdrawn |= context.up.held and not context.client_v5
        raise _Over

    def _token_expired(self) -> None:
        self._context.report(Refusal(Outcome.DENIED, "the token has expired"))
        raise Hangup(Code.MAXIMUM_CONNECT_TIME, "the token has expired")

    def _lose_broker(self, reason: str) -> None:
        context, self._left = self._context, True
        if self._handshake:
            self._report(f"the broker is unavailable: {reason}")
            raise Hangup(Code.UNAVAILABLE, "the broker is unavailable")
        while context.down.tired:  # its last words
            context.down.tired = False
            self._feed(context.down, b"")
        self._outbound.pump(codec.LARGEST_PACKET)
        raise _Over

    def _report(self, reason: str) -> None:
        self._context.report(Refusal(Outcome.FAILED, reason))

    def _fail(self, error: Exception) -> None:
        if isinstance(error, ProtocolError):
            self._gate.records.protocol_errors[Protocol.MQTT] += 1
            self._report(error.reason)
        elif not isinstance(error, Hangup):
            log.error("a session failed", exc_info=error)
        self._end(error if isinstance(error, Hangup) else Hangup(Code.UNSPECIFIED, "the gateway failed"))

    def _end(self, hangup: Hangup) -> None:
        if self._closed:
            return
        context, handshake = self._context, self._handshake
        self._closed = context.unsettled = True
        if not self._left and (handshake is None or handshake.broker_accepted):
            part(context, None)
        if handshake:
            handshake.refuse(hangup)
            self._gate.records.connections[Protocol.MQTT, False] += bool(context.level)
        else:
            if context.client_v5 and not isinstance(hangup, _Over):
                reason = context.reason(hangup.reason, always=True)
                context.to_client.append(context.for_client(Ack(codec.DISCONNECT, 0, hangup.code, reason)))
            self._subscriber.leave()
            self._inbound.stop_slowing()
            self._outbound.abandon()
        self._flush()
        self._keep_alive.stop()
        context.close()
        list_will(context, self, False)
        context.host.release(self)
        # Break the cycles, so that the memory comes back now and the garbage collector has little to do.
        context.up.careful = context.up.careful_publish = context.down.careful = context.down.careful_publish = ignore
        context.pings.clear()
        if handshake:
            handshake.abandon()
        else:
            del self._outbound.subscriber
            del self._inbound
