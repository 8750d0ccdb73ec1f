"""The operator as a real process, with the settings, the ServiceAccount and the webhooks that the chart gives it."""

import base64
import gzip
import http.client
import json
import sys
from contextlib import closing

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.kube import CHART, pod
from support.manifests import connection_policy
from support.processes import LOOPBACK, PATIENCE, Process, eventually, free_port

RELEASE, NAME, HOME = "gateway", "gateway-sluicegate", "default"
CONFIG_MAP = "configmap/sluicegate-endpoint-test"
_UNCHECKED = "test/unchecked"


def unchecked(obj):
    """The object, marked to pass the webhooks as one does that was stored before them."""
    return obj | {"metadata": obj["metadata"] | {"labels": {_UNCHECKED: "true"}}}


def install(plane, **values):
    plane.helm("upgrade", "--install", RELEASE, CHART, values=values)


class Operator:
    def __init__(self, plane, *, server=None, **settings):
        """`server` is a URL that stands in for the API server's. Other keywords replace the chart's settings."""
        self.plane, self.health_port, self.webhook_port = plane, free_port(), free_port()
        self.identity, self.process = f"operator-{self.health_port}", None
        rendered = plane.kubectl("get", f"configmap/{NAME}", "-o", r"jsonpath={.data.settings\.yaml}").stdout
        settings = yaml.safe_load(rendered) | {"bind": LOOPBACK, "healthPort": self.health_port} | settings
        settings["webhook"] |= {"port": self.webhook_port, "hosts": [LOOPBACK], "checkSeconds": 1}
        self._watched = settings["watchNamespace"] or HOME
        self._settings = plane.folder / f"{self.identity}.json"
        self._settings.write_text(json.dumps(settings))
        token = plane.kubectl("create", "token", NAME).stdout.strip()
        self._kubeconfig = plane.write_kubeconfig(self.identity, token, server)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.process.kill()
            raise

    def __exit__(self, *_):
        try:
            if self.process.running:
                self.stop()
        finally:
            self.process.kill()
            print(self.process.output()[-4000:])  # pytest shows this only beside a failure.
        assert "Traceback" not in self.process.output()

    def start(self):
        # With the second variable blank it takes the kubeconfig, even where the tests themselves run in a pod.
        environment = {"KUBECONFIG": self._kubeconfig, "KUBERNETES_SERVICE_HOST": "", "POD_NAME": self.identity}
        command = [sys.executable, "-m", "sluicegate_operator", self._settings]
        self.process = Process(command, self._settings.with_suffix(".log"), env=environment)
        self.process.wait_until(lambda: self.get("/readyz")[0] == 200, "the operator being ready", seconds=60)
        self.take_webhooks()
        return self

    def stop(self):
        assert self.process.terminate() == 0

    def take_webhooks(self):
        """Sends reviews to this replica, as no Service can here."""
        for kind in ("mutating", "validating"):
            path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{NAME}-{HOME}"
            hooks = json.loads(self.plane.request("GET", path)[1])["webhooks"]
            for hook in hooks:
                handler = hook["name"].partition(".")[0]
                hook["clientConfig"] |= {"url": f"https://{LOOPBACK}:{self.webhook_port}/{handler}", "service": None}
                if handler != "inject":
                    hook["objectSelector"] = {"matchExpressions": [{"key": _UNCHECKED, "operator": "DoesNotExist"}]}
            assert self.plane.request("PATCH", path, {"webhooks": hooks})[0] == 200
        eventually(self.admits, "a review being answered")

    def admits(self):
        path = f"/apis/sluicegate.io/v1/namespaces/{self._watched}/connectionpolicies?dryRun=All"
        return self.plane.request("POST", path, connection_policy())[0] == 201

    def get(self, path):
        with closing(http.client.HTTPConnection(LOOPBACK, self.health_port, timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        samples = (
            each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples
        )
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def files_of(config_map):
    packed = {name: base64.b64decode(value) for name, value in config_map.get("binaryData", {}).items()}
    return packed | {name: value.encode() for name, value in config_map.get("data", {}).items()}


def compiled(namespace, config_map=CONFIG_MAP):
    """The spec of each resource in an endpoint's ConfigMap, by name. Deleted policies have none."""
    specs = {}
    for name, content in files_of(namespace.get(config_map) or {}).items():
        items = json.loads(gzip.decompress(content) if name.endswith(".gz") else content)["items"]
        specs |= {item["metadata"]["name"]: item["spec"] for item in items if "spec" in item}
    return specs


class GatewayPod:
    """A pod whose gateway is a real process here. The test plays the kubelet, and so decides when a change arrives."""

    def __init__(self, namespace, gateway, name="broker"):
        self._namespace, self._gateway, self.name = namespace, gateway, name
        namespace.apply(pod(name, annotations={"sluicegate.io/admin-port": str(gateway.admin_port)}))
        eventually(lambda: namespace.get(CONFIG_MAP), "the ConfigMap")
        self.mount()
        gateway.run()
        sidecar = {"name": "sluicegate", "started": True, "ready": True, "image": "", "imageID": "", "restartCount": 0}
        status = {"phase": "Running", "podIP": LOOPBACK, "initContainerStatuses": [sidecar]}
        path = f"/api/v1/namespaces/{namespace.name}/pods/{name}/status"
        assert namespace.cluster.request("PATCH", path, {"status": status})[0] == 200

    def mount(self):
        for name, content in files_of(self._namespace.get(CONFIG_MAP)).items():
            draft = self._gateway.folder / "draft"
            draft.write_bytes(content)
            draft.replace(self._gateway.manifests / name)

    def last_refresh(self):
        return self._namespace.get(f"pod/{self.name}")["metadata"]["annotations"].get("sluicegate.io/refreshed")
