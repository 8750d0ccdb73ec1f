"""The relay is only a shortcut: with it and without it, a session does the same."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.stomp import encode
from support.stomp_engine import TO_QUEUE
from support.stomp_relay import DESTINATIONS, outcome, slow_path_outcome, warmed_up

SMUGGLED = b"keep\0SEND\ndestination:/queue/secret\n\n"
ODD_HEADERS = [
    *[("destination", name) for name in (*DESTINATIONS, "/queue/secret", "")],
    *[("content-length", size) for size in ("0", "1", "4", "40", "-1", "")],
    *[(name, "x") for name in ("receipt", "transaction", "reply-to", "JMSDestination", "CC", "ack", "", "é")],
    *[("note", value) for value in ("", "a:b", "a\\cb", "a\\tb", "a\\rb", "a\r", "a\0b", "é", "x" * 11_000)],
    ("subscription", "2"),
    ("reply-to", "/remote-temp-queue/r"),
]


@st.composite
def _frame(draw, command, usual):
    headers, body = {name: draw(value) for name, value in usual.items()}, b""
    if command in ("SEND", "MESSAGE"):
        body = draw(st.sampled_from([b"", b"keep", b"drop", SMUGGLED, b"x" * 20_000]))
        headers["content-length"] = len(body) if 0 in body or draw(st.booleans()) else None
    return encode(command, headers, body) + draw(st.sampled_from([b"", b"\n"]))


_NAMES = st.sampled_from("abc")
_TARGETS = st.sampled_from(DESTINATIONS)
_MESSAGE = {"subscription": st.sampled_from("12"), "destination": _TARGETS, "ack": _NAMES, "message-id": _NAMES}
_FROM_CLIENT = _frame("SEND", {"destination": _TARGETS, "receipt": st.none() | _NAMES}) | _frame("ACK", {"id": _NAMES})
_FROM_BROKER = _frame("MESSAGE", _MESSAGE) | _frame("RECEIPT", {"receipt-id": _NAMES})
_STEPS = st.one_of(
    st.tuples(st.just("from_client"), st.lists(_FROM_CLIENT, max_size=4).map(b"".join)),
    st.tuples(st.just("from_broker"), st.lists(_FROM_BROKER, max_size=4).map(b"".join)),
    st.tuples(st.just("client_congested"), st.booleans()),
)


@settings(max_examples=150)
@given(
    st.tuples(
        st.sampled_from(["ActiveMQ", "RabbitMQ"]),
        st.sampled_from(["1.2", "1.2", "1.1", "1.0"]),
        st.sampled_from(["auto", "client", "client-individual"]),
    ),
    st.lists(_STEPS, max_size=6),
)
def test_usual_frames_in_any_order(terms, steps):
    assert outcome(terms, steps) == slow_path_outcome(terms, steps)


@pytest.mark.parametrize("odd", ODD_HEADERS, ids=lambda header: ":".join(header)[:30])
def test_a_frame_with_an_odd_header(odd):
    message = TO_QUEUE | {"subscription": 1, "ack": "c", "message-id": "c"}
    for event, command, usual in (("from_client", "SEND", TO_QUEUE), ("from_broker", "MESSAGE", message)):
        for headers in ([odd, *usual.items()], [*usual.items(), odd]):
            for body in (b"keep", SMUGGLED):
                terms, steps = ("ActiveMQ", "1.2", "auto"), [(event, encode(command, headers, body))]
                assert outcome(terms, steps) == slow_path_outcome(terms, steps), steps


@pytest.mark.parametrize("destination", DESTINATIONS)
def test_a_message_that_a_filter_would_stop(destination):
    named = {"destination": destination, "subscription": 2, "message-id": "c"}
    steps = [("from_client", encode("SEND", named, "drop")), ("from_broker", encode("MESSAGE", named, "drop"))]
    terms = "RabbitMQ", "1.2", "auto"
    assert outcome(terms, steps) == slow_path_outcome(terms, steps)


@pytest.mark.parametrize("mode", ["auto", "client-individual"])
def test_usual_frames_are_not_parsed(mode):
    game = warmed_up("ActiveMQ", "1.2", mode)
    game.client.take(), game.broker.take()
    with mock.patch("sluicegate.protocols.stomp.codec.Frame", side_effect=AssertionError):
        game.says("SEND", TO_QUEUE | {"receipt": "r", "content-length": 3, "content-type": "text/plain"}, b"a\0b")
        game.hears("RECEIPT", {"receipt-id": "r"})
        game.hears("MESSAGE", TO_QUEUE | {"subscription": 1, "ack": "ID\\c1", "message-id": "m", "expires": 0}, "x")
        if mode != "auto":
            game.says("ACK", {"id": "ID\\c1"})
    assert game.client.commands() == ["RECEIPT", "MESSAGE"]
    assert game.broker.commands() == ["SEND", "ACK"]
