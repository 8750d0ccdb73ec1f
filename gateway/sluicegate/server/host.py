"""The server as sessions and drivers see it. It only hands each call to the part whose job it is."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sluicegate.credentials.keyring import Keyring
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Dispatch
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Credentials, Token
from sluicegate.filters.questions import Question
from sluicegate.net.connections import Connections
from sluicegate.net.dialer import Dialer
from sluicegate.net.plugins import Plugins
from sluicegate.net.sessions import Session, StreamSession
from sluicegate.offline import sharing
from sluicegate.protocols.context import Timer
from sluicegate.protocols.pool import OwnPublisher
from sluicegate.resources.vocabulary import Protocol
from sluicegate.server.letters import Sender
from sluicegate.server.timers import Timers
from sluicegate.state.letters import Letters
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks

if TYPE_CHECKING:
    from sluicegate.credentials.tokens.verifier import Verifier


class ServerHost:
    def __init__(
        self, enforcer: Enforcer, keyring: Keyring, sessions: StateStore, tasks: Tasks, connections: Connections
    ) -> None:
        self.enforcer, self.keyring, self.sessions, self.tasks = enforcer, keyring, sessions, tasks
        self.connections, self.dialer = connections, Dialer(enforcer, keyring)
        self.holders, self.plugins = sessions.holders, Plugins(enforcer.started_types)
        self.publisher = OwnPublisher(self.dialer, self.own_login)
        self.letters = Letters(sessions.database, lambda: enforcer.revision.spec.letters_kept)
        self._sender = Sender(enforcer, self.publisher, self.letters)
        self._timers = Timers(asyncio.get_running_loop())

    @cached_property
    def verifier(self) -> "Verifier":
        from sluicegate.credentials.tokens.verifier import Verifier  # most endpoints take no tokens

        return Verifier(self.keyring, self.tasks)

    def later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        return self._timers.later(seconds, callback)

    def reserve(self, session: Session) -> bool:
        return self.connections.reserve(session, self.enforcer.revision.spec.limits.max_connections)

    def release(self, session: Session) -> None:
        self.connections.release(session)

    def dial(self, protocol: Protocol, session: StreamSession) -> None:
        self.tasks.start("dial", self.dialer.connect_session(protocol, session))

    def own_login(self) -> Credentials | Refusal:
        return self.keyring.own_login(self.enforcer.revision)

    def verify_token(self, text: bytes, done: Callable[[Token | Refusal | None], None]) -> None:
        self.verifier.verify(text, self.enforcer.revision.spec.authentication.jwt, done)

    def ask(self, question: Question, done: Callable[[], None]) -> None:
        async def ask() -> None:
            question.answer(await self.plugins.outcome(question))
            done()

        self.tasks.start("async filter", ask())

    def send_dead_letter(self, dispatch: Dispatch, forms: Sequence[Envelope], done: Callable[[str], None]) -> None:
        async def send() -> None:
            done(await self._sender.send(dispatch, forms))

        self.tasks.start("dead letter", send())

    async def end_shared_subscription(self, name: str) -> None:
        await sharing.end_shared_subscription(self, self.sessions.database, name)
