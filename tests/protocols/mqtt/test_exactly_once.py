"""QoS 2 where packets can overtake each other inside the gateway, or an earlier connection left something behind."""

from support.engine import played
from support.manifests import messaging_policy
from support.mqtt_packets import V311, Kind, Packet

OK = messaging_policy("ok", "ok*")


def publish(packet_id, topic="ok", dup=False):
    return Packet(Kind.PUBLISH, packet_id, topic=topic, payload=b"x", qos=2, dup=dup)


def test_a_retry_that_waits_for_the_brokers_window_is_not_published_again():
    game = played(OK, version=V311).connect({"receive_maximum": 1})
    game.client_sends(publish(1), publish(2), publish(1, dup=True), publish(2, dup=True))
    for packet_id in (1, 2):
        assert game.broker.take() == [publish(packet_id)]
        game.broker_sends(Packet(Kind.PUBREC, packet_id))
        game.client_sends(Packet(Kind.PUBREL, packet_id))
        assert game.broker.take() == [Packet(Kind.PUBREL, packet_id)]
        game.broker_sends(Packet(Kind.PUBCOMP, packet_id))
    assert game.broker.take() == []


def test_a_retry_that_waits_for_the_clients_window_is_not_delivered_again():
    game = played(OK).connect(properties={"receive_maximum": 1})
    game.broker_sends(publish(1), publish(2), publish(1, dup=True), publish(2, dup=True))
    for packet_id in (1, 2):
        assert game.client.take() == [publish(packet_id)]
        game.client_sends(Packet(Kind.PUBREC, packet_id))
        game.broker_sends(Packet(Kind.PUBREL, packet_id))
        assert game.client.take() == [Packet(Kind.PUBREL, packet_id)]
        game.client_sends(Packet(Kind.PUBCOMP, packet_id))
    assert game.client.take() == []
    game.broker_sends(publish(2, dup=True))
    assert game.client.take() == [publish(2, dup=True)]  # the identifier is free again


def test_a_release_does_not_overtake_its_message(version):
    game = played(OK, version=version).connect()
    game.client_sends(Packet(Kind.SUBSCRIBE, 9, filters=[("ok", 0)]), publish(1), Packet(Kind.PUBREL, 1))
    game.broker_sends(Packet(Kind.SUBACK, 9, codes=[0]))
    assert [packet.kind for packet in game.broker.take()] == [Kind.SUBSCRIBE, Kind.PUBLISH, Kind.PUBREL]


def test_refusing_a_resent_message_frees_its_identifier_at_the_broker():
    """Or the broker would take the next message with that identifier for the old one, and acknowledge it unread."""
    game = played(OK).connect()
    game.client_sends(publish(1, "no", dup=True), publish(1))
    assert game.broker.take() == [Packet(Kind.PUBREL, 1), publish(1)]
    game.broker_sends(Packet(Kind.PUBCOMP, 1), Packet(Kind.PUBREC, 1))
    game.client_sends(Packet(Kind.PUBREL, 1))
    game.broker_sends(Packet(Kind.PUBCOMP, 1))
    answers = [(packet.kind, packet.code) for packet in game.client.take()]
    assert answers == [(Kind.PUBREC, 0x87), (Kind.PUBREC, 0), (Kind.PUBCOMP, 0)]


def test_a_client_that_releases_a_refused_message_gets_one_completion():
    game = played(OK).connect()
    game.client_sends(publish(1, "no", dup=True), Packet(Kind.PUBREL, 1))
    game.broker_sends(*(Packet(Kind.PUBCOMP, packet.id) for packet in game.broker.take()))
    assert [packet.kind for packet in game.client.take()] == [Kind.PUBREC, Kind.PUBCOMP]
