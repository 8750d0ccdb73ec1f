"""Addresses to listen on, as options and listeners write them, and those of peers."""

import socket
from ipaddress import IPv4Address

from sluicegate.identity import Address, parse_address

EVERY_ADDRESS = "*"
BACKLOG = 8192  # a whole fleet reconnects at once when a gateway restarts


def parse_host_and_port(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT; write it as in 127.0.0.1:9464, [::1]:9464 or *:9464")
    return host.removeprefix("[").removesuffix("]"), int(port)


def peer_address(text: str) -> Address:
    """`parse_address` for what the system wrote. It is several times as quick for IPv4, mapped or not."""
    plain = text.removeprefix("::ffff:")
    return IPv4Address(socket.inet_aton(plain)) if ":" not in plain and "." in plain else parse_address(text)


def listening_socket(host: str, port: int) -> socket.socket:
    """Raises OSError. `*` and `::` take both IPv4 and IPv6 where the system has both."""
    both = host in (EVERY_ADDRESS, "::") and socket.has_dualstack_ipv6()
    if host == EVERY_ADDRESS:
        host = "::" if both else "0.0.0.0"
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listening = socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=both)
    # Accepted sockets inherit this. It finds a vanished client that asked for no keep-alive of its own.
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listening
