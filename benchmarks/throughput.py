"""MQTT through the gateway, behind 1,000 policies, beside HAProxy and Mosquitto's own ACL.

Each figure is the median over rounds in which the two are measured back to back, so that a busy machine slows both.
"""

import statistics
import sys
from dataclasses import replace

from benchmarks.load import Workload, median_delay, throughput
from benchmarks.stand import Report, granted_topics, policies, stand
from support.manifests import access_filter
from support.mqtt import V311

ROUNDS = 7
SELECTOR = "Selector:content.lat BETWEEN 47 AND 49 AND content.lon < 12"
WORKLOADS = {  # each with the least share of HAProxy's throughput
    "QoS 0": (Workload(60_000, qos=0, window=1000), 0.9),
    "QoS 1": (Workload(40_000), 0.85),
    "QoS 1, 50 publishers to 50 subscribers": (Workload(800, pairs=50), 0.85),
    "QoS 1, MQTT 3.1.1": (Workload(40_000, version=V311), 0.75),
    "QoS 1, a selector on every message": (Workload(40_000, rule=SELECTOR), 0.7),
    "QoS 1, 50 to 50 with a window of one": (Workload(300, pairs=50, window=1), 0.6),
}
SCHEMA = access_filter("schema", "JSONSchema", '{"required": ["lat", "lon"]}', stages=["Publish"])
FILTERED = {  # each with the bytes that it removes, and the least share
    "a schema": ([SCHEMA], 0, 0.85),
    "a schema and Redact": ([SCHEMA, access_filter("redact", "Redact", "$.lon")], len(',"lon":11.5'), 0.7),
}


def paired(ours: int, theirs: int, work: Workload) -> tuple[float, float]:
    """The gateway's throughput, and its ratio to the other's."""
    rounds = [(throughput(ours, work), throughput(theirs, replace(work, redacted=0))) for _ in range(ROUNDS)]
    return statistics.median(a for a, _ in rounds), statistics.median(a / b for a, b in rounds)


def main() -> bool:
    report = Report()
    with stand() as servers:
        broker = servers.broker()
        gateway, haproxy = servers.gateway(broker, *policies(1000)).port, servers.haproxy(broker)
        for name, (work, least) in WORKLOADS.items():
            rate, share = paired(gateway, haproxy, work)
            report.add(f"{name}: messages a second", rate)
            report.add(f"{name}: share of HAProxy", share, least=least)
        for name, (filters, redacted, least) in FILTERED.items():
            names = [each["metadata"]["name"] for each in filters]
            filtering = servers.gateway(broker, *policies(1000), *filters, filters=names).port
            share = paired(filtering, haproxy, Workload(40_000, is_labelled=True, redacted=redacted))[1]
            report.add(f"QoS 1, {name}: share of HAProxy", share, least=least)
        recording = servers.gateway(broker, *policies(1000), accessLog={}).port
        report.add("QoS 1, access log on: share of HAProxy", paired(recording, haproxy, Workload(40_000))[1], least=0.8)
        with_acl = servers.broker("".join(f"topic {topic}\n" for topic in granted_topics(1000)))
        report.add("QoS 1: times Mosquitto's ACL", paired(gateway, with_acl.port, Workload(20_000))[1], least=1.8)
        added = statistics.median(median_delay(gateway) - median_delay(haproxy) for _ in range(ROUNDS))
        report.add("1,000 a second: median µs more than HAProxy", added * 1e6, most=100)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
