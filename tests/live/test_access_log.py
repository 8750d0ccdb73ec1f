"""The access log's file and its stalls, and the export to a collector."""

import json
import os
import ssl
import threading

import pytest

from support.certificates import Authority
from support.collector import Collector, attributes
from support.gateway import sluicegate
from support.manifests import messaging_policy
from support.mqtt_packets import Kind, Will
from support.processes import eventually

OPEN = messaging_policy("open", "open/*")
QUICK = {"interval": "100ms"}
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def file(gateway):
    gateway.arguments += ["--access-log", path := gateway.folder / "access.jsonl"]
    return path


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def flood(client, count):
    """Each has a long topic of its own, and so a large record."""
    client.send(*(client.publication(f"open/{number:02000}", qos=0) for number in range(count)))


def test_repeats_are_folded_and_all_is_written_at_the_end(gateway, file):
    client = gateway.start(OPEN, accessLog={"interval": "1h"}).client("d\u2028", will=Will("open/will"))
    for hits in (101, 201):
        assert [client.publish("open/a") for _ in range(100)] == [0] * 100
        assert gateway.metric("sluicegate_policy_grants_total", policy="open") == hits
    gateway.process.terminate()
    records = parsed(file.read_text())
    assert [(each["action"], each.get("topic"), each.get("stage"), each["count"]) for each in records] == [
        ("Connect", None, None, 1),
        ("Publish", "open/will", None, 1),
        ("Publish", "open/a", "publish", 200),
        ("Disconnect", None, None, 1),
    ]


def test_a_reload_turns_it_on_and_off_and_a_rotated_file_is_reopened(gateway, file):
    file.write_text('{"cut":')
    client = gateway.start(OPEN).client("d")

    def publish(topic):
        assert [client.publish(topic) for _ in range(3)] == [0] * 3

    publish("open/0")
    gateway.reload(OPEN, accessLog=QUICK)
    publish("open/0")
    gateway.reload(OPEN, accessLog={"interval": "200ms"})
    eventually(lambda: "open/0" in file.read_text(), "the first record")
    rotated = file.rename(file.with_suffix(".1"))
    publish("open/1")
    gateway.reload(OPEN)
    publish("open/2")
    gateway.process.terminate()
    for text, topic in ((rotated.read_text().removeprefix('{"cut":\n'), "open/0"), (file.read_text(), "open/1")):
        assert [each["topic"] for each in parsed(text) for _ in range(each["count"])] == [topic] * 3


def test_a_file_that_cannot_be_opened_stops_the_start(gateway):
    gateway.write(gateway.text(OPEN, accessLog={}))
    result = sluicegate("run", gateway.manifests, "--access-log", gateway.folder / "no" / "such")
    assert result.returncode == 2 and "--access-log" in result.stderr


@pytest.mark.parametrize("on_full", ["Wait", "Drop"])
def test_a_stalled_output_stops_traffic_or_counts_what_is_lost(gateway, file, on_full):
    os.mkfifo(file)
    client = gateway.start(OPEN, accessLog=QUICK | {"onFull": on_full}).client("d")
    threading.Thread(target=flood, args=(client, 5000), daemon=True).start()
    if on_full == "Wait":
        eventually(lambda: gateway.metric("sluicegate_access_log_stalled"), "the stall")
        gateway.dial().send_connect("late")
    else:
        eventually(lambda: gateway.outcomes("publish") == {"forwarded": 5000}, "all messages passing")
        assert gateway.metric("sluicegate_records_lost_total", output="access_log")
    read = []
    reader = threading.Thread(target=lambda: read.append(file.read_text()), daemon=True)
    reader.start()
    eventually(lambda: gateway.outcomes("publish") == {"forwarded": 5000}, "all messages passing")
    gateway.process.terminate()
    reader.join()
    records = parsed(read[0])
    lost = sum(each.get("lost", 0) for each in records)
    assert lost + sum(each["count"] for each in records if each.get("client") == "d") == 5002
    assert bool(lost) == (on_full == "Drop")


def test_nothing_passes_while_the_log_waits(gateway, file):
    os.mkfifo(file)
    client = gateway.start(OPEN, accessLog=QUICK).client("d")
    gateway.record(event="access log stalled")
    client.send(client.publication("open/a"))
    assert [gateway.get("/healthz")[0] for _ in range(20)] == [200] * 20
    assert gateway.outcomes("publish") == {}
    with file.open():
        client.expect(Kind.PUBACK)


def test_records_and_spans_reach_a_collector_and_messages_stay_unchanged(gateway):
    authority = Authority(gateway.folder)
    gateway.add_secret("ca", **authority.secret)
    gateway.add_secret("own", **authority.issue("collector").secret)
    gateway.add_secret("headers", Authorization="Bearer word\n")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*(gateway.secrets / "own" / key for key in ("tls.crt", "tls.key")))
    with Collector(tls) as collector:
        otlp = {"url": collector.url, "caSecretName": "ca", "headersSecretName": "headers"}
        gateway.start(OPEN, telemetry={"otlp": otlp})
        reader, writer = gateway.subscriber("reader", "open/a"), gateway.client("writer")
        sampled = f"00-{TRACE}-{PARENT}-01"
        for parent in (sampled, sampled, f"00-{TRACE}-{PARENT}-00", f"00-{'0' * 32}-{PARENT}-01", f"{sampled}-more"):
            assert writer.publish("open/a", user_properties=[("traceparent", parent)]) == 0
            assert reader.receive().properties["user_properties"] == [("traceparent", parent)]
        writer.publish("closed", user_properties=[("traceparent", sampled)])
        gateway.process.terminate()
    assert {(span.trace_id.hex(), span.parent_span_id.hex()) for span in collector.spans} == {(TRACE, PARENT)}
    assert [(span.name, attributes(span)["outcome"]) for span in collector.spans] == [
        *[("sluicegate publish", "forwarded"), ("sluicegate deliver", "forwarded")] * 2,
        ("sluicegate publish", "denied"),
    ]
    assert sum(each["count"] for each in map(attributes, collector.logs) if each.get("stage") == "deliver") == 5
    assert {headers["Authorization"] for headers in collector.headers} == {"Bearer word"}
    assert not gateway.records(action="Connect")


def test_a_collector_that_is_down_stops_nothing_and_gets_the_records_later(gateway, file):
    with Collector() as collector:
        collector.status = 503
        client = gateway.start(OPEN, accessLog=QUICK, telemetry={"otlp": {"url": collector.url}}).client("d")
        gateway.record(event="collector unavailable")
        assert client.publish("open/a") == 0
        collector.status = 200
        eventually(lambda: len(collector.logs) == 2, "the records")
    assert [each.body.string_value for each in collector.logs] == file.read_text().splitlines()
