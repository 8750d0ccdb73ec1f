"""The order in which waiting work is served."""

from functools import partial

from sluicegate.enforcement.turns import Turns


def test_a_client_gains_nothing_by_its_number_of_connections():
    rounds, served = [], []
    turns = Turns(lambda _seconds, call: rounds.append(call))
    turns.charge(1)
    assert turns.is_spent
    for client, is_costly in [*[("many", True)] * 3, ("one", True), ("many", False)]:
        turns.wait(client, is_costly, partial(served.append, (client, is_costly)))
    while rounds:
        rounds.pop()()
    assert (served[:3], len(served), turns.is_spent) == ([("many", False), ("many", True), ("one", True)], 5, False)
