import pytest

from sluicegate.analysis.diff import compare, compare_manifests
from sluicegate.analysis.reasoning import search
from support.manifests import access_filter, connection_policy, endpoint, messaging_policy
from support.tools import manifests_of, revision_of

ANA = {"userIDs": ["ana"]}
OPS = messaging_policy("ops", "a", "Publish", {"groupIDs": ["ops"]})
SMALL = access_filter("small", "ContentLength", 9)


def writing(name, topic, clients=None, **spec):
    return messaging_policy(name, topic, "Publish", clients or {"clientIDs": ["*"]}, **spec)


def summary(old, new):
    """The sections of the entries, and whether any widens access."""
    difference = compare(old, new)
    return sorted({entry.section for entry in difference.entries}), difference.widens


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([writing("a", "a/#")], [writing("b", "a"), writing("c", "a/*")]),
        ([writing("a", "a/*")], [writing("a", "a/*", except_=["a/b"]), writing("b", "a/b")]),
        ([writing("a", "d/${UserID}", ANA)], [writing("a", "d/ana", ANA)]),
        (
            [writing("a", "a", {"userIDs": ["ana", "ben"]})],
            [writing("b", "a", {"userIDs": ["ben"]}), writing("a", "a", ANA)],
        ),
        ([writing("a", "t/*", except_=["t/${GroupID}"])], [writing("b", "t/**", except_=["t/${GroupID}"])]),
        (
            [writing("a", "a", filters=["small"]), SMALL],
            [writing("a", "a", filters=["f"]), access_filter("f", "ContentLength", "9")],
        ),
        ([connection_policy("a", ANA), writing("a", "a", ANA)], [connection_policy("a", ANA), writing("a", "a")]),
    ],
)
def test_the_same_meaning_is_no_change(old, new):
    assert compare(revision_of(*old), revision_of(*new)).entries == []


@pytest.mark.parametrize(
    ("old", "new", "example"),
    [
        (writing("a", "a/+"), writing("a", "a/*"), {"topic": "a/x/x"}),
        (writing("a", "d/${ClientID}", except_=["d/root"]), writing("a", "d/${ClientID}"), {"clientID": "root"}),
        (
            writing("a", "a", {"addresses": ["10.0.0.0/9"]}),
            writing("a", "a", {"addresses": ["10.0.0.0/8"]}),
            {"address": "10.128.0.0"},
        ),
        (
            connection_policy("a", ANA),
            connection_policy("a", {"userIDs": ["ana", "ben"]}),
            {"action": "Connect", "user": "ben"},
        ),
        (connection_policy(allowDurable=False), connection_policy(), {"action": "Connect", "durable": True}),
    ],
)
def test_a_gain_comes_with_its_example_and_is_a_loss_the_other_way(old, new, example):
    old, new = revision_of(old), revision_of(new)
    (entry,) = compare(old, new).entries
    assert entry.section == "gained" and entry.example.manifest().items() >= example.items()
    assert summary(new, old) in ((["lost"], False), (["disconnects", "lost"], False))


@pytest.mark.parametrize(
    ("old", "new", "sections"),
    [
        ({"blockedClients": [ANA]}, {}, ["gained"]),
        ({}, {"authentication": {"passwords": "Broker", "groups": {"ops": ["ana"]}}}, ["gained"]),
        ({"authentication": {}}, {}, ["changed", "gained"]),
        ({}, {"mode": "Audit"}, ["changed", "gained"]),
        ({}, {"broadSubscriptions": "Narrow"}, ["changed", "gained"]),
        ({"deadLetter": {"topic": "home/ana"}}, {}, ["changed", "gained"]),
        ({"filters": ["small"]}, {}, ["changed"]),
        ({}, {"broker": {"flavor": "ActiveMQ", "mqtt": {"port": 11883}}}, ["lost", "undecided"]),
    ],
)
def test_the_endpoints_settings_widen_access_too(old, new, sections):
    resources = (OPS, writing("home", "home/${UserID}", {"userIDs": ["ana", "a.b"]}), SMALL)
    assert summary(revision_of(*resources, **old), revision_of(*resources, **new)) == (sections, True)


def test_reordering_changes_the_terms_of_the_overlap():
    strict, lax = writing("strict", "d/${UserID}", filters=["small"]), writing("lax", "d/admin")
    (entry,) = compare(revision_of(strict, lax, SMALL), revision_of(lax, strict, SMALL)).entries
    assert (entry.section, entry.widens, entry.example.user) == ("changed", True, "admin")
    assert entry.message == "Publish on topic d/admin, by policy lax (was strict): filters [small] -> []"


