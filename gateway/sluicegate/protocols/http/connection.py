"""One HTTP connection: aiohttp's handler, with deadlines, and with a place among the sessions."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import cast

from aiohttp import web

from sluicegate.enforcement import admission
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import denied, failed
from sluicegate.engine.login import Login, Peer
from sluicegate.net.sessions import HANDSHAKE_SECONDS, Description
from sluicegate.protocols.broker_client import DriverHost
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.caller import Caller, identify
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.http.subscriber import Subscriber
from sluicegate.protocols.pool import REUSE_SECONDS, Pool
from sluicegate.resources.origins import other_origin
from sluicegate.resources.vocabulary import Protocol

IDLE_SECONDS = 75.0  # to read an answer and send the next head; longer than load balancers keep an idle connection
LONGEST_LINE = 128 * 2**10  # the most rules at their longest fit, percent-encoded
LONGEST_HEADER = 65 * 2**10  # the largest token fits
MOST_HEADERS = 64
_CLOSING_SECONDS = 5.0

log = logging.getLogger("sluicegate")


class Connection(web.RequestHandler):
    """To the server it is a Session whose bytes it never sees."""

    _socket: asyncio.Transport

    def __init__(self, server: web.Server, host: DriverHost, pool: Pool, peer: Peer) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=2 * IDLE_SECONDS,
            tcp_keepalive=False,  # inherited from the listening socket
            lingering_time=_CLOSING_SECONDS,
            max_line_size=LONGEST_LINE,
            max_field_size=LONGEST_HEADER,
            max_headers=MOST_HEADERS,
            auto_decompress=False,
        )
        self.host, self.congested = host, False
        self._pool, self._peer = pool, peer
        self._caller: Caller | None = None
        self._latest: Caller | None = None  # whose login lasts until another's begins
        self._evidence: object = None  # what the caller was identified by
        self._identified_at = 0.0
        self._parting = ""  # why the gateway ended the last stream or the login
        self._subscriber: Subscriber | None = None
        self._counted = self._busy = self.is_ending = self._gone = False
        self._deadline = 0.0  # for the next request
        self._watchdog: asyncio.TimerHandle | None = None

    # What the routes call

    @contextmanager
    def answering(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
            if self._gone:
                self._release()
            elif not self.is_ending:
                self._deadline = self.host.enforcer.clock() + (IDLE_SECONDS if self._counted else HANDSHAKE_SECONDS)

    @property
    def has_logged_in(self) -> bool:
        """Whether the broker has accepted the caller of the latest request."""
        return self._caller is not None and self._caller.accepted

    def peer_of(self, request: web.BaseRequest) -> Peer:
        origin = other_origin(reading.header(request, "Origin"), request.headers.get("Host", ""))
        return replace(self._peer, origin=origin) if origin else self._peer

    async def caller(self, request: web.BaseRequest) -> Caller:
        """Each request is judged by its own headers: a proxy may send many users' requests down one connection."""
        host, last, self._caller = self.host, self._caller, None
        authorization, client_id = reading.header(request, "Authorization"), reading.header(request, "Client-ID") or ""
        peer = self.peer_of(request)
        evidence = (authorization, client_id, peer.origin, host.enforcer.revision)
        if last and evidence == self._evidence and host.enforcer.clock() - self._identified_at < REUSE_SECONDS:
            self._caller = last
            last.follow()
            return last
        self._end_login("its connection went on with a new login")
        reading.fit(client_id, "the Client-ID header")
        principal = Principal(host.enforcer, Login(peer, client_id))
        if not (self._counted or (not self._gone and host.reserve(self))):
            reason = principal.refuse(CONNECT, "", admission.TOO_MANY_CLIENTS).reason
            raise Problem(503, reason, headers={"Retry-After": "1"}, closes=True)
        self._counted = True
        try:
            offered = reading.credentials(authorization)
        except Problem as problem:
            principal.refuse(CONNECT, "", denied(problem.detail))
            raise
        self._caller = self._latest = await identify(host, self._pool, principal, offered)
        self._evidence, self._identified_at = evidence, host.enforcer.clock()
        return self._caller

    @contextmanager
    def following(self, subscriber: Subscriber) -> Iterator[None]:
        """Pass reloads, congestion and the end of the connection on to a subscriber."""
        self._subscriber = subscriber
        try:
            if self._gone:
                subscriber.end()
            holder = self._caller if subscriber.sink.is_endless else None
            with holder.holding_id(subscriber.end) if holder else nullcontext():
                yield
        finally:
            self._subscriber = None
            subscriber.end()
            self._parting = subscriber.problem.detail if subscriber.problem else ""

    def broke_protocol(self, reason: str) -> None:
        self.host.enforcer.records.protocol_errors[Protocol.HTTP] += 1
        principal = self._caller.principal if self._caller else Principal(self.host.enforcer, Login(self._peer))
        principal.refuse(CONNECT, "", failed(reason))

    def write(self, data: bytes) -> None:
        if not self._socket.is_closing():
            self._socket.write(data)

    # What the transport and aiohttp call

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._socket = cast(asyncio.Transport, transport)
        self.host.connections.add(self, self._peer.ingress)
        self._deadline = self.host.enforcer.clock() + HANDSHAKE_SECONDS
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if not self._counted:
            self.host.connections.charge(self, len(data))

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._gone = True
        if self._watchdog:
            self._watchdog.cancel()
        if self._subscriber:
            self._subscriber.end()
        if not self._busy:  # otherwise it stays counted, which is what bounds the requests under way
            self._release()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.congested = True

    def resume_writing(self) -> None:
        super().resume_writing()
        self.congested = False
        if self._subscriber:
            asyncio.get_running_loop().call_soon(self._subscriber.pump)

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        """aiohttp's own answer and log line would quote the request, credentials and all."""
        if status == 400:
            reason = "the request is not HTTP/1.1, or its line or headers are too long"
            self._caller = None
            self.broke_protocol(reason)
            return Problem(400, reason, closes=True).response()
        log.error("a request failed", exc_info=exc)
        if request.writer.output_size:
            raise ConnectionError("the answer has begun already")
        return Problem(500, "the gateway failed", closes=True).response()

    # What the server calls

    def revise(self) -> None:
        if self._subscriber:
            self._subscriber.pump()
        elif self._caller and not self._busy:
            try:
                self._caller.follow()
            except Problem as problem:
                self._parting = problem.detail
                self.shut_down()

    def is_settled(self) -> bool:
        return True  # `shut_down` itself lets a request under way finish

    def shut_down(self) -> None:
        if self.is_ending:
            return
        self.is_ending = True
        asyncio.get_running_loop().call_later(_CLOSING_SECONDS, self._cut_off)
        if self._subscriber and self._subscriber.sink.is_endless:
            self._subscriber.end(Problem(503, "the gateway is shutting down"))
        if not (self._busy and self._counted):
            self.force_close()
            self._release()

    def describe(self) -> Description | None:
        if self._caller is None or not self._caller.accepted:
            return None
        principal, subscriber = self._caller.principal, self._subscriber
        if subscriber is None:
            return Description(principal.client, {}, principal.history)
        held = {subscriber.subscription.key: subscriber.subscription.rules.texts}
        return Description(principal.client, held, principal.history, subscriber.backlog.waiting)

    def end_shared_subscription(self, name: str) -> None:
        """No HTTP client is a member of one."""

    def _end_login(self, reason: str) -> None:
        if self._latest:
            self._latest.leave(reason)
            self._latest = None

    def _release(self) -> None:
        self._end_login(self._parting or "its connection was closed")
        self.host.release(self)

    def _cut_off(self) -> None:
        self._socket.abort()
        self._release()

    def _watch(self) -> None:
        """One timer for all requests, which costs less than setting one for each."""
        left = HANDSHAKE_SECONDS if self._busy else self._deadline - self.host.enforcer.clock()
        if left > 0:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch)
        elif self._socket.is_closing() or self._socket.get_write_buffer_size():
            self._socket.abort()
        else:
            self.shut_down()
