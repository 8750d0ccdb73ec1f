"""The chart and the image on a whole cluster, the one that KUBECONFIG names."""

import contextlib
import os
import socket

import yaml

from support.kube import CHART, Cluster
from support.mqtt import Client
from support.processes import LOOPBACK, PATIENCE, Process, free_port, is_listening
from support.programs import CHECKOUT, require

IMAGE = os.environ.get("SLUICEGATE_E2E_IMAGE", "sluicegate:test")
BROKER_IMAGE = os.environ.get("SLUICEGATE_E2E_BROKER_IMAGE", "mosquitto:test")
RELEASE = "e2e"
STARTUP = 120
"""Seconds that pods may take to start."""


def example(name):
    text = (CHECKOUT / "examples" / "kubernetes" / name).read_text()
    return list(yaml.safe_load_all(text.replace("eclipse-mosquitto:2", BROKER_IMAGE)))


@contextlib.contextmanager
def released(**values):
    """A new `restricted` namespace with a release that serves it alone. The rest of the cluster is left as it was."""
    cluster = Cluster()
    has_crds = cluster.kubectl("get", "crd/messagingendpoints.sluicegate.io", "--ignore-not-found").stdout
    space = cluster.namespace()
    repository, _, tag = IMAGE.rpartition(":")
    values |= {
        "image": {"repository": repository, "tag": tag},
        "watchNamespace": space.name,
        "crds": {"enabled": not has_crds, "keep": False},
    }
    try:
        cluster.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")
        cluster.helm("install", RELEASE, CHART, "--namespace", space.name, values=values)
        space.kubectl("rollout", "status", f"deployment/{RELEASE}-sluicegate", f"--timeout={STARTUP}s")
        yield space
    finally:
        cluster.helm("uninstall", RELEASE, "--namespace", space.name, check=False)
        cluster.kubectl("delete", "namespace", space.name, "--wait=false")


@contextlib.contextmanager
def forwarded(space, target, port, folder):
    """Yields a function that connects an MQTT client. It goes through kubectl, as pods may be out of reach."""
    local = free_port()
    command = [require("kubectl"), "-n", space.name, "port-forward", "--address", LOOPBACK, target, f"{local}:{port}"]
    with contextlib.ExitStack() as stack:
        forwarder = stack.enter_context(Process(command, folder / f"port-forward-{local}.log"))
        forwarder.wait_until(lambda: is_listening(local), "the forwarded port")

        def connect(client_id, tls=None, **options):
            connection = socket.create_connection((LOOPBACK, local), PATIENCE)
            client = stack.enter_context(
                Client(tls.wrap_socket(connection, server_hostname=LOOPBACK) if tls else connection)
            )
            client.connect(client_id, **options)
            return client

        yield connect
