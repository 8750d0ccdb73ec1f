import pytest

from sluicegate_operator import kinds
from sluicegate_operator.plan.validation import validate_object
from sluicegate_operator.plan.warnings import LARGEST_CONTEXT, warnings_about
from support.manifests import configuration, messaging_policy

FIRST, SHADOWED = (
    messaging_policy("first", "a/*", "Subscribe"),
    messaging_policy("second", "a/*/${ClientID}", "Subscribe"),
)


def warnings(obj, objects):
    stored = {
        kind: {each["metadata"]["name"]: kinds.packed(each) for each in objects if each["kind"] == kind.name}
        for kind in kinds.CUSTOM
    }
    return "\n".join(warnings_about(validate_object(obj).form.resource, stored))


def test_a_policy_is_checked_among_those_of_its_endpoint_and_invalid_ones_are_passed_over():
    assert "shadowed" in warnings(SHADOWED, configuration(FIRST, messaging_policy("bad", "${nope}"), SHADOWED))


def test_in_a_large_endpoint_only_the_warnings_that_need_no_context_remain():
    many = [messaging_policy(f"p{number}", f"t{number}") for number in range(LARGEST_CONTEXT)]
    found = warnings(SHADOWED, configuration(FIRST, SHADOWED, *many))
    assert "shadowed" not in found
    assert "broad-wildcard" in found


@pytest.mark.parametrize("others", [0, LARGEST_CONTEXT])
def test_a_policy_that_its_endpoint_cannot_enforce_is_warned_of_however_large_the_endpoint(others):
    many = [messaging_policy(f"p{number}", f"t{number}") for number in range(others)]
    expiring = messaging_policy("expiring", "t", maxMessagesTimeToLive="1m")
    objects = configuration(expiring, *many, broker={"flavor": "Generic", "mqtt": {"port": 1, "version": "3.1.1"}})
    assert "lets nothing through: MessagingPolicy/expiring: spec.maxMessagesTimeToLive" in warnings(expiring, objects)


def test_an_endpoint_is_warned_of_an_absent_policy_only_if_others_follow_it():
    objects = configuration(FIRST, messagingPolicies=["early", "first", "late"])
    found = warnings(objects[0], objects)
    assert "'early' does not exist" in found
    assert "'late'" not in found
