"""Secrets that are missing, broken or rotated, TLS to the broker, and reloads that change listeners."""

import ssl

import pytest

from support import codes
from support.certificates import Authority
from support.gateway import sluicegate
from support.haproxy import haproxy
from support.manifests import messaging_policy
from support.processes import LOOPBACK, eventually, is_listening
from support.tokens import Issuer
from support.ways_in import Callers, listener, open_socket, proxy_header

OPEN, NARROW = messaging_policy("open", "*"), messaging_policy("narrow", "narrow")
SERVER = {"secretName": "server"}


def verifying(secret, need="Required"):
    return SERVER | {"clientCertificate": need, "clientCASecretName": secret}


def shown_name(way, authority):
    with open_socket(way["port"], tls=authority.client()) as connection:
        return connection.getpeercert()["subject"][-1][0][1]


def error_with(gateway, text):
    return eventually(lambda: text in (gateway.status()["error"] or ""), f"an error with {text!r}")


def test_at_start_every_unusable_secret_is_named(gateway, authority):
    identity = authority.issue("gateway").secret
    gateway.add_secret("mismatched", **identity | {"tls.key": authority.issue("other").secret["tls.key"]})
    gateway.add_secret("server", **identity, **{"ca.crt": "", "jwks.json": "[]"})
    names = ["absent", "mismatched"]
    settings = {
        "listeners": [
            *(listener(name, tls={"secretName": name}) for name in names),
            listener("c", tls=verifying("server")),
        ],
        "broker": {"mqtt": {"port": 1, "tls": {"caSecretName": "no-ca"}}, "credentialsSecretName": "no-login"},
        "authentication": {"jwt": [Issuer().entry(secretName="server")]},
    }
    gateway.write(gateway.text(OPEN, **settings))
    done = sluicegate("run", gateway.manifests, "--admin", f"{LOOPBACK}:{gateway.admin_port}", *gateway.arguments)
    assert done.returncode == 2
    for fault in (
        "spec.listeners[0].tls: Secret 'absent' has no readable key 'tls.crt'",
        "in Secret 'mismatched' are not a PEM certificate and its key",
        "ca.crt in Secret 'server' is not a list of PEM certificates",
        "spec.broker.mqtt.tls: Secret 'no-ca'",
        "Secret 'no-login'",
        "jwks.json in Secret 'server' is not a key set",
    ):
        assert fault in " ".join(done.stderr.split())
    assert "PRIVATE KEY" not in done.stderr


def test_rotation_reaches_new_clients_drops_none_and_survives_being_half_done(gateway, callers, authority, tmp_path):
    old_fleet, new_fleet, renewed = Authority(tmp_path, "old"), Authority(tmp_path, "new"), authority.issue("second")
    way = listener("tls", tls=verifying("fleet", "Optional"))
    gateway.add_secret("server", **authority.issue("first").secret)
    gateway.add_secret("fleet", **old_fleet.secret)
    gateway.start(OPEN, listeners=[way])
    old_van = authority.client(old_fleet.issue("van"))
    client = callers.client(way, "old", tls=old_van)

    gateway.add_secret("server", **{"tls.crt": renewed.secret["tls.crt"]})
    assert error_with(gateway, "its last good content stays in use")
    assert shown_name(way, authority) == "first"

    gateway.add_secret("fleet", **{"ca.crt": "\ufeff" + new_fleet.secret["ca.crt"].replace("\n", "\r\n")})
    gateway.add_secret("server", **renewed.secret)
    eventually(lambda: gateway.status()["error"] is None)
    assert shown_name(way, authority) == "second"
    callers.client(way, "new", tls=authority.client(new_fleet.issue("van")))
    with pytest.raises(ssl.SSLError):
        callers.client(way, "resumed", tls=old_van, session=client.socket.session)
    assert client.publish("t") == codes.SUCCESS


def test_a_secret_that_a_reload_lacks_fails_only_what_needs_it(gateway, callers, authority):
    plain, other = listener("plain"), listener("other")
    gateway.add_secret("unrelated")
    gateway.start(OPEN, listeners=[plain, other])
    client, issuer = callers.client(plain, "c"), Issuer()
    tokens = {"jwt": [issuer.entry(secretName="keys")]}
    gateway.reload(NARROW, listeners=[plain, other | {"tls": SERVER}], authentication=tokens)
    assert error_with(gateway, "Secret 'server'") and error_with(gateway, "Secret 'keys'")
    assert (client.publish("t"), client.publish("narrow")) == (codes.NOT_AUTHORIZED, codes.SUCCESS)
    assert callers.dial(plain).connect("t", password=issuer.token()).code == codes.SERVER_UNAVAILABLE
    hopeful = callers.dial(other)
    hopeful.send_connect("plain text")
    assert hopeful.until_closed() == []

    gateway.add_secret("server", **authority.issue("late").secret)
    assert eventually(lambda: shown_name(other, authority)) == "late"


