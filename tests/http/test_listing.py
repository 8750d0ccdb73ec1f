from sluicegate.enforcement.records import Counters
from sluicegate.filters.message import Message
from sluicegate.protocols.http.listing import Allowance, Listing
from sluicegate.resources.vocabulary import Space


def test_lists_share_an_allowance_that_small_ones_do_not_need():
    allowance, counters = Allowance(), Counters()
    allowance.bytes_left = 2**20

    def is_cut(listing, count, size):
        for _ in range(count):
            listing.put(Message("t", b"x" * size))
        return listing.truncated

    def listing():
        return Listing(Space.TOPIC, 100, counters, allowance)

    with listing() as first, listing() as second, listing() as small:
        assert [is_cut(first, 10, 100_000), is_cut(second, 10, 100_000), is_cut(small, 10, 100)] == [False, True, False]
    assert (allowance.bytes_left, counters.discarded) == (2**20, 30)
