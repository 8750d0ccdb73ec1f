"""The memory budget, with holders and a clock that the test plays."""

import pytest

from sluicegate.enforcement.memory import STALL_SECONDS, Holding
from sluicegate.resources.endpoint import Limits
from sluicegate.server.memory import budget_size
from support.engine import FakeHost, revision

MIB = 2**20
BEGUN = Holding(MIB // 8, 4 * MIB)


class Stream:
    def __init__(self, budget, holding, from_broker=False, client=None):
        self.budget, self.from_broker, self.client, self.evicted = budget, from_broker, client, False
        self.hold(holding)

    def hold(self, holding):
        self.holding = holding
        self.revise()

    def revise(self):
        self.is_read = self.budget.update(self, self, self.from_broker, self.holding, self.client)

    def evict(self):
        self.evicted = True
        self.budget.release(self)


@pytest.fixture
def host():
    return FakeHost(revision(limits={"maxMemory": "20Mi"}))


def test_large_packets_are_read_in_turn_while_small_ones_go_on(host):
    streams = [Stream(host.enforcer.memory, holding) for holding in (BEGUN, BEGUN, BEGUN, BEGUN, Holding(2000, 3000))]
    assert [each.is_read for each in streams] == [True, True, False, False, True]
    streams[0].hold(Holding())
    host.advance(0.1)
    assert [each.is_read for each in streams[2:4]] == [True, False]


def test_only_a_holder_without_progress_is_closed_and_only_while_others_wait(host):
    stalled, slow = Stream(host.enforcer.memory, BEGUN), Stream(host.enforcer.memory, BEGUN)
    host.advance(10 * STALL_SECONDS)
    waiting = Stream(host.enforcer.memory, BEGUN)
    for second in range(1, 13):
        assert stalled.evicted == (second > STALL_SECONDS)
        slow.hold(BEGUN._replace(received=BEGUN.received + second * 2**14))
        host.advance(1)
    assert (slow.evicted, waiting.evicted, waiting.is_read) == (False, False, True)


def test_the_one_who_holds_most_is_not_read_and_leaves_room_for_others(host):
    hoarder = Stream(host.enforcer.memory, Holding(queued=7 * MIB), from_broker=True)
    assert (hoarder.is_read, Stream(host.enforcer.memory, Holding(MIB // 8, MIB)).is_read) == (False, True)
    hoarder.hold(Holding(queued=MIB))
    assert hoarder.is_read


def test_too_many_beginnings_of_packets_stop_all_reading_until_they_are_finished(host):
    budget, woken = host.enforcer.memory, []
    budget.wake_all = woken.append
    streams = [Stream(budget, BEGUN) for _ in range(51)]
    assert (len(woken), Stream(budget, Holding()).is_read, Stream(budget, Holding(), True).is_read) == (1, False, True)
    for stream in streams[:40]:
        stream.hold(Holding())
    host.advance(0.1)
    assert (len(woken), Stream(budget, Holding()).is_read) == (2, True)


def test_one_clients_many_connections_are_stopped_before_anyone_elses(host):
    budget = host.enforcer.memory
    streams = [Stream(budget, BEGUN, client="greedy") for _ in range(60)]
    assert [Stream(budget, Holding(), client=name).is_read for name in ("greedy", "other")] == [False, True]
    for stream in streams[:55]:
        stream.hold(Holding())
    host.advance(0.1)
    assert Stream(budget, Holding(), client="greedy").is_read


def test_the_default_leaves_room_for_the_process_and_its_clients():
    limits = revision().spec.limits
    assert budget_size(limits, 1024 * MIB, clients=10 * 1024) == (1024 - 150 - 100) * MIB
    assert budget_size(limits, 100 * MIB, clients=0) == 16 * MIB


def test_workers_share_one_budget():
    assert budget_size(Limits(), 1024 * MIB, clients=0, workers=2) == (1024 - 3 * 150) * MIB // 2
    assert budget_size(Limits.model_validate({"maxMemory": "400Mi"}), 1024 * MIB, clients=0, workers=4) == 100 * MIB
