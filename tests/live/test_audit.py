"""Audit mode lets through, unchanged, what would have been refused, and says so."""

from support import codes
from support.manifests import access_filter, connection_policy, messaging_policy
from support.mqtt import MARKER, Will

SHORT = access_filter("short", "ContentLength", "5")
OPEN = messaging_policy("open", "open/*", filters=["short"])


def test_an_audited_endpoint_passes_and_logs_what_it_would_refuse(gateway, version):
    gateway.start(connection_policy("vans", {"clientIDs": ["van-*"]}), OPEN, SHORT, mode="Audit")
    client = gateway.subscriber("bus", "#", version=version, will=Will("closed/will"))
    for topic in ("closed/a", "open/a"):
        assert client.publish(topic, "too long") == codes.SUCCESS
        assert client.receive().payload == b"too long"
    assert gateway.outcomes("publish") == gateway.outcomes("deliver") == {"forwarded": 2}

    audited = {(record["action"], record["destination"]) for record in gateway.records(event="audited", client="bus")}
    assert audited >= {("Subscribe", "#"), ("Publish", "closed/will"), ("Publish", "closed/a"), ("Publish", "open/a")}
    assert gateway.records(event="refused") == []


def test_blocks_and_limits_hold_under_audit(gateway):
    gateway.start(OPEN, SHORT, mode="Audit", blockedClients=[{"clientIDs": ["thief"]}], limits={"maxMessageSize": 256})
    assert gateway.dial().connect("thief").code == codes.NOT_AUTHORIZED
    client = gateway.client("c")
    client.send(client.publication("open/a", b"x" * 256))
    assert client.disconnect_code() == codes.PACKET_TOO_LARGE


def test_leaving_audit_enforces_on_live_connections(gateway, source):
    resources = (connection_policy("vans", {"clientIDs": ["van-*"]}), OPEN, SHORT)
    gateway.start(*resources, mode="Audit")
    van, bus = gateway.subscriber("van-1", "#"), gateway.client("bus")
    gateway.reload(*resources, mode="Enforce")
    assert bus.disconnect_code() == codes.NOT_AUTHORIZED
    source.publish("closed/a", "x")
    source.publish("open/a", MARKER)
    assert van.payloads_before() == []


def test_an_audited_filter_relaxes_only_itself(gateway):
    trial = access_filter("trial", "Contains", "ok", mode="Audit")
    client = gateway.start(OPEN, SHORT, trial, filters=["trial"]).client("c")
    assert client.publish("open/a", "bad") == codes.SUCCESS
    assert client.publish("open/a", "bad and long") == codes.PAYLOAD_INVALID
    assert client.publish("closed", "ok") == codes.NOT_AUTHORIZED
    assert gateway.record(event="audited")["filter"] == "trial"
