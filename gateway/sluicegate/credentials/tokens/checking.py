"""Judging one token against its issuer's settings and keys. No reason quotes the token."""

import base64
import json
import logging
import math
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jwt

from sluicegate.credentials.key_sets import KNOWN_ALGORITHMS, KeySet
from sluicegate.engine.decisions import Refusal, denied
from sluicegate.engine.login import Token
from sluicegate.identity import Client
from sluicegate.resources.authentication import TokenIssuer

LARGEST_TOKEN = 64 * 2**10
CLOCK_SKEW_SECONDS = 10  # by which an issuer's clock may be ahead. Expiry gets no such allowance.

UNKNOWN_SIGNER = denied("the token is not signed by a key of its issuer")

_OPTIONS: Any = {"require": ["exp", "iss"]} | {f"verify_{claim}": False for claim in ("exp", "sub", "jti", "aud")}

log = logging.getLogger("sluicegate")


@dataclass(frozen=True, slots=True, repr=False)
class Unverified:
    """What a token says of where its key is to be found."""

    text: bytes
    issuer: object
    algorithm: Any
    key_id: object

    @classmethod
    def read(cls, text: bytes) -> "Unverified":
        text = text.strip()  # read from a file, it may have kept the line ending
        header, claims, *_ = *text.split(b".", 2), b""
        described = _part(header)
        return cls(text, _part(claims).get("iss"), described.get("alg"), described.get("kid"))

    def objection(self) -> Refusal | None:
        """What is wrong with it whatever the keys."""
        return None if self.algorithm in KNOWN_ALGORITHMS else denied("the token is not signed by a known algorithm")


def check(token: Unverified, issuer: TokenIssuer, keys: KeySet) -> Token | Refusal:
    for key in keys.candidates(token.key_id, token.algorithm):
        try:
            claims = jwt.decode(
                token.text,
                key.material,
                key.algorithms,
                _OPTIONS,
                issuer=issuer.issuer,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except jwt.InvalidSignatureError:
            continue
        except jwt.MissingRequiredClaimError as error:
            return denied(f"the token has no {error.claim} claim")
        except jwt.ImmatureSignatureError:
            return denied("the token is not valid yet")
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError):
            return denied("the token is malformed")
        return _identity(claims, issuer)
    return UNKNOWN_SIGNER


def _identity(claims: dict[str, Any], issuer: TokenIssuer) -> Token | Refusal:
    expires, holder = claims["exp"], Client(claims=claims)
    if type(expires) not in (int, float) or not -math.inf < expires < 2**63:
        return denied("the token's exp claim is not a time")
    if expires <= time.time():
        return denied("the token has expired")
    named = holder.claim(issuer.audience_claim)
    if named in (None, "", []):
        return denied(f"the token has no {issuer.audience_claim} claim")
    audiences = named if isinstance(named, list) else [named]
    audience = next((each for each in issuer.accepted_audiences if each in audiences), None)
    if audience is None:
        return denied("the token is for another audience")
    user = holder.claim(issuer.user_claim)
    if type(user) not in (str, int) or user == "":
        return denied(f"the token has no {issuer.user_claim} claim that names a user")
    listed = holder.claim(issuer.groups_claim)
    groups = tuple(listed) if isinstance(listed, dict) else holder.claim_values(issuer.groups_claim)
    # Microsoft Entra writes one of these in place of groups that do not fit.
    if not groups and (holder.claim(f"_claim_names.{issuer.groups_claim}") or claims.get("hasgroups")):
        _report_missing_groups(issuer.issuer, str(user))
    return Token(issuer.issuer, audience, str(user), groups, claims, expires, issuer)


@lru_cache(maxsize=1024)  # once for each user, rather than for each request
def _report_missing_groups(issuer: str, user: str) -> None:
    error = "the token's groups were left out by the issuer, as too many; have it send only those that policies name"
    log.warning("token groups left out", extra={"fields": {"issuer": issuer, "user": user, "error": error}})


def _part(encoded: bytes) -> dict[str, Any]:
    try:
        part = json.loads(base64.urlsafe_b64decode(encoded + b"=="))
    except (ValueError, RecursionError):
        return {}
    return part if isinstance(part, dict) else {}
