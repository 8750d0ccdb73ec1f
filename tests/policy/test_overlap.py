"""Whether a pattern and a topic filter have a topic in common, against trying every short topic."""

import random
from itertools import product

from sluicegate.dialects.subscriptions import filter_matches
from sluicegate.policy.overlap import filter_tokens, overlap
from sluicegate.policy.patterns import Pattern, Syntax

TOPICS = ["/".join(levels) for size in range(1, 5) for levels in product(["", "a", "b", "ab"], repeat=size)]


def test_overlap_agrees_with_brute_force():
    dice, answers = random.Random(1), set()

    def text(levels):
        return "/".join([*dice.choices(levels, k=dice.randint(1, 2)), *dice.choice([[], ["#"]])])

    for _ in range(400):
        pattern, topic_filter = Pattern(text(["a", "b", "+", "*", "a*"]), Syntax.TOPIC), text(["a", "b", "ab", "+"])
        expected = any(pattern.matches(topic) and filter_matches(topic_filter, topic) for topic in TOPICS)
        assert overlap(pattern.tokens, filter_tokens(topic_filter)) == expected, (pattern.text, topic_filter)
        answers.add(expected)
    assert answers == {True, False}
