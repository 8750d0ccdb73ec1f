"""Unsubscribing a session whose client is away. MQTT has one way to do that: to log in as the session."""

import asyncio
from collections.abc import Sequence
from typing import cast

from sluicegate.enforcement.records import Counters
from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Suback, Subscribe
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.mqtt.relay import Relay
from sluicegate.protocols.ports import SecretError
from sluicegate.resources.vocabulary import Protocol

VISIT_SECONDS = 5.0


async def unsubscribe_absent(brokers: Dialer, client_id: str, expiry: int, filters: Sequence[str]) -> bool:
    """Leave the session `expiry` seconds to live. False if the broker has no such session. Raises BrokerError."""
    try:
        async with asyncio.timeout(VISIT_SECONDS):
            if await _visit(brokers, client_id, expiry, filters):
                return True
            await _visit(brokers, client_id, 0, ())  # asking has made a session, which a clean start removes
            return False
    except TimeoutError:
        raise BrokerError(f"the broker did not answer within {VISIT_SECONDS:.0f} s") from None
    except (SecretError, ProtocolError) as error:
        raise BrokerError(str(error)) from error


async def _visit(brokers: Dialer, client_id: str, expiry: int, filters: Sequence[str]) -> bool:
    login, link = brokers.own_login(), brokers.gate.revision.spec.broker.mqtt
    v5 = link is not None and link.version == "5"
    # Nothing is acknowledged, so the broker keeps what it sends; the narrow window keeps that to one message.
    terms = NO_PROPERTIES.replace({Property.SESSION_EXPIRY: expiry, Property.RECEIVE_MAXIMUM: 1})
    connect = Connect(5 if v5 else 4, client_id, not expiry, 30, terms, None, login.name, login.password)
    visitor = await brokers.connect(Protocol.MQTT, _Visitor)
    try:
        connack = Connack.parse(await visitor.ask(connect.encode()))
        if connack.code:
            raise BrokerError(f"the broker refused the gateway's own login with code 0x{connack.code:02x}")
        code = 0
        if connack.session_present:
            request = Subscribe(codec.UNSUBSCRIBE, 1, [(name, 0) for name in filters])
            code = max(Suback.parse(await visitor.ask(request.encode(v5)), v5).codes, default=0)
        await visitor.part(Ack(codec.DISCONNECT).encode(v5))
    finally:
        visitor.transport.abort()
    if code >= Code.UNSPECIFIED:
        raise BrokerError(f"the broker refused to unsubscribe with code 0x{code:02x}")
    return connack.session_present


class _Visitor(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self._answers: asyncio.Queue[bytes] = asyncio.Queue()  # an empty one means that the connection has ended
        self._relay = Relay([], {}, {}, Counters(), self._take)

    async def ask(self, packet: bytes) -> bytes:
        if not self.transport.is_closing():
            self.transport.write(packet)
        if answer := await self._answers.get():
            return answer
        raise BrokerError("the broker closed the connection")

    async def part(self, packet: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(packet)
            await self._answers.get()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._relay.feed(data)
            while self._relay.tired:
                self._relay.tired = False
                self._relay.feed(b"")
        except ProtocolError:
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._answers.put_nowait(b"")

    def _take(self, packet: bytes) -> None:
        if packet[0] in (codec.CONNACK, codec.UNSUBACK):
            self._answers.put_nowait(packet)
        elif packet[0] == codec.DISCONNECT:
            self.transport.abort()
