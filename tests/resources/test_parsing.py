"""The models, as `parse_resource` reports on them: start from a valid object, break one thing, expect one message."""

import copy

import pytest

from sluicegate.resources.faults import InvalidInput, format_path
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.values import format_duration, parse_duration, parse_size

LISTENER = {"name": "mqtt", "protocol": "MQTT", "port": 1883}
VALID = {
    "MessagingEndpoint": {
        "listeners": [LISTENER],
        "broker": {"mqtt": {"port": 11883}},
        "limits": {"maxConnections": 9},
    },
    "ConnectionPolicy": {"clients": {"addresses": ["10.0.0.0/8"]}},
    "MessagingPolicy": {"topic": "a/*", "except": ["a/b"], "actions": ["Publish"], "clients": {"userIDs": ["*"]}},
    "AccessFilter": {"type": "Contains", "query": "x", "negate": True},
}
ENDPOINT, CONNECTION, POLICY, FILTER = VALID
ABSENT = object()


def manifest(kind, **changes):
    spec = {key: value for key, value in (VALID[kind] | changes).items() if value is not ABSENT}
    return {"apiVersion": "sluicegate.io/v1", "kind": kind, "metadata": {"name": "a"}, "spec": copy.deepcopy(spec)}


def faults(obj):
    with pytest.raises(InvalidInput) as raised:
        parse_resource(obj)
    return raised.value.faults


@pytest.mark.parametrize("kind", VALID)
def test_a_resource_is_written_back_as_it_was_read(kind):
    assert parse_resource(manifest(kind)).manifest() == manifest(kind)


@pytest.mark.parametrize(
    ("kind", "changes", "field", "told"),
    [
        (POLICY, {"clients": {"userID": ["a"]}}, "clients.userID", "did you mean userIDs?"),
        (POLICY, {"clients": {"user_ids": ["a"]}}, "clients.user_ids", "did you mean userIDs?"),
        (POLICY, {"clients": {}}, "clients", "at least one criterion"),
        (POLICY, {"clients": ABSENT}, "clients", "is required"),
        (POLICY, {"clients": ABSENT, "client": {}}, "client", "did you mean clients?"),
        (POLICY, {"clients": ["a"]}, "clients", "must be a mapping, not a list"),
        (POLICY, {"clients": {"userIDs": None}}, "clients.userIDs", "has no value"),
        (POLICY, {"clients": {"userIDs": []}}, "clients.userIDs", "is empty"),
        (POLICY, {"clients": {"userIDs": "ana"}}, "clients.userIDs", "must be a list"),
        (POLICY, {"clients": {"claims": {"a": [1]}}}, "clients.claims.a[0]", "quote it"),
        (POLICY, {"actions": ["publish"]}, "actions[0]", "did you mean Publish?"),
        (POLICY, {"actions": ["Publish", "Send"]}, "actions[1]", "does not apply to a topic"),
        (POLICY, {"topic": ABSENT}, "", "names no destination"),
        (POLICY, {"queue": "q"}, "queue", "cannot stand beside topic"),
        (POLICY, {"topic": "a" * 1025}, "topic", "the most is 1024"),
        (POLICY, {"topic": "\ud800"}, "topic", "Unicode"),
        (POLICY, {"filters": ["a; b"]}, "filters[0]", "'a; b' is not a Kubernetes name"),
        (POLICY, {"contentTypes": ["json"]}, "contentTypes[0]", "not a MIME type"),
        (POLICY, {"maxMessages": 0}, "maxMessages", "the least is 1"),
        (POLICY, {"maxMessagesTimeToLive": 30}, "maxMessagesTimeToLive", "with a unit"),
        (POLICY, {"zzz": 1}, "zzz", "use one of topic, "),
        (CONNECTION, {"clients": {"addresses": ["10.0.0.9-10.0.0.1"]}}, "clients.addresses[0]", "lower address first"),
        (CONNECTION, {"clients": {"addresses": ["10.0.0.*"]}}, "clients.addresses[0]", "not an address"),
        (FILTER, {"negate": "true"}, "negate", "without quotes"),
        (FILTER, {"query": True}, "query", "quote it"),
        (FILTER, {"query": {"type": "object"}}, "query", "block after |"),
        (FILTER, {"onError": "Ignore"}, "onError", "use one of Drop, DeadLetter, Disconnect"),
        (FILTER, {"deadLetter": {"topic": "dead/#"}}, "deadLetter.topic", "one destination"),
        (ENDPOINT, {"listeners": [LISTENER | {"port": "1883"}]}, "listeners[0].port", "whole number"),
        (ENDPOINT, {"listeners": [LISTENER | {"port": 65536}]}, "listeners[0].port", "the most is 65535"),
        (ENDPOINT, {"listeners": [LISTENER | {"adress": "::"}]}, "listeners[0].adress", "did you mean address?"),
        (ENDPOINT, {"listeners": [LISTENER, LISTENER | {"name": "b"}]}, "listeners[1].port", "is taken"),
        (ENDPOINT, {"listeners": [LISTENER | {"protocol": "STOMP"}]}, "listeners[0].protocol", "add broker.stomp"),
        (ENDPOINT, {"broker": {"mqtt": {"port": 1, "version": 4}}}, "broker.mqtt.version", "use one of 5, 3.1.1"),
        (ENDPOINT, {"broker": {"mqtt": {"port": 1, "host": "a b"}}}, "broker.mqtt.host", "characters"),
        (ENDPOINT, {"limits": {"maxMessageSize": "4MB"}}, "limits.maxMessageSize", "4Mi"),
    ],
    ids=range(36),
)
def test_one_mistake_gives_one_fault(kind, changes, field, told):
    [fault] = faults(manifest(kind, **changes))
    assert (fault.resource, format_path(fault.field)) == (f"{kind}/a", f"spec.{field}".rstrip("."))
    assert told in str(fault)
    assert fault.hint


def test_faults_around_the_spec_come_with_those_inside_it():
    obj = manifest(FILTER, negate=1) | {"metadata": {"name": "Not_A_Name"}, "staus": {}}
    assert {fault.field for fault in faults(obj)} == {("metadata", "name"), ("staus",), ("spec", "negate")}


def places(value):
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, step
            yield from places(inner)


@pytest.mark.parametrize("kind", VALID)
@pytest.mark.parametrize("nonsense", [None, 1.5, [[]], {1: {}}, ""], ids=repr)
def test_nonsense_anywhere_is_a_fault_in_plain_words(kind, nonsense):
    obj = manifest(kind)
    for parent, step in list(places(obj)):
        if step in ("query", "except"):  # these may be a number, or blank
            continue
        parent[step], original = nonsense, parent[step]
        told = " ".join(map(str, faults(obj)))
        assert not any(jargon in told for jargon in ("Input should", "tuple", "dictionary", "pydantic", "Value error"))
        parent[step] = original


@pytest.mark.parametrize(("text", "seconds"), [("30s", 30), ("1h30m", 5400), ("250ms", 0.25), ("0s", 0)])
def test_durations(text, seconds):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, text)


@pytest.mark.parametrize(("written", "size"), [(128, 128), ("256Ki", 262_144), ("1.5Mi", 1_572_864), ("2k", 2000)])
def test_sizes(written, size):
    assert parse_size(written) == size
