"""Opening connections to the broker, wherever the revision in force says that it is."""

import asyncio
import os
from collections.abc import Callable
from typing import Generic, TypeVar

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import Secrets
from sluicegate.enforcement.principal import Gate
from sluicegate.net.tls import TlsLayer
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Credentials, SecretError
from sluicegate.resources.broker import BrokerLink, BrokerTLS
from sluicegate.resources.vocabulary import Protocol

_Receiver = TypeVar("_Receiver", bound=asyncio.Protocol)


class BrokerError(Exception):
    """The broker cannot be reached, or did not do what was asked. The text says why."""


class Dialer:
    def __init__(self, gate: Gate, secrets: Secrets, keyring: Keyring) -> None:
        self.gate, self._secrets, self._keyring = gate, secrets, keyring

    def own_login(self) -> Credentials:
        """Raises SecretError."""
        return self._secrets.credentials(self.gate.revision.spec.broker.credentials_secret_name)

    async def connect(self, protocol: str, receiver: Callable[[], _Receiver]) -> _Receiver:
        broker = self.gate.revision.spec.broker
        link = broker.mqtt if protocol == Protocol.MQTT else broker.stomp
        if link is None:
            raise BrokerError(f"the endpoint has no {protocol} broker")
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                if link.tls:
                    return await self._connect_securely(link, link.tls, receiver)
                _, connected = await asyncio.get_running_loop().create_connection(receiver, link.host, link.port)
        except (OSError, ValueError, SecretError) as error:
            raise BrokerError(f"{link.host}:{link.port}: {describe(error)}") from error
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


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error)
