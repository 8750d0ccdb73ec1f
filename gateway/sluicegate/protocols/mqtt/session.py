"""One MQTT connection on the session loop: dispatching packets, following reloads, and closing."""

from sluicegate.enforcement.memory import UNCOUNTED_BYTES, Holding
from sluicegate.enforcement.subscribing import is_bounded
from sluicegate.engine.login import Peer
from sluicegate.net.sessions import Description, Transport
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.protocols.context import Host, ignore
from sluicegate.protocols.errors import Closed, Hangup
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.handshake import Agreement, Handshake
from sluicegate.protocols.mqtt.inbound import Inbound
from sluicegate.protocols.mqtt.keep_alive import KeepAlive
from sluicegate.protocols.mqtt.operations import code_of
from sluicegate.protocols.mqtt.orphans import Orphans
from sluicegate.protocols.mqtt.outbound import Outbound
from sluicegate.protocols.mqtt.packets import Ack
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.mqtt.subscriber import Subscriber
from sluicegate.protocols.mqtt.wills import Wills
from sluicegate.protocols.session import BURST_BYTES, CLIENT_LEFT, MOST_HELD_BYTES, SessionLoop

PINGRESP = codec.frame(codec.PINGRESP)
_CLOSING_SECONDS = 2.0  # for the broker to close after the client's DISCONNECT
_MOST_CLIENT_PINGS = 64
_SESSION_TAKEN_OVER = 0x8E
_TAKEN_OVER = "another connection with its ID took the session over"

_ACKS = (codec.PUBACK, codec.PUBREC, codec.PUBCOMP)
_IN_TURN = (codec.SUBSCRIBE, codec.UNSUBSCRIBE, codec.PINGREQ, codec.DISCONNECT, codec.AUTH)


