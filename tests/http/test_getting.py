from urllib.parse import quote

import pytest

from support.manifests import access_filter, connection_policy, messaging_policy
from support.mqtt import MARKER

OPEN = messaging_policy("open", "*")
JSON = "application/json"
OVERLAPPING = [{"topic": "a/1", "meta": "<One/>"}, {"topic": "a/2"}, {"topic": "a/*", "meta": "<One/><Rest/>"}]


def retain(source, **contents):
    for topic, content in contents.items():
        source.publish(topic.replace("_", "/"), content, retain=True)


def test_the_form_of_a_list(site, source):
    source.publish(
        "t/text", "é\n", retain=True, content_type="text/plain", user_properties=[("k", "first"), ("k", "second")]
    )
    source.publish("t/bytes", b"\xff\x00", retain=True)
    listed = site.serve(OPEN).web().get("/topics/t/+").json()
    assert sorted(listed["messages"], key=lambda message: message["topic"]) == [
        {"topic": "t/bytes", "contentType": "application/octet-stream", "properties": {}, "contentBase64": "/wA="},
        {"topic": "t/text", "contentType": "text/plain", "properties": {"k": "first"}, "content": "é\n"},
    ]
    assert listed["truncated"] is False


def test_each_message_is_authorized_filtered_and_only_then_ruled(site, source):
    policy = messaging_policy("p", "t/*", except_=["t/secret"], filters=["redact"])
    site.serve(policy, access_filter("redact", "Redact", "$.pin"), topics=[{"topic": "t/*", "contentType": JSON}])
    retain(source, t_a='{"n":1,"pin":7}', t_b='{"n":2}', t_secret='{"n":3}', t_bad="{")
    web = site.web()
    assert sorted(web.get("/topics/t/%23").contents) == ['{"n":1}', '{"n":2}']
    assert site.outcomes("deliver") == {"forwarded": 2, "denied": 1, "failed": 1}
    assert web.get("/topics/t/+?filter=Contains:n&filter=" + quote("!Selector:content.n = 1")).contents == ['{"n":2}']
    assert web.get("/topics/t/+?filter=Contains:pin").contents == []


def test_what_cannot_be_subscribed_to(site):
    web = site.serve(messaging_policy("p", "t/*"), messaging_policy("d", "${$}*")).web()
    assert [web.get(f"/topics/{text}").problem for text in ("%23", "+/a", "$queue/t/a")] == [403] * 3
    malformed = ["/t/a%23", "/$share/g/t/a", "/t/a?filter=Regex:(", "/t/a?filter=XSLT:x", "/t/a?filters=Contains:x"]
    malformed += ["", "?xpath=//[", "/t/a?xpath=//A", "/t/a?" + "&".join(["filter=Contains:x"] * 9)]
    assert [web.get(f"/topics{text}").problem for text in malformed] == [400] * len(malformed)
    assert web.get("/topics/t/a?" + "&".join(["filter=Contains:" + "%20" * 4080] * 8)).contents == []


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_query_lists_each_topic_that_it_selects_once(site, source, version):
    web = site.serve(OPEN, topics=OVERLAPPING, broker={"version": version}).web()
    retain(source, a_1="1", a_2="2", a_3="3", b="b")
    assert sorted(web.get("/topics?xpath=//One").contents) == ["1", "3"]
    assert web.get("/topics?xpath=//One&filter=Contains:3").contents == ["3"]
    assert web.get("/topics?xpath=//Nothing").contents == []


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_list_is_whole_or_says_that_it_is_cut(site, source, version):
    retain(source, **{f"t_{number}": "x" for number in range(300)})
    web = site.serve(OPEN, broker={"version": version}).web()
    answers = [web.get(f"/topics/t/+?limit={limit}").json() for limit in (300, 299)]
    assert [(len(answer["messages"]), answer["truncated"]) for answer in answers] == [(300, False), (299, True)]


def test_a_list_is_cut_by_size(site, source):
    retain(source, **{f"t_{number}": "x" * 3 * 2**20 for number in range(6)})
    answer = site.serve(OPEN).web().get("/topics/t/+").json()
    assert (len(answer["messages"]), answer["truncated"]) == (5, True)


def test_a_missing_filter_fails_the_request(site, source):
    retain(source, t="x")
    assert site.serve(messaging_policy("p", "t", filters=["missing"])).web().get("/topics/t").problem == 422


def test_a_withheld_delivery_is_dead_lettered(site, source):
    retain(source, t="long")
    letters = site.broker.subscriber("letters", "dead")
    short = access_filter("short", "ContentLength", "1", onReject="DeadLetter")
    assert (
        site.serve(OPEN, short, filters=["short"], deadLetter={"topic": "dead"}).web().get("/topics/t").contents == []
    )
    assert ("sluicegate-stage", "Deliver") in letters.receive().properties["user_properties"]


def test_a_stream_has_the_retained_messages_and_then_the_live_ones(site, source):
    retain(source, t_old="keep old")
    events = site.serve(OPEN).events("/topics/t/+?filter=!Contains:drop")
    for content in ("keep\n\ndata: forged", "drop", MARKER):
        source.publish("t/new", content)
    assert events.contents_before() == ["keep old", "keep\n\ndata: forged"]


def test_revocation_reaches_a_stream(site, source):
    marker = messaging_policy("marker", "t/marker")
    events = site.serve(OPEN).events("/topics/t/+", Client_ID="watcher")

    def heard(content):
        source.publish("t/a", content)
        source.publish("t/marker", MARKER)
        return events.contents_before()

    assert heard("1") == ["1"]
    site.serve(marker)
    assert heard("2") == []
    site.serve(OPEN)
    assert heard("3") == ["3"]
    site.serve(OPEN, connection_policy(clients={"clientIDs": ["other"]}))
    assert events.last_problem()["status"] == 403


def test_a_stream_ends_with_the_broker(site):
    events = site.serve(OPEN).events("/topics/t")
    site.broker.stop()
    assert events.last_problem()["status"] == 502


def test_a_list_long_enough_for_the_broker_to_have_cut_it_says_so(site, source):
    retain(source, **{f"t_{number}": "x" for number in range(1000)})
    assert site.serve(OPEN).web().get("/topics/t/+").json()["truncated"] is True
