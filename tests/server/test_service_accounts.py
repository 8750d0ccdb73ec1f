"""The ServiceAccount example with a real API server's tokens and keys. The pods' scripts run here."""

import subprocess

from support import codes
from support.kube_control_plane import ControlPlane
from support.manifests import to_yaml
from support.processes import LOOPBACK, PATIENCE
from support.programs import require
from support.service_accounts import example


class IssuingPlane(ControlPlane):
    """An API server publishes its keys only if its issuer is an https URL."""

    def _launch(self, program, options):
        issuer = {"service-account-issuer": "https://cluster.test"} if program == "kube-apiserver" else {}
        return super()._launch(program, options | issuer)


def test_a_service_account_publishes_only_under_its_own_name(gateway, broker, tmp_path):
    def token(account, audience="reports"):
        return space.kubectl("create", "token", account, "--audience", audience).stdout

    def run(pod):
        (tmp_path / "token").write_text(token(pod["spec"]["serviceAccountName"]))
        (tmp_path / "namespace").write_text(space.name)
        command = pod["spec"]["containers"][0]["command"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
        return done.stdout + done.stderr

    require("mosquitto_pub")
    with IssuingPlane(tmp_path) as plane:
        here = {
            "kubernetes.default.svc/": f"{LOOPBACK}:{plane.port}/",
            "port: 1883": f"port: {gateway.port}",
            "port: 11883": f"port: {broker.port}",
            "-h reports": f"-h {LOOPBACK} -p {gateway.port}",
            "cat /identity": f"cat {tmp_path}",
        }
        space, clients = plane.namespace(), example("4-clients.yaml", plane, here)
        space.apply(*clients)
        gateway.add_secret("cluster-ca", **{"ca.crt": plane.certificate.read_text()})
        gateway.write(to_yaml(example("2-policies.yaml", plane, here)))
        assert "status 403" in gateway.run().record(event="token keys unavailable")["error"]
        space.apply(*example("1-key-access.yaml", plane))
        gateway.record(event="token keys available")

        meter, dashboard = map(run, clients[2:])
        assert meter.count("Not authorized") == 1
        assert dashboard == f"reports/{space.name}/meter 42\n"
        assert gateway.client("m", password=token("meter")).subscribe(f"reports/{space.name}/+") == [
            codes.NOT_AUTHORIZED
        ]
        assert gateway.dial().connect("m", password=token("meter", "other")).code == codes.BAD_LOGIN
        assert gateway.dial().connect("anonymous").code == codes.NOT_AUTHORIZED
