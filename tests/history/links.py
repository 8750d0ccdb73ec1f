"""Connections that break: a TCP relay whose links can be cut, and a client that keeps coming back."""

import asyncio
import contextlib
import socket

from support.processes import LOOPBACK, free_port

_REDIAL_SECONDS = 0.05


class _End(asyncio.Protocol):
    """One socket of a relayed link. It needs no back pressure, as the clients' windows bound what is under way."""

    def __init__(self):
        self.transport = self.other = None
        self.early = b""  # for this socket, from before it was open
        self.passes = None  # once it is failing: how many more bytes get through

    def connection_made(self, transport):
        self.transport = transport
        transport.write(self.early)

    def data_received(self, data):
        if self.passes is not None:
            data, self.passes = data[: self.passes], max(self.passes - len(data), 0)
        if self.other.transport is None:
            self.other.early += data
        elif not self.other.transport.is_closing():
            self.other.transport.write(data)

    def connection_lost(self, error):
        if self.other.transport and self.passes is None:
            self.other.transport.close()


class Relay:
    def __init__(self, target_port):
        self.port, self.target_port = free_port(), target_port
        self._links = {}  # the near end of each, and the task that dials the far one

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(self._accept, LOOPBACK, self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for near, dialling in self._links.items():
            dialling.cancel()
            for end in (near, near.other):
                if end.transport:
                    end.transport.abort()

    def cut(self, chance, share):
        """Cuts about `share` of the links, and returns the seconds until the last is gone.

        A link first loses what is sent one way, from the middle of some packet on. Then its ends learn of it one by
        one, so that a client may be back before its old connection has gone.
        """
        self._links = {near: task for near, task in self._links.items() if not task.done() or _is_open(near)}
        for near, dialling in self._links.items():
            if dialling.done() and chance.random() < share:
                ends = chance.sample([near, near.other], 2)
                ends[0].passes, ends[1].passes = chance.randrange(300), chance.choice([0, 1 << 30, 1 << 30])
                for end in ends:
                    asyncio.get_running_loop().call_later(chance.uniform(0.05, 0.25), end.transport.abort)
        return 0.25

    def _accept(self):
        near, far = _End(), _End()
        near.other, far.other = far, near
        self._links[near] = asyncio.create_task(self._dial(near, far))
        return near

    async def _dial(self, near, far):
        with contextlib.suppress(OSError):
            await asyncio.get_running_loop().create_connection(lambda: far, LOOPBACK, self.target_port)
        while near.transport is None:
            await asyncio.sleep(0)
        if not _is_open(near):
            for end in (near, far):
                if end.transport:
                    end.transport.close()


def _is_open(near):
    return all(end.transport and not end.transport.is_closing() for end in (near, near.other))


def _read_on(transport):
    if not transport.is_closing():
        transport.resume_reading()


class Persistent(asyncio.Protocol):
    """A client that connects again whenever it is cut off. Subclasses give `greeting` and `consume`."""

    def __init__(self, name, port):
        self.name, self.port = name, port
        self.ready = False  # logged in, and subscribed if it does that
        self.pause = 0  # seconds for which a slow client reads nothing, after each read
        self.logins = 0
        self.complaints = []
        self.out = []

    async def run(self):
        loop = asyncio.get_running_loop()
        while True:
            self._ended = asyncio.Event()
            with contextlib.suppress(OSError):
                transport, _ = await loop.create_connection(lambda: self, LOOPBACK, self.port)
                try:
                    await self._ended.wait()
                finally:
                    transport.abort()
            await asyncio.sleep(_REDIAL_SECONDS)

    def connection_made(self, transport):
        self.transport, self._rest, self.out = transport, b"", []
        if self.pause:
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 2**10)
        transport.write(self.greeting())

    def data_received(self, data):
        try:
            self._rest = self.consume(self._rest + data)
        except Exception as error:  # The event loop would only log it, and the next connection hide it.
            self.complaints.append(repr(error))
            self.transport.abort()
        self.flush()
        if self.pause and not self.transport.is_closing():
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(self.pause, _read_on, self.transport)

    def connection_lost(self, error):
        self.ready = False
        self._ended.set()

    def produce(self):
        """Add to `out` whatever may be sent now."""

    def flush(self):
        if self.ready:
            self.produce()
        if self.out and not self.transport.is_closing():
            self.transport.write(b"".join(self.out))
        self.out.clear()
