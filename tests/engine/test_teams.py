"""Which policies attach to a delegating endpoint, and what holds once they have."""

import pytest

from sluicegate.analysis.check import Code, check
from sluicegate.analysis.diff import compare_manifests
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.compiler import compile_revision
from sluicegate.filters.chain import Stop, run_chain
from sluicegate.filters.message import Message, TypeSource
from sluicegate.identity import Client
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from sluicegate.resources.vocabulary import Action, Space
from support.manifests import access_filter, configuration, messaging_policy, resource, to_yaml
from support.tools import sluicegate

TEAMS = {"name": "teams", "namespaces": ["shop", "bank"], "topics": ["${Namespace}/*"]}


def within(namespace, resource, **metadata):
    return resource | {"metadata": resource["metadata"] | {"namespace": namespace} | metadata}


def team(name, topic="shop/*", namespace="shop", **spec):
    return within(namespace, messaging_policy(name, topic, endpoints=[{"name": "test", "namespace": "hub"}], **spec))


def shops(*arguments, **spec):
    return within("shop", access_filter(*arguments, **spec))


def manifests(*teams, own=(), endpoint=None, **delegation):
    delegations = [{field: value for field, value in (TEAMS | delegation).items() if value is not None}]
    owners = configuration(*own, **{"delegations": delegations} | (endpoint or {}))
    return load_sources([Source("all.yaml", to_yaml([*(within("hub", each) for each in owners), *teams]))])


def revision(*teams, previous=None, **terms):
    return compile_revision(manifests(*teams, **terms), previous=previous)


def decide(revision, topic, client="c"):
    return Authorizer(revision, Client(client)).decide(Action.PUBLISH, Space.TOPIC, topic)


def granted_by(revision, topic, client="c"):
    decision = decide(revision, topic, client)
    return None if decision.denial else decision.policy.name


def stop(revision, content):
    outcome = run_chain(
        decide(revision, "shop/a").steps, Message("shop/a", content, type_source=TypeSource.NONE), Client("c")
    )
    return outcome if isinstance(outcome, Stop) else None


SMALL = shops("small", "ContentLength", "5")


def test_the_walk_is_the_list_and_then_delegation_namespace_priority_and_name():
    late = {"name": "late", "namespaces": ["*"], "topics": ["common/*"]}
    policies = [team("c", "common/a", "bank"), team("b"), team("a"), team("z", priority=1), team("p", "bank/a", "bank")]
    found = revision(*policies, own=[messaging_policy("own", "x")], endpoint={"delegations": [TEAMS, late]})
    assert [each.name for each in found.policies] == ["own", "bank/p", "shop/z", "shop/a", "shop/b", "bank/c"]


ACTIVEMQ = {"broker": {"flavor": "ActiveMQ", "mqtt": {"port": 1}}}
SPILLS = {"onReject": "DeadLetter"}


