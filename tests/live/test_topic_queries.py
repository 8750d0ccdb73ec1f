"""A `$xpath/` subscription beside others, in MQTT's SUBSCRIBE and UNSUBSCRIBE."""

from support import codes
from support.manifests import messaging_policy
from support.mqtt import MARKER
from support.rules import topic_query

OPEN = messaging_policy("open", "*")
TOPICS = [{"topic": topic, "meta": "<StockData/>"} for topic in ("ticker", "quotes/*")]
STOCKS = topic_query("//StockData")


def reaching(reader, source):
    """The topics on which a message reaches `reader`, once for each copy."""
    for topic in ("ticker", "quotes/a/b", "unlisted"):
        source.publish(topic)
    source.publish("marker", MARKER)
    return [message.topic for message in reader.messages_before()]


def test_a_query_and_a_plain_subscription_end_separately(gateway, source):
    gateway.start(OPEN, topics=TOPICS)
    for ended, left in ((STOCKS, ["ticker"]), ("ticker", ["ticker", "quotes/a/b"])):
        reader = gateway.subscriber("reader", "ticker", STOCKS, "marker")
        assert reader.unsubscribe(ended) == [codes.SUCCESS]
        assert reaching(reader, source) == left


def test_a_bad_query_refuses_only_itself(gateway):
    reader = gateway.start(OPEN, topics=TOPICS).client("reader")
    assert reader.subscribe(topic_query("//["), "$xpath/", "ticker") == [codes.IMPLEMENTATION_SPECIFIC] * 2 + [1]
