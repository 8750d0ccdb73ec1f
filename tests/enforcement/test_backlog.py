"""The backlog against a plain list that follows the same rules."""

from hypothesis import given
from hypothesis import strategies as st

from sluicegate.enforcement.backlog import Backlog
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.engine.decisions import Buffer
from sluicegate.engine.login import Login, Peer
from support.engine import revision

REVISION = revision()
BUFFERS = {"oldest": Buffer(3, False, "oldest"), "newest": Buffer(2, True, "newest"), "none": None}
ARRIVAL = st.tuples(st.sampled_from(list(BUFFERS)), st.sampled_from([None, 1, 3, 9]))


@given(st.lists(ARRIVAL | st.sampled_from(["tick", "take"]), max_size=60))
def test_each_buffer_keeps_what_its_policy_says_and_the_expired_give_way_first(steps):
    now, waiting, discarded = [0], [], 0
    enforcer = Enforcer(REVISION, lambda: now[0])
    backlog = Backlog(Principal(enforcer, Login(Peer("MQTT"))))

    def is_dead(entry):
        return entry.expires is not None and entry.expires <= now[0]

    for step in steps:
        if step == "tick":
            now[0] += 2
        elif step == "take" and waiting:
            first = waiting.pop(0)
            assert backlog.take(first) is not is_dead(first)
            discarded += is_dead(first)
        elif step != "take":
            name, buffer = step[0], BUFFERS[step[0]]
            entry, peers = backlog.entry(name, 10, step[1]), [each for each in waiting if each.received == name]
            entry.outgoing, losers = name, []
            if buffer and len(peers) == buffer.size:
                dead = sorted(filter(is_dead, peers), key=lambda each: each.expires)
                losers = dead[:1] or [peers[0] if buffer.keeps_newest else entry]
            assert backlog.add(entry, buffer and (name, buffer)) == losers
            waiting = [each for each in (*waiting, entry) if each not in losers]
            discarded += len(losers)
        assert list(backlog.lanes.get(None, ())) == waiting
        assert backlog.unbounded_bytes == sum(each.size for each in waiting if each.received == "none")
    assert enforcer.records.delivered.discarded == discarded
