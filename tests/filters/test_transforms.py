"""Redact and XSLT."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.filters.registry import find_type
from sluicegate.plugin import Client, ContentError, Message, QueryError, Verdict, try_filter


@pytest.mark.parametrize(
    ("paths", "before", "after"),
    [
        ("$.a", '{"a":1,"b":2}', '{"b":2}'),
        ("$.b\r\n\r\n  $.a.c\n", '{"a":{"c":1},"b":2}', '{"a":{}}'),
        ("$.a\n$.a.b\n$..b", '{"a":{"b":1},"c":[{"b":2}]}', '{"c":[{}]}'),
        ("$[0]\n$[2]\n$[-1]", "[0,1,2,3,4]", "[1,3]"),
        ("$[?@.age < 18]", '[{"age":9},{"age":30}]', '[{"age":30}]'),
        ("$[?match(@, 'a+')]\n$[?search(@, '^x')]", '["aa","aab","xy",1]', '["aab",1]'),
        ("$.name", '{"n\\u0061me":1}', "{}"),
        ("$.b", ' {\n  "a": 1,\n  "b": 2\n}\n', ' {\n  "a": 1\n}\n'),
        (
            "$.x",
            '{"x":0,"n":[1.10,1E2,-0,123456789012345678901234567890,0.1000000000000000000001],"s":"\\u00e9é"}',
            '{"n":[1.10,1E2,-0,123456789012345678901234567890,0.1000000000000000000001],"s":"\\u00e9é"}',
        ),
    ],
    ids=range(9),
)
def test_redaction_changes_nothing_else(paths, before, after):
    assert try_filter("Redact", paths)(before) == after.encode()


def test_content_with_nothing_to_remove_passes_as_it_is():
    assert try_filter("Redact", "$..a")('{"b": 1}') is try_filter("Redact", "$[0]")('"text"') is Verdict.PASS


@pytest.mark.parametrize(("codec", "label"), [("latin-1", "; charset=iso-8859-1"), ("utf-16", ""), ("utf-8-sig", "")])
def test_redaction_keeps_the_charset(codec, label):
    redacted = try_filter("Redact", "$.é")('{"é":1,"b":"ü"}'.encode(codec), content_type="application/json" + label)
    assert redacted == '{"b":"ü"}'.encode(codec)


def without_a(value):
    if isinstance(value, dict):
        return {key: without_a(inner) for key, inner in value.items() if key != "a"}
    return [without_a(inner) for n, inner in enumerate(value) if n != 1] if isinstance(value, list) else value


@given(
    st.recursive(
        st.integers() | st.text('a",]}\\', max_size=3),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from('ab"'), inner),
    ),
    st.sampled_from([None, 1]),
)
def test_redaction_agrees_with_deleting(value, indent):
    value = {"b": value, "a": 0}
    assert json.loads(try_filter("Redact", "$..a\n$..[1]")(json.dumps(value, indent=indent))) == without_a(value)


@pytest.mark.parametrize("content", ['{"a":1,"a":2}', "{"])
def test_what_cannot_be_redacted_is_an_error(content):
    with pytest.raises(ContentError):
        try_filter("Redact", "$[0]")(content)


def test_redact_takes_any_number_of_values():
    content = json.dumps({"a": 1, "b": [0] * 200_000})
    assert [json.loads(try_filter("Redact", path)(content)).keys() for path in ("$.a", "$..a")] == [{"b"}] * 2


def test_a_dot_in_a_path_matches_no_line_break():
    content = json.dumps(["\r", "\n", "\u2028", "."])
    assert json.loads(try_filter("Redact", "$[?match(@, '.')]")(content)) == ["\r", "\n"]
    assert json.loads(try_filter("Redact", "$[?search(@, '[.]')]")(content)) == ["\r", "\n", "\u2028"]


def test_a_union_of_children_keeps_their_order():
    template = '<o><xsl:for-each select="text() | b | @k">[<xsl:value-of select="."/>]</xsl:for-each></o>'
    query = stylesheet(f'<xsl:template match="a">{template}</xsl:template>')
    assert b"[0][1][2][4]" in try_filter("XSLT", query)('<a k="0">1<b>2</b><c>3</c>4<!--5--></a>')


@pytest.mark.parametrize(
    ("paths", "told"),
    [
        ("$.a\npilot.name", "line 2, column 1"),
        ("$", "whole content"),
        (" \n", "no JSONPath"),
        ("$[?match(@, '(')]", "regular expression"),
        ("$[?match(@, @)]", "written out"),
    ],
)
def test_bad_paths(paths, told):
    with pytest.raises(QueryError, match=told):
        try_filter("Redact", paths)


def test_a_subscribers_redaction_is_limited():
    assert find_type("Redact").compile_rule("$..a")(Message("t", b'{"a":1}'), Client()) == b"{}"
    with pytest.raises(QueryError, match="subscriber"):
        find_type("Redact").compile_rule("$..*..*..*")


def stylesheet(body, output='omit-xml-declaration="yes"'):
    start = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">'
    return f"{start}<xsl:output {output}/>{body}</xsl:stylesheet>"


def on_root(body, **settings):
    return stylesheet(f'<xsl:template match="/">{body}</xsl:template>', **settings)


WITHOUT_PHONES = stylesheet(
    '<xsl:strip-space elements="*"/><xsl:template match="phone"/>'
    '<xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>'
)


def test_xslt_replaces_content_and_leaves_the_original_alone():
    message = Message("t", b'<a n="1"> <phone>5</phone> <b/> </a>')
    for check in (find_type("XSLT").compile(WITHOUT_PHONES, {}), find_type("XSLT").compile_rule(WITHOUT_PHONES)):
        assert check(message, Client()).strip() == b'<a n="1"><b/></a>'
    assert message.xml().text == " "


def test_xslt_writes_text_and_the_charset_of_the_label():
    check = try_filter("XSLT", on_root('<xsl:value-of select="a"/>', output='method="text"'))
    assert check("<a>é</a>") == "é".encode()
    assert check("<a>é</a>".encode("latin-1"), content_type="text/xml; charset=iso-8859-1") == b"\xe9"
    assert check("<a/>") == b""


def test_xslt_output_can_be_read_under_the_same_label():
    label = "text/xml; charset=iso-8859-1"
    output = try_filter("XSLT", on_root("<b>é€</b>", output='encoding="UTF-8"'))("<a/>", content_type=label)
    assert b"UTF-8" not in output
    assert Message("t", output, label).xml().text == "é€"


@pytest.mark.parametrize(
    "body",
    [
        '<xsl:message terminate="yes"><xsl:value-of select="."/></xsl:message>',
        '<xsl:apply-templates select="/"/>',
    ],
)
def test_a_stylesheet_that_stops_is_an_error_that_quotes_nothing(body, capfd):
    with pytest.raises(ContentError) as raised:
        try_filter("XSLT", on_root(body))("<a>secret</a>")
    assert "secret" not in str(raised.value) + capfd.readouterr().err


@pytest.mark.parametrize(
    "query",
    [
        stylesheet('<xsl:include href="FILE"/>'),
        stylesheet('<xsl:import href="FILE"/>'),
        on_root("<xsl:copy-of select=\"document('FILE')\"/>"),
        on_root("<a b=\"{document('FILE')}\"/>"),
        on_root('<e:document xmlns:e="http://exslt.org/common" href="FILE"/>'),
        '<!DOCTYPE s [<!ENTITY e SYSTEM "FILE">]>' + on_root("&e;"),
    ],
    ids=range(6),
)
def test_a_stylesheet_touches_no_file(tmp_path, query):
    (tmp_path / "other.xsl").write_text(stylesheet(""))
    with pytest.raises(QueryError):
        try_filter("XSLT", query.replace("FILE", str(tmp_path / "other.xsl")))


@pytest.mark.parametrize("query", ["<a", "<a/>", on_root('<xsl:value-of select="a["/>'), on_root("<xsl:nope/>")])
def test_bad_stylesheets(query):
    with pytest.raises(QueryError, match="stylesheet"):
        try_filter("XSLT", query)


@pytest.mark.parametrize(
    "body",
    [
        '<xsl:call-template name="again"/>',
        '<xsl:apply-templates select="."/>',
        '<xsl:apply-templates select="* | .."/>',
        '<xsl:apply-templates select=".//."/>',
        '<xsl:for-each select="/"><xsl:apply-templates/></xsl:for-each>',
        '<xsl:for-each select="//*">' * 6 + "<a/>" + "</xsl:for-each>" * 6,
    ],
    ids=range(6),
)
def test_a_subscribers_stylesheet_cannot_loop(body):
    with pytest.raises(QueryError, match=r"subscriber|too costly"):
        find_type("XSLT").compile_rule(on_root(body))


def test_a_subscribers_stylesheet_that_doubles_at_each_level_fails_on_deep_content():
    twice = stylesheet('<xsl:template match="a"><b/><xsl:apply-templates/><xsl:apply-templates/></xsl:template>')
    check = find_type("XSLT").compile_rule(twice)
    assert check(Message("t", b"<a><a/></a>"), Client()).count(b"<b/>") == 3
    with pytest.raises(ContentError, match="too costly"):
        check(Message("t", b"<a>" * 30 + b"</a>" * 30), Client())
