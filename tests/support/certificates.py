"""Certificate authorities made on the spot."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from support.processes import LOOPBACK


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path

    @property
    def fingerprint(self):
        return x509.load_pem_x509_certificate(self.certificate.read_bytes()).fingerprint(hashes.SHA256()).hex()

    @property
    def secret(self):
        """The keys of a Secret that holds it."""
        return {"tls.crt": self.certificate.read_text(), "tls.key": self.key.read_text()}


class Authority:
    def __init__(self, folder, name="authority", parent=None):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._name = _name(name)
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        draft = _draft(self._name, self._key).add_extension(x509.BasicConstraints(True, None), True)
        self.certificate = (parent or self)._sign(draft.add_extension(usage, True))

    @property
    def secret(self):
        return {"ca.crt": self.certificate.read_text()}

    def issue(self, name, *groups, host=LOOPBACK, lasts=timedelta(days=1), names=()):
        key = ec.generate_private_key(ec.SECP256R1())
        bearer = x509.IPAddress(ip_address(host)) if host == LOOPBACK else x509.DNSName(host)
        draft = _draft(_name(name, *groups), key, lasts).add_extension(
            x509.SubjectAlternativeName([bearer, *names]), False
        )
        certificate = self._sign(draft)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        certificate.with_suffix(".key").write_bytes(key.private_bytes(*form))
        return Identity(certificate, certificate.with_suffix(".key"))

    def revoking(self, *holders, age=60, lasts=3600):
        """A revocation list in PEM, issued `age` seconds ago."""
        issued = datetime.now(UTC) - timedelta(seconds=age)
        draft = x509.CertificateRevocationListBuilder(self._name, issued, issued + timedelta(seconds=lasts))
        for holder in holders:
            serial = x509.load_pem_x509_certificate(holder.certificate.read_bytes()).serial_number
            draft = draft.add_revoked_certificate(x509.RevokedCertificateBuilder(serial, issued).build())
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

    def client(self, identity=None):
        """The context of a client that trusts this authority, and shows `identity`."""
        context = ssl.create_default_context(cafile=self.certificate)
        if identity:
            context.load_cert_chain(identity.certificate, identity.key)
        return context

    def _sign(self, draft):
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = draft.issuer_name(self._name).add_extension(signer, False).sign(self._key, hashes.SHA256())
        path = self._folder / f"{certificate.serial_number:x}.crt"
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        return path


def _name(name, *groups):
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(name, key, lasts=timedelta(days=1)):
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(subject_name=name, public_key=key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + lasts)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )
