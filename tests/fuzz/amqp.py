"""The AMQP codec, and a whole session on it: with its fast path and without, the two must do the same.

An input is steps, parted by `STEP`, after a login. Each begins with a letter: `c` for the client's bytes, `b` for the
broker's, and those of `Game.step`. Nothing malformed or denied may reach the broker, nor anything filtered the client.
"""

import contextlib
from unittest import mock

from pamqp.commands import Basic, Channel, Confirm, Exchange, Queue, Tx

from fuzz.sessions import STEP, Game, no_failures_logged
from sluicegate.enforcement.turns import Turns
from sluicegate.protocols.amqp.codec import Reader, decode_properties, encode_properties
from sluicegate.protocols.amqp.methods import Method
from sluicegate.protocols.amqp.operations import check_sent
from sluicegate.protocols.amqp.relay import Relay
from support.amqp import encode, publish
from support.amqp_engine import Played, amqp_revision, delivery
from support.manifests import access_filter, messaging_policy

_MOST_STEPS = 16
_ALL = ["Send", "Receive", "Configure"]
_COMMON = (
    access_filter("keep", "Contains", "keep", onReject="Drop"),
    access_filter("dead", "Selector", "n IS NULL", onReject="DeadLetter"),
    messaging_policy("filtered", queue="f", actions=_ALL, filters=["keep", "dead"], maxMessages=2),
    messaging_policy("topics", "a/*", ["Publish", "Subscribe", "Configure"], exchange="*"),
)
_SETTINGS = {"limits": {"maxMessageSize": 256}, "deadLetter": {"queue": "dead"}}
_REVISIONS = [
    amqp_revision(*_COMMON, messaging_policy("open", queue="q", actions=_ALL), **_SETTINGS),
    amqp_revision(*_COMMON, **_SETTINGS),
]


def _commands(data):
    """Whatever the gateway writes must be whole and well formed."""
    reader = Reader(2**20)
    reader.feed(data)
    commands = list(iter(reader.command, None))
    assert not reader.buffered and not reader.unfinished
    return commands


def _play(steps):
    played = Played(_REVISIONS[0]).connect()
    game = Game(played.host, played.client, played.session, _REVISIONS)
    game.broker = played.broker
    for letter, data in steps:
        client, broker = game.open_sides
        if letter == b"c" and client:
            played.says(data)
        elif letter == b"b" and broker:
            played.hears(data)
        else:
            game.step(letter, data)
    game.finish()
    sent, got = _commands(played.broker.written), _commands(played.client.written)
    for command in sent:
        if command.method is Method.BASIC_PUBLISH:
            _, exchange, key, _ = command.values
            assert key.startswith(b"a.") if exchange else key != b"no"
            assert b"keep" in command.body or exchange or key != b"f"
            check_sent(properties := decode_properties(command.properties), "")
            assert encode_properties(properties) == command.properties
    # The gateway's own acknowledgements may be batched differently, so only messages are compared.
    return [(each.number, each.values, each.properties, each.body) for each in (*sent, *got) if each.size >= 0]


def check(data):
    steps = [(part[:1], part[1:]) for part in data.split(STEP)[:_MOST_STEPS]]
    with no_failures_logged(), contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch("sluicegate.protocols.amqp.session.TURN_SECONDS", 1e9))
        patches.enter_context(mock.patch.object(Turns, "charge", lambda *_: None))
        fast = _play(steps)
        for direction in ("from_client", "from_broker"):
            patches.enter_context(mock.patch.object(Relay, direction, lambda *_: None))
        assert fast == _play(steps)


def _side(letter, *pieces):
    return letter + b"".join(each if isinstance(each, bytes) else encode(each) for each in pieces)


def _consuming(queue, **options):
    return [
        _side(b"c", Basic.Qos(prefetch_count=2), Basic.Consume(queue=queue, consumer_tag="c", **options)),
        _side(
            b"b", Basic.QosOk(), Basic.ConsumeOk("c"), *(delivery(n, "drop" if n == 2 else "keep") for n in range(1, 6))
        ),
        _side(b"c", Basic.Ack(1), Basic.Nack(2, multiple=True), Basic.Recover(True)),
        b"w",
        _side(b"b", delivery(6, headers={"n": 1}), delivery(7, reply_to="amq.gen-x", expiration="9")),
        b"d",
        b"r",
    ]


_HEADERS = {"a": [1, {"b": 2.5}], "c": "text", "d": None}
_SCRIPTS = [
    _consuming("q"),
    _consuming("q", no_ack=True),
    [_side(b"c", Tx.Select()), *_consuming("f"), _side(b"c", Tx.Commit()), _side(b"b", Tx.CommitOk())],
    [
        _side(b"c", Confirm.Select(), publish("q"), publish("f", "drop", mandatory=True), publish("q", step=2)),
        _side(
            b"c", publish("q", headers=_HEADERS, content_type="a/b"), 2 * publish("a.b", exchange="x"), publish("no")
        ),
        _side(b"b", Basic.Ack(2), Basic.Ack(5, multiple=True), Channel.CloseOk()),
        _side(b"c", Channel.CloseOk(), Channel.Open(), publish("q", "x" * 300)),
    ],
    [
        _side(b"c", Queue.Declare(exclusive=True)),
        _side(b"b", Queue.DeclareOk("amq.gen-a", 0, 0)),
        _side(b"c", Queue.Bind(exchange="x", routing_key="a.#"), Basic.Consume(consumer_tag="c"), Basic.Get()),
        _side(
            b"b",
            Basic.ConsumeOk("c"),
            2 * delivery(1, key="a.b", exchange="x"),
            encode(Basic.GetOk(3, False, "", "k", 0), "x"),
        ),
    ],
    [
        _side(b"c", Exchange.Declare(exchange="x"), Queue.Declare(queue="q", exclusive=True), Queue.Purge(queue="q")),
        _side(b"b", Queue.DeclareOk("q", 0, 0), encode(Channel.Close(404, "gone", 0, 0), channel=16)),
        _side(
            b"c", Queue.Declare(queue="f", arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
        ),
    ],
]

WORDS = [STEP, STEP + b"c", STEP + b"b", b"\xce", b"\x02CC", b"\x02no", *(method.to_bytes(4) for method in Method)]
SEEDS = [STEP.join(script) for script in _SCRIPTS]
FINDINGS = []
