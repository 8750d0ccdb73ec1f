"""Playing the same steps to a STOMP session with its relay, and to one without."""

from unittest import mock

from sluicegate.protocols.stomp.codec import BROKER_COMMANDS, CLIENT_COMMANDS, Reader
from sluicegate.protocols.stomp.relay import Relay
from support.manifests import access_filter, messaging_policy
from support.stomp_engine import TO_QUEUE, Game
from support.stomp_site import queue_policy

POLICIES = [
    queue_policy("q", "q"),
    messaging_policy("open", "t/open"),
    messaging_policy("read", "t/read", filters=["keep"]),
    messaging_policy("wide", "t/*", "Subscribe"),
    access_filter("keep", "Contains", "keep", stages=["Publish", "Deliver"]),
]
DESTINATIONS = ["/queue/q", "/topic/t.open", "/topic/t.read"]


def warmed_up(flavor, version, mode):
    """A session that has subscribed, and has seen each destination go both ways."""
    game = Game(*POLICIES, flavor=flavor, limits={"maxMessageSize": 16_384}).connect(**{"accept-version": version})
    game.says("SUBSCRIBE", TO_QUEUE | {"id": 1, "ack": mode})
    game.says("SUBSCRIBE", {"destination": "/topic/t.*", "id": 2})
    for destination in DESTINATIONS:
        game.says("SEND", {"destination": destination}, "keep")
        game.hears("MESSAGE", {"destination": destination, "subscription": 2, "message-id": 0}, "keep")
    for name in "ab":
        game.hears("MESSAGE", TO_QUEUE | {"subscription": 1, "message-id": name, "ack": name})
    assert not game.client.closed
    return game


def outcome(terms, steps):
    with (
        mock.patch("sluicegate.protocols.stomp.receipts.token_hex", lambda _: "0"),
        mock.patch("sluicegate.protocols.stomp.session.perf_counter", lambda: 0),  # or a busy machine would end turns
    ):
        game = warmed_up(*terms)
        for event, argument in steps:
            if not game.client.closed:
                getattr(game.session, event)(argument)
                game.host.advance(0.01)
    enforcer = game.host.enforcer
    counts = enforcer.records.published, enforcer.records.delivered, enforcer.records.refusals, enforcer.revision.hits
    return frames(game.client), frames(game.broker), game.client.closed, game.session.is_settled(), counts


def slow_path_outcome(terms, steps):
    def take_nothing(self, data, at, limit):
        return at

    with mock.patch.multiple(Relay, from_client=take_nothing, from_broker=take_nothing):
        return outcome(terms, steps)


def frames(transport):
    reader = Reader(from_client=False)
    with mock.patch("sluicegate.protocols.stomp.codec.BROKER_COMMANDS", BROKER_COMMANDS | CLIENT_COMMANDS):
        reader.feed(transport.written)
        return [(frame.command, frame.headers, frame.body) for frame in reader.frames()]
