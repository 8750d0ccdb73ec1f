"""What a pod needs so that its gateway can stop as the endpoint's `shutdown` says."""

from math import ceil

from sluicegate.resources.endpoint import Shutdown
from sluicegate_operator import names
from sluicegate_operator.kinds import Object

_USUAL_GRACE_SECONDS = 30  # enough for all that the gateway does after the spread
_LAST_CLIENT_SECONDS = 7  # for the last connection to settle and end
# Sends SIGTERM to the gateway, which is not process 1 where a pod shares its processes.
SIGNAL = """\
import contextlib, os, sys
for process in filter(str.isdigit, os.listdir("/proc")):
    with contextlib.suppress(OSError):
        is_gateway = f"\\0run\\0{sys.argv[1]}\\0".encode() in open(f"/proc/{process}/cmdline", "rb").read()
        if is_gateway and os.path.samefile(f"/proc/{process}/ns/mnt", "/proc/self/ns/mnt"):
            os.kill(int(process), 15)
"""


def allow_time(pod_spec: Object, shutdown: Shutdown) -> None:
    """A longer grace period of the pod's own stands."""
    if shutdown.spread:
        given = pod_spec.get("terminationGracePeriodSeconds") or 0
        pod_spec["terminationGracePeriodSeconds"] = max(given, ceil(shutdown.spread) + _USUAL_GRACE_SECONDS)


def stop_before_broker(pod_spec: Object, sidecar: Object, shutdown: Shutdown, broker_ports: frozenset[int]) -> None:
    """Kubernetes signals a sidecar last, by when a broker in the same pod has dropped every client.

    All `preStop` hooks run at once, though. So the gateway's begins its shutdown, and the broker's waits for that.
    """
    if not broker_ports or shutdown == Shutdown():
        return
    sidecar["lifecycle"] = {
        "preStop": {"exec": {"command": ["python", "-I", "-S", "-c", SIGNAL, names.CONFIG_DIRECTORY]}}
    }
    containers = pod_spec["containers"]
    brokers = [each for each in containers if broker_ports & {p.get("containerPort") for p in each.get("ports") or ()}]
    seconds = ceil(shutdown.spread) + _LAST_CLIENT_SECONDS
    wait = {"preStop": {"sleep": {"seconds": seconds}}}
    pod_spec["containers"] = [
        each | {"lifecycle": wait | (each.get("lifecycle") or {})} if each in (brokers or containers) else each
        for each in containers
    ]
    # The API server refuses a hook that sleeps for longer than the grace period.
    given = pod_spec.get("terminationGracePeriodSeconds", _USUAL_GRACE_SECONDS)
    pod_spec["terminationGracePeriodSeconds"] = given if given > seconds else _USUAL_GRACE_SECONDS