def test_a_reload_ends_those_who_could_no_longer_come_in_and_no_others(gateway, callers, authority):
    balanced = {"proxyProtocol": {"trustedAddresses": [LOOPBACK]}}
    anonymous, van = {"tls": authority.client()}, {"tls": authority.client(authority.issue("van"))}
    proxied, optional = {"header": proxy_header("192.0.2.9")}, {"tls": verifying("fleet", "Optional")}
    cases = {  # the listener before, its changes, how the client comes in, and whether it stays
        "unchanged": ({}, {}, {}, True),
        "removed": ({}, None, {}, False),
        "renamed": ({}, {"name": "other"}, {}, False),
        "websocket": ({}, {"transport": "WebSocket"}, {}, False),
        "tls-added": ({}, {"tls": SERVER}, {}, False),
        "other-server-secret": ({"tls": SERVER}, {"tls": {"secretName": "fleet"}}, anonymous, True),
        "required-without": (optional, {"tls": verifying("fleet")}, anonymous, False),
        "required-with": (optional, {"tls": verifying("fleet")}, van, True),
        "other-ca-with": (optional, {"tls": verifying("server", "Optional")}, van, False),
        "other-ca-without": (optional, {"tls": verifying("server", "Optional")}, anonymous, True),
        "no-ca": (optional, {"tls": SERVER}, van, False),
        "balancer-distrusted": (balanced, {"proxyProtocol": {"trustedAddresses": ["10.0.0.1"]}}, proxied, False),
        "balancers-widened": (balanced, {"proxyProtocol": {"trustedAddresses": ["127.0.0.0/8"]}}, proxied, True),
    }
    for secret in ("server", "fleet"):
        gateway.add_secret(secret, **authority.issue("gateway").secret, **authority.secret)
    ways = {name: listener(name, **case[0]) for name, case in cases.items()}
    gateway.start(OPEN, listeners=list(ways.values()))
    clients = {name: callers.client(ways[name], name, **case[2]) for name, case in cases.items()}
    silent = callers.dial(ways["required-without"], **anonymous)

    gateway.reload(OPEN, listeners=[ways[name] | case[1] for name, case in cases.items() if case[1] is not None])
    for name, (*_, stays) in cases.items():
        if stays:
            assert clients[name].publish("t") == codes.SUCCESS, name
        else:
            assert clients[name].disconnect_code() == codes.NOT_AUTHORIZED, name
    assert silent.until_closed() == []
    assert not is_listening(ways["removed"]["port"])
    assert gateway.record(client="tls-added", reason="the listener now requires TLS")


def test_a_listener_can_narrow_its_ciphers_and_raise_its_version(gateway, authority):
    gateway.add_secret("own", **authority.issue("gateway").secret)
    way_in = listener("tls", tls={"secretName": "own", "ciphers": "ECDHE+CHACHA20"})
    gateway.start(OPEN, listeners=[way_in])
    old, aes_only = authority.client(), authority.client()
    old.maximum_version = aes_only.maximum_version = ssl.TLSVersion.TLSv1_2
    aes_only.set_ciphers("ECDHE+AESGCM")
    with Callers() as callers:
        with pytest.raises(ssl.SSLError):
            callers.dial(way_in, tls=aes_only)
        on_old, on_new = callers.client(way_in, "old", tls=old), callers.client(way_in, "new", tls=authority.client())
        gateway.reload(OPEN, listeners=[way_in | {"tls": {"secretName": "own", "minVersion": "1.3"}}])
        assert (on_old.disconnect_code(), on_new.publish("t")) == (codes.NOT_AUTHORIZED, codes.SUCCESS)
        with pytest.raises(ssl.SSLError):
            callers.dial(way_in, tls=old)


def test_the_broker_must_prove_its_name_and_may_ask_for_ours(gateway, broker, authority, tmp_path):
    identity, bundle = authority.issue("broker", host="broker.test"), tmp_path / "broker.pem"
    bundle.write_text("".join(identity.secret.values()))
    gateway.add_secret("link", **authority.issue("gateway").secret, **authority.secret)
    right = {"caSecretName": "link", "secretName": "link", "serverName": "broker.test."}
    demands = f"ssl crt {bundle} ca-file {authority.certificate} verify required"
    with haproxy(tmp_path, broker.port, bind=demands) as (port, _):
        client = gateway.start(OPEN, broker={"mqtt": {"port": port, "tls": right}}).subscriber("c", "t")
        assert client.publish("t", b"x" * 100_000) == codes.SUCCESS
        assert client.receive().payload == b"x" * 100_000
        for left_out, cause in [
            ("serverName", "IP address mismatch"),
            ("caSecretName", "the certificate is not trusted"),
            ("secretName", "the broker is unavailable"),
        ]:
            tls = {field: value for field, value in right.items() if field != left_out}
            gateway.reload(OPEN, broker={"mqtt": {"port": port, "tls": tls}})
            assert gateway.dial().connect(left_out).code == codes.SERVER_UNAVAILABLE
            assert cause in gateway.record(client=left_out)["reason"]
