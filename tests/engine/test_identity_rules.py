"""Manifests that are invalid because of who an endpoint can tell its clients to be."""

import pytest

from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.bundle import gather
from sluicegate.engine.compiler import with_denials
from sluicegate.engine.login import REMOTE_GUEST, Login, Peer
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client, parse_address
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.manifests import Manifests
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.vocabulary import Action, Space
from support.engine import revision
from support.manifests import ANYONE, access_filter, configuration, connection_policy, messaging_policy
from support.tokens import Issuer

HIDE = access_filter("hide", "Redact", "$.ssn")
USERS = {"userIDs": ["*"]}
TIED = USERS | {"clientIDs": ["${UserID}-*"]}


def problem(*resources, **endpoint):
    try:
        revision(*resources, **endpoint)
    except InvalidInput as invalid:
        return str(invalid.faults[0])
    return ""


@pytest.mark.parametrize(
    ("ways_in", "clients", "is_open"),
    [
        ([USERS], USERS, True),
        ([TIED, USERS], USERS, True),
        ([{"addresses": ["10.0.0.0/8"]}], {"groupIDs": ["ops"], "addresses": ["10.1.0.1"]}, True),
        ([{"userIDs": ["van-*"]}], {"userIDs": ["*-7"]}, True),
        ([TIED], USERS, False),
        ([USERS], TIED, False),
        ([USERS], ANYONE, False),
        ([USERS | ANYONE, USERS], {"userIDs": ["ana"]}, False),
        ([TIED, {"userIDs": ["ops-*", "root"]}], {"userIDs": ["van-*"]}, False),
        ([TIED, {"anonymous": True}], USERS, False),
        ([TIED, {"protocols": ["HTTP"]}], {"protocols": ["MQTT"]}, False),
        ([TIED, {"addresses": ["127.0.0.1"]}], {"addresses": ["10.0.0.0/8"]}, False),
    ],
)
def test_client_ids_are_not_left_open_by_omission(ways_in, clients, is_open):
    admitting = [connection_policy(f"way-{number}", each) for number, each in enumerate(ways_in)]
    found = problem(*admitting, messaging_policy("own", "dev/${ClientID}", clients=clients))
    assert 'clientIDs: ["${UserID}-*"]' in found if is_open else not found


@pytest.mark.parametrize(
    ("topic", "clients"),
    [
        ("t/*", {"userIDs": ["ext-*"]}),
        ("t/*", {"anonymous": False}),
        ("t/*", {"groupIDs": ["ext"]}),
        ("t/*", {"commonNames": ["ext"]}),
        ("t/*", {"claims": {"tier": ["ext"]}}),
        ("t/*", {"virtualHosts": ["ext"]}),
        ("t/*", {"clientIDs": ["${CommonName}"]}),
        ("t/${UserID}", ANYONE),
    ],
)
def test_filters_for_clients_who_cannot_be_known_are_invalid_and_deny_in_a_cluster(topic, clients):
    assert not problem(messaging_policy("strict", topic, clients=clients))
    resources = messaging_policy("strict", topic, clients=clients, filters=["hide"]), messaging_policy("lax", "*"), HIDE
    assert "cannot establish" in problem(*resources)

    manifests = Manifests(map(parse_resource, configuration(*resources)))
    judge = Authorizer(Revision(with_denials(gather(manifests, manifests.endpoint(None)))), Client("c"))
    assert [bool(judge.decide(Action.SUBSCRIBE, Space.TOPIC, name).denial) for name in ("t/a", "u")] == [True, False]


def test_each_of_several_issuers_states_a_prefix():
    staff, partner = (Issuer(name).entry(secretName=name) for name in ("staff", "partner"))
    assert not problem(authentication={"jwt": [staff]})
    assert "jwt[0].userPrefix" in problem(authentication={"jwt": [staff, partner | {"userPrefix": "p:"}]})
    assert not problem(authentication={"jwt": [staff | {"userPrefix": ""}, partner | {"userPrefix": "p:"}]})


@pytest.mark.parametrize(
    ("name", "address", "settings", "is_refused"),
    [
        ("guest", "10.0.0.7", {}, True),
        ("shop:guest", "10.0.0.7", {}, True),
        ("", "10.0.0.7", {}, True),
        ("ana", "10.0.0.7", {}, False),
        ("guest", "::1", {}, False),
        ("guest", "10.0.0.7", {"allowRemoteGuest": True}, False),
        ("shop:guest", "10.0.0.7", {"ignoreColonsInUserNames": True}, False),
        ("guest", "10.0.0.7", {"mqtt": {"host": "rabbitmq", "port": 1883}}, False),
        ("guest", "10.0.0.7", {"flavor": "Generic"}, False),
    ],
)
def test_guest_stays_local_before_a_rabbitmq_on_loopback(name, address, settings, is_refused):
    login = Login(Peer("MQTT", "mqtt", parse_address(address)), typed_name=name)
    objection = login.objection(revision(broker={"flavor": "RabbitMQ", "mqtt": {"port": 11883}} | settings))
    assert objection == (REMOTE_GUEST if is_refused else "")
