"""Which filters a message meets, in which order, and what becomes of it."""

import pytest

from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, JSON, XML, Message
from support.manifests import access_filter, messaging_policy

ANY_NAME = messaging_policy("names", subscription="*", actions=["Control", "Receive"])


def guarded(*filters, topic="t", **spec):
    """A policy with these filters, and the filters."""
    return messaging_policy("p", topic, filters=[each["metadata"]["name"] for each in filters], **spec), *filters


def declared(content_type, topic="t"):
    return [{"topic": topic, "contentType": content_type}]


@pytest.mark.variants
def test_a_filtered_message_is_answered_counted_logged_and_never_reaches_the_other_side(site):
    client = site.serve(*guarded(access_filter("keep", "Contains", "keep"))).client()
    observer = site.observer()
    assert client.publish("t", "drop") == FILTERED
    assert not client.connection.ended
    assert (client.publish("t", "keep"), observer.texts()) == (FORWARDED, ["keep"])
    assert site.records(event="refused", client=client.id, outcome=FILTERED, policy="p", filter="keep")


@pytest.mark.needs("subscribe")
def test_a_filter_runs_only_at_its_stages(site):
    inbound = access_filter("inbound", "Contains", "in", negate=True, stages=["Publish"])
    outbound = access_filter("outbound", "Contains", "out", negate=True, stages=["Deliver"])
    client = site.serve(*guarded(inbound, outbound)).client()
    assert [client.publish("t", text) for text in ("in", "out")] == [FILTERED, FORWARDED]
    client.subscribe("t")
    assert [client.offer("t", text) for text in ("out", "in")] == [FILTERED, FORWARDED]


def test_content_types_come_first_then_the_endpoints_filters_then_the_policys(site):
    endpoint, *own = (access_filter(word, "Contains", word) for word in ("endpoint", "first", "second"))
    resources = guarded(*own, topic="*", contentTypes=["text/*"])
    client = site.serve(*resources, endpoint, filters=["endpoint"], topics=declared("text/plain", "text/*")).client()
    stops = {"binary": "contentTypes", "text/0": "endpoint", "text/1": "first", "text/2": "second"}
    for (topic, stop), content in zip(stops.items(), ("none", "none", "endpoint", "endpoint first"), strict=True):
        assert (client.publish(topic, content), client.explanation["filter"]) == (FILTERED, stop)
        assert [record["filter"] for record in site.records(client=client.id, destination=topic)] == [stop]
    assert client.publish("text/3", "endpoint first second") == FORWARDED


def test_an_edit_to_a_filter_reaches_a_client_that_is_connected(site):
    client = site.serve(*guarded(access_filter("size", "ContentLength", "3"))).client()
    assert client.publish("t", "four") == FILTERED
    site.serve(*guarded(access_filter("size", "ContentLength", "4")))
    assert client.publish("t", "four") == FORWARDED


@pytest.mark.needs("metadata")
def test_a_filter_sees_only_the_types_that_it_names(site):
    site.serve(*guarded(access_filter("never", "Contains", "absent", mimeTypes=[JSON, XML, "image/*"])))
    seen = ["Application/JSON; charset=utf-8", "application/x.t+json", "text/xml", "application/atom+xml", "image/png"]
    skipped = ["text/plain; note=json", "application/jsonp", None]
    outcomes = site.at_both_stages("t", *(Message(str(label), label) for label in seen + skipped))
    assert outcomes == [FILTERED] * len(seen) + [FORWARDED] * len(skipped)


def test_a_label_hides_no_json_but_a_declared_type_is_believed(site):
    never = access_filter("never", "Contains", "absent", mimeTypes=[JSON])
    site.serve(*guarded(never, topic="*"), topics=declared("text/plain", "text"))
    label = "image/png" if site.can("metadata") else None
    messages = Message("[1]", label), Message("{broken"), Message("[INFO] up", label)
    assert site.at_both_stages("t", *messages) == [FILTERED, FILTERED, FORWARDED]
    assert site.at_both_stages("text", "{}") == [FORWARDED]


def test_a_policys_own_schema_sees_every_unlabelled_message_unless_it_has_one_for_each_format(site):
    low, xml = access_filter("low", "JSONSchema", '{"maximum": 26}'), access_filter("xml", "XPath", "/a")
    policies = messaging_policy("one", "one", filters=["low"]), messaging_policy("both", "both", filters=["low", "xml"])
    site.serve(*policies, low, xml)
    assert site.at_both_stages("one", "21", "35", "warm") == [FORWARDED, FILTERED, FAILED]
    assert site.at_both_stages("both", "{}", "<a/>", "<b/>") == [FORWARDED, FORWARDED, FILTERED]


@pytest.mark.needs("retained")
def test_a_deletion_meets_the_selectors_that_read_no_content(site):
    client = site.serve(*guarded(access_filter("f", "Selector", "NOT message.retain"))).client()
    assert [client.publish("t", Message("", retain=retain)) for retain in (True, False)] == [FILTERED, FORWARDED]


@pytest.mark.needs("subscribe")
def test_an_empty_message_is_delivered_past_whatever_parses_content(site):
    parsing = access_filter("schema", "JSONSchema", "false"), access_filter("hide", "Redact", "$.a")
    words = messaging_policy("words", "words", filters=["word"]), access_filter("word", "Contains", "word")
    client = site.serve(*guarded(*parsing, contentTypes=[JSON]), *words).client()
    assert client.subscribe("t", "Selector:content.a = 1").offer("t", "") == FORWARDED
    assert site.client().subscribe("words").offer("words", "") == FILTERED


