"""Ending a message that does not pass: at once, or when the broker has a copy at its dead-letter destination."""

from collections.abc import Callable
from dataclasses import replace

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Pending, Services
from sluicegate.engine.decisions import Cause, Outcome, Refusal
from sluicegate.engine.revision import stage_of
from sluicegate.resources.vocabulary import Action

_PREFIX = "sluicegate-"


def dispose(
    principal: Principal, action: Action, name: str, envelope: Envelope, refusal: Refusal
) -> Refusal | Pending[Refusal]:
    """The refusal, recorded. If it is pending, it is recorded when the letter has been sent."""
    target = refusal.dead_letter
    if target is None:
        return principal.refuse_message(action, name, refusal)
    facts = {
        "destination": name,
        "filter": refusal.filter,
        "stage": stage_of(action).value,
        "reason": refusal.reason,
        "client-id": principal.client.id,
    }
    properties = {_PREFIX + fact: text for fact, text in facts.items()}
    # A sender's own `sluicegate-` properties are left out, or it could forge the account of its message.
    properties |= {key: value for key, value in envelope.properties.items() if not key.startswith(_PREFIX)}
    letter = Envelope(envelope.content, envelope.label, properties, qos=1)

    def conclude(trouble: str) -> Refusal:
        if not trouble:
            principal.enforcer.records.dead_letters += 1
            return principal.refuse_message(action, name, refusal)
        # Without a copy at the broker, the message must not be acknowledged. Why is for the log alone.
        reason = f"{refusal.reason}, and its dead letter was not accepted"
        lost = replace(refusal, outcome=Outcome.FAILED, reason=reason, cause=Cause.UNAVAILABLE, disconnect=True)
        principal.refuse_message(action, name, replace(lost, reason=f"{reason}: {trouble}"))
        return lost

    def start(services: Services, done: Callable[[Refusal], None]) -> None:
        services.send_dead_letter(target, letter, lambda trouble: done(conclude(trouble)))

    return Pending(start, refusal)
