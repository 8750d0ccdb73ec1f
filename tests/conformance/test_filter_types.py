"""Each type of filter, and the names that a selector can read."""

import json

import pytest

from conformance.rig.site import TOKENS
from conformance.rig.terms import FAILED, FILTERED, FORWARDED, JSON, XML, Message
from support.manifests import access_filter, messaging_policy

NUMBER_SCHEMA = (
    '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="n" type="xs:int"/></xs:schema>'
)
EXAMPLES = {  # The query, the type of the content, content that matches, and content that does not.
    "ContentLength": ("8000", "text/plain", "x" * 8000, "x" * 8001),
    "Contains": ("wörd", "text/plain", "a wörd here", "a word here"),
    "Regex": (r"\d{3}-\d+$", "text/plain", "dial 555-1", "dial 55-51"),
    "Selector": ("content.speed[0] BETWEEN 1 AND 9", "text/plain", '{"speed": [9]}', '{"speed": [10]}'),
    "XPath": ("/order/total > 10", XML, "<order><total>11</total></order>", "<order><total>9</total></order>"),
    "JSONSchema": ('{"required": ["id"]}', JSON, '{"id": 1}', "{}"),
    "XMLSchema": (NUMBER_SCHEMA, XML, "<n>1</n>", "<n>one</n>"),
}


def selecting(query, **spec):
    return messaging_policy("p", "*", filters=["f"]), access_filter("f", "Selector", query, **spec)


def test_each_built_in_type_passes_what_matches_and_when_negated_what_does_not(site):
    resources, topics = [], []
    for kind, (query, content_type, *_) in EXAMPLES.items():
        topics.append({"topic": f"{kind}/*", "contentType": content_type})
        for negate in (False, True):
            name = f"{kind}-{negate}".lower()
            resources += [messaging_policy(name, f"{kind}/{negate}", filters=[name])]
            resources += [access_filter(name, kind, query, negate=negate)]
    site.serve(*resources, topics=topics)
    for kind, (*_, matching, other) in EXAMPLES.items():
        assert site.at_both_stages(f"{kind}/False", other, matching) == [FILTERED, FORWARDED], kind
        assert site.at_both_stages(f"{kind}/True", matching, other) == [FILTERED, FORWARDED], kind


def test_no_filter_expands_an_external_entity(site, tmp_path):
    (file := tmp_path / "word").write_text("open")
    opened = access_filter("f", "XPath", "/a = 'open'")
    site.serve(messaging_policy("p", "t", filters=["f"]), opened, topics=[{"topic": "t", "contentType": XML}])
    contents = (f"<!DOCTYPE a [<!ENTITY e {value}>]><a>&e;</a>" for value in (f'SYSTEM "{file.as_uri()}"', '"open"'))
    assert site.at_both_stages("t", *contents) == [FAILED, FORWARDED]


def test_a_negated_selector_passes_false_but_not_unknown(site):
    site.serve(*selecting("content.n > 5", negate=True))
    outcomes = site.at_both_stages("t", '{"n": 6}', "{}", '{"n": 5}', '{"n": "unlike"}')
    assert outcomes == [FILTERED, FILTERED, FORWARDED, FILTERED]


@pytest.mark.needs("metadata")
def test_a_selector_reads_properties_as_text_numbers_or_booleans(site):
    site.serve(*selecting("rank > 5 AND urgent = TRUE AND \"trace-id\" = 'a:b'"))
    good = {"rank": "10", "urgent": "true", "trace-id": "a:b"}
    variants = [{}, good | {"rank": "5"}, good | {"urgent": "false"}, good | {"trace-id": "a"}, good]
    outcomes = site.at_both_stages("t", *(Message(str(each), properties=each) for each in variants))
    assert outcomes == [FILTERED] * 4 + [FORWARDED]


@pytest.mark.variants
def test_a_protocols_framing_is_no_property(site):
    framing = ("destination", "content-type", "content-length", "receipt", "transaction", "subscription", "ack")
    site.serve(*selecting(" AND ".join(f'"{name}" IS NULL' for name in framing)))
    assert site.at_both_stages("t", Message("x", "text/plain" if site.can("metadata") else None)) == [FORWARDED]


def test_a_selector_reads_the_topic_and_the_size(site):
    site.serve(*selecting("message.topic = 'plant/valve' AND message.size = 4 AND NOT message.retain"))
    assert site.at_both_stages("plant/pump", "open") == [FILTERED]
    assert site.at_both_stages("plant/valve", "closed", "open") == [FILTERED, FORWARDED]


@pytest.mark.needs("dots in names")
@pytest.mark.variants
def test_filters_see_the_topic_as_policies_do(site):
    client = site.serve(*selecting("message.topic <> 'plant/valve'")).client()
    outcomes = [client.publish(topic) for topic in ("plant/valve", "plant.valve", "plant.pump")]
    assert outcomes == [FILTERED, FILTERED, FORWARDED]


@pytest.mark.needs("qos")
@pytest.mark.variants
def test_a_selector_reads_the_quality_of_service(site):
    assert site.serve(*selecting("message.qos = 1")).client().publish("t") == FORWARDED


@pytest.mark.needs("retained")
def test_a_selector_reads_the_retain_flag(site):
    client = site.serve(*selecting("message.retain")).client()
    assert [client.publish("t", Message(retain=retain)) for retain in (False, True)] == [FILTERED, FORWARDED]


def test_a_selector_reads_the_publisher_or_the_receiver(site):
    facts = {"id": "client.id", "user": "client.user", "name": "client.commonName", "tier": "client.claims.tier"}
    query = " AND ".join(
        ["content.group IN client.groups", *(f"content.{key} = {name}" for key, name in facts.items())]
    )
    site.serve(*selecting(query), authentication=TOKENS)
    ana = site.token_holder("ana", ["red", "blue"], {"tier": "gold"}, common_name="van-7")
    true = {"id": ana.id, "user": "ana", "name": "van-7", "tier": "gold", "group": "blue"}
    contents = [*(true | {key: "other"} for key in true), true]
    assert site.at_both_stages("t", *map(json.dumps, contents), client=ana) == [FILTERED] * len(true) + [FORWARDED]


def test_a_plugin_gets_the_message_and_the_client_and_may_reject_or_replace(site):
    plugin = access_filter("f", "Describe", "spam", stages=["Publish"])
    topics = [{"topic": "a/b", "contentType": "text/plain", "meta": "<Note/>"}]
    client = site.serve(messaging_policy("p", "*", filters=["f"]), plugin, topics=topics).client()
    observer = site.observer()
    client.write("a/b", "spam")
    client.connection.answer()
    assert client.publish("a/b", "eggs") == FORWARDED
    assert observer.texts() == [client.explanation["content"]]
    assert json.loads(client.explanation["content"]) == ["a/b", "<Note/>", "eggs", "text/plain", client.id]


def test_a_plugins_fault_leaves_the_message_with_its_publisher_unless_on_error_is_stated(site):
    policies = (messaging_policy(name, name, filters=[name]) for name in ("unstated", "stated"))
    filters = access_filter("unstated", "Describe", "x"), access_filter("stated", "Describe", "x", onError="Drop")
    client = site.serve(*policies, *filters).client()
    assert (client.publish("stated", "crash"), client.connection.ended) == (FAILED, False)
    client.write("unstated", "crash")
    answer = client.connection.answer()
    told = {"mqtt5": 0x80, "http": 503}.get(site.adapter.name.partition("-")[0])
    assert (answer == told and not client.connection.ended) if told else client.connection.ended
