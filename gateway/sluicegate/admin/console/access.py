"""Who may see the console. It has no login, and names clients, so only someone on this machine may."""

import re
from ipaddress import ip_address

from aiohttp import web

from sluicegate.identity import parse_address

# Not all of 127.0.0.0/8: a service mesh hands on outside traffic from addresses such as 127.0.0.6.
_THIS_MACHINE = (ip_address("127.0.0.1"), ip_address("::1"))
_LOCAL_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_SIGNS_OF_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def objection(request: web.Request) -> str:
    """Why the request is not served, or ""."""
    headers = request.headers
    is_local = request.remote and parse_address(request.remote) in _THIS_MACHINE
    if not is_local or any(name in headers for name in _SIGNS_OF_A_PROXY):
        return "the console is served to loopback only; in a cluster, use kubectl port-forward"
    # A page elsewhere can point its own name at 127.0.0.1, but cannot choose the Host that the browser sends.
    host = headers.get("Host", "")
    if not _LOCAL_HOST.fullmatch(host):
        return "open the console as localhost, 127.0.0.1 or [::1]"
    follows_a_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not follows_a_link
    if is_foreign or headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "pages of another origin may not use the console"
    return ""
