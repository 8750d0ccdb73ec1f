"""The one thread on which the operator runs the gateway's engine.

Compiling thousands of policies must not stall the probes or the Lease, and filter plugins are promised one thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

_THREAD = ThreadPoolExecutor(1, thread_name_prefix="engine")
_REVIEWING = asyncio.Lock()


async def compute(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, function, *arguments)


async def compute_for_review(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Reviews queue apart, so that however many there are, a revocation waits for at most one."""
    async with _REVIEWING:
        return await compute(function, *arguments)
