"""A gateway and its store: crashes, outages and damage."""

import json
import signal

import pytest

from support import codes
from support.certificates import Authority
from support.gateway import sluicegate
from support.manifests import messaging_policy
from support.mqtt import MARKER, V5, V311, Kind, Packet, answer_subscriptions, durable
from support.processes import LOOPBACK, eventually, free_port
from support.valkey import Valkey

OPEN = messaging_policy("open", "*")
RULED = "$filter/Contains:e/t"  # which the marker passes


@pytest.fixture
def valkey(tmp_path):
    with Valkey(tmp_path / "valkey") as server:
        yield server


def assert_rules_hold(gateway, source, name="van", version=V5):
    for content in ("drop", "keep", MARKER):
        source.publish("t", content)
    assert gateway.client(name, version, **durable(version)).payloads_before() == [b"keep"]


def assert_only_sessions_that_need_the_store_are_refused(gateway, why):
    connack = gateway.dial().connect("van", **durable(V5))
    assert (connack.code, why in connack.properties["reason_string"]) == (codes.SERVER_UNAVAILABLE, True)
    newcomer = gateway.client("newcomer", session_expiry=600)
    newcomer.send_subscribe(RULED)
    suback = newcomer.expect(Kind.SUBACK)
    assert (suback.codes, why in suback.properties["reason_string"]) == ([codes.UNSPECIFIED_ERROR], True)
    other = gateway.subscriber("other", "$filter/Contains:e/u")
    other.publish("u", "served")
    assert other.receive().payload == b"served"


@pytest.mark.parametrize("version", [V5, V311])
def test_rules_are_stored_before_the_suback(gateway, source, version):
    gateway.start(OPEN).subscriber("van", RULED, version=version, **durable(version))
    assert_rules_hold(gateway.restart(), source, version=version)


def test_a_damaged_file_is_left_alone_and_used_again_once_restored(gateway, source):
    gateway.start(OPEN).subscriber("van", RULED, **durable(V5)).disconnect()
    assert gateway.process.terminate() == 0
    file = gateway.folder / "state/sluicegate/test/test.sqlite3"
    assert file.stat().st_mode & 0o077 == 0
    good = file.read_bytes()
    file.write_bytes(b"damaged!" * 1000)
    assert_only_sessions_that_need_the_store_are_refused(gateway.run(), "damaged or cut short")
    assert gateway.record(event="state store unavailable")["store"] == str(file.parent)
    file.write_bytes(good)
    gateway.record(event="state store recovered")
    assert_rules_hold(gateway, source)


def test_the_secret_names_the_store_and_an_outage_passes(gateway, source, valkey):
    gateway.add_secret("shared", url=valkey.url + "\r\n")
    gateway.arguments += ["--state", gateway.folder / "unused"]
    sharing = messaging_policy("pools", subscription="*", actions=["Control", "Receive"])
    gateway.start(OPEN, sharing, state={"redisSecretName": "shared"})
    gateway.subscriber("van", RULED, **durable(V5)).disconnect()
    valkey.stop()
    assert_only_sessions_that_need_the_store_are_refused(gateway, "cannot be reached")
    worker = gateway.client("worker")
    assert (worker.subscribe("$share/pool/jobs"), worker.subscribe("jobs")) == ([codes.UNSPECIFIED_ERROR], [1])
    gateway.record(event="state store unavailable")
    valkey.start()
    gateway.record(event="state store recovered")
    assert_rules_hold(gateway, source)
    assert not (gateway.folder / "unused").exists()
    assert valkey.PASSWORD not in gateway.output()


def test_a_store_behind_tls_is_used_only_under_a_trusted_certificate_for_its_name(gateway, source, tmp_path):
    def store(identity):
        files = {"tls-cert-file": identity.certificate, "tls-key-file": identity.key}
        return Valkey(tmp_path / "valkey", files | {"tls-port": port, "tls-auth-clients": "no"})

    ours, theirs, port = Authority(tmp_path), Authority(tmp_path, "another"), free_port()
    gateway.arguments += ["--state", f"rediss://:{Valkey.PASSWORD}@{LOOPBACK}:{port}?ssl_ca_certs={ours.certificate}"]
    with store(ours.issue("valkey")):
        gateway.start(OPEN).subscriber("van", RULED, **durable(V5)).disconnect()
        assert_rules_hold(gateway.restart(), source)
    for impostor in (theirs.issue("valkey"), ours.issue("valkey", host="elsewhere")):
        with store(impostor):
            assert_only_sessions_that_need_the_store_are_refused(gateway.restart(), "CERTIFICATE_VERIFY_FAILED")


