"""An MQTT connection that the gateway makes itself: for dead letters and notifications, and on behalf of HTTP."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from secrets import token_hex
from typing import cast

from sluicegate.enforcement.records import Counters
from sluicegate.engine.login import RESERVED_ID_PREFIX
from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Publish, Suback, Subscribe, bare_ack
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.ports import Credentials
from sluicegate.resources.vocabulary import Protocol

ANSWER_SECONDS = 10.0
_KEEP_ALIVE = 30
_WIDEST_WINDOW = 1024
_CONNACK_ID = 0  # no packet has it, so the answer to CONNECT is awaited under it
_OLD_CONNACK_CODES = {4: Code.BAD_CREDENTIALS, 5: Code.NOT_AUTHORIZED}
_CLOSED = "the broker closed the connection"


class BrokerRefusal(BrokerError):
    """The broker answered, and said no. `code` is a reason code of MQTT 5."""

    def __init__(self, what: str, code: int) -> None:
        super().__init__(f"the broker refused {what} with code 0x{code:02x}")
        self.code = code


async def open_client(brokers: Dialer, login: Credentials) -> "MqttClient":
    """Log in under a fresh client ID, so that nobody's session is taken over. Raises BrokerError."""
    link = brokers.gate.revision.spec.broker.mqtt
    client = await brokers.connect(Protocol.MQTT, lambda: MqttClient(link is not None and link.version == "5"))
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await client.log_in(RESERVED_ID_PREFIX + token_hex(6), login)
    except BaseException as error:
        client.close()
        if isinstance(error, TimeoutError):
            raise BrokerError(f"the broker did not answer within {ANSWER_SECONDS:.0f} s") from None
        raise
    return client


