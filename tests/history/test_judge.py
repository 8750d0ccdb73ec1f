import pytest

from history.judge import Due, growth, judge

DUES = [Due.MUST, Due.NEVER, Due.MAY, Due.MUST, Due.MUST]


@pytest.mark.parametrize(
    ("arrivals", "violations"),
    [
        ([0, 3, 4], {}),
        ([0, 2, 3, 4], {}),
        ([2, 0, 3, 4], {}),
        ([0, 4], {"lost": [3]}),
        ([], {"lost": [0, 3, 4]}),
        ([0, 1, 3, 4], {"forbidden": [1]}),
        ([0, 3, 4, 3], {"repeated": [3]}),
        ([0, 2, 2, 3, 4], {"repeated": [2]}),
        ([4, 0, 3], {"disordered": [0, 3]}),
        ([0, 3, 4, 5, -1], {"invented": [5, -1]}),
        ([3, 1, 0, 0], {"forbidden": [1], "disordered": [0], "repeated": [0], "lost": [4]}),
    ],
)
def test_exactly_once_and_in_order(arrivals, violations):
    assert judge(DUES, arrivals, once=True, ordered=True) == violations


def test_at_least_once_may_go_back_but_not_skip_ahead():
    assert judge(DUES, [0, 3, 0, 3, 4], once=False, ordered=True) == {}
    assert judge(DUES, [0, 4, 0, 3, 4], once=False, ordered=True) == {"disordered": [3]}


def test_a_queue_may_repeat_and_reorder_but_not_lose_or_leak():
    assert judge(DUES, [4, 3, 0, 4], once=False, ordered=False) == {}
    assert judge(DUES, [4, 1, 0], once=False, ordered=False) == {"forbidden": [1], "lost": [3]}


def test_growth_overlooks_warming_up_and_a_spike_but_not_a_leak():
    assert growth([10, 30, 45, *[50] * 7, 90, 50]) == 0
    assert growth(range(100)) == 50


def test_too_few_samples_are_not_flat():
    with pytest.raises(ValueError, match="too few"):
        growth([50] * 11)
