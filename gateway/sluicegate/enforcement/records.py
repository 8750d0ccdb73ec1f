"""The gateway's account of what it decided: counts in plain integers, and a log line for each refusal."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import Stage

CONNECT = "Connect"  # stands where an action would

LINES_A_SECOND = 200
LINES_A_SECOND_FOR_A_CLIENT = 25  # so that one noisy client cannot push the others out of the log
_LONGEST_TEXT = 512
_REMEMBERED = 200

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


class Records:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.published, self.delivered = Counters(), Counters()
        self.refusals: Counter[str] = Counter()  # by action
        self.audited: Counter[str] = Counter()  # what Audit mode let through, by action
        self.connections: Counter[tuple[str, bool]] = Counter()  # by protocol, and whether it was accepted
        self.protocol_errors: Counter[str] = Counter()  # by protocol
        self.dead_letters = 0
        self.suppressed_lines = 0
        self.recent: deque[dict[str, object]] = deque(maxlen=_REMEMBERED)  # the lines last logged, numbered
        self._clock = clock
        self._second = 0
        self._lines_of: Counter[str] = Counter()
        self._lines = self._sequence = self._unreported = 0

    def counters(self, stage: Stage) -> Counters:
        return self.published if stage is Stage.PUBLISH else self.delivered

    def log(
        self, client: Client, action: str, destination: str, refusal: Refusal, revision: str, audited: bool = False
    ) -> None:
        (self.audited if audited else self.refusals)[action] += 1
        now = self._clock()
        if not self._may_log(now, client.id or str(client.address)):
            self.suppressed_lines += 1
            self._unreported += 1
            return
        fields: dict[str, object] = {
            "client": client.id[:_LONGEST_TEXT],
            "action": str(action),
            "destination": destination[:_LONGEST_TEXT],
            "outcome": refusal.outcome.value,
            "reason": refusal.reason[:_LONGEST_TEXT],
            "revision": revision,
        }
        optional = {
            "user": client.user[:_LONGEST_TEXT],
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
        self.recent.append({"sequence": self._sequence, "time": now, "event": event, **fields})
        log.warning(event, extra={"fields": fields})

    def _may_log(self, now: float, who: str) -> bool:
        if int(now) != self._second:
            self._second, self._lines = int(now), 0
            self._lines_of.clear()
        if self._lines >= LINES_A_SECOND or self._lines_of[who] >= LINES_A_SECOND_FOR_A_CLIENT:
            return False
        self._lines += 1
        self._lines_of[who] += 1
        return True