class MqttClient(asyncio.Protocol):
    """Its session ends with the connection. Coroutines raise BrokerError, and leave time limits to their callers."""

    _transport: asyncio.Transport
    _window: asyncio.Semaphore

    def __init__(self, v5: bool) -> None:
        self.v5 = v5
        self.terms = NO_PROPERTIES  # of the broker's CONNACK
        self.on_message: Callable[[Publish], None] = ignore  # it is acknowledged on return
        self.on_close: Callable[[], None] = ignore
        self._relay = Relay([], {}, {}, Counters(), self._take)  # only its framing is of use here
        self._awaited: dict[int, asyncio.Future[int]] = {}  # each for a reason code
        self._pings: deque[asyncio.Future[None] | None] = deque()
        self._ids = (number % 0xFFFF + 1 for number in count())
        self._unsent: list[bytes] = []
        self._pinger: asyncio.TimerHandle | None = None
        self._heard = self._logged_in = self._held = self._paused = False

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def log_in(self, client_id: str, login: Credentials) -> None:
        wishes = NO_PROPERTIES.replace({Property.RECEIVE_MAXIMUM: codec.WIDEST_WINDOW})
        name = "" if login.name is None and login.password is not None and not self.v5 else login.name
        connect = Connect(5 if self.v5 else 4, client_id, True, _KEEP_ALIVE, wishes, None, name, login.password)
        if code := await self._exchange(_CONNACK_ID, connect.encode()):
            raise BrokerRefusal("the login", _OLD_CONNACK_CODES.get(code, code))
        self._logged_in = True
        self._window = asyncio.Semaphore(min(self.terms.number(Property.RECEIVE_MAXIMUM, 20), _WIDEST_WINDOW))
        interval = (self.terms.number(Property.SERVER_KEEP_ALIVE, 0) or _KEEP_ALIVE) / 2
        self._pinger = asyncio.get_running_loop().call_later(interval, self._keep_alive, interval)

    async def publish(self, publish: Publish) -> None:
        """Return once the broker has the message, at the highest QoS up to its own that the broker takes."""
        if publish.qos > (highest := self.terms.number(Property.MAXIMUM_QOS, 2)):
            publish.lower_qos(highest)
        async with self._window:
            publish.id = self._free_id()
            packet = publish.encode(self.v5)
            if len(packet) > self.terms.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET):
                raise BrokerRefusal("a message of this size", Code.PACKET_TOO_LARGE)
            if not publish.qos:
                self._write(packet)
                await self.round_trip()
                return
            code = await self._exchange(publish.id, packet)
            if publish.qos == 2 and code < Code.UNSPECIFIED:
                await self._exchange(publish.id, bare_ack(codec.PUBREL, publish.id))
        if code >= Code.UNSPECIFIED:
            raise BrokerRefusal("it", code)

    def subscribe(self, topic_filter: str, identifier: int = 0) -> asyncio.Future[int]:
        """Subscribe at QoS 1. The future gives the broker's code, and need not be awaited."""
        tagged = identifier and self.terms.number(Property.SUBSCRIPTION_IDS_AVAILABLE, 1)
        properties = NO_PROPERTIES.replace({Property.SUBSCRIPTION_ID: identifier if tagged else None})
        request = Subscribe(codec.SUBSCRIBE, self._free_id(), [(topic_filter, 1)], properties)
        return self._exchange(request.id, request.encode(self.v5))

    def unsubscribe(self, topic_filters: Sequence[str]) -> asyncio.Future[int]:
        request = Subscribe(codec.UNSUBSCRIBE, self._free_id(), [(text, 0) for text in topic_filters])
        return self._exchange(request.id, request.encode(self.v5))

    async def round_trip(self) -> None:
        """Return once the broker has read all that was sent so far."""
        self._write(codec.frame(codec.PINGREQ))
        self._pings.append(answer := asyncio.get_running_loop().create_future())
        await answer

    def hold(self, held: bool) -> None:
        """Stop reading, which pushes back on the broker, or go on."""
        self._held = held
        self._pace()

    def close(self) -> None:
        if self.is_open and self._logged_in and not self._transport.get_write_buffer_size():
            self._transport.write(codec.frame(codec.DISCONNECT))
            self._transport.close()
        elif self.is_open:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard = True
        was_resting = self._relay.tired
        try:
            self._relay.feed(data)
        except ProtocolError:
            self._transport.abort()
        if self._relay.tired and not was_resting:
            asyncio.get_running_loop().call_soon(self._wake)
        self._pace()

    def connection_lost(self, error: Exception | None) -> None:
        if self._pinger:
            self._pinger.cancel()
        for answer in (*self._awaited.values(), *self._pings):
            if answer and not answer.done():
                answer.set_exception(BrokerError(_CLOSED))
                answer.exception()  # or asyncio would log those that nobody waits for
        self.on_close()
        # Break the cycles, so that none waits for the garbage collector.
        self.on_message = self.on_close = self._relay.careful = self._relay.careful_publish = ignore
        self._awaited.clear()
        self._pings.clear()

    def _wake(self) -> None:
        self._relay.tired = False
        if self.is_open:
            self.data_received(b"")

    def _pace(self) -> None:
        paused = self._held or self._relay.tired
        if paused != self._paused and self.is_open:
            self._paused = paused
            self._transport.pause_reading() if paused else self._transport.resume_reading()

    def _free_id(self) -> int:
        return next(number for number in self._ids if number not in self._awaited)

    def _write(self, packet: bytes) -> None:
        if not self.is_open:
            raise BrokerError(_CLOSED)
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(packet)

    def _flush(self) -> None:
        """One write for all the requests of a turn of the loop: the system call is what costs."""
        data, self._unsent = b"".join(self._unsent), []
        if data and self.is_open:
            self._transport.write(data)

    def _exchange(self, packet_id: int, packet: bytes) -> asyncio.Future[int]:
        self._write(packet)
        answer = self._awaited[packet_id] = asyncio.get_running_loop().create_future()
        return answer

    def _take(self, packet: bytes) -> None:
        first = packet[0]
        if not self._logged_in and first != codec.CONNACK and _CONNACK_ID in self._awaited:
            raise ProtocolError("the answer to CONNECT is not CONNACK")
        if first & 0xF0 == codec.PUBLISH:
            publish = Publish.parse(packet, self.v5)
            self.on_message(publish)
            if publish.qos and self.is_open:
                self._write(bare_ack(codec.PUBACK, publish.id))
        elif first == codec.CONNACK:
            connack = Connack.parse(packet)
            self.terms = connack.properties
            self._answer(_CONNACK_ID, connack.code)
        elif first in (codec.PUBACK, codec.PUBREC, codec.PUBCOMP):
            ack = Ack.parse(packet, self.v5)
            self._answer(ack.id, ack.code)
        elif first in (codec.SUBACK, codec.UNSUBACK):
            suback = Suback.parse(packet, self.v5)
            self._answer(suback.id, max(suback.codes, default=0))
        elif first == codec.PINGRESP and self._pings and (ping := self._pings.popleft()) and not ping.done():
            ping.set_result(None)

    def _answer(self, packet_id: int, code: int) -> None:
        awaited = self._awaited.pop(packet_id, None)
        if awaited and not awaited.done():
            awaited.set_result(code)

    def _keep_alive(self, interval: float) -> None:
        if not (self._heard or self._held):  # the last ping went unanswered
            self._transport.abort()
        elif self.is_open:
            self._heard = self._held
            self._pings.append(None)
            self._write(codec.frame(codec.PINGREQ))
            self._pinger = asyncio.get_running_loop().call_later(interval, self._keep_alive, interval)
