"""An MQTT connection that the gateway makes itself."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from itertools import count
from secrets import token_hex

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.enforcement.histories import Counters
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.publishing import TOO_LARGE
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.engine.login import RESERVED_ID_PREFIX, Credentials
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, LoginRefused, NotSent
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.broker_client import BrokerConnection, Received, TopicClient
from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt import codec, operations
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Publish, Suback, Subscribe, bare_ack, topic_name
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.resources.vocabulary import Protocol

_KEEP_ALIVE = 30
_WIDEST_WINDOW = 1024
_CONNACK_ID = 0  # no packet has it, so the answer to CONNECT is awaited under it
_BAD_LOGINS = (4, 5, Code.BAD_CREDENTIALS, Code.NOT_AUTHORIZED, Code.BANNED)  # the first two are MQTT 3's


async def connect(dialer: Dialer, login: Credentials, client_id: str = "", expiry: int = 0) -> "MqttClient":
    """Log in, by default under a fresh client ID. With an `expiry`, the session of that ID is resumed."""
    link = dialer.enforcer.revision.spec.broker.mqtt
    client = await dialer.connect(
        Protocol.MQTT, lambda: MqttClient(dialer.enforcer, link is not None and link.version == "5")
    )
    try:
        await client.log_in(client_id or RESERVED_ID_PREFIX + token_hex(6), login, expiry)
    except BaseException:
        client.close()
        raise
    return client


async def unsubscribe_offline(
    dialer: Dialer, login: Credentials, client_id: str, expiry: int, filters: Sequence[str]
) -> bool:
    """MQTT has one way to do that, which is to log in as the session. False if the broker has no such session."""
    with closing(await connect(dialer, login, client_id, expiry)) as client:
        if client.session_present and (refusal := client.refusal("to unsubscribe", await client.unsubscribe(filters))):
            raise BrokerRefusal(refusal)
    if not client.session_present:
        (await connect(dialer, login, client_id)).close()  # asking has made a session, which a clean start removes
    return client.session_present


class MqttClient(BrokerConnection[int], TopicClient):
    """The answer to each request is its reason code."""

    GOODBYE = codec.frame(codec.DISCONNECT)
    _window: asyncio.Semaphore

    def __init__(self, enforcer: Enforcer, v5: bool) -> None:
        super().__init__()
        self._enforcer, self._queued = enforcer, 0
        self.session_present = self._heard = self._held = self._paused = self._is_resumed = False
        self._v5, self._terms = v5, NO_PROPERTIES  # of the broker's CONNACK
        self._relay = Relay([], {}, {}, Counters(), Counters())  # only its framing is of use here
        self._relay.slow_path = self._relay.slow_publish = self._take
        self._ids = (number % 0xFFFF + 1 for number in count())
        self._pings, self._pongs = count(-1, -1), count(-1, -1)  # name those requests, which are answered in order

    async def log_in(self, client_id: str, login: Credentials, expiry: int) -> None:
        # A resumed session's messages are its client's, so none is acknowledged, and the window keeps them to one.
        self._is_resumed, window = bool(expiry), 1 if expiry else codec.WIDEST_WINDOW
        wishes = NO_PROPERTIES.replace({Property.SESSION_EXPIRY: expiry or None, Property.RECEIVE_MAXIMUM: window})
        name = "" if login.name is None and login.password is not None and not self._v5 else login.name
        request = Connect(5 if self._v5 else 4, client_id, not expiry, _KEEP_ALIVE, wishes, None, name, login.password)
        if code := await self.ask(_CONNACK_ID, request.encode()):
            raise (LoginRefused if code in _BAD_LOGINS else BrokerError)(
                operations.broker_refusal("the login", code).reason
            )
        self._window = asyncio.Semaphore(min(self._terms.number(Property.RECEIVE_MAXIMUM, 20), _WIDEST_WINDOW))
        interval = (self._terms.number(Property.SERVER_KEEP_ALIVE, 0) or _KEEP_ALIVE) / 2
        self._timer = asyncio.get_running_loop().call_later(interval, self._keep_alive, interval)

    async def publish(self, destination: Destination, envelope: Envelope, expiry: int = 0) -> None:
        """At the highest QoS, up to the message's own, that the broker takes."""
        try:
            publish = operations.publish_of(destination.name, envelope, expiry)
        except ProtocolError as error:
            raise NotSent(failed(error.reason, Cause.MALFORMED)) from None
        if objection := self._enforcer.revision.dialect.objection(destination.name):  # the login may have shown it
            raise NotSent(denied(objection))
        if publish.retain and not self._terms.number(Property.RETAIN_AVAILABLE, 1):
            raise NotSent(failed("the broker keeps no retained messages", Cause.UNSUPPORTED))
        if publish.qos > (highest := self._terms.number(Property.MAXIMUM_QOS, 2)):
            publish.lower_qos(highest)
        async with self._window:
            publish.id = self._free_id()
            packet = publish.encode(self._v5)
            if len(packet) > self._terms.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET):
                raise NotSent(TOO_LARGE)
            if not publish.qos:
                self._write(packet)
                await self.round_trip()
            elif refusal := self.refusal("it", await self.ask(publish.id, packet)):
                raise BrokerRefusal(refusal)
            elif publish.qos == 2:
                await self.ask(publish.id, bare_ack(codec.PUBREL, publish.id))

    def subscribe(self, topic_filter: str, identifier: int = 0) -> asyncio.Future[int]:
        tagged = identifier and self._terms.number(Property.SUBSCRIPTION_IDS_AVAILABLE, 1)
        properties = NO_PROPERTIES.replace({Property.SUBSCRIPTION_ID: identifier if tagged else None})
        request = Subscribe(codec.SUBSCRIBE, self._free_id(), [(topic_filter, 1)], properties)
        return self.ask(request.id, request.encode(self._v5))

    def unsubscribe(self, topic_filters: Sequence[str]) -> asyncio.Future[int]:
        request = Subscribe(codec.UNSUBSCRIBE, self._free_id(), [(text, 0) for text in topic_filters])
        return self.ask(request.id, request.encode(self._v5))

    def refusal(self, what: str, answer: int) -> Refusal | None:
        return operations.broker_refusal(what, answer) if answer >= Code.UNSPECIFIED else None

    def round_trip(self) -> asyncio.Future[int]:
        return self.ask(next(self._pings), codec.frame(codec.PINGREQ))

    def hold(self, held: bool, queued: int) -> None:
        self._held, self._queued = held, queued
        self.revise()

    def evict(self) -> None:
        self._transport.abort()

    def revise(self) -> None:
        if not self.is_open:
            return
        has_room = self._enforcer.memory.update(self, self, True, self._relay.holding(self._queued))
        if (paused := self._held or self._relay.yielded or not has_room) != self._paused:
            self._paused = paused
            self._transport.pause_reading() if paused else self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._heard = True
        had_yielded = self._relay.yielded
        try:
            self._relay.feed(data)
        except ProtocolError:
            self._transport.abort()
        if self._relay.yielded and not had_yielded:
            asyncio.get_running_loop().call_soon(self._resume)
        self.revise()

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._enforcer.memory.release(self)
        self.on_close()
        # Break the cycles, so that none waits for the garbage collector.
        self.on_message = self.on_unreadable = self.on_close = self._relay.slow_path = self._relay.slow_publish = ignore

    def _resume(self) -> None:
        self._relay.yielded = False
        if self.is_open:
            self.data_received(b"")

    def _free_id(self) -> int:
        return next(number for number in self._ids if number not in self._awaited)

    def _take(self, packet: bytes) -> None:
        first = packet[0]
        if first != codec.CONNACK and _CONNACK_ID in self._awaited:
            raise ProtocolError("the answer to CONNECT is not CONNACK")
        if first & 0xF0 == codec.PUBLISH and not self._is_resumed:
            self._receive(packet)
        elif first == codec.CONNACK:
            connack = Connack.parse(packet)
            self._terms, self.session_present = connack.properties, connack.session_present
            if not connack.code:
                self._enforcer.observe_broker(connack.is_like_rabbitmqs)
            self._answer(_CONNACK_ID, connack.code)
        elif first in (codec.PUBACK, codec.PUBREC, codec.PUBCOMP):
            ack = Ack.parse(packet, self._v5)
            self._answer(ack.id, ack.code)
        elif first in (codec.SUBACK, codec.UNSUBACK):
            suback = Suback.parse(packet, self._v5)
            self._answer(suback.id, max(suback.codes, default=0))
        elif first == codec.PINGRESP:
            self._answer(next(self._pongs), Code.SUCCESS)

    def _receive(self, packet: bytes) -> None:
        try:
            publish = Publish.parse(packet, self._v5)
            topic = topic_name(publish.topic)
        except ProtocolError as error:
            if not operations.is_publishers_fault(error):
                raise
            publish = Publish.parse(packet, False)
            self.on_unreadable(publish.topic.decode(errors="replace"), error.refusal)
        else:
            envelope, lifetime = operations.envelope_of(publish), operations.seconds_to_live(publish.properties)
            self.on_message(Received(topic, envelope, len(packet), lifetime, publish.properties.identifiers))
        if publish.qos and self.is_open:
            self._write(bare_ack(codec.PUBACK, publish.id))

    def _keep_alive(self, interval: float) -> None:
        if not (self._heard or self._paused):  # the last ping went unanswered
            self._transport.abort()
        elif self.is_open:
            self._heard = self._paused
            self.round_trip()
            self._timer = asyncio.get_running_loop().call_later(interval, self._keep_alive, interval)
