"""What a revision makes of its manifests, where the conformance suite cannot reach."""

import pytest

from sluicegate.identity import Client
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.vocabulary import Action, Space
from support.engine import authorizer, revision
from support.manifests import access_filter, connection_policy, messaging_policy


def denial(judge, action, topic):
    decision = judge.decide(action, Space.TOPIC, topic)
    return decision.denial and decision.denial.reason


def test_an_exception_holds_for_every_group_of_the_client():
    policy = messaging_policy("p", "*", except_=["${GroupID}/secret"])
    judge = authorizer(policy, client=Client(groups=("a", "b")))
    assert [bool(denial(judge, Action.PUBLISH, f"{group}/secret")) for group in "abc"] == [True, True, False]
    assert "'/'" in denial(authorizer(policy, client=Client(groups=("a", "x/y"))), Action.PUBLISH, "x/y/secret")


def test_a_client_cannot_name_itself_into_the_dead_letters():
    judge = authorizer(messaging_policy("own", "${ClientID}"), client=Client("dead"), deadLetter={"topic": "dead"})
    assert "own destinations" in denial(judge, Action.SUBSCRIBE, "dead")


def test_a_dot_cannot_step_around_an_exception_on_rabbitmq():
    broker = {"flavor": "RabbitMQ", "mqtt": {"port": 1}}
    judge = authorizer(messaging_policy("p", "*", except_=["site/hr", "pay.roll"]), broker=broker)
    assert all(denial(judge, Action.PUBLISH, topic) for topic in ("site.hr", "site/hr", "pay/roll", "pay.roll"))
    assert not denial(judge, Action.PUBLISH, "site.door")


def test_the_revision_names_the_meaning():
    plain = revision(messaging_policy("p", "a", maxMessagesTimeToLive="90s")).id
    respelled = messaging_policy("p", "a", maxMessagesTimeToLive="1m30s", filters=[])
    assert revision(respelled, access_filter("unused", "Contains", "x"), mode="Enforce").id == plain
    assert revision(messaging_policy("p", "a", maxMessagesTimeToLive="91s")).id != plain


@pytest.mark.parametrize(
    ("resources", "field"),
    [
        ([messaging_policy("p", "a", maxMessagesTimeToLive="1m")], "maxMessagesTimeToLive"),
        ([connection_policy(maxSessionExpiry="1m")], "maxSessionExpiry"),
        (
            [messaging_policy("p", "a", filters=["f"]), access_filter("f", "Contains", "x", onError="DeadLetter")],
            "onError",
        ),
    ],
)
def test_what_an_endpoint_cannot_enforce_is_refused(resources, field):
    with pytest.raises(InvalidInput, match=field):
        revision(*resources, broker={"flavor": "Generic", "mqtt": {"port": 1, "version": "3.1.1"}})


def test_every_fault_is_reported_at_once():
    with pytest.raises(InvalidInput) as raised:
        revision(messaging_policy("p", "a+", except_=["${x}"]), access_filter("f", "Redact", "$.a", negate=True))
    assert [fault.field[1] for fault in raised.value.faults] == ["topic", "except", "negate"]
