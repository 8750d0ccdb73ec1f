"""Reading one revocation list, and holding it to the authority that it names."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from sluicegate.credentials.certificates import issuer_key, serial_key
from sluicegate.credentials.secrets import SecretError

_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)


@dataclass(frozen=True, slots=True)
class RevocationList:
    place: str  # for messages
    issuer: str
    issued: datetime
    expires: datetime | None
    serials: frozenset[str]


def read_list(place: str, encoded: bytes, authorities: bytes) -> RevocationList:
    """`encoded` is PEM or DER, and `authorities` is `ca.crt`. Raises SecretError."""
    known = list(_certificates(authorities))
    try:
        if encoded.startswith(b"-----"):
            found = x509.load_pem_x509_crl(b"".join(encoded.partition(b"-----END X509 CRL-----")[:2]))
        else:
            found = x509.load_der_x509_crl(encoded)
        issuer = _key(found.issuer)
        keys: list[Any] = [each.public_key() for each in known if _key(each.subject) == issuer]
        if not any(map(found.is_signature_valid, keys)):
            signer = found.issuer.rfc4514_string()
            raise SecretError(f"{place} is not signed by an authority in ca.crt (it names {signer!r})")
        if any(getattr(extension.value, "indirect_crl", False) for extension in found.extensions):
            raise SecretError(f"{place} is indirect, and only an authority's own list is read")
        serials = {serial_key(issuer, entry.serial_number) for entry in found}
        _add_subordinates(serials, known)
        return RevocationList(place, issuer, found.last_update_utc, found.next_update_utc, frozenset(serials))
    except _UNREADABLE:
        raise SecretError(f"{place} cannot be read as PEM or DER") from None


def _certificates(authorities: bytes) -> Iterator[x509.Certificate]:
    """One at a time, so that an odd one in a large bundle does not hide the others."""
    beginning = b"-----BEGIN CERTIFICATE-----"
    for block in authorities.split(beginning)[1:]:
        with suppress(*_UNREADABLE):
            yield x509.load_pem_x509_certificate(beginning + block)


def _add_subordinates(serials: set[str], known: list[x509.Certificate]) -> None:
    """A client's chain ends at the first authority in `ca.crt`, so those beneath a revoked one are listed too."""
    links = {serial_key(_key(each.issuer), each.serial_number): each for each in known}
    revoked = [links.pop(serial) for serial in serials & links.keys()]
    for authority in revoked:
        beneath = [serial for serial, each in links.items() if each.issuer == authority.subject]
        serials.update(beneath)
        revoked.extend(map(links.pop, beneath))


def _key(name: x509.Name) -> str:
    return issuer_key(str(attribute.value) for attribute in name)
