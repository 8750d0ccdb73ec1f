"""The gateway's own MQTT connection, on which it publishes dead letters and notifications."""

import asyncio
from itertools import count
from secrets import token_hex
from typing import cast

from sluicegate.guard.ledger import Tally
from sluicegate.guard.login import RESERVED_ID_PREFIX
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Publish
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.ports import SecretError
from sluicegate.resources.vocabulary import Protocol
from sluicegate.server.brokers import BrokerError, Brokers

ANSWER_SECONDS = 10.0
_KEEP_ALIVE = 30
_CONNACK_ID = 0  # no packet has it, so the answer to CONNECT is awaited under it


class MqttPublisher:
    """Connects when there is first something to publish, and again whenever it finds the connection gone."""

    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._connection: asyncio.Task[_Connection] | None = None
        self._broker = brokers.gate.revision.spec.broker

    async def publish(
        self, topic: str, content: bytes, content_type: str | None, properties: tuple[tuple[str, str], ...] = ()
    ) -> None:
        """Return once the broker has accepted the message at QoS 1. Raises BrokerError."""
        try:
            block = NO_PROPERTIES.replace({Property.CONTENT_TYPE: content_type, Property.USER: list(properties)})
            async with asyncio.timeout(ANSWER_SECONDS):
                connection = await asyncio.shield(self._connected())
                await connection.publish(Publish(codec.PUBLISH | 2, topic.encode(), 0, block, content))
        except TimeoutError:
            self.close()
            raise BrokerError(f"the broker did not answer within {ANSWER_SECONDS:.0f} s") from None
        except (SecretError, ProtocolError) as error:
            raise BrokerError(str(error)) from error

    def close(self) -> None:
        if connection := self._current():
            connection.close()

    def _current(self) -> "_Connection | None":
        task = self._connection
        return task.result() if task and task.done() and not task.cancelled() and not task.exception() else None

    def _connected(self) -> "asyncio.Task[_Connection]":
        broker, current = self._brokers.gate.revision.spec.broker, self._current()
        if current and broker != self._broker:
            current.close()
        if self._connection is None or (self._connection.done() and not (current and current.is_open)):
            self._broker, self._connection = broker, asyncio.create_task(self._connect())
        return self._connection

    async def _connect(self) -> "_Connection":
        login, v5 = self._brokers.own_login(), self._broker.mqtt is not None and self._broker.mqtt.version == "5"
        connection = await self._brokers.connect(Protocol.MQTT, lambda: _Connection(v5))
        client_id = RESERVED_ID_PREFIX + token_hex(6)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await connection.log_in(
                    Connect(5 if v5 else 4, client_id, keep_alive=_KEEP_ALIVE, user=login.name, password=login.password)
                )
        except BaseException:
            connection.close()
            raise
        return connection


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _window: asyncio.Semaphore

    def __init__(self, v5: bool) -> None:
        self._v5 = v5
        self._relay = Relay([], {}, {}, Tally(), self._take)  # only its framing is of use here
        self._awaited: dict[int, asyncio.Future[bytes]] = {}
        self._ids = (number % 0xFFFF + 1 for number in count())
        self._largest: int = codec.LARGEST_PACKET
        self._pinger: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def log_in(self, connect: Connect) -> None:
        connack = Connack.parse(await self._exchange(_CONNACK_ID, connect.encode()))
        if connack.code:
            hint = "see broker.credentialsSecretName"
            raise BrokerError(f"the broker refused the gateway's own login with code 0x{connack.code:02x}; {hint}")
        terms = connack.properties
        self._window = asyncio.Semaphore(min(terms.number(Property.RECEIVE_MAXIMUM, 20), 1024))
        self._largest = terms.number(Property.MAXIMUM_PACKET_SIZE, self._largest)
        self._ping((terms.number(Property.SERVER_KEEP_ALIVE, 0) or _KEEP_ALIVE) / 2)

    async def publish(self, publish: Publish) -> None:
        async with self._window:
            publish.id = next(number for number in self._ids if number not in self._awaited)
            packet = publish.encode(self._v5)
            if len(packet) > self._largest:
                raise BrokerError("it is larger than the broker takes")
            code = Ack.parse(await self._exchange(publish.id, packet), self._v5).code
        if code >= Code.UNSPECIFIED:
            raise BrokerError(f"the broker refused it with code 0x{code:02x}")

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._relay.feed(data)
            while self._relay.tired:
                self._relay.tired = False
                self._relay.feed(b"")
        except ProtocolError:
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        if self._pinger:
            self._pinger.cancel()
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_exception(BrokerError("the broker closed the connection"))

    async def _exchange(self, packet_id: int, packet: bytes) -> bytes:
        if not self.is_open:
            raise BrokerError("the broker closed the connection")
        self._awaited[packet_id] = asyncio.get_running_loop().create_future()
        self._transport.write(packet)
        return await self._awaited[packet_id]

    def _take(self, packet: bytes) -> None:
        if packet[0] in (codec.CONNACK, codec.PUBACK):
            packet_id = _CONNACK_ID if packet[0] == codec.CONNACK else Ack.parse(packet, self._v5).id
            answer = self._awaited.pop(packet_id, None)
            if answer and not answer.done():
                answer.set_result(packet)

    def _ping(self, interval: float) -> None:
        if self.is_open:
            if self._pinger:
                self._transport.write(codec.frame(codec.PINGREQ))
            self._pinger = asyncio.get_running_loop().call_later(interval, self._ping, interval)
