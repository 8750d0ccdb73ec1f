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


def budget_size(limits: Limits, available: int, clients: int) -> int:
    spare = available - _OVERHEAD_BYTES - clients * _IDLE_CLIENT_BYTES
    return limits.max_memory or max(spare, limits.least_memory)
