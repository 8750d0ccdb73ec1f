"""What a certificate says of its holder, and why OpenSSL turned one down."""

import ssl
from typing import Any


def subject_of(certificate: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    """The common name and the organizations of a verified certificate. Of several names the last is the closest."""
    parts = [part for level in certificate.get("subject", ()) for part in level]
    names = [value for kind, value in parts if kind == "commonName"]
    return names[-1] if names else "", tuple(value for kind, value in parts if kind == "organizationName")


def explain(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted: {error.verify_message}"
    reason = getattr(error, "reason", None) or "unreadable data"
    if reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST"):
        return "the other end does not speak TLS"
    return reason.replace("_", " ").lower()
