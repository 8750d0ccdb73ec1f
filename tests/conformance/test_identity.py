"""Where users, groups, claims and common names come from."""

import pytest

from conformance.rig.brokers import USER
from conformance.rig.site import ISSUER, TOKENS
from conformance.rig.terms import DENIED, FORWARDED
from support.manifests import connection_policy, messaging_policy
from support.processes import LOOPBACK
from support.tokens import Issuer

HOME = messaging_policy("home", "home/${UserID}")
TEAM = messaging_policy("team", "team/${GroupID}")
BY_BROKER = {"passwords": "Broker"}


def writable(client, *topics):
    return [topic for topic in topics if client.publish(topic) == FORWARDED]


@pytest.mark.variants
def test_the_broker_checks_the_password_and_the_name_then_counts(site):
    site.serve(HOME, authentication=BY_BROKER)
    assert not site.client(user="guest", password="wrong").logs_in()
    assert writable(site.client(**USER), "home/guest", "home/ben") == ["home/guest"]


def test_a_name_that_the_endpoint_does_not_have_checked_is_no_identity(site):
    site.serve(HOME, messaging_policy("guests", "public", clients={"anonymous": True}))
    assert writable(site.client(**USER), "home/guest", "public") == ["public"]


def test_the_endpoint_gives_a_user_its_groups(site):
    client = site.serve(TEAM, authentication=BY_BROKER | {"groups": {"day": ["guest"], "night": ["ben"]}}).client(
        **USER
    )
    assert writable(client, "team/night", "team/day") == ["team/day"]
    site.serve(TEAM, authentication=BY_BROKER | {"groups": {"day": ["ben"], "night": ["guest"]}})
    assert writable(client, "team/night", "team/day") == ["team/night"]


def test_a_token_gives_the_user_its_groups_and_its_claims(site):
    gold = messaging_policy("gold", "site/${Claim.site}", clients={"claims": {"tier": ["g*"]}})
    site.serve(HOME, TEAM, gold, authentication=TOKENS)
    ana = site.token_holder("ana", ["red", "blue"], {"site": "north", "tier": "gold"})
    own = ["home/ana", "team/red", "team/blue", "site/north"]
    assert writable(ana, *own, "home/ben", "team/green", "site/south") == own
    assert site.token_holder("ben", claims={"site": "north", "tier": "tin"}).publish("site/north") == DENIED


def test_a_token_must_be_valid(site):
    site.serve(HOME, authentication=TOKENS | BY_BROKER)
    assert site.token_holder("ana").logs_in()
    assert not site.token_holder("ana", lasts=-5).logs_in()
    assert not site.token_holder("ana", claims={"aud": "another"}).logs_in()
    assert not site.token_holder("ana", issuer=Issuer()).logs_in()  # The name is the same, and the key is not.


def test_beside_tokens_a_password_counts_only_if_the_broker_is_said_to_check_it(site):
    assert not site.serve(HOME, authentication=TOKENS).client(**USER).logs_in()
    assert site.serve(HOME, authentication=TOKENS | BY_BROKER).client(**USER).publish("home/guest") == FORWARDED


@pytest.mark.needs("subscribe")
def test_a_connection_ends_when_its_token_does(site):
    ana = site.serve(HOME, authentication=TOKENS).token_holder("ana", lasts=2)
    assert ana.request("home/ana")
    ana.connection.wait_until_ended()
    assert site.records(client=ana.id, reason="the token has expired")


@pytest.mark.needs("subscribe")
def test_a_token_holder_cannot_take_over_the_session_of_another_user(site, name):
    site.serve(HOME, authentication=TOKENS)
    ana, ben = (site.token_holder(user, id=name).subscribe(f"home/{user}") for user in ("ana", "ben"))
    assert (ana.offer("home/ana"), ben.offer("home/ben")) == (FORWARDED, FORWARDED)


