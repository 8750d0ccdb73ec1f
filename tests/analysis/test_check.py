import pytest

from sluicegate.analysis.check import check, warnings_for
from support.manifests import access_filter, connection_policy, messaging_policy
from support.tools import manifests_of

ANA = {"userIDs": ["ana"]}
BOUND = connection_policy("bound", {"clientIDs": ["${UserID}-*"]})
XML = access_filter("xml", "XPath", "/a")
SMALL = access_filter("small", "ContentLength", 9)


def found(code, *resources, **endpoint):
    """The names of the resources that get the warning."""
    findings = check(manifests_of(*resources, **endpoint))
    assert all(each.code != "invalid" and each.fault.line and each.fault.hint for each in findings), findings
    return [each.fault.resource.partition("/")[2] for each in findings if each.code == code]


def reading(name, topic, clients=None, **spec):
    return messaging_policy(name, topic, "Subscribe", clients or {"clientIDs": ["*"]}, **spec)


@pytest.mark.parametrize(
    ("earlier", "later", "shadowed"),
    [
        ([("a/*",)], ("a/+/c",), True),
        ([("a/+",)], ("a/*",), False),
        ([("a",), ("a/*",)], ("a/#",), True),
        ([("*",)], ("$SYS/a",), False),
        ([("*",)], ("sluicegate/disconnected",), False),
        ([("d/+",)], ("d/${UserID}",), True),
        ([("d/${UserID}",)], ("d/ana", ANA), True),
        ([("d/${UserID}",)], ("d/${ClientID}",), False),
        ([("d/${UserID}",)], ("d/${ClientID}", {"clientIDs": ["${UserID}"]}), True),
        ([("a", {"userIDs": ["a*"]})], ("a", ANA), True),
        ([("a", ANA)], ("a", {"userIDs": ["ana", "ben"]}), False),
        ([("a", {"anonymous": True}), ("a", {"userIDs": ["*"]})], ("a",), True),
        ([("a", {"addresses": ["10.0.0.0/9", "10.128.0.0/9"]})], ("a", {"addresses": ["10.0.0.0/8"]}), True),
        ([("a", {"addresses": ["10.0.0.0/9", "10.128.0.1/32"]})], ("a", {"addresses": ["10.0.0.0/8"]}), False),
    ],
)
def test_shadowed(earlier, later, shadowed):
    policies = [reading(f"p{n}", *each) for n, each in enumerate(earlier)]
    assert found("shadowed", *policies, reading("later", *later)) == ["later"] * shadowed


def test_an_exception_gives_a_later_policy_its_turn():
    wide = reading("wide", "d/*", except_=["d/admin"])
    for code in ("shadowed", "undecided"):
        assert found(code, wide, reading("own", "d/${ClientID}")) == []


def test_one_shadowed_action_counts_where_it_loses_its_limits():
    wide = reading("wide", "*")
    assert found("shadowed", wide, messaging_policy("a", "a")) == []
    assert found("shadowed", wide, messaging_policy("a", "a", maxMessages=5)) == ["a"]


def test_a_shadowed_connection_policy():
    assert found("shadowed", connection_policy(), connection_policy("ana", ANA, allowDurable=False)) == ["ana"]


@pytest.mark.parametrize(
    ("topic", "clients", "broad"),
    [
        ("DEVICE/*", {"userIDs": ["*"]}, True),
        ("DEVICE/+", {"protocols": ["MQTT"]}, True),
        ("*/${ClientID}/*", ANA, True),
        ("DEVICE/${ClientID}*", ANA, True),
        ("+/${ClientID}/*", {"clientIDs": ["*"]}, False),
        ("NOTIFY/*/*/NOTIFICATION", {"clientIDs": ["notifier"]}, False),
        ("DEVICE/*", {"addresses": ["10.0.0.7"]}, False),
    ],
)
def test_broad_wildcard(topic, clients, broad):
    assert found("broad-wildcard", messaging_policy("p", topic, "Publish", clients)) == ["p"] * broad


def test_unbound_client_id():
    own, guests = reading("own", "d/${ClientID}"), connection_policy("guests", {"clientIDs": ["guest-*"]})
    assert found("unbound-client-id", own) == ["own"]
    assert found("unbound-client-id", own, BOUND) == []
    assert found("unbound-client-id", own, BOUND, guests) == ["own"]
    assert found("unbound-client-id", reading("vans", "a", {"clientIDs": ["van-*"]}), BOUND, guests) == []


