import http.client
import json
import ssl
from contextlib import closing

import pytest

from support.gateway import sluicegate
from support.kube import Namespace, pod
from support.kube_operator import HOME, NAME, unchecked
from support.manifests import ANYONE, access_filter, configuration, endpoint, messaging_policy, resource, to_yaml
from support.processes import LOOPBACK, eventually

pytestmark = pytest.mark.usefixtures("operator")

POLICY = messaging_policy("p", "a/*")


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (messaging_policy("p", "*", clients=ANYONE | {"userID": ["ana"]}), "did you mean userIDs?"),
        (messaging_policy("p", "*", clients=ANYONE | {"userIDs": None}), "spec.clients.userIDs: has no value"),
        (messaging_policy("p", "*", clients={"claims": {"a": ["x"], "b": None}}), "spec.clients.claims.b"),
        (resource("MessagingPolicy", "p", topic="*", actions=["Publish"], client=ANYONE), "did you mean clients?"),
        (POLICY | {"filters": ["small"]}, "indent it below spec"),
        (messaging_policy("p", "d/${clientId}"), "did you mean ${ClientID}?"),
        (messaging_policy("p", "a/#/b"), "spec.topic"),
        (access_filter("f", "Regex", "("), "spec.query"),
    ],
    ids=["field", "blank", "blank-entry", "required-field", "indentation", "variable", "pattern", "query"],
)
def test_a_mistake_is_refused_with_a_hint(space, mistake, hint):
    assert hint in space.refusal(mistake)


def test_a_block_is_checked_and_compiled_in_without_being_listed(space):
    spec = {"clients": {"clientIDs": ["van"]}, "reason": "stolen"}
    assert "is not a time with its zone" in space.refusal(resource("ClientBlock", "b", until="tomorrow", **spec))
    space.apply(*configuration(), resource("ClientBlock", "b", endpoints=["test", "tset"], **spec))
    assert "MessagingEndpoint/tset" in space.wait_for("cblock/b", "ResolvedRefs", "BackendNotFound")["message"]
    eventually(lambda: "stolen" in json.dumps(space.get("configmaps")), "the block in the ConfigMap")


def test_a_bad_definition_is_refused_with_its_line_and_a_good_one_is_compiled_in(space):
    definition = 'syntax = "proto3";\nmessage Track { double lat = 1; }'
    bad = resource("MessageSchema", "track", format="Protobuf", definition=definition.replace("double", "dobule"))
    assert 'spec.definition: bad definition at line 2, column 17: "dobule" is not defined' in space.refusal(bad)
    good = resource("MessageSchema", "track", format="Protobuf", definition=definition)
    mask = access_filter("f", "Mask", "$.lat", secretName="pepper")
    space.apply(good, mask, *configuration(messaging_policy("p", "*", schema={"name": "track"}, filters=["f"])))
    space.wait_for("mschema/track", "Accepted")
    space.wait_for("mep/test", "ResolvedRefs")
    assert "message Track" in json.dumps(space.get("configmaps"))
    space.apply(pod("broker"))
    assert "pepper" in [each.get("secret", {}).get("secretName") for each in space.get("pod/broker")["spec"]["volumes"]]


def test_the_refusal_is_the_gateways_own_message(space, tmp_path):
    mistake = messaging_policy("p", "d/${clientId}")
    (tmp_path / "all.yaml").write_text(to_yaml(configuration(mistake)))
    message = space.refusal(mistake).partition("denied the request: ")[2].strip()
    assert message
    assert message in " ".join(sluicegate("run", tmp_path).stderr.split())


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_an_edit_that_blanks_a_field_does_not_widen_the_policy(space, flags):
    space.apply(messaging_policy("p", "*", clients=ANYONE | {"userIDs": ["ana"]}), flags=flags)
    blanked = messaging_policy("p", "*", clients=ANYONE | {"userIDs": None})
    assert "spec.clients.userIDs: has no value" in space.refusal(blanked, *flags)
    space.apply(messaging_policy("p", "*"), flags=flags)


def test_what_a_file_may_say_an_apply_may_say(space):
    no_filters = POLICY | {"spec": POLICY["spec"] | {"filters": None}}
    numbers = endpoint(broker={"mqtt": {"port": 11883, "version": 5}}, limits={"maxMessageSize": 4096})
    space.apply(access_filter("whole", "ContentLength", 8000), access_filter("real", "Contains", 1.5))
    space.apply(no_filters, numbers)
    assert space.get("afilter/whole")["spec"]["query"] == 8000
    space.wait_for("mep/test", "Programmed")


def test_a_doubtful_policy_is_stored_with_a_warning_that_an_annotation_accepts(space):
    first, second = messaging_policy("first", "a/*", "Subscribe"), messaging_policy("second", "a/b", "Subscribe")
    space.apply(*configuration(first, second)[:2])
    space.wait_for("msgpol/first", "Ready", "NoGateways")
    accepted = second | {"metadata": {"name": "second", "annotations": {"sluicegate.io/accepted-warnings": "shadowed"}}}
    assert not space.apply(accepted, flags=["--dry-run=server"]).stderr
    assert "shadowed" in space.apply(second).stderr
    assert space.get("msgpol/second")


def test_an_invalid_resource_can_still_be_relabelled_and_deleted(space):
    space.apply(unchecked(access_filter("f", "Regex", "(")))
    space.kubectl("label", "afilter/f", "test/unchecked-", "owner=ana")
    space.kubectl("delete", "afilter/f", "--timeout=10s")


