"""A filter may replace the content, and nothing else."""

import json

import pytest

from support import codes
from support.manifests import access_filter, messaging_policy, stylesheet
from support.mqtt import MARKER, V5, V311, Will

JSON, XML = "application/json", "application/xml"
RECORD = '{"name": "ana", "salary": 100}'
DECLARED = [{"topic": "staff", "contentType": JSON}]
PRIVACY = (
    messaging_policy("payroll", "*", clients={"clientIDs": ["payroll"]}),
    messaging_policy("others", "*", filters=["no-salary"]),
    access_filter("no-salary", "Redact", "$.salary"),
)


def test_a_redaction_is_private_to_its_subscriber(gateway, observer, version):
    gateway.start(*PRIVACY, topics=DECLARED)
    payroll, clerk = (gateway.subscriber(name, "staff", version=version, qos=2) for name in ("payroll", "clerk"))
    for qos in (0, 1, 2):
        clerk.publish("staff", RECORD, qos)
        assert json.loads(clerk.receive().payload) == {"name": "ana"}
        assert payroll.receive().payload == observer.receive().payload == RECORD.encode()


def test_topic_flags_and_properties_are_untouched(gateway, source):
    gateway.start(*PRIVACY)
    properties = {"content_type": JSON, "correlation_data": b"7", "user_properties": [("salary", "stays")]}
    source.publish("staff", RECORD, retain=True, **properties)
    message = gateway.subscriber("clerk", "staff").receive()
    assert (message.topic, message.qos, message.retain, message.properties) == ("staff", 1, True, properties)
    assert b"salary" not in message.payload


@pytest.mark.parametrize("version", [V5, V311])
def test_on_publishing_the_broker_gets_the_new_content_of_messages_and_wills(gateway, observer, version):
    redaction = access_filter("no-salary", "Redact", "$.salary", stages=["Publish"])
    gateway.start(PRIVACY[1], redaction, topics=DECLARED)
    client = gateway.client("clerk", version, will=Will("staff", RECORD.encode()))
    assert client.publish("staff", RECORD, qos=2) == codes.SUCCESS
    client.vanish()
    assert [json.loads(observer.receive().payload) for _ in range(2)] == [{"name": "ana"}] * 2


def test_a_delivery_that_grows_past_its_clients_limit_is_dropped_acknowledged_and_counted(gateway, source):
    doubling = stylesheet('<b><xsl:value-of select="concat(., .)"/></b>')
    gateway.start(messaging_policy("p", "t", filters=["double"]), access_filter("double", "XSLT", doubling))
    reader = gateway.subscriber("reader", "t", maximum_packet_size=128, receive_maximum=1)
    for size in (70, 10):
        source.publish("t", f"<a>{'x' * size}</a>", content_type=XML)
    source.publish("t", MARKER)
    assert [content.count(b"x") for content in reader.payloads_before()] == [20]
    assert gateway.outcomes("deliver") == {"forwarded": 2, "discarded": 1}


def test_a_selector_tells_equal_messages_apart_by_their_correlation_data(gateway, source):
    gateway.start(messaging_policy("p", "*", filters=["f"]), access_filter("f", "Selector", "JMSCorrelationID = 'k7'"))
    reader = gateway.subscriber("reader", "t")
    for correlation in (b"k6", b"k7"):
        source.publish("t", "same", correlation_data=correlation)
    assert reader.receive().properties["correlation_data"] == b"k7"
