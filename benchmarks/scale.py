"""How the gateway's costs grow with policies and connections, and what starting and reloading cost."""

import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.load import Workload, connect, delays, throughput
from benchmarks.stand import Report, Stand, cpu_seconds, policies, resident_mib, stand
from support.gateway import Gateway
from support.manifests import messaging_policy

ROUNDS = 5
CONNECTIONS = 9000


def policy_growth(servers: Stand, report: Report) -> None:
    broker = servers.broker()
    few, many = (servers.gateway(broker, *policies(count)) for count in (10, 10_000))

    def cost(gateway: Gateway, work: Workload) -> float:
        before = cpu_seconds(gateway.process.pid)
        throughput(gateway.port, work)
        return (cpu_seconds(gateway.process.pid) - before) / work.messages

    for name, work in (("one topic", Workload(40_000)), ("a new topic each", Workload(20_000, fresh_topics=True))):
        rounds = [(cost(many, work), cost(few, work)) for _ in range(2 * ROUNDS + 1)]
        report.add(f"{name}: CPU µs a message, 10,000 policies", statistics.median(a for a, _ in rounds) * 1e6)
        # The allowance is for the noise between two processes.
        report.add(f"{name}: times the cost with 10 policies", statistics.median(a / b for a, b in rounds), most=1.1)


def start_and_connections(servers: Stand, report: Report) -> None:
    gateway = servers.gateway(servers.broker(), *policies(1000))
    starts = []
    for _ in range(ROUNDS):
        gateway.kill()
        started = time.perf_counter()
        gateway.run()
        starts.append(time.perf_counter() - started)
    report.add("seconds to start, 1,000 policies", statistics.median(starts), most=1)
    idle = resident_mib(gateway.process.pid)
    report.add("MiB when idle, 1,000 policies", idle, most=70)

    started = time.perf_counter()
    clients = [connect(gateway.port, f"idle-{number}") for number in range(CONNECTIONS)]
    report.add("logins a second, one after another", len(clients) / (time.perf_counter() - started))
    each = (resident_mib(gateway.process.pid) - idle) * 1024 / len(clients)
    report.add(f"KiB for each of {gateway.status()['connections']:,} idle clients", each, most=10)
    report.add("QoS 1 messages a second beside them", throughput(gateway.port, Workload(40_000)))
    report.add("longest ms that a reload holds up traffic beside them", reload_stall(gateway), most=100)


def reload_stall(gateway: Gateway) -> float:
    """The longest delay of a message, in ms, while the policies are replaced several times."""
    texts = [gateway.text(messaging_policy("new", f"new/{number}"), *policies(999)) for number in range(ROUNDS)]
    with ProcessPoolExecutor(1) as elsewhere:
        probe = elsewhere.submit(delays, gateway.port, 2.0 * ROUNDS)
        for text in texts:
            time.sleep(0.5)
            with gateway.changing_revision():
                gateway.write(text)
        if probe.done():
            raise RuntimeError("the reloads outlasted the traffic that was to time them")
        return max(probe.result()) * 1000


def main() -> bool:
    report = Report()
    for measure in (policy_growth, start_and_connections):
        with stand() as servers:
            measure(servers, report)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
