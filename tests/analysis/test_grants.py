"""`who-can` and `what-can`, held to the engine."""

import random
from itertools import product

import pytest

from sluicegate.analysis.grants import what_can, who_can
from sluicegate.analysis.requests import log_in, parse_request
from sluicegate.analysis.tracing import applicant, trace_request
from sluicegate.engine.compiler import compile_revision
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.manifests import Manifests
from support.manifests import access_filter, connection_policy, messaging_policy
from support.tools import manifests_of, revision_of, save, sluicegate

OWN = messaging_policy("own", "dev/${ClientID}/*", "Publish")
OPS = messaging_policy("ops", "dev/*", clients={"groupIDs": ["ops"]}, except_=["dev/9/*"])


def who(revision, action="Publish", **destination):
    return who_can(revision, parse_request({"action": action, **destination}))


def kinds(revision, topic, action="Publish"):
    return [(grant["policy"], grant["clients"]) for grant in who(revision, action, topic=topic)["grants"]]


def what(revision, **identity):
    return what_can(revision, parse_request({"action": "Connect", **identity}))["grants"]


@pytest.mark.parametrize(
    ("pattern", "clients", "topic", "expected"),
    [
        ("dev/${ClientID}/*", {"clientIDs": ["*"]}, "dev/7/up", [{"clientIDs": ["7"]}]),
        ("dev/${ClientID}/*", {"clientIDs": ["van-*"]}, "dev/7/up", []),
        ("${ClientID}", {"clientIDs": ["${UserID}-*"]}, "ana-1", [{"clientIDs": ["ana-1"], "userIDs": ["ana"]}]),
        ("u/${UserID}", {"clientIDs": ["${UserID}-*"]}, "u/ana", [{"clientIDs": ["ana-*"], "userIDs": ["ana"]}]),
        ("${UserID}/${UserID}", {"userIDs": ["*"]}, "a/b", []),
        ("*/${UserID}/*", {"userIDs": ["*"]}, "x/a/b/y", [{"userIDs": ["a"]}, {"userIDs": ["b"]}]),
        ("t/${Claim.org}", {"userIDs": ["a"]}, "t/acme", [{"userIDs": ["a"], "claims": {"org": ["acme"]}}]),
        ("*", {"clientIDs": ["*"]}, "$SYS/load", []),
        ("*", {"clientIDs": ["*"]}, "sluicegate/disconnected", []),
    ],
)
def test_variables_are_solved(pattern, clients, topic, expected):
    revision = revision_of(messaging_policy("p", pattern, clients=clients))
    assert [clients for _, clients in kinds(revision, topic)] == expected


def test_a_kind_that_cannot_connect_is_left_out():
    assert kinds(revision_of(OWN, blockedClients=[{"clientIDs": ["7"]}]), "dev/7/up") == []
    revision = revision_of(OWN, connection_policy("vans", {"clientIDs": ["van-*"]}))
    assert (kinds(revision, "dev/7/up"), len(kinds(revision, "dev/van-7/up"))) == ([], 1)


def test_a_filter_is_granted_whole_or_partly():
    reading = messaging_policy("own", "dev/${ClientID}/*")
    answer = who(revision_of(reading, OPS), "Subscribe", topic="dev/#")
    assert [(grant["policy"], grant["except"]) for grant in answer["grants"]] == [("ops", ["dev/9/*"])]
    assert [(grant["policy"], grant["within"]) for grant in answer["partly"]] == [("own", "dev/${ClientID}/*")]
    assert len(kinds(revision_of(reading, OPS, broadSubscriptions="Narrow"), "dev/#", "Subscribe")) == 2
    assert kinds(revision_of(OWN, OPS), "+/9/#") == [("own", {"clientIDs": ["9"]}), ("ops", {"groupIDs": ["ops"]})]


def test_a_deleted_policy_denies():
    guarded = messaging_policy("guarded", "a/b", "Publish", clients={"userIDs": ["ana"]}, filters=["f"])
    resources = access_filter("f", "Contains", "x"), guarded, messaging_policy("rest", "a/*")
    left = Manifests(each for each in manifests_of(*resources).resources if each.name != "guarded")
    revision = compile_revision(left, previous=revision_of(*resources))
    assert [(g["policy"], g["unless"]) for g in who(revision, topic="a/b")["grants"]] == [
        ("rest", [{"userIDs": ["ana"]}])
    ]
    held = [(grant["actions"], grant["except"]) for grant in what(revision, user="ana")]
    assert held == [(["Publish"], ["a/b"]), (["Subscribe"], [])]


