"""`import mosquitto --generalize` decides as the plain import does."""

import json
import random
from itertools import product

import pytest

from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.compiler import compile_revision
from sluicegate.engine.decisions import Refusal
from sluicegate.identity import Client
from sluicegate.importers.mosquitto import convert
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from sluicegate.resources.vocabulary import Action, Space


def imported(acl, generalize):
    manifests = convert(Source("acl", acl), generalize).manifests
    return compile_revision(load_sources([Source("all.json", json.dumps(manifests))]))


def test_like_users_share_policies():
    acl = "".join(
        f"user d{n}\ntopic read d/d{n}/#\ntopic write d/d{n}/#\ntopic read d/d{n}/x\ntopic deny d/d{n}/key\n"
        f"topic write log-d{n}\ntopic read news/#\ntopic read news/{n}\n"
        for n in range(50)
    )
    found = [(each.spec.topic, each.spec.excepted) for each in imported(acl, True).policies if each.spec.topic]
    assert found == [
        ("d/${UserID}/#", ("d/${UserID}/key",)),
        ("log-${UserID}", ()),
        ("news/#", ()),
    ]


@pytest.mark.parametrize("seed", range(25))
def test_nobody_gains_or_loses(seed):
    pick, users = random.Random(seed), ["a", "b", "a/b", "$c", "*", "UserID"]
    lines = [f"pattern {pick.choice(['read', 'write', 'deny'])} {pick.choice(['%u/#', 'x/%u', 'x/#'])}"]
    for user in users:
        lines.append(f"user {user}")
        for _ in range(5):
            topic = f"{pick.choice([user, 'x', 'a', '+'])}/{pick.choice([user, 'b', '+', '#'])}"
            lines.append(f"topic {pick.choice(['read', 'write', 'readwrite', 'deny'])} {topic}")
    revisions = [imported("\n".join(lines), generalize) for generalize in (False, True)]
    names = [*users, "x", "stranger"]
    for user, action in product([*names, ""], (Action.PUBLISH, Action.SUBSCRIBE)):
        authorizers = [Authorizer(revision, Client("id", user)) for revision in revisions]
        for topic in (*names, *map("/".join, product(names, names))):
            plain, general = (isinstance(each.grant(action, Space.TOPIC, topic), Refusal) for each in authorizers)
            assert plain == general, (user, action, topic)
