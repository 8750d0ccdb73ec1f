"""A JSON Web Key Set. The key decides which algorithms it verifies; a token can only choose among those."""

import contextlib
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
    ("OKP", "Ed25519"): ("EdDSA", "Ed25519"),
    ("OKP", "Ed448"): ("EdDSA", "Ed448"),
    ("oct", None): ("HS256", "HS384", "HS512"),
}
KNOWN_ALGORITHMS = tuple(dict.fromkeys(name for names in _ALGORITHMS.values() for name in names))
_UNSET: tuple[object, ...] = (None, "", [])

# RFC 9864 names EdDSA after its curves, which not every release of PyJWT knows.
for _name in {"Ed25519", "Ed448"} - jwt.algorithms.get_default_algorithms().keys():
    with contextlib.suppress(ValueError):  # a plugin has done so already
        jwt.register_algorithm(_name, jwt.get_algorithm_by_name("EdDSA"))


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
        self._keys = [key for key in found if isinstance(key, Key)]
        self.passed_over = "; ".join(f"keys[{at}] {why}" for at, why in enumerate(found) if isinstance(why, str))
        if entries and not self._keys:
            raise KeySetError(f"has no key for signatures: {self.passed_over}")

    def has(self, key_id: object) -> bool:
        return key_id is not None and any(key.id == key_id for key in self._keys)

    def candidates(self, key_id: object, algorithm: str) -> list[Key]:
        return [
            key for key in self._keys if algorithm in key.algorithms and (key_id is None or key.id in (None, key_id))
        ]


def _signing_key(written: Any, is_secret: bool) -> Key | str:
    """The key, or why it is of no use."""
    if not isinstance(written, dict):
        return "is not an object"
    entry = {name: value for name, value in written.items() if value not in _UNSET}
    kind = str(entry.get("kty"))
    algorithms = _ALGORITHMS.get((kind, str(entry.get("crv")) if kind in ("EC", "OKP") else None))
    if algorithms is None:
        return "is not an RSA key, nor one on P-256, P-384, P-521, Ed25519 or Ed448"
    if entry.get("use", "sig") != "sig" or "verify" not in str(entry.get("key_ops", "verify")):
        return "is not for verifying signatures, by its use or key_ops"
    if entry.get("alg", algorithms[0]) not in algorithms:
        return f"has an alg other than {', '.join(algorithms)}"
    if "alg" in entry and kind != "OKP":  # whose two names are for one algorithm
        algorithms = (entry["alg"],)
    try:
        material = jwt.PyJWK(entry, algorithms[0]).key
    except (jwt.PyJWTError, LookupError, TypeError, ValueError, AttributeError):
        return "is malformed"
    if kind == "RSA" and material.key_size < _LEAST_RSA_BITS:
        return f"has fewer than {_LEAST_RSA_BITS} bits"
    if kind == "oct":
        if not is_secret:
            return "is a shared key, with which whoever reads the set could sign"
        algorithms = tuple(name for name in algorithms if len(material) * 8 >= int(name[2:]))  # RFC 7518, 3.2
        if not algorithms:
            return "is shorter than the hash of its algorithm"
    return Key(entry.get("kid"), algorithms, material.public_key() if hasattr(material, "public_key") else material)
