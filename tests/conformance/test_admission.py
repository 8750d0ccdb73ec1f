"""Who may connect."""

import pytest

from conformance.rig.brokers import USER
from conformance.rig.terms import DENIED, FORWARDED
from support.manifests import connection_policy, messaging_policy, resource

OPEN = messaging_policy("open", "*")


def only(role, **criteria):
    return connection_policy(role, {"clientIDs": [f"{role}-*"], **criteria})


def admitted(site, *roles):
    return [role for role in roles if site.client(role).is_admitted()]


@pytest.mark.variants
def test_a_client_must_match_a_connection_policy(site):
    assert admitted(site.serve(OPEN, only("van")), "van", "bus", "VAN") == ["van"]


def test_a_blocked_client_is_refused_whatever_the_policies_say(site):
    site.serve(OPEN, blockedClients=[{"clientIDs": ["thief-*"]}, {"clientIDs": ["van-*"], "listeners": ["secure"]}])
    assert admitted(site, "thief", "van") == ["van"]
    assert "blocked" in site.records(event="refused", action="Connect")[0]["reason"]


@pytest.mark.needs("subscribe")
def test_a_client_block_ends_a_connection_and_keeps_its_reason_for_the_log(site):
    van, thief = (site.serve(OPEN).client(role).subscribe(role) for role in ("van", "thief"))
    block = resource("ClientBlock", "b", clients={"clientIDs": [thief.id]}, reason="stolen")
    over = resource("ClientBlock", "over", clients={"clientIDs": ["*"]}, reason="old", until="2020-01-01T00:00:00Z")
    site.serve(OPEN, block, over)
    thief.connection.wait_until_ended()
    assert (thief.is_admitted(), van.offer("van")) == (False, FORWARDED)
    assert site.records(event="refused", action="Connect")[0]["reason"].endswith("ClientBlock/b: stolen")


def test_every_criterion_must_hold_and_one_entry_of_each(site):
    protocol = site.adapter.connection.protocol
    others = [each for each in ("MQTT", "STOMP", "HTTP") if each != protocol]
    site.serve(
        only("all", addresses=["192.0.2.1", "127.0.0.1"], protocols=[*others, protocol], listeners=["plain"]),
        only("address", addresses=["192.0.2.1"], protocols=[protocol]),
        only("protocol", protocols=others, listeners=["plain"]),
        only("listener", listeners=["secure"], addresses=["127.0.0.1"]),
    )
    assert admitted(site, "all", "address", "protocol", "listener") == ["all"]


def test_an_address_is_matched_by_network_or_range(site):
    site.serve(
        only("network", addresses=["127.0.0.0/8"]),
        only("range", addresses=["127.0.0.1-127.0.0.9"]),
        only("above", addresses=["127.0.0.2-127.0.0.9"]),
        only("ipv6", addresses=["2001:db8::/32"]),
    )
    assert admitted(site, "network", "range", "above", "ipv6") == ["network", "range"]


def test_only_a_star_for_the_client_id_matches_a_client_that_lacks_the_value(site):
    criteria = {"userIDs": ["*"]}, {"groupIDs": ["*"]}, {"commonNames": ["*"]}, {"claims": {"tier": ["*"]}}
    site.serve(*(connection_policy(f"p{number}", clients) for number, clients in enumerate(criteria)))
    assert not site.client().is_admitted()
    site.serve(connection_policy("everyone", {"clientIDs": ["*"]}))
    nameless = site.client(id="")
    assert nameless.is_admitted()
    assert nameless.explanation["policy"] == "everyone"


@pytest.mark.needs(without="named logins")
def test_anonymous_matches_the_clients_without_a_user(site):
    site.serve(messaging_policy("guests", "t", clients={"anonymous": True}), authentication={"passwords": "Broker"})
    assert (site.client().publish("t"), site.client(**USER).publish("t")) == (FORWARDED, DENIED)


@pytest.mark.needs("subscribe")
@pytest.mark.variants
def test_a_reload_ends_just_the_connections_that_it_no_longer_admits(site):
    site.serve(OPEN)
    van, bus, thief = (site.client(role).subscribe(role) for role in ("van", "bus", "thief"))
    site.serve(OPEN, only("van"), only("thief"), blockedClients=[{"clientIDs": [thief.id]}])
    for client in (bus, thief):
        client.connection.wait_until_ended()
        assert not client.is_admitted()
    assert van.offer("van") == FORWARDED
