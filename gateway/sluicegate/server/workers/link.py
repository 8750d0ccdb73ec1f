"""Calls between the supervisor and one worker.

They are pickled, which is safe only because nothing but those two processes has the pair of sockets.
"""

import asyncio
import contextlib
import inspect
import itertools
import pickle
import socket
import struct
from typing import Any

from sluicegate.tasks import Tasks

_LENGTH = struct.Struct("Q")


class LinkError(Exception):
    """The other process has ended, or has failed at the call and logged why."""


class Link:
    """Each end calls methods of the object that the other end serves. Calls begin in the order in which they came."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers, self._tasks = itertools.count(), Tasks()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    @classmethod
    async def over(cls, end: socket.socket) -> "Link":
        return cls(*await asyncio.open_unix_connection(sock=end))

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    async def call(self, method: str, *arguments: object) -> Any:
        """Raises LinkError."""
        if not self.is_open:
            raise LinkError
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send(number, method, arguments)
            return await answer
        finally:
            del self._waiting[number]

    async def serve(self, served: object) -> None:
        """Return when the other process has ended."""
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
                    number, method, content = pickle.loads(await self._reader.readexactly(length))
                    if method:
                        self._tasks.start(method, self._answer(number, getattr(served, method), content))
                    elif (answer := self._waiting.get(number)) and not answer.done():
                        answer.set_exception(content) if isinstance(content, LinkError) else answer.set_result(content)
        finally:
            self.close()

    def close(self) -> None:
        self._writer.close()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(LinkError())

    async def _answer(self, number: int, method: Any, arguments: tuple[object, ...]) -> None:
        try:
            result = method(*arguments)
            self._send(number, "", await result if inspect.isawaitable(result) else result)
        except Exception:
            self._send(number, "", LinkError())
            raise

    def _send(self, number: int, method: str, content: object) -> None:
        message = pickle.dumps((number, method, content))
        if self.is_open:
            self._writer.writelines((_LENGTH.pack(len(message)), message))
