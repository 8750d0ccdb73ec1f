"""Policies that attach from other namespaces."""

import base64
import json
import random

import pytest

from support.kube import ENDPOINT
from support.kube_operator import CONFIG_MAP, HOME, NAME, GatewayPod, unchecked
from support.manifests import access_filter, configuration, messaging_policy
from support.processes import eventually

pytestmark = pytest.mark.usefixtures("operator")

BY_LABEL = {"name": "teams", "namespaceSelector": {"matchLabels": {"tier": "team"}}, "topics": ["${Namespace}/*"]}
ANY = {"name": "teams", "namespaces": ["*"], "topics": ["${Namespace}/*"]}


def asking(space, name, topic, **spec):
    return messaging_policy(name, topic, endpoints=[{"name": "test", "namespace": space.name}], **spec)


def test_a_team_serves_itself_until_its_label_goes(plane, operator, space, gateway):
    shop = plane.namespace()
    topic = f"{shop.name}/a"
    shop.apply(asking(space, "p", topic, filters=["small"]), access_filter("small", "ContentLength", "3"))
    shop.wait_for("msgpol/p", "Attached", "NoSuchEndpoint")

    broker = {"mqtt": {"host": "0.0.0.0", "port": gateway.broker_port}}
    space.apply(*configuration(port=gateway.port, broker=broker, delegations=[BY_LABEL]))
    pod = GatewayPod(space, gateway)
    assert "tier=team" in shop.wait_for("msgpol/p", "Attached", "NotDelegated")["message"]

    def settles(what, *condition):
        shop.wait_for(what, *condition)
        pod.mount()
        space.wait_for(ENDPOINT, "Ready")

    plane.kubectl("label", "namespace", shop.name, "tier=team")
    settles("msgpol/p", "Ready", "Pending")
    shop.wait_for("msgpol/p", "Ready")
    shop.wait_for("afilter/small", "Ready")
    client = gateway.client("c")
    assert [client.publish(topic, text) for text in ("ok", "long")] == [0, 0x99]

    # A new leader goes on from the ConfigMap, and revokes nothing meanwhile.
    shop.apply(asking(space, "z", f"{shop.name}/*"))
    assert "OutsideDelegation" in shop.apply(asking(space, "p", "*", filters=["small"])).stderr
    settles("msgpol/p", "Attached", "OutsideDelegation")
    message = shop.condition("msgpol/p", "Attached")["message"]
    assert f"{shop.name}/*" in message and "denies" in message
    written = space.get(CONFIG_MAP)
    operator.stop()
    operator.start()
    shop.apply(asking(space, "late", "elsewhere"))
    shop.wait_for("msgpol/late", "Attached", "OutsideDelegation")
    assert space.get(CONFIG_MAP) == written
    assert [client.publish(each, "ok") for each in (topic, f"{shop.name}/b")] == [0x87, 0]

    plane.kubectl("label", "namespace", shop.name, "tier-")
    settles("msgpol/z", "Attached", "NotDelegated")
    eventually(lambda: client.publish(f"{shop.name}/b") == 0x87, "the revocation")

    shop.apply(messaging_policy("z", "a"))
    shop.wait_for("msgpol/z", "Ready", "Unused")
    assert "Attached" not in json.dumps(shop.get("msgpol/z")["status"])


def test_excess_and_invalid_policies_give_way_alone(plane, space):
    shop = plane.namespace()
    space.apply(*configuration(delegations=[ANY | {"maxPolicies": 1}]))
    shop.apply(asking(space, "b", f"{shop.name}/b"), unchecked(asking(space, "bad", "a+")))
    shop.wait_for("msgpol/b", "Attached")
    shop.wait_for("msgpol/bad", "Attached", "Invalid")
    assert "OverQuota" in shop.apply(asking(space, "a", f"{shop.name}/a")).stderr
    shop.wait_for("msgpol/a", "Attached", "OverQuota")
    space.wait_for(ENDPOINT, "ResolvedRefs")
    shop.kubectl("delete", "msgpol/b")
    shop.wait_for("msgpol/a", "Attached")


def test_the_largest_teams_give_way_when_the_config_map_is_full(plane, space):
    chance, small = random.Random(1), plane.namespace()
    space.apply(*configuration(delegations=[ANY]))
    large = [plane.namespace() for _ in range(4)]
    for each in large:
        noise = [base64.b32encode(chance.randbytes(600)).decode() for _ in range(480)]
        each.apply(asking(space, "p", f"{each.name}/*", except_=noise), flags=["--server-side"])
    large[-1].wait_for("msgpol/p", "Attached", "OverQuota")
    small.apply(asking(space, "p", f"{small.name}/*"))
    small.wait_for("msgpol/p", "Attached")
    space.wait_for(ENDPOINT, "Programmed")


def test_the_teams_role_writes_policies_and_filters_and_nothing_else(space):
    space.kubectl("create", "rolebinding", "team", f"--clusterrole={NAME}-{HOME}-team", "--user=ada")

    def may(*what):
        return space.kubectl("auth", "can-i", *what, "--as=ada", check=False).returncode == 0

    eventually(lambda: may("create", "messagingpolicies") and may("update", "accessfilters"), "the binding")
    assert not may("create", "messagingendpoints") and not may("create", "connectionpolicies")
    assert not may("patch", "messagingpolicies", "--subresource=status")
