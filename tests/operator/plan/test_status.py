import dataclasses

import pytest

from sluicegate_operator.kinds import packed
from sluicegate_operator.plan.conditions import (
    ConditionType,
    Problem,
    Reason,
    Status,
    merge,
    stored_status,
    transitions,
)
from sluicegate_operator.plan.namespace import NamespacePlan
from sluicegate_operator.plan.pods import GatewayPod
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.plan.status import Report, Rollout, statuses
from sluicegate_operator.plan.validation import key_of
from support.manifests import configuration, endpoint, messaging_policy, resource

MQTT_3 = {"flavor": "Generic", "mqtt": {"port": 1, "version": "3.1.1"}}
READY = ConditionType.READY
POD = GatewayPod("a", "1", "test", True, False, "127.0.0.1", 9464, 1883, True, frozenset(), None)


class Scene:
    def __init__(self, *objects):
        self.plan, self.resources = NamespacePlan(Quota(1)), {}
        self.first = self.apply(*objects)

    def apply(self, *objects):
        for obj in objects:
            generation = self.resources.get(key_of(obj), {"metadata": {"generation": 0}})["metadata"]["generation"] + 1
            self.resources[key_of(obj)] = packed(obj) | {
                "metadata": obj["metadata"] | {"uid": "1", "generation": generation}
            }
        list(self.plan.validate(self.resources))
        self.compilations = self.plan.update(self.resources, {}, [])
        return Report(self.compilations["test"].configuration.revision)

    def readiness(self, pods=(), **reports):
        """Why each resource is not Ready, given for each endpoint what its gateways report."""
        rollouts = []
        for name, compilation in self.compilations.items():
            heard = {f"pod-{number}": report for number, report in enumerate(reports.get(name, ()))}
            revisions = self.plan.histories[name].revisions
            rollouts.append(Rollout(f"MessagingEndpoint/{name}", compilation, None, pods, heard, revisions))
        found = statuses(dict.fromkeys(self.resources, 1), self.plan.validations, rollouts)
        problems = {key.partition("/")[2]: status.problems[READY] for key, status in found.items()}
        return {name: problem.reason for name, problem in problems.items() if problem}


@pytest.fixture
def scene():
    return Scene(*configuration(messaging_policy("p", "a"), messaging_policy("q", "b")))


def test_an_edit_is_ready_when_the_last_gateway_runs_it_and_disturbs_no_other_policy(scene):
    second = scene.apply(messaging_policy("p", "edited"))
    assert scene.readiness(test=[second, scene.first]) == {"test": Reason.PENDING, "p": Reason.PENDING}
    assert scene.readiness(test=[second, second]) == {}


def test_a_shared_policy_waits_for_every_endpoint(scene):
    scene.apply(endpoint(name="other", messagingPolicies=["p"]))
    assert scene.readiness(test=[scene.first]) == {"other": Reason.NO_GATEWAYS, "p": Reason.NO_GATEWAYS}


def test_a_revision_that_the_operator_never_made_is_not_believed(scene):
    assert scene.readiness(test=[Report("unknown")]).keys() == {"test", "anyone", "p", "q"}


def test_a_listener_that_cannot_open_concerns_only_the_endpoint(scene):
    assert scene.readiness(test=[Report(scene.first.revision, "port in use")]) == {"test": Reason.RELOAD_FAILED}


def test_an_invalid_edit_is_not_ready_though_its_last_good_form_runs(scene):
    assert scene.apply(messaging_policy("p", "${nope}")) == scene.first
    assert scene.readiness(test=[scene.first]) == {"p": Reason.INVALID}


def test_policies_still_become_ready_in_a_pod_that_needs_a_restart(scene):
    compilation = scene.compilations["test"]
    state = compilation.configuration.spec.state.model_copy(update={"redis_secret_name": "redis"})
    spec = compilation.configuration.spec.model_copy(update={"state": state})
    changed = dataclasses.replace(compilation.configuration, spec=spec)
    scene.compilations["test"] = dataclasses.replace(compilation, configuration=changed)
    assert scene.readiness([POD], test=[scene.first]) == {"test": Reason.RESTART_REQUIRED}


