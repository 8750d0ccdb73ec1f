import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.filters.registry import find_type
from sluicegate.plugin import Client, ContentError, Message, QueryError, Verdict, try_filter

CONTENT = {
    "q": "it's",
    "s": "2",
    "list": [4, 1, "x"],
    "on": True,
    "none": None,
    "region": "north",
    "in": 1,
    "odd key": {"a.b": [{"c": 3}]},
    "big": 2**64 + 1,
    "lines": "a\nb",
}
PROPERTIES = {"n": "123", "name": "James", "flag": "TRUE", "trace-id": "a", "ten": "10", "nine": "9", "nan": "nan"}
CLAIMS = {"level": 3, "roles": ["a"], "k8s.io": {"ns": "prod"}, "scope": "read write"}
CLIENT = Client("c1", "ana", ("north", "123"), claims=CLAIMS)

TRUE = """
n = 123.0 | n > 99 | 99 < n | n = '123' | n + 1 = 124 | -n = -123 | n IN (1, 123) | n BETWEEN 100 AND 200 | ten < nine
flag | flag = true | name > 'Jam' | "trace-id" = 'a' | x IS NULL | n is not null | x = 1 OR n = 123 | n != 1
NOT (x = 1 AND n = 0) | n NOT BETWEEN 200 AND x | 2 + 3 * 4 = 14 | 7 / 2 = 3 | -7 / 2 = -3 | 7 / 2.0 = 3.5
0x1F = 31L | 7E3 = 7000. | .5f = 0.5D | 007 = 7 | 1 / 0 IS NULL | name + 1 IS NULL | n + 1 IN (ten, n + 1)
name LIKE 'J_m%' | name NOT LIKE 'j%' | '_a' LIKE '!_%' ESCAPE '!' | content.lines LIKE 'a_b' | name NOT IN ('a', 'b')
content.q = 'it''s' | content.list[0] = 4 | content.on | content.none IS NULL | content.list[9] IS NULL | content.in = 1
content.q[0] IS NULL | content."odd key"['a.b'][0].c = 3 | content.big = 18446744073709551617 | content.list IS NOT NULL
4 IN content.list | n > content.list[0] | content.region IN client.groups | n IN client.groups
content.region IN (client.groups) | 'south' NOT IN client.groups | client.claims.level >= 3
client.claims.k8s.io.ns = 'prod' | client.id = 'c1' and client.user = 'ana' | client.commonName IS NULL
8 - 2 - 1 = 5 | 'a' IN client.claims.roles | client.claims.roles[0] = 'a' | "content" IS NULL
content LIKE '{%' | JMSPriority = 4 | JMSType IS NULL | JMSDeliveryMode = 'PERSISTENT'
'write' IN client.claims.scope | 'rite' NOT IN client.claims.scope | 'b' NOT IN client.claims.roles
n + 1 NOT IN (ten, 1) | n NOT IN (1, 'a')
message.topic = 't' | message.qos = 1 | NOT message.retain | message.size > 9 | message.contentType = 'text/plain'
"""
FALSE = """
name = 'james' | name = 1 | name <> 1 | nan <> 1 | n BETWEEN 200 AND 100 | name LIKE 'J.mes' | 1 LIKE '1'
'a' LIKE 'a%a' | content.big = 18446744073709551616 | x = 1 AND FALSE | 'nor' IN client.groups
name NOT IN (1, 2) | name NOT IN (1, 'a') | message.qos NOT LIKE 'a' | 1 NOT IN client.groups | 1 + 1 NOT IN ('a', 1)
"""
UNKNOWN = """
content.s = 2 | content.s <> 2 | content.on = 1 | content.on > FALSE | content.list = content.list | content > 1
content.s NOT BETWEEN 5 AND 6 | content.on IN (1) | content.list IN ('a') | TRUE IN content.list | NOT (content.s > 5)
content.in NOT IN ('x') | content.in NOT LIKE 'x' | content.in NOT IN client.groups | content.list NOT IN client.groups
x = 0 | NOT (x = 0) | x NOT IN ('a') | x NOT LIKE 'a' | x IN client.groups | n IN (1, x) | x = 1 OR FALSE | x | NOT name
n BETWEEN 1 AND x | client.commonName = '' | 1 IN client.claims.missing | n = NULL | content.a.b > 1
"""
TABLE = {
    selector.strip(): verdict
    for verdict, selectors in zip(Verdict, (TRUE, FALSE, UNKNOWN), strict=True)
    for selector in selectors.strip().replace("\n", "|").split("|")
}


def rule(selector, content, **fields):
    return find_type("Selector").compile_rule(selector)(Message("t", content.encode(), **fields), CLIENT)


