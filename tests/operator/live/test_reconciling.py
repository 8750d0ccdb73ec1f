import json
import socket

import pytest

from support.kube import ENDPOINT, pod
from support.kube_operator import CONFIG_MAP, GatewayPod, compiled, unchecked
from support.manifests import access_filter, configuration, endpoint, messaging_policy
from support.processes import LOOPBACK, eventually, free_port

pytestmark = pytest.mark.usefixtures("operator")

NOT_AUTHORIZED = 0x87


def running(space, gateway, *resources):
    # Here the pod's own address is loopback, so a broker that was named by that would count as exposed.
    broker = {"mqtt": {"host": "0.0.0.0", "port": gateway.broker_port}}
    space.apply(*configuration(*resources, port=gateway.port, broker=broker))
    running_pod = GatewayPod(space, gateway)
    space.wait_for(ENDPOINT, "Ready")
    return running_pod


def test_one_apply_takes_effect_in_any_order(space):
    policies = [messaging_policy(f"p{number}", f"t{number}") for number in range(5)]
    its_endpoint, *_, anyone = configuration(*policies)
    space.apply(*policies[3:], its_endpoint, policies[2], anyone, *policies[:2])
    space.wait_for(ENDPOINT, "ResolvedRefs")
    assert compiled(space).keys() == {"test", "anyone", "p0", "p1", "p2", "p3", "p4"}
    assert space.wait_for(ENDPOINT, "Ready", "NoGateways")["status"] == "False"
    everything = space.get("sluicegate")["items"]
    assert len(everything) == 7
    assert not [each for each in everything if each["metadata"].get("finalizers")]


def test_ready_waits_until_the_gateway_runs_the_edit(space, gateway):
    running_pod = running(space, gateway, messaging_policy("p", "old"), messaging_policy("other", "x"))
    client = gateway.client("c")
    space.wait_for("msgpol/other", "Ready")
    untouched, refresh = space.get("msgpol/other"), running_pod.last_refresh()

    space.apply(messaging_policy("p", "new"))
    space.wait_for("msgpol/p", "Ready", "Pending")
    space.wait_for(ENDPOINT, "Ready", "Pending")
    assert space.kubectl("wait", "--for=condition=Ready", "msgpol/p", "--timeout=0", check=False).returncode
    assert space.get(ENDPOINT)["status"].items() >= {"gateways": 1, "updatedGateways": 0}.items()
    eventually(lambda: running_pod.last_refresh() != refresh, "the pod being annotated")

    running_pod.mount()
    space.kubectl("wait", "--for=condition=Ready", "msgpol/p", ENDPOINT)
    assert [client.publish("old"), client.publish("new")] == [NOT_AUTHORIZED, 0]
    assert space.get(ENDPOINT)["status"]["revision"] == gateway.status()["revision"]
    assert space.get("msgpol/other") == untouched
    header, row = (line.split() for line in space.kubectl("get", "mep").stdout.splitlines())
    assert dict(zip(header, row, strict=True)).items() >= {"GATEWAYS": "1", "UPDATED": "1", "READY": "True"}.items()


def test_a_gateway_that_cannot_load_or_does_not_answer_is_named(space, gateway):
    running(space, gateway, messaging_policy("p", "old"))
    gateway.write("{", "manifests.json")
    space.apply(messaging_policy("p", "new"))
    assert "manifests.json" in space.wait_for(ENDPOINT, "Ready", "ReloadFailed")["message"]
    gateway.kill()
    assert "broker" in space.wait_for(ENDPOINT, "Ready", "Unreachable")["message"]


def test_a_broker_that_answers_on_the_pods_address_is_reported_until_it_stops(space):
    port = free_port()
    space.apply(*configuration(broker_port=port), pod(annotations={"sluicegate.io/admin-port": str(free_port())}))
    path = f"/api/v1/namespaces/{space.name}/pods/broker/status"
    with socket.create_server((LOOPBACK, port)):
        assert space.cluster.request("PATCH", path, {"status": {"phase": "Running", "podIP": LOOPBACK}})[0] == 200
        assert f"port {port} of pod broker" in space.wait_for(ENDPOINT, "Ready", "BrokerExposed")["message"]
    space.wait_for(ENDPOINT, "Ready", "NoGateways")


