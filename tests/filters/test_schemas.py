"""JSONSchema and XMLSchema."""

import itertools
import json
import random
import re

import pytest

from sluicegate.filters.chain import compile_filter, run_chain
from sluicegate.filters.registry import find_type
from sluicegate.plugin import Client, ContentError, Message, QueryError, Verdict, try_filter
from sluicegate.resources.access_filter import AccessFilterSpec

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "object", "required": ["lat"]}, {"lat": 1}, {}),
        ({"prefixItems": [{"type": "string"}]}, ["a", 1], [1]),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"$defs": {"n": {"type": "integer"}}, "items": {"$ref": "#/$defs/n"}}, [1], [True]),
        ({"minimum": -(2**63)}, -(2**63), -(2**63) - 1),
        ({"pattern": "^(a+)+$"}, "aa", "a" * 1000 + "!"),
    ],
    ids=range(6),
)
def test_json_validity(schema, valid, invalid):
    check = try_filter("JSONSchema", json.dumps(schema))
    assert [check(json.dumps(valid)), check(json.dumps(invalid))] == [Verdict.PASS, Verdict.REJECT]


def test_names_data_and_other_keywords_are_no_misspellings():
    schema = {"properties": {"typo": {"const": {"tipe": 1}, "example": 1, "unit": "m", "x-type": 1}}}
    assert try_filter("JSONSchema", json.dumps(schema))("{}") is Verdict.PASS


@pytest.mark.parametrize("draft", [{}, {"$schema": DRAFT_7}], ids=["2020-12", "7"])
@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [
        (r"^[a-z\d-_]+$", "a1-_", "A"),
        (r"^[\w-.]+$", "a-.", "é"),
        (r"^\d\D\s\S\W$", "1\u0663\ufeff\x85é", "\u0663x x."),
        ("^a.b$", "a b", "a\rb"),
        ("^a$", "a", "a\n"),
        (r"^[[a&&b~~]+\<\_{x}$", "[&~<_{x}", "c<_{x}"),
        (r"^[^]\cJ[\b]\ud83d\ude00\p{Lu}$|[]", "\n\n\b😀É", "x"),
        (r"\bcat\b", "écat", "scat"),
    ],
    ids=range(8),
)
def test_a_pattern_means_what_it_does_in_javascript(draft, pattern, valid, invalid):
    check = try_filter("JSONSchema", json.dumps(draft | {"pattern": pattern}))
    assert [check(json.dumps(valid)), check(json.dumps(invalid))] == [Verdict.PASS, Verdict.REJECT]


@pytest.mark.parametrize(("extra", "verdict"), [(True, Verdict.PASS), (1.0, Verdict.REJECT), (2**90, Verdict.REJECT)])
def test_unique_items_with_long_integers(extra, verdict):
    content = [{"n": n} for n in (1, 2**90, 2**90 + 1, extra)]
    assert try_filter("JSONSchema", '{"uniqueItems": true}')(json.dumps(content)) is verdict


def test_an_unknown_format_is_ignored():
    schema = '{"prefixItems": [{"format": "int32"}, {"format": "date-time"}]}'
    check = try_filter("JSONSchema", schema, {"validateFormats": "true"})
    assert [check('[1, "2020-01-01T00:00:00Z"]'), check('[1, "soon"]')] == [Verdict.PASS, Verdict.REJECT]


def test_formats_are_checked_when_asked():
    assert try_filter("JSONSchema", '{"format": "date"}')('"soon"') is Verdict.PASS
    assert try_filter("JSONSchema", '{"format": "date"}', {"validateFormats": "true"})('"soon"') is Verdict.REJECT


@pytest.mark.parametrize(
    ("schema", "told"),
    [
        ('{\n"type": }', "line 2, column 9"),
        ('{"properties": {"a": {"type": "text"}}}', "at properties.a.type"),
        ('{"type": "string", "type": "number"}', "repeats a key"),
        ('"{}"', "not a JSON object"),
        ('{"$ref": "#/$defs/missing"}', "missing"),
        ('{"pattern": "(?=a)"}', "lookaround"),
        ('{"requried": ["a"]}', "did you mean required"),
        ('{"properties": {"a": {"anyOf": [{"maxlength": 1}]}}}', r"at properties.a.anyOf\[0\].*mean maxLength"),
        ('{"$ref": "#/components/a", "components": {"a": {"item": {}}}}', "did you mean items"),
    ],
)
def test_bad_json_schemas(schema, told):
    with pytest.raises(QueryError, match=told):
        try_filter("JSONSchema", schema)


