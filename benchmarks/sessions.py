"""What 100,000 stored sessions add to start-up, on each store.

    PYTHONPATH=tests python -m benchmarks.sessions

Start-up lasts until a durable client has resumed its session, which takes an answer from the store. Its policy asks
for notifications, so the gateway is reading all absent clients meanwhile. Rounds alternate with an empty store.
The first report shows when that reading has ended.
"""

import asyncio
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.stand import Report, Stand, cpu_seconds, resident_mib, stand
from sluicegate.engine.login import Login, Peer
from sluicegate.state.backend import Row
from sluicegate.state.database import Database
from sluicegate.state.location import Location
from sluicegate.state.records import Absence, SessionRecord, StoredSession, StoredSubscription
from sluicegate.state.rows import key_of, row_of
from support.manifests import messaging_policy
from support.mqtt import V5, durable
from support.processes import eventually
from support.valkey import Valkey

SESSIONS = 100_000
ROUNDS = 3


async def fill(place: Path | str) -> None:
    database = Database(lambda: Location("test", place))

    def row(key: str, _: bytes | None) -> Row | None:
        name, left = key.removeprefix(key_of("")), time.time() - 60
        subscription = StoredSubscription(f"jobs/{name}/#", ("Contains:urgent",), 1, 0, (f"jobs/{name}/#",))
        record = SessionRecord(name, "owner", Login(Peer("MQTT", "mqtt"), name), 86_400, False, (subscription,))
        return row_of(StoredSession(record, "gateway", left, Absence(left, left)))

    await database.update((key_of(f"van-{number}") for number in range(SESSIONS)), row)
    await database.close()


def measure(servers: Stand, report: Report, store: str, empty: Path | str, full: Path | str) -> None:
    asyncio.run(fill(full))
    broker = servers.broker()
    broker.subscriber("van-7", "jobs/van-7/#", **durable(V5)).disconnect()
    gateway = servers.gateway(
        broker,
        messaging_policy("jobs", "jobs/*", disconnectedClientNotification=True),
        notifications={"interval": "1s"},
    )
    bare_mib, watcher = resident_mib(gateway.process.pid), broker.subscriber("watcher", "sluicegate/disconnected")

    def start_up(place: Path | str) -> tuple[float, float]:
        """By the clock, and in the gateway's processor time, which a busy machine does not window."""
        gateway.kill()
        gateway.arguments, began = ["--state", place], time.monotonic()
        assert gateway.run().client("van-7", **durable(V5)).connack.session_present
        return time.monotonic() - began, cpu_seconds(gateway.process.pid)

    rounds = [(start_up(empty), start_up(full)) for _ in range(ROUNDS)]
    for position, unit in enumerate(("seconds", "CPU seconds")):
        report.add(f"{store}: {unit} to start when empty", statistics.median(bare[position] for bare, _ in rounds))
        added = statistics.median(laden[position] - bare[position] for bare, laden in rounds)
        report.add(f"{store}: {unit} that {SESSIONS:,} sessions add", added, most=1)

    gateway.client("writer").publish("jobs/van-8/1")
    eventually(lambda: select.select([watcher.socket], [], [], 0)[0], "a report", seconds=600)
    report.add(f"{store}: CPU seconds until the first report", cpu_seconds(gateway.process.pid))
    report.add(f"{store}: MiB for watching all absent clients", resident_mib(gateway.process.pid) - bare_mib)


def main() -> int:
    report = Report()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with stand() as servers:
            measure(servers, report, "SQLite", folder / "empty", folder / "full")
        with Valkey(folder / "valkey") as valkey, stand() as servers:
            measure(servers, report, "Valkey", f"{valkey.url}/0", f"{valkey.url}/1")
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
