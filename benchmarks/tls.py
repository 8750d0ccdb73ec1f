"""MQTT over TLS through the gateway, beside HAProxy terminating the same TLS before the same broker.

Each share is the median over rounds in which the two are measured back to back, so that a busy machine slows both.
"""

import ssl
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.load import Workload, connect
from benchmarks.stand import Report, cpu_seconds, policies, resident_mib, stand
from benchmarks.throughput import ROUNDS, paired
from support.certificates import Authority
from support.gateway import Gateway
from support.haproxy import haproxy

LEAST_SHARE = 0.6
IDLE_CLIENTS = 900
WORKLOADS = {
    "QoS 0": Workload(20_000, qos=0, window=1000),
    "QoS 1": Workload(15_000),
    "QoS 1, 50 to 50": Workload(300, pairs=50),
    "QoS 1, 50 to 50, window 1": Workload(300, pairs=50, window=1),
}


def logins_a_second(port: int, tls: ssl.SSLContext, count: int = 50) -> float:
    """One after another, each with a full handshake."""
    started = time.perf_counter()
    for number in range(count):
        connect(port, f"visitor-{number}", tls=tls).vanish()
    return count / (time.perf_counter() - started)


def idle_kib(port: int, pid: int, tls: ssl.SSLContext) -> float:
    connect(port, "first", tls=tls).vanish()
    before = resident_mib(pid)
    clients = [connect(port, f"idle-{number}", tls=tls) for number in range(IDLE_CLIENTS)]
    grown = resident_mib(pid) - before
    for client in clients:
        client.vanish()
    return grown * 1024 / IDLE_CLIENTS


def main(folder: Path) -> bool:
    report, authority = Report(), Authority(folder)
    identity, tls = authority.issue("server").secret, authority.client()
    (folder / "server.pem").write_text("".join(identity.values()))
    with stand() as servers:
        broker, terminating = servers.broker(), f"ssl crt {folder / 'server.pem'}"
        with (
            Gateway(folder, broker.port) as gateway,
            haproxy(folder, broker.port, bind=terminating) as (theirs, process),
        ):
            ours = gateway.port
            gateway.add_secret("server", **identity)
            listener = {"name": "tls", "protocol": "MQTT", "port": ours, "tls": {"secretName": "server"}}
            gateway.start(*policies(1000), listeners=[listener])
            pids = {"gateway": gateway.process.pid, "HAProxy": process.pid}
            for port, (who, pid) in zip((ours, theirs), pids.items(), strict=True):
                report.add(f"KiB for an idle client, {who}", idle_kib(port, pid, tls))
            for name, work in WORKLOADS.items():
                before = {who: cpu_seconds(pid) for who, pid in pids.items()}
                rate, share = paired(ours, theirs, replace(work, tls=tls))
                for who, pid in pids.items():
                    each = (cpu_seconds(pid) - before[who]) / (ROUNDS * work.messages * work.pairs)
                    report.add(f"{name}: CPU µs a message, {who}", each * 1e6)
                report.add(f"{name}: messages a second", rate)
                report.add(f"{name}: share of HAProxy", share, least=LEAST_SHARE)
            shares = [logins_a_second(ours, tls) / logins_a_second(theirs, tls) for _ in range(ROUNDS)]
            report.add("Logins with a full handshake: share of HAProxy", statistics.median(shares))
    return report.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
