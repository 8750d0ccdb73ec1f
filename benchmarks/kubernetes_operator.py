"""How fast an edit is enforced, and how the operator copes with many policies.

    python benchmarks/kubernetes_operator.py [latency] [scale] [growth]

`latency` needs a cluster, named by KUBECONFIG, that holds the images of `make e2e`. The others start their own etcd
and API server. The exit status is 1 if a target is missed.
"""

import argparse
import collections
import contextlib
import io
import itertools
import json
import re
import secrets
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from prometheus_client.parser import text_string_to_metric_families

from support.kube_control_plane import ControlPlane
from support.kube_operator import Operator, install
from support.kube_release import STARTUP, example, forwarded, released
from support.manifests import connection_policy, endpoint, messaging_policy
from support.processes import eventually

EDITS = 30
ENDPOINTS, POLICIES = 100, 2000
IDLE_SECONDS = 45  # longer than the interval between full lists


def report(what, value, unit, most=None):
    """Prints one figure, and returns whether it meets its target."""
    met = most is None or value <= most
    target = "" if most is None else f"  (at most {most}: {'met' if met else 'MISSED'})"
    print(f"{what:<68}{value:8.2f} {unit}{target}", flush=True, file=sys.__stdout__)
    return met


def seconds_until(probe, since):
    while not probe():
        assert time.monotonic() < since + 120, "it never happened"
        time.sleep(0.02)
    return time.monotonic() - since


def latency(folder):
    """From the start of `kubectl apply` to the first publish that the edit allows, on one live connection."""
    with released() as space:
        space.apply(*example("1-policies.yaml"), *example("2-broker.yaml"))
        space.kubectl("rollout", "status", "deployment/broker", f"--timeout={STARTUP}s")
        space.wait_for("mep/plant", "Ready")
        with forwarded(space, "service/broker", 1883, folder) as connect:
            client, times = connect("sensor-1"), []
            for edit in range(EDITS):
                time.sleep(edit % 10 / 10)  # so that edits do not fall in step with a polling loop
                began = time.monotonic()
                space.apply(messaging_policy("sensors", f"edit/{edit}"))
                times.append(seconds_until(lambda edit=edit: client.publish(f"edit/{edit}") == 0, began))
    yield report(f"apply to enforced, median of {EDITS}", statistics.median(times), "s", 2)
    yield report(f"apply to enforced, worst of {EDITS}", max(times), "s", 5)


class Estate:
    """Many endpoints and policies, all in one namespace, which is the operator's worst case."""

    def __init__(self, plane):
        self.plane, self.namespace = plane, plane.namespace().name
        self.root = f"/apis/sluicegate.io/v1/namespaces/{self.namespace}"

    def create(self, plural, objects):
        with ThreadPoolExecutor(4) as pool:
            for status, answer in pool.map(
                lambda obj: self.plane.request("POST", f"{self.root}/{plural}", obj), objects
            ):
                assert status == 201, answer

    def read(self, path):
        return json.loads(self.plane.request("GET", path)[1])

    def is_settled(self):
        lists = (self.read(f"{self.root}/{plural}")["items"] for plural in ("messagingendpoints", "messagingpolicies"))
        reasons = {each["status"]["conditions"][-1]["reason"] for items in lists for each in items}
        before = self.writes()
        time.sleep(2)
        return reasons == {"NoGateways"} and (self.writes() - before).keys() <= {"leases"}

    def edit(self, name, number):
        """Seconds from an edit until the endpoint's status names a new revision, which follows its ConfigMap."""
        path = f"{self.root}/messagingendpoints/{name}"
        before = self.read(path)["status"]["revision"]
        began = time.monotonic()
        change = {"spec": {"topic": f"edited/{name}/{number}"}}
        assert self.plane.request("PATCH", f"{self.root}/messagingpolicies/policy-0", change)[0] == 200
        elapsed = seconds_until(lambda: self.read(path)["status"]["revision"] != before, began)
        time.sleep(0.5)
        return elapsed

    def writes(self):
        """By resource, as the API server counts them."""
        lines = re.findall(r"(?m)^apiserver_request_total.*\n", self.plane.request("GET", "/metrics")[1].decode())
        counts = collections.Counter()
        for family in text_string_to_metric_families("".join(lines)):
            for sample in family.samples:
                if sample.labels["verb"] not in ("GET", "LIST", "WATCH"):
                    counts[sample.labels["resource"]] += sample.value
        return counts


def peak_mebibytes(operator):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{operator.process.pid}/status").read_text())[1]) / 1024


