"""Deliveries that could cost a subscriber a message, its connection, or the gateway its memory."""

import gc
from dataclasses import replace
from itertools import permutations

import pytest

from sluicegate.enforcement.backlog import PAUSE_BYTES
from sluicegate.enforcement.delivery import Match
from sluicegate.enforcement.publishing import ROUTE_BYTES, ROUTE_CACHE_BYTES
from sluicegate.engine.decisions import Decision
from sluicegate.protocols.mqtt.properties import MOST_USER_PROPERTIES
from support.engine import played
from support.manifests import messaging_policy
from support.mqtt_packets import V311, Kind, Packet
from support.rules import as_prefix

OK = messaging_policy("ok", "ok*")
MOST_CACHED_TOPICS = ROUTE_CACHE_BYTES // ROUTE_BYTES


def publish(packet_id, topic="ok/a", payload=b"x", **properties):
    return Packet(Kind.PUBLISH, packet_id, 0, properties, topic, payload, qos=int(packet_id > 0))


def subscribe(game, *filters):
    """Returns the subscription identifiers that the broker was given."""
    game.client_sends(Packet(Kind.SUBSCRIBE, 1, filters=[(name, 1) for name in filters]))
    asked = game.broker.take()
    game.broker_sends(*(Packet(Kind.SUBACK, request.id, codes=[1] * len(request.filters)) for request in asked))
    game.client.take()
    return [request.properties.get("subscription_ids") for request in asked]


def alive(kind):
    gc.collect()
    return sum(type(found) is kind for found in gc.get_objects())


def overlapping_at_each_qos():
    """An MQTT 3 client with a filter at each QoS, and a way to write the broker's copy for each."""
    game = played(OK, version=V311).connect()
    game.client_sends(Packet(Kind.SUBSCRIBE, 1, filters=[("ok/#", 0), ("ok/+", 1), ("ok/a", 2)]))
    asked = game.broker.take()
    game.broker_sends(*(Packet(Kind.SUBACK, request.id, codes=[request.filters[0][1]]) for request in asked))
    game.client.take()

    def copy(subscribed, published=2, payload=b"x"):
        qos = min(subscribed, published)
        return replace(publish(qos and subscribed, payload=payload, **asked[subscribed].properties), qos=qos)

    return game, copy


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("published", range(3))
def test_an_old_client_gets_one_copy_at_the_highest_qos_in_whatever_order_they_come(order, published):
    game, copy = overlapping_at_each_qos()
    for subscribed in order:
        game.broker_sends(copy(subscribed, published))
    (delivery,) = game.client.take()
    assert delivery.qos == published
    game.client_sends(*[Packet(Kind.PUBACK if published == 1 else Kind.PUBREC, delivery.id)] * bool(published))
    assert sorted(packet.id for packet in game.broker.take() if packet.id) == ([1, 2] if published else [])


def test_a_copy_is_delivered_when_no_better_one_follows():
    game, copy = overlapping_at_each_qos()
    game.broker_sends(copy(0), copy(0, payload=bytes(PAUSE_BYTES)))
    assert [len(packet.payload) for packet in game.client.take()] == [1]
    while game.broker.take() == [Packet(Kind.PINGREQ)] and not game.broker.paused:
        game.broker_sends(Packet(Kind.PINGRESP))
    assert [len(packet.payload) for packet in game.client.take()] == [PAUSE_BYTES]


def test_a_message_is_not_taken_for_a_copy_of_the_one_before_that_only_its_properties_tell_apart():
    game = played(OK, version=V311).connect()
    tags = subscribe(game, as_prefix("ok/#", "Selector:side = 'left'"), as_prefix("ok/+", "Selector:side = 'right'"))
    copies = [(side, tag) for side in ("right", "left") for tag in tags]
    for number, (side, tag) in enumerate(copies, 1):
        game.broker_sends(publish(number, subscription_ids=tag, user_properties=[("side", side)]))
    assert [packet.id for packet in game.client.take()] == [2, 3]