@pytest.mark.parametrize(
    ("policy", "its_filter", "terms", "said"),
    [
        (team("p", "shop/#"), None, {}, "reaches 'shop', outside"),
        (team("p", "${UserID}/a"), None, {}, "allows topics shop/*"),
        (team("p", None, queue="shop/a", actions="Send"), None, {}, "spec.queue: reaches"),
        (team("p", None, queue="a", actions="Configure"), None, {"queues": ["*"]}, "does not delegate Configure"),
        (team("p", exchange="orders"), None, {}, "spec.exchange: reaches 'orders'"),
        (team("p"), None, {"exchanges": ["${Namespace}.*"]}, "on exchanges shop.*"),
        (team("p", exchange="amq.rabbitmq.trace"), None, {"exchanges": ["*"]}, "reaches 'amq.rabbitmq.trace'"),
        (None, shops("f", "Mask", "$.a", secretName="key"), {}, "names a Secret"),
        (team("p", "mall/a", "mall"), None, {}, "takes namespaces named shop, bank"),
        (team("p", "$SYS/a"), None, {"topics": ["*"]}, "reaches '$SYS/a'"),
        (team("p", "ActiveMQ/Advisory/*"), None, {"topics": ["*"], "endpoint": ACTIVEMQ}, "reaches 'ActiveMQ"),
        (team("p", "${UserID}/disconnected"), None, {"topics": ["*"]}, "the gateway's own"),
        (None, shops("f", "Contains", "x"), {"filterTypes": ["Selector"]}, "has the type Contains"),
        (None, shops("f", "Contains", "x", **SPILLS, deadLetter={"topic": "bank/a"}), {}, "topic bank/a is not"),
        (None, shops("f", "Contains", "x", **SPILLS), {"endpoint": {"deadLetter": {"topic": "d"}}}, "topic d is not"),
        (
            team("p", actions="Subscribe", filters=["f"]),
            shops("f", "Contains", "x", **SPILLS, deadLetter={"topic": "shop/d"}),
            {"actions": ["Subscribe"]},
            "where this namespace may write",
        ),
        (
            team("p", None, subscription="s", actions="Receive", filters=["f"]),
            shops("f", "Contains", "x", **SPILLS, deadLetter={"topic": "shop/d"}),
            {"subscriptions": ["s"]},
            "may be of others' topics",
        ),
        (
            team("p", None, subscription="s", actions="Receive", contentEncoding="identity"),
            None,
            {"subscriptions": ["s"]},
            "spec.contentEncoding: would change",
        ),
        (
            None,
            shops("f", "Contains", "x", **SPILLS, deadLetter={"topic": "shop/d"}),
            {"filters": ["hide"], "own": [access_filter("hide", "Redact", "$.ssn")]},
            "what the owner's filter hide removes",
        ),
        (
            team("p", exchange="shop", filters=["f"]),
            shops("f", "Contains", "x", **SPILLS, deadLetter={"topic": "shop/d"}),
            {"exchanges": ["shop"]},
            "topic shop/d is not",
        ),
        (team("p", exchange="amq.rabbitmq.${UserID}"), None, {"exchanges": ["*"]}, "reaches 'amq.rabbitmq.x'"),
        (None, shops("f", "Redact", "$..a..b"), {}, "limits of a subscriber's rule"),
        (team("p", filters=["f"] * 9), shops("f", "Contains", "x"), {}, "8 filters at most"),
        (team("p", except_=[f"{n}{'x' * 1000}" for n in range(600)]), None, {}, "are left"),
    ],
)
def test_what_reaches_past_its_part_does_not_attach(policy, its_filter, terms, said):
    given = manifests(policy or team("p", filters=["f"]), *filter(None, [its_filter]), **terms)
    assert not compile_revision(given).policies
    (finding,) = (each for each in check(given) if each.code is Code.NOT_ATTACHED)
    assert said in str(finding) and finding.severity == "error"


def test_an_endpoint_that_is_not_there_is_reported():
    astray = within("shop", messaging_policy("p", "shop/a", endpoints=[{"name": "test"}]))
    assert [each.fault.message for each in check(manifests(astray))] == [
        "there is no MessagingEndpoint 'test' in namespace shop"
    ]


@pytest.mark.parametrize(
    ("selector", "taken"),
    [
        ({"matchLabels": {"tier": "team"}}, ["shop/p"]),
        ({"matchLabels": {"kubernetes.io/metadata.name": "bank"}}, ["bank/p"]),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["team"]}]}, ["bank/p"]),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, ["shop/p"]),
    ],
)
def test_labels_come_from_namespace_objects(selector, taken):
    shop = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"tier": "team"}}}
    found = revision(shop, team("p"), team("p", "bank/a", "bank"), namespaceSelector=selector)
    assert [each.name for each in found.policies] == taken


