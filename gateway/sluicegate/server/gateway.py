"""A running gateway: starting up, following its manifests, and draining."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvloop

from sluicegate.admin.letters.replaying import Replayer
from sluicegate.admin.routes import serve_admin
from sluicegate.admin.status import Status
from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.revocation import Revocations
from sluicegate.credentials.secrets import Secrets
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.engine.revision import Revision
from sluicegate.filters.content_limits import PARSED
from sluicegate.net.handshakes import Handshakes
from sluicegate.net.listeners import Listeners
from sluicegate.offline.notifications import Notifier
from sluicegate.offline.sharing import OfflineMembers, end_for_connected
from sluicegate.protocols import registry
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.server.draining import Drain
from sluicegate.server.host import ServerHost
from sluicegate.server.memory import available_memory, budget_size
from sluicegate.server.recording import Recording
from sluicegate.server.reloading import Configuration
from sluicegate.state.database import Database
from sluicegate.state.location import check_option, locate, preload
from sluicegate.state.replica import Replica
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks

_STORE_SECONDS = 3.0  # for the last writes to the store
_FOLLOW_SECONDS = 0.5  # between looks at rotated Secrets and at ports that would not open
_RESTART_SECONDS = 5.0
_MOST_REPORTED_FAULTS = 20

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


def run(options: Options) -> None:
    """Serve until SIGTERM or SIGINT. Raises InvalidInput if the gateway cannot start."""
    check_option(options.state)
    configuration = Configuration(options.paths, options.endpoint)
    revision = configuration.first()
    preload(options.state, revision)
    _tune_process()
    uvloop.run(_serve(options, configuration, revision))


def _tune_process() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each client takes two
    sys.setswitchinterval(0.0005)  # while a thread parses manifests, the loop waits this long after each system call
    gc.set_threshold(2000, 10, 25)  # a full collection holds up traffic, and ended sessions leave it nothing to find
    gc.freeze()
    gc.enable()


async def _serve(options: Options, configuration: Configuration, revision: Revision) -> None:
    stopping = asyncio.Event()
    gateway, loop = _Gateway(options, configuration, revision), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    loop.add_signal_handler(signal.SIGINT, lambda: gateway.hurry() if stopping.is_set() else stopping.set())
    async with contextlib.AsyncExitStack() as cleanup:
        await gateway.start(cleanup)
        await stopping.wait()
        await gateway.drain()


class _Gateway:
    def __init__(self, options: Options, configuration: Configuration, revision: Revision) -> None:
        self._options, self._configuration = options, configuration
        self._enforcer, self._watchers, self._jobs = (
            Enforcer(revision, later=asyncio.get_running_loop().call_later),
            Tasks(),
            Tasks(),
        )
        secrets, tasks = Secrets(options.secrets), Tasks()
        self._store = StateStore(Database(lambda: locate(options.state, secrets, self._enforcer.revision)), tasks)
        host = self._host = ServerHost(self._enforcer, Keyring(secrets), self._store, tasks)
        self._connections, self._revocations = host.connections, Revocations(secrets)
        self._drain = Drain(host.connections)
        memory, available = self._enforcer.memory, available_memory()
        memory.size = lambda: budget_size(self._enforcer.revision.spec.limits, available, host.connections.count)
        memory.wake_all = self._wake_sessions
        replayer = Replayer(self._enforcer, host.publisher, host.letters)
        self._status = Status(self._enforcer, host.connections, self._store, host.letters, replayer, revision.id)
        self._replica = Replica(self._store, partial(end_for_connected, host))
        self._notifier = Notifier(self._enforcer, self._store.database, host.publisher)
        self._recording = Recording(self._enforcer.records, host.connections, host.keyring, options.access_log)
        handshakes = Handshakes(self._enforcer, host.keyring)
        self._listeners = Listeners(
            handshakes, host.connections, lambda name: registry.driver(name).acceptor(host), options.bind
        )

    async def start(self, cleanup: contextlib.AsyncExitStack) -> None:
        self._recording.follow(self._enforcer.revision)
        cleanup.push_async_callback(self._recording.close)
        cleanup.push_async_callback(self._host.tasks.stop)
        cleanup.callback(self._host.publisher.pool.close)
        cleanup.callback(self._listeners.stop)
        if faults := await self._open_listeners():
            raise InvalidInput(faults)
        try:
            await serve_admin(self._options.admin, self._status, cleanup)
        except OSError as error:
            problem = "cannot serve the admin port on {}:{}: {}".format(*self._options.admin, error.strerror)
            raise InvalidInput([Fault(problem, "choose another with --admin")]) from error
        self._watchers.start("reloading", self._watch())
        self._start_jobs()
        cleanup.push_async_callback(self._stop_jobs)
        cleanup.push_async_callback(self._watchers.stop)  # a revocation counts until the last client has gone
        self._status.ready = True
        self._announce("started")

    async def drain(self) -> None:
        self._status.ready = False
        self._listeners.close()
        log.info("draining", extra={"fields": {"connections": self._connections.count}})
        await self._drain.run(self._enforcer.revision.spec.shutdown.spread)
        log.info("stopped")

    def hurry(self) -> None:
        self._drain.hurry()

    def _wake_sessions(self, but: object) -> None:
        for session in self._connections:
            if session is not but:
                session.revise()

    def _start_jobs(self) -> None:
        """Being ready waits for none of them, as most clients need no store."""
        replica, notifier, members = self._replica, self._notifier, OfflineMembers(self._host, self._store.database)
        for job in (replica.keep_lease, replica.keep_tidy, notifier.count, notifier.report, members.watch):
            self._jobs.start(job.__qualname__, _persist(job))
        self._jobs.start("dead letters", _persist(self._host.letters.keep_trimmed))
        self._jobs.start("recording", _persist(self._recording.run))

    async def _stop_jobs(self) -> None:
        await self._jobs.stop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STORE_SECONDS):
                await self._status.replayer.stop()
                await self._replica.resign()
                await self._host.letters.finish()
                await self._notifier.flush()
                await self._store.database.close()

    async def _watch(self) -> None:
        status, retry_at = self._status, 0.0
        while True:
            try:
                if revision := await self._configuration.changed(self._enforcer.revision):
                    await self._adopt(revision)
                elif time.monotonic() > retry_at:
                    retry_at = time.monotonic() + _FOLLOW_SECONDS
                    await self._follow_listeners()
            except Exception as error:
                # Whatever went wrong, the next edit must still be seen: it may be a revocation.
                expected = isinstance(error, InvalidInput)
                status.reload_error = _summary(error.faults) if isinstance(error, InvalidInput) else repr(error)
                status.failed_reloads += 1
                fields = {"error": status.reload_error, "revision": status.revision}
                log.error("reload failed", exc_info=not expected, extra={"fields": fields})

    async def _adopt(self, revision: Revision) -> None:
        status, is_new = self._status, revision.id != self._enforcer.revision.id
        if is_new:
            self._recording.follow(revision)
            self._enforcer.adopt(revision)
            await self._follow_listeners()
            await self._connections.for_each(lambda session: session.revise())
        status.revision, status.reload_error, status.loaded_at = revision.id, None, time.time()
        if is_new:
            status.reloads += 1
            self._announce("reloaded")

    async def _open_listeners(self) -> list[Fault]:
        PARSED.limit = self._enforcer.memory.for_parsing
        faults = self._host.keyring.follow(self._enforcer.revision)
        if issuers := self._enforcer.revision.spec.authentication.jwt:
            self._host.verifier.follow(issuers)
        faults += self._revocations.follow(self._enforcer.revision)
        if self._enforcer.revoke(self._revocations.serials):
            await self._connections.for_each(lambda session: session.revise())
        return faults + await self._listeners.follow()

    async def _follow_listeners(self) -> None:
        """A port that cannot be opened is reported and tried again. It never holds up a change of policy."""
        error = _summary([*await self._open_listeners(), *self._revocations.expired]) or None
        if error and error != self._status.listener_error:
            log.error("listener or Secret unusable", extra={"fields": {"error": error}})
        self._status.listener_error = error

    def _announce(self, event: str) -> None:
        revision = self._enforcer.revision
        ports = ", ".join(
            f"{spec.protocol} {spec.address or self._options.bind}:{spec.port}" for spec in revision.spec.listeners
        )
        fields = {
            "endpoint": revision.name,
            "revision": revision.id,
            "mode": revision.spec.mode.value,
            "listeners": ports,
        }
        log.info(event, extra={"fields": fields})
        for fault in revision.bundle.missing[:_MOST_REPORTED_FAULTS]:
            log.warning("missing reference", extra={"fields": {"error": str(fault), "revision": revision.id}})


async def _persist(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception:
            log.exception("a task failed", extra={"fields": {"task": job.__qualname__}})
        await asyncio.sleep(_RESTART_SECONDS)


def _summary(faults: Sequence[Fault]) -> str:
    lines = [str(fault) for fault in faults[:_MOST_REPORTED_FAULTS]]
    if len(faults) > len(lines):
        lines.append(f"and {len(faults) - len(lines)} more")
    return "\n".join(lines)