def test_a_new_limit_or_filter_is_a_change_that_widens_nothing():
    limited = writing("a", "a", rateLimit={"messages": 5}, filters=["small"], contentTypes=["text/plain"])
    assert summary(revision_of(writing("a", "a")), revision_of(limited, SMALL)) == (["changed"], False)


def test_an_altered_filter_is_shown():
    old, new = (revision_of(writing("a", "a", filters=["f"]), access_filter("f", "ContentLength", n)) for n in (9, 99))
    assert [entry.message for entry in compare(old, new).entries] == [
        "Publish on topic a, by policy a: filter f: query '9' -> '99'"
    ]


def test_running_out_of_steps_is_undecided_and_not_no_change(monkeypatch):
    monkeypatch.setattr(search, "_STEPS_FOR_ALL", 5)
    assert summary(revision_of(writing("a", "a/+")), revision_of(writing("a", "a/*"))) == (["undecided"], True)


def test_a_new_endpoint_is_all_gain():
    resources = (connection_policy(), writing("a", "a"))
    difference = compare_manifests(manifests_of(*resources), manifests_of(*resources, endpoint(*resources, name="new")))
    assert [(entry.section, entry.endpoint, entry.example.action) for entry in difference.entries] == [
        ("gained", "new", "Connect"),
        ("gained", "new", "Publish"),
    ]


@pytest.mark.parametrize(
    ("query", "authentication", "sections"),
    [
        ("content.area IN client.groups", {"passwords": "Broker", "groups": {"north": ["bob"]}}, ["undecided"]),
        ("content.owner = client.id", {"passwords": "Broker", "groups": {"north": ["bob"]}}, []),
        ("client.user IS NULL", {}, ["changed", "undecided"]),
    ],
)
def test_a_change_to_what_a_filter_reads_may_widen_access(query, authentication, sections):
    resources = (writing("a", "a", filters=["f"]), access_filter("f", "Selector", query))
    new = revision_of(*resources, authentication=authentication)
    assert summary(revision_of(*resources), new) == (sections, bool(sections))


@pytest.mark.parametrize(
    ("old", "new", "widens"),
    [
        ({"onReject": "DeadLetter"}, {"onReject": "Drop"}, False),
        ({"onError": "Disconnect"}, {"onError": "DeadLetter"}, False),
        ({"mode": "Audit"}, {}, False),
        ({}, {"mode": "Audit"}, True),
    ],
)
def test_only_how_a_filter_judges_can_let_more_through(old, new, widens):
    policy, settings = writing("a", "a", filters=["f"]), {"deadLetter": {"topic": "dead"}}
    old, new = (revision_of(policy, access_filter("f", "ContentLength", 9, **each), **settings) for each in (old, new))
    assert summary(old, new) == (["changed"], widens)


RABBITMQ = {"flavor": "RabbitMQ", "mqtt": {"port": 11883}}


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({"virtualHosts": ["shop"]}, {"virtualHosts": ["shop*"]}),
        ({"virtualHosts": ["/"]}, {"clientIDs": ["*"]}),
        ({"userIDs": ["shop:ana"]}, ANA),
        ({"userIDs": ["shop:ana"]}, {"userIDs": ["shop:ana", "plant:ana"]}),
    ],
)
def test_another_virtual_host_is_a_gain(narrow, wide):
    old, new = (revision_of(writing("a", "a", clients), broker=RABBITMQ) for clients in (narrow, wide))
    assert (summary(old, new), summary(new, old)) == ((["gained"], True), (["lost"], False))


def test_a_qualified_user_is_that_user_in_its_virtual_host():
    spellings = {"userIDs": ["shop:ana"]}, ANA | {"virtualHosts": ["shop"]}
    assert summary(*(revision_of(writing("a", "a", each), broker=RABBITMQ) for each in spellings)) == ([], False)


def test_whatever_relaxes_a_rule_of_identity_widens():
    page = {"name": "ws", "protocol": "MQTT", "port": 8083, "transport": "WebSocket"}
    unchecked = {"authentication": {}}
    for old, new in [
        ({"broker": RABBITMQ}, {"broker": RABBITMQ | {"allowRemoteGuest": True}}),
        ({"listeners": [page]}, {"listeners": [page | {"origins": ["https://app.test"]}]}),
        (unchecked | {"blockedClients": [ANA]}, unchecked),
    ]:
        assert compare(revision_of(**old), revision_of(**new)).widens, new
    assert compare(revision_of(connection_policy()), revision_of(connection_policy(allowTakeover=True))).widens
