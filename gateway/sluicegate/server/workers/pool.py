"""Keeping a gateway's workers running and on one revision, and asking them."""

import asyncio
import contextlib
import logging
import pickle
import random
import socket
import time
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import Any

from sluicegate.admin.status import Status
from sluicegate.admin.workers import Answer, Counts, Question, Workers
from sluicegate.enforcement.access_log import Batch
from sluicegate.engine.revision import Revision
from sluicegate.net.listeners import Place
from sluicegate.server.gateway import Options
from sluicegate.server.workers.child import Child
from sluicegate.server.workers.link import LinkError
from sluicegate.server.workers.shared import SharedMemory
from sluicegate.tasks import Tasks
from sluicegate.telemetry.access_output import AccessOutput

_ANSWER_SECONDS = 2.0
_LEAST_SECONDS_BETWEEN_STARTS = 1.0
_LOOK_SECONDS = 0.01

log = logging.getLogger("sluicegate")


class WorkerPool(Workers):
    def __init__(self, options: Options, memory: SharedMemory, output: AccessOutput) -> None:
        self._options, self._memory, self._output = options, memory, output
        self._hash_seed = random.SystemRandom().randrange(1, 2**32)
        self._children: deque[Child] = deque()  # the first is next in turn for a connection
        self._keepers: list[asyncio.Task[None]] = []
        self._tasks, self._is_stopping = Tasks(), False
        self._revision, self._pickled_bundle = "", b""
        self._last_counts: dict[Child, dict[object, Counts]] = {}  # by question
        self._counts_of_ended: dict[object, Counts] = {}
        self.last_end = ""  # how a worker last ended unbidden

    @property
    def serving(self) -> int:  # type: ignore[override]
        return sum(bool(child.pulse.places) for child in self._children)

    @property
    def sees_rabbitmq(self) -> bool:
        return any(child.pulse.sees_rabbitmq for child in self._children)

    @property
    def is_in_step(self) -> bool:
        """Whether no client is served under an earlier revision than the last that was sent."""
        return all(child.bundle is self._pickled_bundle for child in self._children)

    # Starting and stopping

    async def start(self, revision: Revision) -> bool:
        """Return once all of them serve, or with False once one has ended."""
        await self.send(revision)
        self._keepers = [asyncio.create_task(self._keep(slot)) for slot in range(self._options.workers)]
        while not (self.last_end or (len(self._children) == len(self._keepers) and self.is_in_step)):
            await asyncio.sleep(_LOOK_SECONDS)
        return not self.last_end

    async def send(self, revision: Revision) -> None:
        """It waits for none of them. They get the bundle, since what the files mean depends on earlier revisions."""
        self._pickled_bundle = await asyncio.to_thread(pickle.dumps, revision.bundle)
        self._revision = revision.id
        for child in self._children:
            self._tasks.start("reloading", child.adopt(self._revision, self._pickled_bundle))

    async def drain(self) -> None:
        self._is_stopping = True
        self.tell("stop")
        await asyncio.gather(*self._keepers)

    async def kill(self) -> None:
        self._is_stopping = True
        for child in self._children:
            child.kill()
        await asyncio.gather(*self._keepers)

    def tell(self, method: str) -> None:
        for child in self._children:
            self._tasks.start(method, _tell(child, method))

    async def _keep(self, slot: int) -> None:
        while not self._is_stopping:
            due = time.monotonic() + _LEAST_SECONDS_BETWEEN_STARTS
            try:
                end = await self._run(slot)
            except OSError as error:
                end = f"it could not be started: {error.strerror}"
            if self._is_stopping:
                return
            self.last_end, self.replaced = end, self.replaced + 1
            log.error("worker ended", extra={"fields": {"worker": slot + 1, "error": end}})
            await asyncio.sleep(due - time.monotonic())

    async def _run(self, slot: int) -> str:
        child = await Child.start(slot, self._options, self._memory.descriptor, self._hash_seed)
        self._children.append(child)
        self._last_counts[child] = {}
        if self._is_stopping:
            child.kill()
        self._tasks.start("starting", child.adopt(self._revision, self._pickled_bundle))
        try:
            return await child.supervise(self, lambda: self._output.seconds_stuck)
        finally:
            self._children.remove(child)
            self._memory.forget(slot)
            for question, counts in self._last_counts.pop(child).items():
                self._counts_of_ended[question] = _sum((self._counts_of_ended.get(question, {}), counts))

    # What the supervisor's ports call

    def offer(self, place: Place, connection: socket.socket) -> bool:
        """Give it to the next in turn that is prompt and takes it."""
        for _ in range(len(self._children)):
            self._children.rotate(-1)
            if self._children[-1].is_prompt and self._children[-1].offer(place, connection):
                return True
        return False

    async def ask(self, question: Question[..., Answer], *arguments: object) -> list[Answer]:
        return list((await self._answers(question, *arguments)).values())

    async def total(self, question: Question[[], Counts]) -> Counts:
        for child, counts in (await self._answers(question)).items():
            self._last_counts.get(child, {})[question] = counts
        return _sum(each.get(question, {}) for each in (self._counts_of_ended, *self._last_counts.values()))

    async def _answers(self, question: Question[..., object], *arguments: object) -> dict[Child, Any]:
        answers = {}

        async def ask(child: Child) -> None:
            with contextlib.suppress(LinkError, TimeoutError):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    answers[child] = await child.link.call("answer", question, *arguments)

        asked = sorted((child for child in self._children if child.bundle), key=lambda child: child.pid)
        await asyncio.gather(*map(ask, asked))
        return {child: answers[child] for child in asked if child in answers}

    # What workers call

    async def write_records(self, batch: Batch) -> None:
        written, loop = asyncio.Event(), asyncio.get_running_loop()
        self._output.write(batch, lambda: loop.is_closed() or loop.call_soon_threadsafe(written.set))
        await written.wait()

    async def end_withdrawn_will(self, client_id: str) -> None:
        await self.ask(_end_withdrawn_will, client_id)


async def _end_withdrawn_will(status: Status, client_id: str) -> None:
    status.connections.withdrawn_wills.end_here(client_id)


async def _tell(child: Child, method: str) -> None:
    with contextlib.suppress(LinkError):
        await child.link.call(method)


def _sum(parts: Iterable[Counts]) -> Counts:
    total: dict[Hashable, float] = defaultdict(int)
    for part in parts:
        for key, count in part.items():
            total[key] += count
    return dict(total)
