import json

import pytest

from support.tools import sluicegate

EDGE = {"Port": 8883, "Protocol": "MQTT", "ConnectionPolicies": "All", "TopicPolicies": "P"}
POLICY = {"Topic": "a/*", "ClientID": "*", "ActionList": "Publish"}


def imported(policy=(), endpoint=(), **objects):
    """The specs by name, and the warnings as one text."""
    export = {
        "Version": "v1",
        "ConnectionPolicy": {"All": {"ClientID": "*"}},
        "TopicPolicy": {"P": POLICY | dict(policy)},
        "Endpoint": {"Edge": EDGE | dict(endpoint)},
    }
    outcome = sluicegate("import", "messagesight", "-", "-o", "json", stdin=json.dumps(export | objects).encode())
    assert sluicegate("check", "-", stdin=outcome.out.encode()).status == 0, outcome
    specs = {item["metadata"]["name"]: item["spec"] for item in outcome.json["items"]}
    return specs, "\n".join(warning["message"] for warning in outcome.json["warnings"])


def test_a_policy_keeps_its_criteria_and_limits():
    specs, _ = imported(
        {
            "ActionList": "publish, Subscribe",
            "ClientID": "van-*",
            "GroupID": "ops",
            "CommonNames": "",
            "ClientAddress": "10.0.0.1-10.0.0.9, [fd00::1]",
            "Protocol": "JMS,MQTT",
            "MaxMessagesBehavior": "DiscardOldMessages",
            "MaxMessageTimeToLive": "90",
        }
    )
    assert specs["p"] == {
        "topic": "a/*",
        "actions": ["Publish", "Subscribe"],
        "clients": {
            "clientIDs": ["van-*"],
            "groupIDs": ["ops"],
            "addresses": ["10.0.0.1-10.0.0.9", "fd00::1"],
            "protocols": ["STOMP", "MQTT"],
        },
        "maxMessages": 5000,
        "maxMessagesBehavior": "DiscardOldMessages",
        "maxMessagesTimeToLive": "1m30s",
    }


def test_the_order_is_the_endpoints_and_names_stay_apart():
    policies = {"a b": POLICY, "A-B": POLICY | {"Topic": "b"}, "Unlisted": POLICY}
    specs, warnings = imported(
        endpoint={"TopicPolicies": "A-B, Gone,a b", "MaxMessageSize": "64KB"}, TopicPolicy=policies
    )
    assert [specs[name]["topic"] for name in specs["edge"]["messagingPolicies"]] == ["b", "a/*"]
    assert specs["edge"]["limits"] == {"maxMessageSize": 65536}
    assert "no TopicPolicy 'Gone'" in warnings and "'Unlisted': no imported endpoint lists it" in warnings


@pytest.mark.parametrize(
    "policy",
    [
        {"Topic": "a/+"},
        {"Topic": "${GroupID1}"},
        {"UserId": "ana"},
        {"ClientID": ""},
        {"Protocol": "plugin"},
        {"ClientAddress": "10.*"},
    ],
)
def test_what_would_grant_more_is_left_out(policy):
    specs, warnings = imported(policy)
    assert (specs["edge"]["messagingPolicies"], "left out" in warnings) == ([], True)


def test_what_does_grant_more_is_warned_of():
    admitting = {"All": {"ClientID": "*", "AllowPersistentMessages": False, "AllowDurable": "False"}}
    specs, warnings = imported({"DefaultSelectionRule": "a=1", "Later": 1}, ConnectionPolicy=admitting)
    assert specs["all"]["allowDurable"] is False
    assert all(words in warnings for words in ("QoS 1 and 2", "selection rule", "Later does not carry over"))


def test_a_security_profile_still_guards_the_door():
    specs, _ = imported(endpoint={"SecurityProfile": "S"}, SecurityProfile={"S": {"UseClientCertificate": True}})
    assert specs["edge"]["listeners"][0]["tls"]["clientCertificate"] == "Required"
    assert specs["edge"]["blockedClients"] == [{"anonymous": True}]


@pytest.mark.parametrize("endpoint", [{"Enabled": False}, {"Protocol": "JMS"}])
def test_an_endpoint_that_mqtt_clients_cannot_use_admits_nobody(endpoint):
    assert imported(endpoint=endpoint)[0]["edge"]["connectionPolicies"] == []


def test_queues_and_shared_subscriptions():
    specs, _ = imported(
        endpoint={"QueuePolicies": "Q", "SubscriptionPolicies": "S"},
        QueuePolicy={"Q": {"Queue": "jobs", "UserID": "ana", "ActionList": "Send,Browse"}},
        SubscriptionPolicy={"S": {"Subscription": "w*", "Protocol": "MQTT", "ActionList": "Receive", "MaxMessages": 7}},
    )
    assert (specs["edge"]["messagingPolicies"], specs["q"]["queue"], specs["s"]["maxMessages"]) == (
        ["p", "q", "s"],
        "jobs",
        7,
    )


def test_a_bad_value_is_named_with_its_line():
    outcome = sluicegate("import", "messagesight", "-", stdin=b'{"Endpoint": {"E": {\n"Port": "high"}}}')
    assert (outcome.status, outcome.err) == (
        2,
        "<stdin>:2: Endpoint 'E': Port: cannot be 'high'; write a whole number\n",
    )


def test_a_variable_in_a_client_id_counts_only_in_a_connection_policy():
    specs, warnings = imported({"ClientID": "${UserID}"}, ConnectionPolicy={"All": {"ClientID": "${UserID}"}})
    assert [specs[name]["clients"]["clientIDs"] for name in ("all", "p")] == [["${UserID}"], ["${$}{UserID}"]]
    assert "plain text" in warnings


def test_an_older_export_has_one_section_for_all_destinations():
    kinds = {"Topic": "Publish", "Queue": "Send", "Subscription": "Control", "Other": "Send"}
    policies = {
        kind: {"DestinationType": kind, "Destination": "a", "ActionList": action, "ClientID": "*"}
        for kind, action in kinds.items()
    }
    specs, warnings = imported(endpoint={"MessagingPolicies": ",".join(kinds)}, MessagingPolicy=policies)
    assert specs["edge"]["messagingPolicies"] == ["p", "topic", "queue", "subscription"]
    assert specs["queue"]["queue"] == "a" and "DestinationType" in warnings


@pytest.mark.parametrize(("rule", "listed"), [("area = 'north'", ["p"]), ("area = ", [])])
def test_a_selection_rule_is_enforced_or_its_policy_left_out(rule, listed):
    export = {"TopicPolicy": {"P": POLICY | {"ActionList": "Subscribe", "DefaultSelectionRule": rule}}}
    items = sluicegate("import", "messagesight", "-", "-o", "json", stdin=json.dumps(export).encode()).json["items"]
    specs = {item["kind"]: item["spec"] for item in items}
    assert specs.get("MessagingPolicy", {}).get("filters", []) == listed
    assert ("MessagingPolicy" in specs) == (specs.get("AccessFilter", {}).get("query") == rule)
