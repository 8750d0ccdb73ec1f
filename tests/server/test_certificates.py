"""Fingerprints, alternative names and revocation lists, on real TLS connections."""

import contextlib
import ssl

import pytest
from cryptography import x509

from sluicegate.cache import Cache
from sluicegate.credentials import certificates
from sluicegate.credentials.revocation import Revocations
from sluicegate.credentials.secrets import Secrets
from support import codes, tools
from support.certificates import Authority
from support.manifests import messaging_policy
from support.processes import eventually
from support.ways_in import listener

OPEN = messaging_policy("open", "*")
TLS = {"secretName": "server", "clientCertificate": "Required", "clientCASecretName": "ca"}


def serve(gateway, authority, *resources, **settings):
    gateway.add_secret("server", **authority.issue("gateway").secret)
    gateway.add_secret("ca", **authority.secret)
    way = listener("tls", tls=TLS)
    gateway.start(*resources, listeners=[way], **settings)
    return way


def test_a_certificate_is_known_by_its_fingerprint_and_its_other_names(gateway, authority, callers):
    names = [x509.DNSName("van-7.example.com"), x509.UniformResourceIdentifier("spiffe://example.com/van-7")]
    stolen, successor = (authority.issue("van", names=names) for _ in range(2))
    own = messaging_policy("own", "dev/${SubjectAltName}", clients={"subjectAltNames": ["spiffe://example.com/*"]})
    way = serve(gateway, authority, own, blockedClients=[{"fingerprints": [stolen.fingerprint.upper()]}])
    assert callers.dial(way, tls=authority.client(stolen)).connect("old").code == codes.NOT_AUTHORIZED
    gateway.record(client="old", commonName="van", fingerprint=stolen.fingerprint)
    van = callers.client(way, "van", tls=authority.client(successor))
    assert van.publish("dev/van-8.example.com") == codes.NOT_AUTHORIZED
    van.publish("dev/van-7.example.com")
    assert gateway.outcomes("publish") == {"denied": 1, "forwarded": 1}
    assert successor.fingerprint in gateway.get("/console/clients")[1]


def test_a_new_entry_ends_a_connection_and_a_bad_list_readmits_nobody(gateway, authority, callers, tmp_path):
    branch = Authority(tmp_path, "branch", authority)
    stolen, successor, beneath = authority.issue("van"), authority.issue("van"), branch.issue("bike")
    beneath.certificate.write_text(beneath.certificate.read_text() + branch.certificate.read_text())
    way = serve(gateway, authority, OPEN)
    holders = {"stolen": stolen, "successor": successor, "beneath": beneath}
    live = {name: callers.client(way, name, tls=authority.client(each)) for name, each in holders.items()}
    gateway.add_secret("ca", **{"ca.crl": authority.revoking(stolen, branch)})
    for name in ("stolen", "beneath"):
        gateway.record(client=name, reason="the client's certificate has been revoked")
    assert live["successor"].publish("t") != codes.NOT_AUTHORIZED
    gateway.add_secret("ca", **{"ca.crl": "torn"})
    eventually(lambda: "ca.crl of Secret 'ca' cannot be read" in (gateway.status()["error"] or ""), "the report")
    assert callers.dial(way, tls=authority.client(stolen)).connect("again").code == codes.NOT_AUTHORIZED


@pytest.mark.parametrize(
    ("replacement", "report", "stays_revoked"),
    [
        (lambda ca, _: ca.revoking(age=10), "", False),
        (lambda ca, _: ca.revoking(age=100), "", True),
        (lambda ca, _: ca.revoking(age=10, lasts=1), "expired at", True),
        (lambda _, twin: twin.revoking(age=10), "is not signed by an authority in ca.crt", True),
        (lambda ca, _: ca.revoking(age=10) + ca.revoking(age=10)[:90], "cannot be read", True),
    ],
    ids=["newer", "older", "expired", "wrongly signed", "torn"],
)
@pytest.mark.parametrize("key", ["ca.crl", "ca.crt"])
def test_only_a_newer_sound_list_takes_an_entry_back(tmp_path, authority, key, replacement, report, stays_revoked):
    (tmp_path / "ca").mkdir()
    (tmp_path / "ca/ca.crt").write_text(authority.secret["ca.crt"])
    revision, lists = tools.revision_of(OPEN, listeners=[listener("tls", tls=TLS)]), Revocations(Secrets(tmp_path))
    for text in (authority.revoking(authority.issue("van")), replacement(authority, Authority(tmp_path))):
        (tmp_path / "ca" / key).write_text(authority.secret.get(key, "") + text)
        reported = " ".join(map(str, [*lists.follow(revision), *lists.expired]))
    assert f"{key} of Secret 'ca' {report}" in reported if report else not reported
    assert len(lists.serials["ca"]) == stays_revoked


def shake_hands(server_context, client_context, session=None):
    """Both ends of a connection in memory."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = server_context.wrap_bio(up, down, server_side=True)
    client = client_context.wrap_bio(down, up, server_hostname="127.0.0.1", session=session)
    for step in (client.do_handshake, server.do_handshake) * 3 + (client.read,):
        with contextlib.suppress(ssl.SSLWantReadError):
            step()
    return server, client


def test_resuming_never_hides_an_intermediate(authority, tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "MOST_CHAINS", 2)
    monkeypatch.setattr(certificates, "_intermediates", Cache(2))
    branch, own = Authority(tmp_path, "branch", authority), authority.issue("gateway")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    context.load_cert_chain(own.certificate, own.key)
    context.verify_mode = ssl.CERT_REQUIRED
    holders = [branch.issue(name) for name in "abc"]
    for each in holders:
        each.certificate.write_text(each.certificate.read_text() + branch.certificate.read_text())
    first, *others = map(authority.client, holders)
    server, client = shake_hands(context, first)
    known = certificates.credentials_of(server)
    resumed = shake_hands(context, first, client.session)[0]
    assert (resumed.session_reused, certificates.credentials_of(resumed), len(known[1])) == (True, known, 2)
    for other in others:
        certificates.credentials_of(shake_hands(context, other)[0])
    assert certificates.credentials_of(resumed) is None
    assert certificates.credentials_of(shake_hands(context, first, client.session)[0]) == known


@pytest.mark.parametrize("criterion", [{"fingerprints": ["AB:" * 31 + "AB"]}, {"subjectAltNames": ["*.example.com"]}])
def test_diff_gives_an_example_that_explain_confirms(tmp_path, criterion):
    listeners = [listener("tls", tls=TLS)]
    old = tools.save(tmp_path / "old.yaml", listeners=listeners)
    own = messaging_policy("own", "dev/${SubjectAltName}", "Publish", criterion)
    new = tools.save(tmp_path / "new.yaml", own, listeners=listeners)
    example = tools.sluicegate("diff", old, new).out.partition("for example: ")[2].splitlines()[0].split()
    assert [tools.sluicegate("explain", path, *example).status for path in (old, new)] == [1, 0]
