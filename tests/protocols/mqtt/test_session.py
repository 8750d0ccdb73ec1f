"""Races and orderings, as transcripts of a session without sockets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.enforcement.backlog import PAUSE_BYTES
from sluicegate.enforcement.subscriptions import MOST_RULES_AND_QUERIES, MOST_SUBSCRIPTIONS
from support.engine import played
from support.manifests import access_filter, messaging_policy
from support.mqtt_packets import V5, V311, Kind, Packet, encode

OK = messaging_policy("ok", "ok*")


def publish(packet_id, topic="ok", payload=b"x", qos=1, **fields):
    return Packet(Kind.PUBLISH, packet_id if qos else 0, topic=topic, payload=payload, qos=qos, **fields)


def summary(transport):
    return [(packet.kind.name, packet.id) for packet in transport.take()]


messages = st.tuples(
    st.sampled_from(["ok", "ok/é", "no"]), st.sampled_from([0, 1, 120, 130, 20_000]), st.integers(0, 2)
)


@given(st.lists(messages, max_size=12), st.sampled_from([V5, V311]), st.booleans(), st.sampled_from([1, 3, 50, 10**6]))
def test_however_the_bytes_are_cut_just_the_granted_messages_pass_unchanged(sent, version, outward, step):
    game = played(OK, version=version).connect()
    packets = [publish(n, topic, bytes([n]) * size, qos) for n, (topic, size, qos) in enumerate(sent, 1)]
    data = b"".join(encode(packet, V5 if outward else version) for packet in packets)
    step *= 1 + len(data) // 2000
    for at in range(0, len(data), step):
        (game.broker_sends if outward else game.client_sends)(data[at : at + step])
    arrived = (game.client if outward else game.broker).take()
    assert arrived == [packet for packet in packets if packet.topic != "no"]


@given(st.lists(st.sampled_from(["ok", "no"]), max_size=30), st.integers(1, 4))
def test_the_broker_gets_every_acknowledgement_in_order_through_a_narrow_window(topics, window):
    game = played(OK).connect(properties={"receive_maximum": window})
    game.broker_sends(*(publish(number, topic) for number, topic in enumerate(topics, 1)))
    received = []
    while batch := game.client.take():
        assert len(batch) <= window
        received += [packet.id for packet in batch]
        game.client_sends(*(Packet(Kind.PUBACK, packet.id) for packet in batch))
    assert received == [number for number, topic in enumerate(topics, 1) if topic == "ok"]
    assert summary(game.broker) == [("PUBACK", number) for number in range(1, len(topics) + 1)]


def test_a_revocation_reaches_what_waits_in_the_gateway():
    game = played(OK).connect(properties={"receive_maximum": 1})
    game.broker_sends(publish(1), publish(2), publish(3, "ok/still"))
    assert summary(game.client) == [("PUBLISH", 1)]
    game.reload(messaging_policy("ok", "ok/still"))
    game.client_sends(Packet(Kind.PUBACK, 1))
    assert summary(game.client) == [("PUBLISH", 3)]
    assert summary(game.broker) == [("PUBACK", 1), ("PUBACK", 2)]


def test_the_broker_is_read_on_while_its_release_is_what_the_window_waits_for():
    game = played(OK).connect(properties={"receive_maximum": 1})
    game.broker_sends(publish(1, qos=2), publish(2, payload=bytes(PAUSE_BYTES), qos=2))
    assert game.broker.paused
    game.client_sends(Packet(Kind.PUBREC, 1))
    assert not game.broker.paused
    game.broker_sends(Packet(Kind.PUBREL, 1))
    game.client_sends(Packet(Kind.PUBCOMP, 1))
    assert summary(game.client) == [("PUBLISH", 1), ("PUBREL", 1), ("PUBLISH", 2)]


def test_the_release_of_a_refused_duplicate_frees_its_identifier_at_the_broker():
    game = played(OK, version=V311).connect()
    game.client_sends(publish(1, "no", qos=2), Packet(Kind.PUBREL, 1))
    assert summary(game.broker) == []
    first = encode(publish(2, "no", qos=2), V311)
    game.client_sends(bytes([first[0] | 0x08]) + first[1:], Packet(Kind.PUBREL, 2))
    assert summary(game.broker) == [("PUBREL", 2)]


def test_what_a_vanished_client_sent_still_reaches_a_broker_with_a_narrow_window():
    game = played(OK, version=V311).connect({"receive_maximum": 1})
    game.client_sends(publish(1), publish(2), Packet(Kind.DISCONNECT))
    game.session.client_closed()
    assert (summary(game.broker), game.broker.closed) == ([("PUBLISH", 1)], False)
    game.broker_sends(Packet(Kind.PUBACK, 1))
    assert (summary(game.broker), game.broker.closed) == ([("PUBLISH", 2), ("DISCONNECT", 0)], True)


def test_a_client_that_reads_no_answers_is_not_read_either():
    game = played(OK).connect()
    game.session.client_congested(True)
    game.client_sends(*(publish(number, "no") for number in range(1, 15_000)))
    game.host.advance(1)
    assert game.client.paused
    game.session.client_congested(False)
    assert not game.client.paused


def test_a_delivery_is_acknowledged_only_once_its_dead_letter_is_accepted():
    dead = access_filter("f", "Contains", "keep", onReject="DeadLetter")
    game = played(messaging_policy("p", "ok", filters=["f"]), dead, deadLetter={"topic": "dead"}).connect()
    game.broker_sends(publish(1), publish(2))
    (_, first_done), (_, second_done) = game.host.letters
    second_done("")
    assert summary(game.broker) == []
    first_done("")
    assert summary(game.broker) == [("PUBACK", 1), ("PUBACK", 2)]


@pytest.mark.parametrize(
    ("prefix", "most"), [("", MOST_SUBSCRIPTIONS), ("$filter/ContentLength:1/", MOST_RULES_AND_QUERIES)]
)
def test_a_subscription_past_a_bound_is_refused_alone(prefix, most):
    game = played(OK).connect()
    for start in range(0, most + 1, 100):
        names = [(f"{prefix}ok/{number}", 0) for number in range(start, min(start + 100, most + 1))]
        game.client_sends(Packet(Kind.SUBSCRIBE, 1, filters=names))
        for request in game.broker.take():
            game.broker_sends(Packet(Kind.SUBACK, request.id, codes=[0] * len(request.filters)))
    answers = game.client.take()
    assert [code for answer in answers for code in answer.codes] == [0] * most + [0x97]
    assert str(most) in answers[-1].properties["reason_string"]
