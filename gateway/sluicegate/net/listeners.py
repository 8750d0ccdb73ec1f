"""The listening sockets, kept in step with the revision in force."""

import asyncio
import os

from sluicegate.net.addresses import BACKLOG, listening_socket
from sluicegate.net.handshakes import Handshake, Handshakes
from sluicegate.protocols.ports import Session
from sluicegate.resources.faults import Fault
from sluicegate.resources.listeners import Listener
from sluicegate.server.fronts import Fronts
from sluicegate.server.host import ServerHost


class _Socket:
    server: asyncio.Server

    def __init__(self, spec: Listener) -> None:
        self.spec = spec

    async def open(self, handshakes: Handshakes, address: str, port: int) -> None:
        self.server = await asyncio.get_running_loop().create_server(
            lambda: Handshake(handshakes, self.spec), sock=listening_socket(address, port), backlog=BACKLOG
        )


class Listeners:
    def __init__(self, host: ServerHost, default_address: str) -> None:
        self._host, self._default_address = host, default_address
        self._sockets: dict[tuple[str, int], _Socket] = {}
        self._fronts = Fronts(host)
        self._handshakes = Handshakes(host, self._fronts)
        self._followed = host.gate.revision.spec.listeners

    async def follow(self) -> list[Fault]:
        """Match sockets, certificates and keys to the revision in force and its Secrets, and return what cannot be had.

        A listener whose Secret is missing keeps its port and turns newcomers away.
        """
        revision = self._host.gate.revision
        specs = revision.spec.listeners
        faults = self._host.follow_secrets()
        for spec in specs:
            self._fronts.prepare(spec)
        wanted = {(spec.address or self._default_address, spec.port): spec for spec in specs}
        for place, socket in list(self._sockets.items()):
            if place in wanted:
                socket.spec = wanted[place]
            else:
                self._sockets.pop(place).server.close()
        for place, spec in wanted.items():
            if place not in self._sockets and (cause := await self._open(place, spec)):
                problem = f"cannot listen on {place[0]}:{place[1]}: {cause}"
                hint = "free the port, or choose another port or address"
                faults.append(revision.bundle.endpoint.fault(("listeners", specs.index(spec), "port"), problem, hint))
        earlier, self._followed = self._followed, specs
        if earlier != specs:
            await self._host.for_each(self._end_if_shut_out)
        return faults

    def close(self) -> None:
        """Take no new clients. Those that are connected stay."""
        for socket in self._sockets.values():
            socket.server.close()
        self._handshakes.clear()

    async def stop(self) -> None:
        self.close()
        await self._fronts.close()

    async def _open(self, place: tuple[str, int], spec: Listener) -> str:
        """What went wrong, or ""."""
        socket = _Socket(spec)
        try:
            await socket.open(self._handshakes, *place)
        except OSError as error:
            return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        self._sockets[place] = socket
        return ""

    def _end_if_shut_out(self, session: Session) -> None:
        ingress = self._host.ingress_of(session)
        if ingress and ingress.objection(self._host.gate.revision):
            session.revise()  # which ends one that is logged in, and tells it why
            session.shut_down()
