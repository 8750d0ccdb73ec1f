"""What speaks each protocol to clients. Its code is loaded when the first listener needs it."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from sluicegate.engine.login import Peer
from sluicegate.net.transports import ClientTransport
from sluicegate.protocols.ports import Host, Session, Transport
from sluicegate.resources.listeners import Listener
from sluicegate.resources.vocabulary import Protocol
from sluicegate.server.host import ServerHost

if TYPE_CHECKING:
    from sluicegate.protocols.http.server import HttpFront


class Fronts:
    def __init__(self, host: ServerHost) -> None:
        self._host = host
        self._sessions: dict[str, Callable[[Host, Transport, Peer], Session]] = {}
        self._http: HttpFront | None = None

    def prepare(self, listener: Listener) -> None:
        protocol = listener.protocol
        if listener.transport == "WebSocket":
            import_module("sluicegate.net.websocket")  # now, rather than while its first client waits
        if protocol is Protocol.MQTT:
            from sluicegate.protocols.mqtt.session import MqttSession

            self._sessions[protocol] = MqttSession
        elif protocol is Protocol.STOMP:
            from sluicegate.protocols.stomp.session import StompSession

            self._sessions[protocol] = StompSession
        elif self._http is None:
            from sluicegate.protocols.http.server import HttpFront

            self._http = HttpFront(self._host)

    def protocol(self, peer: Peer) -> asyncio.Protocol:
        """What takes over one connection, once its listener has done with PROXY headers and handshakes."""
        if self._http and peer.protocol == Protocol.HTTP:
            return self._http.protocol(peer)

        def accept(wire: Transport, _: asyncio.BaseTransport) -> Session:
            session = self._sessions[peer.protocol](self._host, wire, peer)
            self._host.register(session, peer.ingress)
            return session

        return ClientTransport(accept, self._host.charge)

    async def close(self) -> None:
        if self._http:
            await self._http.close()