@pytest.mark.variants
def test_a_messages_type_is_its_topics_or_else_its_own_or_else_octet_stream(site):
    matching = access_filter("own-type", "Selector", "message.contentType = content.type")
    site.serve(*guarded(matching, topic="*"), topics=declared("text/declared", "declared"))
    label = "text/label" if site.can("metadata") else None
    cases = [("declared", label, "text/declared"), ("other", None, "application/octet-stream")]
    for topic, carried, expected in [*cases, *([("other", label, label)] if label else [])]:
        messages = (Message(f'{{"type": "{claim}"}}', carried) for claim in ("text/wrong", expected))
        assert site.at_both_stages(topic, *messages) == [FILTERED, FORWARDED]


@pytest.mark.needs("metadata")
def test_content_types_keeps_other_types_from_being_published(site):
    client = site.serve(messaging_policy("p", "t", contentTypes=[XML])).client()
    outcomes = [client.publish("t", Message("<n/>", label)) for label in ("text/plain", None, "text/xml")]
    assert outcomes == [FILTERED, FILTERED, FORWARDED]


@pytest.mark.needs("subscribe")
def test_content_types_holds_on_delivery_even_if_the_subscriber_cannot_see_a_type(site):
    reader = site.serve(messaging_policy("p", "t", contentTypes=["text/*"])).client().subscribe("t")
    assert [reader.offer("t", Message(label, label)) for label in (JSON, "text/plain")] == [FILTERED, FORWARDED]


@pytest.mark.needs("mqtt 3 link", "metadata")
def test_a_label_that_the_broker_link_cannot_carry_is_not_believed(site):
    link = {"flavor": "Generic", "mqtt": site.broker.settings["mqtt"] | {"version": "3.1.1"}}
    site.serve(messaging_policy("p", "*", contentTypes=[JSON]), topics=declared(JSON, "declared"), broker=link)
    assert [site.client().publish(topic, Message("{}", JSON)) for topic in ("t", "declared")] == [FILTERED, FORWARDED]


@pytest.mark.needs("metadata")
def test_a_charset_is_honoured(site):
    site.serve(*guarded(access_filter("banned", "Contains", "geheim", negate=True)))
    messages = (
        Message(text.encode("utf-16"), "text/plain; charset=utf-16") for text in ("streng geheim", "öffentlich")
    )
    assert site.at_both_stages("t", *messages) == [FILTERED, FORWARDED]


@pytest.mark.needs("retained")
def test_a_retained_message_can_always_be_cleared_by_whoever_may_publish(site):
    schema = access_filter("schema", "JSONSchema", '{"type": "object"}')
    client = site.serve(*guarded(schema, contentTypes=[JSON]), topics=declared(JSON)).client()
    assert client.publish("t", Message("{}", retain=True)) == FORWARDED
    assert (site.observer().texts(), client.publish("t", "")) == (["{}"], FAILED)
    assert [client.publish(topic, Message("", retain=True)) for topic in ("elsewhere", "t")] == [DENIED, FORWARDED]
    assert site.observer().texts() == []


def test_unreadable_content_is_an_error_even_under_negation_and_is_dropped(site):
    client = site.serve(*guarded(access_filter("f", "XPath", "//secret", negate=True)), topics=declared(XML)).client()
    observer = site.observer()
    assert (client.publish("t", "<secret>"), client.connection.ended, observer.texts()) == (FAILED, False, [])
    assert site.records(event="refused", client=client.id, outcome=FAILED, filter="f")
    assert site.at_both_stages("t", "<secret>", "<open/>") == [FAILED, FORWARDED]


def test_on_error_disconnect_leaves_a_publish_unacknowledged(site):
    site.serve(*guarded(access_filter("f", "XPath", "/a", onError="Disconnect")), topics=declared(XML))
    observer, client = site.observer(), site.client()
    assert (client.publish("t", "<b/>"), client.connection.ended) == (FILTERED, False)
    assert (client.publish("t", "<a>"), client.connection.ended) == (FAILED, site.can("connection"))
    assert observer.texts() == []


@pytest.mark.needs("durable")
def test_on_error_disconnect_leaves_a_delivery_with_the_broker(site, name):
    strict = access_filter("f", "XPath", "/a", onError="Disconnect")
    site.serve(*guarded(strict, topic=name), ANY_NAME, topics=declared(XML, name))
    van = site.client(durable=True).subscribe(name)
    site.inject(name, "<a>")
    van.connection.wait_until_ended()
    site.serve(messaging_policy("p", name), ANY_NAME)
    assert van.resume().texts(1) == ["<a>"]


def test_a_missing_filter_is_never_skipped(site):
    site.serve(messaging_policy("guarded", "guarded", filters=["deleted"]), messaging_policy("open", "open"))
    observer, client = site.observer(), site.client()
    assert (client.publish("guarded"), client.connection.ended) == (FAILED, site.can("connection"))
    assert (client.publish("open", "fine"), observer.texts()) == (FORWARDED, ["fine"])
    if site.can("subscribe"):
        assert client.request("guarded")
        site.inject("guarded", "unchecked")
        client.connection.wait_until_ended()
