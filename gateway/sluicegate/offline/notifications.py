"""`disconnectedClientNotification`. Each gateway adds what passed through it to the store, and one of them reports."""

import asyncio
import contextlib
import logging
import time
from collections import Counter, deque
from dataclasses import replace

import orjson

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.revision import Revision
from sluicegate.net.broker_errors import BrokerError
from sluicegate.offline import traffic
from sluicegate.offline.interests import Counts, OfflineSessions, interests_of
from sluicegate.offline.traffic import Period
from sluicegate.protocols.pool import OwnPublisher
from sluicegate.resources.vocabulary import Space
from sluicegate.state import rows
from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import Database, Keep, pages
from sluicegate.state.format import decode
from sluicegate.state.records import StoredSession
from sluicegate.state.replica import LEASE_SECONDS
from sluicegate.state.rows import Changes
from sluicegate.tasks import in_turns

FLUSH_SECONDS = 0.5
# A gateway learns late of a client that left another, latest if that one died. So long it keeps what passed.
_HISTORY_SECONDS = 2 * LEASE_SECONDS
_RELOAD_SECONDS = 600.0  # reading all offline again sheds those whose sessions have ended
_TURN_KEY = "reporter"

log = logging.getLogger("sluicegate")


class Notifier:
    def __init__(self, enforcer: Enforcer, database: Database, publisher: OwnPublisher) -> None:
        self._enforcer, self._database, self._publisher = enforcer, database, publisher
        self._traffic = traffic.Traffic(database.now)
        enforcer.note_published = self._traffic.note
        self._offline, self._changes = OfflineSessions(enforcer), Changes(database, rows.ABSENT)
        self._revision: Revision | None = None  # under which the offline were judged
        self._reload_at = 0.0
        self._history: deque[Period] = deque()
        self._counts: Counts = {}  # not yet in the store
        self._flushing = asyncio.Lock()
        self._period = 0.0  # when the last one began that was seen to

    async def count(self) -> None:
        while True:
            began = time.monotonic()
            await asyncio.shield(self.flush())  # one that is cut short could count twice
            await asyncio.sleep(max(FLUSH_SECONDS, time.monotonic() - began))

    async def report(self) -> None:
        while True:
            revision, now = self._enforcer.revision, self._database.now()
            interval = revision.spec.notifications.interval
            period = now - now % interval
            if revision.reports_offline and abs(period - self._period) > interval / 2:
                try:
                    with contextlib.suppress(StoreError):
                        await self._report_once(period)
                except BrokerError as error:
                    log.warning("notification failed", extra={"fields": {"error": str(error)}})
            await asyncio.sleep(min(FLUSH_SECONDS, period + interval - now))

    async def flush(self) -> None:
        """Add the messages that passed to the offline clients' counts. While the store is down, they are kept here."""
        async with self._flushing:
            if self._enforcer.revision.reports_offline:
                await self._flush()
            else:
                self._offline, self._revision, self._counts = OfflineSessions(self._enforcer), None, {}
                self._history.clear()
                self._traffic.take()

    async def _flush(self) -> None:
        with contextlib.suppress(StoreError):
            await self._learn()
        passed = self._traffic.take()
        await self._offline.count(passed, self._counts)
        self._remember(passed)
        with contextlib.suppress(StoreError):
            await self._write_counts()

    async def _learn(self) -> None:
        """Learn who has left, and count for them what passed before this gateway knew."""
        enforcer, known = self._enforcer, self._offline
        revision, self._revision = self._revision, None  # so that a failure below leads to reading all again
        offline, newcomers, earliest = known, OfflineSessions(enforcer), self._database.now()
        if revision is not enforcer.revision or time.monotonic() > self._reload_at:
            offline, self._changes = OfflineSessions(enforcer), Changes(self._database, rows.ABSENT)
            revision, self._reload_at = enforcer.revision, time.monotonic() + _RELOAD_SECONDS
        for page in pages(await self._changes.news()):
            async for key, value in in_turns((await self._database.read(page)).items()):
                interests = interests_of(enforcer, key, session) if (session := decode(value)) else []
                if self._history and interests and interests[0].since != known.since(key):
                    newcomers.put(key, interests)
                    earliest = min(earliest, interests[0].since)
                offline.put(key, interests)
        self._offline, self._revision = offline, revision
        for passed in reversed(self._history):
            await newcomers.count(passed, self._counts)
            if passed.began < earliest:
                break

    def _remember(self, passed: Period) -> None:
        history, horizon = self._history, self._database.now() - _HISTORY_SECONDS
        if passed.times:
            history.append(passed)
        while history and (history[0].began < horizon or sum(each.size for each in history) > traffic.MOST_BYTES):
            history.popleft()
        if passed.missed:
            log.warning("messages not counted for absent clients", extra={"fields": {"messages": passed.missed}})

    async def _write_counts(self) -> None:
        counts = self._counts = {
            (key, since): found for (key, since), found in self._counts.items() if self._offline.since(key) == since
        }
        since_of = dict(counts.keys())

        def add(key: str, session: StoredSession) -> StoredSession | None:
            absence = session.absence
            if absence is None or not (more := counts.get((key, absence.since))):
                return None
            return replace(
                session, absence=replace(absence, counts={**(Counter(absence.counts) + more)}, unreported=True)
            )

        for page in pages(since_of):
            added = set(await rows.edit_sessions(self._database, page, add))
            for key in page:
                del counts[key, since_of[key]]
                if key not in added:  # it has returned, or its session has ended
                    self._offline.put(key, [])

    async def _report_once(self, period: float) -> None:
        turn = Row(b"%f" % period, {})
        is_ours = await self._database.update(
            [_TURN_KEY], lambda _, last: Keep.AS_IT_IS if last == turn.value else turn
        )
        self._period = period
        if is_ours:
            for page in pages(await self._database.find(rows.UNREPORTED, self._database.now())):
                await self._report_on(await rows.read_sessions(self._database, page))

    async def _report_on(self, sessions: dict[str, StoredSession]) -> None:
        """A count stays unreported until the broker has accepted its report."""
        reported: dict[str, StoredSession] = {}

        async def send(key: str, session: StoredSession) -> None:
            if report := self._text_of(key, session):
                topic = Destination(Space.TOPIC, self._enforcer.revision.spec.notifications.topic)
                await self._publisher.publish(topic, Envelope(report, "application/json", {}, qos=1))
            reported[key] = session

        def mark(key: str, session: StoredSession) -> StoredSession | None:
            absence = session.absence
            if absence is None or absence != reported[key].absence:
                return None
            return replace(session, absence=replace(absence, unreported=False))

        results = await asyncio.gather(*(send(*each) for each in sessions.items()), return_exceptions=True)
        await rows.edit_sessions(self._database, reported, mark)
        if failure := next((result for result in results if result), None):
            raise failure

    def _text_of(self, key: str, session: StoredSession) -> bytes | None:
        enforcer, counts = self._enforcer, session.absence.counts if session.absence else {}
        wanted = [interest.subscription.key for interest in interests_of(enforcer, key, session)]
        arrived = [{"TopicString": name, "MessageCount": counts[name]} for name in wanted if name in counts]
        client = session.record.login.client(enforcer.revision)
        report = {"ClientId": client.id, "UserID": client.user, "MessagesArrived": arrived}
        return orjson.dumps(report) if arrived else None
