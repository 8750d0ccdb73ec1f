"""Shared subscriptions beyond one connection: ending them, and taking offline members out of their groups."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace

from sluicegate.dialects.subscriptions import parse_subject, share_name
from sluicegate.enforcement import admission, subscribing
from sluicegate.enforcement.admission import own_login_refused
from sluicegate.enforcement.enforcer import Principal
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.revision import Revision
from sluicegate.net.broker_errors import BrokerError, LoginRefused, in_time
from sluicegate.protocols import registry
from sluicegate.protocols.broker_client import DriverHost
from sluicegate.protocols.driver import SessionDriver
from sluicegate.state import rows
from sluicegate.state.backend import StoreError
from sluicegate.state.database import Database, pages
from sluicegate.state.records import NEVER, StoredSession, StoredSubscription
from sluicegate.state.replica import BEAT_SECONDS, LEASE_SECONDS, notice_to_end
from sluicegate.state.rows import Changes

_UNSUBSCRIBE_SECONDS = 5.0
_ENDING_SECONDS = LEASE_SECONDS + 5 * BEAT_SECONDS  # long enough to outlast a dead gateway's lease
_LOOK_SECONDS = 0.1
_RETRY_SECONDS = 30.0
_ROLLOUT_SECONDS = 10.0  # for which another replica may have a newer revision than this one

log = logging.getLogger("sluicegate")


async def end_shared_subscription(host: DriverHost, database: Database, name: str) -> None:
    """End it for all members: connected here, on other replicas, and absent. Raises BrokerError."""
    await end_for_connected(host, name)
    try:
        async with asyncio.timeout(_ENDING_SECONDS):
            await _end_everywhere(host, database, name)
    except StoreError as error:
        raise BrokerError(f"ended only for this gateway's clients: the state store is unavailable: {error}") from None
    except TimeoutError:
        raise BrokerError(f"some members had not left after {_ENDING_SECONDS:.0f} s") from None


async def end_for_connected(host: DriverHost, name: str) -> None:
    await host.connections.for_each(lambda session: session.end_shared_subscription(name))


async def _end_everywhere(host: DriverHost, database: Database, name: str) -> None:
    def mark(_: str, session: StoredSession) -> StoredSession | None:
        """The mark lasts, so what cannot be done now is done later, or when the client returns."""
        before = session.record.subscriptions
        after = [replace(s, ended=True) if share_name(s.key) == name else s for s in before]
        if session.absence is None or not _session_driver(session) or tuple(after) == before:
            return None
        absence = replace(session.absence, noted=database.now())
        return replace(_with_subscriptions(session, after), absence=absence)

    members = set(await database.find(rows.member_of(name), database.now()))
    async with notice_to_end(database, name) as is_obeyed:
        failures: dict[str, BrokerError] = {}
        stuck_after = math.inf  # by then, connected STOMP members have deleted their subscription
        while stuck_after == math.inf or members:
            if stuck_after == math.inf and await is_obeyed():
                stuck_after = time.monotonic() + BEAT_SECONDS
            await rows.edit_sessions(database, members, mark)
            for key, session in (await rows.read_sessions(database, members)).items():
                if session.absence and not _session_driver(session) and time.monotonic() > stuck_after:
                    failures[key] = BrokerError("a durable STOMP subscription can be ended only through a member")
                try:
                    await _take_out(host, database, key, session, {})
                except BrokerError as error:
                    failures[key] = error
            await asyncio.sleep(_LOOK_SECONDS)
            members &= (await database.find(rows.member_of(name), database.now())).keys() - failures.keys()
    if failures:
        raise BrokerError(f"{len(failures)} of its offline members could not be taken out yet: {failures.popitem()[1]}")


class OfflineMembers:
    """Takes members that lose their grant while they are away out of their groups, where they would swallow work."""

    def __init__(self, host: DriverHost, database: Database) -> None:
        self._host, self._database = host, database
        self._revision: Revision | None = None
        self._adopted = 0.0
        self._changes = Changes(database, rows.ABSENT_MEMBER)
        self._due: dict[str, float] = {}  # sessions to judge, each with the earliest time for it

    async def watch(self) -> None:
        next_look = 0.0
        while True:
            if self._revision is not self._host.enforcer.revision:
                self._revision, self._adopted = self._host.enforcer.revision, self._database.now()
                self._changes, next_look = Changes(self._database, rows.ABSENT_MEMBER), 0.0
            if time.monotonic() >= next_look:
                with contextlib.suppress(StoreError):
                    await self._look()
                next_look = time.monotonic() + BEAT_SECONDS
            await asyncio.sleep(_LOOK_SECONDS)

    async def _look(self) -> None:
        self._due |= dict.fromkeys(await self._changes.news(), 0.0)
        now = self._database.now()
        for page in pages(key for key, due in self._due.items() if due <= now):
            sessions = await rows.read_sessions(self._database, page)
            for key in page:
                if key in sessions and (again := await self._judge(key, sessions[key])):
                    self._due[key] = again
                else:
                    del self._due[key]

    async def _judge(self, key: str, session: StoredSession) -> float | None:
        """Returns when to look at the session again, if at all."""
        now, principal = self._database.now(), Principal(self._host.enforcer, session.record.login)
        if session.absence is None or session.ends <= now or not _session_driver(session):
            return None
        barred = None if principal.revision.audit else admission.objection(principal)
        revoked = {
            s.key: denial
            for s in session.record.subscriptions
            if s.targets
            and share_name(s.key)
            and (denial := barred or subscribing.revocation(principal, parse_subject(s.key)))
        }
        if revoked and self._adopted < session.saved > now - _ROLLOUT_SECONDS:
            return session.saved + _ROLLOUT_SECONDS
        try:
            return None if await _take_out(self._host, self._database, key, session, revoked) else now
        except BrokerError as error:
            fields = {"client": principal.client.id[:512], "error": str(error), "revision": principal.revision.id}
            log.warning("absent member not taken out", extra={"fields": fields})
            will_due = _will_due(session)
            return min(now + _RETRY_SECONDS, will_due if will_due > now else math.inf)


async def _take_out(
    host: DriverHost, database: Database, key: str, session: StoredSession, revoked: dict[str, Refusal]
) -> bool:
    """Unsubscribe an offline session from what is ended or revoked. False if its client or another gateway has it."""
    record, now = session.record, database.now()
    leaving = [s.key for s in record.subscriptions if s.targets and (s.ended or s.key in revoked)]
    if not leaving:
        return True
    if session.absence is None:
        return False
    if _will_due(session) > now:
        raise BrokerError("its will is delayed, and logging in as its session would cancel that")
    if record.login.name and not host.enforcer.revision.spec.broker.credentials_secret_name:
        # A broker may drop what it has queued for a session if the new login may not read it.
        raise BrokerError("the broker checks logins, and the gateway has none; set broker.credentialsSecretName")

    def is_same(current: StoredSession) -> bool:
        return current.record.owner == record.owner

    def lock(_: str, current: StoredSession) -> StoredSession | None:
        if not is_same(current) or current.absence is None or current.absence.locked_until > now:
            return None
        return replace(current, absence=replace(current.absence, locked_until=now + _UNSUBSCRIBE_SECONDS))

    def conclude(_: str, current: StoredSession) -> StoredSession | None:
        if not is_same(current) or current.absence is None:
            return None
        kept = [replace(s, targets=()) if s.key in leaving else s for s in current.record.subscriptions if exists]
        return replace(_with_subscriptions(current, kept), absence=replace(current.absence, locked_until=0))

    if not await rows.edit_sessions(database, [key], lock):
        return False
    left = math.ceil(session.absence.since + record.expiry - database.now())
    expiry = NEVER if record.expiry == NEVER else max(left, 1)
    exists = await _unsubscribe(host, session, expiry, leaving)
    await rows.edit_sessions(database, [key], conclude)
    for name, denial in revoked.items():
        subscribing.report_revocation(Principal(host.enforcer, record.login), parse_subject(name), name, denial)
    return True


async def _unsubscribe(host: DriverHost, session: StoredSession, expiry: int, filters: list[str]) -> bool:
    driver, login = _session_driver(session), host.own_login()
    if driver is None or isinstance(login, Refusal):
        raise BrokerError(login.reason if isinstance(login, Refusal) else "its protocol keeps no sessions")
    try:
        async with in_time(_UNSUBSCRIBE_SECONDS):
            return await driver.unsubscribe_offline(host.dialer, login, session.record.key, expiry, filters)
    except LoginRefused:
        raise BrokerError(own_login_refused(host.enforcer.revision)) from None


def _session_driver(session: StoredSession) -> SessionDriver | None:
    """None where the broker keeps one queue for all members, so that an offline one swallows nothing."""
    driver = registry.driver(session.record.login.peer.protocol)
    return driver if isinstance(driver, SessionDriver) else None


def _will_due(session: StoredSession) -> float:
    absence, delay = session.absence, session.record.will_delay
    return absence.since + absence.doubt + delay + BEAT_SECONDS if absence and delay else 0.0


def _with_subscriptions(session: StoredSession, subscriptions: Iterable[StoredSubscription]) -> StoredSession:
    """Less those that are ended and gone from the broker."""
    kept = tuple(s for s in subscriptions if s.targets or not s.ended)
    return replace(session, record=replace(session.record, subscriptions=kept))
