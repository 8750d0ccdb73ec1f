import pytest

from sluicegate.identity import Client
from sluicegate.policy.patterns import MOST_BINDINGS, Pattern, PatternError, Syntax, Unbound


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("A*E", ["AE", "ARCHITECTURE", "A/C/E"], ["A", "BAE", "AEx"]),
        ("a*a", ["aa"], ["a"]),
        ("a/*", ["a/", "a/b/c", "a/+/c", "a/#"], ["a", "#", "+/b"]),
        ("a/+", ["a/", "a/b", "a/+"], ["a", "a/b/c", "a/#"]),
        ("a/#", ["a", "a/", "a/+/#"], ["ab", "#"]),
        ("*/+/z", ["a/b/z", "a/b/c/z", "//z"], ["a/z", "a/b/z/"]),
        ("x${*}${$}{", ["x*${"], ["xy${"]),
        ("a.b", ["a.b"], ["aXb", "a/b"]),
        ("a*b", ["a\nb"], ["a\nb\n"]),
    ],
)
def test_matching(pattern, matched, unmatched):
    matches = Pattern(pattern, Syntax.TOPIC).matches
    assert [name for name in (*matched, *unmatched) if matches(name)] == matched


def test_mqtt_wildcards_are_plain_text_outside_topics():
    matches = Pattern("c++/#", Syntax.NAME).matches
    assert (matches("c++/#"), matches("c++/x")) == (True, False)


def test_a_hostile_name_gets_its_answer():
    """A backtracking matcher would not finish."""
    assert not Pattern("*a/+/a" * 40 + "b", Syntax.TOPIC).matches("a/" * 30_000)


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("a+", "use * for part"),
        ("a/#/b", "must be the last level"),
        ("d/${clientId}", "${ClientID}"),
        ("d/${claims.site}", "${Claim.site}"),
        ("d/${ClientID", "is not closed"),
        ("d/${}", "use one of"),
        ("dev/%c/up", "${ClientID}"),
        ("dev/%u", "${UserID}"),
    ],
)
def test_mistakes_come_with_a_hint(pattern, hint):
    with pytest.raises(PatternError) as raised:
        Pattern(pattern, Syntax.TOPIC)
    assert hint in str(raised.value)


def test_a_repeated_variable_takes_one_value():
    matches = Pattern("${GroupID}/${GroupID}", Syntax.TOPIC).bind(Client(groups=("a", "b")))
    assert [matches(name) for name in ("a/a", "b/b", "a/b")] == [True, True, False]


def test_claims_are_found_through_keys_that_hold_dots():
    client = Client(claims={"kubernetes.io": {"namespace": "shop"}, "floor": 3})
    assert Pattern("${Claim.kubernetes.io.namespace}/${Claim.floor}", Syntax.TOPIC).bind(client)("shop/3")


def test_too_many_forms_bind_nothing():
    with pytest.raises(Unbound, match="forms"):
        Pattern("${GroupID}", Syntax.TOPIC).bind(Client(groups=tuple(map(str, range(MOST_BINDINGS + 1)))))


@pytest.mark.parametrize(("pattern", "wanted"), [("a/b", "a/b"), ("a/b*/c", "a/#"), ("A*E", "#"), ("+/b/#", "+/b/#")])
def test_the_topic_filter_takes_in_the_whole_pattern(pattern, wanted):
    assert Pattern(pattern, Syntax.FIXED_TOPIC).topic_filter() == wanted
