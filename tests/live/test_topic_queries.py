"""`$xpath/` subscribes to the `topics` entries whose facts an expression selects."""

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER
from support.rules import as_prefix, topic_query

OPEN = messaging_policy("open", "*", except_=["quotes/insider"])
TOPICS = [
    {"topic": "ticker", "meta": "<StockData market='NYSE'/>"},
    {"topic": "quotes/*", "contentType": "text/csv", "meta": "<StockData market='LSE'/>"},
    {"topic": "sky/*/wind", "meta": "<Weather/>"},
]
STOCKS = topic_query("//StockData")


def reaching(reader, source):
    """The topics on which a message reaches `reader`, once for each copy."""
    for topic in ("ticker", "quotes/a/b", "quotes/insider", "sky/a/wind", "sky/a/rain", "unlisted"):
        source.publish(topic)
    source.publish("marker", MARKER)
    return [message.topic for message in reader.messages_before()]


def test_a_query_delivers_the_selected_topics_that_policy_grants(gateway, source, version):
    gateway.start(OPEN, topics=TOPICS)
    selections = {
        "//StockData": ["ticker", "quotes/a/b"],
        "//StockData[@market='NYSE']/@market": ["ticker"],
        "/topics/key[@contentMime='text/csv']": ["quotes/a/b"],
        "//key[@oid='sky/*/wind']": ["sky/a/wind"],
        "//Nothing": [],
    }
    for expression, topics in selections.items():
        reader = gateway.subscriber("reader", topic_query(expression), "marker", version=version)
        assert reaching(reader, source) == topics, expression


def test_the_selection_follows_reloads(gateway, source, version):
    reader = gateway.start(OPEN, topics=TOPICS).subscriber("reader", STOCKS, "marker", version=version)
    gateway.reload(OPEN, topics=[{"topic": "unlisted", "meta": "<StockData/>"}, TOPICS[1]])
    reader.unsubscribe("a round trip to the broker")
    assert reaching(reader, source) == ["quotes/a/b", "unlisted"]
    assert reader.unread == [], "the client heard of the gateway's own subscribing"


def test_rules_cascade_after_a_query(gateway, source, heard):
    gateway.start(OPEN, topics=TOPICS)
    source.publish("ticker", "stored", retain=True)
    reader = gateway.subscriber("reader", as_prefix(STOCKS, "ContentLength:6", "!Contains:spam"))
    assert heard(reader, "spam", "too long", "fine", topic="ticker") == ["stored", "fine"]


def test_a_query_and_a_plain_subscription_end_separately(gateway, source):
    gateway.start(OPEN, topics=TOPICS)
    for ended, left in ((STOCKS, ["ticker"]), ("ticker", ["ticker", "quotes/a/b"])):
        reader = gateway.subscriber("reader", "ticker", STOCKS, "marker")
        assert reader.unsubscribe(ended) == [codes.SUCCESS]
        assert reaching(reader, source) == left


def test_a_bad_query_refuses_only_itself(gateway):
    reader = gateway.start(OPEN, topics=TOPICS).client("reader")
    assert reader.subscribe(topic_query("//["), "$xpath/", "ticker") == [codes.IMPLEMENTATION_SPECIFIC] * 2 + [1]
