"""STOMP through the gateway, behind 1,000 policies, beside HAProxy in front of the same broker.

One sender feeds one receiver with 128-byte messages, and a run fails unless all arrive, once and in order. Each figure
is the median over rounds in which the two are measured back to back, in turns. Name a broker to run only that one.
"""

import contextlib
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.load import pump
from benchmarks.stand import Report, cpu_seconds
from support.activemq import ActiveMQ
from support.gateway import Gateway
from support.haproxy import haproxy
from support.manifests import messaging_policy
from support.rabbitmq import RabbitMQ
from support.stomp import StompBroker, encode, unique
from support.stomp_site import StompSite, queue_policy

ROUNDS = 7
MESSAGES = 20_000
WINDOW = 500  # messages that the sender may have undelivered
LEAST_SHARE = 0.8
_ACK = re.compile(rb"\nack:([^\n]+)")
_NUMBER = re.compile(rb"\n\n([0-9]{8})")


@dataclass(frozen=True)
class Workload:
    kind: str
    ack: str
    receipts: bool = False


WORKLOADS = {
    "queue, client-individual": Workload("queue", "client-individual"),
    "the same, with receipts": Workload("queue", "client-individual", receipts=True),
    "queue, auto": Workload("queue", "auto"),
    "topic, auto": Workload("topic", "auto"),
}


def throughput(broker: StompBroker, port: int, work: Workload) -> float:
    """Messages delivered each second."""
    destination, numbers = f"/{work.kind}/{unique('load')}", [b"%08d" % number for number in range(MESSAGES)]
    frames = [
        encode("SEND", {"destination": destination, "receipt": int(n) if work.receipts else None}, n.ljust(128, b"x"))
        for n in numbers
    ]
    receiver = broker.stomp(port=port).subscribe(destination, ack=work.ack).socket
    sender = broker.stomp(port=port).socket

    def take(data: bytes, _received: int) -> tuple[list[int], bytes, bytes]:
        whole, _, rest = data.rpartition(b"\0")
        acks = [] if work.ack == "auto" else [b"ACK\nid:%b\n\n\0" % name for name in _ACK.findall(whole)]
        return list(map(int, _NUMBER.findall(whole))), b"".join(acks), rest

    rate = pump(sender, receiver, frames, WINDOW, take)
    broker.close_clients()
    return rate


def compare(report: Report, broker: StompBroker, folder: Path) -> None:
    policies = [queue_policy(f"p{number}", f"site-{number}.*") for number in range(998)]
    with Gateway(folder / "gateway", None) as gateway, haproxy(folder, broker.stomp_port) as (relay, _):
        StompSite(gateway, broker).serve(
            *policies, queue_policy("queues", "load*"), messaging_policy("topics", "load*")
        )
        for name, work in WORKLOADS.items():
            for port in (gateway.port, relay):  # to warm the broker up
                throughput(broker, port, work)
            cpu, rounds = cpu_seconds(gateway.process.pid), []
            for number in range(ROUNDS):
                order = (gateway.port, relay) if number % 2 else (relay, gateway.port)
                rounds.append({port: throughput(broker, port, work) for port in order})
            cpu, title = cpu_seconds(gateway.process.pid) - cpu, f"{broker.flavor}, {name}"
            report.add(f"{title}: messages a second", statistics.median(rates[gateway.port] for rates in rounds))
            report.add(f"{title}: CPU µs a message", cpu / ROUNDS / MESSAGES * 1e6)
            share = statistics.median(rates[gateway.port] / rates[relay] for rates in rounds)
            report.add(f"{title}: share of HAProxy", share, least=LEAST_SHARE)


def main(flavors: list[str]) -> bool:
    report = Report()
    for kind, options in ((ActiveMQ, {"quick": False}), (RabbitMQ, {})):
        if kind.flavor in flavors or not flavors:
            with contextlib.ExitStack() as cleanup:
                folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
                compare(report, cleanup.enter_context(kind(folder / "broker")).start(**options), folder)
    return report.missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
