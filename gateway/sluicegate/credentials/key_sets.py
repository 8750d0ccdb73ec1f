"""A JSON Web Key Set. The key decides which algorithms it verifies; a token can only choose among those."""

import json
from dataclasses import dataclass
from typing import Any

import jwt

LARGEST_KEY_SET = 2**20
MOST_KEYS = 100
_LEAST_RSA_BITS = 2048

_ALGORITHMS: dict[tuple[object, object], tuple[str, ...]] = {  # by `kty` and `crv`
    ("RSA", None): ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    ("EC", "P-256"): ("ES256",),
    ("EC", "P-384"): ("ES384",),
    ("EC", "P-521"): ("ES512",),
    ("OKP", "Ed25519"): ("EdDSA",),
    ("OKP", "Ed448"): ("EdDSA",),
    ("oct", None): ("HS256", "HS384", "HS512"),
}
KNOWN_ALGORITHMS = tuple(dict.fromkeys(name for names in _ALGORITHMS.values() for name in names))


class KeySetError(Exception):
    """The text continues a sentence about the key set, and quotes none of it."""


@dataclass(frozen=True, slots=True, repr=False)
class Key:
    id: object
    algorithms: tuple[str, ...]
    material: Any


class KeySet:
    def __init__(self, text: bytes, is_secret: bool) -> None:
        """Symmetric keys count only where the set `is_secret`: whoever can read one can sign. Raises KeySetError."""
        if len(text) > LARGEST_KEY_SET:
            raise KeySetError(f"is larger than {LARGEST_KEY_SET} bytes")
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise KeySetError(f"is not JSON: {error.msg} on line {error.lineno}") from None
        except (ValueError, RecursionError):
            raise KeySetError("is not JSON") from None
        entries = document.get("keys") if isinstance(document, dict) else None
        if not isinstance(entries, list):
            raise KeySetError('is not a key set; write it as {"keys": [...]}')
        if len(entries) > MOST_KEYS:
            raise KeySetError(f"has more than {MOST_KEYS} keys")
        # Issuers publish keys for other uses beside these. A set that is empty withdraws every key.
        found = [_signing_key(entry, is_secret) for entry in entries]
        self._keys = [key for key in found if key]
        self.passed_over = [position for position, key in enumerate(found) if key is None]
        if entries and not self._keys:
            raise KeySetError(f"has no key for signatures: RSA of {_LEAST_RSA_BITS} bits or more, EC or EdDSA")

    def has(self, key_id: object) -> bool:
        return key_id is not None and any(key.id == key_id for key in self._keys)

    def candidates(self, key_id: object, algorithm: str) -> list[Key]:
        return [
            key for key in self._keys if algorithm in key.algorithms and (key_id is None or key.id in (None, key_id))
        ]


def _signing_key(entry: Any, is_secret: bool) -> Key | None:
    try:
        kind = entry["kty"]
        algorithms = tuple(name for name in _ALGORITHMS[kind, entry.get("crv")] if entry.get("alg", name) == name)
        if entry.get("use", "sig") != "sig" or "verify" not in entry.get("key_ops", ["verify"]) or not algorithms:
            return None
        material = jwt.PyJWK(entry, algorithms[0]).key
    except (jwt.PyJWTError, LookupError, TypeError, ValueError, AttributeError):
        return None
    if kind == "oct":  # it must be as long as the hash (RFC 7518, 3.2)
        algorithms = tuple(name for name in algorithms if is_secret and len(material) * 8 >= int(name[2:]))
    if not algorithms or (kind == "RSA" and material.key_size < _LEAST_RSA_BITS):
        return None
    return Key(entry.get("kid"), algorithms, material.public_key() if hasattr(material, "public_key") else material)
