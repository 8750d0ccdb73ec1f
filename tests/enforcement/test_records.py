from ipaddress import ip_address
from itertools import count

import pytest

from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.histories import MOST_REASONS
from sluicegate.enforcement.records import LINES_A_SECOND, LINES_A_SECOND_FOR_A_CLIENT, Records
from sluicegate.engine.decisions import denied
from sluicegate.engine.login import Login, Peer
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import Action
from support.engine import revision


def test_one_noisy_client_leaves_room_in_the_log_for_the_others():
    now = [0.0]
    records = Records(lambda: now[0])

    def logged(client_ids):
        lines = (records.log(Client(each), Action.PUBLISH, "t", denied("no"), "revision") for each in client_ids)
        return list(filter(None, lines))

    lines = logged(["noisy"] * 1000 + ["quiet"])
    assert [line["client"] for line in lines] == ["noisy"] * LINES_A_SECOND_FOR_A_CLIENT + ["quiet"]
    assert lines[-1]["suppressed"] == 1000 - LINES_A_SECOND_FOR_A_CLIENT

    now[0] = 1.0
    assert logged(map(str, range(1000)))[-1]["client"] == str(LINES_A_SECOND - 1)
    assert records.refusals[Action.PUBLISH] == 2001


def test_recent_refusals_keep_only_the_latest_revisions_alive():
    enforcer = Enforcer(revision())
    for number in range(60):
        enforcer.adopt(revision())
        Principal(enforcer, Login(Peer("MQTT"), str(number))).refuse(Action.PUBLISH, "t", denied("no"))
    kept = [enforcer.records.recent.get(sequence).revision is not None for sequence in range(1, 61)]
    assert kept == sorted(kept) and 30 < sum(kept) < 50


def principal(enforcer, client_id, address="192.0.2.1"):
    return Principal(enforcer, Login(Peer("MQTT", address=ip_address(address)), client_id))


@pytest.mark.parametrize("noisy", [("noisy", "192.0.2.1"), ("made-up-{}", "192.0.2.2")], ids=["one ID", "many IDs"])
def test_one_clients_refusals_push_no_others_out(noisy, monkeypatch):
    monkeypatch.setattr("sluicegate.enforcement.records.log.disabled", True)
    enforcer = Enforcer(revision())
    enforcer.records = records = Records(count().__next__)  # so slow that the log leaves none out
    for name in ("a", "b", "b"):
        principal(enforcer, name).refuse(Action.PUBLISH, "t", denied("no"))
    for number in range(1500):
        principal(enforcer, noisy[0].format(number), noisy[1]).refuse(Action.PUBLISH, "t", denied("no"))
    assert [line["sequence"] for line in records.recent.lines(0, 200)] == [1, 2, 3, *range(1307, 1504)]
    assert records.recent.get(1) and not records.recent.get(4)


def test_a_clients_reasons_are_bounded_and_a_flood_of_one_hides_no_other():
    client = principal(enforcer := Enforcer(revision()), "van")
    client.logged_in()
    for number in range(30):
        client.refuse_message(Action.PUBLISH, "t", denied(f"reason {number}"))
    for number in range(100):
        client.refuse_message(Action.PUBLISH, f"t/{number}", denied("flood"))
    client.logged_out("it was done")
    *earlier, last = enforcer.records.histories.of("van").refusals.values()
    assert (len(earlier), last.times, last.destination) == (MOST_REASONS - 1, 100, "t/99")


def test_refused_logins_do_not_make_the_gateway_forget_its_clients():
    client = principal(enforcer := Enforcer(revision()), "van")
    client.logged_in()
    client.logged_out("it was done")
    for number in range(2000):
        principal(enforcer, f"{number:0500}").refuse("Connect", "", denied("no"))
    histories = enforcer.records.histories
    assert histories.of("van").left.reason == "it was done"
    assert histories.of(f"{1999:0500}").refusals and not histories.of(f"{0:0500}").refusals
