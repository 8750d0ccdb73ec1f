import copy
import subprocess
import sys

import pytest

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate_operator.plan.injection import Cause, Refusal, inject
from sluicegate_operator.plan.pods import read_pod
from sluicegate_operator.settings import SidecarSettings
from support.kube import pod
from support.manifests import endpoint

SETTINGS = SidecarSettings(image="sluicegate:1", resources={"limits": {"memory": "1Gi"}})
TLS = {"secretName": "server", "clientCertificate": "Required", "clientCASecretName": "fleet"}
WITH_SECRETS = {
    "listeners": [{"name": "mqtts", "protocol": "MQTT", "port": 8883, "tls": TLS}],
    "broker": {"mqtt": {"port": 11883, "tls": {"caSecretName": "fleet"}}, "credentialsSecretName": "login"},
    "authentication": {"jwt": [{"issuer": "i", "audience": "a", "secretName": "keys"}]},
    "state": {"redisSecretName": "redis"},
}


def spec(**fields):
    return EndpointSpec.model_validate(endpoint(**fields)["spec"])


def injected(given=None, **fields):
    return inject(given or pod(), "test", spec(**fields), SETTINGS)


def sidecar(result):
    return result["spec"]["initContainers"][0]


def mounted(result):
    volumes = {volume["name"]: volume for volume in result["spec"]["volumes"]}
    return {mount["mountPath"]: volumes[mount["name"]] for mount in sidecar(result)["volumeMounts"]}


def with_port(number, **details):
    return pod(containers=[{"name": "broker", "ports": [{"containerPort": number, **details}]}])


def test_it_adds_a_native_sidecar_and_takes_nothing_away():
    given = pod(initContainers=[{"name": "prepare"}], volumes=[{"name": "own", "emptyDir": {}}])
    untouched = copy.deepcopy(given)
    result = injected(given)
    assert [each["name"] for each in result["spec"]["initContainers"]] == ["sluicegate", "prepare"]
    assert sidecar(result)["restartPolicy"] == "Always"
    assert result["spec"]["volumes"][0]["name"] == "own"
    assert given == untouched


def test_injecting_twice_changes_nothing_and_a_copy_gets_the_present_gateway():
    once = injected(**WITH_SECRETS)
    assert injected(once, **WITH_SECRETS) == once
    assert injected(once) == injected()


def test_every_secret_is_mounted_once_under_its_own_name():
    result = injected(**WITH_SECRETS)
    secrets = {path: volume["secret"]["secretName"] for path, volume in mounted(result).items() if "secret" in volume}
    assert secrets == {
        f"/etc/sluicegate/secrets/{name}": name for name in ("fleet", "keys", "login", "redis", "server")
    }
    assert "--secrets=/etc/sluicegate/secrets" in sidecar(result)["args"]


def test_state_is_an_empty_dir_or_the_pods_own_volume():
    assert "emptyDir" in mounted(injected())["/var/lib/sluicegate"]
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "c"}}
    assert mounted(injected(pod(volumes=[claim]), state={"volumeName": "data"}))["/var/lib/sluicegate"] == claim


def test_a_pod_knows_what_it_lacks():
    def read(result):
        return read_pod(result | {"metadata": result["metadata"] | {"uid": "1"}})

    plain, full = read(injected()), read(injected(**WITH_SECRETS))
    assert plain.lacks(spec(state={"redisSecretName": "redis"})) == ["Secret redis"]
    assert plain.lacks(spec(state={"volumeName": "data"})) == ["volume data"]
    assert full.lacks(spec(**WITH_SECRETS)) == full.lacks(spec()) == plain.lacks(spec(port=2883)) == []


def test_annotations_choose_resources_and_the_admin_port():
    assert sidecar(injected())["resources"] == SETTINGS.resources
    annotations = {"sluicegate.io/resources": '{"requests": {"cpu": 2}}', "sluicegate.io/admin-port": "9000"}
    chosen = sidecar(injected(pod(annotations=annotations)))
    assert chosen["resources"] == {"requests": {"cpu": 2}}
    assert "--admin=*:9000" in chosen["args"]
    assert chosen["readinessProbe"]["httpGet"]["port"] == 9000


@pytest.mark.parametrize(
    ("listener", "given", "name"),
    [
        ("mqtt", with_port(1883, protocol="UDP"), "mqtt"),
        ("mqtt", with_port(11883, name="mqtt"), "gateway-1883"),
        ("longer-than-fifteen", pod(), "gateway-1883"),
        ("a.b", pod(), "gateway-1883"),
        ("1883", pod(), "gateway-1883"),
    ],
)
def test_a_port_has_its_listeners_name_where_kubernetes_allows(listener, given, name):
    result = injected(given, listeners=[{"name": listener, "protocol": "MQTT", "port": 1883}])
    assert {"name": name, "containerPort": 1883} in sidecar(result)["ports"]


