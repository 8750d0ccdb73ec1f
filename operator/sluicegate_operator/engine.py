"""The one thread on which the operator runs the gateway's engine.

Compiling thousands of policies must not stall the probes or the Lease, and filter plugins are promised one thread.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

_THREAD = ThreadPoolExecutor(1, thread_name_prefix="engine")
_REVIEWING = asyncio.Lock()
_TURN = 0.05


async def compute(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, function, *arguments)


async def compute_in_turns(steps: Iterator[None]) -> None:
    """Long work goes to the back of the queue again and again, so that one namespace does not hold up the others."""

    def take_turn() -> bool:
        end = time.monotonic() + _TURN
        return all(time.monotonic() < end for _ in steps)

    finished = False
    while not finished:
        finished = await compute(take_turn)


async def compute_for_review(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Reviews queue apart, so that however many there are, a revocation waits for at most one."""
    async with _REVIEWING:
        return await compute(function, *arguments)