def test_a_policy_that_is_invalid_beside_one_endpoint_is_compiled_in_for_both(scene):
    older = endpoint(name="older", messagingPolicies=["p"], broker=MQTT_3)
    scene.apply(older, messaging_policy("p", "a", maxMessagesTimeToLive="1m"))
    assert {name: list(found.denying) for name, found in scene.compilations.items()} == {
        "test": [],
        "older": ["MessagingPolicy/p"],
    }
    assert scene.readiness()["p"] is Reason.CONFLICTED


def test_what_is_stored_past_the_limit_of_a_namespace_gives_way_to_small_edits(scene):
    large = [messaging_policy(f"large-{n}", "t", except_=["x" * 1000] * 500) for n in range(3)]
    report = scene.apply(*large, messaging_policy("p", "edited"))
    assert scene.readiness(test=[report]) == {
        "large-0": Reason.UNUSED,
        "large-1": Reason.UNUSED,
        "large-2": Reason.TOO_LARGE,
    }


def ready(generation, reason=None, certain=True, **details):
    return Status(generation, {READY: reason and Problem(reason, "why", certain)}, details)


def test_the_transition_time_moves_only_when_the_status_flips():
    first = merge({}, ready(1, Reason.PENDING), "t1")
    second = merge(first, ready(2, Reason.UNREACHABLE), "t2")
    third = merge(second, ready(2), "t3")
    assert [each["conditions"][0]["lastTransitionTime"] for each in (first, second, third)] == ["t1", "t1", "t3"]
    events = [
        [each["reason"] for each in transitions(*pair)] for pair in [({}, first), (first, second), (second, third)]
    ]
    assert events == [[], ["Unreachable"], ["Ready"]]


def test_merging_skips_what_changes_nothing_or_is_outdated_and_keeps_others_conditions():
    theirs = {"type": "Reviewed", "status": "True"}
    written = merge({"conditions": [theirs]}, ready(2), "t1")
    assert theirs in written["conditions"]
    assert merge(written, ready(2, revision=None), "t2") is None
    assert merge(written, ready(1, Reason.INVALID), "t2") is None


def test_a_status_that_was_restored_from_a_backup_is_replaced():
    restored = {"metadata": {"generation": 1}, "status": merge({}, ready(7), "t1")}
    merged = merge(stored_status(restored), ready(1, Reason.INVALID), "t2")
    assert (merged["observedGeneration"], merged["conditions"][0]["status"]) == (1, "False")


def test_a_new_leader_keeps_ready_only_while_nothing_has_changed():
    written = merge({}, ready(1, revision="a"), "t1")
    assert merge(written, ready(1, Reason.PENDING, certain=False, revision="a"), "t2") is None
    for generation, revision in [(1, "b"), (2, "a")]:
        merged = merge(written, ready(generation, Reason.PENDING, certain=False, revision=revision), "t2")
        assert merged["conditions"][0]["status"] == "Unknown"


def test_a_block_reaches_the_endpoints_that_it_means_and_goes_when_it_is_deleted(scene):
    def block(name, **spec):
        return resource("ClientBlock", name, clients={"clientIDs": ["van"]}, reason="stolen", **spec)

    def held():
        texts = {name: each.configuration.texts for name, each in scene.compilations.items()}
        return {name: [key for key in keys if key.startswith("ClientBlock/")] for name, keys in texts.items()}

    second = scene.apply(endpoint(name="other"), block("all"), block("one", endpoints=["test", "tset"]))
    assert held() == {"test": ["ClientBlock/all", "ClientBlock/one"], "other": ["ClientBlock/all"]}
    other = [Report(scene.compilations["other"].configuration.revision)]
    assert scene.readiness(test=[scene.first], other=other)["all"] is Reason.PENDING
    assert scene.readiness(test=[second], other=other) == {"one": Reason.BACKEND_NOT_FOUND}
    assert scene.apply(block("all", until="soon")) == second  # an invalid edit lifts nothing
    del scene.resources["ClientBlock/all"], scene.resources["ClientBlock/one"]
    assert (scene.apply(), held()) == (scene.first, {"test": [], "other": []})
