"""Reading access logs, and replaying them with `diff --traffic`."""

import gzip
import json

import pytest

from sluicegate.analysis.traffic import LONGEST_LINE, AccessLog
from support.access_logs import as_lines, record, save_log
from support.manifests import access_filter, connection_policy, messaging_policy
from support.tools import PASSWORDS, save, sluicegate

LINES = list(as_lines(record("Publish", "é", topic=f"t/{n}") for n in range(3)))
TEXT = "".join(LINES)
REFUSED = '{"event":"refused","action":"Connect","destination":"","outcome":"denied"}\n'


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"), 0),
        (TEXT.encode("utf-16"), 0),
        (gzip.compress(LINES[0].encode()) + gzip.compress("".join(LINES[1:]).encode()), 0),
        ("".join(f"[pod/a/sluicegate] 2026-03-02T09:14:07Z {line}" for line in LINES).encode(), 0),
        ("".join(json.dumps({"log": line, "stream": "stdout"}) + "\n" for line in LINES).encode(), 0),
        (f"Defaulted container\n{REFUSED}[1]\n{TEXT}{LINES[0][:70]}".encode(), 4),
        (b"\xff{\xfe}\n" + TEXT.encode() + b"x" * 3 * LONGEST_LINE, 2),
        ((TEXT + "".join(as_lines(record("Publish", topic=bad) for bad in (7, ["a"])))).encode(), 2),
    ],
    ids=["windows", "powershell", "gzip", "kubectl", "docker", "mixed", "binary", "wrong-types"],
)
def test_a_log_is_read_as_it_was_collected(content, skipped, tmp_path):
    (tmp_path / "log").write_bytes(content)
    log = AccessLog([str(tmp_path)])
    assert [(each.who.client_id, each.asked.name) for each in log] == [("é", f"t/{n}") for n in range(3)]
    assert log.skipped.total() == skipped


def test_what_is_missing_is_reported():
    cut = gzip.compress((TEXT + 'noise\n{"lost":7}\n').encode())[:-8]
    outcome = sluicegate("suggest", "-", "-o", "json", stdin=cut)
    assert outcome.json["log"] == {"records": 3, "skipped": {"not access records": 1}, "lost": 7, "damaged": ["-"]}
    assert "skipped 1 line" in outcome.err and "left 7 requests out" in outcome.err
    assert sluicegate("suggest", "-", stdin=REFUSED.encode()).status == 2


@pytest.fixture
def replay(tmp_path):
    def replay(records, old, new, old_endpoint=None, **new_endpoint):
        paths = (
            save(tmp_path / "old.yaml", *old, **old_endpoint or {}),
            save(tmp_path / "new.yaml", *new, **new_endpoint),
        )
        return sluicegate("diff", *paths, "--traffic", save_log(tmp_path / "log", records), "-o", "json")

    return replay


def changes(outcome, key="traffic"):
    return [(each.get("topic"), each["count"], each["before"], each["after"]) for each in outcome.json[key]]


ALL, ONLY_A = messaging_policy("all", "*"), messaging_policy("a", "a/*")


def test_repeats_are_added_up_and_other_endpoints_skipped(replay):
    records = [record("Publish", "c", topic=topic, count=2) for topic in ("a/1", "b", "b")]
    outcome = replay([record("Publish", topic="x", endpoint="other"), *records], [ALL], [ONLY_A])
    assert (outcome.status, changes(outcome)) == (1, [("b", 4, "forwarded", "denied")])
    assert outcome.json["log"]["skipped"] == {"of other endpoints": 1}
    assert replay(records[:1], [ALL], [ONLY_A]).status == 0


def test_subscriptions_and_deliveries_are_judged_apart(replay):
    records = [
        record("Subscribe", topic="#"),
        record("Subscribe", topic="$share/g/a/1"),
        record("Subscribe", topic="b", stage="deliver"),
    ]
    sharing = messaging_policy("s", subscription="*", actions=["Control", "Receive"])
    outcome = replay(records, [ALL, sharing], [ONLY_A], broadSubscriptions="Narrow")
    assert [change[0] for change in changes(outcome)] == ["$share/g/a/1", "b"]


def test_a_user_loses_the_groups_that_the_endpoint_gave_it(replay):
    ops = [messaging_policy("ops", "*", clients={"groupIDs": ["ops"]})]
    records = [record("Publish", topic="a", user="ana", groups=["ops"])]
    outcome = replay(records, ops, ops, {"authentication": PASSWORDS | {"groups": {"ops": ["ana"]}}})
    assert changes(outcome) == [("a", 1, "forwarded", "denied")]


def test_a_wrong_password_is_no_change(replay):
    records = [record("Connect", "c", "denied", reason="bad password"), record("Publish", "c", topic="a")]
    outcome = replay(records, [ALL], [ALL, connection_policy("users", {"userIDs": ["*"]})])
    assert changes(outcome) == [("a", 1, "forwarded", "denied")]


def test_temporary_destinations_need_no_policy_and_a_waived_reply_to_is_undecided(replay):
    asking = record("Publish", topic="a/1", audited=True, reason="reply-to is refused: no policy grants it")
    outcome = replay([record("Send", queue="/temp-queue/1", temporary=True), asking], [], [ONLY_A], {"mode": "Audit"})
    assert (changes(outcome), len(changes(outcome, "undecidedTraffic"))) == ([], 1)


def test_filters_do_again_what_they_did(replay):
    filtered = [messaging_policy("all", "*", filters=["f"]), access_filter("f", "Contains", "x")]
    passed, waived = record("Publish", topic="a"), record("Publish", topic="b", audited=True, filter="f")
    assert changes(replay([passed, waived], filtered, filtered, {"mode": "Audit"})) == [
        ("b", 1, "forwarded", "filtered")
    ]
    stopped = record("Publish", "", "filtered", topic="b", filter="f")
    assert changes(replay([passed, stopped], filtered, [ALL])) == [("b", 1, "filtered", "forwarded")]
    added = replay([passed], [ALL], filtered)
    assert (changes(added), changes(added, "undecidedTraffic")) == ([], [("a", 1, "forwarded", "forwarded")])
