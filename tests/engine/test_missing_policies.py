"""A missing policy widens nothing. `explain` has no memory of reloads, so the conformance suite cannot hold this."""

import pytest

from sluicegate.analysis.check import Code, check
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.compiler import compile_revision
from sluicegate.identity import Client
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.manifests import Manifests
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.vocabulary import Action, Space
from support import codes
from support.manifests import access_filter, configuration, connection_policy, messaging_policy

OPEN, SMALL = messaging_policy("open", "*"), access_filter("small", "ContentLength", "5")


def manifests(*resources, **lists):
    return Manifests(map(parse_resource, configuration(*resources, **lists)))


def granted(revision):
    judge = Authorizer(revision, Client("c"))
    return [topic for topic in "ab" if not judge.decide(Action.PUBLISH, Space.TOPIC, topic).denial]


@pytest.mark.parametrize(
    ("terms", "left"),
    [
        ({}, ["a", "b"]),
        ({"filters": ["small"]}, ["b"]),
        ({"contentTypes": ["text/plain"]}, ["b"]),
        ({"maxMessages": 1}, ["b"]),
        ({"maxMessagesTimeToLive": "1m"}, ["b"]),
        ({"rateLimit": {"messages": 1}}, ["b"]),
    ],
)
def test_a_deleted_policy_that_restricted_denies_until_it_is_unlisted(terms, left):
    revision = compile_revision(manifests(messaging_policy("p", "a", **terms), OPEN, SMALL))
    for _ in range(2):
        revision = compile_revision(manifests(OPEN, messagingPolicies=["p", "open"]), previous=revision)
        assert granted(revision) == left
    assert granted(compile_revision(manifests(OPEN), previous=revision)) == ["a", "b"]


def test_a_deleted_connection_policy_with_limits_shuts_out_its_clients(gateway):
    guests = connection_policy("guests", {"clientIDs": ["guest"]}, allowDurable=False)
    guest = gateway.start(guests, connection_policy()).client("guest")
    gateway.reload(connection_policy(), connectionPolicies=["guests", "anyone"])
    assert guest.disconnect_code() == gateway.dial().connect("guest").code == codes.NOT_AUTHORIZED
    assert gateway.dial().connect("other").code == codes.SUCCESS


@pytest.mark.parametrize(("field", "name"), [("messagingPolicies", "open"), ("connectionPolicies", "anyone")])
def test_a_name_that_was_never_seen_is_invalid_if_others_follow_it(field, name):
    at_the_end, ahead = (manifests(OPEN, **{field: names}) for names in ([name, "absent"], ["absent", name]))
    for previous in (None, compile_revision(at_the_end)):
        with pytest.raises(InvalidInput, match="'absent' does not exist, so its clients would fall"):
            compile_revision(ahead, previous=previous)
    assert [finding.code for finding in check(ahead)] == [Code.INVALID]
