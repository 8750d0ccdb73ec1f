"""Calling what is async in filter types: `start`, their checks within each filter's timeout, and `close`."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

from sluicegate.engine.revision import Revision
from sluicegate.filters.api import FilterType
from sluicegate.filters.chain import failure, outcome_of, stop_for
from sluicegate.filters.questions import Question
from sluicegate.resources.values import format_duration

START_SECONDS, CLOSE_SECONDS = 30.0, 2.0
_RESTART_SECONDS = 1.0  # between a start that failed and the next

log = logging.getLogger("sluicegate")


class Plugins:
    def __init__(self, started: set[FilterType]) -> None:
        """It keeps `started` up to date."""
        self._started = started
        self._starts: dict[FilterType, asyncio.Task[None]] = {}
        self._failed_at: dict[FilterType, float] = {}
        self._open: dict[Hashable, asyncio.Task[Any]] = {}  # the questions that are being asked

    def follow(self, revision: Revision) -> None:
        """Begin to start the types of its filters, where they have not started. Messages that need one wait for it."""
        self._begin(step.wait.kind for step in revision.filters.values() if step.wait)

    def _begin(self, kinds: Iterable[FilterType]) -> None:
        for kind in kinds:
            is_due = time.monotonic() > self._failed_at.get(kind, -_RESTART_SECONDS) + _RESTART_SECONDS
            if is_due and kind not in self._started and kind not in self._starts:
                self._starts[kind] = asyncio.create_task(self._start(kind))

    async def wait_for_start(self, kind: FilterType, seconds: float | None = None) -> bool:
        self._begin([kind])
        if starting := self._starts.get(kind):
            await asyncio.wait([starting], timeout=seconds)
        return kind in self._started

    async def outcome(self, question: Question) -> Any:
        """PASS, new content or a Stop, within the filter's timeout. Whatever the plugin does, this raises nothing."""
        key = question.shared_as()
        if (asking := self._open.get(key)) is None:
            asking = self._open[key] = asyncio.create_task(self._ask(question))
            asking.add_done_callback(lambda _: self._open.pop(key))
        return await asyncio.shield(asking)

    async def close(self) -> None:
        under_way = [*self._open.values(), *self._starts.values()]
        for task in under_way:
            task.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)
        kinds = list(self._started)
        self._started.clear()
        results = await asyncio.gather(*(_within(CLOSE_SECONDS, kind.close) for kind in kinds))
        for kind, result in zip(kinds, results, strict=True):
            if isinstance(result, BaseException):
                log.error("plugin did not close", extra={"fields": {"type": kind.name, "error": repr(result)}})

    async def _start(self, kind: FilterType) -> None:
        result = await _within(START_SECONDS, kind.start)
        del self._starts[kind]
        if isinstance(result, BaseException):
            self._failed_at[kind] = time.monotonic()
            log.error("plugin did not start", extra={"fields": {"type": kind.name, "error": repr(result)}})
        else:
            self._started.add(kind)

    async def _ask(self, question: Question) -> Any:
        step, wait, began = question.step, question.wait, time.monotonic()
        if not await self.wait_for_start(wait.kind, wait.seconds):
            return failure(step, f"the type {wait.kind.name} has not started")
        result = await _within(began + wait.seconds - time.monotonic(), partial(_check, question))
        step.stats.seconds += time.monotonic() - began
        if isinstance(result, _Overdue):
            return failure(step, f"it gave no answer within {format_duration(wait.seconds)}")
        if isinstance(result, BaseException):
            return stop_for(step, result)
        return outcome_of(step, question.message, result)


class _Overdue(TimeoutError):
    """Not the plugin's own TimeoutError."""


def _check(question: Question) -> object:
    step, message = question.step, question.message
    return step.check(message.unpacked() if step.unpacks else message, question.client)


async def _within(seconds: float, call: Callable[[], object]) -> object:
    """What the call returns or raises. It has a task of its own, as it might ignore being cancelled."""

    async def guarded() -> object:
        try:
            result = call()
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return error.with_traceback(None)

    task = asyncio.create_task(guarded())
    try:
        await asyncio.wait([task], timeout=seconds)
        return task.result() if task.done() else _Overdue()
    finally:
        task.cancel()