@pytest.mark.parametrize(
    ("given", "fields", "cause", "hint"),
    [
        (with_port(1883), {}, Cause.PORT_CLASH, "container 'broker'"),
        (with_port(9464), {}, Cause.PORT_CLASH, "sluicegate.io/admin-port"),
        (pod(), {"port": 9464}, Cause.PORT_CLASH, "listener 'mqtt'"),
        (pod(), {"broker_port": 1883}, Cause.PORT_CLASH, "the broker"),
        (pod(containers=[{"name": "sluicegate"}]), {}, Cause.NAME_CLASH, "spec.containers"),
        (pod(initContainers=[{"name": "sluicegate"}]), {}, Cause.NAME_CLASH, "spec.initContainers"),
        (pod(volumes=[{"name": "sluicegate-config"}]), {}, Cause.NAME_CLASH, "spec.volumes"),
        (pod(), {"state": {"volumeName": "data"}}, Cause.VOLUME_NOT_FOUND, "'data'"),
        (pod(annotations={"sluicegate.io/admin-port": "0"}), {}, Cause.BAD_ANNOTATION, "1 to 65535"),
        (pod(annotations={"sluicegate.io/workers": "2 --admin=x"}), {}, Cause.BAD_ANNOTATION, "auto, or from 1 to 64"),
        (pod(annotations={"sluicegate.io/resources": "cpu: 1"}), {}, Cause.BAD_ANNOTATION, "JSON"),
        (pod(annotations={"sluicegate.io/resources": '{"limit": {}}'}), {}, Cause.BAD_ANNOTATION, "limits"),
        (pod(annotations={"sluicegate.io/resources": '{"limits": {"cpu": "a"}}'}), {}, Cause.BAD_ANNOTATION, "500m"),
    ],
)
def test_a_pod_that_would_not_work_is_refused(given, fields, cause, hint):
    with pytest.raises(Refusal, match=hint) as refusal:
        injected(given, **fields)
    assert refusal.value.cause is cause


def test_a_broker_elsewhere_may_use_the_listeners_port():
    assert sidecar(injected(broker={"mqtt": {"host": "broker.example", "port": 1883}}))["name"] == "sluicegate"


def test_the_probes_that_can_restart_a_sidecar_need_no_proxy(gateway):
    gateway.start()
    container = sidecar(injected(pod(annotations={"sluicegate.io/admin-port": str(gateway.admin_port)})))
    startup, liveness = (container[probe]["exec"]["command"][1:] for probe in ("startupProbe", "livenessProbe"))

    def passes(arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, check=False).returncode == 0

    assert [passes(startup), passes(liveness), passes([*startup[:-1], "/absent"])] == [True, True, False]
    gateway.kill()
    assert not passes(liveness)


def test_the_pod_names_its_image_and_only_the_gateways_volumes_become_safe_to_evict():
    evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
    volumes = [{"name": name, "emptyDir": {}} for name in ("cache", "data")]
    result = injected(injected(pod(annotations={evictable: "cache"}, volumes=volumes)))
    assert result["metadata"]["annotations"] == {
        "sluicegate.io/injected-version": "sluicegate:1",
        evictable: "cache,sluicegate-no-token,sluicegate-tmp,sluicegate-state",
    }


@pytest.mark.parametrize(("own", "spread", "grace"), [(30, "0s", 30), (30, "90500ms", 121), (600, "20s", 600)])
def test_the_grace_period_covers_the_spread(own, spread, grace):
    result = injected(pod(terminationGracePeriodSeconds=own), shutdown={"spread": spread})
    assert result["spec"]["terminationGracePeriodSeconds"] == grace
    assert injected(result, shutdown={"spread": spread}) == result


def test_a_broker_in_the_pod_outlasts_the_spread(gateway):
    given = with_port(11883)
    given["spec"]["containers"].append({"name": "exporter"})
    result = injected(given, shutdown={"spread": "20s"})
    hooks = [each.get("lifecycle") for each in result["spec"]["containers"]]
    assert hooks == [{"preStop": {"sleep": {"seconds": 27}}}, None]

    _, *arguments, _ = sidecar(result)["lifecycle"]["preStop"]["exec"]["command"]
    subprocess.run([sys.executable, *arguments, gateway.start().manifests], check=True)
    assert gateway.process.wait() == 0


def test_a_pod_gets_no_hooks_unless_its_own_broker_has_to_wait():
    elsewhere = {"broker": {"mqtt": {"host": "broker.example", "port": 1883}}, "shutdown": {"spread": "20s"}}
    assert "lifecycle" not in str([injected(), injected(**elsewhere)])


@pytest.mark.parametrize("workers", ["auto", "4"])
def test_an_annotation_gives_the_number_of_workers(workers):
    assert sidecar(injected(pod(annotations={"sluicegate.io/workers": workers})))["args"][-1] == f"--workers={workers}"
