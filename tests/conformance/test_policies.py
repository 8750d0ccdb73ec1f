"""The walk through the messaging policies, and their patterns and variables."""

import pytest

from conformance.rig.terms import DENIED, FILTERED, FORWARDED, Message, Queue
from support.manifests import access_filter, messaging_policy
from support.stomp_site import queue_policy

SHORT = access_filter("short", "ContentLength", "5")
OWN = messaging_policy("own", "dev/${ClientID}/*")


def granted(client, *topics):
    return [topic for topic in topics if client.publish(topic) == FORWARDED]


@pytest.mark.variants
def test_what_no_policy_grants_is_denied_logged_and_kept_from_the_broker(site):
    site.serve(
        messaging_policy("other-action", "t", "Subscribe"),
        messaging_policy("other-topic", "u"),
        messaging_policy("other-client", "t", clients={"clientIDs": ["van-*"]}),
    )
    observer, bus = site.observer(), site.client("bus")
    assert (bus.publish("t", "from the bus"), site.client("van").publish("t", "from the van")) == (DENIED, FORWARDED)
    assert observer.texts() == ["from the van"]
    (record,) = site.records(event="refused", client=bus.id)
    expected = {"action": "Publish", "destination": "t", "outcome": DENIED, "reason": bus.explanation["reason"]}
    assert expected.items() <= record.items()
    assert record["protocol"] == site.adapter.connection.protocol


def test_the_first_policy_that_matches_decides_and_a_later_one_cannot_narrow_it(site):
    site.serve(
        messaging_policy("lax-first", "b/*"),
        messaging_policy("strict", "*", except_=["c/*"], filters=["short"]),
        messaging_policy("lax-last", "*"),
        SHORT,
    )
    client = site.client()
    decisions = [(client.publish(topic, "too long"), client.explanation["policy"]) for topic in ("a/1", "b/1", "c/1")]
    assert decisions == [(FILTERED, "strict"), (FORWARDED, "lax-first"), (FORWARDED, "lax-last")]


def test_a_star_stands_for_any_characters_and_separators(site):
    client = site.serve(messaging_policy("p", "A*E")).client()
    matching = ["AE", "ARCHITECTURE", "AN/APPLE", "A/C/E"]
    assert granted(client, *matching, "APPLES", "apple", "B/A/E") == matching


def test_a_plus_is_one_level_and_a_hash_is_the_rest(site):
    client = site.serve(messaging_policy("one", "room/+/heat"), messaging_policy("rest", "hall/#")).client()
    matching = ["room/1/heat", "hall", "hall/a/b"]
    assert granted(client, *matching, "room/heat", "room/1/2/heat", "hallway") == matching


@pytest.mark.needs(without="dotted")
def test_an_escaped_star_is_the_character_itself(site):
    assert granted(site.serve(messaging_policy("p", "a${*}b")).client(), "a*b", "axb", "ab") == ["a*b"]


def test_a_name_that_begins_with_a_dollar_needs_a_pattern_that_does(site):
    client = site.serve(messaging_policy("open", "*"), messaging_policy("named", "${$}own/*")).client()
    assert granted(client, "$SYS/broker/uptime", "$other/a", "$own/a", "a/$b") == ["$own/a", "a/$b"]


@pytest.mark.variants
def test_no_policy_lets_a_client_write_to_the_gateways_own_destinations(site):
    named = messaging_policy("letters", "dead"), messaging_policy("reports", "sluicegate/disconnected")
    client = site.serve(*named, messaging_policy("open", "*"), deadLetter={"topic": "dead"}).client()
    assert granted(client, "dead", "sluicegate/disconnected", "alive") == ["alive"]


@pytest.mark.needs("subscribe")
def test_only_a_pattern_without_wildcards_reads_the_gateways_own_destinations(site):
    named = messaging_policy("named", "own/dead", clients={"clientIDs": ["auditor-*"]})
    site.serve(named, messaging_policy("open", "*"), deadLetter={"topic": "own/dead"})
    nosy = site.client()
    assert not nosy.may_subscribe("own/dead")
    nosy.subscribe("own/#")
    assert [nosy.offer(topic) for topic in ("own/dead", "own/other")] == [DENIED, FORWARDED]
    site.close_clients()
    assert site.client("auditor").subscribe("own/dead").offer("own/dead") == FORWARDED


def test_a_variable_stands_for_the_clients_own_value(site):
    site.serve(OWN, messaging_policy("others", "inbox/*", except_=["inbox/${ClientID}"]))
    client = site.client()
    mine = [f"dev/{client.id}/up", "inbox/other"]
    assert granted(client, *mine, "dev/other/up", f"inbox/{client.id}") == mine


def test_a_value_that_is_missing_or_holds_a_separator_or_wildcard_passes_the_policy_over(site, name):
    site.serve(OWN, messaging_policy("home", "home/${UserID}*"), messaging_policy("lobby", "lobby"))
    attempts = {f"{name}/4": f"dev/{name}/4/up", f"{name}*": f"dev/{name}x/up", "+": "dev/a/up", "#": "dev/a/up"}
    for client_id, topic in attempts.items():
        assert granted(site.client(id=client_id), topic, "home/a", "lobby") == ["lobby"]
    assert "ClientID" in site.records(client=f"{name}/4", destination=f"dev/{name}/4/up")[0]["reason"]


def test_such_a_value_in_an_exception_passes_the_policy_over_too(site, name):
    site.serve(messaging_policy("others", "inbox/*", except_=["inbox/${ClientID}"]))
    assert [site.client(id=each).publish("inbox/other") for each in (name, f"{name}/4")] == [FORWARDED, DENIED]


@pytest.mark.variants
def test_a_dot_in_a_value_is_a_separator_only_where_the_broker_makes_it_one(site, name):
    client = site.serve(OWN).client(id=f"{name}.x")
    assert client.publish(f"dev/{name}/x/up") == DENIED
    assert client.publish(f"dev/{name}.x/up") == (DENIED if site.can("dotted") else FORWARDED)


def test_a_grant_is_revoked_and_restored_for_a_publisher_that_is_connected(site):
    client = site.serve(messaging_policy("p", "t")).client()
    outcomes = [client.publish("t")]
    for topic in ("u", "t"):
        site.serve(messaging_policy("p", topic))
        outcomes.append(client.publish("t"))
    assert outcomes == [FORWARDED, DENIED, FORWARDED]


@pytest.mark.needs("reply-to")
@pytest.mark.variants
def test_a_reply_to_must_name_a_place_that_the_sender_may_use(site):
    client = site.serve(messaging_policy("p", "t"), queue_policy("answers", "answers", "Receive")).client()
    asking = [Message(properties={"reply-to": f"/queue/{queue}"}) for queue in ("private", "answers")]
    assert [client.publish("t", message) for message in asking] == [DENIED, FORWARDED]


@pytest.mark.needs("queues")
@pytest.mark.variants
def test_a_spelling_that_the_brokers_dialect_refuses_is_denied(site, name):
    client = site.serve(queue_policy("any", "*")).client()
    assert [client.publish(queue) for queue in (site.broker.misspelled_queue, Queue(name))] == [DENIED, FORWARDED]
