from itertools import takewhile

import pytest
import yaml

from sluicegate.analysis.explain import explain
from sluicegate.analysis.requests import parse_request
from sluicegate.engine.compiler import compile_revision
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from support.mqtt import Kind, Packet
from support.tools import sluicegate

ACL = """\
topic read news/#
topic deny dev/lobby/up

user ana
topic plant/+/temp
topic deny plant/hr/temp
topic deny home/ana/diary
topic write star/*
topic write ${ClientID}/x
topic read with space/a
topic shared/secret

user b*
topic #
topic deny +/hr/#
topic $own/hr/x

user ana
topic write later

pattern write dev/%c/up
pattern home/%u/#
pattern shared/#
pattern deny shared/secret
pattern deny shared/%u
"""
TOPICS = [
    *("news", "news/a", "plant/a/temp", "plant/a/b/temp", "plant/hr/temp", "star/*", "star/a", "${ClientID}/x", "c1/x"),
    *("with space/a", "later", "dev/c1/up", "dev/lobby/up", "home/ana/diary", "home/ana/notes", "home/cy", "$own/hr/x"),
    *("$own/y", "shared/a", "shared/secret", "shared/cy", "shared/hr/a"),
]
CLIENTS = [("c1", None), ("lobby", None), ("c1", "ana"), ("lobby", "ana"), ("c1", "b*"), ("c1", "bo"), ("c1", "cy")]


def imported(text):
    outcome = sluicegate("import", "mosquitto", "-", stdin=text if isinstance(text, bytes) else text.encode())
    assert outcome.status == 0, outcome.err
    return outcome


def allows(text, action, topic, **client):
    revision = compile_revision(load_sources([Source("imported", text)]))
    return explain(revision, parse_request({"action": action, "topic": topic, **client}))["allowed"]


def topics_received(client):
    """All that the broker has sent so far: it answers a ping only after them."""
    client.send(Packet(Kind.PINGREQ))
    packets = iter(lambda: client.expect(Kind.SUBACK, Kind.PUBLISH, Kind.PINGRESP), None)
    before = takewhile(lambda packet: packet.kind != Kind.PINGRESP, packets)
    return {packet.topic for packet in before if packet.kind == Kind.PUBLISH}


def granted_by_mosquitto(broker):
    everything = ("#", "$own/#", "${ClientID}/x")
    broker.start(acl=ACL + "user root\n" + "".join(f"topic {each}\n" for each in everything))
    root = broker.client("root", user="root")
    for topic in TOPICS:
        assert root.publish(topic, b"kept", retain=True) < 0x80
    granted = set()
    for client_id, user in CLIENTS:
        reader = broker.client(client_id, user=user)
        reader.send_subscribe(*everything, qos=0)
        granted |= {(client_id, user, "Subscribe", topic) for topic in topics_received(reader)}
        for topic in TOPICS:
            with broker.client(client_id, user=user) as writer:  # some versions close the connection after a denial
                if writer.publish(topic, b"x") < 0x80:
                    granted.add((client_id, user, "Publish", topic))
    return granted


def test_the_manifests_grant_what_mosquitto_grants(broker):
    outcome = imported(ACL)
    revision = compile_revision(load_sources([Source("imported", outcome.out)]))
    ours = {
        (client_id, user, action, topic)
        for client_id, user in CLIENTS
        for action in ("Publish", "Subscribe")
        for topic in TOPICS
        if explain(
            revision, parse_request({"action": action, "topic": topic, "clientID": client_id, "user": user or ""})
        )["allowed"]
    }
    theirs = granted_by_mosquitto(broker)
    assert ours - theirs == set()
    # One user's denial of what a pattern grants cannot be kept from users that the file does not name.
    assert {(user, topic) for _, user, _, topic in theirs - ours} == {("bo", "shared/hr/a"), ("cy", "shared/hr/a")}
    assert "users that the file does not name lose +/hr/#" in outcome.err


def test_a_wildcard_in_an_identity_gets_nothing_from_a_pattern():
    text = imported("pattern read news/#").out
    assert [allows(text, "Subscribe", "news/a", clientID=name) for name in ("a", "a+", "#")] == [True, False, False]


@pytest.mark.parametrize(
    "data",
    [ACL.replace("\n", "\r\n").encode("utf-16"), ACL.encode("utf-8-sig"), ACL.replace("topic ", "\ttopic\t ").encode()],
    ids=["utf-16-crlf", "bom", "tabs"],
)
def test_a_file_means_the_same_however_it_is_saved(data):
    assert imported(data).out == imported(ACL).out


def test_names_that_yaml_would_misread_stay_text():
    names = ["no", "007", "1e+3", "y", "null", "a: b", "é\u202e"]
    _, _, policy = yaml.safe_load_all(imported("".join(f"user {name}\ntopic write a\n" for name in names)).out)
    assert policy["spec"]["clients"]["userIDs"] == names


def test_a_variable_in_a_topic_line_is_plain_text():
    outcome = imported("topic a/#\ntopic deny a/%c\ntopic b/%u")
    assert "<stdin>:2: %c is plain text" in outcome.err and "${UserID}" in outcome.err
    assert [allows(outcome.out, "Publish", topic) for topic in ("a/%c", "b/x", "a/b/c")] == [False, False, True]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Topic read a", "did you mean topic?"),
        ("topic reed a", "'reed' is not a kind of access"),
        ("topic deny a/#/b", "not a topic filter"),
        ("topic deny a # why", "a comment needs a line of its own"),
        ("topic deny\xa0a", "non-breaking space"),
        ("user", "needs a name"),
    ],
)
def test_a_line_that_mosquitto_refuses_is_an_error(line, cause):
    outcome = sluicegate("import", "mosquitto", "-", stdin=f"topic #\n{line}\n".encode())
    assert (outcome.status, outcome.out, outcome.err.startswith("<stdin>:2: ")) == (2, "", True)
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("line", "writable", "told"),
    [
        ("pattern write $SYS/broker/connection/%c/state", ["$SYS/broker/connection/${ClientID}/state"], []),
        ("topic readwrite $SYS/#", ["$SYS/broker/connection/+/state"], ["refuses"]),
        ("topic write $SYS/broker/uptime", [], ["refuses"]),
        ("topic write $share/#", [], ["refuses"]),
        ("pattern write dev-%c/up", ["dev-${ClientID}/up"], ["2.1"]),
    ],
)
def test_writing_is_granted_only_where_mosquitto_allows_it(line, writable, told):
    found = sluicegate("import", "mosquitto", "-", "-o", "json", stdin=line.encode()).json
    assert [
        item["spec"]["topic"] for item in found["items"] if "Publish" in item["spec"].get("actions", ())
    ] == writable
    warnings = " ".join(warning["message"] for warning in found["warnings"])
    assert [word for word in ("refuses", "2.1") if word in warnings] == told