@pytest.mark.parametrize("selector", TABLE)
def test_truth(selector):
    fields = {"properties": PROPERTIES, "qos": 1, "content_type": "Text/Plain; charset=utf-8"}
    as_filter = try_filter("Selector", selector)(json.dumps(CONTENT), client=CLIENT, destination="t", **fields)
    assert as_filter is rule(selector, json.dumps(CONTENT), **fields) is TABLE[selector]


@pytest.mark.parametrize(
    ("selector", "fields", "verdict"),
    [
        ("content BETWEEN 21 AND 22 AND content <> '21.50'", {"properties": {"content": "9"}}, Verdict.PASS),
        ('"content" = 9', {"properties": {"content": "9"}}, Verdict.PASS),
        ("JMSPriority > 4 AND JMSType = 'k'", {"properties": {"priority": "7", "type": "k"}}, Verdict.PASS),
        ("JMSCorrelationID = 'k7'", {"properties": {"correlation-id": "k7"}}, Verdict.PASS),
        ("JMSCorrelationID = 'k7'", {"correlation": b"k7"}, Verdict.PASS),
        ("JMSPriority < 5", {"properties": {"priority": "1", "JMSPriority": "9"}}, Verdict.UNKNOWN),
    ],
)
def test_names_for_parts_of_the_message(selector, fields, verdict):
    assert rule(selector, "21.5", **fields) is verdict


def test_content_is_read_only_when_the_answer_needs_it():
    assert rule("message.qos = 0 OR content.a = 1", "not JSON") is Verdict.PASS
    with pytest.raises(ContentError):
        rule("content.a IS NULL", "not JSON")


