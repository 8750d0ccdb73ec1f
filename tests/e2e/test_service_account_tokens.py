"""A pod's own identity decides what it may publish. Run with `make e2e`."""

import pytest

from support.kube_release import BROKER_IMAGE, STARTUP, released
from support.service_accounts import example

pytestmark = pytest.mark.timeout(600)


def test_a_pod_publishes_only_under_its_service_account():
    with released() as space:
        binding = f"{space.name}-keys"

        def apply(name):
            changes = {"eclipse-mosquitto:2": BROKER_IMAGE, "public-service-account-keys": binding}
            space.apply(*example(name, space, changes))

        authority = space.get("configmap/kube-root-ca.crt")["data"]["ca.crt"]
        space.kubectl("create", "secret", "generic", "cluster-ca", f"--from-literal=ca.crt={authority}")
        try:
            for name in ("1-key-access.yaml", "2-policies.yaml", "3-broker.yaml"):
                apply(name)
            space.kubectl("rollout", "status", "deployment/reports", f"--timeout={STARTUP}s")
            apply("4-clients.yaml")
            succeeded = "--for=jsonpath={.status.phase}=Succeeded"
            space.kubectl("wait", succeeded, "pod/meter", "pod/dashboard", f"--timeout={STARTUP}s")
        finally:
            print(space.kubectl("logs", "deployment/reports", "-c", "sluicegate", check=False).stdout)
            space.kubectl("delete", "clusterrolebinding", binding, "--ignore-not-found")
        assert "Not authorized" in space.kubectl("logs", "meter").stdout
        assert space.kubectl("logs", "dashboard").stdout == f"reports/{space.name}/meter 42\n"
