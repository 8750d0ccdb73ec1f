"""ContentLength, Contains and Regex."""

import pytest

from sluicegate.filters.registry import find_type
from sluicegate.plugin import Client, ContentError, Message, QueryError, Verdict, try_filter

PASS, REJECT, UNKNOWN = Verdict


@pytest.mark.parametrize(
    ("kind", "query", "content", "verdict"),
    [
        ("ContentLength", "8000", "x" * 8000, PASS),
        ("ContentLength", "8000", "x" * 8001, REJECT),
        ("ContentLength", "1Ki\n", "x" * 1024, PASS),
        ("ContentLength", "1", "é", REJECT),
        ("ContentLength", "0", "", PASS),
        ("Contains", "é", "café", PASS),
        ("Contains", "a.c", "abc", REJECT),
        ("Contains", "Spam", "spam", REJECT),
        ("Contains", "spam", b"\xff\x00spam", PASS),
        ("Regex", "^caf.$", "café", PASS),
        ("Regex", "(?i)SPAM", "buy spam", PASS),
        ("Regex", "a.b", b"a\xffb", PASS),
        ("Regex", "(a+)+$", "a" * 100_000 + "!", REJECT),
    ],
    ids=range(13),
)
def test_verdicts(kind, query, content, verdict):
    assert try_filter(kind, query)(content) is verdict


@pytest.mark.parametrize("kind", ["Contains", "Regex"])
def test_a_charset_is_honoured_but_hides_nothing(kind):
    check, label = try_filter(kind, "spam"), "text/plain; charset=utf-16le"
    assert check("spam".encode("utf-16-le"), content_type=label) is PASS
    assert check("eggs".encode("utf-16-le"), content_type=label) is REJECT
    assert check(b"spam", content_type=label) is UNKNOWN
    assert check(b"\xff\xfespam") is UNKNOWN
    with pytest.raises(ContentError):
        check(b"\xff", content_type="text/plain; charset=utf-8")


@pytest.mark.parametrize(
    ("kind", "query", "told"),
    [
        ("ContentLength", "-1", "not a size"),
        ("ContentLength", "1.5", "not a size"),
        ("Contains", "", "empty"),
        ("Regex", "ab(?=c)", "position 3.*lookaround"),
        ("Regex", "(", "missing \\)"),
    ],
)
def test_bad_queries(kind, query, told):
    with pytest.raises(QueryError, match=told):
        try_filter(kind, query)


@pytest.mark.parametrize(
    "kind", ["ContentLength", "Contains", "Regex", "Selector", "JSONSchema", "XMLSchema", "Redact", "XSLT"]
)
def test_an_unknown_option_is_an_error(kind):
    with pytest.raises(QueryError) as raised:
        try_filter(kind, "1", {"ignoreCase": "true"})
    assert raised.value.option == "ignoreCase"


def test_a_regex_rule_is_limited_by_its_size_and_that_of_the_content():
    rule, large = find_type("Regex").compile_rule, Message("t", b"ab" * 2**21)
    assert rule("error|fail(ed|ure)")(large, Client()) is REJECT
    assert rule("a[ab]{200}c")(Message("t", b"ab" * 1000), Client()) is REJECT
    with pytest.raises(ContentError, match="too costly"):
        rule("a[ab]{200}c")(large, Client())
    with pytest.raises(QueryError, match="too large"):
        rule(r"\pL{1000}")


@pytest.mark.parametrize("kind", ["Contains", "Regex"])
def test_neither_a_final_line_break_nor_a_json_escape_hides_text(kind):
    check = try_filter(kind, "top/secrét\n")
    found = ['["top/secrét"]', r'{"\"a\\": "\u0074op\/secr\u00e9t"}', r'"top\/secrét"']
    absent = [r'["\\u0074op/secrét"]', r"top\/secrét", r"[INFO] C:\users"]
    assert [check(text) for text in found + absent] == [Verdict.PASS] * 3 + [Verdict.REJECT] * 3
