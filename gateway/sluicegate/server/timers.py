"""Timers for sessions. Each has one or two long ones, and a timer of the event loop takes half a kilobyte."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

from sluicegate.protocols.context import Timer

_LONG_SECONDS, _LONGEST_SECONDS = 1.0, 1e9
_STEP_SECONDS = 0.05


class Timers:
    """Long timers are rounded up to a step, and those of one step share a timer of the event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._steps: dict[int, _Step] = {}

    def later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        if not _LONG_SECONDS <= seconds <= _LONGEST_SECONDS:
            return self._loop.call_later(seconds, callback)
        number = math.ceil((self._loop.time() + seconds) / _STEP_SECONDS)
        if (step := self._steps.get(number)) is None:
            alarm = self._loop.call_at(number * _STEP_SECONDS, self._begin, number)
            step = self._steps[number] = _Step(self._steps, number, alarm, {})
        timer = _LongTimer(step)
        step.callbacks[timer] = callback
        return timer

    def _begin(self, number: int) -> None:
        """Each runs as a callback of its own, so that one's exception costs the others nothing."""
        for timer in self._steps[number].callbacks:
            self._loop.call_soon(timer.run)


@dataclass(slots=True)
class _Step:
    among: dict[int, "_Step"]
    number: int
    alarm: asyncio.TimerHandle
    callbacks: dict["_LongTimer", Callable[[], None]]


@dataclass(slots=True, eq=False)
class _LongTimer:
    step: _Step

    def run(self) -> None:
        if callback := self.step.callbacks.get(self):  # unless an earlier one has cancelled it
            self.cancel()
            callback()

    def cancel(self) -> None:
        step = self.step
        if step.callbacks.pop(self, None) and not step.callbacks:
            step.alarm.cancel()
            del step.among[step.number]
