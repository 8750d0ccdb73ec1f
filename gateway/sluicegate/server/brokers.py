"""Opening connections to the broker, wherever the revision in force says that it is."""

import asyncio
import os
from collections.abc import Callable
from typing import TypeVar

from sluicegate.guard.guard import Gate
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Credentials
from sluicegate.resources.vocabulary import Protocol
from sluicegate.server.secrets import Secrets

_Receiver = TypeVar("_Receiver", bound=asyncio.Protocol)


class BrokerError(Exception):
    """The broker cannot be reached, or did not do what was asked. The text says why."""


class Brokers:
    def __init__(self, gate: Gate, secrets: Secrets) -> None:
        self.gate, self._secrets = gate, secrets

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
                _, connected = await asyncio.get_running_loop().create_connection(receiver, link.host, link.port)
        except (OSError, UnicodeError) as error:
            raise BrokerError(f"{link.host}:{link.port}: {describe(error)}") from error
        return connected


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return str(error)