def scale(folder):
    names = [f"policy-{number}" for number in range(POLICIES)]
    clients = {"groupIDs": ["operators", "engineers"], "addresses": ["10.0.0.0/8"]}
    with ControlPlane(folder) as plane:
        install(plane)
        estate = Estate(plane)
        with Operator(plane) as operator:
            estate.create("connectionpolicies", [connection_policy()])
            policies = [messaging_policy(name, f"plant/{name}/${{ClientID}}/*", clients=clients) for name in names]
            estate.create("messagingpolicies", policies)
            lists = [
                {"connectionPolicies": ["anyone"], "messagingPolicies": names[n::ENDPOINTS]} for n in range(ENDPOINTS)
            ]
            estate.create("messagingendpoints", [endpoint(name=f"site-{n}", **each) for n, each in enumerate(lists)])
            eventually(lambda: has_revision(estate, "site-0"), seconds=120)
            busy = estate.edit("site-0", "busy")
            yield report("edit to programmed, while first statuses are being written", busy, "s", 2)
            eventually(estate.is_settled, "every status", seconds=600)

            times = [estate.edit("site-0", number) for number in range(EDITS)]
            title = f"edit to programmed, {ENDPOINTS} endpoints and {POLICIES} policies"
            yield report(f"{title}, median", statistics.median(times), "s")
            yield report(f"{title}, worst", max(times), "s", 2)

            before = estate.writes()
            time.sleep(IDLE_SECONDS)
            written = estate.writes() - before
            assert written.pop("leases"), "the leader's renewals were not counted"
            yield report(f"writes other than Leases in {IDLE_SECONDS} idle seconds", written.total(), "", 0)

            estate.create("messagingendpoints", [endpoint(name="all", messagingPolicies=names)])
            eventually(lambda: has_revision(estate, "all"))
            eventually(estate.is_settled, "every status", seconds=600)
            worst = max(estate.edit("all", number) for number in range(10))
            yield report(f"edit to programmed, one more endpoint that lists all {POLICIES}, worst", worst, "s", 2)
            yield report("peak memory of the operator", peak_mebibytes(operator), "MiB", 250)

            operator.stop()
            before, began = estate.writes(), time.monotonic()
            operator.start()
            seconds_until(lambda: operator.metric("sluicegate_reconciles_total"), began)
            yield report("from a restart to the first full pass", time.monotonic() - began, "s")
            time.sleep(5)
            rewritten = estate.writes() - before
            count = sum(rewritten[kind] for kind in ("configmaps", "messagingendpoints", "messagingpolicies"))
            yield report("ConfigMaps and statuses written after that restart", count, "", 0)
            yield report("peak memory after that restart", peak_mebibytes(operator), "MiB", 250)


def growth(folder):
    """One endpoint grows in one apply, the endpoint first. Then another namespace fills up with large policies."""
    with ControlPlane(folder) as plane:
        install(plane)
        estate = Estate(plane)
        with Operator(plane) as operator:
            estate.create("connectionpolicies", [connection_policy()])
            estate.create("messagingendpoints", [endpoint(name="all", connectionPolicies=["anyone"])])
            costs = []
            for had, size in itertools.pairwise((0, 100, 1000, 3000)):
                names = [f"policy-{number}" for number in range(size)]
                spent = operator.metric("process_cpu_seconds_total")
                plane.request("PATCH", f"{estate.root}/messagingendpoints/all", {"spec": {"messagingPolicies": names}})
                with ThreadPoolExecutor(1) as pool:
                    policies = [messaging_policy(name, f"plant/{name}/*") for name in names[had:]]
                    applying, edits = pool.submit(estate.create, "messagingpolicies", policies), []
                    while had and not applying.done():
                        edits.append(estate.edit("all", f"{size}-{len(edits)}"))
                        time.sleep(3)
                    applying.result()
                eventually(estate.is_settled, "every status", seconds=600)
                costs.append((operator.metric("process_cpu_seconds_total") - spent) * 1000 / (size - had))
                if had:
                    yield report(f"from {had} to {size} policies, the operator's CPU for each", costs[-1], "ms")
                    yield report("edit to programmed meanwhile, worst", max(edits), "s", 3)
            yield report("cost of each policy, the second step against the first", costs[2] / costs[1], "times", 1.5)

            crowded = Estate(plane)
            for number in range(200):
                fleet = {"clientIDs": [secrets.token_hex(16) for _ in range(5000)]}
                plane.request(
                    "POST", f"{crowded.root}/messagingpolicies", messaging_policy(f"f{number}", "t", clients=fleet)
                )
            yield report("edit to programmed, beside a full namespace", estate.edit("all", "crowded"), "s", 2)
            time.sleep(IDLE_SECONDS)
            yield report("peak memory of the operator, with both", peak_mebibytes(operator), "MiB", 400)


def has_revision(estate, name):
    return "revision" in estate.read(f"{estate.root}/messagingendpoints/{name}")["status"]


def main():
    parts = {"latency": latency, "scale": scale, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="latency, scale or growth; by default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"unknown part: {', '.join(unknown)}")
    results = []
    for name in chosen:
        # The test rig prints the logs of what it stops.
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            results += parts[name](Path(folder))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
