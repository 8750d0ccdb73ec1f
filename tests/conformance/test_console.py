"""The console explains every kind of refusal as the client got it, whoever the client is."""

import json

import pytest

from conformance.rig.brokers import USER
from conformance.rig.site import TOKENS
from conformance.rig.terms import Message
from support.manifests import access_filter, connection_policy, messaging_policy
from support.processes import eventually, free_port

RESOURCES = [
    connection_policy("passing", {"clientIDs": ["client-*", "thief-*"]}, allowDurable=False),
    messaging_policy("checked", "checked", filters=["short"]),
    messaging_policy("typed", "typed", contentTypes=["application/json"]),
    messaging_policy("slow", "slow", rateLimit={"messages": 1, "per": "1h"}),
    messaging_policy("kept", subscription="*", actions=["Receive", "Control"]),
    access_filter("short", "ContentLength", "5"),
]
SETTINGS = {
    "authentication": TOKENS | {"passwords": "Broker"},
    "blockedClients": [{"clientIDs": ["thief-*"]}],
    "limits": {"maxMessageSize": 2048},
}
# How a client of each kind is made, and what the explanation has to say of it.
IDENTITIES = {
    "anonymous": (lambda site, **login: site.client(**login), "anonymous"),
    "password": (lambda site, **login: site.client(**USER | login), "user 'guest'"),
    "token": (lambda site, **login: site.token_holder("ana", ["red"], **login), "groups 'red'"),
    "certificate": (lambda site, **login: site.client(common_name="cam", **login), "at listener secure"),
}


def console(site, route):
    return json.loads(site.gateway.get(f"/console/{route}")[1])


def send(client, topic, message="x"):
    client.write(topic, message)
    client.is_accepted()


def refusals(site, new):
    """Causes one after another. Yields the client, the outcome, words of the reason, and a policy that matched."""
    send(client := new(), "closed")
    yield client, "denied", "no policy grants Publish", None
    send(client := new(), "checked", "too long")
    yield client, "filtered", "rejected by filter short", "checked"
    send(client := new(), "typed", Message("x", "text/plain" if site.can("metadata") else None))
    yield client, "filtered", "type", "typed"
    send(client := new(), "checked", "x" * 3000)
    yield client, "failed", "2048", None
    if not site.can("dotted"):  # such brokers take no name of this length
        send(client := new(), "x" * 600)
        yield client, "denied", "no policy grants Publish", None
    if site.can("rate refusals"):
        send(client := new(), "slow")
        send(client, "slow")
        yield client, "denied", "rate limit", "slow"
    if site.can("subscribe"):
        (client := new()).request("closed")
        yield client, "denied", "no policy grants Subscribe", None
        (client := new()).request("checked", "Regex:(")
        yield client, "failed", "bad regular expression", None if site.can("bindings") else "checked"
    if site.can("durable"):
        (client := new(durable=True)).request("checked")
        yield client, "denied", "no durable session", "passing"
    for role, reason in (("thief", "blockedClients[0]"), ("stranger", "no connection policy")):
        (client := new(role=role)).logs_in()
        yield client, "denied", reason, None


def explained(site, client_id):
    def latest():
        return [each for each in console(site, "activity")["refusals"] if each["client"] == client_id]

    return console(site, f"refusal?sequence={eventually(latest, 'the refusal')[-1]['sequence']}")


@pytest.mark.parametrize("identity", IDENTITIES)
def test_each_refusal_is_explained_as_the_client_got_it(site, identity):
    make, described = IDENTITIES[identity]
    if identity == "anonymous" and site.can("named logins"):
        pytest.skip("the protocol has no anonymous clients")
    site.serve(*RESOURCES, **SETTINGS)
    for client, outcome, reason, policy in refusals(site, lambda **login: make(site, **login)):
        account = explained(site, client.id)
        assert (account["outcome"], account["today"]) == (outcome, None), account
        assert reason in account["reason"]
        told = client.connection.reason  # as far as its protocol tells it anything
        assert not told or account["reason"] in told
        steps = account["steps"]
        assert described in steps[0]["reason"]
        assert steps[-1]["result"] in ("refused", "rejected") and steps[-1]["reason"] == account["reason"]
        assert policy is None or (policy, "matched") in [(step["name"], step["result"]) for step in steps]


def test_bad_credentials_and_a_dead_broker_are_explained(site):
    site.serve(*RESOURCES, **SETTINGS)
    for client, reason in (
        (site.client(user="guest", password="no"), "login"),
        (site.token_holder("a", lasts=-5), "expired"),
    ):
        assert not client.logs_in()
        account = explained(site, client.id)
        assert account["outcome"] == "denied" and reason in account["reason"]

    links = {link: {"port": free_port()} for link in ("mqtt", "stomp", "amqp") if link in site.broker.settings}
    client = site.serve(*RESOURCES, broker=links, **SETTINGS).client()
    if site.can("connection"):
        assert not client.logs_in()
    else:
        send(client, "checked")
    named = "" if site.can("greets first") else client.id
    assert "unavailable" in explained(site, named)["reason"]
    site.serve(*RESOURCES, **SETTINGS)
    assert explained(site, named)["today"] == ["the endpoint's field broker has changed"]
