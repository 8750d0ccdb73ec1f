"""The beginning and end of a session, and reloads that fall between two of its steps."""

from sluicegate.enforcement.backlog import PAUSE_BYTES
from sluicegate.engine.login import Login, Peer
from sluicegate.state.records import SessionRecord
from support.engine import played
from support.manifests import connection_policy, messaging_policy
from support.mqtt_packets import V5, V311, Kind, Packet, Will, encode

OK = messaging_policy("ok", "ok*")


def publish(packet_id, payload=b"x"):
    return Packet(Kind.PUBLISH, packet_id, topic="ok", payload=payload, qos=int(packet_id > 0))


def test_a_ping_is_answered_although_the_broker_stops_being_read_before_it_answers():
    game = played(OK).connect(properties={"receive_maximum": 1})
    game.client_sends(Packet(Kind.PINGREQ))
    game.broker_sends(publish(1), publish(2, bytes(PAUSE_BYTES)))
    assert game.broker.paused
    assert [packet.kind for packet in game.client.take()] == [Kind.PUBLISH, Kind.PINGRESP]
    game.client_sends(Packet(Kind.PUBACK, 1))
    game.broker_sends(Packet(Kind.PINGRESP))
    assert [packet.kind for packet in game.client.take()] == [Kind.PUBLISH]


def test_the_answer_to_a_ping_does_not_overtake_the_backlog_of_a_resumed_session():
    game = played(OK)
    game.host.records["c"] = SessionRecord("c", "owner", Login(Peer("MQTT")), 60, False, ())
    game.client_sends(Packet(Kind.CONNECT, client_id="c", clean=False))
    game.session.broker_opened(game.broker)
    game.session.from_broker(encode(Packet(Kind.CONNACK, session_present=True), V5) + encode(publish(1), V5))
    game.host.advance(0)
    game.client_sends(Packet(Kind.PINGREQ))
    game.broker_sends(Packet(Kind.PINGRESP))
    assert [packet.kind for packet in game.client.take()] == [Kind.CONNACK, Kind.PUBLISH, Kind.PINGRESP]


def test_a_client_that_is_blocked_while_its_state_loads_does_not_stay():
    game = played(OK)
    game.client_sends(Packet(Kind.CONNECT, client_id="c", clean=False))
    game.session.broker_opened(game.broker)
    game.session.from_broker(encode(Packet(Kind.CONNACK, session_present=True), V5))
    game.reload(OK, blockedClients=[{"clientIDs": ["c"]}])
    game.host.advance()
    assert game.client.closed


def test_a_goodbye_during_authentication_cannot_lengthen_the_session():
    game = played(OK, connection_policy(maxSessionExpiry="1m"))
    login = Packet(Kind.CONNECT, client_id="c", properties={"auth_method": "m", "session_expiry": 60})
    game.client_sends(login, Packet(Kind.DISCONNECT, properties={"session_expiry": 10**6}))
    game.session.broker_opened(game.broker)
    assert all(packet.properties.get("session_expiry", 0) <= 60 for packet in game.broker.take())


def test_a_slowed_client_that_said_goodbye_leaves_no_will():
    game = played(messaging_policy("ok", "ok", rateLimit={"messages": 1, "per": "1h"}), version=V311)
    game.connect(will=Will("ok")).client_sends(publish(0), publish(0), Packet(Kind.DISCONNECT))
    game.session.client_closed()
    game.host.advance(60)
    assert game.broker.take() == [publish(0), Packet(Kind.DISCONNECT)]


def test_a_member_that_loses_its_grant_while_it_joins_is_taken_out_of_the_group():
    game = played(OK, messaging_policy("members", actions="Receive", subscription="g")).connect()
    game.host.is_held = lambda _filter, done: game.host.later(1, lambda: done(True))
    game.client_sends(Packet(Kind.SUBSCRIBE, 1, filters=[("$share/g/ok", 1)]))
    game.reload(OK)
    game.host.advance(2)
    asked = game.broker.take()
    game.broker_sends(*(Packet(Kind.SUBACK, request.id, codes=[1]) for request in asked))
    assert [packet.kind for packet in asked + game.broker.take()] in ([], [Kind.SUBSCRIBE, Kind.UNSUBSCRIBE])


def test_a_shared_subscription_is_refused_where_the_broker_has_none():
    groups = messaging_policy("groups", actions=["Receive", "Control"], subscription="g")
    game = played(OK, groups).connect({"shared_subscriptions_available": 0})
    game.client_sends(Packet(Kind.SUBSCRIBE, 1, filters=[("$share/g/ok", 1)]))
    assert ([packet.codes for packet in game.client.take()], game.broker.take()) == ([[0x9E]], [])