class MqttSession(SessionLoop[Context, Handshake]):
    # From the end of the handshake on:
    _inbound: Inbound
    _outbound: Outbound
    _subscriber: Subscriber

    def __init__(self, host: Host, withdrawn_wills: WithdrawnWills, peer: Peer, client: Transport) -> None:
        context = Context(host, self, self._run, client, peer)
        self._wills = Wills(context, withdrawn_wills)
        super().__init__(context, Handshake(context, self._wills, self._establish))
        self._is_backlog_stale = False  # it was judged by an earlier revision
        self._left = False  # the broker has had a DISCONNECT, or is gone
        context.up.slow_path = context.up.slow_publish = self._client_packet
        context.down.slow_path = context.down.slow_publish = self._broker_packet

    # What the server calls

    def client_congested(self, congested: bool) -> None:
        self._context.down.room = 0
        super().client_congested(congested)

    def end_shared_subscription(self, name: str) -> None:
        if self._handshake is None:
            self._run(self._subscriber.end_share, name)

    def is_settled(self) -> bool:
        context = self._context
        if self._closed or self._handshake:
            return self._closed or not context.level
        under_way = context.up.unscanned or context.publishing.is_open or context.delivering.is_open
        return self._inbound.is_idle and not (under_way or self._outbound.awaits_verdict)

    def shut_down(self) -> None:
        if not self._client_gone:  # the will of one that has vanished is no false alarm
            self._wills.review_at_shutdown()
        super().shut_down()

    def describe(self) -> Description | None:
        if self._handshake:
            return None
        rules = {each.key: each.rules.texts for each in self._subscriber.table}
        return self._description(rules, self._outbound.backlog)

    # What the loop calls

    def _read_client(self, data: bytes) -> None:
        relay = self._context.up
        relay.feed(data)
        if relay.unscanned is not None:
            self._note_rest(relay)

    def _read_broker(self, data: bytes) -> None:
        relay = self._context.down
        try:
            relay.feed(data)
        except ProtocolError as error:
            raise self._broker_broke_protocol(error) from None
        if relay.unscanned is not None:
            self._note_rest(relay)

    def _note_rest(self, relay: Relay) -> None:
        self._context.unsettled |= relay.needed > UNCOUNTED_BYTES
        if relay.yielded:
            self._yield()

    def _defer(self) -> None:
        self._context.up.yielded = self._context.down.yielded = True
        super()._defer()

    def _resume(self) -> None:
        self._yielding = False
        if self._handshake or self._catch_up():
            self._context.up.yielded = self._context.down.yielded = False
            super()._resume()

    def _catch_up(self) -> bool:
        """Take a turn at changing the subscriptions. Nothing else may be judged until this returns True."""
        if self._subscriber.pump():
            self._yield()
            self._defer()
            return False
        if self._is_backlog_stale:
            self._is_backlog_stale = False
            self._outbound.revise()
        return True

    def _advance(self) -> bool:
        if self._context.up.yielded or self._context.down.yielded:
            self._yield()
        if self._handshake or not self._catch_up():
            return False
        if self._inbound.pump():
            self._yield()
        if self._subscriber.has_steps:  # one of those packets has begun a change
            self._defer()
        if not self._yielding and self._outbound.judge_waiting():
            self._yield()
        while self._outbound.pump(BURST_BYTES):
            self._flush()
        return self._inbound.is_idle and self._outbound.is_idle

    def _backed_up(self) -> tuple[bool, bool]:
        established, up, down = (
            self._handshake is None,
            _is_backed_up(self._context.up),
            _is_backed_up(self._context.down),
        )
        return up or (established and self._inbound.is_full), down or (established and self._outbound.is_full)

    def _holding(self) -> tuple[Holding, Holding]:
        waiting = (0, 0) if self._handshake else (self._inbound.waiting_bytes, self._outbound.waiting_bytes)
        return self._context.up.holding(waiting[0]), self._context.down.holding(waiting[1])

    def _settle(self) -> None:
        super()._settle()
        context = self._context
        if context.broker.paused and not context.down.yielded and None in context.pings:
            # The broker's answers are stuck behind what is not being read.
            context.to_client.append(PINGRESP * context.pings.count(None))
            context.pings = [answered or ignore for answered in context.pings]
            self._flush()

    def _has_heard_all(self) -> bool:
        # A client may have sent more behind its CONNECT, or have a will to judge.
        return not self._context.level if self._handshake else self._inbound.is_idle

    def _revise(self) -> None:
        try:
            self._context.admit(durable=self._context.session_expiry > 0)
        except Hangup:
            self._wills.review_at_end()
            raise
        self._wills.review()
        self._inbound.revise()
        self._subscriber.revise()
        self._is_backlog_stale = True
        self._outbound.forget_routes()
        self._catch_up()

    def _drain_broker(self) -> None:
        self._left = True
        if self._handshake is None:
            if self._catch_up():
                while self._context.down.yielded:
                    self._context.down.yielded = False
                    self._read_broker(b"")
                self._outbound.pump(codec.LARGEST_PACKET)
            raise Closed  # the client sees what it would have seen of the broker itself

    def _give_up(self) -> None:
        # An MQTT 3 client's DISCONNECT may still wait behind messages that its rate limit holds back.
        self._wills.withdrawn |= self._context.up.held and not self._context.client_v5
        raise Closed

    def _say_goodbye(self, hangup: Hangup) -> None:
        context, handshake = self._context, self._handshake
        if not self._left and (handshake is None or handshake.broker_accepted):
            self._wills.disconnect(None)
        if handshake:
            handshake.refuse(hangup)
        else:
            if context.client_v5 and not isinstance(hangup, Closed):
                code, reason = hangup.code or code_of(hangup.refusal), context.reason(hangup.reason, always=True)
                context.to_client.append(context.for_client(Ack(codec.DISCONNECT, 0, code, reason)))
            self._subscriber.leave(has_orphans=bool(self._outbound.orphans and self._outbound.orphans.seen))
            self._outbound.abandon()
            del self._inbound
        self._wills.set_listed(False)
        context.up.slow_path = context.up.slow_publish = context.down.slow_path = context.down.slow_publish = ignore
        context.pings.clear()

    # The slow path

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
        elif first == codec.PINGREQ and self._inbound.is_held_up:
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
            goodbye = Ack.parse(packet, True)
            if context.client_v5:
                context.to_client.append(context.for_client(goodbye))
            usual = f"the broker disconnected it with the code 0x{goodbye.code:02x}"
            self._left, self._parting = True, _TAKEN_OVER if goodbye.code == _SESSION_TAKEN_OVER else usual
            raise Closed
        else:
            raise ProtocolError(f"a broker may not send a packet that begins with 0x{first:02x}")

    def _control(self, packet: bytes) -> None:
        context = self._context
        if packet[0] == codec.DISCONNECT:
            self._wills.disconnect(Ack.parse(packet, context.client_v5))
            self._left, self._parting = True, CLIENT_LEFT
            context.set_timer("closing", _CLOSING_SECONDS, self._give_up)
        elif packet[0] == codec.AUTH and context.client_v5:
            context.to_broker.append(packet)
        elif packet != codec.frame(codec.PINGREQ):
            raise ProtocolError("a packet is not a PINGREQ, or not one of this version of MQTT")
        elif len(context.pings) >= _MOST_CLIENT_PINGS:
            context.to_client.append(PINGRESP)
        else:
            context.ping(None)

    def _establish(self, terms: Agreement) -> None:
        context = self._context
        if context.up.unscanned is None and context.down.unscanned is None:
            self._flush()  # the client need not wait for the rest to get its CONNACK
        orphans = Orphans(context, terms.subscriptions is not None) if terms.session_present else None
        self._outbound = Outbound(context, orphans)
        self._subscriber = self._outbound.subscriber = Subscriber(context, terms, self._outbound.subscriptions_changed)
        self._inbound = Inbound(context, terms.offer, self._subscriber, self._control)
        self._logged_in()
        context.up.reads_v5 = context.down.writes_v5 = context.client_v5
        context.up.writes_v5 = context.down.reads_v5 = context.broker_v5
        context.up.ack_size = 3 if context.client_v5 else 2
        self._inbound.revise()
        periods = terms.broker_keep_alive if context.client_v5 else terms.asked.keep_alive, terms.broker_keep_alive
        if any(periods):
            KeepAlive(context, self._wills, *periods)
        if terms.subscriptions is not None:
            self._subscriber.resume(terms.subscriptions)
        if terms.session_present and is_bounded(context.principal):
            self._outbound.gather_backlog()
        context.up.slow_publish, context.down.slow_publish = self._inbound.submit, self._outbound.deliver
        context.up.release()
        context.down.release()


def _is_backed_up(relay: Relay) -> bool:
    return relay.unscanned is not None and (relay.yielded or (relay.held and len(relay.unscanned) > MOST_HELD_BYTES))
