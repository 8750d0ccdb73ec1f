import pytest

from sluicegate_operator.cluster.mirror import Mirror
from sluicegate_operator.kinds import MESSAGING_POLICY as KIND


def at(name, version):
    return {"metadata": {"namespace": "home", "name": name, "resourceVersion": str(version)}}


def versions(mirror):
    return {name: int(obj["metadata"]["resourceVersion"]) for name, obj in mirror.objects(KIND, "home").items()}


@pytest.fixture
def mirror():
    mirror = Mirror(lambda namespace: None)
    mirror.finish_list(KIND, [at("a", 1), at("b", 2)], "5")
    return mirror


def test_a_list_drops_what_was_deleted_unseen_and_a_late_event_does_not_bring_it_back(mirror):
    mirror.begin_list(KIND)
    mirror.finish_list(KIND, [at("a", 1)], "9")
    mirror.observe(KIND, at("b", 7))
    assert versions(mirror) == {"a": 1}


def test_events_that_overtake_a_list_win(mirror):
    mirror.begin_list(KIND)
    mirror.observe(KIND, at("a", 10), deleted=True)
    mirror.observe(KIND, at("b", 11))
    mirror.observe(KIND, at("c", 12))
    mirror.finish_list(KIND, [at("a", 1), at("b", 2)], "9")
    assert versions(mirror) == {"b": 11, "c": 12}


def test_the_late_answer_to_a_write_does_not_undo_a_deletion(mirror):
    mirror.observe(KIND, at("a", 8), deleted=True)
    mirror.observe(KIND, at("a", 7))
    assert versions(mirror) == {"b": 2}
    mirror.begin_list(KIND)
    mirror.observe(KIND, at("a", 7))
    assert versions(mirror) == {"b": 2}


def test_a_restored_etcd_is_followed(mirror):
    mirror.observe(KIND, at("a", 100))
    mirror.begin_list(KIND)
    mirror.finish_list(KIND, [at("a", 1)], "3")
    mirror.observe(KIND, at("c", 4))
    assert versions(mirror) == {"a": 1, "c": 4}


def test_only_changes_are_announced():
    announced = []
    mirror = Mirror(announced.append)
    for items in ([at("a", 1)], [at("a", 1)], []):
        mirror.finish_list(KIND, items, "5")
    assert announced == ["home", "home"]
    assert not mirror.namespaces()
