"""Who is behind a request, and their login at the broker. Whatever refuses them raises Problem."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from sluicegate.enforcement import admission, ownership
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.pending import Pending, Result
from sluicegate.enforcement.publishing import Publisher
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.engine.login import Credentials
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, LoginRefused, NoAnswer
from sluicegate.protocols.broker_client import BrokerClient, DriverHost
from sluicegate.protocols.driver import BrokerDriver
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.pool import Pool
from sluicegate.state.holds import Hold

_ID_CHECK_SECONDS = 0.5  # for which one connection's requests share the store's word on their client ID


async def resolve(host: DriverHost, pending: Pending[Result]) -> Result:
    answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
    pending.start(host, answer.set_result)
    return await asyncio.shield(answer)


async def identify(host: DriverHost, pool: Pool, principal: Principal, offered: Credentials) -> "Caller":
    """Check what the gateway can check by itself. The broker has yet to accept the login."""
    answer = admission.authenticate(principal, offered)
    shown = await resolve(host, answer) if isinstance(answer, Pending) else answer
    if isinstance(shown, Refusal):
        raise Problem(401 if shown.outcome is Outcome.DENIED else 503, shown.reason, closes=True)
    caller = Caller(host, pool, principal, shown)
    caller.follow()
    return caller


class Caller:
    def __init__(self, host: DriverHost, pool: Pool, principal: Principal, shown: Credentials) -> None:
        self.host, self._pool, self.principal, self._shown = host, pool, principal, shown
        self.publisher = Publisher(principal)
        self._admitted, self._id_is_free_until = False, 0.0
        self._id: Hold | None = None  # what it needs of its client ID, if anything
        self.accepted = False  # by the broker

    def follow(self) -> Principal:
        """Catch up with the revision in force. Call it again after any wait."""
        principal = self.principal
        if principal.enforcer.records.is_stalled:
            raise Problem(503, "the access log cannot be written", headers={"Retry-After": "5"}, closes=True)
        if not (self._admitted and principal.is_current):
            refusal = admission.admit(principal)
            self._admitted = refusal is None
            if refusal:
                raise Problem(401 if self._should_log_in() else 403, refusal.reason, closes=True)
            self.publisher.revise()
            self._id = ownership.hold_for(principal)
        if (left := admission.seconds_left(principal)) is not None and left <= 0:
            raise Problem.of(principal.refuse(CONNECT, "", admission.TOKEN_EXPIRED))
        return principal

    def leave(self, reason: str) -> None:
        if self.accepted:
            self.accepted = False
            self.principal.logged_out(reason)

    async def connect(self, driver: BrokerDriver) -> BrokerClient:
        """A connection for one request alone, which the caller closes."""
        with self._logging_in():
            client = await self._pool.connect(driver, self._shown)
        try:
            await self._check_id()
        except BaseException:
            client.close()
            raise
        return client

    @asynccontextmanager
    async def shared(self, driver: BrokerDriver) -> AsyncIterator[BrokerClient]:
        # Token holders all have the gateway's login. Kept apart, none can provoke the broker into dropping another.
        login = self.principal.login
        holder = login.token and (login.token.issuer, login.token.user)
        owner = (holder, login.peer.fingerprint, login.peer.address, login.client_id)
        async with AsyncExitStack() as stack:
            with self._logging_in():
                client = await stack.enter_async_context(self._pool.shared(driver, self._shown, owner))
            await self._check_id()
            yield client

    @contextmanager
    def holding_id(self, lost: Callable[[Problem], None]) -> Iterator[None]:
        """A stream holds its client ID as a connection does. It takes none over."""

        def confirmed(is_free: bool) -> None:
            if not (is_free or self.principal.revision.audit):
                lost(Problem.of(self.principal.refuse(CONNECT, "", ownership.TAKEN)))

        hold = ownership.hold_for(self.principal)
        if hold and not hold.takes:
            self.host.holders.confirm(hold, None, confirmed)
        try:
            yield
        finally:
            if hold:
                self.host.holders.release(hold)

    async def _check_id(self) -> None:
        """After the login, as bad credentials get their answer first. The broker never hears of the ID."""
        hold, holders, now = self._id, self.host.holders, self.host.enforcer.clock()
        if hold is None or hold.takes:
            return
        if now < self._id_is_free_until and not holders.is_taken_here(hold.client_id, hold.holder):
            return
        asking = Pending(lambda _, done: holders.check(hold.client_id, hold.holder, done), True)
        if await resolve(self.host, asking) or self.principal.waives(CONNECT, "", ownership.TAKEN):
            self._id_is_free_until = now + _ID_CHECK_SECONDS
        else:
            raise Problem(403, self.principal.refuse(CONNECT, "", ownership.TAKEN).reason, closes=True)

    def broker_failed(self, action: str, destination: str, error: BrokerError) -> Problem:
        """Record what went wrong at the broker, and return the answer."""
        principal, reason = self.principal, str(error)
        if isinstance(error, LoginRefused) and not principal.login.token:
            principal.refuse(CONNECT, "", denied(reason))
            return Problem(401, "the broker refused the login", closes=True)
        if isinstance(error, BrokerRefusal) and error.refusal.cause is not Cause.UNAVAILABLE:
            return Problem.of(principal.refuse(action, destination, error.refusal))
        # Where the broker is, and why it failed, are for the log.
        timed_out = isinstance(error, NoAnswer) and action != CONNECT
        detail = "the broker did not answer in time" if timed_out else "the broker is unavailable, or failed"
        reason = admission.own_login_refused(principal.revision) if isinstance(error, LoginRefused) else reason
        principal.refuse(action, destination, failed(f"{detail}: {reason}"))
        return Problem(504 if timed_out else 502, detail)

    @contextmanager
    def _logging_in(self) -> Iterator[None]:
        try:
            yield
        except BrokerError as error:
            raise self.broker_failed(CONNECT, "", error) from None
        if not self.accepted:
            self.accepted = True
            self.principal.logged_in()

    def _should_log_in(self) -> bool:
        """Whether credentials might help. Many HTTP clients send theirs only when challenged."""
        principal = self.principal
        authentication, login = principal.revision.spec.authentication, principal.login
        checks_logins = authentication.passwords == "Broker" or bool(authentication.jwt)
        return checks_logins and not (login.name or login.token) and principal.authorizer.connection_policy() is None
