"""How long `explain`, `check` and `diff` take, start-up included: `PYTHONPATH=tests python -m benchmarks.tools`."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.manifests import access_filter, configuration, connection_policy, messaging_policy, to_yaml


def fleet(count, prefix="p", last_level="telemetry", most=100):
    """Policies of four common shapes, in turn."""
    shapes = (
        lambda n: {"topic": f"site/{n}/${{ClientID}}/{last_level}", "clients": {"userIDs": [f"site{n}-*"]}},
        lambda n: {"topic": f"plant/{n}/*", "except_": [f"plant/{n}/hr/*"], "clients": {"userIDs": [f"op{n}", "root"]}},
        lambda n: {"topic": f"+/line{n}/#", "actions": "Subscribe", "maxMessages": most},
        lambda n: {"topic": "home/${UserID}/*", "clients": {"userIDs": [f"user{n}"]}, "filters": ["small"]},
    )
    policies = [messaging_policy(f"{prefix}{n}", **shapes[n % len(shapes)](n)) for n in range(count)]
    bound = connection_policy("bound", {"clientIDs": ["${UserID}-*"]})
    return [bound, access_filter("small", "ContentLength", 1024), *policies]


def measure(arguments, status, rounds, environment):
    """The medians of the seconds on the clock and on the processor."""
    times = []
    for _ in range(rounds):
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "sluicegate", *arguments], capture_output=True, env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode != status or done.stderr:
            raise SystemExit(f"{arguments[0]} exited {done.returncode}: {done.stderr.decode()}")
        times.append((time.perf_counter() - started, sum(after[:2]) - sum(before[:2])))
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policies", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    count = options.policies
    with tempfile.TemporaryDirectory() as folder:

        def saved(name, resources):
            path = Path(folder, f"{name}.yaml")
            path.write_text(to_yaml(configuration(*resources, authentication={"passwords": "Broker"})))
            return str(path)

        small, old = saved("small", fleet(8)), saved("old", fleet(count))
        one_more = saved("one", [*fleet(count), messaging_policy("new", "alerts/*", "Subscribe")])
        renamed = saved("renamed", fleet(count, prefix="q")[::-1])
        reworked = saved("reworked", fleet(count, last_level="*", most=200))
        request = ["--action", "Publish", "--topic", "home/user3/a", "--client-id", "user3-1", "--user", "user3"]
        cases = [
            ("explain, 8 policies", ["explain", small, *request, "--content", "hello"], 0, 0.5),
            (f"check, {count} policies", ["check", old], 0, 5),
            ("diff, one added", ["diff", old, one_more], 1, 5),
            ("diff, all renamed and reversed", ["diff", old, renamed], 0, 5),
            ("diff, half of them changed", ["diff", old, reworked], 1, 5),
        ]
        # An installed package has its bytecode compiled, so one run that is not timed does that here.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        measure(cases[0][1], 0, 1, environment)
        print(f"{'':32}{'clock':>8}{'CPU':>8}{'target':>8}")
        for title, arguments, status, target in cases:
            clock, processor = measure(arguments, status, options.rounds, environment)
            print(f"{title:32}{clock:7.2f}s{processor:7.2f}s{target:7.1f}s", flush=True)


if __name__ == "__main__":
    main()
