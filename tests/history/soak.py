"""A long run, which also watches the gateway's memory: `python -m history.soak`, with tests/ on PYTHONPATH."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from history import planted, trial
from history.judge import growth
from history.site import Fault

MOST_GROWTH_KIB = 2048  # for the allocator's slack; in a whole soak this is 8 bytes a message
_CUTS_AND_RELOADS = {Fault.CUT_CLIENT_LINKS: 27, Fault.CUT_BROKER_LINKS: 27, Fault.RELOAD: 24}
_RESTARTS = {Fault.RESTART_MOSQUITTO: 10, Fault.RESTART_ACTIVEMQ: 2}
_ENDS = {Fault.KILL_GATEWAY: 5, Fault.STOP_GATEWAY: 5}
_PER_CENT = _CUTS_AND_RELOADS | _RESTARTS | _ENDS


def plan(count, seed, *, queues, workers=1):
    """Only the first half ends gateways. A leak would die with the process, so one must live through the second."""
    counts = {fault: count * share // 100 for fault, share in _PER_CENT.items()}
    if not queues:
        del counts[Fault.RESTART_ACTIVEMQ]
    counts[Fault.CUT_CLIENT_LINKS] += count - sum(counts.values())
    ends = Counter({fault: counts.pop(fault) for fault in _ENDS})
    if workers > 1:  # in place of half of these cuts
        ends[Fault.KILL_WORKER] = counts[Fault.CUT_CLIENT_LINKS] // 2
        counts[Fault.CUT_CLIENT_LINKS] -= ends[Fault.KILL_WORKER]
    others, early = trial.shuffled(counts, seed), count // 2 - ends.total()
    return trial.shuffled(Counter(others[:early]) + ends, seed) + others[early:]


def _options():
    parser = argparse.ArgumentParser(prog="python -m history.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=200, help="24 at least")
    parser.add_argument("--workers", type=int, default=1, help="with several, one is killed now and then")
    parser.add_argument("--no-queues", action="store_true", help="leave out ActiveMQ and its clients")
    parser.add_argument("--no-gateway", action="store_true", help="use a plain relay, to see what the brokers do")
    parser.add_argument("--plant", action="append", choices=planted.BUGS, default=[], help="a bug for it to find")
    options = parser.parse_args()
    if options.faults < 24:
        parser.error("memory is sampled after each fault, and fewer than 24 show no trend")
    if options.workers > 1 and (options.no_gateway or options.plant):
        parser.error("--workers needs a gateway, and planted bugs do not reach its workers")
    return options


def _is_flat(memory):
    sent, sizes = zip(*memory, strict=True)
    grown = growth(sizes)
    print(f"The last gateway process lived through {sent[-1] - sent[0]:,} messages and {len(memory) - 1} faults.")
    print(f"Resident KiB: {sizes[0]:,} at first, {max(sizes):,} at most, {sizes[-1]:,} at last.")
    print(
        f"From its second quarter to its fourth it grew by {grown:,.0f} KiB; {MOST_GROWTH_KIB:,} is the most allowed."
    )
    return grown <= MOST_GROWTH_KIB


def main():
    options, folder = _options(), Path(tempfile.mkdtemp(prefix="sluicegate-soak-"))
    queues, guarded = not options.no_queues, not options.no_gateway
    faults = plan(options.faults, options.seed, queues=queues, workers=options.workers)
    print(f"Seed {options.seed}:", ", ".join(f"{n} {fault.name.lower()}" for fault, n in Counter(faults).items()))
    print(f"Logs are in {folder}, and stay there if the run fails.", flush=True)
    cast = {"queues": queues, "guarded": guarded, "bugs": [planted.BUGS[name] for name in options.plant]}
    report = trial.run(
        folder, seed=options.seed, messages=options.messages, faults=faults, workers=options.workers, **cast
    )
    print(f"{report.sent:,} sent, {report.logins:,} logins, {report.seconds:.0f} s.")
    print("Arrived:", ", ".join(f"{count:,} at {name}" for name, count in report.arrived.items()))
    print(report.summary() or "No violation.")
    flat = not guarded or "stalled" in report.kinds or _is_flat(report.memory)
    if report.violations or not flat:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
