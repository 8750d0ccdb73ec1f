"""Under `ack:auto`, one ACK stands for many messages, and never for one that is still in the gateway."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.manifests import access_filter
from support.stomp import encode
from support.stomp_engine import TO_QUEUE, Game
from support.stomp_site import queue_policy

OPEN = [queue_policy("q", "q")]
FILTERED = [queue_policy("q", "q", filters=["keep"]), access_filter("keep", "Contains", "keep", onReject="Drop")]


def messages(first, bodies):
    names = ({"subscription": 1, "message-id": f"m{n}", "ack": n} for n in range(first, first + len(bodies)))
    return b"".join(
        encode("MESSAGE", TO_QUEUE | named, f"{named['ack']} {body}") for named, body in zip(names, bodies, strict=True)
    )


@pytest.mark.parametrize(
    ("flavor", "resources", "headers", "mode"),
    [
        ("ActiveMQ", OPEN, {}, "client"),
        ("RabbitMQ", OPEN, {}, "client"),
        ("ActiveMQ", OPEN, {"ack": "client"}, "client-individual"),
        ("ActiveMQ", FILTERED, {}, "client-individual"),
        ("ActiveMQ", [queue_policy("q", "q", maxMessages=5)], {}, "client-individual"),
    ],
)
def test_only_a_plain_auto_consumer_is_settled_together(flavor, resources, headers, mode):
    game = Game(*resources, flavor=flavor).connect().says("SUBSCRIBE", TO_QUEUE | {"id": 1} | headers)
    assert game.confirm()[0].headers["ack"] == mode


def test_one_read_gets_one_acknowledgement():
    game = Game(*OPEN, flavor="ActiveMQ").connect().subscribe()
    game.session.from_broker(messages(1, ["keep"] * 5))
    assert (len(game.client.take()), game.settled()) == (5, [("ACK", "5")])


@pytest.mark.parametrize("ending", ["time", "disconnect", "closed", "shutdown"])
def test_an_acknowledgement_waits_only_while_the_brokers_window_is_known_to_have_room(ending):
    game = Game(*OPEN, flavor="ActiveMQ").connect().subscribe()
    for first, count, acknowledged in ((1, 1, ["1"]), (2, 8, ["9"]), (10, 3, []), (13, 1, ["13"]), (14, 1, [])):
        game.session.from_broker(messages(first, ["keep"] * count))
        assert [frame.headers["id"] for frame in game.broker.take()] == acknowledged
    {
        "time": game.host.advance,
        "disconnect": lambda: game.session.from_client(encode("DISCONNECT")),
        "closed": game.session.client_closed,
        "shutdown": game.session.shut_down,
    }[ending]()
    assert game.broker.take()[0].headers == {"id": "14"}


def test_on_rabbitmq_a_second_consumer_ends_it_for_good():
    game = Game(*OPEN).connect().subscribe()
    game.deliver(1, ack="T_1@@s@@1")
    assert game.settled() == [("ACK", "T_1@@s@@1")]
    game.says("SUBSCRIBE", TO_QUEUE | {"id": 2, "ack": "client"}).deliver(2, ack="T_1@@s@@3")
    assert game.settled() == [("ACK", "T_2@@s@@3")]
    last = game.says("UNSUBSCRIBE", {"id": 2}).confirm()
    opened = [frame.headers for frame in last if frame.headers.get("destination") == TO_QUEUE["destination"]]
    assert [(each["id"], each["ack"]) for each in opened] == [("1", "client-individual")]


STEPS = st.one_of(
    st.lists(st.sampled_from(["keep", "drop"]), min_size=1, max_size=3), st.sampled_from(["congest", "reload"])
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(STEPS, max_size=12))
def test_no_acknowledgement_passes_a_waiting_message_and_none_is_left_out(steps):
    game = Game(*OPEN, flavor="ActiveMQ").connect().subscribe()
    bodies, got, acknowledged, is_congested, is_filtered = [], [], 0, False, False
    for step in [*steps, "drain"]:
        if step == "reload":
            is_filtered = True
            game.reload(*FILTERED)
        elif isinstance(step, str):
            is_congested = step == "congest" and not is_congested
            game.session.client_congested(is_congested)
        else:
            game.session.from_broker(messages(len(bodies) + 1, step))
            bodies += step
        game.host.advance()
        got += [int(frame.text.split()[0]) for frame in game.client.take()]
        acknowledged = max([acknowledged, *(int(name) for _, name in game.settled())])
        assert all(n in got or (is_filtered and bodies[n - 1] == "drop") for n in range(1, acknowledged + 1))
    assert acknowledged == len(bodies) and got == sorted(set(got))