def test_a_certificate_gives_the_common_name_and_groups(site):
    site.serve(messaging_policy("own", "van/${CommonName}", clients={"commonNames": ["van-*"]}), TEAM)
    van = site.client(common_name="van-7", groups=["north", "south"])
    own = ["van/van-7", "team/north", "team/south"]
    assert writable(van, *own, "van/van-8", "team/west") == own
    assert site.client(common_name="bus-7").publish("van/bus-7") == DENIED


def test_a_connection_policy_can_tie_the_client_id_to_the_certificate(site, name):
    site.serve(connection_policy("tied", {"clientIDs": ["${CommonName}"]}))
    assert not site.client(common_name=name).is_admitted()
    assert not site.client(id=name).is_admitted()
    assert site.client(id=name, common_name=name).is_admitted()


@pytest.mark.needs(without="named logins")
def test_a_name_is_blocked_as_it_is_typed(site):
    site.serve(blockedClients=[{"userIDs": ["guest"]}])
    assert not site.client(**USER).is_admitted()
    assert site.client().is_admitted()


def test_an_issuer_has_its_own_users_groups_and_audiences(site):
    settings = {"userPrefix": "oidc-", "groupsPrefix": "g-", "groupsTrimPrefix": "/", "audienceClaim": "azp"}
    entry = {"issuer": ISSUER.name, "secretName": "keys", "audiences": ["radar", "tower"], **settings}
    writers = messaging_policy("writers", "w", clients={"claims": {"scope": ["write"]}})
    site.serve(HOME, TEAM, writers, authentication={"jwt": [entry]})
    ana = site.token_holder("ana", ["/ops"], {"azp": "tower", "scope": "read write"})
    own = ["home/oidc-ana", "team/g-ops", "w"]
    assert writable(ana, *own, "home/ana", "team/ops") == own
    assert site.token_holder("ben", claims={"azp": "radar", "scope": "overwrite"}).publish("w") == DENIED
    assert not site.token_holder("cy", claims={"azp": "shop", "aud": "radar"}).logs_in()


@pytest.mark.variants
@pytest.mark.needs("virtual hosts")
def test_policies_see_the_virtual_host(site):
    criteria = {
        "here": {"virtualHosts": ["/"]},
        "there": {"virtualHosts": ["shop-*"]},
        "mine": {"userIDs": ["/:guest"]},
        "theirs": {"userIDs": ["shop:guest", "/*"]},
    }
    site.serve(*(messaging_policy(key, key, clients=each) for key, each in criteria.items()), authentication=BY_BROKER)
    assert writable(site.client(**USER), *criteria) == ["here", "mine"]


@pytest.mark.variants
@pytest.mark.needs("dots in names", "connection")
def test_a_virtual_host_is_no_part_of_the_user(site):
    client = site.serve(HOME, authentication=BY_BROKER).client(user="/:guest", password="guest")
    assert client.publish("home/guest") == FORWARDED
    assert (
        not site.serve(HOME, blockedClients=[{"userIDs": ["guest"]}])
        .client(user="/:guest", password="guest")
        .is_admitted()
    )


@pytest.mark.needs(without="connection")
def test_a_foreign_page_borrows_no_address_or_certificate_and_escapes_no_block(site):
    policies = [
        messaging_policy("near", "near", clients={"addresses": [LOOPBACK]}),
        TEAM,
        messaging_policy("all", "all"),
    ]
    van, topics = {"common_name": "van-7", "groups": ["ops"]}, ["near", "team/ops", "all"]
    site.serve(*policies)
    assert writable(site.client(**van), *topics) == topics
    assert writable(site.client(**van, origin="https://other.test"), *topics) == ["all"]
    for block in ({"commonNames": ["van-7"]}, {"addresses": [LOOPBACK]}):
        assert (
            not site.serve(*policies, blockedClients=[block]).client(**van, origin="https://other.test").is_admitted()
        )