def test_what_a_client_may_do_has_its_values_filled_in():
    teams = messaging_policy("teams", "team/${GroupID}/#", except_=["team/+/${UserID}"], filters=["f"])
    resources = teams, messaging_policy("late", "team/a/x"), access_filter("f", "Contains", "x")
    revision = revision_of(*resources, authentication={"passwords": "Broker", "groups": {"d": ["ana"]}})
    grants = what(revision, user="ana", groups=["a", "b/c"])
    assert [(grant["topic"], grant["except"], grant["filters"]) for grant in grants] == [
        (f"team/{group}/#", ["team/+/ana"], ["f"]) for group in "ad"
    ]


PATTERNS = ["a/*", "a/+", "a/#", "*", "a/b", "+/b", "a/${UserID}", "${ClientID}/*", "${GroupID}/${UserID}", "*b"]
CRITERIA = [
    {"clientIDs": ["*"]},
    {"clientIDs": ["${UserID}"]},
    {"clientIDs": ["*"], "userIDs": ["b"]},
    {"clientIDs": ["a"], "groupIDs": ["b"]},
    {"clientIDs": ["*"], "anonymous": True},
]


@pytest.mark.parametrize("seed", range(40))
def test_both_answers_are_the_engines(seed):
    pick = random.Random(seed)
    policies = [
        messaging_policy(
            f"p{n}", pick.choice(PATTERNS), "Publish", pick.choice(CRITERIA), except_=pick.sample(PATTERNS[4:], n % 2)
        )
        for n in range(4)
    ]
    revision = revision_of(*policies)
    answers = {topic: who(revision, topic=topic)["grants"] for topic in ("a", "a/a", "a/b", "b/b", "a/b/c")}
    for client_id, user, groups in product("abc", ["", "a", "b"], [[], ["a"], ["a", "b"]]):
        identity = {"clientID": client_id, "user": user, "groups": groups}
        held = what(revision, **identity)
        for topic, grants in answers.items():
            request = parse_request({"action": "Publish", "topic": topic, **identity})
            trace, client = trace_request(revision, request), log_in(revision, applicant(revision.spec, request))
            deciding = None if trace.refusal else trace.decision.policy.name
            assert next((grant["policy"] for grant in grants if _is_of(client, grant)), None) == deciding
            assert next((grant["policy"] for grant in held if _holds(grant, topic)), None) == deciding


def _is_of(client, grant):
    def meets(criteria):
        return not Criteria(ClientCriteria.model_validate(criteria)).unmet(client)

    return all(map(meets, [grant["clients"], *grant.get("also", ())])) and not any(map(meets, grant["unless"]))


def _holds(grant, topic):
    matched = [Pattern(text, Syntax.FIXED_TOPIC).matches(topic) for text in (grant["topic"], *grant["except"])]
    return matched[0] and not any(matched[1:])


def test_the_commands(tmp_path):
    path = save(tmp_path / "all.yaml", OWN, OPS, blockedClients=[{"clientIDs": ["13"]}])
    found = sluicegate("who-can", path, "--action", "publish", "--topic", "dev/7/up")
    assert found.out == "own: clientIDs [7]\nops: groupIDs [ops]\nBlocked in any case: clientIDs [13]\n"
    assert sluicegate("who-can", path, "--action", "Subscribe", "--topic", "dev/9/up").status == 1
    assert sluicegate("who-can", path, "--action", "Connect", "-o", "json").json["grants"][0]["policy"] == "anyone"
    assert "--topic" in sluicegate("who-can", path, "--action", "Subscribe", "--topic", "a#").err
    assert sluicegate("what-can", path, "--client-id", "7").out == "It may connect.\nown: Publish on topic dev/7/*\n"
    blocked = sluicegate("what-can", path, "--client-id", "13", "-o", "json")
    assert (blocked.status, blocked.json["connect"], blocked.json["grants"]) == (1, False, [])
