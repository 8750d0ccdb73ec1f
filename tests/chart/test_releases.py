"""Installing, upgrading and uninstalling, on a real API server."""

import base64
import shutil
import ssl
from datetime import UTC, datetime

import pytest

from sluicegate_operator.plan import certificates
from support.kube import CHART, ENDPOINT, pod
from support.kube_control_plane import ControlPlane
from support.kube_operator import RELEASE, Operator, install
from support.manifests import configuration, messaging_policy
from support.processes import LOOPBACK


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


def test_an_upgrade_upgrades_the_crds(plane, tmp_path):
    install(
        plane, podDisruptionBudget={"enabled": True}, gateways=[{"endpoint": "a", "autoscaling": {"enabled": True}}]
    )
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crd = newer / "files" / "crds" / "accessfilters.yaml"
    crd.write_text(crd.read_text().replace(" negate:", " newField:"))
    plane.helm("upgrade", RELEASE, newer)
    assert "newField" in plane.kubectl("get", "crd/accessfilters.sluicegate.io", "-o", "json").stdout
    plane.helm("uninstall", RELEASE)


def test_one_namespace_with_a_given_certificate_and_then_uninstalling(plane):
    served, other = plane.namespace(), plane.namespace()
    files = certificates.renewed({}, [LOOPBACK], datetime.now(UTC), {})
    data = {name: base64.b64encode(files[name]).decode() for name in ("tls.crt", "tls.key")}
    plane.request("POST", "/api/v1/namespaces/default/secrets", {"metadata": {"name": "mine"}, "data": data})
    install(plane, watchNamespace=served.name, webhook={"certificate": {"source": "Secret", "secretName": "mine"}})

    with Operator(plane) as operator:
        assert ssl.get_server_certificate((LOOPBACK, operator.webhook_port)).encode() == files["tls.crt"]
        assert "unknown variable" in served.refusal(messaging_policy("p", "${nope}"))
        for space in (other, served):
            space.apply(*configuration(messaging_policy("p", "*")))
        served.wait_for(ENDPOINT, "Programmed")
        assert not other.condition(ENDPOINT, "Programmed")
        assert "would get no gateway" in other.refusal(pod())

    plane.helm("uninstall", RELEASE)
    assert "would get no gateway" in served.refusal(pod())
    assert served.get("msgpol/p")["spec"]["topic"] == "*"
    served.kubectl("delete", "sluicegate", "--all", "--timeout=10s")
