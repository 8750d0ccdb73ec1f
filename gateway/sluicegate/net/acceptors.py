"""What a listener needs of the protocol that it serves."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from sluicegate.engine.login import Peer
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import StreamSession, Transport
from sluicegate.net.transports import ClientTransport


@dataclass(frozen=True, slots=True)
class WebSocketTerms:
    protocol: str
    subprotocols: tuple[str, ...]  # the most wanted first
    takes_text: bool = False
    split: Callable[[bytes], Iterable[bytes]] = lambda data: (data,)  # a write, into one message for each part


@dataclass(frozen=True, slots=True)
class Acceptor:
    accept: Callable[[Peer], asyncio.Protocol]  # takes over a connection whose transport handshakes are done
    websocket: WebSocketTerms | None = None
    close: Callable[[], None] = lambda: None


def stream_acceptor(
    connections: Connections, start: Callable[[Peer, Transport], StreamSession], websocket: WebSocketTerms | None = None
) -> Acceptor:
    """For a protocol whose sessions are handed their bytes."""
    return Acceptor(lambda peer: ClientTransport(partial(start, peer), connections, peer.ingress), websocket)
