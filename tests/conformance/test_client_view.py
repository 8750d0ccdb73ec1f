"""`sluicegate client` counts one client's messages as the metrics count everyone's, and says why any is missing."""

import pytest

from conformance.rig.terms import DENIED, FILTERED, FORWARDED
from support.commands import asked
from support.manifests import access_filter, messaging_policy
from support.processes import eventually

RESOURCES = [
    messaging_policy("checked", "t/checked", filters=["short"]),
    messaging_policy("plain", "t/*", **{"except": ["t/hidden"]}),
    access_filter("short", "ContentLength", "5"),
]


def view_of(site, client):
    return asked(site.gateway, "client", client=client.id)


def counts(view, stage):
    return {outcome: number for outcome, number in view["messages"][stage].items() if number}


def test_what_a_client_publishes_is_counted_for_it_alone(site):
    client, other = site.serve(*RESOURCES).client(), site.client()
    other.publish("t/a")
    sent = [("t/a", "x")] * 3 + [("t/checked", "too long")] * 2 + [("t/hidden", "x")]
    assert [client.publish(*each) for each in sent] == [FORWARDED] * 3 + [FILTERED] * 2 + [DENIED]
    view = view_of(site, client)
    assert counts(view, "publish") == {"forwarded": 3, "filtered": 2, "denied": 1}
    refusals = [(each["stage"], each["destination"], each["count"], each["filter"]) for each in view["refusals"]]
    assert refusals == [("publish", "t/checked", 2, "short"), ("publish", "t/hidden", 1, "")]


@pytest.mark.needs("subscribe")
def test_a_withheld_delivery_is_told_apart_from_a_refused_subscription(site):
    reader = site.serve(*RESOURCES).client()
    assert not reader.may_subscribe("t/hidden")
    reader.subscribe("t/+")
    offered = [("t/a", "x")] * 3 + [("t/checked", "too long"), ("t/hidden", "x")]
    assert [reader.offer(*each) for each in offered] == [FORWARDED] * 3 + [FILTERED, DENIED]
    view = view_of(site, reader)
    assert view["connected"] and view["subscriptionCount"] == 1
    assert counts(view, "deliver") == {"forwarded": 3, "filtered": 1, "denied": 1}
    expected = [(None, "t/hidden"), ("deliver", "t/checked"), ("deliver", "t/hidden")]
    eventually(lambda: len(site.records(event="refused", client=reader.id)) == 3, "the log")
    for refusals in (view["refusals"], site.records(event="refused", client=reader.id)):
        assert [(each.get("stage"), each["destination"]) for each in refusals] == expected


@pytest.mark.needs("subscribe", "connection")
def test_it_says_what_waits_and_what_gave_way(site):
    reader = site.serve(messaging_policy("few", "few", maxMessages=2)).client(slow=True)
    reader.subscribe("few").stall("few")
    site.inject("few", "a", "b", "c")
    eventually(lambda: view_of(site, reader)["refusals"], "a discard")
    view = view_of(site, reader)
    assert view["waiting"]["messages"] == 2 and view["waiting"]["bytes"] > 0
    assert "2 messages wait already" in view["refusals"][0]["reason"]


@pytest.mark.needs("connection")
def test_it_says_why_a_client_last_left_and_why_it_cannot_return(site):
    def once_gone():
        return eventually(lambda: (view := view_of(site, client))["connected"] is False and view, "its leaving")

    client = site.serve(*RESOURCES).client()
    client.publish("t/a")
    client.leave()
    assert once_gone()["lastLeft"]["reason"] == "the client disconnected"
    client.publish("t/a")
    site.serve(*RESOURCES, blockedClients=[{"clientIDs": [client.id]}])
    assert "blockedClients[0]" in once_gone()["lastLeft"]["reason"]
    assert not client.logs_in()
    view = once_gone()
    assert counts(view, "publish") == {"forwarded": 2}
    assert [(each["action"], each["count"]) for each in view["refusals"]] == [("Connect", 2)]
