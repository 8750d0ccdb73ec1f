"""5,000 aircraft publish 1,000 positions a second to one topic, and 50 controllers each want only their own sector."""

import json
import random
import sys
import time

from benchmarks.load import connect
from benchmarks.stand import Report, cpu_seconds, stand
from support.manifests import messaging_policy
from support.mqtt import MARKER

AIRCRAFT, RATE, SECONDS = 5000, 1000, 20
SECTORS = [(lat, lon) for lat in range(45, 55) for lon in range(5, 15, 2)]  # each one degree by two


def main() -> bool:
    report, chance = Report(), random.Random(1)
    positions = [
        {"id": number % AIRCRAFT, "n": number, "lat": chance.uniform(45, 55), "lon": chance.uniform(5, 15)}
        for number in range(RATE * SECONDS)
    ]
    with stand() as servers:
        gateway = servers.gateway(
            servers.broker(), messaging_policy("track", "Track"), messaging_policy("control", "control")
        )
        controllers = [connect(gateway.port, f"controller-{number}") for number in range(len(SECTORS))]
        for controller, (lat, lon) in zip(controllers, SECTORS, strict=True):
            rule = f"Selector:content.lat >= {lat} AND content.lat < {lat + 1}"
            rule += f" AND content.lon >= {lon} AND content.lon < {lon + 2}"
            controller.subscribe("Track", qos=0, user_properties=[("filter", rule)])
            controller.subscribe("control", qos=0)
        aircraft = [connect(gateway.port, f"aircraft-{number}") for number in range(AIRCRAFT)]

        cpu_before, started = cpu_seconds(gateway.process.pid), time.perf_counter()
        for position in positions:
            time.sleep(max(started + position["n"] / RATE - time.perf_counter(), 0))
            aircraft[position["id"]].publish("Track", json.dumps(position), qos=0, content_type="application/json")
        sent = time.perf_counter()
        # The broker has them all once every aircraft that may still have one under way has had an answer.
        for position in positions[-RATE:]:
            aircraft[position["id"]].ping()
        aircraft[0].publish("control", MARKER, qos=0)
        seen = [sorted(json.loads(text)["n"] for text in controller.payloads_before()) for controller in controllers]
        ended = time.perf_counter()
        cores = (cpu_seconds(gateway.process.pid) - cpu_before) / (ended - started)
        decisions = sum(gateway.outcomes("deliver").values()) - len(controllers)

    wanted = [
        [p["n"] for p in positions if lat <= p["lat"] < lat + 1 and lon <= p["lon"] < lon + 2] for lat, lon in SECTORS
    ]
    report.add("decisions a second", decisions / (sent - started))
    report.add("controllers that did not get exactly their positions", sum(map(list.__ne__, seen, wanted)), most=0)
    report.add("cores used by the gateway", cores, most=1)
    report.add("seconds from the last position to having read them all", ended - sent, most=2)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
