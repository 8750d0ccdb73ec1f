"""Which filters a message meets, in which order, and what becomes of it."""

import json

from support import codes
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V311

JSON, XML = "application/json", "application/xml"


def passes(client, topic, content, **properties):
    code = client.publish(topic, content, **properties)
    assert code in {codes.SUCCESS, codes.PAYLOAD_INVALID}
    return code == codes.SUCCESS


def test_each_built_in_type_and_its_negation(gateway):
    order_schema = (
        '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="n" type="xs:int"/></xs:schema>'
    )
    examples = {  # The query, a label, content that matches and content that does not.
        "ContentLength": ("8000", "text/plain", "x" * 8000, "x" * 8001),
        "Contains": ("wörd", "text/plain", "a wörd here", "a word here"),
        "Regex": (r"^\d{3}-\d+$", "text/plain", "555-1", "55-51"),
        "XPath": ("/order/total > 10", XML, "<order><total>11</total></order>", "<order><total>9</total></order>"),
        "Selector": ("content.speed BETWEEN 1 AND 9", JSON, '{"speed": 9}', '{"speed": 10}'),
        "JSONSchema": (json.dumps({"required": ["id"]}), JSON, '{"id": 1}', "{}"),
        "XMLSchema": (order_schema, XML, "<n>1</n>", "<n>one</n>"),
    }
    resources = []
    for type_name, (query, *_) in examples.items():
        for negate in (False, True):
            name = f"{type_name}-{negate}".lower()
            resources += [
                access_filter(name, type_name, query, negate=negate),
                messaging_policy(name, name, filters=[name]),
            ]
    client = gateway.start(*resources).client("c")
    for type_name, (_, label, matching, other) in examples.items():
        verdicts = [
            passes(client, f"{type_name}-{negate}".lower(), content, content_type=label)
            for negate in (False, True)
            for content in (matching, other)
        ]
        assert verdicts == [True, False, False, True], type_name


def test_a_filter_sees_only_the_types_that_it_names(gateway):
    never = access_filter("never", "Contains", "absent", mimeTypes=[JSON])
    client = gateway.start(messaging_policy("p", "t", filters=["never"]), never).client("c")
    is_json = {
        "Application/JSON; charset=utf-8": True,
        "application/x.t+json": True,
        "text/plain; note=json": False,
        "application/jsonp": False,
    }
    assert {label: not passes(client, "t", "{}", content_type=label) for label in is_json} == is_json
    assert passes(client, "t", "{}")


def test_a_label_cannot_step_around_a_filter(gateway, observer):
    gateway.start(
        messaging_policy("declared", "declared", filters=["small"]),
        messaging_policy("closed", "closed", filters=["small"], contentTypes=[XML]),
        access_filter("small", "XPath", "/n < 10"),
        topics=[{"topic": "declared", "contentType": XML}],
    )
    client, old_client = gateway.client("new"), gateway.client("old", V311)
    for topic in ("declared", "closed"):
        assert not passes(client, topic, "<n>99</n>", content_type="text/plain")
        old_client.publish(topic, "<n>99</n>")
        assert passes(client, topic, "<n>1</n>", content_type="text/xml")
    old_client.publish("declared", "<n>2</n>")
    assert [observer.receive().payload for _ in range(3)] == [b"<n>1</n>", b"<n>1</n>", b"<n>2</n>"]


def test_an_old_subscriber_gets_the_same_enforcement_by_type(gateway, source):
    gateway.start(messaging_policy("p", "t", contentTypes=["text/*"]))
    reader = gateway.subscriber("old", "t", version=V311)
    source.publish("t", "{}", content_type=JSON)
    source.publish("t", MARKER, content_type="text/plain")
    assert reader.payloads_before() == []


def test_a_charset_is_honoured(gateway):
    banned = access_filter("banned", "Contains", "geheim", negate=True)
    client = gateway.start(messaging_policy("p", "t", filters=["banned"]), banned).client("c")
    label = "text/plain; charset=utf-16"
    assert not passes(client, "t", "streng geheim".encode("utf-16"), content_type=label)
    assert passes(client, "t", "öffentlich".encode("utf-16"), content_type=label)


