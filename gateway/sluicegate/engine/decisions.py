"""The engine's answers: what holds for a destination, and why something does not pass."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from sluicegate.filters.chain import Step
from sluicegate.filters.message import Coding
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


class Cause(Enum):
    """The kinds of refusal that some protocol has a code of its own for."""

    BAD_CREDENTIALS = auto()
    TOKEN_EXPIRED = auto()
    MALFORMED = auto()  # a rule, a query or a spelling
    UNSUPPORTED = auto()  # by this protocol or broker
    OVER_QUOTA = auto()
    TOO_LARGE = auto()
    UNAVAILABLE = auto()  # the broker, the store, or an issuer's keys
    SHUTTING_DOWN = auto()
    PLUGIN_FAULT = auto()  # a publisher that can be told to try again is told, instead of being disconnected


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why something does not pass. The reason is fit for logs and clients: it holds no content or credentials."""

    outcome: Outcome
    reason: str
    policy: str = ""
    filter: str = ""
    cause: Cause | None = None  # None where a policy or a filter says no
    disconnect: bool = False  # close the connection and acknowledge nothing
    dead_letter: DeadLetter | None = None  # acknowledge only once the broker has a copy there
    routine: bool = False  # the subscriber's own choice: counted, but not logged
    told: str = ""  # all that the client may hear, where the reason is for operators only


def denied(reason: str, cause: Cause | None = None) -> Refusal:
    return Refusal(Outcome.DENIED, reason, cause=cause)


def failed(reason: str, cause: Cause | None = None) -> Refusal:
    return Refusal(Outcome.FAILED, reason, cause=cause)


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


@dataclass(frozen=True, slots=True, eq=False)
class Decision:
    """All that holds for one action on one destination. Many clients and destinations share one."""

    action: Action
    policy: MessagingPolicy | None  # None for a denial, and for a temporary destination
    denial: Refusal | None = None
    steps: tuple[Step, ...] = ()
    entry: int | None = None  # the position of the destination's `topics` entry
    content_type: str = ""  # as that entry declares it
    meta: str = ""
    time_to_live: int = 0  # seconds; 0 for no cap
    rate_limit: RateLimit | None = None
    buffer: Buffer | None = None
    fast_path: bool = False  # granted, with nothing to do for each message: it may be forwarded unread
    hits: Hits = field(default_factory=Hits)
    coding: Coding | None = None  # as the entry or the policy states it
    states_encoding: bool = False  # so a message's own `content-encoding` does not count
    waits: bool = field(init=False)  # one of its filters may have to be waited for

    def __post_init__(self) -> None:
        object.__setattr__(self, "waits", any(step.wait for step in self.steps))

    @property
    def policy_name(self) -> str:
        return self.policy.name if self.policy else ""
