"""What all connections share, and one client's standing with it."""

import copy
import time
from collections.abc import Callable, Mapping

from sluicegate.dialects import DIALECTS
from sluicegate.dialects.unstated import MaybeRabbitMQ
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.client_log import ClientLog
from sluicegate.enforcement.histories import LONGEST_TEXT, Departure, History
from sluicegate.enforcement.memory import Budget
from sluicegate.enforcement.operations import Target
from sluicegate.enforcement.rates import Rates
from sluicegate.enforcement.recent import Refused
from sluicegate.enforcement.records import CONNECT, DISCONNECT, Records
from sluicegate.enforcement.turns import Later, Turns
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Login
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.filters.api import FilterType
from sluicegate.filters.chain import run_chain
from sluicegate.filters.questions import walk
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Action, Space, Stage

_USUAL_MEMORY = 2**30  # until a server says how much its machine has


class Enforcer:
    def __init__(
        self,
        revision: Revision,
        clock: Callable[[], float] = time.monotonic,
        later: Later = lambda _seconds, _call: None,
    ) -> None:
        """The tools have no connections, and so need no `later`."""
        self.revision, self.clock = revision, clock
        self.turns = Turns(later)
        self.memory = Budget(lambda: self.revision.spec.limits.max_memory or _USUAL_MEMORY, clock, later)
        self.records, self.rates = Records(), Rates(clock)
        self.run_chain, self.walk = run_chain, walk  # the tools replace these, to see what each filter does
        self.started_types: set[FilterType] = set()
        self.note_published: Callable[[str], None] = lambda _topic: None  # for reports on offline clients
        self._maybe_rabbitmq = False
        self._revoked = revision.revoked

    def adopt(self, revision: Revision) -> None:
        """Put a revision in force for all connections at once."""
        revision = copy.copy(revision)
        revision.revoked = self._revoked
        if revision.spec.broker.flavor is None:
            revision.dialect = MaybeRabbitMQ() if self._maybe_rabbitmq else DIALECTS[None]
        self.revision = revision

    def revoke(self, serials: Mapping[str, frozenset[str]]) -> bool:
        """Put in force what the revocation lists of each Secret say. Returns whether that is news."""
        if is_news := serials != self._revoked:
            self._revoked = serials
            self.adopt(self.revision)
        return is_news

    def observe_broker(self, looks_like_rabbitmq: bool) -> None:
        if looks_like_rabbitmq != self._maybe_rabbitmq:
            self._maybe_rabbitmq = looks_like_rabbitmq
            self.adopt(self.revision)


def _stage_of_request(action: str) -> Stage | None:
    """Whatever publishes or sends is a message. The other actions name both a request and the deliveries for it."""
    return Stage.PUBLISH if action in WRITING_ACTIONS else None


class Principal:
    """One client, as the revision that it last caught up with sees it."""

    access: ClientLog | None = None  # set only where there is an access log, so that others pay no memory for it

    def __init__(self, enforcer: Enforcer, login: Login) -> None:
        self.enforcer, self.history, self._is_logged_in = enforcer, History(), False
        self.identify(login)

    @property
    def is_current(self) -> bool:
        return self.revision is self.enforcer.revision

    def identify(self, login: Login) -> None:
        """Work out who the client is under the revision in force."""
        self.login, self.revision = login, self.enforcer.revision
        self.client = login.client(self.revision)
        self.authorizer = Authorizer(self.revision, self.client)
        if (log := self.enforcer.records.access) or self.access:
            self.access = ClientLog(log, self.revision, self.client, self.access) if log else None

    def logged_in(self) -> None:
        """The broker has accepted the client too."""
        self.enforcer.records.connections[self.client.protocol, True] += 1
        self._is_logged_in = True
        if self.access:
            policy = self.authorizer.connection_policy()
            self.access.logged_in(Target.of(CONNECT), policy.name if policy else "")

    def logged_out(self, reason: str) -> None:
        history, self.history, self._is_logged_in = self.history, History(), False
        history.left = Departure(time.time(), reason[:LONGEST_TEXT])
        self.enforcer.records.histories.add(self.client, history)
        if self.enforcer.records.access and not self.is_current:
            self.identify(self.login)
        if self.access:
            self.access.granted(Target.of(DISCONNECT), "")

    def permit(self, action: Action, space: Space, name: str) -> Refusal | None:
        """May the client make a request that carries no message, such as Control? A refusal is recorded."""
        found = self.authorizer.grant(action, space, name)
        if not isinstance(found, Refusal):
            self.granted(Target(action, space, name), found.name)
            return None
        return None if self.waives(action, name, found) else self.refuse(action, name, found)

    def granted(self, target: Target, policy: str) -> None:
        """Record a request that carries no message."""
        self.revision.hits[policy].count += 1
        if self.access:
            self.access.granted(target, policy)

    def waives(
        self, action: str, destination: str, refusal: Refusal, target: Target | None = None, stage: Stage | None = None
    ) -> bool:
        """Whether Audit mode lets pass what would be refused, which is then recorded."""
        if self.revision.audit:
            self.audit(action, destination, refusal, target, stage)
        return self.revision.audit

    def audit(
        self, action: str, destination: str, refusal: Refusal, target: Target | None = None, stage: Stage | None = None
    ) -> None:
        target = self._log(action, destination, refusal, target, stage or _stage_of_request(action), audited=True)
        if self.access:
            self.access.waive(target, refusal)

    def refuse(self, action: str, destination: str, refusal: Refusal, target: Target | None = None) -> Refusal:
        """Record the refusal of a request. `target` is needed where the action and destination do not spell it."""
        stage, history = _stage_of_request(action), self.history if self._is_logged_in else History()
        history.note(action, stage, destination, refusal)
        if not self._is_logged_in:
            self.enforcer.records.histories.add(self.client, history)
        target = self._log(action, destination, refusal, target, stage)
        if self.access:
            self.access.record(target, refusal=refusal)
        return refusal

    def refuse_message(
        self, action: Action, destination: str, refusal: Refusal, target: Target | None = None
    ) -> Refusal:
        """Record the refusal of a message, and count its outcome."""
        stage = stage_of(action)
        self.enforcer.records.counters(stage).add(refusal.outcome)
        self.history.counters(stage).add(refusal.outcome)
        self.history.note(action, stage, destination, refusal)
        if not refusal.routine:
            target = self._log(action, destination, refusal, target, stage)
        if self.access:
            self.access.add(self.access.stopped(target or Target.of(action, destination), refusal))
        return refusal

    def delivered(self, access: Access | None) -> None:
        """Count a message that has gone to the client. `access` is that of its verdict."""
        self.enforcer.records.delivered.forwarded += 1
        self.history.delivered.forwarded += 1
        if access and self.access:
            self.access.add(access)

    def undelivered(self, action: Action, destination: str, reason: str = "the client no longer takes it") -> None:
        """Count a message that no rule has stopped, and that the client will not get all the same."""
        self.refuse_message(action, destination, Refusal(Outcome.DISCARDED, reason, routine=True))

    def _log(
        self,
        action: str,
        destination: str,
        refusal: Refusal,
        target: Target | None,
        stage: Stage | None,
        audited: bool = False,
    ) -> Target:
        records, target = self.enforcer.records, target or Target.of(action, destination)
        if line := records.log(
            self.client, action, destination, refusal, self.revision.id, audited, stage, target.exchange
        ):
            records.recent.add(line, Refused(refusal, target, self.login, self.client, self.revision, audited))
        return target