def test_connected_clients_are_written_again_to_a_store_that_lost_them(gateway, source, valkey):
    gateway.arguments += ["--state", valkey.url]
    gateway.start(OPEN).subscriber("van", RULED, **durable(V5))
    eventually(lambda: valkey.client.exists("sluicegate:test:label:gateways"))
    valkey.client.flushall()
    eventually(lambda: valkey.client.hexists("sluicegate:test:rows", "session:van"))
    assert_rules_hold(gateway.restart(), source)


def test_a_frozen_store_holds_up_neither_starting_nor_stopping(gateway, valkey):
    valkey.process.signal(signal.SIGSTOP)
    gateway.arguments += ["--state", valkey.url]
    assert gateway.start(OPEN).client("other").publish("t") == 0
    assert gateway.client("van", **durable(V5)).subscribe("t") == [codes.UNSPECIFIED_ERROR]
    assert gateway.process.terminate() == 0


def test_a_url_of_another_kind_is_not_taken_for_a_directory(tmp_path):
    result = sluicegate("run", tmp_path, "--state", "postgres://ana:hunter2@db/state")
    assert (result.returncode, "redis://" in result.stderr, "hunter2" in result.stderr) == (2, True, False)


def test_an_absent_member_is_taken_out_with_the_gateways_login_and_keeps_its_expiry(scripted_gateway, scripted_broker):
    def team_of(user):
        return {"passwords": "Broker", "groups": {"team": [user]}}

    gateway = scripted_gateway
    members = messaging_policy("team", None, ["Control", "Receive"], {"groupIDs": ["team"]}, subscription="pool")
    gateway.add_secret("login", username="gateway", password="own")
    broker = {"mqtt": {"port": scripted_broker.port}, "credentialsSecretName": "login"}
    worker = gateway.start(OPEN, members, broker=broker, authentication=team_of("ana")).dial()
    link = scripted_broker.admit(worker, "worker", user="ana", password="hers", **durable(V5))
    worker.send_subscribe("$share/pool/t")
    answer_subscriptions(link, {"$share/pool/t": 1})
    worker.expect(Kind.SUBACK)
    worker.send(Packet(Kind.DISCONNECT, properties={"session_expiry": 300}))
    link.expect(Kind.DISCONNECT)
    link.vanish()

    gateway.reload(OPEN, members, authentication=team_of("ben"))
    visit = scripted_broker.accept()
    login = visit.expect(Kind.CONNECT)
    assert (login.client_id, login.clean, login.user, login.password) == ("worker", False, "gateway", b"own")
    assert 240 < login.properties["session_expiry"] <= 300
    visit.send(Packet(Kind.CONNACK, session_present=True), Packet(Kind.PUBLISH, 1, topic="t", qos=1))
    request = visit.expect()
    assert (request.kind, request.filters) == (Kind.UNSUBSCRIBE, ["$share/pool/t"])
    visit.send(Packet(Kind.UNSUBACK, request.id, codes=[0]))
    assert visit.expect() == Packet(Kind.DISCONNECT)


def test_only_what_the_absent_client_is_granted_and_a_policy_asks_for_is_reported(gateway, broker):
    reported = messaging_policy("reported", "jobs/*", "Subscribe", disconnectedClientNotification=True)
    reported["spec"]["except"] = ["jobs/secret"]
    others = messaging_policy("quiet", "quiet", "Subscribe"), messaging_policy("writers", "*", "Publish")
    settings = {"notifications": {"topic": "absent", "interval": "1s"}, "authentication": {"passwords": "Broker"}}
    gateway.start(reported, *others, **settings)
    watcher, writer = broker.subscriber("watcher", "absent"), gateway.client("writer")
    gateway.subscriber("present", "jobs/#", **durable(V5))
    gateway.subscriber("van", "jobs/#", "quiet", user="ana", password="hers", **durable(V5)).disconnect()
    for count in (1, 2):
        for topic in ("jobs/secret", "quiet", "jobs/1"):
            writer.publish(topic)
        arrived = [{"TopicString": "jobs/#", "MessageCount": count}]
        assert json.loads(watcher.receive().payload) == {"ClientId": "van", "UserID": "ana", "MessagesArrived": arrived}
