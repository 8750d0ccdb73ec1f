"""A client ID belongs to the user, or else the common name, that holds it."""

import pytest

from conformance.rig.brokers import USER
from conformance.rig.terms import FORWARDED
from support.manifests import connection_policy, messaging_policy
from support.processes import eventually

OPEN = messaging_policy("open", "*")
BY_BROKER = {"passwords": "Broker"}


@pytest.mark.variants
@pytest.mark.needs("subscribe")
@pytest.mark.needs(without="unowned IDs")
def test_nobody_else_gets_the_id_of_a_connected_client(site, name):
    owner = site.serve(OPEN, authentication=BY_BROKER).client(id=name, **USER).subscribe("t")
    assert not site.client(id=name).logs_in()
    assert not site.client(id=name, common_name="guest").logs_in()
    assert "belongs to someone else" in site.records(client=name, outcome="denied")[0]["reason"]
    assert owner.offer("t") == FORWARDED
    owner.leave()
    eventually(site.client(id=name, common_name="van-8").logs_in, "the ID being free")


@pytest.mark.needs("subscribe")
def test_bad_credentials_get_their_usual_answer_and_hold_nothing(site, name):
    site.serve(OPEN, authentication=BY_BROKER)
    assert not site.client(id=name, user="guest", password="wrong").logs_in()
    owner = site.client(id=name, common_name="van-7").subscribe("t")
    assert not site.client(id=name, user="guest", password="wrong").logs_in()
    assert all("the broker refused the login" in each["reason"] for each in site.records(client=name))
    assert owner.offer("t") == FORWARDED


@pytest.mark.needs("private durable")
def test_a_durable_session_keeps_its_id_and_its_messages(site, name):
    owner = site.serve(OPEN).client(id=name, common_name="van-7", durable=True).subscribe("t").leave()
    site.inject("t", "waiting")
    for other in ({}, {"common_name": "van-8"}, {"common_name": "van-8", "durable": True}):
        assert not site.client(id=name, **other).logs_in()
    assert owner.resume().texts(1) == ["waiting"]


@pytest.mark.needs("private durable")
def test_a_connection_policy_can_allow_a_takeover(site, name):
    site.serve(OPEN, connection_policy("spares", {"commonNames": ["spare"]}, allowTakeover=True), connection_policy())
    owner = site.client(id=name, common_name="van-7", durable=True).subscribe("t").leave()
    assert site.client(id=name, common_name="spare").is_admitted()
    assert not owner.logs_in()


@pytest.mark.needs("subscribe")
def test_the_id_of_an_anonymous_client_is_nobodys(site, name):
    site.serve(OPEN, authentication=BY_BROKER).client(id=name, durable=site.can("private durable")).subscribe(
        "t"
    ).leave()
    assert site.client(id=name, **USER).is_admitted()
