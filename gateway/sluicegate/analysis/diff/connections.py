"""The live connections that a change would end, found by putting sample logins to the gateway's own rules."""

import math
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address
from itertools import product

from sluicegate.analysis.diff.report import Entry
from sluicegate.engine.login import Ingress, Login, Peer, Token
from sluicegate.engine.revision import Revision
from sluicegate.resources.clients import address_range
from sluicegate.resources.listeners import Listener

_REMOTE = IPv4Address("192.0.2.1")  # reserved for examples
_CERTIFIED = {"None": [False], "Optional": [False, True], "Required": [True]}


def dropped_connections(old: Revision, new: Revision, lost: Sequence[Entry]) -> Iterator[Entry]:
    messages = [
        f"connections {which}: {reason}"
        for which, login in _logins(old, new)
        if (reason := login.objection(new)) and not login.objection(old)
    ]
    if any(entry.example and entry.example.action == "Connect" for entry in lost):
        messages.append("connections of the clients that lose Connect")
    return (Entry("disconnects", new.name, message, narrows=True) for message in dict.fromkeys(messages))


def _logins(old: Revision, new: Revision) -> Iterator[tuple[str, Login]]:
    """One for each way in which a client may have come in."""
    for listener in old.spec.listeners:
        for ingress in _ingresses(listener, new):
            peer = Peer(listener.protocol, listener.name, ingress=ingress)
            yield f"at listener {listener.name}", Login(peer, by_certificate=True)
    remote = Peer(old.spec.listeners[0].protocol, address=_REMOTE)
    for issuer in old.spec.authentication.jwt:
        for audience in issuer.accepted_audiences:
            token = Token(issuer.issuer, audience, "", (), {}, math.inf, issuer)
            yield f"with a token from {issuer.issuer}", Login(remote, token=token)
    yield "with a password", Login(remote, name="someone", has_password=True)
    yield "as guest", Login(remote, name="guest")


def _ingresses(listener: Listener, new: Revision) -> Iterator[Ingress]:
    tls, alike = listener.tls, [listener, *(each for each in new.spec.listeners if each.name == listener.name)]
    trusted = (text for each in alike if each.proxy_protocol for text in each.proxy_protocol.trusted_addresses)
    remotes = {_REMOTE, *(end for text in trusted for end in address_range(text))}
    certified = _CERTIFIED[tls.client_certificate if tls else "None"]
    old_tls = [False, True] if tls and tls.min_version != "1.3" else [False]
    return (Ingress(listener, *way) for way in product(sorted(remotes, key=str), certified, old_tls))
