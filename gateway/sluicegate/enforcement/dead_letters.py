"""The copy of a filtered message that goes to a dead-letter destination."""

from dataclasses import dataclass, replace

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.filters.message import Message
from sluicegate.identity import Client
from sluicegate.resources.access_filter import DeadLetter
from sluicegate.resources.vocabulary import Stage

_PREFIX = "sluicegate-"


@dataclass(frozen=True, slots=True)
class Letter:
    target: DeadLetter
    content: bytes
    content_type: str | None
    properties: tuple[tuple[str, str], ...]


def letter(
    target: DeadLetter, message: Message, label: str | None, refusal: Refusal, stage: Stage, client: Client
) -> Letter:
    """`message` is as it arrived, and `label` the content type that it carried."""
    facts = {
        "destination": message.destination,
        "filter": refusal.filter,
        "stage": stage.value,
        "reason": refusal.reason,
        "client-id": client.id,
    }
    # A sender's own `sluicegate-` properties are left out, or it could forge the account of its message.
    carried = [(name, value) for name, value in message.properties.items() if not name.startswith(_PREFIX)]
    return Letter(target, message.content, label, (*((_PREFIX + name, text) for name, text in facts.items()), *carried))


def outcome(refusal: Refusal, trouble: str) -> Refusal:
    """The refusal once its letter has been sent. Without a copy at the broker, the message must not be acknowledged."""
    if not trouble:
        return refusal
    reason = f"{refusal.reason}, and its dead letter was not accepted: {trouble}"
    return replace(refusal, outcome=Outcome.FAILED, reason=reason, disconnect=True, routine=False)
