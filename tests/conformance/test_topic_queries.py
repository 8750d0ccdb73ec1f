"""A topic query subscribes to the `topics` entries whose facts an expression selects."""

import pytest

from conformance.rig.terms import FILTERED, FORWARDED, Message, Subscription, TopicQuery
from support.manifests import access_filter, messaging_policy

pytestmark = pytest.mark.needs("topic queries")

OPEN = messaging_policy("open", "*", except_=["quotes/insider"])
TOPICS = [
    {"topic": "ticker", "meta": "<StockData market='NYSE'/>"},
    {"topic": "quotes/*", "contentType": "text/csv", "meta": "<StockData market='LSE'/>"},
    {"topic": "sky/*/wind", "meta": "<Weather/>"},
]
STOCKS = TopicQuery("//StockData")


def assert_reached_by_just(site, reader, *expected):
    for topic in ("unlisted", "sky/a/rain", "quotes/insider", "ticker", "quotes/a/b", "sky/a/wind"):
        site.inject(topic, topic)
    assert reader.texts(len(expected)) == list(expected)
    assert reader.has_nothing_more(expected[0])


@pytest.mark.variants
def test_a_query_delivers_the_selected_topics_that_a_policy_grants(site):
    site.serve(OPEN, topics=TOPICS)
    selections = {
        "//StockData": ["ticker", "quotes/a/b"],
        "//StockData[@market='NYSE']/@market": ["ticker"],
        "/topics/key[@contentMime='text/csv']": ["quotes/a/b"],
        "//key[@oid='sky/*/wind']": ["sky/a/wind"],
    }
    for expression, topics in selections.items():
        assert_reached_by_just(site, site.client().subscribe(TopicQuery(expression)), *topics)


def test_a_query_may_select_nothing_but_must_be_well_formed(site):
    site.serve(OPEN, topics=TOPICS)
    assert [site.client().may_subscribe(TopicQuery(text)) for text in ("//Nothing", "//[")] == [True, False]


@pytest.mark.needs("retained")
def test_the_selection_follows_reloads(site):
    reader = site.serve(OPEN, topics=TOPICS).client().subscribe(STOCKS)
    site.inject("unlisted", Message("stored", retain=True))
    site.serve(OPEN, topics=[{"topic": "unlisted", "meta": "<StockData/>"}, TOPICS[1]])
    assert reader.texts(1) == ["stored"]  # So the broker has the new subscription.
    assert_reached_by_just(site, reader, "unlisted", "quotes/a/b")
    assert reader.connection.unread() == 0, "the client heard of the gateway's own subscribing"


def test_filters_and_rules_apply_to_each_message_of_a_query(site):
    site.serve(OPEN, access_filter("short", "ContentLength", "6"), filters=["short"], topics=TOPICS[:1])
    reader = site.client().subscribe(STOCKS, "!Contains:spam")
    query = Subscription(STOCKS, ("!Contains:spam",)).topic_filter()
    for text, outcome in (("too long", FILTERED), ("spam", FILTERED), ("fine", FORWARDED)):
        assert reader.offer("ticker", text) == outcome
        assert reader.explain("Subscribe", query, Message(text))["allowed"] == (outcome == FORWARDED)