def test_the_newest_give_way_in_their_own_namespace():
    dated = [
        within("shop", team(name), creationTimestamp=f"2026-01-0{day}T00:00:00Z") for name, day in ("a3", "b1", "c2")
    ]
    found = revision(*dated, team("p", "bank/a", "bank"), maxPolicies=2)
    assert [each.name for each in found.policies] == ["bank/p", "shop/b", "shop/c"]


def test_short_patterns_take_room_too():
    lists = [team(f"p{n}", None, topics=[f"shop/{n}/{each}" for each in range(1000)]) for n in range(9)]
    found = revision(*lists, team("p", "bank/a", "bank"))
    assert list(dict.fromkeys(each.name for each in found.policies)) == ["bank/p", "shop/p0", "shop/p1", "shop/p2"]
    assert "more than 8192 patterns" in found.bundle.detached[-1].message


@pytest.mark.parametrize("home", ["", "hub"])
def test_a_teams_block_shuts_nobody_out(home):
    owners = [within(home, each) for each in configuration(delegations=[TEAMS])]
    block = within("shop", resource("ClientBlock", "b", clients={"clientIDs": ["c"]}))
    assert not compile_revision(load_sources([Source("all.yaml", to_yaml([*owners, block]))])).bundle.blocks


def test_the_owners_clients_hold_too_and_diff_knows_it():
    narrow, wide = (manifests(team("p"), clients={"clientIDs": ids}) for ids in (["c"], ["c", "d"]))
    assert [granted_by(compile_revision(narrow), "shop/a", client) for client in "cd"] == ["shop/p", None]
    assert [entry.section for entry in compare_manifests(narrow, wide).entries if "shop/p" in entry.message] == [
        "gained"
    ] * 2


def test_a_teams_filter_cannot_weaken_the_owners():
    own = [access_filter("schema", "JSONSchema", '{"type": "object"}')]
    found = revision(team("p", filters=["xml"]), shops("xml", "XPath", "/a"), own=own, filters=["schema"])
    assert stop(found, b"plain text").step.name == "schema"


def test_a_teams_filter_has_a_work_limit():
    found = revision(team("p", filters=["f"]), shops("f", "Regex", "(a|b){200}c\n"))
    assert stop(found, b"a" * 200 + b"c") is None
    assert "too costly" in stop(found, b"a" * 2**20).reason


def test_a_teams_filter_keeps_its_options():
    found = revision(team("p", filters=["f"]), shops("f", "XPath", "/ns:a", options={"ns": "urn:n"}))
    assert stop(found, b'<a xmlns="urn:n"/>') is None and stop(found, b"<a/>").step.name == "shop/f"


def test_a_teams_schemas_are_those_of_its_own_namespace():
    def schema(namespace, kind):
        return within(
            namespace, resource("MessageSchema", "s", format="JSONSchema", definition=f'{{"type": "{kind}"}}')
        )

    uses = shops("f", "JSONSchema", '{"$ref": "s"}', schemas=["s"])
    found = revision(team("p", filters=["f"]), uses, schema("shop", "object"), schema("hub", "array"))
    assert stop(found, b"{}") is None and stop(found, b"[]").reason.startswith("rejected by filter shop/f")


def test_a_teams_filter_does_not_stand_in_for_one_that_the_owner_lacks():
    owners = configuration(delegations=[TEAMS | {"filters": ["small"]}])
    asking = within("shop", messaging_policy("p", "shop/*", endpoints=[{"name": "test", "namespace": "default"}]))
    found = compile_revision(load_sources([Source("all.yaml", to_yaml([*owners, asking, SMALL]))]))
    assert stop(found, b"a").step.is_missing


