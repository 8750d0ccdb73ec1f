"""The orders of events that a real broker seldom shows, and what must never reach it."""

import pytest
from pamqp.commands import Basic, Channel, Confirm, Connection, Queue, Tx

from sluicegate.protocols.amqp import private_queues
from sluicegate.protocols.amqp.codec import HEARTBEAT_FRAME
from sluicegate.protocols.amqp.handshake import Greetings
from support.amqp import PROTOCOL_HEADER, encode, publish, start_ok
from support.amqp_engine import Played, amqp_revision, delivery
from support.manifests import access_filter, connection_policy, messaging_policy

KEEP = access_filter("keep", "Contains", "keep", onReject="Drop")
ACK, NACK = "Basic.Ack", "Basic.Nack"


def on_queue(*actions, **spec):
    return messaging_policy("p", queue="q", actions=actions or ("Send", "Receive"), **spec)


def connected(*resources, **settings):
    return Played(amqp_revision(*resources, **settings)).connect()


def filtered():
    return connected(on_queue(filters=["keep"]), KEEP)


def frame(kind, payload, channel=1):
    return bytes((kind,)) + channel.to_bytes(2) + len(payload).to_bytes(4) + payload + b"\xce"


PUBLISH = encode(Basic.Publish(routing_key="q"))
ONE_BYTE = b"\0\x3c\0\0" + (1).to_bytes(8)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        pytest.param(publish("q")[:-1] + b"\0", 501, id="frame end"),
        pytest.param(frame(9, b""), 501, id="frame type"),
        pytest.param(b"\1\0\1\0\1\0\0", 501, id="past frame_max"),
        pytest.param(PUBLISH + frame(2, ONE_BYTE + b"\0\0") + frame(3, b"ab"), 501, id="long body"),
        pytest.param(frame(1, PUBLISH[7:-1] + b"!"), 502, id="trailing byte"),
        pytest.param(PUBLISH + frame(2, ONE_BYTE + b"\0\1") + frame(3, b"a"), 502, id="unknown property"),
        pytest.param(PUBLISH + frame(2, ONE_BYTE + b"\x20\0\0\0\0\3\1k?") + frame(3, b"a"), 502, id="broken table"),
        pytest.param(encode(Basic.Deliver("c", 1, False, "", "q"), "x"), 503, id="a server's method"),
        pytest.param(publish("q", channel=2), 504, id="closed channel"),
        pytest.param(frame(3, b"a"), 505, id="body alone"),
        pytest.param(PUBLISH + encode(Basic.Ack(1)), 505, id="method inside content"),
        pytest.param(encode(Channel.Open(), channel=9), 530, id="past channel_max"),
        pytest.param(encode(Channel.Flow(False)), 540, id="channel.flow"),
        pytest.param(encode(Connection.UpdateSecret("a", "b")), 540, id="update-secret"),
    ],
)
def test_what_breaks_the_protocol_closes_the_connection_and_reaches_no_broker(data, code):
    played = connected(on_queue()).says(publish("q")).says(publish("q"), data, publish("q"))
    (close,) = played.client.take()
    assert (close.name, close.reply_code, played.client.closed) == ("Connection.Close", code, True)
    assert played.broker.names() == ["Basic.Publish", "Basic.Publish", "Connection.Close"]


@pytest.mark.parametrize("header", [b"AMQP\0\1\0\0", b"AMQP\3\1\0\0", b"GET "])
def test_another_protocol_is_told_which_is_spoken(header):
    played = Played(amqp_revision()).says(header)
    assert (played.client.written, played.client.closed, played.host.dialled) == (PROTOCOL_HEADER, True, [])


def test_once_the_greeting_is_known_a_refused_client_costs_the_broker_nothing():
    revision, greetings = amqp_revision(connection_policy(clients={"clientIDs": ["app"]})), Greetings(1)
    Played(revision, greetings).greet()
    played = Played(revision, greetings).says(PROTOCOL_HEADER, start_ok("stranger"))
    greeting, close = played.client.take()
    assert (greeting.server_properties, close.reply_code, played.host.dialled) == ({"product": "RabbitMQ"}, 403, [])


def test_a_virtual_host_is_opened_only_for_a_client_that_is_admitted_to_it():
    policy = connection_policy(clients={"virtualHosts": ["plant"]})
    for host, last in (("plant", "Connection.Open"), ("/", "Connection.StartOk")):
        played = Played(amqp_revision(policy)).greet().says(start_ok()).hears(Connection.Tune(16, 8192, 0))
        played.says(Connection.TuneOk(8, 8192, 0), Connection.Open(host))
        assert (played.broker.names()[-1], played.client.closed) == (last, host == "/")


def test_confirms_that_come_out_of_order_keep_the_clients_numbers():
    played = filtered().says(
        Confirm.Select(True), *(publish("q", text) for text in ("keep", "drop", "keep", "keep", "drop"))
    )
    assert played.hears(Basic.Ack(2)).client.settlements() == [(ACK, 3, False)]
    played.hears(Basic.Nack(3, multiple=True))
    assert played.client.settlements() == [(NACK, 1, False), (ACK, 2, False), (NACK, 4, False), (ACK, 5, False)]
    played.says(publish("q"), publish("q")).hears(Basic.Ack(5, multiple=True))
    assert played.client.settlements() == [(ACK, 7, True)]