def test_a_json_schema_reads_no_file(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(QueryError, match="reads no file"):
        try_filter("JSONSchema", json.dumps({"$ref": (tmp_path / "other.json").as_uri()}))


def xsd(body):
    return f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{body}</xs:schema>'


def list_of(kind, most="unbounded"):
    item = f'<xs:element name="b" maxOccurs="{most}"><xs:complexType><xs:attribute name="v" type="{kind}"/>'
    sequence = f"<xs:sequence>{item}</xs:complexType></xs:element></xs:sequence>"
    return xsd(f'<xs:element name="a"><xs:complexType>{sequence}</xs:complexType></xs:element>')


def items(values):
    return "<a>" + "".join(f'<b v="{value}"/>' for value in values) + "</a>"


@pytest.mark.parametrize("count", [2, 6000])
def test_xml_validity(count):
    numbers, ids = try_filter("XMLSchema", list_of("xs:int")), try_filter("XMLSchema", list_of("xs:ID"))
    names = [f"n{n}" for n in range(count)]
    assert numbers(items(range(count))) is ids(items(names)) is Verdict.PASS
    assert numbers(items([*range(count), "x"])) is ids(items([*names, "n0"])) is Verdict.REJECT
    assert numbers(items(range(count)).replace("a>", "c>")) is Verdict.REJECT


def matching(pattern):
    restriction = f'<xs:restriction base="xs:string"><xs:pattern value="{pattern}"/></xs:restriction>'
    check = try_filter(
        "XMLSchema", xsd(f'<xs:element name="a"><xs:simpleType>{restriction}</xs:simpleType></xs:element>')
    )
    return lambda text: check(f"<a>{text}</a>") is Verdict.PASS


@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [
        ("[0-9]{1,3}|([0-9]{5})x?", "12345", "1234567"),
        (r"\p{L}+", "中文한é", "中1"),
        (r"[\p{L} ]{1,70}", "中" * 70, "中" * 71),
        (r"[\P{L}a]+", "1a", "b"),
        (r"[a-z-[^aeiou]]", "a", "b"),
        (r"[a-z-[b-y-[c]]]+", "acz", "b"),
        (r"[\t-~]+[\--9][a-][\]^]", "a\t[\\5-]", "é5-]"),
        (r"[^\s\d]\p{IsGreek}[\i-[:]]", "aβc", "1βc"),
        (".{0,4000}", "x" * 4000, "x" * 4001),
        ("(ab){2,100000}", "abab", "ab"),
    ],
    ids=range(10),
)
def test_xsd_patterns(pattern, valid, invalid):
    matches = matching(pattern)
    assert (matches(valid), matches(invalid)) == (True, False)


def test_xsd_repetition_agrees_with_python():
    choose = random.Random(1).choice
    words = ["".join(letters) for length in range(7) for letters in itertools.product("ab", repeat=length)]

    def pattern(depth):
        def piece():
            atom = f"({pattern(depth - 1)})" if depth and choose([0, 0, 1]) else choose(["a", "b", "[ab]"])
            return atom + choose(["", "", "?", "*", "+", "{2}", "{1,3}", "{0,5}", "{2,}"])

        return "|".join("".join(piece() for _ in range(choose([1, 2]))) for _ in range(choose([1, 1, 2])))

    for text in (pattern(1) for _ in range(100)):
        assert list(filter(matching(text), words)) == list(filter(re.compile(text).fullmatch, words)), text


def test_white_space_around_a_date_does_not_count_but_around_text_it_does():
    day = '<xs:simpleType name="day"><xs:restriction base="xs:date"/></xs:simpleType>'
    ten = '<xs:restriction base="xs:string"><xs:length value="10"/></xs:restriction>'
    code = f'<xs:simpleType name="code">{ten}</xs:simpleType>'
    parts = '<xs:choice><xs:element name="d" type="day"/><xs:element name="c" type="code"/></xs:choice>'
    parts += '<xs:attribute name="t" type="xs:time"/>'
    root = f'<xs:element name="a"><xs:complexType>{parts}</xs:complexType></xs:element>'
    check = try_filter("XMLSchema", xsd(day + code + root))
    assert check('<a t="10:00:00 "><d>\n  2020-01-01\n</d></a>') is Verdict.PASS
    assert check("<a><d> 2020-13-01 </d></a>") is check("<a><c> 2020-01-01 </c></a>") is Verdict.REJECT


def test_validation_stops_at_the_first_of_many_errors():
    assert try_filter("XMLSchema", list_of("xs:int"))(items(["x"] * 300_000)) is Verdict.REJECT


@pytest.mark.parametrize(("schema", "told"), [("<a", "line 1"), ("<a/>", "bad schema"), (list_of("xs:nope"), "line 1")])
def test_bad_xml_schemas(schema, told):
    with pytest.raises(QueryError, match=told):
        try_filter("XMLSchema", schema)


