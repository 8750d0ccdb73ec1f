"""Listing and replaying dead letters beside live traffic: `PYTHONPATH=tests python -m benchmarks.dead_letters`."""

import argparse
import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.stand import Report, cpu_seconds, stand
from support.commands import ask
from support.gateway import Gateway
from support.manifests import access_filter, messaging_policy
from support.valkey import Valkey

MOST_GROWTH = 1.5  # of the processor time for each letter. A listing is so short that the live client blurs it.
LONGEST_HOLD_UP_MS = 250
CONTENT = "fair".ljust(256, ".")


def needing(text):
    check = access_filter("check", "Contains", text, onReject="DeadLetter")
    return messaging_policy("checked", "checked", filters=["check"]), messaging_policy("live", "live"), check


def beside_traffic(gateway, *words):
    """The command's answer, its seconds, the gateway's seconds on the processor, and the longest round trip."""
    with gateway.client("live") as client, ThreadPoolExecutor() as threads:
        began, used, longest = time.perf_counter(), cpu_seconds(gateway.process.pid), 0.0
        command = threads.submit(ask, gateway, "dead-letters", *words)
        while not command.done():
            sent = time.perf_counter()
            client.publish("live")
            longest = max(longest, time.perf_counter() - sent)
            time.sleep(0.02)
    return command.result().json, time.perf_counter() - began, cpu_seconds(gateway.process.pid) - used, longest


def measure(gateway, store, sizes, report):
    each_letter = {"list": [], "replay": []}
    for size in sizes:
        settings = {"deadLetter": {"topic": "dead", "keep": size}}
        gateway.reload(*needing("good"), **settings)
        with gateway.client("sender") as sender:
            for _ in range(size):
                sender.publish("checked", CONTENT)
        gateway.reload(*needing("fair"), **settings)
        for name, *options in (["list"], ["replay", "--all"]):
            answer, seconds, used, longest = beside_traffic(gateway, name, *options)
            if (done := answer.get("replayed", len(answer.get("letters", ())))) != size:
                raise SystemExit(f"{name} got through {done} of {size} letters")
            each_letter[name].append(used / size)
            report.add(f"{store}, {name} {size:,}: seconds", seconds)
            report.add(f"{store}, {name} {size:,}: longest round trip, ms", longest * 1000, most=LONGEST_HOLD_UP_MS)
    for name, costs in each_letter.items():
        report.add(f"{store}, {name}: growth of the CPU time for each letter", costs[-1] / costs[0], most=MOST_GROWTH)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--letters", type=int, nargs="+", default=[1000, 10_000])
    sizes, report = parser.parse_args().letters, Report()
    with stand() as servers, tempfile.TemporaryDirectory() as folder:
        broker = servers.broker()
        for store in ("SQLite", "Redis"):
            with contextlib.ExitStack() as cleanup:
                gateway = cleanup.enter_context(Gateway(Path(folder, store), broker.port))
                if store == "Redis":
                    gateway.arguments += ["--state", cleanup.enter_context(Valkey(Path(folder, "valkey"))).url]
                measure(gateway.start(), store, sizes, report)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
