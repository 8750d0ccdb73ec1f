"""How many workers `--workers auto` means."""

import contextlib
import math
import os
from pathlib import Path

from sluicegate.resources.workers import MOST_WORKERS
from sluicegate.server.memory import available_memory, most_workers

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_AND_PERIOD = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # in cgroups 2 and 1


def automatic_workers() -> int:
    return min(available_cores(), most_workers(available_memory()), MOST_WORKERS)


def available_cores(cgroup: Path = _CGROUP) -> int:
    """The container's CPU limit, rounded up, or else the cores that the process may run on."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for files in _QUOTA_AND_PERIOD:
        with contextlib.suppress(OSError, ValueError):  # the quota is "max" or -1 where there is none
            quota, period = map(int, " ".join((cgroup / file).read_text() for file in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)
