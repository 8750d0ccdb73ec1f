"""`suggest`. Every suggestion here must allow its traffic and pass `check --strict`."""

import random

import pytest
import yaml

from support.access_logs import record, save_log
from support.manifests import access_filter, messaging_policy
from support.tools import save, sluicegate


@pytest.fixture
def suggest(tmp_path):
    def suggest(records, *options):
        log, path = save_log(tmp_path / "log", records), tmp_path / "suggested.yaml"
        outcome = sluicegate("suggest", log, *options)
        assert outcome.status == 0 and "still refused" not in outcome.err, outcome.err
        path.write_text(outcome.out.replace("mode: Audit", "mode: Enforce"))
        checked = sluicegate("check", path, "--strict")
        assert checked.status == 0, checked
        (tmp_path / "open.yaml").write_text(
            path.read_text().replace("mode: Enforce", "").replace("spec:", "spec:\n  mode: Audit", 1)
        )
        assert sluicegate("diff", tmp_path / "open.yaml", path, "--traffic", log, "-o", "json").json["traffic"] == []
        specs = [each["spec"] for each in yaml.safe_load_all(outcome.out) if each["kind"] == "MessagingPolicy"]
        return {spec.get("topic") or spec.get("queue") or spec["subscription"]: spec for spec in specs}

    return suggest


def test_names_that_follow_an_identity_become_variables(suggest):
    records = [record("Publish", f"c{n}", user=str(n), topic=f"dev/{n}/sensor/1") for n in (1, 2, 3)]
    records += [record("Subscribe", f"c{n}", user=str(n), groups=[f"g{n % 2}"], topic=f"g{n % 2}/#") for n in (1, 2, 3)]
    records += [record("Subscribe", "c1", user="1", groups=["g1"], topic="g1/a", stage="deliver")]
    records += [record("Publish", "c1", "denied", user="1", topic="secret")]
    found = suggest(records)
    assert list(found) == ["${GroupID}/#", "dev/${UserID}/sensor/1"]
    assert found["dev/${UserID}/sensor/1"]["clients"] == {"userIDs": ["1", "2", "3"]}


def test_a_user_gets_only_client_ids_of_its_own(suggest):
    tied = [record("Publish", f"{user}-{n}", user=user, topic=f"a/{user}-{n}") for user in ("ana", "ben") for n in "xy"]
    shared = [record("Publish", name, user="fleet", topic=f"b/{name}") for name in ("red", "blue")]
    found = suggest(tied + shared)
    assert found["a/${ClientID}"]["clients"] == {"userIDs": ["ana", "ben"], "clientIDs": ["${UserID}-*"]}
    assert found["b/${ClientID}"]["clients"] == {"clientIDs": ["blue", "red"], "userIDs": ["fleet"]}


def test_serial_numbers_become_wildcards_and_words_do_not(suggest):
    words = [f"app/{letter}" for letter in "abcdefghijkl"]
    records = [record("Publish", user="shop", topic=name) for name in (*words, *(f"o/{n}/l/{n}" for n in range(30)))]
    records += [
        record("Send", user="shop", queue=f"reply.{n}-a", protocol="STOMP", listener="stomp") for n in range(30)
    ]
    assert set(suggest(records)) == {*words, "o/+/l/+", "reply.*"}


def test_a_variable_is_found_beside_serial_numbers(suggest):
    records = [record("Publish", user=f"u{n}", topic=f"dev/u{n}/receipt/{n}7") for n in range(12)]
    assert list(suggest(records)) == ["dev/${UserID}/receipt/+"]


def test_shares_certificates_virtual_hosts_and_nameless_clients(suggest):
    found = suggest(
        [
            record("Subscribe", "w", commonName="worker", virtualHost="a", topic="$share/g/jobs/#"),
            record("Publish", "auto-0A1B2C3D-0000-1111-2222-333344445555", virtualHost="/", topic="hello"),
        ]
    )
    assert found["g"]["actions"] == ["Receive", "Control"]
    assert found["jobs/#"]["clients"] == {"commonNames": ["worker"], "virtualHosts": ["a"]}
    assert found["hello"]["clients"] == {"virtualHosts": ["/"], "anonymous": True}


def test_a_broad_subscription_gains_nothing_that_was_withheld(suggest):
    got = record("Subscribe", user="ana", topic="a/1", stage="deliver", policy="p")
    withheld = got | {"topic": "a/secret", "outcome": "denied", "reason": "no policy grants Subscribe on this topic"}
    covered, narrowed = (
        record("Subscribe", user="ana", topic="a/#", policy="p"),
        record("Subscribe", user="ana", topic="#"),
    )
    assert suggest([covered, got, withheld])["a/#"]["except"] == ["a/secret"]
    assert list(suggest([record("Connect", user="ana", policy="p"), narrowed, got, withheld])) == ["a/1"]


def test_a_base_gains_only_what_it_lacks(suggest, tmp_path):
    kept = messaging_policy("publish-b", "a/*", clients={"userIDs": ["ana"]}, filters=["f"])
    base = save(tmp_path / "base.yaml", kept, access_filter("f", "ContentLength", 99), mode="Audit")
    found = suggest([record("Publish", user="ana", topic=topic) for topic in ("a/1", "b")], "--base", base)
    assert (list(found), found["a/*"]["filters"]) == (["a/*", "b"], ["f"])


def test_what_no_policy_can_grant_is_said(tmp_path):
    log = save_log(tmp_path / "log", [record("Publish", "c", topic="sluicegate/disconnected", audited=True)])
    assert "only the gateway writes there" in sluicegate("suggest", log).err


def test_one_of_several_endpoints_must_be_picked(tmp_path):
    log = save_log(tmp_path / "log", [record("Publish", "c", topic=name, endpoint=name) for name in ("aa", "bb")])
    assert "pick one of aa, bb" in sluicegate("suggest", log).err
    assert "topic: bb" in sluicegate("suggest", log, "--endpoint", "bb").out


@pytest.mark.parametrize("seed", range(15))
def test_odd_names_stay_text(suggest, seed):
    pick = random.Random(seed)
    words = ["a", "b", "a-b", "*", "${UserID}", "$x", "%c", "é", "1", "a b", "UserID", "no"]

    def request():
        who = {"client": pick.choice(words), "user": pick.choice([*words, ""])}
        levels = [pick.choice([*words, *who.values()]) or "x" for _ in range(pick.randint(1, 3))]
        action, end = pick.choice([("Publish", ""), ("Subscribe", ""), ("Subscribe", "/#")])
        return record(action, topic="/".join(levels) + end, **who)

    assert suggest([request() for _ in range(25)])
