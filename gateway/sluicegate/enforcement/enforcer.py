"""What all connections share, and one client's standing with it."""

import copy
import time
from collections.abc import Callable

from sluicegate.dialects import DIALECTS
from sluicegate.dialects.unstated import MaybeRabbitMQ
from sluicegate.enforcement.memory import Budget
from sluicegate.enforcement.rates import Rates
from sluicegate.enforcement.records import Records
from sluicegate.enforcement.turns import Later, Turns
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Login
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.filters.chain import run_chain
from sluicegate.resources.vocabulary import Action, Space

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
        self.run_chain = run_chain  # the tools replace it, to see what each filter does
        self.note_published: Callable[[str], None] = lambda _topic: None  # for reports on offline clients
        self._maybe_rabbitmq = False

    def adopt(self, revision: Revision) -> None:
        """Put a revision in force for all connections at once."""
        if revision.spec.broker.flavor is None:
            revision = copy.copy(revision)
            revision.dialect = MaybeRabbitMQ() if self._maybe_rabbitmq else DIALECTS[None]
        self.revision = revision

    def observe_broker(self, looks_like_rabbitmq: bool) -> None:
        if looks_like_rabbitmq != self._maybe_rabbitmq:
            self._maybe_rabbitmq = looks_like_rabbitmq
            self.adopt(self.revision)


class Principal:
    """One client, as the revision that it last caught up with sees it."""

    def __init__(self, enforcer: Enforcer, login: Login) -> None:
        self.enforcer = enforcer
        self.identify(login)

    @property
    def is_current(self) -> bool:
        return self.revision is self.enforcer.revision

    def identify(self, login: Login) -> None:
        """Work out who the client is under the revision in force."""
        self.login, self.revision = login, self.enforcer.revision
        self.client = login.client(self.revision)
        self.authorizer = Authorizer(self.revision, self.client)

    def permit(self, action: Action, space: Space, name: str) -> Refusal | None:
        """May the client make a request that carries no message, such as Control? A refusal is recorded."""
        found = self.authorizer.grant(action, space, name)
        if not isinstance(found, Refusal):
            self.revision.hits[found.name].count += 1
            return None
        return None if self.waives(action, name, found) else self.refuse(action, name, found)

    def waives(self, action: str, destination: str, refusal: Refusal) -> bool:
        """Whether Audit mode lets pass what would be refused, which is then recorded."""
        if self.revision.audit:
            self.audit(action, destination, refusal)
        return self.revision.audit

    def audit(self, action: str, destination: str, refusal: Refusal) -> None:
        self.enforcer.records.log(self.client, action, destination, refusal, self.revision.id, audited=True)

    def refuse(self, action: str, destination: str, refusal: Refusal) -> Refusal:
        """Record the refusal of a request."""
        self.enforcer.records.log(self.client, action, destination, refusal, self.revision.id)
        return refusal

    def refuse_message(self, action: Action, destination: str, refusal: Refusal) -> Refusal:
        """Record the refusal of a message, and count its outcome."""
        self.enforcer.records.counters(stage_of(action)).add(refusal.outcome)
        return refusal if refusal.routine else self.refuse(action, destination, refusal)
