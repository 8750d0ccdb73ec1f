import pytest

from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.kinds import MESSAGING_POLICY as KIND


def at(name, version):
    return {"metadata": {"namespace": "home", "name": name, "resourceVersion": str(version)}}


def versions(cache):
    return {name: int(obj["metadata"]["resourceVersion"]) for name, obj in cache.objects(KIND, "home").items()}


@pytest.fixture
def cache():
    cache = Cache(lambda namespace: None)
    cache.finish_list(KIND, [at("a", 1), at("b", 2)], "5")
    return cache


def test_a_list_drops_what_was_deleted_unseen_and_a_late_event_does_not_bring_it_back(cache):
    cache.begin_list(KIND)
    cache.finish_list(KIND, [at("a", 1)], "9")
    cache.observe(KIND, at("b", 7))
    assert versions(cache) == {"a": 1}


def test_events_that_overtake_a_list_win(cache):
    cache.begin_list(KIND)
    cache.observe(KIND, at("a", 10), deleted=True)
    cache.observe(KIND, at("b", 11))
    cache.observe(KIND, at("c", 12))
    cache.finish_list(KIND, [at("a", 1), at("b", 2)], "9")
    assert versions(cache) == {"b": 11, "c": 12}


def test_the_late_answer_to_a_write_does_not_undo_a_deletion(cache):
    cache.observe(KIND, at("a", 8), deleted=True)
    cache.observe(KIND, at("a", 7))
    assert versions(cache) == {"b": 2}
    cache.begin_list(KIND)
    cache.observe(KIND, at("a", 7))
    assert versions(cache) == {"b": 2}


def test_a_restored_etcd_is_followed(cache):
    cache.observe(KIND, at("a", 100))
    cache.begin_list(KIND)
    cache.finish_list(KIND, [at("a", 1)], "3")
    cache.observe(KIND, at("c", 4))
    assert versions(cache) == {"a": 1, "c": 4}


def test_only_changes_are_announced():
    announced = []
    cache = Cache(announced.append)
    for items in ([at("a", 1)], [at("a", 1)], []):
        cache.finish_list(KIND, items, "5")
    assert announced == ["home", "home"]
    assert not cache.namespaces()
