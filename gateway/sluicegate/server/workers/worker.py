"""A worker process. It serves the clients that it is handed, under the revisions that it is sent."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable
from typing import NamedTuple

import uvloop

from sluicegate.admin.workers import Question
from sluicegate.dialects.unstated import MaybeRabbitMQ
from sluicegate.enforcement.access_log import Batch
from sluicegate.engine.revision import Revision
from sluicegate.net.listeners import Place
from sluicegate.server.gateway import FOLLOW_SECONDS, Gateway, Options, Parts, prepare_process
from sluicegate.server.reloading import caller_on
from sluicegate.server.workers.handoff import Receiver
from sluicegate.server.workers.link import Link
from sluicegate.server.workers.shared import SharedConnections, SharedMemory, SharedNumbering, SharedRates, SharedWills
from sluicegate.tasks import Tasks
from sluicegate.telemetry import logs


class Orders(NamedTuple):
    """What a worker is told on its standard input. The last three are descriptors that it inherits."""

    slot: int  # its place among the workers, from 0
    options: Options
    logging: logs.Settings
    link: int
    handoff: int
    memory: int


class Pulse(NamedTuple):
    places: frozenset[Place]  # for which it takes connections
    sees_rabbitmq: bool


def main(orders: Orders) -> None:
    for descriptor in (orders.link, orders.handoff, orders.memory):
        os.set_inheritable(descriptor, False)
    logs.configure(orders.logging)
    uvloop.run(_serve(orders))


async def _serve(orders: Orders) -> None:
    link = await Link.over(socket.socket(fileno=orders.link))
    worker = Worker(orders, link)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, worker.stop)
    serving = asyncio.create_task(link.serve(worker))
    # Without a supervisor no revocation would reach this process, so it ends as abruptly as that did.
    serving.add_done_callback(lambda _: serving.cancelled() or os._exit(1))
    await worker.run()
    serving.cancel()


class _RelayedOutput:
    """The access log's output, which is the supervisor's. Records count as waiting here until it has written them."""

    def __init__(self, link: Link) -> None:
        self._link, self._tasks = link, Tasks()
        self.waiting_bytes = self.waiting_count = 0
        self.seconds_stuck = 0.0

    def write(self, batch: Batch) -> None:
        self.waiting_bytes += len(batch.lines)
        self.waiting_count += batch.count
        self._tasks.start("access log", self._relay(batch))

    async def _relay(self, batch: Batch) -> None:
        await self._link.call("write_records", batch)
        self.waiting_bytes -= len(batch.lines)
        self.waiting_count -= batch.count
        self.seconds_stuck = 0.0


class Worker:
    """The supervisor calls its public methods, of which `adopt` comes first."""

    _gateway: Gateway

    def __init__(self, orders: Orders, link: Link) -> None:
        self._options, self._link, self._tasks = orders.options, link, Tasks()
        self._receiver, self._output = Receiver(socket.socket(fileno=orders.handoff)), _RelayedOutput(link)
        memory = SharedMemory(orders.memory, orders.options.workers)
        connections = SharedConnections(memory, orders.slot)
        connections.withdrawn_wills = SharedWills(memory, orders.slot, self._end_everywhere)
        rates, numbering = SharedRates(memory, time.monotonic), SharedNumbering(memory)
        self._parts = Parts(connections, self._receiver.open, self._output, rates, numbering)
        self._cleanup, self._changing, self._stopping = contextlib.AsyncExitStack(), asyncio.Lock(), asyncio.Event()
        self._has_started = False

    async def run(self) -> None:
        async with self._cleanup:
            await self._stopping.wait()
            self._receiver.close()
            if self._has_started:
                await self._gateway.drain()

    async def adopt(self, pickled_bundle: bytes) -> Pulse:
        """Return once every connection has the revision."""
        async with self._changing:
            if self._has_started:
                current, on_loop = self._gateway.enforcer.revision, caller_on(asyncio.get_running_loop())
                revision = await asyncio.to_thread(lambda: Revision(pickle.loads(pickled_bundle), current, on_loop))
                await self._gateway.adopt(revision)
            else:
                await self._start(Revision(pickle.loads(pickled_bundle)))
        return self.pulse(self._output.seconds_stuck)

    def pulse(self, seconds_stuck: float) -> Pulse:
        """It is told for how long the access log's output has taken nothing."""
        self._output.seconds_stuck = seconds_stuck
        dialect = self._gateway.enforcer.revision.dialect if self._has_started else None
        return Pulse(self._receiver.places, isinstance(dialect, MaybeRabbitMQ))

    async def answer(self, question: Question[..., object], *arguments: object) -> object:
        return await question(self._gateway.status, *arguments)

    def stop(self) -> None:
        self._stopping.set()

    def hurry(self) -> None:
        if self._has_started:
            self._gateway.hurry()

    async def _start(self, revision: Revision) -> None:
        prepare_process(self._options, revision)
        self._gateway = Gateway(self._options, revision, self._parts)
        await self._gateway.open(self._cleanup)  # what is wrong with a Secret is the supervisor's to report
        self._gateway.start_jobs(self._cleanup, self._follow)
        self._has_started = True

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(FOLLOW_SECONDS)
            async with self._changing:
                await self._gateway.follow()

    def _end_everywhere(self, client_id: str, done: Callable[[], None]) -> None:
        async def end() -> None:
            await self._link.call("end_withdrawn_will", client_id)
            done()

        self._tasks.start("withdrawn will", end())
