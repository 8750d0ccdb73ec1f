"""What a certificate says of its holder, and why OpenSSL turned one down."""

import ssl
import sys
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from sluicegate.cache import Cache

# By fingerprint, the intermediate authorities that vouched for a certificate. A resumed session does not show them.
MOST_CHAINS = 65_536
_intermediates: Cache[str, tuple[str, ...]] = Cache(MOST_CHAINS)


def subject_of(certificate: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    """The common name and the organizations of a verified certificate. Of several names the last is the closest."""
    parts = [part for level in certificate.get("subject", ()) for part in level]
    names = [value for kind, value in parts if kind == "commonName"]
    return names[-1] if names else "", tuple(value for kind, value in parts if kind == "organizationName")


def alt_names_of(certificate: dict[str, Any]) -> tuple[str, ...]:
    """Policies match all three kinds with one list, so a name that is spelled like another kind is left out."""

    def kind_of(name: str) -> str:
        return "URI" if ":" in name else "email" if "@" in name else "DNS"

    names = certificate.get("subjectAltName", ())
    return tuple(name for kind, name in names if isinstance(name, str) and kind == kind_of(name))


def issuer_key(values: Iterable[str]) -> str:
    """A short form of an authority's name, whatever its case, spacing and encoding. It is part of the stored format."""
    return sha256("\0".join(sorted(" ".join(value.casefold().split()) for value in values)).encode()).hexdigest()[:16]


def serial_key(issuer: str, serial: int) -> str:
    return f"{issuer}:{serial:x}"


def credentials_of(tls: ssl.SSLObject) -> tuple[str, tuple[str, ...]] | None:
    """The fingerprint of a verified certificate, and the serials by which it or its intermediates can be revoked.

    None for a resumed session whose intermediates may have been forgotten.
    """
    fingerprint = sha256(tls.getpeercert(binary_form=True) or b"").hexdigest()
    if forgets := len(_intermediates) >= MOST_CHAINS:
        tls.context.options |= ssl.OP_NO_TICKET  # so that clients show their chains again, instead of being refused
    if tls.session_reused:
        if forgets and fingerprint not in _intermediates:
            return None
        above = _intermediates.get(fingerprint, ())
    else:
        chain = tls._sslobj.get_verified_chain()  # type: ignore[attr-defined]  # public only from Python 3.13
        authorities = (each.get_info() for each in chain[1:])
        above = tuple(sys.intern(_serial_of(each)) for each in authorities if each["issuer"] != each["subject"])
        if above or forgets:
            _intermediates.put(fingerprint, above)
    return fingerprint, (_serial_of(tls.getpeercert() or {}), *above)


def _serial_of(certificate: dict[str, Any]) -> str:
    issuer = issuer_key(value for level in certificate["issuer"] for _, value in level)
    return serial_key(issuer, int(certificate["serialNumber"], 16))


def explain(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted: {error.verify_message}"
    reason = getattr(error, "reason", None) or "unreadable data"
    if reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST"):
        return "the other end does not speak TLS"
    return reason.replace("_", " ").lower()
