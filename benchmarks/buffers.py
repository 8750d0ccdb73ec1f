"""What a stalled subscriber with `maxMessages: 1000` costs in memory while many more messages pass.

    PYTHONPATH=tests python -m benchmarks.buffers

The subscriber reads nothing. Messages go straight to the broker, a batch at a time, each batch once the gateway has
accounted for the last, so that the broker drops none and all of them do reach the gateway.
"""

import sys

from benchmarks.stand import Report, Stand, resident_mib, stand
from support.manifests import messaging_policy
from support.mqtt import V5, Kind
from support.mqtt_packets import encode
from support.processes import eventually

KEPT = 1000
PAYLOAD = bytes(1024)
BATCH = 5000
# Beyond the messages themselves: reads from the broker, the transport's buffer, and the allocator's slack.
OVERHEAD_MIB = 4


def measure(servers: Stand, report: Report, behavior: str, qos: int, total: int) -> None:
    broker = servers.broker()
    gateway = servers.gateway(broker, messaging_policy("p", "*", maxMessages=KEPT, maxMessagesBehavior=behavior))
    gateway.subscriber("stalled", "t", qos=qos)
    source = broker.client("source")
    eventually(lambda: gateway.metric("sluicegate_active_connections"))  # a first scrape has costs of its own
    idle, sizes = resident_mib(gateway.process.pid), []
    batch = b"".join(encode(source.publication("t", PAYLOAD, qos), V5) for _ in range(BATCH))
    for sent in range(BATCH, total + 1, BATCH):
        source.send(batch)
        for _ in range(BATCH if qos else 0):
            source.expect(Kind.PUBACK)
        eventually(lambda sent=sent: sum(gateway.outcomes("deliver").values()) >= sent - KEPT, "the batch", seconds=60)
        sizes.append(resident_mib(gateway.process.pid))
    case = f"{behavior}, {total:,} at QoS {qos}"
    report.add(f"{case}: discarded", gateway.outcomes("deliver")["discarded"])
    report.add(f"{case}: MiB over idle", max(sizes) - idle, most=round(KEPT * len(PAYLOAD) / 2**20) + OVERHEAD_MIB)
    report.add(f"{case}: MiB since 10,000", max(sizes) - sizes[1], most=1)


def main() -> int:
    report = Report()
    for qos, total in ((1, 50_000), (0, 1_000_000)):
        for behavior in ("DiscardOldMessages", "RejectNewMessages"):
            with stand() as servers:
                measure(servers, report, behavior, qos, total)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
