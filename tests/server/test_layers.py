"""Layers in this process, where a test can see what happens within one turn of the event loop."""

import asyncio
import socket
import ssl

import uvloop

from sluicegate.net.acceptors import WebSocketTerms
from sluicegate.net.tls import TlsLayer
from sluicegate.net.websocket import WebSocketLayer
from support.processes import LOOPBACK, PATIENCE

UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


class End(asyncio.Protocol):
    def __init__(self):
        self.opened, self.ended, self.reads = asyncio.Event(), asyncio.Event(), []

    def connection_made(self, transport):
        self.opened.set()

    def data_received(self, data):
        self.reads.append(data)

    def eof_received(self):
        self.reads.append(b"<end>")
        self.ended.set()


class Stacker(asyncio.Protocol):
    """Puts WebSocket on TLS once that is ready."""

    def __init__(self, top):
        self._top = top

    def connection_made(self, transport):
        transport.set_protocol(layer := WebSocketLayer(self._top, WebSocketTerms("MQTT", ("mqtt",))))
        layer.connection_made(transport)


def test_one_read_of_tiny_records_and_frames_is_spread_over_turns_and_ends_in_order(authority):
    identity, context = authority.issue("server"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    content = bytes(range(250)) * 40

    async def exchange():
        loop, client, server, (near, far) = asyncio.get_running_loop(), End(), End(), socket.socketpair()
        sending, receiving = TlsLayer(client, authority.client(), LOOPBACK), TlsLayer(Stacker(server), context)
        await loop.create_connection(lambda: receiving, sock=far)
        await loop.create_connection(lambda: sending, sock=near)
        await client.opened.wait()
        sending.write(UPGRADE)
        await server.opened.wait()

        # The records are gathered instead of sent, so that they are sure to come in one read.
        records, real = [], sending._below
        sending._below = type("Gatherer", (), {"write": records.append, "is_closing": bool, "write_eof": bool})
        for byte in content:
            sending.write(b"\x82\x81\0\0\0\0" + bytes([byte]))
        sending.write_eof()
        sending._below = real
        receiving.data_received(b"".join(records))
        first_turn = len(b"".join(server.reads))
        await server.ended.wait()
        real.abort()
        return first_turn, b"".join(server.reads)

    first_turn, received = uvloop.run(asyncio.wait_for(exchange(), PATIENCE))
    assert first_turn < len(content) / 2
    assert received == content + b"<end>"
