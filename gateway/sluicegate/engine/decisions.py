"""The answers that a guard gives."""

from dataclasses import dataclass, field
from enum import StrEnum

from sluicegate.filters.chain import Step
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.access_filter import DeadLetter
from sluicegate.resources.policies import RateLimit
from sluicegate.resources.vocabulary import Action

UNLABELLED = "application/octet-stream"


class Outcome(StrEnum):
    """What became of a message. Each one that is received ends in exactly one of these."""

    FORWARDED = "forwarded"
    DENIED = "denied"
    FILTERED = "filtered"
    DISCARDED = "discarded"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why something does not pass. The reason is fit for logs and clients: it holds no content or credentials."""

    outcome: Outcome
    reason: str
    policy: str = ""
    filter: str = ""
    disconnect: bool = False  # close the connection and acknowledge nothing
    dead_letter: DeadLetter | None = None  # acknowledge only once the broker has a copy there
    routine: bool = False  # the subscriber's own choice: counted, but not logged


EXPIRED = Refusal(Outcome.DISCARDED, "the message expired while it waited for the client")


@dataclass(slots=True)
class Hits:
    """How many requests a policy has granted. It is handed on from revision to revision."""

    count: int = 0


@dataclass(frozen=True, slots=True)
class Buffer:
    """How many messages may wait for a subscription, and which ones it keeps."""

    size: int
    keeps_newest: bool
    policy: str

    def overflow(self) -> Refusal:
        reason = f"{self.size} messages wait already, the most that policy {self.policy} allows"
        return Refusal(Outcome.DISCARDED, reason, self.policy)


@dataclass(frozen=True, slots=True, eq=False)
class Decision:
    """All that holds for one action on one destination. Many clients and destinations share one."""

    action: Action
    policy: MessagingPolicy | None
    denial: Refusal | None = None
    steps: tuple[Step, ...] = ()
    entry: int | None = None  # the position of the destination's `topics` entry
    content_type: str = ""  # as that entry declares it
    meta: str = ""
    time_to_live: int = 0  # seconds; 0 for no cap
    rate_limit: RateLimit | None = None
    buffer: Buffer | None = None
    plain: bool = False  # granted, with nothing to do for each message: it may be forwarded unread
    hits: Hits = field(default_factory=Hits)

    def type_of(self, label: str | None) -> str:
        """The MIME type of a message that carries this label."""
        return self.content_type or label or UNLABELLED