def test_the_schema_alone_holds_fields_that_exclude_each_other(space):
    both = unchecked(messaging_policy("p", "a", queue="b"))
    assert "give exactly one of topic, topics, queue, queues" in space.refusal(both)


def test_a_restricted_namespace_admits_the_sidecar_which_gets_no_token(space):
    space.cluster.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")
    hardened = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    own = {"image": "broker:1", "securityContext": hardened}
    volumes = [{"name": "data", "emptyDir": {}}]
    broker = pod(containers=[own | {"name": "broker"}], initContainers=[own | {"name": "prepare"}], volumes=volumes)
    space.apply(*configuration(), broker)

    spec = space.get("pod/broker")["spec"]
    with_token = {
        container["name"]: any(mount["name"].startswith("kube-api-access") for mount in container["volumeMounts"])
        for container in spec["initContainers"] + spec["containers"]
    }
    assert with_token == {"sluicegate": False, "prepare": True, "broker": True}
    assert volumes[0] in spec["volumes"]


def test_a_copy_of_an_injected_pod_is_the_same_pod(space):
    space.apply(*configuration(), pod(automountServiceAccountToken=False))
    first = space.get("pod/broker")
    space.apply(pod("copy", annotations=first["metadata"]["annotations"], **first["spec"]))
    assert space.get("pod/copy")["spec"] == first["spec"]


def test_a_pod_that_cannot_have_its_gateway_is_refused(space, operator):
    space.apply(*configuration(), unchecked(endpoint(name="broken", port=1883, blockedClients=[{}])))
    assert "there is no MessagingEndpoint 'nowhere'" in space.refusal(pod(endpoint="nowhere"))
    assert "spec.blockedClients[0]" in space.refusal(pod(endpoint="broken"))
    clashing = pod(containers=[{"name": "broker", "image": "broker:1", "ports": [{"containerPort": 1883}]}])
    assert "port 1883 of listener 'mqtt' is taken by container 'broker'" in space.refusal(clashing)
    assert operator.metric("sluicegate_injections_total", outcome="port_clash") == 1


def test_a_gateway_cannot_be_hidden_from_the_operator(space):
    space.apply(*configuration(), pod())
    for change in ("sluicegate.io/endpoint-", "sluicegate.io/endpoint=other"):
        assert "cannot change" in space.kubectl("label", "--overwrite", "pod/broker", change, check=False).stderr
    space.kubectl("label", "pod/broker", "team=radar")


def test_a_labelled_pod_that_would_get_no_gateway_is_refused(space):
    excluded = Namespace(space.cluster, "kube-system")
    excluded.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    assert "would get no gateway" in excluded.refusal(pod())
    space.apply(*configuration(), pod(endpoint=None))
    assert (
        "only as it is created"
        in space.kubectl("label", "pod/broker", "sluicegate.io/endpoint=test", check=False).stderr
    )


def test_the_operator_may_do_only_its_own_work(space):
    space.apply(*configuration(), pod(), pod("plain", None))
    space.kubectl("create", "configmap", "theirs")
    account = f"system:serviceaccount:{HOME}:{NAME}"

    def as_operator(*arguments):
        return space.kubectl(f"--as={account}", *arguments, check=False).stderr

    assert "forbidden" in as_operator("get", "secrets")
    assert "forbidden" in as_operator("delete", "connectionpolicy/anyone")
    assert "only the ConfigMaps of endpoints" in as_operator("delete", "configmap/theirs")
    changes = {"plain": {"metadata": {"annotations": {"a": "b"}}}, "broker": {"spec": {"activeDeadlineSeconds": 1}}}
    for name, change in changes.items():
        path = f"/api/v1/namespaces/{space.name}/pods/{name}"
        assert b"may only annotate" in space.cluster.request("PATCH", path, change, user=account)[1]


def test_a_gateway_of_the_chart_waits_for_its_endpoint_and_then_follows_it(plane):
    home, name = Namespace(plane, HOME), f"{NAME}-standalone"
    home.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    template = home.get(f"deployment/{name}")["spec"]["template"]
    replica = {"apiVersion": "v1", "kind": "Pod", **template, "metadata": template["metadata"] | {"name": "replica"}}
    home.apply(replica)
    assert home.get("pod/replica")["spec"]["schedulingGates"]

    home.apply(endpoint(name="standalone", port=2883, broker={"mqtt": {"host": "broker", "port": 1883}}))
    eventually(lambda: not home.get("pod/replica"), "the waiting pod being replaced")
    home.apply(replica)
    spec = home.get("pod/replica")["spec"]
    assert not {"schedulingGates", "initContainers"} & spec.keys()
    assert "sluicegate-endpoint-standalone" in json.dumps(spec["volumes"])
    assert [port["containerPort"] for port in spec["containers"][0]["ports"]] == [9464, 2883]
    eventually(lambda: [port["port"] for port in home.get(f"service/{name}")["spec"]["ports"]] == [2883], "the port")


def test_each_review_has_a_connection_of_its_own(operator):
    """Or the API server would go on sending reviews to a replica that is about to stop."""
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    request = {
        "uid": "1",
        "operation": "CREATE",
        "userInfo": {"username": "ana"},
        "resource": {"group": "sluicegate.io", "version": "v1", "resource": "messagingpolicies"},
        "object": POLICY | {"metadata": {"name": "p", "namespace": HOME}},
    }
    with closing(http.client.HTTPSConnection(LOOPBACK, operator.webhook_port, context=unverified)) as connection:
        connection.request("POST", "/check", json.dumps({"apiVersion": "admission.k8s.io/v1", "request": request}))
        answer = connection.getresponse()
        assert json.load(answer)["response"]["allowed"]
        assert answer.will_close
