"""Opening connections to the broker, wherever the revision in force says that it is."""

import asyncio
import os
from collections.abc import Callable
from typing import Generic, TypeVar

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.net import descriptors
from sluicegate.net.broker_errors import BrokerError
from sluicegate.net.sessions import HANDSHAKE_SECONDS, StreamSession
from sluicegate.net.tls import TlsLayer
from sluicegate.net.transports import BrokerTransport
from sluicegate.resources.broker import BrokerLink, BrokerTLS
from sluicegate.resources.vocabulary import Protocol

_Receiver = TypeVar("_Receiver", bound=asyncio.Protocol)


class Dialer:
    def __init__(self, enforcer: Enforcer, keyring: Keyring) -> None:
        self.enforcer, self._keyring = enforcer, keyring

    async def connect_session(self, protocol: Protocol, session: StreamSession) -> None:
        """Give a session its own connection, or tell it why there is none."""
        # The session has a deadline of its own, so this one only frees the socket. It costs less than a `timeout`.
        task = asyncio.current_task()
        assert task
        overdue = task.get_loop().call_later(HANDSHAKE_SECONDS, task.cancel)
        try:
            if descriptors.is_short():
                raise BrokerError(descriptors.SHORTAGE)
            await self._connect(protocol, lambda: BrokerTransport(session))
        except BrokerError as error:
            session.broker_closed(str(error))
        finally:
            overdue.cancel()

    async def connect(self, protocol: Protocol, receiver: Callable[[], _Receiver]) -> _Receiver:
        link = self._link(protocol)
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                return await self._connect(protocol, receiver)
        except TimeoutError as error:
            raise _failure(link, error) from error

    def _link(self, protocol: Protocol) -> BrokerLink:
        link = self.enforcer.revision.spec.broker.link(protocol)
        if link is None:
            raise BrokerError(f"the endpoint has no {protocol} broker")
        return link

    async def _connect(self, protocol: Protocol, receiver: Callable[[], _Receiver]) -> _Receiver:
        link = self._link(protocol)
        try:
            if link.tls:
                return await self._connect_securely(link, link.tls, receiver)
            _, connected = await asyncio.get_running_loop().create_connection(receiver, link.host, link.port)
        except (OSError, ValueError, SecretError) as error:
            raise _failure(link, error) from error
        return connected

    async def _connect_securely(self, link: BrokerLink, tls: BrokerTLS, receiver: Callable[[], _Receiver]) -> _Receiver:
        opening = _Opening(receiver)
        layer = TlsLayer(opening, self._keyring.for_broker(tls).value, tls.server_name or link.host)
        transport, _ = await asyncio.get_running_loop().create_connection(lambda: layer, link.host, link.port)
        try:
            outcome = await opening.outcome
        except asyncio.CancelledError:
            transport.abort()
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class _Opening(asyncio.Protocol, Generic[_Receiver]):
    """Stands in for the receiver until the broker has proved who it is."""

    def __init__(self, receiver: Callable[[], _Receiver]) -> None:
        self._receiver = receiver
        self.outcome: asyncio.Future[_Receiver | Exception] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if not self.outcome.done():
            receiver = self._receiver()
            self.outcome.set_result(receiver)
            transport.set_protocol(receiver)
            receiver.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(error or ConnectionError("it closed the connection during the TLS handshake"))


def _failure(link: BrokerLink, error: Exception) -> BrokerError:
    return BrokerError(f"{link.host}:{link.port}: {_describe(error)}")


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error)
