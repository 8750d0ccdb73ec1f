"""Small messages that pass cheap filters skip the slow path, and nothing shows it."""

import json

import pytest

from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V311

FILTERS = (
    access_filter("schema", "JSONSchema", '{"required": ["n"]}', stages=["Publish"]),
    access_filter("own", "Selector", "message.qos = 1 AND content.n <> 3 AND client.id = 'reader'", stages=["Deliver"]),
    access_filter("redact", "Redact", "$.pilot"),
    access_filter("mask", "Mask", "$.phone", options={"with": "#" * 100}),
)
POLICIES = messaging_policy("p", "t", filters=["schema", "own", "redact", "mask"]), messaging_policy("m", "marker")


@pytest.mark.parametrize(("writes", "reads"), [(V5, V5), (V311, V5), (V5, V311)])
def test_a_burst_is_filtered_changed_and_counted_as_single_messages_are(gateway, source, writes, reads):
    gateway.start(*POLICIES, *FILTERS)
    reader, writer = gateway.subscriber("reader", "t", "marker", version=reads), gateway.client("writer", writes)
    label = {"content_type": "application/json", "user_properties": [("a", "b")]} if writes == V5 else {}
    sent = [{"n": 0}, {"n": 1, "pilot": "Ana"}, {}, {"n": 3}, {"phone": 1, "n": 4}, {"n": 5, "pad": "x" * 2000}] * 2
    writer.send(*(writer.publication("t", json.dumps(each).encode(), **label) for each in sent))
    assert [writer.read().code != 0 for _ in sent] == [writes == V5 and not each for each in sent]
    source.publish("marker", MARKER)

    received = reader.messages_before()
    assert [json.loads(each.payload) for each in received] == [
        sent[0],
        {"n": 1},
        {"phone": "#" * 100, "n": 4},
        sent[5],
    ] * 2
    assert all(each.properties == (label if reads == V5 else {}) for each in received)
    assert gateway.outcomes("publish") == {"forwarded": 10, "filtered": 2}
    assert gateway.outcomes("deliver") == {"forwarded": 9, "filtered": 2}
    passes = [
        gateway.metric("sluicegate_filter_decisions_total", filter=name, decision="passed")
        for name in ("schema", "mask")
    ]
    assert passes == [10, 8]


def test_a_message_that_a_filter_makes_too_large_is_not_sent(gateway, source):
    reader = gateway.start(*POLICIES, *FILTERS).subscriber("reader", "t", "marker", maximum_packet_size=100)
    for content in (b'{"n":0}', b'{"n":1,"phone":1}', b'{"n":2}'):
        source.publish("t", content)
    source.publish("marker", MARKER)
    assert reader.payloads_before() == [b'{"n":0}', b'{"n":2}']
