import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from sluicegate.filters import message as message_module
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message


def message(content, content_type="application/octet-stream"):
    return Message("t", content.encode() if isinstance(content, str) else content, content_type)


def test_a_filter_cannot_change_what_the_next_one_sees():
    first = Message("t", b'{"a": [1]}', properties={"k": "v"})
    first.json()["a"].append(2)
    assert first.json() == first.shared_json() == {"a": [1]}
    with pytest.raises(AttributeError):
        first.destination = "other"
    with pytest.raises(TypeError):
        first.properties["k"] = "other"
    second = message("<a><b/></a>")
    second.xml().clear()
    assert len(second.xml()) == 1


@pytest.mark.parametrize("content", ["{}", "{"])
def test_content_is_parsed_once_even_if_that_fails(monkeypatch, content):
    parsed, parse = [], message_module.parse_json
    monkeypatch.setattr(message_module, "parse_json", lambda *args: parsed.append(args) or parse(*args))
    one, outcomes = message(content), []
    for _ in range(2):
        try:
            outcomes.append(one.json())
        except ContentError as error:
            outcomes.append(str(error))
    assert (len(parsed), outcomes[0]) == (1, outcomes[1])


def test_new_content_keeps_the_rest_and_is_parsed_afresh():
    old = Message("t", b"1", "a/b", 2, True, {"k": "v"}, "<M/>")
    assert old.json() == 1
    new = old.with_content(b"2")
    assert (new.json(), new.destination, new.content_type) == (2, "t", "a/b")
    assert (new.qos, new.retain, dict(new.properties), new.meta) == (2, True, {"k": "v"}, "<M/>")


@pytest.mark.parametrize(
    ("codec", "label"),
    [
        ("utf-8", ""),
        ("utf-8-sig", ""),
        ("utf-16", ""),
        ("utf-32", ""),
        ("utf-16", "; charset=utf-8"),
        ("utf-16-le", "; charset=UTF-16"),
        ("utf-16-be", "; charset=utf-16"),
        ("utf-16-le", ";charset=UTF-16LE"),
        ("latin-1", '; Charset="ISO-8859-1"'),
        ("cp1252", '; note="a;charset=utf-8"; charset=windows-1252'),
    ],
)
def test_charsets_are_honoured(codec, label):
    assert message("café".encode(codec), "a/b" + label).text() == "café"
    assert message('"café"'.encode(codec), "a/b" + label).json() == "café"
    assert message("<a>café</a>".encode(codec), "a/b" + label).xml().text == "café"


@pytest.mark.parametrize("charset", ["utf-7", "punycode", "unicode_escape", "zlib", "", "utf-8; charset=utf-16"])
def test_a_charset_that_could_disguise_content_is_an_error(charset):
    with pytest.raises(ContentError, match="charset"):
        message("a", f"text/plain; charset={charset}").text()


@pytest.mark.parametrize(
    "content",
    ['{"a":1,"a":2}', '{"a":1,"\\u0061":2}', '[{"b":{"a":1,"a":1}}]', '{"a":1,"a":"\\u003a"}', '{"a":1,"a":"\\u003A"}'],
)
def test_a_repeated_key_is_an_error(content):
    with pytest.raises(ContentError, match="repeats a key"):
        message(content).json()


awkward = st.text(alphabet=':\\u03aA"é', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward, inner, max_size=3),
)


@given(values)
def test_valid_json_is_read_exactly(value):
    assert repr(message(json.dumps(value)).json()) == repr(value)


def test_an_escaped_colon_is_no_repeated_key():
    assert message(r'{"a":["\u003a","\\u003a"]}').json() == {"a": [":", "\\u003a"]}


