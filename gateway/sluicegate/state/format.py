"""State format 1: a session as JSON. docs/formats.md describes it, and tests/formats holds samples.

The names here never change, whatever the classes call them. What is not listed is not stored.
"""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from sluicegate.state.records import StoredSession

# The names within each stored object, which itself goes by the name that it is stored under.
_NAMES = {
    "session": ("record", "gateway", "saved", "absence"),
    "record": ("key", "owner", "login", "expiry", "tagged", "subscriptions", "keep_alive", "will_delay"),
    "login": ("peer", "client_id", "name", "has_password", "token", "assigned", "virtual_host"),
    "peer": (
        "protocol",
        "listener",
        "address",
        "common_name",
        "groups",
        "origin",
        "fingerprint",
        "alt_names",
        "serials",
    ),
    "token": ("issuer", "audience", "user", "groups", "claims", "expires"),
    "subscriptions": ("key", "rules", "options", "identifier", "targets", "ended"),
    "absence": ("since", "noted", "doubt", "counts", "unreported", "visited_until"),
}
# With these values, which most sessions have.
_LEFT_OUT: dict[str, object] = {"origin": "", "virtual_host": "", "fingerprint": "", "alt_names": (), "serials": ()}
_ATTRIBUTES = {"visited_until": "locked_until"}  # where a class has another name for it


def encode(session: StoredSession) -> bytes:
    """Raises ValueError if it holds something that JSON cannot."""
    return to_json(_stored("session", session))


def decode(value: bytes | None) -> StoredSession | None:
    """None if there is no value, or it is damaged."""
    try:
        return _validator().validate_python(_attributes("session", from_json(value))) if value else None
    except (ValueError, TypeError, KeyError):
        return None


def _stored(name: str, value: Any) -> object:
    if name not in _NAMES or value is None:
        return value
    if isinstance(value, tuple):
        return [_stored(name, each) for each in value]
    fields = {key: _stored(key, getattr(value, _ATTRIBUTES.get(key, key))) for key in _NAMES[name]}
    return {key: field for key, field in fields.items() if _LEFT_OUT.get(key, ...) != field}


def _attributes(name: str, value: Any) -> object:
    if name not in _NAMES or value is None:
        return value
    if isinstance(value, list):
        return [_attributes(name, each) for each in value]
    return {_ATTRIBUTES.get(key, key): _attributes(key, value[key]) for key in _NAMES[name] if key in value}


@cache
def _validator() -> TypeAdapter[StoredSession]:
    """Built when first needed, as that takes a noticeable part of starting up."""
    return TypeAdapter(StoredSession)
