"""Races, back pressure and bounds, as transcripts of a session without sockets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.enforcement.backlog import PAUSE_BYTES
from sluicegate.engine.login import Credentials, Token
from sluicegate.net.sessions import HANDSHAKE_SECONDS
from sluicegate.protocols.stomp.subscriber import MOST_RULES, MOST_SUBSCRIPTIONS
from support.engine import revision
from support.manifests import access_filter, messaging_policy
from support.stomp_engine import TO_QUEUE, Game
from support.stomp_site import queue_policy

QUEUE = queue_policy("q", "q")
DEAD_LETTERING = [
    queue_policy("q", "q", filters=["keep"]),
    access_filter("keep", "Contains", "keep", onReject="DeadLetter", deadLetter={"queue": "dead"}),
]


def test_the_broker_gets_only_the_login_that_was_judged():
    game = Game().connect(**{"login": " a\\cb", "client-id": "c", "activemq.userName": "admin"})
    assert game.asked.headers == {"accept-version": "1.2", "login": "a\\cb", "client-id": "c", "heart-beat": "0,0"}


def test_a_token_is_swapped_for_the_gateways_login_and_ends_the_connection(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100)
    game = Game(authentication={"jwt": [{"issuer": "https://id.test", "audience": "a", "secretName": "keys"}]})
    token = Token("https://id.test", "a", "ana", (), {}, expires=160)
    game.host.verify_token = lambda _, done: game.host.later(0, lambda: done(token))
    game.host.own_login = lambda: Credentials("gateway", b"secret")
    asked = game.connect(**{"passcode": "a.token", "client-id": "c"}).asked.headers
    assert (asked["login"], asked["passcode"], asked["client-id"] == "c") == ("gateway", "secret", False)
    game.host.advance(61)
    assert "expired" in game.client.take()[0].text


@pytest.mark.parametrize(
    ("frame", "complaint"),
    [(("SEND", TO_QUEUE), "log in first"), (("CONNECT", {"accept-version": "2.0"}), "1.0, 1.1, 1.2"), (None, "10 s")],
)
def test_a_client_that_does_not_log_in_never_reaches_the_broker(frame, complaint):
    game = Game(QUEUE).says(*frame) if frame else Game(QUEUE)
    game.host.advance(HANDSHAKE_SECONDS)
    assert (complaint in game.client.take()[0].text, game.client.closed, game.host.dialled) == (True, True, [])


def test_what_a_client_sent_before_it_left_still_goes_on():
    game = Game(QUEUE).says("CONNECT").says("SEND", TO_QUEUE, "parting")
    game.session.client_closed()
    game.session.broker_opened(game.broker)
    assert game.broker.commands() == ["CONNECT"]
    game.hears("CONNECTED", {"version": "1.2"})
    assert ([frame.text for frame in game.broker.take()], game.broker.closed) == (["parting"], True)


def test_a_filtered_send_is_confirmed_only_when_the_broker_has_the_frames_before_it():
    game = Game(DEAD_LETTERING[0], access_filter("keep", "Contains", "keep")).connect()
    game.says("SEND", TO_QUEUE, "keep").says("SEND", TO_QUEUE | {"receipt": "r"}, "drop")
    assert game.client.take() == []
    game.confirm()
    assert [frame.headers for frame in game.client.take()] == [{"receipt-id": "r"}]


def test_a_slowed_send_does_not_outlive_its_clients_welcome():
    game = Game(queue_policy("q", "q", rateLimit={"messages": 1, "per": "1h"})).connect()
    game.says("SEND", TO_QUEUE | {"receipt": "r"}, "1").says("SEND", TO_QUEUE, "2")
    game.reload(QUEUE, blockedClients=[{"clientIDs": ["*"]}])
    game.host.advance(2)
    assert [frame.text for frame in game.confirm()] == ["1"]
    assert game.client.commands() == ["RECEIPT", "ERROR"]


def test_a_congested_client_pushes_back_and_nothing_is_acknowledged_before_it_is_handed_on():
    game = Game(QUEUE).connect().subscribe()
    game.session.client_congested(True)
    for number in range(3):
        game.deliver(number, "x" * (PAUSE_BYTES // 4))
    assert (game.broker.paused, game.client.take(), game.settled()) == (True, [], [])
    game.session.client_congested(False)
    assert (game.broker.paused, game.client.commands()) == (False, ["MESSAGE"] * 3)
    assert game.settled() == [("ACK", f"a{number}") for number in range(3)]


def test_what_waits_is_judged_again_after_a_reload():
    game = Game(QUEUE).connect().subscribe()
    game.session.client_congested(True)
    game.deliver(1, "drop")
    game.deliver(2, "keep")
    game.reload(DEAD_LETTERING[0], access_filter("keep", "Contains", "keep"))
    game.session.client_congested(False)
    assert [frame.text for frame in game.client.take()] == ["keep"]


def test_revocation_returns_messages_at_every_stage():
    game = Game(*DEAD_LETTERING).connect().subscribe(ack="client")
    game.deliver(1)
    game.deliver(2, "on its way to the dead letters")
    game.session.client_congested(True)
    game.deliver(3)
    game.reload()
    game.deliver(4)
    game.host.letters[0][1]("")
    assert sorted(game.settled()) == [("NACK", f"a{number}") for number in range(1, 5)]
    assert (len(game.client.take()), game.client.closed) == (1, False)


def test_revocation_ends_a_connection_whose_transaction_holds_messages():
    game = Game(QUEUE).connect().subscribe(ack="client")
    game.deliver(1)
    game.says("BEGIN", {"transaction": "t"}).says("ACK", {"id": "a1", "transaction": "t"}).reload()
    assert (game.client.commands(), game.broker.closed) == (["MESSAGE", "ERROR"], True)


def test_what_an_aborted_transaction_acknowledged_is_not_stranded_by_unsubscribing():
    game = Game(QUEUE).connect().subscribe(ack="client")
    game.deliver(1)
    game.says("BEGIN", {"transaction": "t"}).says("ACK", {"id": "a1", "transaction": "t"})
    game.says("UNSUBSCRIBE", {"id": 1}).confirm()
    game.says("ABORT", {"transaction": "t"})
    assert (game.client.commands(), game.broker.closed) == (["MESSAGE", "ERROR"], True)


def test_a_late_message_is_not_taken_for_one_of_the_next_subscription_with_that_id():
    game = Game(queue_policy("q", "q*"), flavor="ActiveMQ").connect().subscribe()
    game.says("UNSUBSCRIBE", {"id": 1}).confirm()
    game.subscribe(destination="/queue/q2").deliver(1, "late", subscription=1)
    game.deliver(2, "new")
    assert [(frame.text, frame.headers["subscription"]) for frame in game.client.take()] == [("new", "1")]


def test_a_delivery_is_judged_by_its_own_topic_and_a_forged_end_of_browse_like_any_message():
    game = Game(messaging_policy("t", "a/*"), *DEAD_LETTERING, flavor="ActiveMQ").connect()
    game.subscribe(destination="/topic/a.>")
    for number, destination in enumerate(["/topic/b", "/queue/a.x", "/topic/a.x,topic://b", "/topic/a.x"]):
        game.deliver(number, destination, destination=destination)
    game.subscribe(id=2, browser="true").deliver(9, "secret", browser="end")
    assert [frame.text for frame in game.client.take()] == ["/topic/a.x"]


def test_a_filter_error_under_disconnect_acknowledges_nothing():
    game = Game(queue_policy("q", "q", filters=["missing"])).connect().subscribe()
    game.deliver(1)
    assert (game.client.commands(), game.settled(), game.broker.closed) == (["ERROR"], [], True)


def test_ending_a_shared_subscription_deletes_it_and_tells_the_member():
    names = messaging_policy("s", subscription="jobs", actions=["Control", "Receive"])
    game = (
        Game(messaging_policy("t", "a"), names).connect().subscribe(id="jobs", destination="/topic/a", durable="true")
    )
    game.session.end_shared_subscription("jobs")
    assert game.confirm()[0].headers == {"id": "jobs", "durable": "true"}
    assert ("ended" in game.client.take()[0].text, game.host.records) == (True, {})


def test_a_transaction_cannot_be_committed_after_its_grant_is_gone():
    game = Game(QUEUE).connect().says("BEGIN", {"transaction": "t"}).says("SEND", TO_QUEUE | {"transaction": "t"})
    game.reload(QUEUE, messaging_policy("other", "a"))
    assert not game.client.closed
    game.reload()
    assert (game.broker.commands(), game.client.commands(), game.broker.closed) == (["BEGIN", "SEND"], ["ERROR"], True)


def test_a_session_does_not_long_outlive_a_client_that_was_slowed():
    game = Game(queue_policy("q", "q", rateLimit={"messages": 1, "per": "1h"})).connect()
    game.says("SEND", TO_QUEUE).says("SEND", TO_QUEUE).session.client_closed()
    game.host.advance(31)
    assert (game.broker.commands(), game.broker.closed) == (["SEND"], True)


def test_rules_are_bounded():
    game, rules = Game(messaging_policy("t", "a")).connect(), {f"filter-{n}": "Contains:a" for n in range(8)}
    for number in range(MOST_RULES // 8 + 1):
        game.says("SUBSCRIBE", {"id": number, "destination": "/topic/a"} | rules)
    assert (len(game.broker.take()), "at most" in game.client.take()[0].text) == (MOST_RULES // 8, True)


def test_subscriptions_are_bounded():
    game = Game(QUEUE).connect()
    for number in range(MOST_SUBSCRIPTIONS + 1):
        game.says("SUBSCRIBE", TO_QUEUE | {"id": number})
    assert (len(game.broker.take()), "at most" in game.client.take()[0].text) == (MOST_SUBSCRIPTIONS, True)


_MOVES = ["keep", "keep", "divert", "diverted", "ack", "confirm", "congest", "drain", "revoke", "grant", "resubscribe"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_MOVES), max_size=25), st.sampled_from(["auto", "client", "client-individual"]))
def test_in_any_order_of_events_only_what_was_handled_is_acknowledged_and_only_once(moves, mode):
    game = Game(*DEAD_LETTERING).connect().subscribe(ack=mode)
    granted, revoked = game.host.enforcer.revision, revision(**game._settings)
    received, diverted, settled, unacknowledged = set(), set(), [], []
    for number, move in enumerate(moves):
        if move in ("keep", "divert"):
            game.deliver(number, f"{move} a{number}")
        elif move == "diverted" and game.host.letters:
            letter, done = game.host.letters.pop(0)
            diverted.add(letter.content.split()[1].decode())
            done("")
        elif move == "ack" and unacknowledged:
            game.says("ACK", {"id": unacknowledged.pop(0)})
        elif move == "confirm":
            settled += game.settled()
        elif move in ("congest", "drain"):
            game.session.client_congested(move == "congest")
        elif move in ("revoke", "grant"):
            game.host.enforcer.revision = granted if move == "grant" else revoked
            game.session.revise()
        elif move == "resubscribe":
            game.says("UNSUBSCRIBE", {"id": 1}).says("SUBSCRIBE", TO_QUEUE | {"id": 1, "ack": mode})
        for frame in game.client.take():
            if frame.command == "ERROR":
                assert "no policy grants" in frame.text
            else:
                received.add(frame.text.split()[1])
                unacknowledged += [frame.headers["ack"]] if mode != "auto" else []
    settled += game.settled()
    assert len({name for _, name in settled}) == len(settled)
    assert {name for command, name in settled if command == "ACK"} <= received | diverted


@pytest.mark.parametrize("behavior", ["RejectNewMessages", "DiscardOldMessages"])
def test_an_expired_message_keeps_no_fresh_one_out_of_a_full_buffer(behavior):
    game = Game(queue_policy("q", "q", maxMessages=2, maxMessagesBehavior=behavior)).connect().subscribe()
    game.session.client_congested(True)
    game.deliver(1, "expires", expiration=1000)
    game.deliver(2, "lasts")
    game.host.advance(2)
    game.deliver(3, "fresh")
    game.session.client_congested(False)
    assert [frame.text for frame in game.client.take()] == ["lasts", "fresh"]
    assert game.settled() == [("ACK", "a1"), ("ACK", "a2"), ("ACK", "a3")]


def test_a_gateway_that_stops_says_so():
    game = Game().connect()
    game.session.shut_down()
    (notice,) = game.client.take()
    assert (notice.command, "shutting down" in notice.text) == ("ERROR", True)
