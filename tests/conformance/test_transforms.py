"""A filter may replace the content, and nothing else."""

import pytest

from conformance.rig.terms import FAILED, FILTERED, FORWARDED, JSON, XML, Message, Queue
from support.manifests import access_filter, messaging_policy, stylesheet
from support.stomp_site import queue_policy

RECORD, REDACTED = '{"salary":100,"name":"ana"}', '{"name":"ana"}'
STAFF = [{"topic": "staff", "contentType": JSON}]
PRIVACY = (
    messaging_policy("payroll", "*", clients={"clientIDs": ["payroll-*"]}),
    messaging_policy("others", "*", filters=["no-salary"]),
    access_filter("no-salary", "Redact", "$.salary"),
)


def test_in_a_policy_that_grants_reading_a_transform_runs_on_publishing_only_if_told(site):
    early = access_filter("early", "Redact", "$.salary", stages=["Publish"])
    late = access_filter("late", "Redact", "$.name")
    client = site.serve(messaging_policy("p", "*", filters=["early", "late"]), early, late, topics=STAFF).client()
    observer = site.observer()
    assert client.publish("staff", RECORD) == FORWARDED
    assert observer.texts() == [client.explanation["content"]] == [REDACTED]


def test_a_publishers_own_transform_runs_on_publishing(site):
    client = site.serve(messaging_policy("p", "*", "Publish", filters=["no-salary"]), PRIVACY[-1]).client()
    observer = site.observer()
    assert (client.publish("staff", RECORD), observer.texts()) == (FORWARDED, [REDACTED])


@pytest.mark.needs("subscribe")
def test_a_change_on_delivery_is_private_to_its_subscriber(site):
    site.serve(*PRIVACY, topics=STAFF)
    readers = [site.client(role).subscribe("staff") for role in ("clerk", "payroll", "clerk")]
    site.inject("staff", RECORD)
    assert [reader.receive().text for reader in readers] == [REDACTED, RECORD, REDACTED]


@pytest.mark.needs("subscribe", "metadata")
def test_the_destination_the_type_and_the_properties_are_untouched(site):
    clerk = site.serve(*PRIVACY).client().subscribe("staff/+")
    assert clerk.offer("staff/ana", Message(RECORD, JSON, {"salary": "stays"})) == FORWARDED
    got = clerk.received
    assert (got.text, got.destination, got.content_type, got.properties["salary"]) == (
        REDACTED,
        "staff/ana",
        JSON,
        "stays",
    )


def test_later_filters_see_the_new_content(site):
    summing = stylesheet('<sum><xsl:value-of select="sum(//n)"/></sum>')
    site.serve(
        messaging_policy("p", "t", filters=["summarize", "large"]),
        access_filter("summarize", "XSLT", summing, stages=["Publish", "Deliver"]),
        access_filter("large", "XPath", "/sum > 10"),
        topics=[{"topic": "t", "contentType": XML}],
    )
    client, sums = site.client(), ("<a><n>4</n><n>5</n></a>", "<a><n>6</n><n>7</n></a>")
    assert site.at_both_stages("t", *sums, client=client) == [FILTERED, FORWARDED]
    assert client.explanation["content"].strip() == "<sum>13</sum>"


@pytest.mark.needs("subscribe")
def test_a_rule_cannot_probe_a_redacted_field(site):
    site.serve(*PRIVACY, topics=STAFF)
    for rule in ("Selector:content.salary > 50", "Contains:100"):
        for role, outcome in (("clerk", FILTERED), ("payroll", FORWARDED)):
            assert site.client(role).subscribe("staff", rule).offer("staff", RECORD) == outcome
            site.close_clients()


@pytest.mark.needs("subscribe")
def test_content_that_cannot_be_transformed_is_withheld(site):
    clerk = site.serve(*PRIVACY, topics=STAFF).client().subscribe("staff")
    assert [clerk.offer("staff", content) for content in (RECORD[:-1], RECORD)] == [FAILED, FORWARDED]


@pytest.mark.needs("broker size limit")
@pytest.mark.variants
def test_a_message_that_a_filter_makes_too_large_for_the_broker_fails(site, name):
    tenfold = access_filter("tenfold", "XSLT", stylesheet('<xsl:value-of select="."/>' * 10), stages=["Publish"])
    policies = messaging_policy("topics", name), queue_policy("queues", name)
    site.serve(*policies, tenfold, filters=["tenfold"], topics=[{"topic": name, "contentType": XML}])
    for destination in (name, Queue(name)) if site.can("queues") else (name,):
        content = f"<a>{'x' * (site.broker.largest_message(destination) // 9)}</a>"
        counters, client = site.counters(), site.client()
        client.write(destination, Message(content, XML if site.can("metadata") else None))
        assert not client.is_accepted()
        assert counters.only_outcome("publish") == FAILED
        assert site.records(event="refused", client=client.id, outcome=FAILED)
