"""The proof of confinement, held to the real matchers on every short name."""

import random
from itertools import product

import pytest

from sluicegate.identity import Client
from sluicegate.policy.confinement import TooIntricate, name_outside
from sluicegate.policy.patterns import Pattern, Syntax

NAMES = ["".join(letters) for length in range(6) for letters in product("abx/", repeat=length)]
VALUES = ["".join(letters) for length in (1, 2) for letters in product("abx", repeat=length)]


def outside(inner, *outers):
    return name_outside(Pattern(inner, Syntax.TOPIC).tokens, [Pattern(each, Syntax.TOPIC).tokens for each in outers])


def some_pattern(chance, variable=""):
    levels = [chance.choice(["a", "b", "ab", "", "+", "*", "a*", "*b"]) for _ in range(chance.randint(1, 3))]
    if variable:
        levels[chance.randrange(len(levels))] = chance.choice(["{}", "a{}", "{}*"]).format(variable)
    return ("/".join(levels) + chance.choice(["", "", "/#"])) or "a"


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_brute_force(seed):
    chance, proofs = random.Random(seed), 0
    for _ in range(150):
        inner = Pattern(some_pattern(chance, chance.choice(["", "${UserID}"])), Syntax.TOPIC)
        outers = [Pattern(some_pattern(chance), Syntax.TOPIC) for _ in range(chance.randint(1, 4))]
        found, case = (
            name_outside(inner.tokens, [each.tokens for each in outers]),
            (inner.text, [o.text for o in outers]),
        )
        if found is None:
            proofs += 1
            others = [name for name in NAMES if not any(each.matches(name) for each in outers)]
            for value in VALUES if inner.variables else ["a"]:
                assert not any(map(inner.bind(Client("c", value), "/"), others)), case
        else:
            parts = {found[start:end] for end in range(len(found) + 1) for start in range(end)}
            assert any(inner.bind(Client("c", value), "/")(found) for value in parts | {"a"} if "/" not in value), case
            assert not any(each.matches(found) for each in outers), case
    assert proofs > 20


@pytest.mark.parametrize(
    ("inner", "outers", "name"),
    [
        ("shop/#", ["shop/*"], "shop"),
        ("shop/#", ["shop/*", "shop"], None),
        ("shop*", ["shop/#"], "shopx"),
        ("${UserID}/a", ["shop/*"], "x/a"),
        ("a/${UserID}/b", ["a/+/b"], None),
        ("a/*", ["a/+", "a/+/*"], None),
    ],
)
def test_examples(inner, outers, name):
    assert outside(inner, *outers) == name


def test_a_search_that_explodes_is_given_up():
    with pytest.raises(TooIntricate):
        outside("a*/z", "*/z", "*a" + "/+" * 30)
