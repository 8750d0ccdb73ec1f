"""The access log holds every login, request and message, and its counts are those of the metrics."""

from collections import Counter

import pytest

from conformance.rig.site import TOKENS
from conformance.rig.terms import DENIED, FILTERED, FORWARDED, JSON, Queue
from support.manifests import access_filter, connection_policy, messaging_policy
from support.processes import LOOPBACK, eventually

LOG = {"accessLog": {"interval": "100ms"}}
SHORT = access_filter("short", "ContentLength", "5")
PLAIN = messaging_policy("plain", "plain/*")
CHECKED = messaging_policy("checked", "checked/*", filters=["short"])


def logged(site, client, *fields, **wanted):
    """The counts by these fields, once the client has left."""
    site.close_clients()
    site.client("last").publish("last")
    site.records(topic="last", stage="publish")
    counts = Counter()
    for record in site.records(client=client.id):
        if "count" in record and "temporary" not in record and wanted.items() <= record.items():
            counts[tuple(record.get(field) for field in fields)] += record["count"]
    return counts


@pytest.mark.variants
def test_every_message_is_recorded_with_its_outcome(site):
    client = site.serve(PLAIN, CHECKED, SHORT, **LOG).client()
    sent = [("plain/a", "secret")] * 3 + [("checked/a", "x"), ("checked/a", "secret"), ("closed", "secret")]
    assert [client.publish(*each) for each in sent] == [FORWARDED] * 4 + [FILTERED, DENIED]
    assert logged(site, client, "topic", "outcome", "policy", "filter", stage="publish", action="Publish") == {
        ("plain/a", "forwarded", "plain", None): 3,
        ("checked/a", "forwarded", "checked", None): 1,
        ("checked/a", "filtered", "checked", "short"): 1,
        ("closed", "denied", None, None): 1,
    }
    assert not [record for record in site.records(client=client.id) if "secret" in str(record)]


@pytest.mark.needs("subscribe")
@pytest.mark.variants
def test_subscriptions_and_deliveries_are_recorded(site):
    reader = site.serve(PLAIN, **LOG).client()
    assert not reader.may_subscribe("closed")
    reader.subscribe("plain/+")
    assert [reader.offer("plain/a") for _ in range(3)] == [FORWARDED] * 3
    assert logged(site, reader, "stage", "topic", "outcome", "policy", action="Subscribe") == {
        (None, "closed", "denied", None): 1,
        (None, "plain/+", "forwarded", "plain"): 1,
        ("deliver", "plain/a", "forwarded", "plain"): 3,
    }


@pytest.mark.needs("subscribe", "connection")
def test_what_waits_for_a_slow_client_is_recorded_as_what_became_of_it(site):
    reader = site.serve(messaging_policy("few", "few", maxMessages=2), **LOG).client(slow=True)
    reader.subscribe("few").stall("few")
    before = Counter(site.gateway.outcomes("deliver"))
    site.inject("few", "a", "b", "c")
    eventually(lambda: (Counter(site.gateway.outcomes("deliver")) - before)["discarded"] == 1, "a discard")
    assert reader.release().texts(2) == ["a", "b"]
    assert logged(site, reader, "outcome", stage="deliver") == {("forwarded",): 3, ("discarded",): 1}


@pytest.mark.needs("queues", "consume")
def test_a_queue_is_recorded_as_a_queue(site, name):
    client = site.serve(messaging_policy("q", queue=name, actions=["Send", "Receive"]), **LOG).client()
    assert client.publish(Queue(name)) == FORWARDED
    assert client.subscribe(Queue(name)).texts(1) == ["x"]
    assert logged(site, client, "action", "stage", queue=name, policy="q") == {
        ("Send", "publish"): 1,
        ("Receive", None): 1,
        ("Receive", "deliver"): 1,
    }


@pytest.mark.needs("shared")
def test_a_shared_subscription_is_recorded_with_each_grant_that_it_needs(site, name):
    topic = f"VirtualTopic/{name}"  # ActiveMQ shares no other
    member = site.serve(messaging_policy("plain", topic), mode="Audit", **LOG).client().subscribe(topic, share=name)
    assert logged(site, member, "action", "audited", subscription=name) == {("Receive", True): 1, ("Control", True): 1}
    assert site.records(client=member.id, action="Subscribe", topic=topic, policy="plain", count=1)


def test_what_audit_mode_waives_is_forwarded_and_marked(site):
    redact = access_filter("redact", "Redact", "$.pin", stages=["Publish"])
    hiding, vans = messaging_policy("hiding", "pins", filters=["redact"]), connection_policy("v", {"clientIDs": ["v"]})
    topics = [{"topic": "pins", "contentType": JSON}]
    client = site.serve(vans, PLAIN, CHECKED, hiding, SHORT, redact, topics=topics, mode="Audit", **LOG).client()
    for topic in ("closed", "plain/a", "checked/a", "pins"):
        assert client.publish(topic, '{"pin":1}') == FORWARDED
    assert logged(site, client, "topic", "audited", "filter", stage="publish", outcome="forwarded") == {
        ("closed", True, None): 1,
        ("plain/a", None, None): 1,
        ("checked/a", True, "short"): 1,
        ("pins", True, "redact"): 1,
    }
    assert site.records(client=client.id, action="Connect", outcome="forwarded", audited=True)


def test_logins_are_recorded_with_only_the_claims_that_policies_read(site):
    gold = messaging_policy("gold", "site/${Claim.site}", clients={"claims": {"tier": ["gold"]}})
    site.serve(gold, authentication=TOKENS | {"passwords": "Broker"}, **LOG)
    ana = site.token_holder("ana", ["red"], {"site": "north", "tier": "gold", "email": "ana@example.com"})
    assert ana.publish("site/north") == FORWARDED
    counts = logged(site, ana, "action", outcome="forwarded")
    assert counts["Connect",] == counts["Disconnect",] >= 1
    login = site.records(client=ana.id, action="Connect")[0]
    assert login["claims"] == {"site": "north", "tier": "gold"}
    assert [login[field] for field in ("user", "groups", "address", "listener")] == ["ana", ["red"], LOOPBACK, "plain"]
