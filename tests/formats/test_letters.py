"""A store that the first release wrote gains dead letters, and the rows of a letter stay readable."""

import json

import pytest

from formats.stores import RedisStore, SqliteStore
from support import codes
from support.commands import ask
from support.manifests import access_filter, messaging_policy

SUMMARY = {
    "time": 1798585346.5,
    "stage": "Publish",
    "destination": "dev/zoë",
    "filter": "check",
    "reason": "it does not contain the text",
    "client": "van",
    "user": "",
    "revision": "0123456789abcdef",
    "retain": False,
}
ORIGINAL = {
    "space": "topic",
    "login": {"peer": {"protocol": "MQTT", "common_name": "zoë"}, "client_id": "van"},
    "content_type": "text/plain",
    "properties": [["a", "1"]],
    "qos": 1,
    "correlation": "00ff",
}


@pytest.mark.parametrize("kind", [SqliteStore, RedisStore], ids=["sqlite", "redis"])
def test_the_first_releases_store_gains_letters_and_keeps_its_sessions(kind, gateway, observer, tmp_path):
    def lasting(store):
        rows = {key: json.loads(value) for key, (value, _) in store.rows().items() if key.startswith("session:")}
        return {key: row["record"] for key, row in rows.items() if row["record"]["expiry"] == 0xFFFFFFFF}

    with kind(tmp_path / "sample") as store:
        store.load_sample()
        sessions, layout = lasting(store), store.layout()
        store.put("letter:00000000000000aa", json.dumps(SUMMARY), {"letters": SUMMARY["time"] - 10**8})
        store.put("original:00000000000000aa", json.dumps(ORIGINAL) + "\ngood\n", {"letter-sizes": 500})
        gateway.arguments += ["--state", store.option]
        check = access_filter("check", "Contains", "good", onReject="DeadLetter")
        policies = messaging_policy("own", "dev/${CommonName}"), messaging_policy("p", "t", filters=["check"])
        gateway.start(*policies, check, deadLetter={"topic": "dead"})

        assert ask(gateway, "dead-letters", "replay", "--all").json == {"replayed": 1, "kept": 0}
        message = observer.receive()
        assert (message.topic, message.payload) == ("dev/zoë", b"good\n")
        assert message.properties["correlation_data"] == b"\0\xff"

        assert gateway.client("van").publish("t", "bad") == codes.PAYLOAD_INVALID
        (letter,) = ask(gateway, "dead-letters", "list").json["letters"]
        gateway.kill()
        summary, labels = store.rows()[f"letter:{letter['id']}"]
        assert (json.loads(summary).keys(), labels.keys()) == (SUMMARY.keys(), {"letters"})
        head, content = store.rows()[f"original:{letter['id']}"][0].split("\n")
        assert (json.loads(head).keys(), content) == (
            {*ORIGINAL, "exchange", "reply_to", "reply_queue", "expiry", "encoded"},
            "bad",
        )
        assert sessions
        assert (lasting(store), store.layout()) == (sessions, layout)
