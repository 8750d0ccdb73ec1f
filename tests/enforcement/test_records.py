from sluicegate.enforcement.records import LINES_A_SECOND, LINES_A_SECOND_FOR_A_CLIENT, Records
from sluicegate.engine.decisions import denied
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import Action


def test_one_noisy_client_leaves_room_in_the_log_for_the_others():
    now = [0.0]
    records = Records(lambda: now[0])

    def refuse(client_id):
        records.log(Client(client_id), Action.PUBLISH, "t", denied("no"), "revision")

    for client_id in ["noisy"] * 1000 + ["quiet"]:
        refuse(client_id)
    assert [line["client"] for line in records.recent] == ["noisy"] * LINES_A_SECOND_FOR_A_CLIENT + ["quiet"]
    assert records.recent[-1]["suppressed"] == 1000 - LINES_A_SECOND_FOR_A_CLIENT

    now[0] = 1.0
    for number in range(1000):
        refuse(str(number))
    assert records.recent[-1]["client"] == str(LINES_A_SECOND - 1)
    assert records.refusals[Action.PUBLISH] == 2001
