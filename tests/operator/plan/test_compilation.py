import base64
import random

import orjson

from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.compiler import compile_revision
from sluicegate.identity import Client
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from sluicegate.resources.vocabulary import Action, Space
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import compile_deny_all, compile_endpoint
from sluicegate_operator.plan.conditions import Reason
from sluicegate_operator.plan.validation import key_of, validate_object
from support.manifests import access_filter, configuration, endpoint, messaging_policy

STRICT = messaging_policy("strict", "a", contentTypes=["text/plain"])
PLAIN, OPEN = messaging_policy("plain", "b"), messaging_policy("open", "*")


def compile_all(objects, after=None):
    last_good = after.configuration.texts if after else {}
    return compile_endpoint("test", {key_of(obj): validate_object(obj) for obj in objects}, last_good)


def specs(compilation):
    items = {key.partition("/")[2]: orjson.loads(text) for key, text in compilation.configuration.texts.items()}
    return {name: item["spec"] for name, item in items.items() if "spec" in item}


def loaded(compilation):
    """As a gateway that has just started reads it."""
    (document,) = compilation.configuration.payload.data.values()
    revision = compile_revision(load_sources([Source("manifests.json", document)]))
    assert revision.id == compilation.configuration.revision
    return revision


def refusal(compilation, topic):
    denial = Authorizer(loaded(compilation), Client("c")).decide(Action.PUBLISH, Space.TOPIC, topic).denial
    return denial and denial.reason


def reasons(compilation):
    return {key: problem.reason for key, problem in compilation.fallbacks.items()}


def test_only_what_the_endpoint_reaches_is_compiled():
    used = configuration(messaging_policy("p", "*", filters=["f"]), access_filter("f", "Contains", "x"))
    others = [messaging_policy("unlisted", "*"), access_filter("invalid", "Regex", "(")]
    compilation = compile_all(used + others)
    assert specs(compilation).keys() == {"test", "anyone", "p", "f"}
    assert compilation.configuration == compile_all(reversed(used)).configuration


def test_an_invalid_resource_without_a_good_form_counts_as_missing():
    compilation = compile_all(configuration(messaging_policy("good", "*"), messaging_policy("bad", "${nope}")))
    assert specs(compilation).keys() == {"test", "anyone", "good"}
    assert reasons(compilation) == {"MessagingPolicy/bad": Reason.INVALID}


def test_a_last_good_form_brings_its_own_filters_in_their_present_form():
    first = compile_all(configuration(messaging_policy("p", "a", filters=["f"]), access_filter("f", "Contains", "x")))
    second = compile_all(configuration(messaging_policy("p", "${nope}"), access_filter("f", "Contains", "y")), first)
    assert (specs(second)["p"]["topic"], specs(second)["f"]["query"]) == ("a", "y")


def test_an_invalid_endpoint_still_takes_revocations():
    _, *rest = objects = configuration(messaging_policy("revoked", "*"), messaging_policy("kept", "*"))
    second = compile_all([endpoint(mode="Nonsense"), *rest[1:]], compile_all(objects))
    assert specs(second).keys() == {"test", "anyone", "kept"}
    assert compile_all([endpoint(mode="Nonsense")]).configuration is None


def test_a_resource_at_odds_with_the_endpoint_falls_back_alone():
    policy = messaging_policy("p", "*", filters=["f"])
    first = compile_all(configuration(policy, access_filter("f", "Contains", "x")))
    nowhere_to_send = access_filter("f", "Contains", "y", onReject="DeadLetter")
    second = compile_all(configuration(policy, nowhere_to_send, messaging_policy("new", "*")), first)
    assert reasons(second) == {"AccessFilter/f": Reason.CONFLICTED}
    assert specs(second)["f"]["query"] == "x"
    assert "new" in specs(second)


def without(objects, *gone):
    return [obj for obj in objects if obj not in gone]


def test_a_deleted_policy_that_restricted_denies_until_it_is_unlisted():
    objects = configuration(STRICT, PLAIN, OPEN)
    deleted = compile_all(without(objects, STRICT, PLAIN), compile_all(objects))
    edited = compile_all(without(configuration(STRICT, PLAIN, OPEN, port=2883), STRICT, PLAIN), deleted)
    assert not edited.fallbacks
    assert "policy strict was deleted" in refusal(edited, "a")
    assert refusal(edited, "b") is None
    assert refusal(compile_all(objects, edited), "a") is None
    assert refusal(compile_all(configuration(OPEN), edited), "a") is None


