"""The chart, the image and the sidecar on a whole cluster. Run with `make e2e`."""

import base64
import json
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import yaml

from sluicegate_operator.plan import certificates
from support import tools
from support.kube import CHART, pod
from support.kube_release import BROKER_IMAGE, RELEASE, STARTUP, example, forwarded, released
from support.manifests import access_filter, configuration, messaging_policy
from support.mqtt import MARKER, V5, durable
from support.pages import blocks
from support.processes import LOOPBACK, eventually

pytestmark = pytest.mark.timeout(600)

NOT_AUTHORIZED, SHUTTING_DOWN, FILTERED = 0x87, 0x8B, 0x99
OPERATOR, EDGE = f"deployment/{RELEASE}-sluicegate", "deployment/edge"
POLICIES, BROKER = example("1-policies.yaml"), example("2-broker.yaml")


@pytest.fixture(scope="module")
def space():
    with released(
        gateways=[{"endpoint": "edge", "name": "edge", "replicas": 1}, {"endpoint": "pair", "name": "pair"}]
    ) as space:
        space.apply(*POLICIES, *BROKER)
        wait_until_rolled_out(space, "deployment/broker")
        yield space
        print(space.kubectl("logs", "--selector", "app.kubernetes.io/component=operator", "--tail=50").stdout)


@pytest.fixture
def connect(space, tmp_path):
    space.apply(*POLICIES)
    wait_until_ready(space, "mep/plant", "msgpol/sensors", "msgpol/dashboards")
    with forwarded(space, "service/broker", 1883, tmp_path) as connect:
        eventually(lambda: connect("probe").connack.code == 0, "the broker")
        yield connect


def wait_until_rolled_out(space, deployment):
    space.kubectl("rollout", "status", deployment, f"--timeout={STARTUP}s")


def wait_until_ready(space, *resources):
    """Far sooner than a kubelet would refresh the ConfigMap by itself."""
    space.kubectl("wait", "--for=condition=Ready", *resources, "--timeout=20s")


def operator_pods(space):
    return space.kubectl(
        "get", "pods", "--selector", "app.kubernetes.io/component=operator", "-o", "name"
    ).stdout.split()


def workload(kind, name, endpoint, command, **spec):
    template = BROKER[1]["spec"]["template"]["spec"]
    container = template["containers"][0] | {"image": BROKER_IMAGE, "command": command}
    described = pod(name, endpoint, **template | {"containers": [container], "restartPolicy": "Never"} | spec)
    if kind == "Pod":
        return described
    inner = {"metadata": {"labels": described["metadata"]["labels"]}, "spec": described["spec"]}
    return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": {"template": inner}}


def test_the_walk_through_ends_with_a_revoked_subscriber(space, connect):
    sensor, control_room, contractor = map(connect, ["sensor-1", "control-room", "contractor"])
    assert control_room.subscribe("readings/#") == contractor.subscribe("readings/#") == [1]
    assert sensor.publish("readings/sensor-2", "forged") == NOT_AUTHORIZED
    assert sensor.publish("readings/sensor-1", "x" * 65) == FILTERED
    assert sensor.publish("readings/sensor-1", "21") == 0
    assert control_room.receive().payload == contractor.receive().payload == b"21"

    space.kubectl(
        "patch", "msgpol/dashboards", "--type=merge", "-p", '{"spec":{"clients":{"clientIDs":["control-room"]}}}'
    )
    wait_until_ready(space, "msgpol/dashboards")
    sensor.publish("readings/sensor-1", "22")
    assert control_room.receive().payload == b"22"

    space.apply(*POLICIES)
    wait_until_ready(space, "msgpol/dashboards")
    sensor.publish("readings/sensor-1", "23")
    assert contractor.receive().payload == b"23"


def test_someone_who_may_write_only_blocks_ends_a_live_connection(space, connect, tmp_path):
    space.kubectl(
        "create", "rolebinding", "on-call", "--user=on-call", f"--clusterrole={RELEASE}-sluicegate-{space.name}-block"
    )
    stolen, other = map(connect, ["sensor-13", "sensor-14"])
    manifest = tmp_path / "block.yaml"
    manifest.write_text(tools.sluicegate("block", "--client-id", "sensor-13", "--reason", "stolen").out)
    space.kubectl("apply", "--as=on-call", "-f", manifest)
    assert stolen.disconnect_code() == NOT_AUTHORIZED
    space.kubectl("wait", "--as=on-call", "--for=condition=Ready", "-f", manifest, "--timeout=20s")
    assert (connect("sensor-13").connack.code, other.publish("readings/sensor-14", "21") < 0x80) == (
        NOT_AUTHORIZED,
        True,
    )
    assert space.kubectl("auth", "can-i", "--as=on-call", "patch", "msgpol", check=False).stdout.strip() == "no"

    space.kubectl("delete", "--as=on-call", "-f", manifest)
    eventually(lambda: connect("sensor-13").connack.code == 0, "the block to be lifted")


