"""Binary and compressed content meets the same filters on every protocol, and goes on in its own format."""

import gzip

import cbor2
import pytest

from conformance.rig.terms import FAILED, FILTERED, FORWARDED, Message
from support.manifests import access_filter, messaging_policy, resource

FILTERS = access_filter("near", "Selector", "content.lat > 40"), access_filter("redact", "Redact", "$.pilot")
POLICY = messaging_policy("p", "*", filters=["near", "redact"])


def delivered(site, message):
    reader = site.client().subscribe("t")
    site.inject("t", message)
    return reader.receive().content


@pytest.mark.needs("subscribe")
def test_protobuf_is_read_by_the_schema_of_its_topic(site):
    definition = 'syntax = "proto3"; message Track { int32 lat = 1; string pilot = 2; }'
    schema = resource("MessageSchema", "track", format="Protobuf", definition=definition)
    site.serve(POLICY, *FILTERS, schema, topics=[{"topic": "t", "schema": {"name": "track"}}])
    near, far, pilot, unknown = b"\x08\x30", b"\x08\x0a", b"\x12\x03Ana", b"\x48\xff\x01"
    client = site.client()
    assert [client.publish("t", each) for each in (near, far, near + pilot[:-1])] == [FORWARDED, FILTERED, FAILED]
    assert delivered(site, near + pilot + unknown) == near + unknown


@pytest.mark.needs("subscribe", "metadata")
def test_a_message_says_its_own_format_and_compression(site):
    def packed(**fields):
        return Message(gzip.compress(cbor2.dumps(fields)), "application/cbor", {"content-encoding": "gzip"})

    client = site.serve(POLICY, *FILTERS).client()
    assert [client.publish("t", packed(lat=lat)) for lat in (48, 10)] == [FORWARDED, FILTERED]
    assert cbor2.loads(gzip.decompress(delivered(site, packed(lat=48, pilot="Ana")))) == {"lat": 48}