@pytest.mark.parametrize(
    ("content_types", "topics", "is_open"),
    [
        (None, [], True),
        (["text/xml"], [], False),
        (["text/xml", "text/plain"], [], True),
        (None, [{"topic": "d/+", "contentType": "text/xml"}], False),
        (None, [{"topic": "d/a*", "contentType": "text/xml"}], True),
        (None, [{"topic": "d/ana"}, {"topic": "d/*", "contentType": "text/xml"}], True),
    ],
)
def test_a_label_gets_around_a_filter(content_types, topics, is_open):
    policy = reading("p", "d/${UserID}", filters=["xml"], contentTypes=content_types)
    assert found("filter-bypass", policy, XML, topics=topics) == ["p"] * is_open


def test_a_label_gets_around_an_endpoints_filter():
    assert found("filter-bypass", reading("p", "a"), XML, filters=["xml"]) == ["test"]
    assert found("filter-bypass", reading("p", "a", contentTypes=["text/xml"]), XML, filters=["xml"]) == []


@pytest.mark.parametrize(
    ("settings", "lossy"),
    [({}, True), ({"stages": ["Publish"]}, False), ({"onReject": "DeadLetter", "deadLetter": {"topic": "d"}}, False)],
)
def test_lossy_filter(settings, lossy):
    workers = messaging_policy("workers", actions="Receive", subscription="w", filters=["f"])
    assert found("lossy-filter", workers, access_filter("f", "Contains", "a", **settings)) == ["workers"] * lossy


def test_no_identity():
    policies = [
        reading("user", "a/${UserID}"),
        reading("group", "b", {"groupIDs": ["ops"]}),
        reading("name", "c", {"commonNames": ["van"]}),
        reading("claim", "d/${Claim.site}"),
    ]
    assert found("no-identity", *policies, authentication={}) == ["user", "group", "name", "claim"]
    for group, lacking in (("ops", []), ("opps", ["group"])):
        authentication = {"passwords": "Broker", "groups": {group: ["ana"]}}
        assert found("no-identity", *policies, authentication=authentication) == [*lacking, "name", "claim"]


def test_the_smaller_warnings():
    assert found("no-listener", reading("p", "a", {"listeners": ["mqqt"]})) == ["p"]
    assert found("unused", reading("p", "a/+", except_=["a/*"]), XML) == ["p", "xml"]
    assert found("foreign-variable", reading("p", "dev/${UserID}/100%")) == []
    (finding,) = check(manifests_of(reading("p", "dev/van-%c/up")))
    assert (finding.code, finding.fault.hint) == ("foreign-variable", "write ${ClientID}")


def test_a_warning_can_be_accepted():
    policy = messaging_policy("p", "*/${ClientID}")
    policy["metadata"]["annotations"] = {"sluicegate.io/accepted-warnings": "shadowed, broad-wildcard"}
    assert [finding.code for finding in check(manifests_of(policy))] == ["unbound-client-id"]


def test_one_resource_gets_its_own_warnings_and_an_endpoint_those_of_its_order():
    endpoint, wide, narrow, _ = resources = manifests_of(messaging_policy("wide", "*"), reading("a", "a")).resources
    codes = [[finding.code for finding in warnings_for(each, resources)] for each in (endpoint, wide, narrow)]
    assert codes == [["shadowed"], ["broad-wildcard"], ["shadowed"]]
    assert warnings_for(narrow) == []


@pytest.mark.parametrize(("protocol", "advice"), [("MQTT", "add an entry"), ("HTTP", "set contentTypes")])
def test_the_advice_on_other_types_shuts_out_no_client_that_cannot_send_a_label(protocol, advice):
    listeners = [{"name": "only", "protocol": protocol, "port": 1883}]
    findings = check(manifests_of(reading("p", "a", filters=["xml"]), XML, listeners=listeners))
    assert [each.fault.hint.startswith(advice) for each in findings if each.code == "filter-bypass"] == [True]


@pytest.mark.parametrize(
    ("kind", "query", "changed"),
    [
        ("Contains", "a\n", ["f"]),
        ("Selector", "content > 1", ["f"]),
        ("Selector", "JMSPriority > 1", ["f"]),
        ("Selector", "NOT message.retain", ["f"]),
        ("Selector", "NOT (content.a > 1)", ["f"]),
        ("Selector", 'content.a > 1 AND NOT "content"', []),
        ("XPath", "/a", ["f"]),
        ("Redact", "$.a", ["p", "f"]),
    ],
)
def test_filters_whose_meaning_has_changed(kind, query, changed):
    policy = messaging_policy("p", "a", "Publish", filters=["f"])
    assert sorted(found("meaning-changed", policy, access_filter("f", kind, query))) == sorted(changed)
