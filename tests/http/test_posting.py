import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V311
from support.processes import LOOPBACK, PATIENCE
from support.web import Web

OPEN = messaging_policy("open", "*")
JSON = "application/json"


def arrived(observer, source):
    source.publish("marker", MARKER, qos=2)
    return observer.messages_before()


def test_a_message_reaches_the_broker_as_it_was_sent(site, observer, source):
    web = site.serve(OPEN).web()
    for qos in range(3):
        path = f"/topics/a//b%20c/%C3%A9/../d?qos={qos}&property=k=1=2&property=k=3"
        assert web.post(path, b"\xff\x00", Content_Type="image/x; q=1").status == 204
    messages = arrived(observer, source)
    assert [(m.topic, m.payload, m.qos) for m in messages] == [("a//b c/é/../d", b"\xff\x00", qos) for qos in range(3)]
    assert messages[0].properties == {"content_type": "image/x; q=1", "user_properties": [("k", "1=2"), ("k", "3")]}
    assert site.outcomes("publish") == {"forwarded": 3}


def test_refusals_are_explained_logged_and_counted(site, observer, source):
    own = messaging_policy("own", "in/${ClientID}", filters=["short"], contentTypes=["text/*"])
    web = site.serve(own, access_filter("short", "ContentLength", "3")).web(Client_ID="d1", Content_Type="text/plain")
    assert web.post("/topics/in/d2").problem == 403
    assert web.post("/topics/in/d1", Content_Type=JSON).problem == 422
    filtered = web.post("/topics/in/d1", b"long")
    assert (filtered.problem, filtered.json()["policy"], filtered.json()["filter"]) == (422, "own", "short")
    assert arrived(observer, source) == []
    assert site.outcomes("publish") == {"denied": 1, "filtered": 2}
    site.gateway.record(event="refused", client="d1", action="Publish", destination="in/d2", protocol="HTTP")


def test_malformed_requests_are_refused_and_nothing_is_published(site, observer, source):
    web = site.serve(OPEN).web()
    topics = ["a/%23", "a/+", "a%00", "a%0A", "a%EF%BF%BF", "a%FF", "a%zz", "x" * 65_536]
    queries = ["qos=3", "qos=-1", "qos=1&qos=1", "qos=", "retain=yes", "retian=true", "expiry=0", "property=bare"]
    for path in [*(f"/topics/{topic}" for topic in topics), *(f"/topics/t?{query}" for query in queries)]:
        assert web.post(path).problem == 400, path[:40]
    assert web.post("/topics/t", Content_Encoding="gzip").problem == 415
    assert web.post("/topics/t", Sec_Fetch_Site="cross-site").problem == 403
    assert [web.post(path).problem for path in ("/topics/", "/nothing", "/topics", "/queues/q")] == [404, 404, 405, 501]
    assert arrived(observer, source) == []


@pytest.mark.parametrize("chunked", [False, True])
def test_content_over_the_limit_is_refused(site, chunked):
    web = site.serve(OPEN, limits={"maxMessageSize": 1024}).web()
    body = (lambda size: iter([b"x" * 1000, b"x" * (size - 1000)])) if chunked else (lambda size: b"x" * size)
    assert web.post("/topics/t", body(1024)).status == 204
    assert web.post("/topics/t", body(1025)).problem == 413


def test_a_client_that_expects_100_sends_content_only_if_it_can_be_taken(site):
    site.serve(OPEN, limits={"maxMessageSize": 1024})
    head = b"POST /topics/t HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
    with socket.create_connection((LOOPBACK, site.port), PATIENCE) as client:
        client.sendall(head % 2)
        assert client.recv(999).startswith(b"HTTP/1.1 100")
        client.sendall(b"ok")
        assert client.recv(999).startswith(b"HTTP/1.1 204")
        client.sendall(head % 10**12)
        assert client.recv(999).startswith(b"HTTP/1.1 413")


def test_the_rate_limit_outlives_connections(site):
    site.serve(messaging_policy("slow", "*", rateLimit={"messages": 2, "per": "1h"}))
    answers = [site.web(Client_ID="a").post("/topics/t") for _ in range(3)]
    assert [answer.status for answer in answers] == [204, 204, 429]
    assert 1700 < int(answers[2].headers["Retry-After"]) <= 1800
    assert site.web(Client_ID="b").post("/topics/t").status == 204


def test_a_filtered_message_is_answered_once_the_broker_has_its_dead_letter(site, observer, source):
    short = access_filter("short", "ContentLength", "1", onReject="DeadLetter")
    web = site.serve(OPEN, short, filters=["short"], deadLetter={"topic": "dead"}).web(Client_ID="d1")
    assert web.post("/topics/t", b"long").problem == 422
    (letter,) = arrived(observer, source)
    assert (letter.topic, letter.payload) == ("dead", b"long")
    assert {("sluicegate-destination", "t"), ("sluicegate-client-id", "d1")} <= set(
        letter.properties["user_properties"]
    )
    assert web.post("/topics/dead").problem == 403
    site.broker.start(acl="topic readwrite t\n")
    assert web.post("/topics/t", b"long").problem == 502


def test_what_the_broker_will_not_do_is_never_answered_with_204(site):
    site.broker.start(acl="topic readwrite ok\n", retain_available=False, max_qos=1, max_packet_size=200)
    web = site.serve(OPEN).web()
    assert web.post("/topics/ok?qos=2").status == 204
    assert web.post("/topics/other").problem == 403
    assert web.post("/topics/ok?retain=true").problem == 501
    assert web.post("/topics/ok", b"x" * 200).problem == 413
    site.broker.stop()
    down = web.post("/topics/ok")
    assert down.problem == 502
    assert str(site.broker.port) not in down.json()["detail"]
    site.broker.start()
    assert web.post("/topics/ok").status == 204


def test_a_broker_without_mqtt_5_carries_no_label_so_none_is_believed(site):
    typed = messaging_policy("typed", "typed", contentTypes=[JSON])
    web = site.serve(typed, OPEN, broker={"version": "3.1.1"}).web(Content_Type=JSON)
    reader = site.broker.subscriber("reader", "t", version=V311)
    assert web.post("/topics/t?retain=true&qos=2", b"{}").status == 204
    assert reader.receive().payload == b"{}"
    assert web.get("/topics/t").contents == ["{}"]
    assert web.post("/topics/typed", b"{}").problem == 422
    assert web.post("/topics/t?property=a=b").problem == 501


def test_requests_at_once_share_a_login_and_all_arrive(site, observer, source):
    site.serve(OPEN)

    def post_many(sender):
        with Web(site.port) as web:
            return {web.post(f"/topics/t?qos={number % 3}", f"{sender}-{number}").status for number in range(15)}

    with ThreadPoolExecutor(8) as pool:
        assert set().union(*pool.map(post_many, range(8))) == {204}
    assert len({message.payload for message in arrived(observer, source)}) == 120
    assert site.broker.process.output().count(" as sluicegate~") == 1


def test_absent_clients_are_told_of_what_came_by_http(site):
    site.serve(messaging_policy("p", "jobs", disconnectedClientNotification=True), notifications={"interval": "1s"})
    reports = site.broker.subscriber("reports", "sluicegate/disconnected")
    van = site.gateway.client("van", clean=False, session_expiry=600)
    assert van.subscribe("jobs") == [1]
    van.disconnect()
    assert site.web().post("/topics/jobs").status == 204
    assert json.loads(reports.receive().payload)["MessagesArrived"] == [{"TopicString": "jobs", "MessageCount": 1}]