def test_a_filter_runs_only_at_its_stages(gateway, source, observer):
    gateway.start(
        messaging_policy("p", "t", filters=["inbound", "outbound"]),
        access_filter("inbound", "Contains", "in", negate=True, stages=["Publish"]),
        access_filter("outbound", "Contains", "out", negate=True, stages=["Deliver"]),
    )
    client = gateway.subscriber("c", "t")
    assert [passes(client, "t", content) for content in ("in", "out")] == [False, True]
    source.publish("t", "in, by another way")
    source.publish("t", MARKER)
    assert observer.payloads_before() == [b"out", b"in, by another way"]
    assert client.payloads_before() == [b"in, by another way"]


def test_the_endpoints_filters_come_first_and_the_first_rejection_ends_the_chain(gateway):
    names = ("endpoint", "first", "second")
    gateway.start(
        messaging_policy("p", "*", filters=["first", "second"]),
        *(access_filter(name, "Contains", name) for name in names),
        filters=["endpoint"],
    )
    client = gateway.client("c")
    for count in range(3):
        assert not passes(client, f"t/{count}", " ".join(names[:count]))
    gateway.record(destination="t/2")
    assert [record["filter"] for record in gateway.records(client="c", action="Publish")] == list(names)


def test_a_retained_message_can_always_be_cleared_by_whoever_may_publish(gateway, broker):
    schema = access_filter("schema", "JSONSchema", '{"type": "object"}')
    gateway.start(
        messaging_policy("p", "state/*", filters=["schema"], contentTypes=[JSON]),
        schema,
        topics=[{"topic": "state/declared", "contentType": JSON}],
    )
    client = gateway.client("c")
    for topic in ("state/declared", "state/labelled"):
        assert passes(client, topic, "{}", retain=True, content_type=JSON)
        assert not passes(client, topic, "")
        assert passes(client, topic, "", retain=True)
    assert client.publish("elsewhere", "", retain=True) == codes.NOT_AUTHORIZED
    late = broker.subscriber("late", "#")
    late.publish("t", MARKER)
    assert late.payloads_before() == []


def test_unreadable_content_is_dropped_even_under_negation(gateway, observer):
    gateway.start(messaging_policy("p", "t", filters=["f"]), access_filter("f", "XPath", "//secret", negate=True))
    client = gateway.client("c")
    assert client.publish("t", "<secret>", content_type=XML) >= codes.UNSPECIFIED_ERROR
    client.publish("t", MARKER)
    assert observer.payloads_before() == []
    assert sum(gateway.outcomes("publish").values()) == 2


def test_on_error_disconnect_acknowledges_nothing_in_either_direction(gateway, broker, source):
    gateway.start(
        messaging_policy("p", "t", filters=["f"]),
        access_filter("f", "XPath", "/a", onError="Disconnect"),
        topics=[{"topic": "t", "contentType": XML}],
    )
    for version in (V5, V311):
        writer = gateway.client("writer", version)
        writer.send(writer.publication("t", "<a>"))
        assert [packet.kind.name for packet in writer.until_closed()] == (["DISCONNECT"] if version == V5 else [])

    reader = gateway.subscriber("reader", "t", clean=False, session_expiry=600)
    source.publish("t", "<a>")
    assert [packet.kind.name for packet in reader.until_closed()] == ["DISCONNECT"]
    assert broker.client("reader", clean=False).receive().payload == b"<a>"


def test_a_missing_filter_is_never_skipped(gateway, observer):
    gateway.start(messaging_policy("guarded", "guarded", filters=["deleted"]), messaging_policy("open", "open"))
    client = gateway.client("c")
    client.send(client.publication("guarded"))
    assert [packet.kind.name for packet in client.until_closed()] == ["DISCONNECT"]
    gateway.client("c").publish("open", MARKER)
    assert observer.payloads_before() == []
