"""How soon a change is in force on an endpoint to which many teams attach policies.

It starts its own etcd, API server and gateway, and plays the kubelet, whose own delay is therefore left out.
The exit status is 1 if a target is missed.
"""

import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from benchmarks.kubernetes_operator import Estate, peak_mebibytes, report, seconds_until
from support.kube_control_plane import ControlPlane
from support.kube_operator import Operator, files_of, install
from support.manifests import connection_policy, endpoint, messaging_policy
from support.processes import Process, eventually, free_port

TEAMS, POLICIES, EDITS = 200, 20, 5
MEMORY_LIMIT = 512  # MiB, as in the chart
DELEGATION = {"name": "teams", "namespaces": ["*"], "topics": ["${Namespace}/*"]}


class Hub(Estate):
    """The endpoint's namespace, with a gateway on its ConfigMap."""

    def __init__(self, plane, folder):
        super().__init__(plane)
        self.mount, self.admin = folder / "mount", f"127.0.0.1:{free_port()}"
        self.mount.mkdir()
        self.create("connectionpolicies", [connection_policy()])
        spec = {"connectionPolicies": ["anyone"], "delegations": [DELEGATION]}
        self.create("messagingendpoints", [endpoint(port=free_port(), broker_port=free_port(), **spec)])

    def config_map(self):
        return self.read(f"/api/v1/namespaces/{self.namespace}/configmaps/sluicegate-endpoint-test")

    def revision(self):
        return self.config_map()["metadata"].get("annotations", {}).get("sluicegate.io/revision")

    def refresh(self):
        ((name, content),) = files_of(self.config_map()).items()
        (draft := self.mount.parent / "draft").write_bytes(content)
        draft.replace(self.mount / name)
        for stale in set(self.mount.iterdir()) - {self.mount / name}:
            stale.unlink()

    def running(self):
        with contextlib.suppress(OSError), urlopen(f"http://{self.admin}/status", timeout=10) as answer:
            return json.load(answer)["revision"]

    def seconds_to_enforce(self, path, spec):
        before, began = self.revision(), time.monotonic()
        assert self.plane.request("PATCH", path, {"spec": spec})[0] == 200
        seconds_until(lambda: self.revision() != before, began)
        self.refresh()
        wanted = self.revision()
        return seconds_until(lambda: self.running() == wanted, began)


def measure(folder):
    with ControlPlane(folder) as plane:
        install(plane)
        with Operator(plane) as operator:
            hub, teams = Hub(plane, folder), [Estate(plane) for _ in range(TEAMS)]
            spec = {"endpoints": [{"name": "test", "namespace": hub.namespace}], "clients": {"clientIDs": ["app-*"]}}
            for team in teams:
                topics = (f"{team.namespace}/{number}/${{ClientID}}/*" for number in range(POLICIES))
                team.create("messagingpolicies", [messaging_policy(f"p{n}", t, **spec) for n, t in enumerate(topics)])
            eventually(lambda: is_quiet(hub), "every status", seconds=900)
            hub.refresh()
            command = [sys.executable, "-m", "sluicegate", "run", hub.mount, "--admin", hub.admin, "--state", folder]
            gateway = Process(command, folder / "gateway.log")
            try:
                gateway.wait_until(hub.running, "the gateway", seconds=60)
                edits = [
                    hub.seconds_to_enforce(f"{team.root}/messagingpolicies/p0", {"topic": f"{team.namespace}/new"})
                    for team in teams[:EDITS]
                ]
                yield report(f"a team's edit in force, {TEAMS} teams of {POLICIES} policies, worst", max(edits), "s", 5)
                withdrawal = hub.seconds_to_enforce(f"{hub.root}/messagingendpoints/test", {"delegations": []})
                yield report("a withdrawn delegation in force", withdrawal, "s", 5)
            finally:
                gateway.kill()
            yield report("peak memory of the operator", peak_mebibytes(operator), "MiB", MEMORY_LIMIT)


def is_quiet(hub):
    before = hub.writes()
    time.sleep(3)
    return (hub.writes() - before).keys() <= {"leases"}


if __name__ == "__main__":
    # The test rig prints the logs of what it stops.
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        results = list(measure(Path(name)))
    sys.exit(0 if all(results) else 1)