@pytest.mark.parametrize(
    ("selector", "told"),
    [
        ("", "position 1: expected a value"),
        ("a = = 1", "position 5"),
        ("a == 1", "single ="),
        ("a = 1 && b = 2", "position 7.*write AND"),
        ("a = 'x", "position 5.*never closed"),
        ("(a = 1", "position 7"),
        ("a < b < c", "position 7"),
        ("a IN ()", "position 7"),
        ("a NOT 1", "BETWEEN, IN or LIKE"),
        ("a + 1", "not a condition"),
        ("a = 'x' + 1", "needs numbers"),
        ("a = 010", "octal"),
        ("2nd = 1", "not a number"),
        ("a LIKE b", "single quotes"),
        ("a LIKE 'x!' ESCAPE '!'", "ends with its escape"),
        ("a LIKE 'x' ESCAPE '!!'", "one character"),
        ("client.commonname = 'x'", "did you mean client.commonName"),
        ("contnt.lat = 1", "did you mean content.lat"),
        ("pilot.age = 1", "content.pilot.age"),
        ("client.groups = 'a'", "x IN client.groups"),
        ("a IN b", "never a list"),
        ("content.a[-1] = 1", "counted from 0"),
        ("(" * 1500 + "a=1" + ")" * 1500, "nested"),
        ("NOT " * 1000 + "a", "nested"),
        ("-" * 4000 + "a = 1", "nested"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_selectors(selector, told):
    with pytest.raises(QueryError, match=told):
        try_filter("Selector", selector)


def test_long_selectors_are_not_deep():
    assert rule(" OR ".join(f"content.a = {n}" for n in range(2000)), '{"a": 1999}') is Verdict.PASS
    assert rule("*".join(["content.a"] * 2000) + " > 0", '{"a": 99999999999}') is Verdict.PASS
    assert rule("(" * 32 + "TRUE" + ")" * 32, "") is Verdict.PASS


def test_a_rule_is_bounded_by_the_values_that_it_searches():
    content = json.dumps({"a": "a" * 4_000_000, "b": "b"})
    assert rule(f"content.a LIKE '{'%a' * 40}%b%'", content) is Verdict.REJECT
    assert rule(f"content.b LIKE '%{'a_' * 100}b%'", content) is Verdict.REJECT
    for costly in (f"content.a LIKE '%{'a_' * 100}b%'", " OR ".join(["content.a LIKE '%ab%'"] * 100)):
        with pytest.raises(ContentError, match="too costly"):
            rule(costly, content)


def joined(template, *parts):
    return st.tuples(*parts).map(lambda chosen: template.format(*chosen))


def words(text):
    return st.sampled_from(text.split(","))


numbers = st.recursive(
    words("@i,@j,@f,0,1,2,7,-3,2.5,1e1"),
    lambda inner: joined("{} {} {}", inner, words("+,-,*,/"), inner) | joined("- ({})", inner),
    max_leaves=4,
)
texts = words("@s,@t,'','a','ab','B'")
negation, comparison = words(",NOT"), words("=,<>,<,<=,>,>=")
patterns = st.lists(words("a,b,%,_,!%,!_,."), max_size=5).map("".join)
predicates = st.one_of(
    *(joined("{} {} {}", kind, comparison, kind) for kind in (numbers, texts)),
    *(joined("{} {} BETWEEN {} AND {}", kind, negation, kind, kind) for kind in (numbers, texts)),
    *(joined("{} {} IN ({}, {})", kind, negation, kind, kind) for kind in (numbers, texts)),
    joined("{} IS {} NULL", numbers | texts, negation),
    joined("{} {} LIKE '{}' ESCAPE '!'", texts, negation, patterns),
)
conditions = st.recursive(
    predicates,
    lambda inner: joined("{} {} {}", inner, words("AND,OR,AND NOT"), inner) | joined("{} ({})", negation, inner),
    max_leaves=4,
)
integers, strings = st.none() | st.integers(-9, 9), st.none() | st.text("abB%_\n", max_size=5)
rows = st.fixed_dictionaries(
    {"i": integers, "j": integers, "f": st.sampled_from([None, 0.0, -1.5, 7.0]), "s": strings, "t": strings}
)


def sqlite_verdict(condition, row):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA case_sensitive_like = ON")
        [(truth,)] = database.execute(f"SELECT {condition}", row)
    return {1: Verdict.PASS, 0: Verdict.REJECT, None: Verdict.UNKNOWN}[truth]


@settings(max_examples=400)
@given(conditions, st.lists(rows, min_size=3, max_size=3))
def test_selectors_agree_with_sqlite(condition, some_rows):
    check = try_filter("Selector", condition.replace("@", "content."))
    for row in some_rows:
        assert check(json.dumps(row)) is sqlite_verdict(condition, row)


@settings(max_examples=300)
@given(patterns, st.text("ab%", max_size=6))
def test_like_agrees_with_sqlite(pattern, text):
    condition = f"'{text}' LIKE '{pattern}' ESCAPE '!'"
    assert rule(condition, "") is sqlite_verdict(condition, {})


@settings(max_examples=300)
@given(st.lists(words("n,content.list,1,'a',(,),NOT,AND,IN,BETWEEN,LIKE,IS,NULL,TRUE,=,-,.,[,],\",client"), max_size=7))
def test_any_text_is_refused_or_gives_a_verdict(tokens):
    try:
        outcome = rule(" ".join(tokens), json.dumps(CONTENT), properties=PROPERTIES)
    except QueryError as error:
        assert "position" in error.message
    else:
        assert isinstance(outcome, Verdict)


METRICS = [7, {"name": "hours", "value": 1}, {"name": "rpm", "value": 900}, {"alias": 1, "on": True, "odd key": "a"}]


@pytest.mark.parametrize(
    "condition",
    [
        "message.levels[0] = 'plant' AND message.levels[1] = client.id AND message.levels[2] = ''",
        "message.levels[3] = 'rpm' AND message.levels[4] IS NULL AND client.id IN message.levels",
        "content.metrics[name = 'rpm'].value = 900 AND content.metrics[name = 'RPM'] IS NULL",
        "content.metrics[alias = 1.0].on AND content.metrics[\"odd key\" = 'a'].alias = 1",
        "content.metrics[on = TRUE].alias = 1 AND content.metrics[on = 1] IS NULL AND content[name = 'rpm'] IS NULL",
    ],
)
def test_levels_of_the_topic_and_items_picked_by_a_field(condition):
    check = try_filter("Selector", condition)
    assert check(json.dumps({"metrics": METRICS}), destination="plant/c1//rpm", client=CLIENT) is Verdict.PASS


def test_a_value_cannot_hide_behind_an_item_of_the_same_name():
    check = try_filter("Selector", "content[name = 'rpm'].value IS NULL OR content[name = 'rpm'].value < 9000")
    assert check(json.dumps([{"name": "rpm", "value": 1, "at": at} for at in (1, 2)])) is Verdict.PASS
    with pytest.raises(ContentError, match="several items"):
        check(json.dumps([{"name": "rpm", "value": value} for value in (1, 9999)]))


def test_a_rule_cannot_pick_from_a_list_past_its_budget():
    with pytest.raises(ContentError, match="too costly"):
        rule(" OR ".join(["content[a = 1].b = 1"] * 100), json.dumps([0] * 1000))


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        ("message.levels = 'a'", r"message.levels\[0\]"),
        ("message.level[0] = 'a'", r"did you mean message.levels\[0\]"),
        ("content.a[name = client.id] = 1", "picked by text"),
        ("content.a[name] = 1", "field = 'value'"),
    ],
)
def test_a_bad_level_or_pick_says_what_to_write(condition, hint):
    with pytest.raises(QueryError, match=hint):
        try_filter("Selector", condition)