@pytest.mark.parametrize("element", ["include", "import", "redefine"])
def test_an_xml_schema_reads_no_file(tmp_path, element):
    (tmp_path / "other.xsd").write_text(xsd(""))
    with pytest.raises(QueryError, match="another document"):
        try_filter("XMLSchema", xsd(f'<xs:{element} schemaLocation="{tmp_path}/other.xsd"/>'))


@pytest.mark.parametrize(
    ("kind", "plain", "content", "costly"),
    [
        ("JSONSchema", '{"items": {"type": "integer"}}', "[1]", '{"items": {"$ref": "#"}}'),
        ("XMLSchema", list_of("xs:int"), items([1]), list_of("xs:int", most=5000)),
    ],
    ids=["json", "xml"],
)
def test_a_subscribers_schema_is_limited(kind, plain, content, costly):
    check = find_type(kind).compile_rule(plain)
    assert check(Message("t", content.encode()), Client()) is Verdict.PASS
    with pytest.raises(ContentError, match="too costly"):
        check(Message("t", content.encode().ljust(2**22)), Client())
    with pytest.raises(QueryError, match="cannot use"):
        find_type(kind).compile_rule(costly)


def rejection(kind, query, content, content_type, **fields):
    step = compile_filter("f", AccessFilterSpec(type=kind, query=query, **fields))
    return run_chain([step], Message("t", content.encode(), content_type), Client()).reason


ORDER = {
    "required": ["lines"],
    "properties": {
        "lines": {"items": {"required": ["sku"], "properties": {"count": {"maximum": 9}}}, "uniqueItems": True},
        "notes": {"additionalProperties": {"type": "string"}, "propertyNames": {"maxLength": 6}},
        "legacy": False,
    },
    "additionalProperties": False,
    "dependentRequired": {"notes": ["legacy"]},
}


@pytest.mark.parametrize(
    ("schema", "content", "why"),
    [
        (ORDER, {}, "at $, required fails: 'lines' is missing"),
        (ORDER, {"lines": [{"sku": "secret"}, {}]}, "at $.lines[1], required fails: 'sku' is missing"),
        (ORDER, {"lines": [{"sku": "secret", "count": 4711}]}, "at $.lines[0].count, maximum fails"),
        (ORDER, {"lines": [{"sku": 2**70}] * 2}, "at $.lines, uniqueItems fails"),
        (ORDER, {"lines": [], "secret": 1}, "at $, additionalProperties fails"),
        (ORDER, {"lines": [], "legacy": "secret"}, "at $.legacy, the schema allows nothing"),
        (ORDER, {"lines": [], "notes": {}}, "at $, dependentRequired fails: 'legacy' is missing"),
        (ORDER["properties"]["notes"], {"secret": 1}, "at $.*, type fails"),
        (ORDER["properties"]["notes"], {"4711": 1}, "at $.*, type fails"),
        (ORDER["properties"]["notes"], {"top secret": ""}, "at $, propertyNames fails"),
    ],
)
def test_a_json_schemas_rejection_says_why_in_the_schemas_own_words(schema, content, why):
    reason = rejection("JSONSchema", json.dumps(schema), json.dumps(content), "application/json")
    assert reason == f"rejected by filter f: {why}"


def test_a_negated_schema_has_nothing_to_explain():
    assert rejection("JSONSchema", "{}", "{}", "application/json", negate=True) == "rejected by filter f"


ORDER_XSD = """<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:o" elementFormDefault="qualified">
<element name="order"><complexType><sequence><element name="day" type="date"/><element name="count"><simpleType>
<restriction base="int"><maxInclusive value="9"/></restriction></simpleType></element></sequence>
<attribute name="id" type="int" use="required"/></complexType></element></schema>"""
DAY = "<day> 2026-01-01 </day>"


@pytest.mark.parametrize(
    ("attributes", "inside", "why"),
    [
        ("", f"{DAY}<count>1</count>", "at <order>, required fails: @id is missing"),
        ('id="secret"', f"{DAY}<count>1</count>", "at <order> @id, type fails"),
        ('id="1" secret="1"', f"{DAY}<count>1</count>", "at <order> @*, the attribute is not allowed"),
        ('id="1"', DAY, "at <order>, <count> is missing"),
        ('id="1"', "<secret/>", "at <*>, <day> is missing"),
        ('id="1"', f"{DAY}<count>4711</count>", "at <count>, maxInclusive fails"),
        ('id="1"', "<day>[facet 'length'] secret</day>", "at <day>, type fails"),
    ],
)
def test_an_xml_schemas_rejection_says_why_in_the_schemas_own_words(attributes, inside, why):
    content = f'<order xmlns="urn:o" {attributes}>{inside}</order>'
    assert rejection("XMLSchema", ORDER_XSD, content, "application/xml") == f"rejected by filter f: {why}"
