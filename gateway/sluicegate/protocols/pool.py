"""Connections to the broker that are shared for a while, by those who would log in the same way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.admission import own_login_refused
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Cause, Refusal
from sluicegate.engine.login import Credentials
from sluicegate.net import descriptors
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, LoginRefused, NoAnswer, NotSent, in_time
from sluicegate.net.dialer import Dialer
from sluicegate.protocols import registry
from sluicegate.protocols.broker_client import BrokerClient
from sluicegate.protocols.driver import BrokerDriver
from sluicegate.resources.broker import Broker

REUSE_SECONDS = 30.0  # so a password that the broker no longer takes stops working within this time
MOST_KEPT = 1024  # past it the oldest is given up


@dataclass(slots=True, eq=False)
class _Lease:
    opening: asyncio.Task[BrokerClient]
    broker: Broker
    users: int = 0
    expiry: asyncio.TimerHandle | None = None  # None once nobody new may use it

    @property
    def client(self) -> BrokerClient | None:
        task = self.opening
        return task.result() if task.done() and not task.cancelled() and not task.exception() else None

    def is_usable(self, broker: Broker) -> bool:
        works = not self.opening.done() or (self.client is not None and self.client.is_open)
        return works and (self.broker is broker or self.broker == broker)

    def close_if_unused(self) -> None:
        if self.expiry is None and not self.users:
            client.close() if (client := self.client) else self.opening.cancel()


class Pool:
    def __init__(self, dialer: Dialer, uses_reserve: bool = False) -> None:
        """`uses_reserve` lets it take the file descriptors that are kept back from clients."""
        self._dialer, self._uses_reserve = dialer, uses_reserve
        self._kept: dict[Hashable, _Lease] = {}

    async def connect(self, driver: BrokerDriver, login: Credentials) -> BrokerClient:
        """A connection that is not shared, which the caller closes. Raises BrokerError."""
        if not self._uses_reserve and descriptors.is_short():
            raise BrokerError(descriptors.SHORTAGE)
        async with in_time():
            return await driver.connect(self._dialer, login)

    @asynccontextmanager
    async def shared(
        self, driver: BrokerDriver, login: Credentials, owner: Hashable = None
    ) -> AsyncIterator[BrokerClient]:
        """A connection that stays open while it is in use. Different owners never share one. Raises BrokerError."""
        key, broker = (driver, login, owner), self._dialer.enforcer.revision.spec.broker
        lease = self._kept.get(key)
        if lease is None or not lease.is_usable(broker):
            self._retire(key)
            if len(self._kept) >= MOST_KEPT:
                self._retire(next(iter(self._kept)))
            lease = self._kept[key] = _Lease(asyncio.create_task(self.connect(driver, login)), broker)
            lease.expiry = asyncio.get_running_loop().call_later(REUSE_SECONDS, self._retire, key)
        lease.users += 1
        try:
            yield lease.client or await asyncio.shield(lease.opening)
        finally:
            if self._kept.get(key) is lease and lease.opening.done() and not lease.client:
                self._retire(key)  # or wrong passwords would push good logins out
            lease.users -= 1
            lease.close_if_unused()

    def close(self) -> None:
        for key in list(self._kept):
            self._retire(key)

    def _retire(self, key: Hashable) -> None:
        if (lease := self._kept.pop(key, None)) and lease.expiry:
            lease.expiry.cancel()
            lease.expiry = None
            lease.close_if_unused()


class OwnPublisher:
    """Publishes dead letters and reports, under the gateway's own login."""

    def __init__(self, dialer: Dialer, login: Callable[[], Credentials | Refusal]) -> None:
        self._enforcer, self._login, self.pool = dialer.enforcer, login, Pool(dialer, uses_reserve=True)
        self._alone = asyncio.Lock()

    async def publish_first_that_fits(self, destination: Destination, forms: Sequence[Envelope]) -> None:
        for envelope in forms:
            try:
                await self.publish(destination, envelope)
                break
            except BrokerRefusal as error:
                if error.refusal.cause is not Cause.TOO_LARGE or envelope is forms[-1]:
                    raise

    async def publish(self, destination: Destination, envelope: Envelope, expiry: int = 0, protocol: str = "") -> None:
        """Return once the broker has accepted the message, by `protocol` if it speaks that. Raises BrokerError."""
        driver, login = registry.carrier(self._enforcer.revision, destination.space), self._login()
        for spoken in self._enforcer.revision.spec.broker.links:
            if spoken == protocol and isinstance(own := registry.driver(spoken), BrokerDriver):
                driver = own
        if driver is None or isinstance(login, Refusal):
            raise BrokerError(login.reason if isinstance(login, Refusal) else f"the broker has no {destination.space}s")
        try:
            async with self.pool.shared(driver, login) as client:
                try:
                    await client.publish_in_time(destination, envelope, expiry)
                    return
                except (NoAnswer, NotSent):
                    raise
                except BrokerError:
                    pass
            # One message can end a connection, and so fail all that share it. Each is tried once more, by itself.
            async with in_time(), self._alone, self.pool.shared(driver, login, self._alone) as client:
                await client.publish_in_time(destination, envelope, expiry)
        except LoginRefused:
            raise BrokerError(own_login_refused(self._enforcer.revision)) from None