def test_a_change_to_an_endpoint_waits_for_a_policy_that_others_follow():
    first, objects = compile_all(configuration(OPEN)), configuration(STRICT, OPEN)
    early = {key_of(obj): validate_object(obj) for obj in without(objects, STRICT)}
    waiting = compile_endpoint("test", early, first.configuration.texts)
    assert waiting.configuration == first.configuration
    assert reasons(waiting) == {"MessagingEndpoint/test": Reason.BACKEND_NOT_FOUND}
    assert waiting.is_current(early)
    assert not waiting.is_current(early | {key_of(STRICT): validate_object(STRICT)})
    assert "strict" in specs(compile_all(objects, waiting))


def test_a_new_endpoint_lets_nobody_in_while_it_waits():
    assert not loaded(compile_all(without(configuration(STRICT, OPEN, mode="Audit"), STRICT))).connection_policies


def test_a_policy_denies_if_its_filter_was_compiled_and_is_now_invalid():
    policy, invalid = messaging_policy("p", "a", filters=["f"]), access_filter("f", "Regex", "(")
    first = compile_all(configuration(policy, OPEN, access_filter("f", "Regex", "x")))
    texts = {key: text.replace(b'"query":"x"', b'"query":"("') for key, text in first.configuration.texts.items()}
    validations = {key_of(obj): validate_object(obj) for obj in configuration(policy, OPEN, invalid)}
    upgraded = compile_endpoint("test", validations, texts)
    assert "policy p is invalid" in refusal(upgraded, "a")
    assert refusal(upgraded, "b") is None
    assert "spec.query" in upgraded.denying["MessagingPolicy/p"].message


def test_only_the_policies_that_do_not_fit_fall_back():
    noise = random.Random(1)
    fleets = [
        messaging_policy(f"f{n}", "t", clients={"clientIDs": [noise.randbytes(500).hex() for _ in range(165)]})
        for n in range(14)
    ]
    first = compile_all(configuration(PLAIN))
    edited = messaging_policy("plain", "edited")
    second = compile_all(configuration(*fleets, edited, blockedClients=[{"clientIDs": ["stolen"]}]), first)
    assert list(reasons(second).values()) == [Reason.TOO_LARGE] * 4
    assert specs(second)["plain"]["topic"] == "edited"
    assert specs(second)["test"]["blockedClients"]


def test_two_thousand_policies_fit():
    clients = {"groupIDs": ["operators", "engineers"], "addresses": ["10.0.0.0/8"]}
    policies = [messaging_policy(f"line-{n}", f"plant/{n}/${{ClientID}}/*", clients=clients) for n in range(2000)]
    compilation = compile_all(configuration(*policies))
    assert not compilation.fallbacks
    assert len(specs(compilation)) == 2002


def test_what_does_not_fit_holds_up_no_revocation():
    noise = random.Random(1)
    large = [access_filter(f"f{n}", "Contains", base64.b64encode(noise.randbytes(190_000)).decode()) for n in range(6)]
    first = compile_all(configuration(messaging_policy("revoked", "*"), messaging_policy("p", "*")))
    grown = messaging_policy("p", "*", filters=[f"f{n}" for n in range(6)])
    second = compile_all(configuration(grown, *large), first)
    assert reasons(second) == {"AccessFilter/f0": Reason.TOO_LARGE}
    assert "revoked" not in specs(second)
    assert "f0" in specs(second)["p"]["filters"]  # listed and missing, so its traffic fails


def test_a_closed_configuration_grants_nothing_even_in_audit_mode():
    before = compile_all(configuration(messaging_policy("p", "*"), mode="Audit", port=2883))
    closed = compile_deny_all("test", before.configuration.texts, 1)
    assert specs(closed) == {"test": {field: specs(before)["test"][field] for field in ("listeners", "broker")}}
    (listener,) = compile_deny_all("test", {}, 2883).configuration.spec.listeners
    assert (listener.address, listener.port) == ("127.0.0.1", 2883)


def test_last_good_forms_come_only_from_an_intact_config_map_of_this_format():
    for count in (1, 30):
        policies = (messaging_policy(f"p{n}", "*", except_=["x" * 1000] * 10) for n in range(count))
        compiled = compile_all(configuration(*policies)).configuration
        stored = configmaps.config_map("test", compiled.revision, compiled.payload, [])
        assert bool(stored["binaryData"]) == (count > 1)
        assert configmaps.unpack(stored) == compiled.texts
        assert not configmaps.unpack(stored | {"data": {"manifests.json": '{"items": []}'}, "binaryData": {}})
        assert not configmaps.unpack(stored | {"binaryData": {"manifests.json.gz": "AAAA"}})
        stored["metadata"]["annotations"]["sluicegate.io/format-version"] = "2"
        assert not configmaps.unpack(stored)
