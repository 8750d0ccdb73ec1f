"""The services that sessions use, and the register of the sessions that are alive."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import Secrets
from sluicegate.enforcement.dead_letters import Letter
from sluicegate.enforcement.principal import Gate
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Ingress, Token
from sluicegate.net import descriptors
from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.net.transports import BrokerTransport
from sluicegate.protocols.ports import Credentials, Session, Timer
from sluicegate.resources.faults import Fault
from sluicegate.server.dead_letters import DeadLetters
from sluicegate.server.mqtt_publisher import MqttPublisher
from sluicegate.state.store import StateStore
from sluicegate.tasks import Tasks

if TYPE_CHECKING:
    from sluicegate.credentials.tokens.verifier import Verifier

MOST_STRANGERS = 10_000  # connections that have not yet said who they are; past it the oldest is closed
MOST_STRANGERS_BYTES = 64 * 2**20  # sent by them all; past it the one that began to send first is closed
_SLICE_SECONDS = 0.005  # of a pass over all sessions, before traffic gets its turn


class ServerHost:
    def __init__(self, gate: Gate, secrets: Secrets, sessions: StateStore, tasks: Tasks) -> None:
        self.gate, self.secrets, self.sessions, self.tasks = gate, secrets, sessions, tasks
        self.keyring = Keyring(secrets)
        self.brokers = Dialer(gate, secrets, self.keyring)
        self.publisher = MqttPublisher(self.brokers)
        self.dead_letters = DeadLetters(self.brokers, self.publisher)
        self.withdrawn_wills: dict[str, Session] = {}
        # Each with the way that it came in.
        self._strangers: dict[Session, object] = {}
        self._seated: dict[Session, object] = {}
        self._sent_by: dict[Session, int] = {}  # strangers
        self._sent = 0
        self._loop = asyncio.get_running_loop()

    # The register

    @property
    def connections(self) -> int:
        return len(self._seated)

    def __iter__(self) -> Iterator[Session]:
        return iter([*self._strangers, *self._seated])

    def ingress_of(self, session: Session) -> Ingress | None:
        door = self._seated.get(session) or self._strangers.get(session)
        return door if isinstance(door, Ingress) else None

    def register(self, session: Session, door: object) -> None:
        if len(self._strangers) >= MOST_STRANGERS:
            next(iter(self._strangers)).shut_down()
        self._strangers[session] = door

    def charge(self, session: Session, size: int) -> bool:
        """Count what a stranger has sent, as it may all be in memory. False once it is no stranger."""
        if session not in self._strangers:
            return False
        self._sent_by[session] = self._sent_by.get(session, 0) + size
        self._sent += size
        while self._sent > MOST_STRANGERS_BYTES:
            first = next(iter(self._sent_by))
            self._sent -= self._sent_by.pop(first)
            first.shut_down()
        return True

    def seat(self, session: Session) -> bool:
        if len(self._seated) >= self.gate.revision.spec.limits.max_connections:
            return False
        self._seated[session] = self._strangers.pop(session, None)
        self._sent -= self._sent_by.pop(session, 0)
        return True

    def release(self, session: Session) -> None:
        self._strangers.pop(session, None)
        self._seated.pop(session, None)
        self._sent -= self._sent_by.pop(session, 0)

    async def for_each(self, visit: Callable[[Session], None]) -> None:
        """Visit every session, without holding up traffic for long."""
        slice_ends = time.monotonic() + _SLICE_SECONDS
        for session in self:
            visit(session)
            if time.monotonic() > slice_ends:
                await asyncio.sleep(0)
                slice_ends = time.monotonic() + _SLICE_SECONDS

    # Secrets

    def follow_secrets(self) -> list[Fault]:
        """Take up rotated Secrets and published keys, and return what is wrong with the Secrets."""
        faults = self.keyring.follow(self.gate.revision)
        if self.gate.revision.spec.authentication.jwt:
            self._verifier.follow()
        return faults

    @cached_property
    def _verifier(self) -> "Verifier":
        from sluicegate.credentials.tokens.verifier import Verifier

        return Verifier(self.gate, self.keyring, self.tasks)

    # Services

    def now(self) -> float:
        return time.monotonic()

    def later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        return self._loop.call_later(seconds, callback)

    def dial(self, protocol: str, session: Session) -> None:
        self.tasks.start("dial", self._dial(protocol, session))

    def own_login(self) -> Credentials:
        return self.brokers.own_login()

    def verify_token(self, text: bytes, done: Callable[[Token | Refusal | None], None]) -> None:
        self._verifier.verify(text, done)

    def send_dead_letter(self, letter: Letter, done: Callable[[str], None]) -> None:
        self.tasks.start("dead letter", self._send_dead_letter(letter, done))

    async def _dial(self, protocol: str, session: Session) -> None:
        if descriptors.is_short():
            session.broker_closed(descriptors.SHORTAGE)
            return
        try:
            await self.brokers.connect(protocol, lambda: BrokerTransport(session))
        except BrokerError as error:
            session.broker_closed(str(error))

    async def _send_dead_letter(self, letter: Letter, done: Callable[[str], None]) -> None:
        try:
            await self.dead_letters.send(letter)
        except BrokerError as error:
            done(str(error))
        else:
            self.gate.records.dead_letters += 1
            done("")