def test_a_sidecar_with_workers_replays_letters_and_stops_before_its_broker(space, tmp_path):
    def gentle(longest):
        short = access_filter("short", "ContentLength", longest, onReject="DeadLetter")
        settings = {"deadLetter": {"topic": "dead"}, "shutdown": {"spread": "1s"}}
        policy = messaging_policy("gentle", "t", filters=["short"])
        space.apply(*configuration(policy, short, name="gentle", port=1883, broker_port=11883, **settings))

    def command(*words):
        return json.loads(
            space.kubectl("exec", "gentle", "-c", "sluicegate", "--", "sluicegate", *words, "-o", "json").stdout
        )

    gentle("3")
    broker = workload("Pod", "gentle", "gentle", ["mosquitto", "-c", "/etc/broker/mosquitto.conf"])
    broker["metadata"]["annotations"] = {"sluicegate.io/workers": "2"}
    space.apply(broker)
    space.kubectl("wait", "--for=condition=Ready", "pod/gentle", "mep/gentle", f"--timeout={STARTUP}s")
    with forwarded(space, "pod/gentle", 1883, tmp_path) as connect:
        sender, reader = connect("sender"), connect("reader")
        assert (reader.subscribe("t"), sender.publish("t", "too long")) == ([1], FILTERED)
        assert command("client", "sender")["messages"]["publish"]["filtered"] == 1
        gentle("30")
        wait_until_ready(space, "accessfilter/short")
        assert command("dead-letters", "replay", "--all") == {"replayed": 1, "kept": 0}
        assert reader.receive().payload == b"too long"

        space.kubectl("delete", "pod/gentle", "--wait=false")
        assert (sender.disconnect_code(), reader.disconnect_code()) == (SHUTTING_DOWN, SHUTTING_DOWN)


def test_the_image_compiles_every_built_in_filter_type(space):
    """Its Python, and so its libraries, can be newer than those under which the other tests run."""
    specs = [yaml.safe_load(block) for block in blocks("filters.md", "yaml")]
    filters = [access_filter(f"example-{number}", **spec) for number, spec in enumerate(specs)]
    space.apply(*filters)
    names = [f"accessfilter/{found['metadata']['name']}" for found in filters]
    space.kubectl("wait", "--for=condition=Accepted", *names, "--timeout=20s")


def test_a_job_with_a_sidecar_sends_through_it_and_completes(space, connect):
    watcher = connect("control-room")
    watcher.subscribe("readings/#")
    policy = messaging_policy("job", "readings/*")
    space.apply(*configuration(policy, name="job", broker={"mqtt": {"host": "broker", "port": 1883}}))
    send = ["mosquitto_pub", "-h", "127.0.0.1", "-q", "1", "-i", "sensor-9", "-t", "readings/sensor-9", "-m", "done"]
    space.apply(workload("Job", "report", "job", send))
    space.kubectl("wait", "--for=condition=Complete", "job/report", f"--timeout={STARTUP}s")
    assert watcher.receive().payload == b"done"


def test_a_gateway_of_the_chart_takes_policies_at_once_and_a_secret_after_a_restart(space, tmp_path):
    def edge(topic, *listeners):
        listeners = [{"name": "plain", "protocol": "MQTT", "port": 2883}, *listeners]
        broker = {"mqtt": {"host": "broker", "port": 1883}}
        return configuration(messaging_policy("edge", topic), name="edge", listeners=listeners, broker=broker)

    files = certificates.renewed({}, [LOOPBACK], datetime.now(UTC), {})
    data = {name: base64.b64encode(content).decode() for name, content in files.items()}
    space.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "edge"}, "data": data}, *edge("nothing"))
    wait_until_rolled_out(space, EDGE)
    wait_until_ready(space, "mep/edge")
    with forwarded(space, "service/edge", 2883, tmp_path) as connect:
        sensor = connect("sensor-2")
        assert sensor.publish("readings/sensor-2") == NOT_AUTHORIZED
        space.apply(
            *edge("readings/*", {"name": "tls", "protocol": "MQTT", "port": 8883, "tls": {"secretName": "edge"}})
        )
        assert "Secret edge" in space.wait_for("mep/edge", "Ready", "RestartRequired")["message"]
        wait_until_ready(space, "msgpol/edge")
        assert sensor.publish("readings/sensor-2") == 0

    space.kubectl("rollout", "restart", EDGE)
    space.wait_for("mep/edge", "Ready", seconds=STARTUP)
    with forwarded(space, "service/edge", 8883, tmp_path) as connect:
        trust = ssl.create_default_context(cadata=files["ca.crt"].decode())
        assert connect("sensor-3", trust).publish("readings/sensor-3") == 0


