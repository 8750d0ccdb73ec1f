"""Requests take turns at judging messages, so that however many come at once, other clients are served between."""

import asyncio
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from time import perf_counter

from sluicegate.enforcement.delivery import Deliver
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import apply_rules
from sluicegate.engine.decisions import Refusal
from sluicegate.filters.rules import Rules
from sluicegate.protocols.session import TURN_SECONDS

_PAUSE_SECONDS = 0.001  # a timer, unlike a callback, lets the sockets be read first
_SMALL_BYTES = 64 * 2**10


class Turns:
    """Each job judges one message, in steps. Small ones wait for no large one, and one of each is open at a time."""

    def __init__(self) -> None:
        self._lanes: tuple[deque[Iterator[None]], ...] = (deque(), deque())
        self._ends: float | None = None  # of the turn that all requests share, if one has begun
        self._is_running = False

    def take(self, job: Iterator[None], size: int) -> None:
        """The job begins at once if there is time."""
        self._lanes[size > _SMALL_BYTES].append(job)
        self._run()

    def _run(self) -> None:
        if self._is_running:
            return
        self._is_running = True
        try:
            while any(self._lanes) and self._has_time():
                for lane in self._lanes:
                    if lane and next(lane[0], self) is self:
                        lane.popleft()
        finally:
            self._is_running = False

    def _has_time(self) -> bool:
        if self._ends is None:
            self._ends, loop = perf_counter() + TURN_SECONDS, asyncio.get_running_loop()
            loop.call_soon(loop.call_later, _PAUSE_SECONDS, self._resume)
        return perf_counter() < self._ends

    def _resume(self) -> None:
        self._ends = None
        self._run()


def ruled(principal: Principal, rules: Rules, passed: Deliver) -> Generator[None, None, Deliver | Refusal]:
    """Hold a message that the policies have passed to a subscriber's rules, one rule in each step."""
    for step in rules.steps:
        yield
        result = apply_rules(principal, replace(rules, steps=(step,)), passed.message)
        if isinstance(result, Refusal):
            return principal.refuse_message(passed.takers[0].decision.action, passed.message.destination, result)
        passed.message = result
    return passed
