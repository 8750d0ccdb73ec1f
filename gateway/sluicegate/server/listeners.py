"""The listening sockets, kept in step with the revision in force."""

import asyncio
import os
from collections.abc import Callable
from typing import cast

from sluicegate.guard.login import Peer
from sluicegate.identity import parse_address
from sluicegate.resources.faults import Fault
from sluicegate.resources.listeners import Listener
from sluicegate.server.addresses import BACKLOG, listening_socket
from sluicegate.server.fronts import Fronts
from sluicegate.server.host import ServerHost


class _Socket:
    server: asyncio.Server

    def __init__(self, host: ServerHost, fronts: Fronts, spec: Listener) -> None:
        self._host, self._fronts, self.spec = host, fronts, spec

    async def open(self, address: str, port: int) -> None:
        self.server = await asyncio.get_running_loop().create_server(
            lambda: _Arrival(self._accept), sock=listening_socket(address, port), backlog=BACKLOG
        )

    def _accept(self, transport: asyncio.Transport) -> None:
        remote = transport.get_extra_info("peername")
        if not remote:  # gone already
            transport.abort()
            return
        protocol = self._fronts.protocol(Peer(self.spec.protocol, self.spec.name, parse_address(remote[0])), self)
        transport.set_protocol(protocol)
        protocol.connection_made(transport)


class _Arrival(asyncio.Protocol):
    def __init__(self, accept: Callable[[asyncio.Transport], None]) -> None:
        self._accept = accept

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._accept(cast(asyncio.Transport, transport))


class Listeners:
    def __init__(self, host: ServerHost, default_address: str) -> None:
        self._host, self._default_address = host, default_address
        self._sockets: dict[tuple[str, int], _Socket] = {}
        self._fronts = Fronts(host)

    async def follow(self) -> list[Fault]:
        """Open and close sockets to match the revision in force, and return what could not be opened."""
        revision = self._host.gate.revision
        wanted = {(spec.address or self._default_address, spec.port): spec for spec in revision.spec.listeners}
        for place in self._sockets.keys() - wanted.keys():
            removed = self._sockets.pop(place)
            removed.server.close()
            for session in self._host.came_by(removed):
                session.shut_down()
        faults = []
        for position, (place, spec) in enumerate(wanted.items()):
            socket = self._sockets.get(place) or _Socket(self._host, self._fronts, spec)
            await self._fronts.prepare(spec.protocol)
            socket.spec = spec
            try:
                if place not in self._sockets:
                    await socket.open(*place)
                    self._sockets[place] = socket
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
                problem = f"cannot listen on {place[0]}:{place[1]}: {cause}"
                hint = "free the port, or choose another port or address"
                faults.append(revision.closure.endpoint.fault(("listeners", position, "port"), problem, hint))
        return faults

    def close(self) -> None:
        """Take no new clients. Those that are connected stay."""
        for socket in self._sockets.values():
            socket.server.close()

    async def stop(self) -> None:
        self.close()
        await self._fronts.close()
