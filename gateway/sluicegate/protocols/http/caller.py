"""Who is behind a request, and the guard that answers for them."""

import asyncio
import time

from sluicegate.enforcement import dead_letters
from sluicegate.enforcement.admission import Entry, log_in
from sluicegate.enforcement.principal import CONNECT, Guard
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.login import Login, Peer
from sluicegate.engine.revision import stage_of
from sluicegate.filters.message import Message
from sluicegate.net.dialer import BrokerError, describe
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.ports import Credentials
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.server.host import ServerHost


async def identify(host: ServerHost, peer: Peer, client_id: str, offered: Credentials) -> "Caller":
    """Check what the gateway can check by itself. The broker has yet to accept the login."""
    verdict: asyncio.Future[Entry | Refusal] = asyncio.get_running_loop().create_future()

    def verified(result: Entry | Refusal) -> None:
        if not verdict.done():
            verdict.set_result(result)

    entry = log_in(host, peer, client_id, offered, verified) or await verdict
    if isinstance(entry, Refusal):
        host.gate.guard(Login(peer, client_id)).report(CONNECT, "", entry)
        raise Problem(401 if entry.outcome is Outcome.DENIED else 503, entry.reason, closes=True)
    caller = Caller(host, entry)
    caller.guard()
    return caller


class Caller:
    __slots__ = ("_guard", "_route", "accepted", "for_broker", "host", "login")

    def __init__(self, host: ServerHost, entry: Entry) -> None:
        self.host, self.login, self.for_broker = host, entry.login, entry.for_broker
        self.accepted = False  # by the broker
        self._guard: Guard | None = None
        self._route: tuple[tuple[Guard, Action, str], Decision] | None = None

    def guard(self) -> Guard:
        """The guard under the revision in force. Ask again after any wait. Raises Problem if the caller must go."""
        guard, token = self._guard, self.login.token
        if guard is None or guard.revision is not self.host.gate.revision:
            guard = self.host.gate.guard(self.login)
            if refusal := guard.admit():
                guard.report(CONNECT, "", refusal)
                raise Problem(401 if self._should_log_in(guard) else 403, refusal.reason, closes=True)
            self._guard = guard
        if token and token.expires <= time.time():
            guard.report(CONNECT, "", Refusal(Outcome.DENIED, "the token has expired"))
            raise Problem(401, "the token has expired", closes=True)
        return guard

    def route(self, guard: Guard, action: Action, space: Space, name: str) -> Decision:
        """The last one is kept, as most callers use one destination."""
        if self._route is None or self._route[0] != (guard, action, name):
            self._route = (guard, action, name), guard.route(action, space, name)
        return self._route[1]

    def report(self, action: str, destination: str, refusal: Refusal) -> None:
        (self._guard or self.host.gate.guard(self.login)).report(action, destination, refusal)

    def permit(self, action: Action, space: Space, name: str) -> None:
        """Raises Problem."""
        if refusal := self.guard().permit(action, space, name):
            self.report(action, name, refusal)
            raise Problem.of(refusal)

    def login_refused(self, error: BrokerError) -> Problem:
        if self.login.token:
            reason = "it refused the gateway's own login; see broker.credentialsSecretName"
            return self.broker_failed(CONNECT, "", BrokerError(reason))
        self.report(CONNECT, "", Refusal(Outcome.DENIED, str(error)))
        return Problem(401, "the broker refused the login", closes=True)

    def broker_failed(self, action: str, destination: str, error: BrokerError | TimeoutError) -> Problem:
        problem = Problem.of_broker(error)
        outcome = Outcome.DENIED if problem.status == 403 else Outcome.FAILED
        reason = f"{problem.detail}: {describe(error)}" if problem.detail != str(error) else problem.detail
        self.report(action, destination, Refusal(outcome, reason))
        return problem

    async def refuse(self, guard: Guard, action: Action, message: Message, label: str | None, why: Refusal) -> Problem:
        """Account for a message that does not pass, once the broker has its dead letter if it is to have one."""
        trouble = ""
        if why.dead_letter:
            sent: asyncio.Future[str] = asyncio.get_running_loop().create_future()
            letter = dead_letters.letter(why.dead_letter, message, label, why, stage_of(action), guard.client)
            self.host.send_dead_letter(letter, sent.set_result)
            trouble = await asyncio.shield(sent)
        guard.refuse_message(action, message.destination, dead_letters.outcome(why, trouble))
        if trouble:
            return Problem(502, f"{why.reason}, and its dead letter was not accepted", refusal=why, closes=True)
        return Problem.of(why)

    def _should_log_in(self, guard: Guard) -> bool:
        """Whether credentials might help. Many HTTP clients send theirs only when challenged."""
        authentication = guard.revision.spec.authentication
        checks_logins = authentication.passwords == "Broker" or bool(authentication.jwt)
        anonymous = not (self.login.name or self.login.token)
        return checks_logins and anonymous and guard.connection_policy() is None
