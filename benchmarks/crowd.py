"""What costly clients cost the others, at a usual size and at ten times it: delay, memory and processor time."""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.load import delays
from benchmarks.stand import Report, Stand, cpu_seconds, stand
from support.gateway import Gateway
from support.manifests import access_filter, messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import V5, Kind
from support.mqtt_packets import encode

BUDGET_MIB, OVERHEAD_MIB = 64, 150
LARGE = bytes(3 * 2**20)
PROBE_SECONDS = 5.0
COSTLY = {"user": "costly", "password": "any"}
RESOURCES = (
    messaging_policy("redacted", "redacted", filters=["no-names"]),
    messaging_policy("queued", "queued", maxMessages=100_000),
    messaging_policy("rest", "*"),
    access_filter("no-names", "Redact", "$..name"),
)


def document(records: int) -> str:
    return json.dumps({"items": [{"name": f"n{number}", "value": number} for number in range(records)]})


def subscriptions(gateway: Gateway, _broker: Mosquitto, scale: int) -> None:
    """One SUBSCRIBE of 1,000 filters."""
    gateway.client("costly", **COSTLY).subscribe(*(f"site/{number}/+" for number in range(1000 * scale)))


def rules(gateway: Gateway, broker: Mosquitto, scale: int) -> None:
    """One user's 20 connections, each with its own expression over the same 20 messages of 200 KiB."""
    readers = [gateway.client(f"costly-{number}", **COSTLY) for number in range(20 * scale)]
    for number, reader in enumerate(readers):
        reader.subscribe("ruled", "end", user_properties=[("filter", f"Regex:[a-m]+z{number}|^end")])
    source = broker.client("source")
    for number in range(20):
        source.publish("ruled", document(6000 + number))
    source.publish("end", "end")
    for reader in readers:
        reader.socket.settimeout(None)
        reader.expect(Kind.PUBLISH)


def fan_out(gateway: Gateway, broker: Mosquitto, scale: int) -> None:
    """Ten messages of 30 KiB, redacted for 50 subscribers."""
    readers = [gateway.subscriber(f"reader-{number}", "redacted") for number in range(50 * scale)]
    source = broker.client("source")
    for number in range(10):
        source.publish("redacted", document(1000 + number))
        for reader in readers:
            reader.receive()


def unfinished_packets(gateway: Gateway, _broker: Mosquitto, scale: int) -> None:
    """20 clients each send all but the last byte of 3 MiB, as far as they are read."""
    for number in range(20 * scale):
        client = gateway.client(f"unfinished-{number}", **COSTLY)
        client.socket.settimeout(0.02)
        with contextlib.suppress(TimeoutError):
            client.send(encode(client.publication("t", LARGE), V5)[:-1])


def stalled_subscribers(gateway: Gateway, broker: Mosquitto, scale: int) -> None:
    """Five subscribers under a large `maxMessages` read none of 240 messages of 256 KiB."""
    for number in range(5 * scale):
        gateway.subscriber(f"stalled-{number}", "queued", **COSTLY)
    source = broker.client("source")
    for number in range(240):
        source.publish("queued", bytes([number]) + LARGE[: 2**18])


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(servers: Stand, work: Callable[[Gateway, Mosquitto, int], None], scale: int) -> tuple[float, float, float]:
    """The processor time of the work alone; then, beside it again, a bystander's longest delay and the peak memory."""
    costs, limits = [], {"maxMemory": f"{BUDGET_MIB}Mi"}
    with ProcessPoolExecutor(1) as elsewhere:
        for has_bystander in (False, True):
            broker = servers.broker()
            gateway = servers.gateway(broker, *RESOURCES, limits=limits, authentication={"passwords": "Broker"})
            if has_bystander:
                probe = elsewhere.submit(delays, gateway.port, PROBE_SECONDS, 0.005)
                time.sleep(0.5)
            before = cpu_seconds(gateway.process.pid)
            work(gateway, broker, scale)
            costs.append(cpu_seconds(gateway.process.pid) - before)
        return costs[0], max(probe.result()), peak_mib(gateway.process.pid)


def main() -> int:
    report = Report()
    for work in (subscriptions, rules, fan_out, unfinished_packets, stalled_subscribers):
        name, costs = work.__name__.replace("_", " "), []
        for scale in (1, 10):
            with stand() as servers:
                cost, delay, memory = measure(servers, work, scale)
            costs.append(cost)
            report.add(f"{name}, {scale}x: longest ms that another client waits", delay * 1000, most=250)
            report.add(f"{name}, {scale}x: peak MiB", memory, most=BUDGET_MIB + OVERHEAD_MIB)
        # The allowance is for noise, and for caches that the larger size outgrows.
        report.add(f"{name}: times the processor time at 10x", costs[1] / costs[0], most=15)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
