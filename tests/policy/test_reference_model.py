"""The engine against a model that is too simple to be wrong: one regular expression for each policy, tried in order."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.dialects.subscriptions import filter_matches
from sluicegate.identity import Client
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space
from support.engine import authorizer
from support.manifests import messaging_policy

WORDS = ["a", "b", "ab", ""]
VALUES = ["a", "b", "", "a/b", "+", "*", "$a"]


def values_of(variable, client):
    return {"ClientID": [client.id], "UserID": [client.user], "GroupID": client.groups}[variable]


def is_usable(value):
    return value and not re.search(r"[/+#*]", value)


def expression(pattern, client):
    """None if a variable has no usable value."""
    text = ""
    for piece in re.findall(r"\$\{\w+\}|/#|.", pattern):
        if piece.startswith("${"):
            usable = [re.escape(value) for value in values_of(piece[2:-1], client) if is_usable(value)]
            if not usable:
                return None
            text += f"(?:{'|'.join(usable)})"
        else:
            text += {"*": ".*", "#": ".*", "/#": "(/.*)?", "+": "[^/#]*"}.get(piece, re.escape(piece))
    return text


def meets(criteria, client):
    def among(patterns, values):
        return any(re.fullmatch(pattern.replace("*", ".*"), value) for pattern in patterns for value in values if value)

    held = {"clientIDs": [client.id], "userIDs": [client.user], "groupIDs": client.groups}
    return all((name, wanted) == ("clientIDs", ["*"]) or among(wanted, held[name]) for name, wanted in criteria.items())


def model(policies, client, action, name):
    for policy in policies:
        spec = policy["spec"]
        wanted, *excepted = (expression(pattern, client) for pattern in (spec["topic"], *spec["except"]))
        if (
            action in spec["actions"]
            and meets(spec["clients"], client)
            and None not in (wanted, *excepted)
            and re.fullmatch(wanted, name)
            and (not name.startswith("$") or re.match(r"\$(?!\{)", spec["topic"]))
            and not any(re.fullmatch(exception, name) for exception in excepted)
        ):
            return policy["metadata"]["name"]
    return None


def paths(levels, last):
    return st.builds(lambda most, end: "/".join([*most, end]), st.lists(levels, max_size=3), last).filter(bool)


def patterns(*variables):
    level = st.sampled_from([*WORDS, "*", "*", "+", "a*", "*b", "a*b", "$a", *variables])
    return paths(level, level | st.just("#")).filter(lambda text: text.count("${GroupID}") < 2)


words = st.sampled_from([*WORDS, "$a"])
topics = paths(words, words)
topic_filters = paths(words | st.just("+"), words | st.sampled_from("+#"))
values = st.sampled_from(VALUES)
clients = st.builds(Client, values, values, st.lists(values, max_size=3).map(tuple))
criteria = st.just({"clientIDs": ["*"]}) | st.dictionaries(
    st.sampled_from(["clientIDs", "userIDs", "groupIDs"]),
    st.sampled_from([["a"], ["b"], ["a", "b"], ["a*"], ["*"]]),
    min_size=1,
    max_size=2,
)
specs = st.fixed_dictionaries(
    {
        "topic": patterns("${ClientID}", "${UserID}", "${GroupID}"),
        "except": st.lists(patterns("${ClientID}"), max_size=2),
        "actions": st.sampled_from([["Publish"], ["Subscribe"], ["Publish", "Subscribe"]]),
        "clients": criteria,
    }
)
policy_lists = st.lists(specs, min_size=1, max_size=6).map(
    lambda found: [messaging_policy(f"p{number}", **spec) for number, spec in enumerate(found)]
)
EVERY_TOPIC = [name for a in WORDS for b in WORDS for name in (a, f"{a}/{b}", f"{a}/{b}/a", f"$a/{a}/{b}") if name]


def granting(judge, action, name):
    found = judge.grant(action, Space.TOPIC, name)
    return found.name if isinstance(found, MessagingPolicy) else None


@settings(max_examples=250)
@given(policy_lists, clients, st.lists(topics, max_size=5), st.lists(topic_filters, max_size=8))
def test_the_engine_picks_the_same_policy_as_the_model(policies, client, names, filters):
    judge = authorizer(*policies, client=client)
    asked = [(action, name) for action in (Action.PUBLISH, Action.SUBSCRIBE) for name in (*names, *EVERY_TOPIC)]
    for action, name in (*asked, *((Action.SUBSCRIBE, name) for name in filters)):
        assert granting(judge, action, name) == model(policies, client, action, name), (action, name)


@given(policy_lists, clients, st.randoms(use_true_random=False))
def test_order_never_changes_who_is_granted_and_more_policies_never_take_away(policies, client, chance):
    def granted(listed):
        judge = authorizer(*listed, client=client)
        return {name for name in EVERY_TOPIC if granting(judge, Action.PUBLISH, name)}

    assert granted(chance.sample(policies, len(policies))) == granted(policies) >= granted(policies[:-1])


@given(patterns(), st.lists(topic_filters, min_size=10, max_size=10))
def test_a_covered_filter_takes_in_only_granted_topics(pattern, filters):
    judge = authorizer(messaging_policy("p", pattern))
    for covered in (name for name in filters if granting(judge, Action.SUBSCRIBE, name)):
        # `a/#` also takes in `a`, which `a/*` does not grant. The check on each delivery withholds that one.
        reached = [name for name in EVERY_TOPIC if filter_matches(covered, name) and f"{name}/#" != covered]
        parents = [name for name in reached if covered.endswith("/#") and filter_matches(covered[:-2], name)]
        assert all(granting(judge, Action.SUBSCRIBE, name) for name in reached if name not in parents), covered
