"""Issues and renews the webhooks' own certificate."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM

Files = Mapping[str, bytes]
"""The keys of a TLS Secret: `tls.crt`, `tls.key` and `ca.crt`."""


def renewed(stored: Files, hosts: Sequence[str], now: datetime, shown: Files) -> Files | None:
    """New files if the stored ones are unusable or in the last third of their life, and otherwise None.

    The new `ca.crt` trusts the old certificate too, as replicas go on serving it until they notice.
    """
    current = _usable(stored)
    if current is None:
        return _issue(hosts, now, shown.get("tls.crt", b""))
    start, end = current.not_valid_before_utc, current.not_valid_after_utc
    lists = [each.value for each in current.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    if now < end - (end - start) / 3 and lists and all(_general_name(host) in lists[0] for host in hosts):
        return None
    return _issue(hosts, now, b"".join(dict.fromkeys([stored["tls.crt"], shown.get("tls.crt", b"")])))


def expiry(files: Files) -> datetime:
    return x509.load_pem_x509_certificate(files["tls.crt"]).not_valid_after_utc


def _usable(files: Files) -> x509.Certificate | None:
    try:
        certificate = x509.load_pem_x509_certificate(files["tls.crt"])
        key = serialization.load_pem_private_key(files["tls.key"], None)
        trusted = x509.load_pem_x509_certificates(files["ca.crt"])
    except (KeyError, ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return certificate if certificate.public_key() == key.public_key() and certificate in trusted else None


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _issue(hosts: Sequence[str], now: datetime, also_trusted: bytes) -> Files:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"sluicegate-webhook-{serial:x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(_PEM)
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"tls.crt": certificate, "tls.key": private, "ca.crt": certificate + also_trusted}
