"""What the admin port and the log tell those who run a gateway."""

from support.manifests import access_filter, connection_policy, messaging_policy
from support.mqtt import MARKER, Kind, Will

SHORT = access_filter("short", "ContentLength", "5")
OPEN = messaging_policy("open", "open/*", except_=["open/secret"], filters=["short"])
OUTCOMES = {"forwarded", "denied", "filtered", "discarded", "failed"}


def test_the_admin_port_answers_without_a_broker(gateway, broker):
    broker.stop()
    gateway.start(OPEN, SHORT)
    assert [gateway.get(path)[0] for path in ("/healthz", "/readyz", "/nothing")] == [200, 200, 404]
    status = gateway.status()
    assert {"endpoint": "test", "error": None, "connections": 0}.items() <= status.items()
    assert status["revision"]

    series = {
        (sample.labels["stage"], sample.labels["outcome"]): sample.value
        for sample in gateway.samples()
        if sample.name == "sluicegate_messages_total"
    }
    assert series == {(stage, outcome): 0 for stage in ("publish", "deliver") for outcome in OUTCOMES}


def test_counts_survive_a_reload_and_name_no_client_or_topic(gateway, source):
    client = gateway.start(OPEN, SHORT).subscriber("van-7", "open/#")
    for sender in (client, source):
        sender.publish("open/secret", "x")
        sender.publish("open/van-7", "too long")
    client.publish("open/van-7", MARKER)
    client.payloads_before()
    gateway.reload(OPEN, SHORT, messaging_policy("more", "more"))

    assert gateway.outcomes("publish") == gateway.outcomes("deliver") == {"forwarded": 1, "denied": 1, "filtered": 1}
    assert "van-7" not in gateway.get("/metrics")[1]


def test_each_kind_of_refusal_is_logged_without_content_or_credentials(gateway, source):
    gateway.start(connection_policy("vans", {"clientIDs": ["van-*"]}), OPEN, SHORT)
    login = {"user": "ana", "password": "hunter2"}
    gateway.dial().connect("bus", **login)
    gateway.dial().connect("van-1", will=Will("closed/will", b"classified"), **login)
    client = gateway.subscriber("van-2", "open/#", **login)
    client.subscribe("closed/#")
    client.publish("closed/a", "classified", qos=0)
    client.publish("open/a", "classified")
    source.publish("open/secret", "classified")
    source.publish("open/b", "classified")

    expected = [
        {"client": "bus", "action": "Connect"},
        {"client": "van-1", "destination": "closed/will"},
        {"client": "van-2", "action": "Subscribe", "destination": "closed/#"},
        {"client": "van-2", "action": "Publish", "destination": "closed/a"},
        {"client": "van-2", "action": "Publish", "destination": "open/a", "filter": "short"},
        {"client": "van-2", "action": "Subscribe", "destination": "open/secret"},
        {"client": "van-2", "action": "Subscribe", "destination": "open/b", "filter": "short"},
    ]
    revision = gateway.status()["revision"]
    for fields in expected:
        assert gateway.record(event="refused", revision=revision, **fields)["reason"]
    assert "hunter2" not in gateway.output()
    assert "classified" not in gateway.output()


def test_a_filter_error_does_not_quote_the_content(gateway):
    gateway.start(
        messaging_policy("p", "*", filters=["xml", "json"]),
        access_filter("xml", "XPath", "/a"),
        access_filter("json", "JSONSchema", '{"type": "number"}'),
    )
    client = gateway.client("c")
    client.publish("broken/xml", "<classified></a>", content_type="application/xml")
    client.publish("broken/json", "classified", content_type="application/json")
    client.publish("invalid/json", '"classified"', content_type="application/json")
    gateway.record(destination="invalid/json")
    assert "classified" not in gateway.output()


def test_a_clients_text_stays_text_in_the_log(gateway):
    client_id = 'x", "event": "forged\u2028\\'
    gateway.start(OPEN, SHORT).client(client_id).publish('%s {0} "quoted"')
    assert gateway.record(client=client_id)["destination"] == '%s {0} "quoted"'
    assert gateway.records(event="forged") == []


def test_a_flood_of_refusals_is_counted_in_full_and_logged_in_part(gateway):
    noisy = gateway.start(OPEN, SHORT).client("noisy")
    noisy.send(*(noisy.publication(f"closed/{n}", qos=0) for n in range(5000)), noisy.publication("closed"))
    noisy.expect(Kind.PUBACK)
    gateway.client("quiet").publish("closed")

    gateway.record(client="quiet")
    assert gateway.outcomes("publish") == {"denied": 5002}
    assert 0 < len(gateway.records(client="noisy")) < 1000


def test_each_filter_has_its_counts_and_its_time(gateway):
    client = gateway.start(OPEN, SHORT).client("c")
    for content in ("fits", "fits", "too long"):
        client.publish("open/a", content)
    decisions = {
        sample.labels["decision"]: sample.value
        for sample in gateway.samples()
        if sample.name == "sluicegate_filter_decisions_total" and sample.labels["filter"] == "short" and sample.value
    }
    assert decisions == {"passed": 2, "rejected": 1}
    assert gateway.metric("sluicegate_filter_duration_seconds_total", filter="short") > 0
