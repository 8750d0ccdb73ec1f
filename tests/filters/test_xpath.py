import pytest

from sluicegate.filters.registry import find_type
from sluicegate.filters.topic_query import TopicDocument, check_meta
from sluicegate.plugin import Client, ContentError, Message, QueryError, Verdict, try_filter

ORDER = '<!--c--><order id="7"><div>2</div><item n="a">5</item><item n="b">20</item><?p x?><or-else/></order>'
TRUE = [
    *("/order", "order/item", "/", ".", "2", "'text'", "//item[. > 10]/@n = 'b'", "sum(//item) div //div = 12.5"),
    *("//div * 2 = 4", "count(/order/*) = 4", "- - 2 = 2", "//missing | //or-else", "(//item)[last()] = 20"),
    *("/comment()", "//processing-instruction('p')", "//item[1]/following-sibling :: item", "false() or .5 < 1."),
    "contains(concat(//@id, ']'), \"7]\")",
]
FALSE = ["/item", "item", "0", "''", "number('x')", "//item[3]", "/order/@id != 7", "/order and /other"]


def rule(query, content):
    return find_type("XPath").compile_rule(query)(Message("t", content.encode()), Client())


@pytest.mark.parametrize("query", TRUE + FALSE)
def test_truth(query):
    expected = Verdict.PASS if query in TRUE else Verdict.REJECT
    assert try_filter("XPath", query)(ORDER) is rule(query, ORDER) is expected


def test_options_declare_prefixes():
    check = try_filter("XPath", "/g:a/g:*", {"g": "urn:g"})
    assert [check('<a xmlns="urn:g"><b/></a>'), check("<a><b/></a>")] == [Verdict.PASS, Verdict.REJECT]
    with pytest.raises(QueryError, match="prefix"):
        try_filter("XPath", "/a", {"xmlns:g": "urn:g"})


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("", "position 1"),
        ("/a[", "position 4"),
        ("/a] or /b[1", "position 3"),
        ("/a[contain(., 'x')]", "position 4.*did you mean contains"),
        ("/a[g:b]", "position 4.*not declared"),
        ("/a[$v]", "variables"),
        ("document('other.xml')", "no function"),
        ("count(1)", "position 7.*select nodes"),
        ("'a'/b", "select nodes"),
        ("contains(.)", "number of arguments"),
        ("chlid::a", "did you mean child"),
        ("/a = 'x", "never closed"),
        ("(" * 500 + "1" + ")" * 500, "nested"),
    ],
    ids=range(13),
)
def test_a_bad_query_is_refused_before_any_message_reaches_it(query, told):
    with pytest.raises(QueryError, match=told):
        try_filter("XPath", query)


@pytest.mark.parametrize(
    "query", ["//*[count(//*[count(//*[count(//*[//*]) > 1]) > 1]) < 0]", "//namespace::*", "id(.)"]
)
def test_a_rule_that_no_document_could_afford_is_refused(query):
    with pytest.raises(QueryError):
        find_type("XPath").compile_rule(query)


@pytest.mark.parametrize(
    ("query", "content"),
    [
        ("//*[count(//*[count(//*) > 1]) < 0]", "<b/>" * 2000),
        ("//b[count(following::b) < 0]", "<b/>" * 20_000),
        ("count(//b | //c) < 0", "<b/><c/>" * 50_000),
        ("//b = //c", "<b>1</b><c>2</c>" * 50_000),
        ("contains(/a/b, /a/c)", f"<b>{'a' * 200_000}</b><c>{'a' * 100_000}b</c>"),
        ("//*[string-length(.) < 0]", "<b>" * 250 + "a" * 2_000_000 + "</b>" * 250),
        ("string(//comment())", ("<b/>" + "<!---->" * 30) * 4000),
    ],
    ids=range(7),
)
def test_a_rule_fails_on_a_document_that_it_cannot_afford(query, content):
    assert isinstance(rule(query, "<a><b>x</b><c>y</c></a>"), Verdict)
    with pytest.raises(ContentError, match="too costly"):
        rule(query, f"<a>{content}</a>")


@pytest.mark.parametrize(
    "query", ["//item[price > 48]", "sum(//price) > 5", "/order/item/@sku = 's9'", "//*[local-name() = 'note']"]
)
def test_ordinary_rules_work_on_a_large_document(query):
    items = (f'<item sku="s{n}"><price>{n % 50}</price><note>{"word " * 12}</note></item>' for n in range(10_000))
    assert rule(query, f"<order>{''.join(items)}</order>") is Verdict.PASS


TOPICS = [
    ("stock/*", "application/json", "<StockData><Market>LSE</Market></StockData>"),
    ('q"<&', "", "<Weather/>windy"),
    ("inner", "text/xml", '<key oid="stock/*"/>'),
]


@pytest.mark.parametrize(
    ("query", "selected"),
    [
        ("//StockData", (0,)),
        ("//key", (0, 1, 2)),
        ("topics/key[2]", (1,)),
        ("//key[@contentMime = 'text/xml']/@oid", (2,)),
        ("""//key[@oid = 'q"<&']""", (1,)),
        ("//key/key", (2,)),
        ("//Weather | //Market[. = 'LSE']", (0, 1)),
        ("//text()", (0, 1)),
        ("/topics", ()),
        ("/", ()),
        ("//Nothing", ()),
    ],
)
def test_topic_queries(query, selected):
    assert TopicDocument(TOPICS).select(query) == selected


@pytest.mark.parametrize("query", ["count(//key)", "//key[", "report(/)", "//key" + " " * 4096, "//*[//*[//*]]"])
def test_bad_topic_queries(query):
    with pytest.raises(QueryError):
        TopicDocument(TOPICS * 200).select(query)


def test_a_topic_query_works_on_the_most_topics_that_an_endpoint_may_have():
    document = TopicDocument([(f"t/{n}", "", "<StockData/>") for n in range(10_000)])
    assert document.select("//key[@oid = 't/5']") == (5,)
    assert len(document.select("//StockData")) == 10_000


@pytest.mark.parametrize("meta", ["<a>", "</key><key>", "<g:a/>", "&e;", '<?xml version="1.0"?><a/>'])
def test_bad_meta(meta):
    with pytest.raises(QueryError, match="not an XML fragment at line 1"):
        check_meta(meta)
