"""The listening sockets, kept in step with the revision in force."""

import asyncio
import os
import typing
from collections.abc import Awaitable, Callable
from importlib import import_module

from sluicegate.net.acceptors import Acceptor
from sluicegate.net.addresses import BACKLOG, listening_socket
from sluicegate.net.connections import Connections
from sluicegate.net.handshakes import Handshake, Handshakes
from sluicegate.net.sessions import Session
from sluicegate.resources.faults import Fault
from sluicegate.resources.listeners import Listener
from sluicegate.resources.vocabulary import Protocol

Place = tuple[str, int]  # an address and a port


class Port(typing.Protocol):
    @property
    def close(self) -> Callable[[], object]: ...


OpenPort = Callable[[Place, Callable[[], asyncio.Protocol]], Awaitable[Port]]
"""Has each connection to the place served by a protocol from the factory. Raises OSError."""


async def own_port(place: Place, protocol: Callable[[], asyncio.Protocol]) -> Port:
    return await asyncio.get_running_loop().create_server(protocol, sock=listening_socket(*place), backlog=BACKLOG)


class Listeners:
    def __init__(
        self,
        handshakes: Handshakes,
        connections: Connections,
        acceptor_for: Callable[[Protocol], Acceptor],
        bind: str,
        open_port: OpenPort,
    ) -> None:
        self._handshakes, self._connections, self._enforcer = handshakes, connections, handshakes.enforcer
        self._acceptor_for, self._default_address, self._open_port = acceptor_for, bind, open_port
        self._servers: dict[Place, Port] = {}
        self._specs: dict[Place, Listener] = {}
        self._followed = self._enforcer.revision.spec.listeners
        self._is_closed = False

    async def follow(self) -> list[Fault]:
        """Match the sockets to the revision in force, and return what cannot be had.

        A listener whose Secret is missing keeps its port and turns newcomers away.
        """
        revision, acceptors, faults = self._enforcer.revision, self._handshakes.acceptors, []
        specs = revision.spec.listeners
        for spec in specs:  # code is loaded now, rather than while a first client waits
            if spec.protocol not in acceptors:
                acceptors[spec.protocol] = self._acceptor_for(spec.protocol)
            if spec.transport == "WebSocket":
                import_module("sluicegate.net.websocket")
        wanted = {(spec.address or self._default_address, spec.port): spec for spec in specs}
        self._specs |= wanted
        for place in self._servers.keys() - wanted:
            self._servers.pop(place).close()
        for place, spec in wanted.items():
            if not (self._is_closed or place in self._servers) and (cause := await self._open(place)):
                problem = f"cannot listen on {place[0]}:{place[1]}: {cause}"
                hint = "free the port, or choose another port or address"
                faults.append(revision.bundle.endpoint.fault(("listeners", specs.index(spec), "port"), problem, hint))
        earlier, self._followed = self._followed, specs
        if earlier != specs:
            await self._connections.for_each(self._end_if_shut_out)
        return faults

    def close(self) -> None:
        """Take no new clients. Those that are connected stay."""
        self._is_closed = True
        for server in self._servers.values():
            server.close()
        self._handshakes.clear()

    def stop(self) -> None:
        self.close()
        for acceptor in self._handshakes.acceptors.values():
            acceptor.close()

    async def _open(self, place: Place) -> str:
        """What went wrong, or ""."""
        try:
            self._servers[place] = await self._open_port(place, lambda: Handshake(self._handshakes, self._specs[place]))
        except OSError as error:
            return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        return ""

    def _end_if_shut_out(self, session: Session) -> None:
        ingress = self._connections.ingress_of(session)
        if ingress and ingress.objection(self._enforcer.revision):
            session.revise()  # which ends one that is logged in, and tells it why
            session.shut_down()
