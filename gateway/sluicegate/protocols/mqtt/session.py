"""One MQTT connection from its first byte to its end: dispatching packets, following reloads, and closing."""

import logging
from collections.abc import Callable

from sluicegate.guard.login import Peer
from sluicegate.guard.routes import Outcome, Refusal
from sluicegate.protocols.link import ignore
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, Hangup, ProtocolError
from sluicegate.protocols.mqtt.handshake import Agreement, Handshake
from sluicegate.protocols.mqtt.inbound import Inbound
from sluicegate.protocols.mqtt.keep_alive import KeepAlive
from sluicegate.protocols.mqtt.link import Link
from sluicegate.protocols.mqtt.outbound import Outbound
from sluicegate.protocols.mqtt.pacing import PINGRESP, Pacing
from sluicegate.protocols.mqtt.packets import Ack
from sluicegate.protocols.mqtt.parting import list_will, part, review_will
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Description, Host, Wire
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


class MqttSession(BaseSession[Link, Handshake]):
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

    def __init__(self, host: Host, client: Wire, peer: Peer) -> None:
        link = Link(host, client, peer, self._run, self._client_packet, self._broker_packet)
        super().__init__(link, Handshake(link, self, self._establish))
        self._keep_alive = KeepAlive(link)
        self._left = False  # the broker has had a DISCONNECT, or is gone
        self._pacing = Pacing()

    # What the server calls

    def from_client(self, data: bytes) -> None:
        self._keep_alive.heard = True
        self._receive(self._link.up, data)

    def from_broker(self, data: bytes) -> None:
        self._receive(self._link.down, data)

    def client_closed(self) -> None:
        if not (self._client_gone or self._closed or self._handshake or self._left):
            self._link.set_deadline(LAST_WORDS_SECONDS, self._give_up)
        self._client_gone = True
        self._run()

    def client_congested(self, congested: bool) -> None:
        link = self._link
        link.client_congested, link.unsettled, link.down.room, self._pacing.unread = congested, True, 0, 0
        if not congested:
            self._run()

    def broker_congested(self, congested: bool) -> None:
        self._pacing.broker_congested, self._link.unsettled = congested, True
        if not congested:
            self._run()

    def end_shared_subscription(self, name: str) -> None:
        if self._handshake is None:
            self._run(self._subscriber.end_share, name)

    def is_settled(self) -> bool:
        link = self._link
        if self._closed:
            return True
        if self._handshake:
            return not link.level
        return self._inbound.is_idle and not (link.up.rest or link.publishing.is_open or link.delivering.is_open)

    def shut_down(self) -> None:
        self._end(Hangup(Code.UNAVAILABLE if self._handshake else Code.SHUTTING_DOWN, "the gateway is shutting down"))

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        return Description(self._link.guard.client, {found.key: found.rules.texts for found in self._subscriber.table})

    # The two ways in

    def _receive(self, relay: Relay, data: bytes) -> None:
        link = self._link
        if link.unsettled or self._handshake or link.guard.revision is not self._gate.revision:
            self._run(self._feed, relay, data)
            return
        try:
            self._feed(relay, data)
        except Exception as error:
            self._fail(error)
            return
        if not link.unsettled:
            self._flush()
        if link.unsettled or relay.tired:  # a write can unsettle it too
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
            if relay is self._link.up:
                raise
            self._report(f"the broker broke the protocol: {error.reason}")
            raise Hangup(Code.UNAVAILABLE if self._handshake else Code.UNSPECIFIED, "the broker link failed") from None

    # Packets that need care

    def _client_packet(self, packet: bytes) -> None:
        link, first = self._link, packet[0]
        link.unsettled = True
        if link.level == 3 and first & ~0x08 in (codec.PUBREL, codec.SUBSCRIBE, codec.UNSUBSCRIBE):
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
            link.up.held = first == codec.DISCONNECT
        else:
            raise ProtocolError(f"a client may not send a packet that begins with 0x{first:02x}")

    def _broker_packet(self, packet: bytes) -> None:
        link, first = self._link, packet[0]
        link.unsettled = True
        if self._handshake:
            self._handshake.from_broker(packet)
        elif first in _ACKS:
            self._inbound.acknowledged(packet)
        elif first == codec.PUBREL:
            self._outbound.released(packet)
        elif first in (codec.SUBACK, codec.UNSUBACK):
            self._subscriber.answered(packet)
        elif first == codec.PINGRESP:
            if link.pings and (answered := link.pings.pop(0)):
                answered()
            else:
                link.to_client.append(PINGRESP)
        elif first == codec.AUTH and link.client_v5:
            link.to_client.append(packet)
        elif first == codec.DISCONNECT:
            if link.client_v5:
                link.to_client.append(link.for_client(Ack.parse(packet, True)))
            self._left = True
            raise _Over
        else:
            raise ProtocolError(f"a broker may not send a packet that begins with 0x{first:02x}")

    def _control(self, packet: bytes) -> None:
        link = self._link
        if packet[0] == codec.DISCONNECT:
            part(link, Ack.parse(packet, link.client_v5))
            self._left = True
            self._link.set_deadline(_PARTING_SECONDS, self._give_up)
        elif packet[0] == codec.AUTH and link.client_v5:
            link.to_broker.append(packet)
        elif packet != codec.frame(codec.PINGREQ):
            raise ProtocolError("a packet is not a PINGREQ, or not one of this version of MQTT")
        elif len(link.pings) >= _MOST_CLIENT_PINGS:
            link.to_client.append(PINGRESP)
        else:
            link.ping(None)

    # Beginning, and following reloads

    def _establish(self, terms: Agreement) -> None:
        link = self._link
        self._outbound = Outbound(link)
        self._subscriber = self._outbound.subscriber = Subscriber(link, terms, self._outbound.forget_lanes)
        self._inbound = Inbound(link, terms, self._subscriber, self._control)
        self._handshake = None
        self._gate.ledger.connections[Protocol.MQTT, True] += 1
        link.up.reads_v5 = link.down.writes_v5 = link.client_v5
        link.up.writes_v5 = link.down.reads_v5 = link.broker_v5
        link.up.ack_size = 3 if link.client_v5 else 2
        self._inbound.revise()
        self._keep_alive.start(terms)
        self._end_with_token()
        if self._client_gone:
            self._link.set_deadline(LAST_WORDS_SECONDS, self._give_up)
        if terms.subscriptions is not None:
            self._subscriber.resume(terms.subscriptions)
        if terms.session_present and link.guard.revision.buffering.first(link.guard.client) is not None:
            self._outbound.gather_backlog()
        link.up.careful_publish, link.down.careful_publish = self._inbound.submit, self._outbound.deliver
        link.up.release()
        link.down.release()

    def _follow_revision(self) -> None:
        link = self._link
        if self._handshake or link.guard.revision is self._gate.revision:
            return
        guard = link.guard = self._gate.guard(link.login)
        if refusal := guard.admit(durable=link.session_expiry > 0):
            link.will_withdrawn = True
            link.report(refusal)
            raise Hangup(Code.NOT_AUTHORIZED, refusal.reason)
        review_will(link)
        list_will(link, self, link.will_withdrawn)
        self._inbound.revise()
        self._subscriber.revise()
        self._subscriber.pump()
        self._outbound.revise()

    # Moving things on

    def _settle(self) -> None:
        link, established = self._link, self._handshake is None
        idle = True
        if established:
            self._subscriber.pump()
            self._inbound.pump()
            while self._outbound.pump(BURST_BYTES):
                self._flush()
            idle = self._inbound.is_idle and self._outbound.is_idle
        self._flush()
        if link.up.tired or link.down.tired:
            self._rest()
        if self._client_gone and not self._resting and self._has_heard_all():
            raise _Over
        paused = self._pacing.adjust(
            link, established and self._inbound.is_full, established and self._outbound.is_full
        )
        self._flush()
        link.unsettled = not idle or paused or self._resting or link.client_congested

    def _has_heard_all(self) -> bool:
        """Whether all that a client sent before it went away has been dealt with."""
        if self._handshake:
            return not self._link.level  # otherwise it may have sent more behind its CONNECT, or have a will to judge
        return self._inbound.is_idle

    def _wake(self) -> None:
        super()._wake()
        for relay in (self._link.down, self._link.up):
            relay.tired = False
            self._feed(relay, b"")

    def _flush(self) -> None:
        link = self._link
        if link.to_broker and link.broker:
            data = b"".join(link.to_broker)
            link.to_broker.clear()
            self._keep_alive.wrote = True
            link.broker.write(data)
        if link.to_client:
            data = b"".join(link.to_client)
            link.to_client.clear()
            if link.client_congested:
                self._pacing.unread += len(data)
            link.client.write(data)

    # Ending

    def _handshake_timed_out(self) -> None:
        if not self._link.level:
            raise ProtocolError(f"no CONNECT came within {HANDSHAKE_SECONDS:.0f} s")
        self._lose_broker(f"the login took more than {HANDSHAKE_SECONDS:.0f} s")

    def _give_up(self) -> None:
        link = self._link
        # An MQTT 3 client's DISCONNECT may still wait behind messages that its rate limit holds back.
        link.will_withdrawn |= link.up.held and not link.client_v5
        raise _Over

    def _token_expired(self) -> None:
        self._link.report(Refusal(Outcome.DENIED, "the token has expired"))
        raise Hangup(Code.MAXIMUM_CONNECT_TIME, "the token has expired")

    def _lose_broker(self, reason: str) -> None:
        link, self._left = self._link, True
        if self._handshake:
            self._report(f"the broker is unavailable: {reason}")
            raise Hangup(Code.UNAVAILABLE, "the broker is unavailable")
        while link.down.tired:  # its last words
            link.down.tired = False
            self._feed(link.down, b"")
        self._outbound.pump(codec.LARGEST_PACKET)
        raise _Over

    def _report(self, reason: str) -> None:
        self._link.report(Refusal(Outcome.FAILED, reason))

    def _fail(self, error: Exception) -> None:
        if isinstance(error, ProtocolError):
            self._gate.ledger.protocol_errors[Protocol.MQTT] += 1
            self._report(error.reason)
        elif not isinstance(error, Hangup):
            log.error("a session failed", exc_info=error)
        self._end(error if isinstance(error, Hangup) else Hangup(Code.UNSPECIFIED, "the gateway failed"))

    def _end(self, hangup: Hangup) -> None:
        if self._closed:
            return
        link, handshake = self._link, self._handshake
        self._closed = link.unsettled = True
        if not self._left and (handshake is None or handshake.broker_accepted):
            part(link, None)
        if handshake:
            handshake.refuse(hangup)
            self._gate.ledger.connections[Protocol.MQTT, False] += bool(link.level)
        else:
            if link.client_v5 and not isinstance(hangup, _Over):
                reason = link.reason(hangup.reason, always=True)
                link.to_client.append(link.for_client(Ack(codec.DISCONNECT, 0, hangup.code, reason)))
            self._subscriber.leave()
            self._inbound.stop_slowing()
            self._outbound.abandon()
        self._flush()
        self._keep_alive.stop()
        link.close()
        list_will(link, self, False)
        link.host.release(self)
        # Break the cycles, so that the memory comes back now and the garbage collector has little to do.
        link.up.careful = link.up.careful_publish = link.down.careful = link.down.careful_publish = ignore
        link.pings.clear()
        if handshake:
            handshake.abandon()
        else:
            del self._outbound.subscriber
            del self._inbound
