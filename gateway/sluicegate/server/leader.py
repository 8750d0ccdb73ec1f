"""What only a gateway's first process does: it serves the admin port, follows the manifests, and heeds signals."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Sequence

from sluicegate.admin.routes import serve_admin
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.server.gateway import FOLLOW_SECONDS, Gateway, Options, Parts
from sluicegate.server.reloading import Configuration

_MOST_REPORTED_FAULTS = 20

log = logging.getLogger("sluicegate")


class Leader:
    """This one serves the clients itself. A supervisor overrides the steps that its workers take part in."""

    def __init__(
        self, options: Options, configuration: Configuration, revision: Revision, parts: Parts | None = None
    ) -> None:
        self._options, self._configuration = options, configuration
        self._gateway = Gateway(options, revision, parts or Parts())
        self._status = self._gateway.status

    async def serve(self) -> None:
        """Return after SIGTERM or SIGINT. Raises InvalidInput if the gateway cannot start."""
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, stopping.set)
        loop.add_signal_handler(signal.SIGINT, lambda: self.hurry() if stopping.is_set() else stopping.set())
        async with contextlib.AsyncExitStack() as cleanup:
            await self._start(cleanup)
            await stopping.wait()
            self._status.ready = False
            log.info("draining", extra={"fields": {"connections": self._status.connections.total}})
            await self._drain()
            log.info("stopped")

    def hurry(self) -> None:
        self._gateway.hurry()

    async def _start(self, cleanup: contextlib.AsyncExitStack) -> None:
        if faults := await self._gateway.open(cleanup):
            raise InvalidInput(faults)
        try:
            await serve_admin(self._options.admin, self._status, cleanup)
        except OSError as error:
            problem = "cannot serve the admin port on {}:{}: {}".format(*self._options.admin, error.strerror)
            raise InvalidInput([Fault(problem, "choose another with --admin")]) from error
        await self._begin_serving(cleanup)
        self._gateway.start_jobs(cleanup, self._watch)
        self._status.ready = True
        self._announce("started")

    async def _begin_serving(self, cleanup: contextlib.AsyncExitStack) -> None:
        """The ports are open, which is all that one process needs."""

    async def _drain(self) -> None:
        await self._gateway.drain()

    async def _watch(self) -> None:
        """It goes on while the gateway drains, since a revocation counts until the last client has gone."""
        status, retry_at = self._status, 0.0
        while True:
            try:
                current = self._gateway.enforcer.revision
                if revision := await self._configuration.changed(current):
                    if revision.id != current.id:
                        await self._put_in_force(revision)
                    status.reload_error, status.loaded_at = None, time.time()
                elif time.monotonic() > retry_at:
                    retry_at = time.monotonic() + FOLLOW_SECONDS
                    await self._follow()
                self._report_listeners()
            except Exception as error:
                # Whatever went wrong, the next edit must still be seen: it may be a revocation.
                expected = isinstance(error, InvalidInput)
                status.reload_error = _summary(error.faults) if isinstance(error, InvalidInput) else repr(error)
                status.failed_reloads += 1
                fields = {"error": status.reload_error, "revision": status.revision}
                log.error("reload failed", exc_info=not expected, extra={"fields": fields})

    async def _follow(self) -> None:
        await self._gateway.follow()

    async def _put_in_force(self, revision: Revision) -> None:
        await self._gateway.adopt(revision)
        self._conclude(revision)

    def _conclude(self, revision: Revision) -> None:
        """Every connection has it."""
        self._status.revision = revision.id
        self._status.reloads += 1
        self._announce("reloaded")

    def _report_listeners(self) -> None:
        """A port that cannot be opened is reported and tried again. It never holds up a change of policy."""
        error = _summary(self._gateway.faults) or None
        if error and error != self._status.listener_error:
            log.error("listener or Secret unusable", extra={"fields": {"error": error}})
        self._status.listener_error = error

    def _announce(self, event: str) -> None:
        revision = self._gateway.enforcer.revision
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
        if self._options.access_log and not revision.spec.access_log:
            problem = "--access-log needs accessLog: {} on the endpoint"
            log.warning("access log off", extra={"fields": {"error": problem}})
        for fault in (*revision.bundle.detached, *revision.bundle.invalid.values())[:_MOST_REPORTED_FAULTS]:
            if fault.namespace:
                fields = {"namespace": fault.namespace, "error": str(fault), "revision": revision.id}
                log.warning("team resource unusable", extra={"fields": fields})
        for fault in revision.bundle.missing[:_MOST_REPORTED_FAULTS]:
            log.warning("missing reference", extra={"fields": {"error": str(fault), "revision": revision.id}})


def _summary(faults: Sequence[Fault]) -> str:
    lines = [str(fault) for fault in faults[:_MOST_REPORTED_FAULTS]]
    if len(faults) > len(lines):
        lines.append(f"and {len(faults) - len(lines)} more")
    return "\n".join(lines)
