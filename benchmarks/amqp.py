"""AMQP through the gateway, behind 1,000 policies, beside HAProxy in front of the same RabbitMQ.

One publisher feeds one consumer with JSON of about 128 bytes, and a run fails unless all arrive, once and in order.
Each figure is the median over rounds in which the two are measured back to back, in turns.
"""

import contextlib
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pamqp.commands import Basic, Queue

from benchmarks.load import pump
from benchmarks.stand import Report, cpu_seconds
from support.amqp import AmqpServer, encode, publish
from support.amqp_site import AmqpSite
from support.gateway import Gateway
from support.haproxy import haproxy
from support.manifests import access_filter
from support.rabbitmq import RabbitMQ
from support.stomp import unique
from support.stomp_site import StompSite, queue_policy

ROUNDS = 7
MESSAGES = 20_000
WINDOW = 256  # messages that the publisher may have undelivered
_BODY = '{{"n":"{:08}","lat":48.1,"pad":"{}"}}'
_NUMBER = re.compile(rb'\{"n":"([0-9]{8})')
_LAST_BYTES = b'"}\xce'  # of a delivery


@dataclass(frozen=True)
class Workload:
    least_share: float
    settles: bool = True  # with publisher confirms, and an acknowledgement of each delivery
    sizes: int = 1  # the relay reads the frames of a run of equal size only once
    prefix: str = "plain"


WORKLOADS = {
    "no confirms": Workload(0.85, settles=False),
    "confirms and acks": Workload(0.85),
    "the same, sizes varying": Workload(0.85, sizes=16),
    "the same, with a selector": Workload(0.7, sizes=16, prefix="selected"),
}


def throughput(server: AmqpServer, work: Workload) -> float:
    """Messages delivered each second."""
    queue, numbers = unique(work.prefix), range(MESSAGES)
    bodies = (_BODY.format(number, "x" * (92 + number % work.sizes)) for number in numbers)
    frames = [publish(queue, body, content_type="application/json") for body in bodies]
    acks = [encode(Basic.Ack(number + 1)) for number in numbers] if work.settles else []
    consumer, sender = server.client(confirms=False), server.client(confirms=work.settles).socket
    consumer.ok(Queue.Declare(queue=queue, durable=True, auto_delete=True))
    consumer.ok(Basic.Qos(prefetch_count=WINDOW))
    consumer.ok(Basic.Consume(queue=queue, no_ack=not work.settles))

    def take(data: bytes, received: int) -> tuple[list[int], bytes, bytes]:
        whole, _, rest = data.rpartition(_LAST_BYTES)
        found = list(map(int, _NUMBER.findall(whole)))
        return found, b"".join(acks[received : received + len(found)]), rest

    rate = pump(sender, consumer.socket, frames, WINDOW, take)
    server.close_clients()
    return rate


def compare(report: Report, guarded: AmqpSite, relayed: AmqpServer) -> None:
    pid = guarded.gateway.process.pid
    for name, work in WORKLOADS.items():
        throughput(relayed, work)  # to warm the broker up
        cpu, rounds = cpu_seconds(pid), []
        for number in range(ROUNDS):
            order = (guarded, relayed) if number % 2 else (relayed, guarded)
            rounds.append({server: throughput(server, work) for server in order})
        report.add(f"{name}: messages a second", statistics.median(rates[guarded] for rates in rounds))
        report.add(f"{name}: CPU µs a message", (cpu_seconds(pid) - cpu) / ROUNDS / MESSAGES * 1e6)
        share = statistics.median(rates[guarded] / rates[relayed] for rates in rounds)
        report.add(f"{name}: share of HAProxy", share, least=work.least_share)


def main() -> bool:
    report, actions = Report(), ["Send", "Receive", "Configure"]
    resources = [
        *(queue_policy(f"p{number}", f"site-{number}.*") for number in range(998)),
        queue_policy("plain", "plain*", actions),
        queue_policy("selected", "selected*", actions, filters=["area"]),
        access_filter("area", "Selector", "content.lat BETWEEN 47 AND 49", stages=["Deliver"]),
    ]
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        broker = cleanup.enter_context(RabbitMQ(folder / "broker")).start()
        gateway = cleanup.enter_context(Gateway(folder / "gateway", None))
        port, _ = cleanup.enter_context(haproxy(folder, broker.amqp.port))
        compare(report, AmqpSite(StompSite(gateway, broker)).serve(*resources), AmqpServer(port))
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
