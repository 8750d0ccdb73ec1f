"""A connection from being accepted until its protocol takes over: PROXY header, then TLS, then WebSocket."""

import asyncio
from dataclasses import replace
from typing import cast

from sluicegate.credentials.certificates import alt_names_of, credentials_of, subject_of
from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Ingress, Login, Peer
from sluicegate.net import descriptors, proxy
from sluicegate.net.acceptors import Acceptor
from sluicegate.net.addresses import peer_address
from sluicegate.net.layers import Layer, LayerError
from sluicegate.net.sessions import HANDSHAKE_SECONDS
from sluicegate.net.tls import TlsLayer
from sluicegate.resources.listeners import Listener

MOST_HANDSHAKES = 4096  # under way at once; past it the oldest is ended, so stalled ones keep nobody out


class Handshakes:
    """What all new connections share, and those whose handshakes are under way."""

    def __init__(self, enforcer: Enforcer, keyring: Keyring) -> None:
        self.enforcer, self.keyring = enforcer, keyring
        self.acceptors: dict[str, Acceptor] = {}  # by protocol
        self._waiting: dict[Handshake, asyncio.TimerHandle] = {}

    def enter(self, handshake: "Handshake") -> None:
        if len(self._waiting) >= MOST_HANDSHAKES:
            next(iter(self._waiting)).refuse(f"it was the oldest of {MOST_HANDSHAKES} unfinished handshakes")
        overdue = f"the handshake took more than {HANDSHAKE_SECONDS:.0f} s"
        self._waiting[handshake] = asyncio.get_running_loop().call_later(HANDSHAKE_SECONDS, handshake.refuse, overdue)

    def leave(self, handshake: "Handshake") -> bool:
        deadline = self._waiting.pop(handshake, None)
        if deadline:
            deadline.cancel()
        return deadline is not None

    def clear(self) -> None:
        for handshake in list(self._waiting):
            handshake.refuse("the gateway is shutting down", Outcome.FAILED)


class Handshake(asyncio.Protocol):
    """It stays on top while layers are put beneath it. Each calls `connection_made` again when it is ready."""

    _peer: Peer
    _transport: asyncio.Transport

    def __init__(self, handshakes: Handshakes, spec: Listener) -> None:
        self._handshakes, self._spec, self._header = handshakes, spec, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if isinstance(transport, TlsLayer):
            self._secured()
        elif isinstance(transport, Layer):
            self._peer = replace(self._peer, origin=transport.get_extra_info("origin"))
            self._hand_over()
        else:
            self._accepted()

    def data_received(self, data: bytes) -> None:
        """The first bytes on a listener with `proxyProtocol` or TLS. Until they come, a connection costs little."""
        balancers, ingress = self._spec.proxy_protocol, self._peer.ingress
        if balancers and ingress and balancers.trusts(ingress.remote):
            self._header += data
            try:
                header = proxy.parse_header(self._header)
            except proxy.ProxyError as error:
                self.refuse(str(error))
                return
            if header is None:
                return
            data, self._header = self._header[header.size :], b""
            self._peer = replace(self._peer, address=header.source or ingress.remote)
        elif proxy.begins_with_header(data):
            self.refuse("a PROXY header came from an address that proxyProtocol.trustedAddresses does not list")
            return
        socket = self._transport
        self._secure()
        if data and not socket.is_closing():
            cast(asyncio.Protocol, socket.get_protocol()).data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        # One that leaves without a word is most likely a health check.
        if self._handshakes.leave(self) and isinstance(error, LayerError):
            self._report(str(error), Outcome.DENIED)

    def refuse(self, reason: str, outcome: Outcome = Outcome.DENIED) -> None:
        self._handshakes.leave(self)
        self._report(reason, outcome)
        self._transport.abort()

    def _accepted(self) -> None:
        spec, remote = self._spec, self._transport.get_extra_info("peername")
        if not remote:  # gone already
            self._transport.abort()
            return
        address = peer_address(remote[0])
        self._peer = Peer(spec.protocol, spec.name, address, ingress=Ingress(spec, address))
        if descriptors.is_reserved(self._transport.get_extra_info("socket").fileno()):
            self.refuse(descriptors.SHORTAGE, Outcome.FAILED)
            return
        if spec.proxy_protocol or spec.tls or spec.transport == "WebSocket":
            self._handshakes.enter(self)
        if not (spec.proxy_protocol or spec.tls):
            self._frame()

    def _secure(self) -> None:
        if self._spec.tls is None:
            self._frame()
            return
        try:
            context = self._handshakes.keyring.for_listener(self._spec.tls).value
        except SecretError as error:
            self.refuse(str(error), Outcome.FAILED)
        else:
            self._put_on(TlsLayer(self, context))

    def _secured(self) -> None:
        certificate, ingress = self._transport.get_extra_info("peercert"), self._peer.ingress
        if ingress:
            name, groups = subject_of(certificate or {})
            is_old = self._transport.get_extra_info("tls_version") != "TLSv1.3"
            ingress = replace(ingress, certified=bool(certificate), old_tls=is_old)
            self._peer = replace(self._peer, common_name=name, groups=groups, ingress=ingress)
        if certificate:
            if (credentials := credentials_of(self._transport.get_extra_info("ssl_object"))) is None:
                self.refuse("the TLS session is too old to be resumed", Outcome.FAILED)
                return
            fingerprint, serials = credentials
            alt_names = alt_names_of(certificate)
            self._peer = replace(self._peer, fingerprint=fingerprint, alt_names=alt_names, serials=serials)
        self._frame()

    def _frame(self) -> None:
        terms = self._handshakes.acceptors[self._spec.protocol].websocket
        if self._spec.transport == "WebSocket" and terms:
            from sluicegate.net.websocket import WebSocketLayer

            self._put_on(WebSocketLayer(self, terms))
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        ingress, revision = self._peer.ingress, self._handshakes.enforcer.revision
        if self._handshakes.leave(self) and ingress and (objection := ingress.objection(revision)):
            self.refuse(objection)
        else:
            self._put_on(self._handshakes.acceptors[self._spec.protocol].accept(self._peer))

    def _put_on(self, protocol: asyncio.Protocol) -> None:
        transport = self._transport
        transport.set_protocol(protocol)
        protocol.connection_made(transport)

    def _report(self, reason: str, outcome: Outcome) -> None:
        enforcer = self._handshakes.enforcer
        enforcer.records.connections[self._spec.protocol, False] += 1
        refusal = Refusal(outcome, f"listener {self._spec.name}: {reason}")
        Principal(enforcer, Login(self._peer)).refuse(CONNECT, "", refusal)
