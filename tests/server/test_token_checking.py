"""One token against one key set."""

import base64
import json
import logging
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from pydantic import ValidationError

from sluicegate.credentials.key_sets import KeySet, KeySetError
from sluicegate.credentials.tokens.checking import Unverified, check
from sluicegate.resources.authentication import TokenIssuer
from support.tokens import AUDIENCE, Issuer, key_set

ISSUER = Issuer()
RSA = rsa.generate_private_key(65537, 2048)


def judge(text, keys=None, **settings):
    token, entry = Unverified.read(text.encode()), TokenIssuer.model_validate(ISSUER.entry(secretName="k", **settings))
    return token.objection() or check(token, entry, KeySet((keys or key_set(ISSUER)).encode(), is_secret=True))


def with_header(header, signature=""):
    return ".".join([base64.urlsafe_b64encode(header).decode().rstrip("="), ISSUER.token().split(".")[1], signature])


@pytest.mark.parametrize(
    ("algorithm", "key"),
    [
        ("RS256", RSA),
        ("PS512", RSA),
        ("ES384", ec.generate_private_key(ec.SECP384R1())),
        ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
        ("HS256", b"k" * 32),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_key_verifies_with_or_without_a_key_id(algorithm, key):
    keys = key_set(ISSUER, Issuer(key_id="second", key=key, algorithm=algorithm))
    for key_id in ("second", None):
        assert judge(Issuer(key_id=key_id, key=key, algorithm=algorithm).token() + "\n", keys).user == "ana"


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"lasts": -1}, "has expired"),
        ({"exp": None}, "no exp claim"),
        *(({"exp": value}, "not a time") for value in ("9999999999", True, float("nan"), float("inf"), 10**400)),
        ({"nbf": time.time() + 3600}, "not valid yet"),
        ({"nbf": []}, "malformed"),
        ({"aud": "other"}, "another audience"),
        ({"aud": AUDIENCE + "s"}, "another audience"),
        ({"aud": None}, "no aud claim"),
        *(({"sub": value}, "no sub claim") for value in (None, "", ["ana"], True)),
    ],
)
def test_bad_claims(claims, reason):
    assert reason in judge(ISSUER.token(**claims)).reason


@pytest.mark.parametrize(
    ("token", "reason"),
    [
        (Issuer().token(), "not signed by a key"),
        (ISSUER.token().rpartition(".")[0] + ".", "not signed by a key"),
        (Issuer(key=json.dumps(ISSUER.jwk["x"]).encode(), algorithm="HS256").token(), "not signed by a key"),
        (with_header(b'{"alg": "none"}'), "known algorithm"),
        (with_header(b'{"alg": ["ES256"]}'), "known algorithm"),
        (with_header(b"[" * 5000), "known algorithm"),
        (with_header(b'{"alg": "ES256", "kid": {}}'), "not signed by a key"),
        (with_header(b'{"alg": "ES256", "crit": ["x"], "x": 1}'), "malformed"),
    ],
    ids=["other-key", "cut", "public-key-as-secret", "none", "list", "deep", "odd-kid", "critical"],
)
def test_bad_signatures(token, reason):
    assert reason in judge(token).reason


def test_claims_may_be_nested_and_a_clock_a_little_ahead():
    token = ISSUER.token(aud=["other", AUDIENCE], nbf=time.time() + 5, id=7, realm={"roles": ["a", "b"]})
    found = judge(token, userClaim="id", groupsClaim="realm.roles")
    assert (found.user, found.groups) == ("7", ("a", "b"))
    assert judge(ISSUER.token(groups="ops")).groups == ("ops",)


def test_a_key_is_held_to_the_algorithm_that_it_names():
    signer = Issuer(key=RSA, algorithm="PS256")
    assert "not signed by a key" in judge(signer.token(), json.dumps({"keys": [signer.jwk | {"alg": "RS256"}]})).reason


@pytest.mark.parametrize(
    "entry",
    [
        ISSUER.jwk | {"use": "enc"},
        ISSUER.jwk | {"key_ops": ["encrypt"]},
        ISSUER.jwk | {"x": "AA"},
        ISSUER.jwk | {"crv": []},
        Issuer(key=rsa.generate_private_key(65537, 1024), algorithm="RS256").jwk,
        Issuer(key=b"k" * 32, algorithm="HS256").jwk,
        "text",
    ],
)
def test_a_published_key_that_is_unfit_is_passed_over(entry):
    with pytest.raises(KeySetError, match="no key for signatures"):
        KeySet(json.dumps({"keys": [entry]}).encode(), is_secret=False)
    keys = KeySet(json.dumps({"keys": [entry, ISSUER.jwk]}).encode(), is_secret=False)
    assert (keys.has(ISSUER.key_id), keys.passed_over[:8]) == (True, "keys[0] ")


@pytest.mark.parametrize("unset", [None, "", []])
def test_unset_members_drop_no_key(unset):
    entry = ISSUER.jwk | dict.fromkeys(("alg", "use", "key_ops", "kid", "d", "n"), unset)
    assert judge(ISSUER.token(), json.dumps({"keys": [entry]})).user == "ana"


@pytest.mark.parametrize("of_key", ["EdDSA", "Ed25519"])
@pytest.mark.parametrize("of_token", ["EdDSA", "Ed25519"])
def test_both_names_of_ed25519_are_one_algorithm(of_key, of_token):
    signer = Issuer(key=ed25519.Ed25519PrivateKey.generate(), algorithm=of_token)
    assert judge(signer.token(), json.dumps({"keys": [signer.jwk | {"alg": of_key}]})).user == "ana"


def test_groups_may_be_the_keys_of_an_object():
    assert judge(ISSUER.token(groups={"ops": {"7": "example.test"}, "crew": {}})).groups == ("ops", "crew")


def test_groups_that_the_issuer_left_out_are_reported_once(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sluicegate"), "propagate", True)
    token = ISSUER.token("in-many-groups", _claim_names={"groups": "src1"})
    assert judge(token).groups == judge(token).groups == ()
    assert len({id(record) for record in caplog.records if record.msg == "token groups left out"}) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_set_loads_as_windows_saves_it(encoding):
    assert KeySet(key_set(ISSUER).encode(encoding), is_secret=True).has(ISSUER.key_id)


@pytest.mark.parametrize(
    "url",
    [
        "http://id.test/keys",
        "http://127.0.0.1.id.test/",
        "https://ana:pw@id.test/",
        "file:///keys",
        "https://",
        "https://a:b/",
    ],
)
def test_keys_come_only_over_https_or_from_loopback(url):
    with pytest.raises(ValidationError, match="jwksURL"):
        TokenIssuer.model_validate(ISSUER.entry(jwksURL=url))
