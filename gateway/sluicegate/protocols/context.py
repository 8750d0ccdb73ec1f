"""What the parts of a session share on any protocol: its two sides, its principal, and the way back in after a wait."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Protocol

from sluicegate.enforcement import admission, ownership
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.memory import Holding
from sluicegate.enforcement.pending import Pending, Result, Services
from sluicegate.enforcement.publishing import Publisher
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Credentials, Login, Peer
from sluicegate.net.sessions import Session, StreamSession, Transport
from sluicegate.protocols.errors import Hangup
from sluicegate.resources import vocabulary
from sluicegate.state.holds import Hold


class Timer(Protocol):
    def cancel(self) -> None: ...


class Host(Services, Protocol):
    """The server, as a session sees it."""

    @property
    def enforcer(self) -> Enforcer: ...

    def later(self, seconds: float, callback: Callable[[], None]) -> Timer: ...

    def reserve(self, session: Session) -> bool:
        """Count a client that is logging in, unless that would exceed `maxConnections`."""

    def release(self, session: Session) -> None:
        """The session has ended."""

    def dial(self, protocol: vocabulary.Protocol, session: StreamSession) -> None:
        """Connect to the broker, then call `broker_opened` or `broker_closed`."""


def ignore(*_: object) -> None:
    pass


class Side:
    """The connection to the client, or the one to the broker."""

    __slots__ = ("congested", "heard", "paused", "transport", "unwritten", "wrote")

    def __init__(self, transport: Transport | None = None) -> None:
        self.transport = transport
        self.congested = self.paused = False  # writes to it pile up; it is not being read
        self.heard = self.wrote = False  # since keep-alive last looked
        self.unwritten = 0  # while it is congested, at most this much of what was written is still in the process

    def write(self, pieces: list[bytes]) -> int:
        """Send and clear what has gathered, in one system call."""
        if self.transport is None:
            return 0
        data, self.wrote = b"".join(pieces), True
        pieces.clear()
        self.unwritten = self.unwritten + len(data) if self.congested else len(data)
        self.transport.write(data)
        return len(data)

    def with_unwritten(self, holding: Holding) -> Holding:
        """What the other side's stream holds, with its messages that this side has not taken."""
        if not (self.congested and self.transport):
            return holding
        return holding._replace(queued=holding.queued + self.unwritten, unsent=self.transport.unsent())

    def pause(self, paused: bool) -> None:
        if paused != self.paused and self.transport:
            self.paused = paused
            self.transport.pause_reading() if paused else self.transport.resume_reading()

    def close(self) -> None:
        if self.transport:
            self.transport.close()
            self.transport = None


class BaseContext(ABC):
    id_hold: Hold | None = None  # on the client ID, where IDs can belong to anyone

    def __init__(
        self, host: Host, session: StreamSession, run: Callable[..., None], client: Transport, peer: Peer
    ) -> None:
        self.host, self.session, self.principal = host, session, Principal(host.enforcer, Login(peer))
        self.publisher = Publisher(self.principal)
        self.run = run  # the session's way in for anything that happens later
        self.client, self.broker = Side(client), Side()
        self.to_client: list[bytes] = []
        self.to_broker: list[bytes] = []
        self.unsettled = True  # something may be waiting or paused, so the session has to look
        self._timers: dict[str, Timer] = {}
        self._add_parts()

    @abstractmethod
    def _add_parts(self) -> None:
        """Set up what only this protocol shares."""

    def then(self, step: Callable[..., None], *fixed: object) -> Callable[..., None]:
        """A callback for the host, which resumes the session at `step`."""
        return partial(BaseContext._resume, self, step, *fixed)  # half the size of a closure

    def _resume(self, step: Callable[..., None], *arguments: object) -> None:
        self.run(step, *arguments)

    def wait(self, pending: Pending[Result], step: Callable[..., None], *fixed: object) -> None:
        """Go on at `step` when the answer has come, which is its last argument."""
        self.unsettled = True
        pending.start(self.host, self.then(step, *fixed))

    def set_timer(self, name: str, seconds: float | None, step: Callable[..., None] = ignore, *fixed: object) -> None:
        """Replace the timer of this name; None only cancels it."""
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if seconds is not None:
            self._timers[name] = self.host.later(max(seconds, 0), self.then(step, *fixed))

    def refuse(self, refusal: Refusal, code: int = 0, destination: str = "") -> Hangup:
        """Record why the connection is refused or ended, and return what to raise for it."""
        return Hangup(self.principal.refuse(CONNECT, destination, refusal), code)

    def log_in(self, offered: Credentials, then: Callable[[Credentials], None]) -> None:
        """Count and identify the client, then go on with what the broker is to be shown. Raises Hangup."""

        def proceed(shown: Credentials | Refusal) -> None:
            if isinstance(shown, Refusal):
                raise Hangup(shown)
            then(shown)

        if not self.host.reserve(self.session):
            raise self.refuse(admission.TOO_MANY_CLIENTS)
        answer = admission.authenticate(self.principal, offered)
        self.wait(answer, proceed) if isinstance(answer, Pending) else then(answer)

    def admit(self, durable: bool = False) -> None:
        """Raises Hangup."""
        if refusal := admission.admit(self.principal, durable):
            raise Hangup(refusal)

    def reserve_id(self, then: Callable[[bool], None]) -> None:
        """Go on with whether the broker may be told the client's ID. If not, it is to check the credentials alone."""
        if hold := ownership.hold_for(self.principal):
            self.id_hold = hold
            ownership.reserve(self.principal, self.host.holders, hold, False, self.then(then))
        else:
            then(True)

    def insist_on_id(self, then: Callable[[], None]) -> None:
        """The credentials are good. Go on if the ID is free after all, and otherwise refuse the client."""
        assert self.id_hold
        ownership.reserve(self.principal, self.host.holders, self.id_hold, True, self.then(self._unless_taken, then))

    def confirm_id(self, expiry: int | None = None) -> None:
        """The broker has accepted the login. `expiry` is that of an MQTT session."""
        if hold := self.id_hold or ownership.hold_for(self.principal):  # the broker may have assigned the ID
            self.id_hold = hold
            self.host.holders.confirm(hold, expiry, self.then(self._unless_taken, ignore))

    def _unless_taken(self, then: Callable[[], None], is_free: bool) -> None:
        if not is_free:
            raise self.refuse(ownership.TAKEN)
        then()

    def _release_id(self, hold: Hold) -> None:
        self.host.holders.release(hold)

    def dial(self) -> None:
        self.host.dial(vocabulary.Protocol(self.principal.client.protocol), self.session)

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        for side in (self.client, self.broker):
            side.close()
            self.host.enforcer.memory.release(side)
        self.host.release(self.session)
        if self.id_hold:
            self._release_id(self.id_hold)
        # Break the cycles, so that the memory comes back now and the garbage collector has little to do.
        self._timers.clear()
        self.run = ignore
        del self.session
