"""The origins of web pages (RFC 6454), as listeners list them and browsers send them."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StrictStr

_LONGEST = 300
_LISTED = re.compile(r"\*|[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?|file://")
_DEFAULT_PORTS = {"http": ":80", "ws": ":80", "https": ":443", "wss": ":443"}


def _default_port(origin: str) -> str:
    return _DEFAULT_PORTS.get(origin.partition("://")[0], "")


def _canonical(origin: str) -> str:
    origin = origin.strip().lower()
    origin = origin if origin.endswith("://") else origin.removesuffix("/")
    return origin.removesuffix(_default_port(origin))


def _check_listed(text: str) -> str:
    if not _LISTED.fullmatch(origin := _canonical(text)):
        raise ValueError(f"{text!r} is not an origin; write https://app.example.com, https://*.example.com or *")
    return origin


ListedOrigin = Annotated[StrictStr, Field(max_length=_LONGEST), AfterValidator(_check_listed)]


def covers(listed: str, origin: str) -> bool:
    start, wildcard, end = listed.partition("*")
    return origin.startswith(start) and origin.endswith(end) if wildcard else origin == listed


def other_origin(origin: str | None, host: str) -> str:
    """From a request's `Origin` and `Host` headers: the page's origin, or "" if there is none or it is that host.

    The scheme does not count, as a proxy may have ended TLS, and some libraries always write https.
    """
    if origin is None:
        return ""
    origin = _canonical(origin)
    if origin.partition("://")[2] == host.lower().removesuffix(_default_port(origin)) != "":
        return ""
    return origin if 0 < len(origin) <= _LONGEST and origin.isprintable() and " " not in origin else "null"
