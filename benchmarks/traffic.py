"""`suggest` and `diff --traffic` on long access logs: `PYTHONPATH=tests python -m benchmarks.traffic`."""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import count, islice
from pathlib import Path

from support.access_logs import record, save_log
from support.manifests import messaging_policy
from support.tools import save

MOST_GROWTH = 1.3  # of the time for each record, from the shortest log to the longest


def traffic(devices):
    """Devices report and get jobs, and a depot reads the reports. One record in ten is for a topic never seen again."""
    for n in count():
        name = f"van-{n // 10 % devices}"
        van = {"client": name, "user": name, "address": f"10.0.{n // 10 % devices // 250}.{n // 10 % 250}"}
        position = f"fleet/{name}/position"
        yield (
            record("Connect", **van),
            record("Subscribe", topic=f"jobs/{name}", **van),
            record("Subscribe", "depot", user="depot", topic="fleet/+/position"),
            record("Publish", topic=f"fleet/{name}/receipt/{n}", **van),
            record("Subscribe", topic=f"jobs/{name}", stage="deliver", **van),
            record("Subscribe", "depot", user="depot", topic=position, stage="deliver"),
            record("Publish", topic=position, count=10, **van),
        )[min(n % 10, 6)]


def measure(arguments, status):
    """Seconds on the processor, and the peak memory in MiB."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-m", "sluicegate", *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, ended, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        raise SystemExit(f"{arguments[0]} exited {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--devices", type=int, default=2000)
    options = parser.parse_args()
    each_record = {}
    with tempfile.TemporaryDirectory() as folder:
        own = messaging_policy("own", "fleet/${UserID}/*", "Publish", {"userIDs": ["van-*"]})
        old, new = save(Path(folder, "old.yaml"), mode="Audit"), save(Path(folder, "new.yaml"), own)
        print(f"{'':16}{'records':>10}{'CPU':>9}{'memory':>10}")
        for size in options.records:
            log = save_log(Path(folder, "access.jsonl"), islice(traffic(options.devices), size))
            cases = ("suggest", ["suggest", log], 0), ("diff --traffic", ["diff", old, new, "--traffic", log], 1)
            for title, arguments, status in cases:
                seconds, memory = measure(arguments, status)
                each_record.setdefault(title, []).append(seconds / size)
                print(f"{title:16}{size:10,}{seconds:8.1f}s{memory:6.0f} MiB", flush=True)
    if slow := [title for title, times in each_record.items() if times[-1] > times[0] * MOST_GROWTH]:
        raise SystemExit(f"not linear: {', '.join(slow)}")


if __name__ == "__main__":
    main()
