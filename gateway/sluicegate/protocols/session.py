"""What a session is on any protocol: a handshake first, and one way in, `_run`, for all that happens to it."""

import time
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.ports import HANDSHAKE_SECONDS, Transport

LAST_WORDS_SECONDS = 30.0  # for what a departed client left waiting to go on to the broker
BURST_BYTES = 64 * 2**10  # of waiting messages, between two looks at the client's congestion
_REST_SECONDS = 0.001


class _Greeting(typing.Protocol):
    def broker_opened(self) -> None: ...


_Link = TypeVar("_Link", bound=BaseContext)
_Handshake = TypeVar("_Handshake", bound=_Greeting)


class BaseSession(ABC, Generic[_Link, _Handshake]):
    __slots__ = ("_client_gone", "_closed", "_context", "_gate", "_handshake", "_resting")

    def __init__(self, context: _Link, handshake: _Handshake) -> None:
        self._context, self._gate = context, context.host.gate
        self._handshake: _Handshake | None = handshake  # until the client is logged in
        self._closed = self._client_gone = self._resting = False
        context.set_deadline(HANDSHAKE_SECONDS, self._handshake_timed_out)

    def broker_opened(self, wire: Transport) -> None:
        if self._closed or self._handshake is None:
            wire.close()
            return
        self._context.broker = wire
        self._run(self._handshake.broker_opened)

    def broker_closed(self, reason: str) -> None:
        self._run(self._lose_broker, reason)

    def revise(self) -> None:
        self._run()

    def _end_with_token(self) -> None:
        """Replace the deadline for the handshake with the expiry of the client's token, if it has one."""
        token = self._context.login.token
        self._context.set_deadline(token.expires - time.time() if token else None, self._token_expired)

    def _rest(self) -> None:
        """Let the other connections have their turn."""
        if not self._resting:
            self._resting = True
            self._context.later(_REST_SECONDS, self._wake)

    def _wake(self) -> None:
        self._resting = False

    @abstractmethod
    def _run(self, step: Callable[..., None] | None = None, *arguments: object) -> None:
        """Take a step under the revision in force, and then do all that has become possible."""

    @abstractmethod
    def _lose_broker(self, reason: str) -> None: ...

    @abstractmethod
    def _handshake_timed_out(self) -> None: ...

    @abstractmethod
    def _token_expired(self) -> None: ...
