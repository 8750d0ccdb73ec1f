"""`sluicegate import rabbitmq`."""

import json
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.importers.rabbitmq_expressions import convert_expression
from sluicegate.policy.patterns import Pattern, Syntax
from support.tools import sluicegate

NAMES = ["".join(letters) for size in range(1, 5) for letters in product("ab.", repeat=size)]
PIECES = [
    "a",
    "b",
    r"\.",
    ".",
    ".*",
    ".+",
    "^",
    "$",
    "|",
    "(a|b)",
    "(?:ab)?",
    "[ab]",
    "[^a]",
    "a*",
    "b+",
    "a{2}",
    r"\w",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
def test_patterns_match_no_more_than_the_expression_and_all_of_it_unless_they_say_so(expression):
    globs, is_exact = convert_expression(expression)
    matchers = [(Pattern(glob.pattern, Syntax.FIXED_NAME).matches, glob.exception) for glob in globs]
    got = {name for name in NAMES if any(matches(name) and name != exception for matches, exception in matchers)}
    wanted = {name for name in NAMES if re.search(expression, name)}
    assert got == wanted if is_exact else got <= wanted


@pytest.mark.parametrize("expression", ["^(?!secret).*", "(?i)jobs", "(a", "a)", r"(a)\1", "*", "(a|b)" * 20, "(" * 99])
def test_what_cannot_be_read_grants_nothing(expression):
    assert convert_expression(expression) == ([], False)


def imported(tmp_path, permissions, topic_permissions=()):
    users = [{"name": "ana", "password_hash": "c2VjcmV0"}]
    definitions = {"users": users, "permissions": permissions, "topic_permissions": list(topic_permissions)}
    (tmp_path / "definitions.json").write_text(json.dumps(definitions, indent=1))
    outcome = sluicegate("import", "rabbitmq", tmp_path / "definitions.json")
    (tmp_path / "all.yaml").write_text(outcome.out)
    assert "c2VjcmV0" not in outcome.out + outcome.err
    return outcome


def permission(configure="", write="", read="", user="ana", vhost="/"):
    return {"user": user, "vhost": vhost, "configure": configure, "write": write, "read": read}


def test_users_get_what_the_broker_gave_them(tmp_path):
    permissions = [permission("^mine-", r"^(amq\.default|out)$", "in"), permission(".*", ".*", ".*", "j.b", "plant")]
    on_topics = {"user": "j.b", "vhost": "plant", "exchange": "amq.topic", "write": r"^{vhost}\..+", "read": ""}
    assert imported(tmp_path, permissions, [on_topics]).status == 0
    expected = {
        "ana / Send --queue any": True,
        "ana / Publish --exchange out --topic a": True,
        "ana / Publish --topic a": False,
        "ana / Receive --queue tins": True,
        "ana / Configure --queue mine-1": True,
        "ana / Configure --queue not-mine-1": False,
        "ana plant Send --queue any": False,
        "j.b plant Publish --topic plant/a": True,
        "j.b plant Publish --topic a": False,
        "j.b plant Publish --exchange x --topic a": True,
        "j.b plant Subscribe --topic a": False,
        "j.b plant Configure --topic a": False,
        "j.b plant Configure --exchange x --topic #": True,
    }

    def allowed(user, host, action, *where):
        options = ["--user", user, "--virtual-host", host, "--action", action, *where]
        return sluicegate("explain", tmp_path / "all.yaml", *options, "-o", "json").json["allowed"]

    assert {request: allowed(*request.split()) for request in expected} == expected


def test_what_is_left_out_is_named_with_its_line(tmp_path):
    outcome = imported(tmp_path, [permission(read=r"^jobs$|^log-\w+$")])
    assert re.search(r"definitions.json:9: .*grants 'ana' in '/' only jobs", " ".join(outcome.err.split())), outcome.err


@pytest.mark.parametrize(("permissions", "words"), [([], "holds no permissions"), ([{"user": "a"}], "needs vhost")])
def test_other_input_is_refused(tmp_path, permissions, words):
    outcome = imported(tmp_path, permissions)
    assert outcome.status == 2 and words in outcome.err
