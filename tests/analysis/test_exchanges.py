"""The tools tell exchanges apart."""

import pytest

from support.amqp_engine import ENDPOINT
from support.manifests import access_filter, configuration, messaging_policy, to_yaml
from support.tools import sluicegate

HIDE = access_filter("hide", "Contains", "secret", negate=True)


@pytest.fixture
def written(tmp_path):
    def write(*resources, name="all"):
        path = tmp_path / f"{name}.yaml"
        path.write_text(to_yaml(configuration(*resources, **ENDPOINT, authentication={"passwords": "Broker"})))
        return path

    return write


def reading(exchange, name="p", topic="a/*", **spec):
    return messaging_policy(name, topic, "Subscribe", exchange=exchange, **spec)


def codes(path):
    return [finding["code"] for finding in sluicegate("check", path, "-o", "json").json["findings"]]


@pytest.mark.parametrize(
    ("old", "new", "gained"),
    [
        ([reading(None)], [reading("orders")], "orders"),
        ([reading("orders")], [reading(None)], None),
        ([reading("a*"), reading("*b", "q")], [reading("*")], "x"),
        ([reading("*", exceptExchanges=["hr"])], [reading("*")], "hr"),
        ([reading("*")], [reading("amq.rabbitmq.trace")], "amq.rabbitmq.trace"),
        ([reading("u-${UserID}")], [reading("v-${UserID}")], "v-x"),
    ],
)
def test_diff_shows_the_exchange_that_is_gained(written, old, new, gained):
    answer = sluicegate("diff", written(*old, name="old"), written(*new), "-o", "json").json
    assert [entry["example"].get("exchange") for entry in answer["gained"]] == [gained] and not answer["undecided"]


@pytest.mark.parametrize(
    ("old", "new"),
    [([reading("*")], "orders"), ([reading(None)], "amq.topic"), ([reading("u-*")], "u-${UserID}")],
)
def test_diff_proves_that_a_narrower_exchange_gains_nothing(written, old, new):
    answer = sluicegate("diff", written(*old, name="old"), written(reading(new)), "-o", "json").json
    assert not answer["gained"] and not any(entry["widens"] for entry in answer["undecided"])


def test_a_policy_is_shadowed_only_on_its_own_exchanges(written):
    assert codes(written(reading("a", "first"), reading("b"))) == []
    assert codes(written(reading("*", "first"), reading("b"))) == ["shadowed"]


def test_check_warns_where_configure_leads_around_a_clients_own_filters(written):
    def with_router(user, exchange):
        router = messaging_policy("router", "a/b", "Configure", {"userIDs": [user]}, exchange=exchange)
        return codes(written(reading("x", clients={"userIDs": ["ana"]}, filters=["hide"]), HIDE, router))

    assert [with_router("ana", "x"), with_router("ben", "x"), with_router("ana", "z")] == [["filter-bypass"], [], []]


def test_explain_says_why_a_binding_is_refused(written):
    path = written(messaging_policy("p", "a/*", "Configure", exchange="x", except_=["a/secret"]))

    def reason(exchange, topic):
        return sluicegate("explain", path, "--action=Configure", "--exchange", exchange, "--topic", topic).out

    assert "grants Configure on topic a/* of exchange x" in reason("x", "a/b")
    assert "a/secret would be routed too" in reason("x", "a/+") and "not for the exchange y" in reason("y", "a/b")


def test_who_can_and_what_can_fill_in_the_exchange(written):
    path = written(reading("u-${UserID}"))
    who = sluicegate("who-can", path, "--action=Subscribe", "--exchange=u-ana", "--topic=a/b", "-o", "json").json
    assert [grant["clients"] for grant in who["grants"]] == [{"userIDs": ["ana"]}]
    assert sluicegate("who-can", path, "--action=Subscribe", "--topic=a/b").status == 1
    assert [grant["exchange"] for grant in sluicegate("what-can", path, "--user=ana", "-o", "json").json["grants"]] == [
        "u-ana"
    ]
