"""Ending every connection of a gateway that is stopping, each at its own moment."""

import asyncio
import time
from collections import deque

from sluicegate.net import transports
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import Session
from sluicegate.tasks import in_turns

SETTLE_SECONDS = 5.0  # from a connection's moment, for its messages under way to finish
_TICK_SECONDS = 0.02


class Drain:
    def __init__(self, connections: Connections) -> None:
        self._connections, self._is_hurried = connections, False

    def hurry(self) -> None:
        """Give up what is left of the spread."""
        self._is_hurried = True

    async def run(self, spread: float) -> None:
        """Return when all have ended, and have been sent the last that was written to them."""
        connections, began = self._connections, time.monotonic()
        clients = [session for session in connections if connections.is_counted(session)]
        turns = deque((began + spread * (at + 0.5) / len(clients), each) for at, each in enumerate(clients))
        # Those that have yet to log in would be new clients, and so get no turn.
        deadlines = {each: began + SETTLE_SECONDS for each in connections if not connections.is_counted(each)}
        del clients
        while not connections.is_empty:
            now = time.monotonic()
            while turns and (self._is_hurried or turns[0][0] <= now):
                deadlines[turns.popleft()[1]] = now + SETTLE_SECONDS
            if not (turns or deadlines):
                deadlines = dict.fromkeys(connections, now + SETTLE_SECONDS)
            await self._end_those_due(deadlines, now)
            await asyncio.sleep(_TICK_SECONDS)
        while transports.are_sending():
            await asyncio.sleep(_TICK_SECONDS)

    async def _end_those_due(self, deadlines: dict[Session, float], now: float) -> None:
        async for session, deadline in in_turns(list(deadlines.items())):
            if session not in self._connections:
                del deadlines[session]
            elif now > deadline or session.is_settled():
                session.shut_down()
