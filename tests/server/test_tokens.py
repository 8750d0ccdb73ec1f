"""Tokens on live connections, with keys from a Secret and from a URL."""

import contextlib
import time

from support import codes
from support.manifests import messaging_policy
from support.mqtt import V5, V311, Kind, Will
from support.processes import eventually
from support.tokens import Issuer, KeyServer, key_set

OPEN = messaging_policy("open", "open/*")
ISSUER = Issuer()


def code(gateway, password, client_id="probe", version=V5):
    with gateway.dial(version) as client:
        return client.connect(client_id, user="root", password=password).code


def with_secret_keys(gateway, *resources, **settings):
    gateway.add_secret("keys", **{"jwks.json": key_set(ISSUER)})
    return gateway.start(*resources, authentication={"jwt": [ISSUER.entry(secretName="keys")]}, **settings)


def test_a_token_gives_identity_and_session_until_it_expires(gateway, broker):
    broker.start(users={"gateway": "own-password"})
    gateway.add_secret("login", username="gateway", password="own-password")
    by_claim = messaging_policy("site", "${Claim.site.name}/${GroupID}/${UserID}", clients={"claims": {"tier": ["g*"]}})
    with_secret_keys(gateway, OPEN, by_claim, broker={"mqtt": {"port": broker.port}, "credentialsSecretName": "login"})
    claims = {"groups": ["ops"], "site": {"name": "north"}}
    ana = gateway.client("same", user="root", password=ISSUER.token("ana", tier="gold", **claims))
    ben = gateway.client("same", password=ISSUER.token("ben", tier="tin", **claims))
    assert ana.subscribe("north/ops/ana", "north/ops/root", "open/will") == [1, codes.NOT_AUTHORIZED, 1]
    assert ben.subscribe("north/ops/ben") == [codes.NOT_AUTHORIZED]

    bad = [ISSUER.token(lasts=-1), ISSUER.token(aud="other"), Issuer().token(), Issuer("other").token(), "own-password"]
    for version in (V5, V311):
        assert {code(gateway, text, version=version) for text in bad} == {codes.in_connack(codes.BAD_LOGIN, version)}

    ends = time.time() + 2
    brief = gateway.client("brief", password=ISSUER.token(exp=ends), will=Will("open/will", b"lapsed"))
    assert brief.disconnect_code() == 0xA0  # maximum connect time
    assert time.time() > ends - 0.05
    assert ana.receive().payload == b"lapsed"
    assert gateway.record(client="brief", reason="the token has expired")
    assert not any(part in gateway.output() for text in bad for part in text.split("."))


def test_rotated_keys_drop_nobody_and_other_settings_do(gateway):
    client, successor = with_secret_keys(gateway, OPEN).client("c", password=ISSUER.token()), Issuer(key_id="second")
    gateway.add_secret("keys", **{"jwks.json": "{"})
    eventually(lambda: "is not JSON" in (gateway.status()["error"] or ""))
    assert code(gateway, ISSUER.token()) == codes.SUCCESS
    gateway.add_secret("keys", **{"jwks.json": key_set(successor)})
    eventually(lambda: code(gateway, successor.token()) == codes.SUCCESS)
    assert code(gateway, ISSUER.token()) == codes.BAD_LOGIN

    entry, other = ISSUER.entry(secretName="keys"), Issuer("other").entry(secretName="keys", userPrefix="other:")
    gateway.reload(OPEN, authentication={"jwt": [other, entry | {"userPrefix": ""}], "passwords": "Broker"})
    assert client.publish("open/a") == codes.SUCCESS
    assert (code(gateway, "a password"), code(gateway, ISSUER.token())) == (codes.SUCCESS, codes.BAD_LOGIN)
    gateway.reload(OPEN, authentication={"jwt": [entry | {"groupsClaim": "roles"}]})
    assert client.disconnect_code() == codes.NOT_AUTHORIZED