def test_an_endpoint_applied_before_its_policies_disturbs_no_traffic(space, connect):
    sensor, (plant, *_) = connect("sensor-1"), POLICIES
    early = plant | {"spec": plant["spec"] | {"messagingPolicies": ["late", "dashboards"]}}
    assert "'late' does not exist" in space.apply(early).stderr
    assert "waits for its policies" in space.wait_for("mep/plant", "Programmed", "BackendNotFound")["message"]
    assert [sensor.publish("readings/sensor-1"), sensor.publish("late")] == [0, NOT_AUTHORIZED]
    space.apply(messaging_policy("late", "late"))
    wait_until_ready(space, "msgpol/late", "mep/plant")
    assert [sensor.publish("readings/sensor-1"), sensor.publish("late")] == [NOT_AUTHORIZED, 0]


def test_a_client_moves_between_replicas_and_never_gets_more_than_it_may(space, tmp_path):
    serve = "printf 'listener 1883\\nallow_anonymous true\\n' > /tmp/conf; exec mosquitto -c /tmp/conf"
    space.apply(workload("Pod", "bare", None, ["sh", "-c", serve]))
    space.kubectl("wait", "--for=condition=Ready", "pod/bare", f"--timeout={STARTUP}s")
    broker = {"mqtt": {"host": space.get("pod/bare")["status"]["podIP"], "port": 1883}}
    tidy = access_filter("tidy", "Contains", "secret", negate=True, stages=["Deliver"])
    space.apply(*configuration(messaging_policy("news", "news", filters=["tidy"]), tidy, name="pair", broker=broker))
    wait_until_rolled_out(space, "deployment/pair")
    wait_until_ready(space, "mep/pair")
    replicas = space.kubectl("get", "pods", "--selector", "sluicegate.io/gateway=pair", "-o", "name").stdout.split()
    wanted = f"$filter/Regex:^(sport|{MARKER.decode()})/news"

    with ExitStack() as stack:
        first, second = (stack.enter_context(forwarded(space, each, 1883, tmp_path)) for each in replicas)
        writer, reader = first("writer"), first("reader", **durable(V5))
        assert reader.subscribe(wanted) == [1]
        for connect in (second, first):
            reader.disconnect()
            for content in ("weather", "sport, secret", "sport", MARKER):
                assert writer.publish("news", content) == 0
            reader = connect("reader", **durable(V5))
            if not reader.connack.session_present:
                assert reader.subscribe(wanted) == [1]
            assert reader.payloads_before() == [b"sport"]


def test_a_deleted_policy_goes_on_denying_after_the_operator_and_the_pod_restart(space, tmp_path):
    plant, *others = POLICIES
    lax = plant | {"spec": plant["spec"] | {"messagingPolicies": ["sensors", "rest"]}}
    space.apply(lax, *others, messaging_policy("rest", "*"))
    wait_until_ready(space, "mep/plant", "msgpol/sensors", "msgpol/rest")
    space.kubectl("delete", "msgpol/sensors")
    assert "deny what they matched" in space.wait_for("mep/plant", "ResolvedRefs", "BackendNotFound")["message"]

    space.kubectl("delete", *operator_pods(space))
    wait_until_rolled_out(space, OPERATOR)
    space.apply(messaging_policy("rest", "*", except_=["edited"]))  # so that the new leader compiles it anew
    wait_until_ready(space, "msgpol/rest")
    space.kubectl("delete", "pods", "--selector", "app=broker")
    wait_until_rolled_out(space, "deployment/broker")
    with forwarded(space, "service/broker", 1883, tmp_path) as connect:
        eventually(lambda: connect("probe").connack.code == 0, "the broker")
        sensor = connect("sensor-1")
        outcomes = [sensor.publish(topic) for topic in ("readings/sensor-1", "edited", "other")]
        assert outcomes == [NOT_AUTHORIZED, NOT_AUTHORIZED, 0]


def test_an_upgrade_replaces_the_operator_without_failing_a_review(space):
    values = ("--reuse-values", "--set", "logLevel=WARNING")
    space.cluster.helm("upgrade", RELEASE, CHART, "--namespace", space.name, *values)

    def is_replaced():
        space.apply(messaging_policy("trial", "*"), flags=["--dry-run=server"])
        status = space.get(OPERATOR)["status"]
        return status["observedGeneration"] > 1 and status.get("updatedReplicas") == len(operator_pods(space)) == 2

    eventually(is_replaced, "the new replicas", seconds=STARTUP)


def test_gateways_serve_on_while_the_operator_is_down(space, connect):
    sensor = connect("sensor-1")
    space.kubectl("scale", OPERATOR, "--replicas=0")
    try:
        eventually(lambda: not operator_pods(space), "the operator stopping", seconds=60)
        assert "inject.sluicegate.io" in space.refusal(workload("Pod", "labelled", "plant", ["true"]))
        space.apply(workload("Pod", "ordinary", None, ["true"]))
        space.kubectl("delete", "msgpol/sensors", "--timeout=10s")
        assert sensor.publish("readings/sensor-1") == connect("sensor-2").publish("readings/sensor-2") == 0
    finally:
        space.kubectl("scale", OPERATOR, "--replicas=1")
        wait_until_rolled_out(space, OPERATOR)
    eventually(lambda: sensor.publish("readings/sensor-1") == NOT_AUTHORIZED, "the revocation")
