"""A policy with a list of patterns, in the engine and in each tool."""

import json

import pytest

from support import tools
from support.manifests import messaging_policy

PATTERNS = ["data/+", "birth/${ClientID}", "own/${CommonName}"]
ASKED = "--action", "Publish", "--client-id", "e1", "--topic"


def listing(patterns, field="topics", actions="Publish", **fields):
    policy = messaging_policy("p", "x", actions, {"clientIDs": ["e*"]}, **fields)
    del policy["spec"]["topic"]
    policy["spec"][field] = patterns
    return policy


@pytest.mark.parametrize(
    ("topic", "status", "says"),
    [
        ("data/a", 0, "grants Publish on topic data/+"),
        ("birth/e1", 0, "grants Publish on topic birth/${ClientID}"),
        ("birth/e2", 1, "none of its 2 patterns matches"),
        ("data/secret", 1, "its exception data/secret matches"),
    ],
)
def test_explain_names_the_pattern(tmp_path, topic, status, says):
    path = tools.save(tmp_path / "a.yaml", listing(PATTERNS[:2], **{"except": ["data/secret"]}))
    result = tools.sluicegate("explain", path, *ASKED, topic)
    assert (result.status, says in result.out) == (status, True)


def test_a_missing_value_rules_out_only_its_own_pattern(tmp_path):
    path = tools.save(tmp_path / "a.yaml", listing(PATTERNS))
    held = json.loads(tools.sluicegate("what-can", path, "--client-id", "e1", "--output", "json").out)["grants"]
    assert [(each["policy"], each["topic"]) for each in held] == [("p", "data/+"), ("p", "birth/e1")]


def test_who_can_names_each_kind_once(tmp_path):
    path = tools.save(tmp_path / "a.yaml", listing(["jobs.*", "*.eu"], "queues", "Send"))
    answer = tools.sluicegate("who-can", path, "--action", "Send", "--queue", "jobs.eu", "--output", "json")
    assert [each["clients"] for each in json.loads(answer.out)["grants"]] == [{"clientIDs": ["e*"]}]


def test_diff_sees_patterns_and_not_how_they_are_written(tmp_path):
    apart = (messaging_policy(f"p{n}", text, "Publish", {"clientIDs": ["e*"]}) for n, text in enumerate(PATTERNS[:2]))
    old = tools.save(tmp_path / "old.yaml", *apart)
    assert "No change" in tools.sluicegate("diff", old, tools.save(tmp_path / "same.yaml", listing(PATTERNS[:2]))).out
    more = tools.sluicegate("diff", old, tools.save(tmp_path / "more.yaml", listing([*PATTERNS[:2], "extra"])))
    assert (more.status, "Publish on topic extra" in more.out, "1 gained, 0 lost" in more.out) == (1, True, True)


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        (listing(["a", "a/#/b"]), "spec.topics[1]"),
        (listing(["a/*", "a/b"]), "spec.topics[1]: in MessagingEndpoint/test, every Publish that it matches is first"),
        (listing([]), "spec.topics"),
        (messaging_policy("p", "a", topics=["b"]), "cannot stand beside topic; list all under topics"),
    ],
)
def test_check_points_at_the_entry(tmp_path, policy, says):
    result = tools.sluicegate("check", tools.save(tmp_path / "a.yaml", policy), "--strict")
    assert (result.status > 0, says in result.out + result.err) == (True, True)
