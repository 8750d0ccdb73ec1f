import pytest

from sluicegate.identity import Client, parse_address
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.index import Index
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.resources.clients import ClientCriteria


def at(address):
    return Client(address=parse_address(address))


@pytest.mark.parametrize(
    ("criteria", "inside", "outside"),
    [
        ({"userIDs": ["*"]}, Client(user="ana"), Client("c")),
        ({"clientIDs": ["*"], "anonymous": True}, Client(), Client(user="ana")),
        ({"anonymous": False}, Client(user="ana"), Client()),
        ({"clientIDs": ["van-*"]}, Client("van-1"), Client("Van-1")),
        ({"clientIDs": ["${CommonName}"]}, Client("a/b", common_name="a/b"), Client("x", common_name="*")),
        ({"clientIDs": ["${UserID}*"]}, Client("ana-1", "ana"), Client("ana-1")),
        ({"groupIDs": ["ops"], "userIDs": ["ana"]}, Client("", "ana", ("x", "ops")), Client("", "ben", ("ops",))),
        ({"addresses": ["10.0.0.0/8"]}, at("::ffff:10.1.2.3"), at("::a01:203")),
        ({"addresses": ["::ffff:10.0.0.0/104"]}, at("10.1.2.3"), at("11.0.0.0")),
        ({"addresses": ["10.0.0.5-10.0.0.9"]}, at("10.0.0.9"), at("10.0.0.10")),
        ({"addresses": ["fe80::/10"]}, at("fe80::1%eth0"), Client()),
        ({"protocols": ["STOMP"]}, Client(protocol="STOMP"), Client(protocol="MQTT")),
        ({"listeners": ["inner"]}, Client(listener="inner"), Client(listener="outer")),
        ({"claims": {"roles": ["adm*"]}}, Client(claims={"roles": ["x", "admin"]}), Client(claims={"roles": {"a": 1}})),
        ({"claims": {"ok": ["true"]}}, Client(claims={"ok": True}), Client(claims={"ok": None})),
    ],
)
def test_who_is_meant(criteria, inside, outside):
    compiled = Criteria(ClientCriteria.model_validate(criteria))
    assert compiled.unmet(inside) == ""
    assert list(Index([(None, compiled)]).for_client(inside)) == [0]
    assert compiled.unmet(outside).partition(".")[0] in criteria


@pytest.mark.parametrize(
    ("shape", "name"),
    [("site/{}/#", "site/77/x"), ("dev-{}-*", "dev-77-a/b"), ("*-{}", "a/b-77"), ("+/${{ClientID}}/s{}", "a/c/s77")],
)
def test_a_long_list_leaves_few_candidates(shape, name):
    index = Index([(Pattern(shape.format(number), Syntax.TOPIC), None) for number in range(1000)])
    assert list(index.candidates(name, index.for_client())) == [77]


@pytest.mark.parametrize(
    ("criteria", "client"),
    [
        (lambda n: {"userIDs": [f"u{n}"]}, Client(user="u77")),
        (lambda n: {"clientIDs": [f"site-{n}-*", f"gate-{n}"]}, Client("site-77-pump")),
        (lambda n: {"commonNames": [f"dev-*.s{n}.org"]}, Client(common_name="dev-1.s77.org")),
        (lambda n: {"clientIDs": [f"${{UserID}}-s{n}-*"]}, Client("ana-s77-1", "ana")),
        (lambda n: {"groupIDs": [f"*:{n}:*"]}, Client(groups=("ops", "x" * 500 + ":77:"))),
        (lambda n: {"claims": {"site": [f"s{n}"]}}, Client(claims={"site": ["s77"]})),
        (lambda n: {"addresses": [f"10.0.{n}.0/24"]}, at("10.0.77.9")),
    ],
)
def test_policies_that_differ_only_in_their_clients_leave_few_candidates(criteria, client):
    everywhere = Pattern("fleet/*", Syntax.TOPIC)
    index = Index([(everywhere, Criteria(ClientCriteria.model_validate(criteria(number)))) for number in range(200)])
    assert list(index.candidates("fleet/a", index.for_client(client))) == [77]
