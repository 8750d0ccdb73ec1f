from sluicegate.enforcement.enforcer import Enforcer, Principal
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
    kept = [refused.revision is not None for _, refused in enforcer.records.recent.values()]
    assert kept == sorted(kept) and 30 < sum(kept) < 50