def test_deleting_an_endpoint_closes_its_gateways(space, gateway):
    running_pod = running(space, gateway, messaging_policy("p", "*"))
    client = gateway.client("c")
    space.kubectl("delete", ENDPOINT)
    eventually(lambda: "EndpointDeleted" in space.event_reasons("broker"), "an event on the pod")
    running_pod.mount()
    assert client.disconnect_code() == NOT_AUTHORIZED
    assert [owner["kind"] for owner in space.get(CONFIG_MAP)["metadata"]["ownerReferences"]] == ["Pod"]


def test_a_missing_filter_is_named_with_one_event_each_way(space):
    space.apply(messaging_policy("p", "*", filters=["late"]))
    assert "AccessFilter/late" in space.wait_for("msgpol/p", "ResolvedRefs", "BackendNotFound")["message"]
    space.apply(messaging_policy("p", "other", filters=["late"]), access_filter("late", "Contains", "x"))
    space.wait_for("msgpol/p", "ResolvedRefs")
    space.wait_for("afilter/late", "Ready", "Unused")
    eventually(lambda: sorted(space.event_reasons("p")) == ["BackendNotFound", "ResolvedRefs"], "two events")


def test_an_invalid_policy_keeps_its_last_good_form_and_holds_up_no_revocation(space):
    kept, revoked = unchecked(messaging_policy("kept", "good")), messaging_policy("revoked", "*")
    space.apply(*configuration(kept, revoked))
    space.wait_for(ENDPOINT, "ResolvedRefs")
    space.apply(unchecked(messaging_policy("kept", "${nope}")))
    assert "spec.topic" in space.wait_for("msgpol/kept", "Accepted", "Invalid")["message"]
    space.kubectl("delete", "msgpol/revoked")
    space.wait_for(ENDPOINT, "ResolvedRefs", "BackendNotFound")
    assert compiled(space).keys() == {"test", "anyone", "kept"}
    assert compiled(space)["kept"]["topic"] == "good"


def test_a_finalizer_of_someone_else_does_not_delay_a_revocation(space):
    held = messaging_policy("held", "*")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    space.apply(*configuration(held))
    space.wait_for(ENDPOINT, "ResolvedRefs")
    space.kubectl("delete", "msgpol/held", "--wait=false")
    eventually(lambda: "held" not in compiled(space), "the revocation")


@pytest.mark.parametrize(
    "change",
    [
        None,
        {"data": {"manifests.json": "{}"}},
        {"data": {"extra.yaml": "kind: More"}},
        {"data": {"manifests.json": "{}"}, "metadata": {"labels": None, "ownerReferences": None}},
        {"data": {"manifests.json": "{}"}, "immutable": True},
    ],
    ids=["deleted", "edited", "added-to", "disowned", "frozen"],
)
def test_the_config_map_is_repaired(space, change):
    def content():
        found = space.get(CONFIG_MAP)
        return found and (found["data"], found["metadata"].get("ownerReferences"), found.get("immutable"))

    space.apply(*configuration(messaging_policy("p", "*")))
    space.wait_for(ENDPOINT, "ResolvedRefs")
    before = content()
    space.kubectl(*(("patch", CONFIG_MAP, "-p", json.dumps(change)) if change else ("delete", CONFIG_MAP)))
    eventually(lambda: content() == before, "the repair")


def test_a_config_map_that_cannot_be_written_is_reported_and_tried_again(space):
    limits = {"hard": {"configmaps": "0"}}
    space.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": limits})
    status = {"status": limits | {"used": {"configmaps": "0"}}}
    space.cluster.request("PATCH", f"/api/v1/namespaces/{space.name}/resourcequotas/none/status", status)
    space.apply(endpoint())
    assert "quota" in space.wait_for(ENDPOINT, "Programmed", "WriteFailed")["message"]
    space.kubectl("delete", "resourcequota/none")
    space.wait_for(ENDPOINT, "Programmed")


def test_a_large_configuration_is_compressed_and_a_gateway_loads_it(space, gateway):
    policies = [messaging_policy(f"p{n}", "*", except_=[f"site-{n}/line-{m}/*" for m in range(5000)]) for n in range(3)]
    space.apply(*configuration(*policies, port=gateway.port), flags=["--server-side"])
    space.wait_for(ENDPOINT, "ResolvedRefs")
    assert space.get(CONFIG_MAP)["binaryData"].keys() == {"manifests.json.gz"}
    GatewayPod(space, gateway)
    space.wait_for(ENDPOINT, "Ready")


def test_explain_describes_fields(plane):
    assert "Patterns for the verified user" in " ".join(plane.kubectl("explain", "msgpol.spec.clients").stdout.split())
