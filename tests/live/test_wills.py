"""A will is a publish made in advance, and meets the same rules."""

from datetime import UTC, datetime, timedelta

from support import codes
from support.manifests import access_filter, connection_policy, messaging_policy, resource
from support.mqtt import MARKER, V5, Will
from support.processes import eventually, free_port

SHORT = access_filter("short", "ContentLength", "5")
STATUS = messaging_policy("status", "status/${ClientID}", filters=["short"])


def test_a_will_that_could_not_be_published_refuses_the_connection(gateway, observer, source, version):
    gateway.start(STATUS, SHORT)
    refusals = {codes.NOT_AUTHORIZED: Will("status/d2", b"gone"), codes.PAYLOAD_INVALID: Will("status/d1", b"too long")}
    for code, will in refusals.items():
        client = gateway.dial(version)
        assert client.connect("d1", will=will).code == codes.in_connack(code, version)
        client.until_closed()
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_a_will_fires_when_the_client_vanishes_and_not_when_it_says_goodbye(gateway, broker, observer, version):
    gateway.start(STATUS, SHORT)
    gateway.client("polite", version, will=Will("status/polite", b"gone")).disconnect()
    gateway.client("abrupt", version, will=Will("status/abrupt", b"gone", qos=2, retain=True)).vanish()
    will = observer.receive()
    assert (will.topic, will.payload, will.qos) == ("status/abrupt", b"gone", 2)
    assert broker.subscriber("late", "status/#").receive().retain


def test_a_will_keeps_its_properties_and_can_be_asked_for(gateway, observer):
    gateway.start(STATUS, SHORT)
    properties = {"content_type": "text/plain", "user_properties": [("why", "power")]}
    disconnect_with_will = 0x04
    gateway.client("d1", will=Will("status/d1", b"gone", properties=properties)).disconnect(disconnect_with_will)
    assert observer.receive().properties == properties


def test_a_will_fires_when_the_gateway_dies(gateway, observer):
    gateway.start(STATUS, SHORT)
    gateway.client("d1", will=Will("status/d1", b"gone"))
    gateway.kill()
    assert observer.receive().topic == "status/d1"


def test_a_will_that_a_reload_forbids_is_withdrawn(gateway, observer, version):
    gateway.start(STATUS, SHORT)
    clients = [gateway.client(name, version, will=Will(f"status/{name}", b"gone")) for name in ("revoked", "kept")]
    gateway.reload(messaging_policy("status", "status/${ClientID}", clients={"clientIDs": ["kept"]}))
    clients[0].vanish()
    gateway.client("revoked").ping()  # The broker has dealt with the old connection once it accepts this one.
    clients[1].vanish()
    assert observer.receive().topic == "status/kept"


def test_reconnecting_does_not_set_off_a_withdrawn_will(gateway, observer, source, version):
    gateway.start(STATUS, SHORT)
    gateway.client("d1", version, will=Will("status/d1", b"gone"))
    gateway.reload(messaging_policy("other", "other"))
    gateway.client("d1", version).ping()
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_a_client_that_is_no_longer_admitted_leaves_no_will(gateway, observer, source, version):
    gateway.start(STATUS, SHORT)
    client = gateway.client("d1", version, will=Will("status/d1", b"gone"))
    gateway.reload(STATUS, SHORT, connection_policy(), blockedClients=[{"clientIDs": ["d1"]}])
    assert client.disconnect_code() == codes.in_disconnect(codes.NOT_AUTHORIZED, version)
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_a_block_fires_only_a_will_that_nothing_else_forbids_and_ends_by_itself(gateway, observer, source):
    def block(name, ids, **spec):
        return resource("ClientBlock", name, clients={"clientIDs": ids}, reason="stolen", **spec)

    gateway.start(STATUS, SHORT)
    clients = [gateway.client(name, will=Will(f"status/{name}", name.encode())) for name in ("both", "fired", "quiet")]
    until = f"{datetime.now(UTC) + timedelta(seconds=4):%FT%TZ}"
    gateway.reload(
        STATUS, SHORT, block("a", ["both", "fired"], will="Fire", until=until), block("b", ["both", "quiet"])
    )
    assert {client.disconnect_code() for client in clients} == {codes.NOT_AUTHORIZED}
    assert observer.receive().payload == b"fired"
    assert gateway.dial(V5).connect("quiet").properties["reason_string"] == "the client is blocked"
    eventually(lambda: gateway.dial(V5).connect("fired").code == codes.SUCCESS, "the end of the block")
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_a_will_is_judged_by_the_type_that_it_declares(gateway):
    gateway.start(messaging_policy("status", "status/*", contentTypes=["application/json"]))
    for label, code in (("application/json", codes.SUCCESS), ("text/plain", codes.PAYLOAD_INVALID)):
        will = Will("status/d1", b"{}", properties={"content_type": label})
        assert gateway.dial(V5).connect("d1", will=will).code == code


def test_audit_mode_lets_a_will_stand_and_logs_it(gateway, observer, version):
    gateway.start(STATUS, SHORT, mode="Audit").client("d1", version, will=Will("status/d2", b"gone")).vanish()
    assert observer.receive().topic == "status/d2"
    assert gateway.record(event="audited", action="Publish", destination="status/d2")


def test_a_will_fires_when_its_listener_is_changed(gateway, observer, version):
    gateway.start(STATUS, SHORT).client("d1", version, will=Will("status/d1", b"gone"))
    gateway.reload(STATUS, SHORT, port=free_port())
    assert observer.receive().topic == "status/d1"
