"""The first process of a gateway that has workers. It is a gateway without clients, which leads the others."""

import asyncio
import contextlib
from collections.abc import Callable

from sluicegate.engine.revision import Revision
from sluicegate.net.listeners import Place, Port
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.server.gateway import Options, Parts
from sluicegate.server.leader import Leader
from sluicegate.server.reloading import Configuration
from sluicegate.server.workers.handoff import Dispatcher
from sluicegate.server.workers.pool import WorkerPool
from sluicegate.server.workers.shared import SharedConnections, SharedMemory, SharedNumbering
from sluicegate.tasks import Tasks
from sluicegate.telemetry.recording import open_output

_LOOK_SECONDS = 0.01


class Supervisor(Leader):
    def __init__(self, options: Options, configuration: Configuration, revision: Revision) -> None:
        memory, output = SharedMemory.create(options.workers), open_output(options.access_log)
        self._pool, self._waiting = WorkerPool(options, memory, output), Tasks()
        parts = Parts(SharedConnections(memory), self._open_port, output, numbering=SharedNumbering(memory))
        super().__init__(options, configuration, revision, parts)
        self._gateway.status.workers = self._pool

    def hurry(self) -> None:
        self._pool.tell("hurry")

    async def _open_port(self, place: Place, _: Callable[[], asyncio.Protocol]) -> Port:
        return Dispatcher(place, self._pool.offer)

    async def _begin_serving(self, cleanup: contextlib.AsyncExitStack) -> None:
        cleanup.push_async_callback(self._pool.kill)
        if not await self._pool.start(self._gateway.enforcer.revision):
            problem = f"a worker did not start: {self._pool.last_end}"
            raise InvalidInput([Fault(problem, "see the log above, or give fewer --workers")])

    async def _put_in_force(self, revision: Revision) -> None:
        """A worker that is slow to follow holds up /status, and no later revision."""
        await self._waiting.stop()
        await self._pool.send(revision)
        await self._gateway.adopt(revision)
        self._waiting.start("reloading", self._conclude_when_in_step(revision))

    async def _conclude_when_in_step(self, revision: Revision) -> None:
        while not self._pool.is_in_step:
            await asyncio.sleep(_LOOK_SECONDS)
        self._conclude(revision)

    async def _follow(self) -> None:
        self._gateway.enforcer.observe_broker(self._pool.sees_rabbitmq)  # for the console's questions, and replays
        await super()._follow()

    async def _drain(self) -> None:
        await asyncio.gather(super()._drain(), self._pool.drain())