def test_published_keys_are_cached_renewed_sparingly_and_kept_through_an_outage(gateway, authority):
    gateway.add_secret("ca", **authority.secret)
    second, third = Issuer(key_id="second"), Issuer(key_id="third")
    with KeyServer(key_set(ISSUER), authority.issue("keys")) as server:
        gateway.start(OPEN, authentication={"jwt": [ISSUER.entry(jwksURL=server.url, caSecretName="ca")]})
        assert [code(gateway, ISSUER.token()) for _ in range(3)] == [codes.SUCCESS] * 3
        assert server.requests == 1

        server.body, began = key_set(ISSUER, second), time.monotonic()
        assert code(gateway, second.token()) == codes.SUCCESS
        assert {code(gateway, Issuer(key_id=f"made-up-{n}").token()) for n in range(20)} == {codes.BAD_LOGIN}
        assert server.requests <= 2 + (time.monotonic() - began) // 5
    eventually(lambda: code(gateway, third.token()) == codes.SERVER_UNAVAILABLE)
    assert gateway.record(event="token keys unavailable", issuer=ISSUER.name)
    assert code(gateway, second.token()) == codes.SUCCESS


def test_a_key_that_is_replaced_under_its_id_is_fetched(gateway):
    with KeyServer(key_set(ISSUER)) as server:
        gateway.start(OPEN, authentication={"jwt": [ISSUER.entry(jwksURL=server.url)]})
        assert code(gateway, ISSUER.token()) == codes.SUCCESS
        successor = Issuer(key_id=ISSUER.key_id)
        server.body = key_set(successor)
        assert [code(gateway, each.token()) for each in (successor, ISSUER)] == [codes.SUCCESS, codes.BAD_LOGIN]


def test_a_stale_login_of_the_gateway_is_not_blamed_on_the_client(gateway, broker):
    broker.start(users={"gateway": "right"})
    gateway.add_secret("login", username="gateway", password="stale")
    with_secret_keys(gateway, OPEN, broker={"mqtt": {"port": broker.port}, "credentialsSecretName": "login"})
    assert [code(gateway, ISSUER.token(), version=version) for version in (V5, V311)] == [codes.SERVER_UNAVAILABLE, 3]
    assert "Secret 'login'" in gateway.record(client="probe", outcome="failed")["reason"]


def test_a_key_server_that_misbehaves_fails_only_its_own_tokens_and_may_recover(gateway, authority):
    causes = {
        "stalled": "did not answer within 5 s",
        "endless": "larger than",
        "redirecting": "status 302",
        "untrusted": "certificate is not trusted",
    }
    issuers = {name: Issuer(name) for name in (*causes, "sound")}
    with contextlib.ExitStack() as stack:
        servers = {
            name: stack.enter_context(KeyServer(key_set(issuer), name == "untrusted" and authority.issue("keys")))
            for name, issuer in issuers.items()
        }
        servers["stalled"].answering.clear()
        servers["endless"].body += " " * 2**21
        servers["redirecting"].status, servers["redirecting"].headers = 302, {"Location": servers["sound"].url}
        entries = [
            issuer.entry(jwksURL=servers[name].url + "?key=hunter2", userPrefix=name)
            for name, issuer in issuers.items()
        ]
        waiting = gateway.start(OPEN, authentication={"jwt": entries}).dial()
        waiting.send_connect("waiting", password=issuers["stalled"].token())
        assert code(gateway, issuers["sound"].token()) == codes.SUCCESS
        assert not gateway.records(client="waiting")
        assert waiting.expect(Kind.CONNACK).code == codes.SERVER_UNAVAILABLE
        for name, cause in causes.items():
            assert cause in gateway.record(event="token keys unavailable", issuer=name)["error"]
        assert code(gateway, issuers["untrusted"].token()) == codes.SERVER_UNAVAILABLE
        assert "hunter2" not in gateway.output()

        servers["redirecting"].status = 200
        assert gateway.record(event="token keys available", issuer="redirecting")
        assert code(gateway, issuers["redirecting"].token()) == codes.SUCCESS