def test_a_refusal_does_not_wait_for_ever_for_a_confirm():
    played = connected(on_queue()).says(Confirm.Select(True), publish("q"), publish("other"))
    assert "Channel.Close" not in played.broker.names()
    played.host.advance(11)
    assert played.broker.names() == ["Channel.Close"]
    assert played.hears(Channel.CloseOk()).client.take()[0].reply_code == 403


def test_closes_that_cross_are_all_answered_and_free_the_number():
    played = connected(on_queue()).says(Channel.Close(200, "", 0, 0))
    played.hears(Channel.Close(404, "gone", 0, 0), Channel.CloseOk())
    assert played.client.names() == ["Channel.Close", "Channel.CloseOk"]
    played.says(Channel.CloseOk(), Channel.Open())
    assert played.broker.names() == ["Channel.Close", "Channel.CloseOk", "Channel.Open"]


def test_delivery_tags_have_no_gaps_and_an_unknown_one_closes_the_channel():
    played = filtered().consume().hears(delivery(1, "drop"), delivery(2), delivery(3, "drop"), delivery(4))
    assert [each.delivery_tag for each in played.client.take()] == [1, 2]
    played.says(Basic.Ack(2), Basic.Ack(0, multiple=True))
    assert played.broker.settlements() == [(ACK, 1, False), (ACK, 3, False), (ACK, 4, False), (ACK, 2, True)]
    assert played.says(Basic.Ack(2)).hears(Channel.CloseOk()).client.take()[0].reply_code == 406


def test_a_multiple_ack_spares_what_still_waits_for_another_consumer():
    played = connected(on_queue(maxMessages=5)).says(Basic.Qos(prefetch_count=1)).hears(Basic.QosOk())
    played.client.take(), played.broker.take()
    played.consume().consume(tag="d").hears(delivery(1), delivery(2), delivery(3, tag="d"))
    played.says(Basic.Ack(2, multiple=True))
    assert played.broker.settlements() == [(ACK, 1, False), (ACK, 3, False)]


def test_a_revoked_consumer_that_settles_nothing_still_loses_nothing():
    played = connected(on_queue()).consume(no_ack=True).hears(delivery(1))
    assert not played.asked[0].no_ack and played.broker.settlements() == [(ACK, 1, True)]
    played.session.client_congested(True)
    played.hears(delivery(2)).reload(on_queue("Send")).hears(delivery(3), Basic.CancelOk("c"), delivery(4))
    played.session.client_congested(False)
    assert played.client.names() == ["Basic.Deliver", "Basic.Cancel"]
    assert played.broker.settlements() == [(NACK, tag, False) for tag in (2, 3, 4)]


def test_a_client_that_takes_no_cancel_loses_its_channel():
    played = Played(amqp_revision(on_queue())).connect(capabilities={}).consume().reload(on_queue("Send"))
    (close,) = played.hears(Basic.CancelOk("c"), Channel.CloseOk()).client.take()
    assert (close.name, close.reply_code) == ("Channel.Close", 403)


def test_a_get_that_a_reload_overtakes_gives_its_message_back():
    played = connected(on_queue()).says(Basic.Get(queue="q", no_ack=True)).reload(on_queue("Send"))
    played.hears(encode(Basic.GetOk(1, False, "", "q", 0), "secret"), Channel.CloseOk())
    assert (played.client.names(), played.broker.settlements()) == (["Channel.Close"], [(NACK, 1, False)])


def test_the_gateway_commits_its_own_acknowledgements_but_never_the_clients_work():
    played = filtered().consume().says(Tx.Select(), publish("q")).hears(Tx.SelectOk(), delivery(1, "drop"))
    assert played.broker.names() == ["Tx.Select", "Basic.Publish"]
    played.says(Tx.Rollback()).hears(Tx.RollbackOk(), Tx.CommitOk()).hears(Tx.CommitOk())
    assert played.broker.names() == ["Tx.Rollback", ACK, "Tx.Commit"]


def test_a_message_that_is_too_large_is_refused_by_its_header_and_not_kept():
    played, data = connected(on_queue(), limits={"maxMessageSize": 1000}), publish("q", "x" * 5000, step=100)
    assert played.says(data[:60]).hears(Channel.CloseOk()).client.take()[0].reply_code == 406
    played.says(data[60:], Channel.CloseOk(), Channel.Open(), publish("q", "x" * 1000))
    assert played.broker.names() == ["Channel.Close", "Channel.Open", "Basic.Publish"]


def test_private_queues_are_bounded_but_those_that_have_gone_make_room(monkeypatch):
    monkeypatch.setattr(private_queues, "MOST_BYTES", 1)
    played = connected().says(Queue.Declare()).hears(Queue.DeclareOk("amq.gen-a", 0, 0))
    played.says(Queue.Declare()).hears(encode(Channel.Close(404, "gone", 0, 0), channel=16))
    played.hears(Queue.DeclareOk("amq.gen-b", 0, 0)).says(Queue.Declare())
    there = (Channel.OpenOk(), *[Queue.DeclareOk("amq.gen-b", 0, 0)] * 2, Channel.CloseOk())
    played.hears(*(encode(each, channel=16) for each in there), Channel.CloseOk())
    assert played.client.names() == ["Queue.DeclareOk", "Queue.DeclareOk", "Channel.Close"]


def test_heartbeats_go_on_while_nothing_is_forwarded_and_silence_ends_the_connection():
    played = Played(amqp_revision()).connect(heartbeat=2)
    played.host.advance(3)
    assert HEARTBEAT_FRAME in played.broker.written and HEARTBEAT_FRAME in played.client.written
    played.host.advance(3)
    assert played.client.closed and played.broker.closed
