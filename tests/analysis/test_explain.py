import pytest

from sluicegate.analysis.explain import explain
from sluicegate.analysis.requests import parse_request
from sluicegate.filters.chain import FilterStats
from sluicegate.resources.vocabulary import Action
from support.manifests import access_filter, connection_policy, messaging_policy
from support.tools import revision_of

SHORT = access_filter("short", "ContentLength", 3)


def ask(revision, action="Publish", topic="a", **fields):
    return explain(revision, parse_request({"action": action, **({"topic": topic} if topic else {}), **fields}))


def steps(explanation, phase):
    return [(step["name"], step["result"], step["reason"]) for step in explanation["steps"] if step["phase"] == phase]


def test_each_policy_says_why_not():
    policies = [
        messaging_policy("reads", "*", "Subscribe"),
        messaging_policy("ana", "*", clients={"userIDs": ["ana"]}),
        messaging_policy("own", "d/${ClientID}"),
        messaging_policy("other", "e/*"),
        messaging_policy("most", "d/*", except_=["d/a/*"]),
        messaging_policy("rest", "d/#"),
        messaging_policy("late", "*"),
    ]
    last = ask(revision_of(messagingPolicies=["gone"]), topic="t")
    assert steps(last, "policy")[0] == ("gone", "missed", "it does not exist, so it grants nothing")
    explanation = ask(revision_of(*policies), topic="d/a/b", clientID="a/b")
    assert steps(explanation, "policy") == [
        ("reads", "missed", "it grants only Subscribe"),
        ("ana", "missed", "the client does not match its userIDs"),
        ("own", "missed", "the client's ${ClientID} holds '/', a separator or wildcard"),
        ("other", "missed", "its pattern does not match (e/*)"),
        ("most", "missed", "its exception d/a/* matches (d/*)"),
        ("rest", "matched", "grants Publish on topic d/#"),
    ]


def test_each_filter_says_what_it_did():
    filters = [access_filter("xml", "XPath", "/a"), access_filter("has", "Contains", "o"), SHORT]
    revision = revision_of(messaging_policy("p", "a", filters=["xml", "has", "short", "has"]), *filters)
    explanation = ask(revision, content="long", contentType="text/plain")
    assert (explanation["outcome"], explanation["filter"]) == ("Filtered", "short")
    assert [result for _, result, _ in steps(explanation, "filter")] == ["skipped", "passed", "rejected", "skipped"]
    assert ask(revision)["allowed"] and ask(revision, content="", retain=True)["allowed"]


def test_a_missing_filter_stops_a_request_without_content_too():
    assert ask(revision_of(messaging_policy("p", "a", filters=["gone"])))["filter"] == "gone"


def test_changed_content_is_shown():
    revision = revision_of(messaging_policy("p", "a", filters=["r"]), access_filter("r", "Redact", "$.pin"))
    assert (
        ask(revision, "Subscribe", content={"a": 1, "pin": 2}, contentType="application/json")["content"] == '{"a":1}'
    )


@pytest.mark.parametrize(
    ("topic", "outcome"),
    [
        ("a/+", "Allowed"),
        ("#", "Allowed"),
        ("b", "Denied"),
        ("a/#/b", "Denied"),
        ("$queue/a/b", "Denied"),
        ("$share/w/a/#", "Allowed"),
        ("$share/w/#", "Denied"),
        ("$share/x/a/#", "Denied"),
        ("$filter/Contains:no/a/b", "Filtered"),
    ],
)
def test_subscriptions_are_judged_as_the_gateway_judges_them(topic, outcome):
    policies = messaging_policy("p", "a/*"), messaging_policy("w", actions="Receive", subscription="w")
    revision = revision_of(*policies, broadSubscriptions="Narrow")
    assert ask(revision, "Subscribe", topic, content="yes")["outcome"] == outcome


def test_a_name_counts_only_where_it_is_checked():
    policy = messaging_policy("p", "a", clients={"groupIDs": ["ops"]})
    for passwords, allowed in (("Broker", True), ("None", False)):
        revision = revision_of(policy, authentication={"passwords": passwords, "groups": {"ops": ["ana"]}})
        assert ask(revision, user="ana")["allowed"] is allowed


def test_connecting_comes_first():
    revision = revision_of(connection_policy(allowDurable=False), blockedClients=[{"clientIDs": ["bad"]}])
    assert ask(revision, "Connect", None)["policy"] == "anyone"
    assert "no durable session" in ask(revision, "Connect", None, durable=True)["reason"]
    assert "blockedClients[0]" in ask(revision, clientID="bad")["reason"]


def test_it_leaves_no_trace(caplog):
    policy = messaging_policy("p", "a", filters=["short"], rateLimit={"messages": 1})
    revision = revision_of(policy, SHORT, mode="Audit")
    explanations = [ask(revision, content="long"), ask(revision, "Subscribe"), ask(revision, topic="b")]
    assert [(each["allowed"], len(each["audited"])) for each in explanations] == [(True, 1), (True, 0), (True, 1)]
    assert (revision.hits["p"].count, revision.filters["short"].stats, caplog.records) == (0, FilterStats(), [])
    assert revision.decision(Action.PUBLISH, revision.policies[0], None).hits is revision.hits["p"]
