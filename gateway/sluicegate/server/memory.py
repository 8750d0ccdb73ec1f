"""How much memory the gateway may hold for its clients."""

import contextlib
import os
from pathlib import Path

from sluicegate.resources.endpoint import Limits

_OVERHEAD_BYTES = 150 * 2**20  # of the process, beyond its budget
_IDLE_CLIENT_BYTES = 10 * 2**10
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """The container's limit, or else the machine's memory."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # it says "max" where there is none
            limits.append(int(Path(path).read_text()))
    return min(limits)


def most_workers(available: int) -> int:
    """How many leave at least half of the memory for clients, beside their supervisor."""
    return max(available // 2 // _OVERHEAD_BYTES - 1, 1)


def budget_size(limits: Limits, available: int, clients: int, workers: int = 1) -> int:
    """For one process. Workers get equal shares, so none has to ask another before it reads."""
    processes = workers + (workers > 1)
    spare = available - processes * _OVERHEAD_BYTES - clients * _IDLE_CLIENT_BYTES
    return (limits.max_memory or max(spare, limits.least_memory)) // workers