@pytest.mark.parametrize(
    "content",
    [
        '{"secret": NaN}',
        '{"secret"',
        "[" * 255 + "]" * 255,
        "[" * 100_000,
        b'"secret\xff"',
        "",
        "\ufeff\ufeff1",
        "[" + "[]," * 500_000 + "1]",
        " " * 2**24 + "1",
    ],
    ids=range(9),
)
def test_unreadable_json_is_an_error_that_quotes_nothing(content):
    with pytest.raises(ContentError) as raised:
        message(content).json()
    assert "secret" not in str(raised.value)


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    "content",
    [
        "<secret>",
        "<secret:a/>",
        "<a>" * 300 + "</a>" * 300,
        f'<!DOCTYPE a [<!ENTITY e0 "secret">{LAUGHS}]><a>&e9;</a>',
        f'<!DOCTYPE a [<!ENTITY e0 "secret">{LAUGHS}]><a>&e4;&e4;</a>',
        '<!DOCTYPE a [<!ATTLIST a secret CDATA "1">]><a/>',
        '<?xml version="1.0" encoding="UTF-7"?><a/>',
        "<a>" + "x" * 2**24 + "</a>",
        "",
        '<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>',
        "<!DOCTYPE a [<!ENTITY % p \"<!ENTITY e 'secret'>\">%p;]><a>&e;</a>",
        '<!DOCTYPE a SYSTEM "x" [%p;<!ATTLIST a secret CDATA "1">]><a/>',
        "<a>" + "<!---->" * 3000 + "</a>",
        "<a>" * 300 + "x" * 10_100_000 + "</a>" * 300,
    ],
    ids=range(14),
)
def test_unreadable_xml_is_an_error_that_quotes_nothing(content):
    with pytest.raises(ContentError) as raised:
        message(content).xml()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("label", "declared", "used", "is_read"),
    [
        ("latin-1", None, "latin-1", True),
        (None, "latin-1", "latin-1", True),
        ("latin-1", "windows-1252", "latin-1", True),
        ("utf-16", "utf-16", "utf-16", True),
        ("latin-1", None, "utf-8", False),
        (None, "latin-1", "utf-8", False),
        (None, "latin-1", "utf-8-sig", False),
        ("utf-8", "latin-1", "utf-8", False),
        ("latin-1", "koi8-r", "latin-1", False),
    ],
)
def test_xml_has_one_reading(label, declared, used, is_read):
    text = (f'<?xml version="1.0" encoding="{declared}"?>' if declared else "") + "<a>Köln</a>"
    sent = Message(
        "t",
        text.replace("latin-1", "ISO-8859-1").encode(used),
        f"text/xml{f';charset={label}' if label else ''}".replace("latin-1", "latin1"),
    )
    if is_read:
        assert sent.xml().text == "Köln"
    else:
        with pytest.raises(ContentError, match=r"claims another charset|reads it differently"):
            sent.xml()


def test_long_text_and_many_parts_are_read():
    assert len(message(f"<a>{'x' * 10_100_000}</a>").shared_xml().root.text) == 10_100_000
    assert len(message(f"<a>{'<b/>' * 510_000}</a>").shared_xml().root) == 510_000
    assert len(message(f"[{'[1],' * 510_000}1]").shared_json()) == 510_001


def test_the_names_of_earlier_documents_are_forgotten():
    early = message("<early/>")
    early.xml()
    for batch in range(30):
        message("<a>" + "".join(f"<{'x' * 200}-{batch}-{n}/>" for n in range(1000)) + "</a>").xml()
    assert etree.memory_debugger.dict_size() < 10_000
    assert early.xml().tag == "early"


def test_only_the_latest_large_messages_keep_their_parse():
    messages = [message(json.dumps([str(n) * 2_000_000])) for n in range(3)]
    parses = [each.shared_json() for each in messages]
    assert messages[2].shared_json() is parses[2]
    assert messages[0].shared_json() is not parses[0]


def test_internal_entities_are_seen_as_a_receiver_sees_them():
    assert message('<!DOCTYPE a [<!ENTITY e "<b>x</b>">]><a>&e;</a>').xml().findtext("b") == "x"


@pytest.mark.parametrize(
    ("doctype", "outside"),
    [
        ('[<!ENTITY e SYSTEM "{}">]', "needle"),
        ('[<!ENTITY % p SYSTEM "{}"> %p;]', '<!ENTITY e "needle">'),
        ('SYSTEM "{}"', '<!ENTITY e "needle">'),
    ],
)
def test_xml_reads_no_file(tmp_path, doctype, outside):
    (tmp_path / "outside").write_text(outside)
    with pytest.raises(ContentError):
        message(f"<!DOCTYPE a {doctype.format((tmp_path / 'outside').as_uri())}><a>&e;</a>").xml()
