"""Audit mode lets through, unchanged, what would have been refused, and says so."""

import pytest

from conformance.rig.site import TOKENS
from conformance.rig.terms import DENIED, FILTERED, FORWARDED, JSON, Queue
from support.manifests import access_filter, connection_policy, messaging_policy

SHORT = access_filter("short", "ContentLength", "5")
OPEN = messaging_policy("open", "open/*", filters=["short"])
VANS = connection_policy("vans", {"clientIDs": ["van-*"]})


@pytest.mark.variants
def test_an_audited_endpoint_passes_logs_and_counts_what_it_would_refuse(site):
    bus = site.serve(VANS, OPEN, SHORT, mode="Audit").client("bus")
    for topic in ("closed/a", "open/a"):
        assert site.at_both_stages(topic, "too long", client=bus) == [FORWARDED]
        assert bus.explanation["audited"]
        for action in ("Publish", "Subscribe") if site.can("subscribe") else ("Publish",):
            assert site.records(event="audited", client=bus.id, action=action, destination=topic)
    assert {record["event"] for record in site.records(client=bus.id)} == {"audited"}
    assert site.gateway.metric("sluicegate_audited_total", action="Publish") >= 2


@pytest.mark.needs("queues")
@pytest.mark.variants
def test_an_audited_endpoint_passes_what_is_sent_to_a_queue(site, name):
    assert site.serve(mode="Audit").client().publish(Queue(name), "passes") == FORWARDED
    assert site.drain(Queue(name)) == ["passes"]
    assert site.records(event="audited", action="Send", destination=name)


def test_an_audited_endpoint_changes_no_content(site):
    redact = access_filter("redact", "Redact", "$.pin", stages=["Publish", "Deliver"])
    site.serve(OPEN, SHORT, redact, filters=["redact"], topics=[{"topic": "*", "contentType": JSON}], mode="Audit")
    observer, client = site.observer(), site.client()
    assert site.at_both_stages("open/a", '{"pin":1}', client=client) == [FORWARDED]
    assert (observer.texts()[0], client.explanation["content"]) == ('{"pin":1}', None)


@pytest.mark.needs(without="named logins")
def test_authentication_blocks_and_the_endpoints_limits_hold_under_audit(site):
    holding = {
        "authentication": TOKENS,
        "blockedClients": [{"clientIDs": ["thief-*"]}],
        "limits": {"maxMessageSize": 1024},
    }
    site.serve(mode="Audit", **holding)
    assert not site.client("thief").is_admitted()
    assert not site.token_holder("ana", lasts=-5).logs_in()
    client = site.client()
    client.write("t", "x" * 1025)
    assert not client.is_accepted()


@pytest.mark.needs("subscribe")
def test_a_subscribers_own_rules_hold_under_audit(site):
    reader = site.serve(OPEN, SHORT, mode="Audit").client().subscribe("open/a", "Contains:keep")
    assert [reader.offer("open/a", text) for text in ("drop", "keep, though long")] == [FILTERED, FORWARDED]


@pytest.mark.needs("subscribe")
def test_leaving_audit_mode_enforces_on_live_connections(site):
    site.serve(VANS, OPEN, SHORT, mode="Audit")
    van, bus = site.client("van").subscribe("+/a"), site.client("bus").subscribe("open/bus")
    site.serve(VANS, OPEN, SHORT, mode="Enforce")
    bus.connection.wait_until_ended()
    assert [van.offer(topic, topic[:4]) for topic in ("closed/a", "open/a")] == [DENIED, FORWARDED]


def test_an_audited_filter_relaxes_only_itself(site):
    site.serve(OPEN, SHORT, access_filter("trial", "Contains", "ok", mode="Audit"), filters=["trial"])
    assert site.at_both_stages("open/a", "bad and long", "bad") == [FILTERED, FORWARDED]
    assert site.client().publish("closed", "ok") == DENIED
    assert {record["filter"] for record in site.records(event="audited")} == {"trial"}
