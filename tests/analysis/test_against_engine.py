"""What `diff` and `shadowed` claim about random configurations, against the engine's answers to many requests."""

import copy
import itertools
import os
import random

from sluicegate.analysis.check import check
from sluicegate.analysis.diff import compare
from sluicegate.analysis.requests import login_of
from sluicegate.analysis.tracing import trace_request
from sluicegate.enforcement import admission
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.engine.decisions import Refusal
from sluicegate.identity import Client, parse_address
from sluicegate.resources.vocabulary import Action, Space
from support.manifests import connection_policy, messaging_policy
from support.tools import manifests_of, revision_of

ROUNDS = int(os.environ.get("PROPERTY_ROUNDS", 80))
LEVELS = ["a", "a", "b", "*", "*", "a*", "*b", "+", "${ClientID}", "${UserID}", "${GroupID}"]
CRITERIA = {
    "clientIDs": [["*"], ["*"], ["a"], ["a*"], ["*b", "a"], ["${UserID}"], ["${UserID}*"], ["${GroupID}"]],
    "userIDs": [["*"], ["a"], ["a", "b"], ["a*"]],
    "groupIDs": [["a"], ["*"], ["b", "ab"]],
    "anonymous": [True, False],
    "addresses": [["10.0.0.0/8"], ["10.0.0.0/9"], ["10.128.0.0/9", "::1"]],
    "protocols": [["MQTT"], ["MQTT", "HTTP"]],
}
SETTINGS = {
    "authentication": [
        {},
        *({"passwords": "Broker", "groups": g} for g in ({}, {"a": ["a"]}, {"a": ["b"], "b": ["a"]})),
    ],
    "blockedClients": [[], [{"userIDs": ["a"]}], [{"clientIDs": ["a*"]}], [{"groupIDs": ["a"]}]],
    "broadSubscriptions": ["Refuse", "Narrow"],
    "deadLetter": [{"topic": "a/b"}, {"topic": "b"}],
}
TOPICS = [
    "/".join(levels) for n in (1, 2) for levels in itertools.product(["a", "b", "ab", ""], repeat=n) if levels != ("",)
]
TOPICS += ["a/a/b", "a/b/a", "b/a/b", "$a", "$a/b"]
REQUESTS = [(Action.PUBLISH, topic) for topic in TOPICS]
REQUESTS += [(Action.SUBSCRIBE, topic) for topic in (*TOPICS, "#", "+", "a/#", "a/+", "+/b", "b/+/#")]
CLIENTS = [
    Client(id, user, groups, "", {}, address and parse_address(address), protocol, "mqtt" if protocol == "MQTT" else "")
    for id in ("", "a", "b", "ab", "a/b")
    for user in ("", "a", "b", "ab")
    for groups in ((), ("a",), ("b", "a/"))
    for address in (None, "10.0.0.1", "10.200.0.1")
    for protocol in ("MQTT", "HTTP")
]


def pattern(chance):
    levels = chance.choices(LEVELS, k=chance.choice([1, 1, 2, 2, 3]))
    return chance.choice(["", "", "", "", "", "$a/"]) + "/".join(levels + chance.choice([[], [], [], ["#"]]))


def criteria(chance):
    if chance.random() < 0.4:
        return {"clientIDs": ["*"]}
    return {name: chance.choice(CRITERIA[name]) for name in chance.sample(list(CRITERIA), chance.choice([1, 1, 2]))}


def policy(chance):
    return {
        "topic": pattern(chance),
        "actions": chance.choice([["Publish"], ["Subscribe"], ["Publish", "Subscribe"]]),
        "clients": criteria(chance),
        "except_": [pattern(chance) for _ in range(chance.choice([0, 0, 0, 1, 2]))],
        "maxMessages": chance.choice([None, None, 5, 9]),
    }