def test_a_policy_test_names_a_teams_policy_and_who_can_shows_the_owners_clients(tmp_path):
    case = {"name": "c", "action": "Publish", "topic": "shop/a", "clientID": "c", "expect": "Allowed"}
    owners = [within("hub", each) for each in configuration(delegations=[TEAMS | {"clients": {"clientIDs": ["c"]}}])]
    tests = resource("PolicyTest", "t", cases=[case | {"policy": "shop/p"}])
    (path := tmp_path / "all.yaml").write_text(to_yaml([*owners, team("p"), tests]))
    assert sluicegate("test", path).status == 0
    asked = sluicegate("who-can", path, "--action", "Publish", "--topic", "shop/a")
    assert "shop/p" in asked.out and "clientIDs [c]" in asked.out


def test_exchanges_can_be_the_part():
    given = manifests(team("p", "*", exchange="shop.orders"), topics=["*"], exchanges=["${Namespace}.*"])
    assert [each.name for each in compile_revision(given).policies] == ["shop/p"]
    assert Code.OVERLAPPING_DELEGATION not in {each.code for each in check(given)}


STRICT, LAX = team("a", filters=["small"]), team("z", "shop/x/*")


@pytest.mark.parametrize("edited", [team("a", "*", filters=["small"]), team("a", "a+"), team("a", nonsense=1)])
def test_a_policy_that_an_edit_detached_denies_until_it_is_deleted(edited):
    found = revision(STRICT, LAX, SMALL)
    for _ in range(2):
        found = revision(edited, LAX, SMALL, team("p", "bank/a", "bank"), previous=found)
        assert "no longer attaches" in decide(found, "shop/x/1").denial.reason
        assert granted_by(found, "bank/a") == "bank/p"
    assert granted_by(revision(LAX, previous=found), "shop/x/1") == "shop/z"


def test_a_last_form_denies_only_within_what_the_team_still_has():
    heir = {"name": "heir", "namespaces": ["bank"], "topics": ["shop/y/*"]}
    delegations = [TEAMS | {"topics": ["${Namespace}/x/*"]}, heir]
    teams = STRICT, LAX, SMALL, team("p", "shop/y/*", "bank")
    found = revision(*teams, endpoint={"delegations": delegations}, previous=revision(*teams))
    assert [granted_by(found, topic) for topic in ("shop/x/1", "shop/y/1")] == [None, "bank/p"]


def test_a_policy_at_odds_with_the_endpoint_denies_and_holds_nobody_up():
    given = manifests(team("a", filters=["small"], clients={"userIDs": ["u"]}), SMALL, LAX, team("p", "bank/a", "bank"))
    assert [granted_by(compile_revision(given), topic) for topic in ("shop/x/1", "bank/a")] == [None, "bank/p"]
    assert {each.code for each in check(given)} == {Code.INVALID}


@pytest.mark.parametrize(
    ("delegation", "said"),
    [
        ({"topics": ["${UserID}/*"]}, "the only variable here"),
        ({"topics": None}, "hands out nothing"),
        ({"namespaces": None}, "takes no namespace"),
        ({"namespaceSelector": {}}, "for every namespace"),
        ({"filterTypes": ["Selecter"]}, "did you mean Selector"),
    ],
)
def test_a_delegation_that_is_unclear_is_invalid(delegation, said):
    with pytest.raises(InvalidInput, match=said):
        revision(**delegation)


@pytest.mark.parametrize(
    ("topic", "overlaps"), [("${Namespace}*", True), ("*/${Namespace}/*", True), ("+/${Namespace}", False)]
)
def test_overlapping_parts_are_found(topic, overlaps):
    findings = check(manifests(namespaces=["shop", "shop-eu"], topics=[topic]))
    assert [each.code for each in findings] == [Code.OVERLAPPING_DELEGATION] * overlaps


@pytest.mark.parametrize(("second", "granting"), [("shop/b", "shop/p"), ("bank/b", None)])
def test_a_list_attaches_only_if_every_pattern_is_inside(second, granting):
    attached = revision(team("p", None, topics=["shop/a", second]))
    assert [granted_by(attached, topic) for topic in ("shop/a", second)] == [granting] * 2
