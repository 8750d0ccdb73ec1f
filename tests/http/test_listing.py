from sluicegate.enforcement.enforcer import Principal
from sluicegate.engine.login import Login, Peer
from sluicegate.filters.message import Message
from sluicegate.protocols.http.listing import Allowance, Listing
from sluicegate.resources.vocabulary import Space
from support.engine import FakeHost, revision


def test_lists_share_the_memory_budget_which_small_ones_do_not_need():
    host = FakeHost(revision(limits={"maxMemory": "4Mi", "maxMessageSize": "1Mi"}))
    allowance, principal = Allowance(host.enforcer), Principal(host.enforcer, Login(Peer("HTTP")))

    def is_cut(listing, count, size):
        for _ in range(count):
            listing.put(Message("t", b"x" * size), None)
        return listing.truncated

    def listing():
        return Listing(Space.TOPIC, 100, principal, allowance)

    with listing() as first, listing() as second, listing() as small:
        assert [is_cut(first, 10, 100_000), is_cut(second, 10, 100_000), is_cut(small, 10, 100)] == [False, True, False]
    assert (allowance.memory.held, host.enforcer.records.delivered.discarded) == (0, 30)
