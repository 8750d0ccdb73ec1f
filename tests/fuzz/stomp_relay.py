"""The fast path for STOMP frames, against the slow path: on any bytes, the two must do the same.

The first byte picks the flavor, the version and the `ack` mode. Then come steps, parted by `STEP`: the bytes of the
broker if they begin with `b`, and otherwise of the client.
"""

from fuzz.sessions import STEP, no_failures_logged
from support.stomp import encode
from support.stomp_relay import DESTINATIONS, outcome, slow_path_outcome

_MOST_STEPS = 8
_TERMS = [
    (flavor, version, mode)
    for flavor in ("ActiveMQ", "RabbitMQ")
    for version, mode in (("1.2", "auto"), ("1.2", "client-individual"), ("1.2", "client"), ("1.1", "auto"))
]


def check(data):
    terms, parts = _TERMS[data[0] % len(_TERMS) if data else 0], data[1:].split(STEP)[:_MOST_STEPS]
    steps = [("from_broker" if part.startswith(b"b") else "from_client", part[1:]) for part in parts]
    with no_failures_logged():
        assert outcome(terms, steps) == slow_path_outcome(terms, steps)


def _script(destination):
    named = {"destination": destination}
    message = named | {"subscription": 1 if "queue" in destination else 2, "ack": "c", "message-id": "c"}
    return [
        b"c" + 2 * encode("SEND", named, "keep") + encode("SEND", named | {"receipt": "r", "content-length": 1}, "\0"),
        b"b" + encode("RECEIPT", {"receipt-id": "r"}) + 2 * (encode("MESSAGE", message, "keep") + b"\n"),
        b"c" + encode("ACK", {"id": "a"}) + encode("ACK", {"id": "c"}),
    ]


WORDS = [STEP, b"\n\n\0", b"\r\n", b"\\c", b"content-length:", b"receipt:", b"reply-to:", b"transaction:", b"ack:"]
SEEDS = [bytes([terms]) + STEP.join(_script(name)) for terms in range(len(_TERMS)) for name in DESTINATIONS]
FINDINGS = []
