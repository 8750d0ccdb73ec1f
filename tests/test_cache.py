from sluicegate.cache import Cache


def test_the_oldest_entries_give_way_by_weight_and_a_rewritten_one_is_new():
    cache = Cache(10, lambda _key, value: value)
    for key, weight in [("a", 4), ("b", 4), ("a", 3), ("c", 5), ("huge", 11)]:
        assert cache.put(key, weight) == weight
    assert cache == {"a": 3, "c": 5}
    cache.clear()
    cache.put("d", 10)
    assert cache == {"d": 10}
