"""The parts of a gateway that each of its processes has, put together."""

import asyncio
import contextlib
import gc
import logging
import resource
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sluicegate.admin.letters.replaying import Replayer
from sluicegate.admin.status import Status
from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.revocation import Revocations
from sluicegate.credentials.secrets import Secrets
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.enforcement.numbering import Numbering
from sluicegate.enforcement.rates import Rates
from sluicegate.engine.revision import Revision
from sluicegate.filters.content_limits import PARSED
from sluicegate.net.connections import Connections
from sluicegate.net.handshakes import Handshakes
from sluicegate.net.listeners import Listeners, OpenPort, own_port
from sluicegate.offline.notifications import Notifier
from sluicegate.offline.sharing import OfflineMembers, end_for_connected
from sluicegate.protocols import registry
from sluicegate.resources.faults import Fault
from sluicegate.server.draining import Drain
from sluicegate.server.host import ServerHost
from sluicegate.server.memory import available_memory, budget_size
from sluicegate.state.database import Database
from sluicegate.state.location import locate, preload
from sluicegate.state.replica import Replica
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks
from sluicegate.telemetry.recording import Output, Recording, open_output

_STORE_SECONDS = 3.0  # for the last writes to the store
FOLLOW_SECONDS = 0.5  # between looks at rotated Secrets and at ports that would not open
_RESTART_SECONDS = 5.0

log = logging.getLogger("sluicegate")


@dataclass(frozen=True, slots=True)
class Options:
    paths: Sequence[str]
    endpoint: str | None
    bind: str
    admin: tuple[str, int]
    secrets: Path | None
    state: str | None
    access_log: Path | None
    workers: int


@dataclass(frozen=True, slots=True)
class Parts:
    """Those that are of another kind where several processes make one gateway."""

    connections: Connections = field(default_factory=Connections)
    open_port: OpenPort = own_port
    output: Output | None = None
    rates: Rates | None = None
    numbering: Numbering = field(default_factory=Numbering)


def prepare_process(options: Options, revision: Revision) -> None:
    """Call it once the first revision is compiled."""
    preload(options.state, revision)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each client takes two
    sys.setswitchinterval(0.0005)  # while a thread parses manifests, the loop waits this long after each system call
    gc.set_threshold(2000, 10, 25)  # a full collection holds up traffic, and ended sessions leave it nothing to find
    gc.freeze()
    gc.enable()


class Gateway:
    def __init__(self, options: Options, revision: Revision, parts: Parts) -> None:
        """Raises InvalidInput."""
        enforcer = self.enforcer = Enforcer(revision, later=asyncio.get_running_loop().call_later)
        enforcer.rates, enforcer.records.numbering = parts.rates or enforcer.rates, parts.numbering
        self.faults: list[Fault] = []  # of listeners and Secrets, as last followed
        connections = self._connections = parts.connections
        secrets, tasks, self._jobs = Secrets(options.secrets), Tasks(), Tasks()
        self._store = StateStore(Database(lambda: locate(options.state, secrets, enforcer.revision)), tasks)
        host = self._host = ServerHost(enforcer, Keyring(secrets), self._store, tasks, connections)
        self._revocations, self._drain = Revocations(secrets), Drain(connections)
        memory, available = enforcer.memory, available_memory()
        memory.size = lambda: budget_size(enforcer.revision.spec.limits, available, connections.total, options.workers)
        memory.wake_all = self._wake_sessions
        replayer = Replayer(enforcer, host.publisher, host.letters, host.plugins)
        self.status = Status(enforcer, connections, self._store, host.letters, replayer, host.plugins, revision.id)
        self._replica = Replica(self._store, partial(end_for_connected, host))
        self._notifier = Notifier(enforcer, self._store.database, host.publisher)
        output = parts.output or open_output(options.access_log)
        self._recording = Recording(enforcer.records, connections, host.keyring, output)
        self._listeners = Listeners(
            Handshakes(enforcer, host.keyring),
            connections,
            lambda name: registry.driver(name).acceptor(host),
            options.bind,
            parts.open_port,
        )

    async def open(self, cleanup: contextlib.AsyncExitStack) -> list[Fault]:
        """Begin to listen, and return what cannot be had."""
        self._recording.follow(self.enforcer.revision)
        cleanup.push_async_callback(self._recording.close)
        cleanup.push_async_callback(self._host.plugins.close)
        cleanup.push_async_callback(self._host.tasks.stop)
        cleanup.callback(self._host.publisher.pool.close)
        cleanup.callback(self._listeners.stop)
        return await self._open_listeners()

    def start_jobs(self, cleanup: contextlib.AsyncExitStack, watch: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Being ready waits for none of them, as most clients need no store. `watch` is to call `follow`."""
        replica, notifier, members = self._replica, self._notifier, OfflineMembers(self._host, self._store.database)
        for job in (watch, replica.keep_lease, replica.keep_tidy, notifier.count, notifier.report, members.watch):
            self._jobs.start(job.__qualname__, _persist(job))
        self._jobs.start("dead letters", _persist(self._host.letters.keep_trimmed))
        self._jobs.start("recording", _persist(self._recording.run))
        cleanup.push_async_callback(self._stop_jobs)

    async def adopt(self, revision: Revision) -> None:
        """Return once every connection has it."""
        self._recording.follow(revision)
        self.enforcer.adopt(revision)
        await self.follow()
        await self._connections.for_each(lambda session: session.revise())

    async def follow(self) -> None:
        """Take up rotated Secrets, and try again the ports that would not open."""
        self.faults = [*await self._open_listeners(), *self._revocations.expired]

    async def drain(self) -> None:
        self._listeners.close()
        await self._drain.run(self.enforcer.revision.spec.shutdown.spread)

    def hurry(self) -> None:
        self._drain.hurry()

    def _wake_sessions(self, but: object) -> None:
        for session in self._connections:
            if session is not but:
                session.revise()

    async def _stop_jobs(self) -> None:
        await self._jobs.stop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STORE_SECONDS):
                await self.status.replayer.stop()
                await self._replica.resign()
                await self._host.letters.finish()
                await self._notifier.flush()
                await self._store.database.close()

    async def _open_listeners(self) -> list[Fault]:
        PARSED.limit = self.enforcer.memory.for_parsing
        self._host.plugins.follow(self.enforcer.revision)
        faults = self._host.keyring.follow(self.enforcer.revision)
        if issuers := self.enforcer.revision.spec.authentication.jwt:
            self._host.verifier.follow(issuers)
        faults += self._revocations.follow(self.enforcer.revision)
        if self.enforcer.revoke(self._revocations.serials):
            await self._connections.for_each(lambda session: session.revise())
        return faults + await self._listeners.follow()


async def _persist(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception:
            log.exception("a task failed", extra={"fields": {"task": job.__qualname__}})
        await asyncio.sleep(_RESTART_SECONDS)
