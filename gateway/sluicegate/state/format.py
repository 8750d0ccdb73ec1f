"""State format 1: a session as JSON. docs/formats.md describes it, and tests/formats holds samples.

Each layout maps the stored names, which never change, to today's attributes. What it does not list is not stored.
"""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from sluicegate.state.records import StoredSession

_Layout = dict[str, str]

_LAYOUTS: dict[str, _Layout] = {
    "session": {"record": "record", "gateway": "gateway", "saved": "saved", "absence": "absence"},
    "record": {
        "key": "key",
        "owner": "owner",
        "login": "login",
        "expiry": "expiry",
        "tagged": "tagged",
        "subscriptions": "subscriptions",
        "keep_alive": "keep_alive",
        "will_delay": "will_delay",
    },
    "login": {
        "peer": "peer",
        "client_id": "client_id",
        "name": "name",
        "has_password": "has_password",
        "token": "token",
        "assigned": "assigned",
    },
    "peer": {
        "protocol": "protocol",
        "listener": "listener",
        "address": "address",
        "common_name": "common_name",
        "groups": "groups",
    },
    "token": {
        "issuer": "issuer",
        "audience": "audience",
        "user": "user",
        "groups": "groups",
        "claims": "claims",
        "expires": "expires",
    },
    "subscriptions": {
        "key": "key",
        "rules": "rules",
        "options": "options",
        "identifier": "identifier",
        "targets": "targets",
        "ended": "ended",
    },
    "absence": {
        "since": "since",
        "noted": "noted",
        "doubt": "doubt",
        "counts": "counts",
        "unreported": "unreported",
        "visited_until": "locked_until",
    },
}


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
    if name not in _LAYOUTS or value is None:
        return value
    if isinstance(value, tuple):
        return [_stored(name, each) for each in value]
    return {stored: _stored(stored, getattr(value, attribute)) for stored, attribute in _LAYOUTS[name].items()}


def _attributes(name: str, value: Any) -> object:
    if name not in _LAYOUTS or value is None:
        return value
    if isinstance(value, list):
        return [_attributes(name, each) for each in value]
    return {attribute: _attributes(stored, value[stored]) for stored, attribute in _LAYOUTS[name].items()}


@cache
def _validator() -> TypeAdapter[StoredSession]:
    """Built when first needed, as that takes a noticeable part of starting up."""
    return TypeAdapter(StoredSession)
