import pytest

from sluicegate.enforcement.principal import Gate, Guard
from sluicegate.enforcement.records import LINES_A_SECOND, LINES_A_SECOND_FOR_A_CLIENT, Records
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.filters.api import Verdict
from sluicegate.filters.chain import Step, Stop, run_chain
from sluicegate.filters.message import Message
from sluicegate.identity import Client
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.vocabulary import Action, Space
from support.engine import guard, revision
from support.manifests import access_filter, connection_policy, messaging_policy

OPEN = messaging_policy("open", "*")


def denial(judge, action, topic):
    route = judge.route(action, Space.TOPIC, topic)
    return route.denial and route.denial.reason


def test_an_exception_holds_for_every_group_of_the_client():
    policy = messaging_policy("p", "*", except_=["${GroupID}/secret"])
    judge = guard(policy, client=Client(groups=("a", "b")))
    assert [bool(denial(judge, Action.PUBLISH, f"{group}/secret")) for group in "abc"] == [True, True, False]
    assert "'/'" in denial(guard(policy, client=Client(groups=("a", "x/y"))), Action.PUBLISH, "x/y/secret")


def test_a_client_cannot_name_itself_into_the_dead_letters():
    judge = guard(messaging_policy("own", "${ClientID}"), client=Client("dead"), deadLetter={"topic": "dead"})
    assert "own destinations" in denial(judge, Action.SUBSCRIBE, "dead")


def test_a_dot_cannot_step_around_an_exception_on_rabbitmq():
    broker = {"flavor": "RabbitMQ", "mqtt": {"port": 1}}
    judge = guard(messaging_policy("p", "*", except_=["site/hr", "pay.roll"]), broker=broker)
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
        revision(*resources, broker={"mqtt": {"port": 1, "version": "3.1.1"}})


def test_every_fault_is_reported_at_once():
    with pytest.raises(InvalidInput) as raised:
        revision(messaging_policy("p", "a+", except_=["${x}"]), access_filter("f", "Redact", "$.a", negate=True))
    assert [fault.field[1] for fault in raised.value.faults] == ["topic", "except", "negate"]


def test_audit_mode_changes_no_content_and_counts_what_it_waives():
    hide = access_filter("hide", "Redact", "$.a")
    judge = guard(messaging_policy("p", "t", filters=["hide"]), hide, mode="Audit")
    for topic in ("t", "other"):
        message = Message(topic, b'{"a": 1}', "application/json")
        assert judge.screen(judge.route(Action.SUBSCRIBE, Space.TOPIC, topic), message) is message
    assert judge.gate.records.audited == {Action.SUBSCRIBE: 1}


def fails(message, _client):
    raise RuntimeError(message.content)


def exits(_message, _client):
    raise SystemExit


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("check", [fails, exits, lambda *_: True, lambda *_: None, lambda *_: "pass"])
def test_a_broken_filter_lets_nothing_through_and_leaks_no_content(check, negate):
    stop = run_chain([Step("f", check, negate=negate)], Message("t", b"private"), Client())
    assert isinstance(stop, Stop)
    assert stop.failed
    assert "private" not in stop.reason


@pytest.mark.parametrize("negate", [False, True])
def test_unknown_never_passes(negate):
    assert isinstance(
        run_chain([Step("f", lambda *_: Verdict.UNKNOWN, negate=negate)], Message("t", b""), Client()), Stop
    )


def test_one_noisy_client_leaves_room_in_the_log_for_the_others():
    now = [0.0]
    records = Records(lambda: now[0])
    gate = Gate(revision(OPEN), records)

    def refuse(client_id):
        Guard(gate, Client(client_id)).report(Action.PUBLISH, "t", Refusal(Outcome.DENIED, "no"))

    for client_id in ["noisy"] * 1000 + ["quiet"]:
        refuse(client_id)
    assert [line["client"] for line in records.recent] == ["noisy"] * LINES_A_SECOND_FOR_A_CLIENT + ["quiet"]
    assert records.recent[-1]["suppressed"] == 1000 - LINES_A_SECOND_FOR_A_CLIENT

    now[0] = 1.0
    for number in range(1000):
        refuse(str(number))
    assert records.recent[-1]["client"] == str(LINES_A_SECOND - 1)
    assert records.refusals[Action.PUBLISH] == 2001
