"""Subscriptions that outlive their connection."""

import json
import time

import pytest

from conformance.rig.brokers import USER
from conformance.rig.terms import DENIED, FILTERED, FORWARDED
from support.manifests import access_filter, connection_policy, messaging_policy

pytestmark = pytest.mark.needs("durable")


def grants(topic, **spec):
    """On some brokers a durable subscription is a shared one, which takes its limits from a subscription policy."""
    names = messaging_policy("names", subscription="*", actions=["Control", "Receive"], **spec)
    return messaging_policy("topics", topic, **spec), names


def test_the_first_connection_policy_that_matches_decides_whether_a_session_may_be_durable(site, name):
    guests = connection_policy("guests", {"clientIDs": ["guest-*"]}, allowDurable=False)
    site.serve(*grants(name), guests, connection_policy())
    assert not site.client("guest", durable=True).may_subscribe(name)
    assert site.client("guest").may_subscribe(name)
    assert site.client("van", durable=True).may_subscribe(name)


def test_forbidding_durable_sessions_ends_those_that_are_connected(site, name):
    site.serve(*grants(f"{name}/*"))
    van, guest = site.client(durable=True).subscribe(f"{name}/van"), site.client().subscribe(f"{name}/guest")
    site.serve(*grants(f"{name}/*"), connection_policy(allowDurable=False))
    van.connection.wait_until_ended()
    assert guest.offer(f"{name}/guest") == FORWARDED


@pytest.mark.needs("session expiry")
def test_max_session_expiry_ends_a_session_that_asked_for_longer(site, name):
    site.serve(*grants(name), connection_policy(maxSessionExpiry="1s"))
    van = site.client(durable=True).subscribe(name).leave()
    site.inject(name, "stale")
    time.sleep(3)  # Time must pass, and looking at the session would count as using it.
    assert van.subscribe(name).has_nothing_more(name)


@pytest.mark.needs(without="session expiry")
def test_max_session_expiry_refuses_what_the_broker_would_keep_for_ever(site, name):
    van = site.serve(*grants(name), connection_policy(maxSessionExpiry="1h")).client(durable=True)
    assert not van.may_subscribe(name)
    assert "maxSessionExpiry" in van.connection.reason


@pytest.mark.needs("private durable")
def test_a_backlog_is_judged_by_the_policies_in_force_at_the_return(site, name):
    van = site.serve(*grants(f"{name}/*")).client(durable=True).subscribe(f"{name}/#").leave()
    site.inject(f"{name}/secret", "queued while it was allowed")
    site.inject(f"{name}/open", "kept")
    site.serve(messaging_policy("topics", f"{name}/*", except_=[f"{name}/secret"]), grants(name)[1])
    assert (van.resume().texts(1), van.has_nothing_more(f"{name}/open")) == (["kept"], True)


@pytest.mark.needs("private durable")
def test_a_withheld_or_filtered_message_is_acknowledged_to_the_broker(site, name):
    strict = messaging_policy("topics", f"{name}/*", except_=[f"{name}/secret"], filters=["short"])
    site.serve(strict, grants(name)[1], access_filter("short", "ContentLength", "5"))
    van = site.client(durable=True).subscribe(f"{name}/#")
    assert (van.offer(f"{name}/secret"), van.offer(f"{name}/open", "too long")) == (DENIED, FILTERED)
    van.leave()
    site.serve(*grants(f"{name}/*"))
    assert van.resume().has_nothing_more(f"{name}/open")


@pytest.mark.needs("private durable")
@pytest.mark.variants
def test_the_rules_of_a_durable_session_survive_a_reconnect_and_a_restart(site, name):
    van = site.serve(*grants(name)).client(durable=True).subscribe(name, "!Contains:drop")
    for interruption in (lambda: None, site.gateway.restart):
        van.leave()
        site.inject(name, "drop", "keep")
        interruption()
        assert (van.resume().texts(1), van.has_nothing_more(name)) == (["keep"], True)


@pytest.mark.needs("wide window")
@pytest.mark.parametrize(("behavior", "kept"), [("RejectNewMessages", "012"), ("DiscardOldMessages", "789")])
def test_max_messages_bounds_the_backlog_that_a_session_returns_to(site, name, behavior, kept):
    site.serve(*grants(name, maxMessages=3, maxMessagesBehavior=behavior))
    van = site.client(durable=True).subscribe(name).leave()
    site.inject(name, *"0123456789")
    assert (van.resume().texts(3), van.has_nothing_more(name)) == (list(kept), True)


@pytest.mark.needs("wide window", "private durable")
@pytest.mark.parametrize("slow", [False, True], ids=["fast", "slow"])
def test_max_messages_bounds_the_backlog_of_a_broad_subscription_too(site, name, slow):
    topic = f"{name}/a"
    site.serve(*grants(topic, maxMessages=2, maxMessagesBehavior="DiscardOldMessages"), broadSubscriptions="Narrow")
    van = site.client(durable=True, slow=slow).subscribe(f"{name}/#").leave()
    site.inject(topic, *"01234567")
    assert (van.resume().texts(2), van.has_nothing_more(topic)) == (["6", "7"], True)


@pytest.mark.needs("mqtt link")
@pytest.mark.variants
def test_an_absent_client_is_reported_with_the_count_since_it_left(site, name):
    settings = {
        "notifications": {"topic": f"absent/{name}", "interval": "1s"},
        "authentication": {"passwords": "Broker"},
    }
    site.serve(*grants(f"{name}/*", disconnectedClientNotification=True), **settings)
    van = site.client(durable=True, **USER).subscribe(f"{name}/#").leave()
    observer, writer = site.observer(f"absent/{name}"), site.client()
    for count in (1, 2):
        assert writer.publish(f"{name}/job") == FORWARDED
        report = json.loads(observer.receive().content)
        (arrived,) = report.pop("MessagesArrived")
        assert report == {"ClientId": van.id, "UserID": "guest"}
        assert (arrived["TopicString"].endswith(f"{name}/#"), arrived["MessageCount"]) == (True, count)
