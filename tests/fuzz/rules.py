"""A topic filter with `$filter/` prefixes or a topic query, then a NUL, then content for its rules to judge."""

from contextlib import suppress

from fuzz.selectors import CLIENT, PROPERTIES
from sluicegate.dialects.subscriptions import FilterSyntaxError, decode, parse_subject, split_rules
from sluicegate.enforcement.subscribing import select_topics
from sluicegate.filters.api import QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.rules import compile_rules
from support.engine import revision
from support.rules import as_prefix, topic_query

_REVISION = revision(
    topics=[
        {"topic": "stock/*", "contentType": "application/xml", "meta": "<Stock market='x'><Bid>1</Bid></Stock>"},
        {"topic": "track/+", "meta": "<Track/>text<!-- note -->"},
    ]
)
_XML = b"<?xml version='1.0'?><a xmlns:p='u' n='2'><b>1</b><p:c>x</p:c><!-- note --><b/></a>"
_FILTERS = [
    as_prefix("a/#", "ContentLength:8000", "!Contains:b"),
    as_prefix("+/b", r"Regex@1:(?i)^<[a-z?]+\s.{2,9}|\pL$"),
    as_prefix("a", "Selector:n > 1 AND s LIKE 'n%'"),
    as_prefix("a", "XPath:/a[@n > 1 and count(//b[text()]) = 1]/b[last()] | //*[local-name() = 'c']"),
    as_prefix("a", "!XPath:contains(concat(., 'x'), substring(name(/*), 1, 2)) or -sum(//b) div 2 mod 3"),
    topic_query("//Stock[@market='x']/Bid/ancestor::key/following-sibling::*[1]"),
    as_prefix(topic_query("(//key[starts-with(@oid, 'track')] | /topics/key/comment())[position() < 3]"), "Contains:a"),
    "$share/workers/jobs/+",
]
WORDS = [
    *(b"$filter/", b"$share/", b"$xpath/", b"%2F", b"%25", b"XPath:", b"Regex:", b"ContentLength:", b"Contains:"),
    *(b"namespace::", b"preceding::", b"node()", b"processing-instruction(", b"translate(", b"id(", b"lang(", b".."),
]
SEEDS = [b"%b\0%b" % (text.encode(), _XML) for text in _FILTERS]
FINDINGS = []


def check(data):
    text, _, content = data.partition(b"\0")
    encoded, key = split_rules(text.decode(errors="ignore"))
    with suppress(QueryError, FilterSyntaxError):
        if (query := parse_subject(key).query) is not None:
            assert select_topics(_REVISION, query)[1] <= {0, 1}
    try:
        rules = compile_rules([decode(rule) for rule in encoded], _REVISION.spec.subscriber_filter_types)
    except QueryError as refusal:
        # Whatever a type raises is turned into a refusal, for the sake of plugins. A built-in must not need that.
        cause = refusal
        while isinstance(cause, QueryError) and cause.__cause__:
            cause = cause.__cause__
        assert isinstance(cause, QueryError) or str(cause) not in refusal.message, repr(cause)
        return
    for step in rules.steps:
        with suppress(ContentError):
            verdict = step.check(Message("a/b", content, "application/xml", properties=PROPERTIES), CLIENT)
            assert isinstance(verdict, Verdict)
