"""Logging callers in at the broker. A login is shared only among requests that come with the same credentials."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from sluicegate.enforcement.principal import CONNECT
from sluicegate.net import descriptors
from sluicegate.net.dialer import BrokerError, Dialer, describe
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.mqtt.broker_client import BrokerRefusal
from sluicegate.protocols.mqtt.codec import Code
from sluicegate.protocols.ports import Credentials
from sluicegate.protocols.stomp.broker_client import LoginRefused, StompClient
from sluicegate.resources import vocabulary
from sluicegate.resources.broker import Broker

REUSE_SECONDS = 30.0  # so a password that the broker no longer takes stops working within this time
MOST_KEPT = 1024  # past it the oldest is given up

_BAD_LOGINS = (Code.BAD_CREDENTIALS, Code.NOT_AUTHORIZED, Code.BANNED)


class BrokerClient(Protocol):
    @property
    def is_open(self) -> bool: ...

    def close(self) -> None: ...


class StompLogin(StompClient):
    is_open = True  # it connects again by itself

    @classmethod
    async def open(cls, brokers: Dialer, login: Credentials) -> "StompLogin":
        client = cls(brokers, login)
        await client.log_in()
        return client


Client = TypeVar("Client", bound=BrokerClient)


@dataclass(slots=True, eq=False)
class Lease(Generic[Client]):
    """One shared connection. As a context manager it keeps the connection open while a request uses it."""

    opening: asyncio.Task[Client]
    broker: Broker
    users: int = 0
    expiry: asyncio.TimerHandle | None = None  # None once no new request may use it

    @property
    def is_usable(self) -> bool:
        return not self.opening.done() or (self._has_opened() and self.opening.result().is_open)

    def __enter__(self) -> Client:
        return self.opening.result()

    def __exit__(self, *_: object) -> None:
        self.users -= 1
        self._close_if_unused()

    def retire(self) -> None:
        if self.expiry:
            self.expiry.cancel()
            self.expiry = None
        self._close_if_unused()

    def _has_opened(self) -> bool:
        return self.opening.done() and not self.opening.cancelled() and not self.opening.exception()

    def _close_if_unused(self) -> None:
        if self.expiry is None and not self.users:
            self.opening.result().close() if self._has_opened() else self.opening.cancel()


class Logins(Generic[Client]):
    """The logins on one of the broker's protocols. Methods raise Problem."""

    def __init__(self, brokers: Dialer, connect: Callable[[Dialer, Credentials], Awaitable[Client]]) -> None:
        self._brokers, self._connect = brokers, connect
        self._kept: dict[object, Lease[Client]] = {}

    async def fresh(self, caller: Caller) -> Client:
        """A connection for one request alone, which the caller closes."""
        return await _proven(caller, self._open(caller.for_broker))

    async def shared(self, caller: Caller) -> Lease[Client]:
        # Token holders all have the gateway's login. Kept apart, none can provoke the broker into dropping another.
        login, broker = caller.login, self._brokers.gate.revision.spec.broker
        holder = login.token and (login.token.issuer, login.token.user)
        key = (caller.for_broker, holder, login.peer.common_name, login.peer.address, login.client_id)
        lease = self._kept.get(key)
        if lease is None or not lease.is_usable or (lease.broker is not broker and lease.broker != broker):
            self._retire(key)
            if len(self._kept) >= MOST_KEPT:
                self._retire(next(iter(self._kept)))
            lease = self._kept[key] = Lease(asyncio.create_task(self._open(caller.for_broker)), broker)
            lease.expiry = asyncio.get_running_loop().call_later(REUSE_SECONDS, self._retire, key)
        lease.users += 1
        try:
            await _proven(caller, asyncio.shield(lease.opening))
        except BaseException:
            if self._kept.get(key) is lease:
                self._retire(key)  # or wrong passwords would push good logins out
            lease.__exit__()
            raise
        return lease

    def close(self) -> None:
        for key in list(self._kept):
            self._retire(key)

    async def _open(self, login: Credentials) -> Client:
        if descriptors.is_short():
            raise BrokerError(descriptors.SHORTAGE)
        return await self._connect(self._brokers, login)

    def _retire(self, key: object) -> None:
        if lease := self._kept.pop(key, None):
            lease.retire()


async def _proven(caller: Caller, opening: Awaitable[Client]) -> Client:
    try:
        client = await opening
    except (BrokerError, TimeoutError) as error:
        if isinstance(error, LoginRefused) or (isinstance(error, BrokerRefusal) and error.code in _BAD_LOGINS):
            raise caller.login_refused(error) from None
        raise caller.broker_failed(CONNECT, "", BrokerError(describe(error))) from None
    if not caller.accepted:
        caller.accepted = True
        caller.host.gate.records.connections[vocabulary.Protocol.HTTP, True] += 1
    return client