@pytest.mark.parametrize(("most", "expected"), [(None, [9, 1, 2]), (1, [1, 2, 9])])
def test_retained_messages_follow_the_answer_to_a_subscription_unless_waiting_could_cost_them(most, expected):
    game = played(messaging_policy("ok", "ok*", maxMessages=most), version=V311).connect()
    game.client_sends(Packet(Kind.SUBSCRIBE, 9, filters=[("ok/#", 1), ("ok2", 1)]))
    first, second = (Packet(Kind.SUBACK, request.id, codes=[1]) for request in game.broker.take())
    game.broker_sends(first, *(replace(publish(number), retain=True) for number in (1, 2)))
    game.broker_sends(second)
    assert [packet.id for packet in game.client.take()] == expected


def test_the_most_properties_that_a_publisher_may_send_reach_a_subscriber_with_an_identifier():
    game, most = played(OK, version=V311).connect(), [("a", "b")] * MOST_USER_PROPERTIES
    (tag,) = subscribe(game, "ok/#")
    game.broker_sends(publish(1, user_properties=most, subscription_ids=tag))
    assert [packet.id for packet in game.client.take()] == [1]


@pytest.mark.parametrize(
    "poison",
    [publish(1, "ok/a+b"), publish(1, ""), publish(1, user_properties=[("a", "b")] * (MOST_USER_PROPERTIES + 1))],
    ids=["wildcard in its topic", "no topic", "too many properties"],
)
def test_a_message_that_cannot_be_judged_is_withheld_without_ending_the_connection(poison, version):
    """Retained or unacknowledged, it would end every later connection too. Other protocols can publish such."""
    game = played(OK, version=version).connect()
    game.broker_sends(poison, publish(2))
    assert [packet.id for packet in game.client.take()] == [2]
    assert game.broker.take() == [Packet(Kind.PUBACK, 1)]
    assert game.host.enforcer.records.delivered.failed == 1


def test_an_expired_message_makes_room_in_a_full_buffer():
    game = played(messaging_policy("ok", "ok*", maxMessages=2)).connect(properties={"receive_maximum": 1})
    game.broker_sends(publish(1), publish(2, message_expiry=2), publish(3, message_expiry=60))
    game.host.advance(5)
    game.broker_sends(publish(4), publish(5))
    received = []
    while deliveries := game.client.take():
        received += [packet.id for packet in deliveries]
        game.client_sends(Packet(Kind.PUBACK, received[-1]))
    assert received == [1, 3, 4]


def test_a_client_that_writes_all_before_it_reads_is_not_deadlocked():
    game, large = played(OK, version=V311).connect({"receive_maximum": 1}), bytes(PAUSE_BYTES)
    game.session.client_congested(True)
    game.broker_sends(publish(0, payload=large))
    game.client_sends(publish(1), publish(2, payload=large))
    assert game.client.paused  # until the broker's PUBACK, which is behind more deliveries
    assert not game.broker.paused
    game.broker_sends(publish(0, payload=large), Packet(Kind.PUBACK, 1))
    assert not game.client.paused
    assert game.broker.paused


def test_the_broker_hears_of_a_client_that_is_alive_but_holds_its_window_for_long():
    game = played(OK).connect(keep_alive=4, properties={"receive_maximum": 1})
    game.broker_sends(publish(1), publish(2, payload=bytes(PAUSE_BYTES)))
    assert game.broker.paused
    for _ in range(200):
        game.client_sends(Packet(Kind.PINGREQ))
        game.host.advance(3.9)
    assert len(game.broker.take()) >= 199


def test_overlapping_filters_do_not_multiply_what_is_remembered_of_topics():
    game, before = played(OK).connect(), alive(Match)
    subscribe(game, *("ok/" + "/".join(f"{n:06b}").replace("0", "a").replace("1", "+") + "/#" for n in range(64)))
    for number in range(MOST_CACHED_TOPICS):
        game.broker_sends(publish(0, f"ok/a/a/a/a/a/a/{number}"))
    assert len(game.client.take()) == MOST_CACHED_TOPICS
    assert alive(Match) - before < 10 * MOST_CACHED_TOPICS


def test_auditing_long_topics_for_a_slow_client_leaves_nothing_behind():
    game, before = played(OK, mode="Audit").connect(), alive(Decision)
    for number in range(2 * MOST_CACHED_TOPICS):
        game.session.client_congested(True)
        game.broker_sends(publish(0, "n" * 1000 + str(number)))
        game.session.client_congested(False)
        assert game.client.take()
    assert alive(Decision) - before <= MOST_CACHED_TOPICS + 1
