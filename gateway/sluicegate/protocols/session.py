"""The session loop, which every protocol on a socket shares: reading, yielding, pausing, reloads and closing.

A session is a state machine without sockets. All that happens to it comes in through `_run`, which catches up with the
revision in force, takes the step, does whatever has become possible, and writes once to each side.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any, Generic, Protocol, TypeVar

from sluicegate.enforcement import admission
from sluicegate.enforcement.backlog import PAUSE_BYTES, Backlog
from sluicegate.enforcement.memory import STALLED, UNCOUNTED_BYTES, Holding
from sluicegate.enforcement.turns import COSTLY_SECONDS, TURN_SECONDS
from sluicegate.engine.decisions import Cause, failed
from sluicegate.net.sessions import HANDSHAKE_SECONDS, Description, Transport
from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.errors import Closed, Hangup, ProtocolError

BURST_BYTES = 64 * 2**10  # of waiting messages, between two looks at the client's congestion
MOST_HELD_BYTES = 64 * 2**10  # read from a side whose input has to wait
WINDOW_SLACK = 256  # beyond the client's window, so that a `maxMessages` that comes later has something to work on
LONGEST_THROTTLE = 1.0  # seconds before a slowed client's rate is looked at again
DRAIN_SECONDS = 30.0  # for what a departed client left waiting to go on to the broker
_CHEAP_BYTES = 256  # of a read that is taken to be little work

BROKER_UNAVAILABLE = failed("the broker is unavailable", Cause.UNAVAILABLE)
SHUTTING_DOWN = failed("the gateway is shutting down", Cause.SHUTTING_DOWN)
CLIENT_LEFT = "the client disconnected"

log = logging.getLogger("sluicegate")


class _Handshake(Protocol):
    @property
    def begun(self) -> bool:
        """Whether the client has asked to log in."""

    def broker_opened(self) -> None: ...


Context = TypeVar("Context", bound=BaseContext)
Handshake = TypeVar("Handshake", bound=_Handshake)


class SessionLoop(ABC, Generic[Context, Handshake]):
    def __init__(self, context: Context, handshake: Handshake) -> None:
        self._context = context
        self._handshake: Handshake | None = handshake  # until the client is logged in
        self._closed = self._client_gone = self._yielding = self._is_costly = False
        self._unread = 0  # bytes written to the client since it became congested
        self._parting = ""  # why the connection ends, once either side has said so
        context.set_timer("deadline", HANDSHAKE_SECONDS, self._handshake_timed_out)

    # What a protocol supplies. Each may raise Hangup.

    @abstractmethod
    def _read_client(self, data: bytes) -> None:
        """Take more input. After `_yield` it is called with none, to go on with what is left."""

    @abstractmethod
    def _read_broker(self, data: bytes) -> None: ...

    @abstractmethod
    def _advance(self) -> bool:
        """Do all that has become possible. True if nothing is left waiting."""

    @abstractmethod
    def _backed_up(self) -> tuple[bool, bool]:
        """Whether so much waits from the client, and from the broker, that no more is to be read."""

    @abstractmethod
    def _holding(self) -> tuple[Holding, Holding]:
        """What is held of the client's stream, and of the broker's. A read that leaves more than UNCOUNTED_BYTES must
        unsettle the session.
        """

    @abstractmethod
    def _has_heard_all(self) -> bool:
        """Whether all that a client sent before it went away has been dealt with."""

    @abstractmethod
    def _revise(self) -> None:
        """Judge the connection and all that it holds again. The principal has the new revision."""

    @abstractmethod
    def _drain_broker(self) -> None:
        """The broker has gone. Hand on the last that it sent."""

    @abstractmethod
    def _say_goodbye(self, hangup: Hangup) -> None:
        """Write the last to each side, and let go of all that the session holds. It must not raise."""

    # What the server calls

    def from_client(self, data: bytes) -> None:
        self._context.client.heard = True
        self._receive(self._read_client, data)

    def from_broker(self, data: bytes) -> None:
        self._context.broker.heard = True
        self._receive(self._read_broker, data)

    def client_closed(self) -> None:
        was_gone, self._client_gone = self._client_gone, True
        self._run()
        if not (was_gone or self._closed):
            self._context.set_timer("drain", DRAIN_SECONDS, self._give_up)

    def client_congested(self, congested: bool) -> None:
        self._context.client.congested, self._context.unsettled, self._unread = congested, True, 0
        if not congested:
            self._run()

    def broker_congested(self, congested: bool) -> None:
        self._context.broker.congested, self._context.unsettled = congested, True
        if not congested:
            self._run()

    def broker_opened(self, transport: Transport) -> None:
        if self._closed or self._handshake is None:
            transport.close()
            return
        self._context.broker.transport = transport
        self._run(self._handshake.broker_opened)

    def broker_closed(self, reason: str) -> None:
        self._run(self._lose_broker, reason)

    def revise(self) -> None:
        self._run()

    def shut_down(self) -> None:
        self._end(Hangup(SHUTTING_DOWN))

    def evict(self) -> None:
        if not self._closed:
            self._end(self._context.refuse(STALLED))

    def _description(self, subscriptions: Mapping[str, tuple[str, ...]], backlog: Backlog[Any]) -> Description:
        principal = self._context.principal
        return Description(principal.client, subscriptions, principal.history, backlog.waiting)

    # The loop

    def _receive(self, read: Callable[[bytes], None], data: bytes) -> None:
        """`_run`, with a shortcut for a read that stays on the fast path."""
        context = self._context
        enforcer = context.principal.enforcer
        if context.unsettled or context.principal.revision is not enforcer.revision or enforcer.turns.is_spent:
            self._is_costly |= len(data) > _CHEAP_BYTES
            self._run(read, data)
            return
        started = perf_counter()
        try:
            read(data)
        except Exception as error:
            self._fail(error)
            return
        if (seconds := perf_counter() - started) > COSTLY_SECONDS:
            enforcer.turns.charge(seconds)
        if not context.unsettled:
            self._flush()
        if context.unsettled:  # a write can unsettle it too
            self._run()

    def _run(self, step: Callable[..., None] | None = None, *arguments: object) -> None:
        turns, started = self._context.principal.enforcer.turns, perf_counter()
        if turns.is_spent and not self._closed:
            self._defer()
        self._follow_revision()
        try:
            if step and not self._closed:
                step(*arguments)
                self._follow_revision()  # the step may have ended a handshake that began under an earlier one
            if not self._closed:
                self._settle()
        except Exception as error:
            self._fail(error)
        self._is_costly = (seconds := perf_counter() - started) > TURN_SECONDS / 10 or (
            self._is_costly and self._yielding
        )
        if seconds > COSTLY_SECONDS:
            turns.charge(seconds)

    def _follow_revision(self) -> None:
        principal = self._context.principal
        if not (principal.is_current or self._handshake or self._closed):
            try:
                principal.identify(principal.login)
                self._revise()
            except Exception as error:
                self._fail(error)

    def _settle(self) -> None:
        context = self._context
        client, broker, idle = context.client, context.broker, self._advance()
        if self._client_gone and not self._yielding and self._has_heard_all():
            raise Closed
        self._flush()
        stuck = self._unread > PAUSE_BYTES  # a client that reads nothing must not make the gateway pile up answers
        stuck = stuck or context.principal.enforcer.records.is_stalled
        from_client, from_broker = self._backed_up()
        memory, (up, down), who = context.host.enforcer.memory, self._holding(), self._who()
        if client.congested or broker.congested:
            up, down = broker.with_unwritten(up), client.with_unwritten(down)
        client.pause(not memory.update(client, self, False, up, who) or stuck or from_client or broker.congested)
        broker.pause(not memory.update(broker, self, True, down, who) or stuck or from_broker)
        busy = self._yielding or client.paused or broker.paused or client.congested or self._client_gone
        context.unsettled = (
            busy or not idle or max(up.received + up.queued, down.received + down.queued) > UNCOUNTED_BYTES
        )

    def _flush(self) -> None:
        # The client's turn comes first: no message is acknowledged before it has been handed on.
        context = self._context
        if context.to_client:
            congested, size = context.client.congested, context.client.write(context.to_client)
            self._unread += congested and size
        if context.to_broker:
            context.broker.write(context.to_broker)

    def _yield(self) -> None:
        """This connection's turn is up, with work left."""
        self._is_costly |= not self._yielding
        self._queue()

    def _defer(self) -> None:
        """Only gather input until this connection's next turn."""
        self._queue()

    def _queue(self) -> None:
        if not self._yielding:
            context = self._context
            self._yielding = context.unsettled = True
            context.host.enforcer.turns.wait(self._who(), self._is_costly, context.then(self._resume))

    def _who(self) -> Hashable:
        """Whose share of time and memory this connection takes from."""
        client = self._context.principal.client
        return client.user or client.common_name or client.alt_names or client.address

    def _resume(self) -> None:
        self._yielding = False
        self._read_broker(b"")
        self._read_client(b"")

    # Beginning and ending

    def _logged_in(self) -> None:
        """The handshake is over. From now on the session lasts for as long as its token, if it has one."""
        context, self._handshake = self._context, None
        context.principal.logged_in()
        context.set_timer("deadline", admission.seconds_left(context.principal), self._token_expired)

    def _token_expired(self) -> None:
        raise self._context.refuse(admission.TOKEN_EXPIRED)

    def _handshake_timed_out(self) -> None:
        if self._handshake and not self._handshake.begun:
            raise ProtocolError(f"no CONNECT came within {HANDSHAKE_SECONDS:.0f} s")
        self._lose_broker(f"the login took more than {HANDSHAKE_SECONDS:.0f} s")

    def _lose_broker(self, reason: str) -> None:
        self._parting = self._parting or f"the link to the broker ended: {reason}"
        self._drain_broker()
        if self._handshake:
            self._context.refuse(failed(f"the broker is unavailable: {reason}"))
        self._end(Hangup(BROKER_UNAVAILABLE))

    def _broker_broke_protocol(self, error: ProtocolError) -> Closed:
        self._context.refuse(failed(f"the broker broke the protocol: {error.reason}"))
        self._end(Hangup(replace(BROKER_UNAVAILABLE, reason="the broker link failed")))
        return Closed()

    def _give_up(self) -> None:
        self._end(Hangup("not all that the client sent was dealt with in time"))

    def _fail(self, error: Exception) -> None:
        context = self._context
        if not isinstance(error, Hangup):
            log.error("a session failed", exc_info=error)
            self._end(Hangup("the gateway failed"))
        elif not self._closed:
            if isinstance(error, ProtocolError):
                context.host.enforcer.records.protocol_errors[context.principal.client.protocol] += 1
                context.refuse(error.refusal)
            self._hang_up(error)

    def _hang_up(self, hangup: Hangup) -> None:
        """A protocol may put the end off until the client has had the answers that it is owed."""
        self._end(hangup)

    def _end(self, hangup: Hangup) -> None:
        if self._closed:
            return
        context = self._context
        self._closed = context.unsettled = True
        if self._handshake:
            context.host.enforcer.records.connections[context.principal.client.protocol, False] += self._handshake.begun
        self._say_goodbye(hangup)
        self._flush()
        if not self._handshake:
            context.principal.logged_out(self._parting or hangup.reason or "the connection was lost without a goodbye")
        context.close()
