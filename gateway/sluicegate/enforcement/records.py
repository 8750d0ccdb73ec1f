"""The gateway's account of what it decided: plain counts, a log line for each refusal, and the access log."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sluicegate.cache import Cache
from sluicegate.enforcement.access_log import AccessLog
from sluicegate.enforcement.operations import Target
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Login
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import Stage

CONNECT, DISCONNECT = "Connect", "Disconnect"  # these stand where an action would

LINES_A_SECOND = 200
LINES_A_SECOND_FOR_A_CLIENT = 25  # so that one noisy client cannot push the others out of the log
_LONGEST_TEXT = 512
_REMEMBERED_BYTES = 8 * 2**20
_REFUSAL_BYTES = 8 * 2**10  # charged for each recent refusal, beside its texts
_MOST_REMEMBERED_POLICIES = 20_000  # in the earlier revisions that recent refusals keep alive
_POLICIES_A_REVISION = 500  # what the rest of a revision counts for

log = logging.getLogger("sluicegate")


@dataclass(slots=True)
class Counters:
    """The messages of one stage, by outcome."""

    forwarded: int = 0
    denied: int = 0
    filtered: int = 0
    discarded: int = 0
    failed: int = 0

    def add(self, outcome: Outcome) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)


@dataclass(slots=True)
class Refused:
    """A refusal with all that it was decided on, bar content and credentials, so that it can be explained later."""

    refusal: Refusal
    target: Target
    login: Login
    client: Client
    revision: Revision | None  # None once it has been let go of
    audited: bool = False


Line = dict[str, object]


def _weigh(_sequence: int, recent: tuple[Line, Refused]) -> int:
    refused = recent[1]
    texts = refused.target.name, refused.refusal.reason, refused.login.client_id, refused.login.typed_name
    return _REFUSAL_BYTES + sum(map(len, texts))


class Records:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.published, self.delivered = Counters(), Counters()
        self.refusals: Counter[str] = Counter()  # by action
        self.audited: Counter[str] = Counter()  # what Audit mode let through, by action
        self.connections: Counter[tuple[str, bool]] = Counter()  # by protocol, and whether it was accepted
        self.protocol_errors: Counter[str] = Counter()  # by protocol
        self.dead_letters = 0
        self.suppressed_lines = 0
        self.recent: Cache[int, tuple[Line, Refused]] = Cache(_REMEMBERED_BYTES, _weigh)  # by sequence number
        self.access: AccessLog | None = None  # while the endpoint has one
        self.is_stalled = False  # the access log cannot be written, and traffic has to wait for it
        self.lost: Counter[str] = Counter()  # access records and spans, by output
        self._clock = clock
        self._second = 0
        self._lines_of: Counter[str] = Counter()
        self._lines = self._sequence = self._unreported = 0

    def counters(self, stage: Stage) -> Counters:
        return self.published if stage is Stage.PUBLISH else self.delivered

    def settle(self) -> None:
        """Bring the policies' hits up to date."""
        if self.access:
            self.access.settle()

    def log(
        self, client: Client, action: str, destination: str, refusal: Refusal, revision: str, audited: bool = False
    ) -> Line | None:
        """Returns the line, numbered, unless the rate limit leaves it out."""
        (self.audited if audited else self.refusals)[action] += 1
        now = self._clock()
        if not self._may_log(now, client.id or str(client.address)):
            self.suppressed_lines += 1
            self._unreported += 1
            return None
        fields: Line = {
            "client": client.id[:_LONGEST_TEXT],
            "action": str(action),
            "destination": destination[:_LONGEST_TEXT],
            "outcome": refusal.outcome.value,
            "reason": refusal.reason[:_LONGEST_TEXT],
            "revision": revision,
        }
        optional = {
            "user": client.user[:_LONGEST_TEXT],
            "commonName": client.common_name[:_LONGEST_TEXT],
            "fingerprint": client.fingerprint,
            "address": str(client.address or ""),
            "protocol": str(client.protocol),
            "policy": refusal.policy,
            "filter": refusal.filter,
            "suppressed": self._unreported,  # lines left out since the last one
        }
        fields.update((name, value) for name, value in optional.items() if value)
        self._unreported = 0
        self._sequence += 1
        event = "audited" if audited else "refused"
        log.warning(event, extra={"fields": fields})
        return {"sequence": self._sequence, "time": now, "event": event, **fields}

    def remember(self, line: Line, refused: Refused) -> None:
        """Keep the line that was last logged, for the console."""
        if (last := self.recent.get(self._sequence - 1)) and last[1].revision is not refused.revision:
            self._let_go_of_revisions()
        self.recent.put(self._sequence, (line, refused))

    def _let_go_of_revisions(self) -> None:
        kept: set[Revision] = set()
        size = 0
        for _, refused in reversed(self.recent.values()):
            if (revision := refused.revision) and revision not in kept:
                if size < _MOST_REMEMBERED_POLICIES:
                    kept.add(revision)
                    size += _POLICIES_A_REVISION + len(revision.policies) + len(revision.connection_policies)
                else:
                    refused.revision = None

    def _may_log(self, now: float, who: str) -> bool:
        if int(now) != self._second:
            self._second, self._lines = int(now), 0
            self._lines_of.clear()
        if self._lines >= LINES_A_SECOND or self._lines_of[who] >= LINES_A_SECOND_FOR_A_CLIENT:
            return False
        self._lines += 1
        self._lines_of[who] += 1
        return True
