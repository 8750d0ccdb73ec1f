"""An AMQP connection that the gateway makes itself, to the virtual host `/`."""

import asyncio

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Cause, denied, failed
from sluicegate.engine.login import Credentials
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, LoginRefused, NotSent
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.amqp.codec import (
    LARGEST_FRAME_MAX,
    PROTOCOL_HEADER,
    Command,
    Reader,
    close_frame,
    content_frames,
    encode_properties,
    method_frame,
)
from sluicegate.protocols.amqp.fields import sized
from sluicegate.protocols.amqp.handshake import start_ok
from sluicegate.protocols.amqp.methods import DURABLE, MANDATORY, Code, Method
from sluicegate.protocols.amqp.operations import address_of, properties_of
from sluicegate.protocols.broker_client import BrokerClient, BrokerConnection
from sluicegate.protocols.errors import ProtocolError
from sluicegate.resources.vocabulary import Protocol, Space

_MOST_CHANNELS = 32  # and so messages in flight


class AmqpClient(BrokerConnection[Command], BrokerClient):
    """Each channel carries one message at a time, so that an error or a return is known to be that message's."""

    GOODBYE = close_frame(0, Code.REPLY_SUCCESS, "closed")

    def __init__(self) -> None:
        super().__init__()
        self._reader, self._frame_max = Reader(LARGEST_FRAME_MAX), LARGEST_FRAME_MAX
        self._free: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        self._opened: set[int] = set()
        self._returned: set[int] = set()

    @classmethod
    async def connect(cls, dialer: Dialer, login: Credentials) -> "AmqpClient":
        try:
            hello = start_ok(login, {b"product": sized(b"S", b"Sluicegate")})
        except ProtocolError as error:
            raise LoginRefused(error.reason) from error
        client = await dialer.connect(Protocol.AMQP, cls)
        try:
            await client._log_in(hello)
        except BaseException:
            client.close()
            raise
        return client

    async def publish(self, destination: Destination, envelope: Envelope, expiry: int = 0) -> None:
        exchange, key = address_of(destination)
        properties = encode_properties(properties_of(envelope, expiry))
        if len(key) > 255 or len(properties) + 20 > self._frame_max:
            raise NotSent(failed("the name or the properties are longer than the broker takes", Cause.MALFORMED))
        number, flags = await self._free.get(), MANDATORY if destination.space is Space.QUEUE else 0
        message = method_frame(number, Method.BASIC_PUBLISH, 0, exchange, key, flags)
        message += content_frames(number, properties, envelope.content, self._frame_max)
        try:
            if number not in self._opened:
                await self._call(number, method_frame(number, Method.CHANNEL_OPEN, b""))
                await self._call(number, method_frame(number, Method.CONFIRM_SELECT, 0))
                self._opened.add(number)
            if not await self._is_routed(number, message):
                await self._call(number, method_frame(number, Method.QUEUE_DECLARE, 0, key, DURABLE, b""))
                if not await self._is_routed(number, message):
                    raise BrokerError("the queue was deleted as soon as it was declared")
        except asyncio.CancelledError:
            self.close()  # or the late answer would be taken for the next message's
            raise
        finally:
            self._free.put_nowait(number)

    async def _log_in(self, hello: bytes) -> None:
        await self.ask(0, PROTOCOL_HEADER)
        answer = await self.ask(0, hello)
        if answer.method is Method.CONNECTION_TUNE:
            channels = min(answer.values[0] or _MOST_CHANNELS, _MOST_CHANNELS)
            self._frame_max = min(answer.values[1] or LARGEST_FRAME_MAX, LARGEST_FRAME_MAX)
            for number in range(channels, 0, -1):
                self._free.put_nowait(number)
            tune_ok = method_frame(0, Method.CONNECTION_TUNE_OK, channels, self._frame_max, 0)
            answer = await self.ask(0, tune_ok + method_frame(0, Method.CONNECTION_OPEN, b"/", b"", 0))
        if answer.method is not Method.CONNECTION_OPEN_OK:
            raise LoginRefused("the broker refused the login")

    async def _is_routed(self, number: int, message: bytes) -> bool:
        self._returned.discard(number)
        if (await self._call(number, message)).method is not Method.BASIC_ACK:
            raise BrokerRefusal(failed("the broker refused it: the queue is full or unavailable", Cause.UNAVAILABLE))
        return number not in self._returned

    async def _call(self, number: int, request: bytes) -> Command:
        answer = await self.ask(number, request)
        if answer.method is Method.CHANNEL_CLOSE:
            self._opened.discard(number)
            self._write(method_frame(number, Method.CHANNEL_CLOSE_OK))
            code, reason = answer.values[0], f"the broker refused it: {answer.values[1].decode(errors='replace')}"
            cause = Cause.TOO_LARGE if "is larger than" in reason else Cause.UNAVAILABLE
            raise BrokerRefusal(denied(reason) if code == Code.ACCESS_REFUSED else failed(reason, cause))
        return answer

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        try:
            while command := self._reader.command():
                if command.method is Method.BASIC_RETURN:
                    self._returned.add(command.number)
                else:
                    self._answer(command.number, command)
                if command.method is Method.CONNECTION_CLOSE:
                    raise ProtocolError(f"it closed the connection with the code {command.values[0]}")
        except ProtocolError as error:
            self._fail(BrokerError(f"the broker link failed: {error.reason}"))