def setup(chance):
    settings = {name: chance.choice(values) for name, values in SETTINGS.items() if chance.random() < 0.3}
    return [policy(chance) for _ in range(chance.randint(1, 4))], [criteria(chance), criteria(chance)], settings


def edited(chance, old):
    policies, doors, settings = new = copy.deepcopy(old)
    match chance.randrange(7):
        case 0:
            policies.insert(chance.randrange(len(policies)), policy(chance))
        case 1:
            chance.shuffle(policies)
        case 2:
            doors[0] = criteria(chance)
        case 3:
            name = chance.choice(list(SETTINGS))
            settings[name] = chance.choice(SETTINGS[name])
        case _:
            field, value = chance.choice(list(policy(chance).items()))
            chance.choice(policies)[field] = value
    return new


def built(build, policies, doors, settings):
    admitting = [connection_policy(f"c{n}", {"clientIDs": ["*"]} | clients) for n, clients in enumerate(doors)]
    return build(*admitting, *(messaging_policy(f"p{n}", **spec) for n, spec in enumerate(policies)), **settings)


def grants(revision, applicant):
    """The granting policy for each request that has one, or None if the client may not connect."""
    principal = Principal(Enforcer(revision), login_of(revision, applicant))
    if admission.objection(principal):
        return None
    found = {request: principal.authorizer.grant(request[0], Space.TOPIC, request[1]) for request in REQUESTS}
    return {request: policy for request, policy in found.items() if not isinstance(policy, Refusal)}


def real_differences(old, new, clients):
    """Each as its section and action."""
    for applicant in clients:
        before, after = grants(old, applicant), grants(new, applicant)
        if before is None or after is None:
            if before is not after:
                yield "gained" if before is None else "lost", "Connect"
            continue
        for section, less, more, revision in (("gained", before, after, old), ("lost", after, before, new)):
            narrowed = revision.spec.broad_subscriptions == "Narrow"
            for action, name in more.keys() - less.keys():
                if not (narrowed and ("+" in name or "#" in name)):
                    yield section, str(action)
        for request in before.keys() & after.keys():
            if request[0] is Action.SUBSCRIBE and before[request].spec.max_messages != after[request].spec.max_messages:
                yield "changed", "Subscribe"


def test_diff_misses_nothing_and_invents_nothing():
    undecided = differing = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        first = setup(chance)
        second = edited(chance, first)
        old, new = built(revision_of, *first), built(revision_of, *second)
        difference = compare(old, new)
        for section, (denying, allowing) in (("gained", (old, new)), ("lost", (new, old))):
            for entry in difference.of(section):
                verdicts = trace_request(denying, entry.example).verdict, trace_request(allowing, entry.example).verdict
                assert verdicts == ("Denied", "Allowed"), (seed, entry)
        reported = {(entry.section, entry.example.action) for entry in difference.entries if entry.example}
        doubts = [entry.message for entry in difference.of("undecided")]
        real = set(real_differences(old, new, chance.sample(CLIENTS, 40)))
        for section, action in real - reported:
            assert any(f"{section}: {action}" in doubt for doubt in doubts), (seed, section, action, first, second)
        undecided += bool(doubts)
        differing += bool(real)
    assert differing > ROUNDS / 4
    assert undecided < ROUNDS / 10


def test_a_policy_called_shadowed_never_decides():
    shadowed = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        policies, _, settings = setup(chance)
        policies = [each | {"maxMessages": None} for each in (*policies, policy(chance), policy(chance))]
        given = policies, [{"clientIDs": ["*"]}], settings
        idle = {
            each.fault.resource for each in check(built(manifests_of, *given)) if each.code in ("shadowed", "unused")
        }
        revision = built(revision_of, *given)
        for applicant in chance.sample(CLIENTS, 40) if idle else ():
            deciding = {f"MessagingPolicy/{each.name}" for each in (grants(revision, applicant) or {}).values()}
            assert not idle & deciding, (seed, given)
        shadowed += bool(idle)
    assert shadowed > ROUNDS / 5
