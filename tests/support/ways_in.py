"""Listeners of every kind, and the test's MQTT client behind a PROXY header, TLS or WebSocket."""

import contextlib
import io
import socket

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.mqtt import V5, Client
from support.processes import LOOPBACK, PATIENCE, free_port


def listener(name, protocol="MQTT", **fields):
    return {"name": name, "protocol": protocol, "port": free_port()} | fields


def with_fresh_ports(*listeners):
    """For listeners that a module made when it was imported: the claim on a port does not last that long."""
    for each in listeners:
        each["port"] = free_port()
    return listeners


def proxy_header(source):
    return f"PROXY TCP4 {source} {LOOPBACK} 40000 1883\r\n".encode()


def open_socket(port, *, header=b"", tls=None, **options):
    connection = socket.create_connection((LOOPBACK, port), PATIENCE)
    connection.sendall(header)
    return tls.wrap_socket(connection, server_hostname=LOOPBACK, **options) if tls else connection


def open_websocket(connection, *subprotocols):
    """TLS, if any, is the connection's own."""
    connection.settimeout(None)
    options = {"ping_interval": None, "max_size": None, "max_queue": 1, "close_timeout": 0.1}
    return connect(f"ws://{LOOPBACK}/any/path", sock=connection, subprotocols=subprotocols or None, **options)


class _Frames(io.RawIOBase):
    """A WebSocket with as much of a socket's manner as `Client` needs."""

    def __init__(self, websocket):
        self.websocket, self.sendall, self._rest = websocket, websocket.send, b""
        self.settimeout = self.setsockopt = lambda *_: None

    def makefile(self, _mode):
        return io.BufferedReader(self)

    def readable(self):
        return True

    def readinto(self, buffer):
        with contextlib.suppress(ConnectionClosed):
            self._rest = self._rest or memoryview(self.websocket.recv(PATIENCE))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self):
        self.websocket.close()


class Callers(contextlib.ExitStack):
    """Makes MQTT clients, and closes them in the end."""

    def dial(self, listener, version=V5, **options):
        connection = open_socket(listener["port"], **options)
        if listener.get("transport") == "WebSocket":
            connection = _Frames(open_websocket(connection, "mqtt"))
        return self.enter_context(Client(connection, version))

    def client(self, listener, client_id, *, will=None, **options):
        client = self.dial(listener, **options)
        assert client.connect(client_id, will=will).code == 0, client.connack
        return client
