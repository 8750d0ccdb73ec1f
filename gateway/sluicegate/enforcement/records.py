"""The gateway's account of what it decided: plain counts, a log line for each refusal, and the access log."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from sluicegate.enforcement.access_log import AccessLog
from sluicegate.enforcement.histories import LONGEST_TEXT, Counters, Histories
from sluicegate.enforcement.numbering import Numbering
from sluicegate.enforcement.recent import Line, RecentRefusals
from sluicegate.engine.decisions import Refusal
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Stage

CONNECT, DISCONNECT = "Connect", "Disconnect"  # these stand where an action would

LINES_A_SECOND = 200
LINES_A_SECOND_FOR_A_CLIENT = 25  # so that one noisy client cannot push the others out of the log

log = logging.getLogger("sluicegate")


class Records:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.published, self.delivered = Counters(), Counters()
        self.refusals: Counter[str] = Counter()  # by action
        self.audited: Counter[str] = Counter()  # what Audit mode let through, by action
        self.connections: Counter[tuple[str, bool]] = Counter()  # by protocol, and whether it was accepted
        self.protocol_errors: Counter[str] = Counter()  # by protocol
        self.dead_letters = 0
        self.suppressed_lines = 0
        self.recent, self.histories = RecentRefusals(), Histories()
        self.numbering = Numbering()
        self.access: AccessLog | None = None  # while the endpoint has one
        self.is_stalled = False  # the access log cannot be written, and traffic has to wait for it
        self.lost: Counter[str] = Counter()  # access records and spans, by output
        self._clock = clock
        self._second = 0
        self._lines_of: Counter[str] = Counter()
        self._lines = self._unreported = 0

    def counters(self, stage: Stage) -> Counters:
        return self.published if stage is Stage.PUBLISH else self.delivered

    def settle(self) -> None:
        """Bring the policies' hits up to date."""
        if self.access:
            self.access.settle()

    def log(
        self,
        client: Client,
        action: str,
        destination: str,
        refusal: Refusal,
        revision: str,
        audited: bool = False,
        stage: Stage | None = None,
        exchange: str = TOPIC_EXCHANGE,
    ) -> Line | None:
        """Returns the line, numbered, unless the rate limit leaves it out. Only a message has a stage."""
        (self.audited if audited else self.refusals)[action] += 1
        now = self._clock()
        if not self._may_log(now, client.id or str(client.address)):
            self.suppressed_lines += 1
            self._unreported += 1
            return None
        fields: Line = {
            "client": client.id[:LONGEST_TEXT],
            "action": str(action),
            "destination": destination[:LONGEST_TEXT],
            "outcome": refusal.outcome.value,
            "reason": refusal.reason[:LONGEST_TEXT],
            "revision": revision,
        }
        optional = {
            "stage": stage and stage.lower(),
            "exchange": exchange != TOPIC_EXCHANGE and exchange[:LONGEST_TEXT],
            "virtualHost": client.virtual_host[:LONGEST_TEXT],
            "user": client.user[:LONGEST_TEXT],
            "commonName": client.common_name[:LONGEST_TEXT],
            "fingerprint": client.fingerprint,
            "address": str(client.address or ""),
            "protocol": str(client.protocol),
            "policy": refusal.policy,
            "filter": refusal.filter,
            "suppressed": self._unreported,  # lines left out since the last one
        }
        fields.update((name, value) for name, value in optional.items() if value)
        self._unreported = 0
        event = "audited" if audited else "refused"
        log.warning(event, extra={"fields": fields})
        return {"sequence": self.numbering.take(), "time": now, "event": event, **fields}

    def _may_log(self, now: float, who: str) -> bool:
        if int(now) != self._second:
            self._second, self._lines = int(now), 0
            self._lines_of.clear()
        if self._lines >= LINES_A_SECOND or self._lines_of[who] >= LINES_A_SECOND_FOR_A_CLIENT:
            return False
        self._lines += 1
        self._lines_of[who] += 1
        return True
