"""Ending a message that does not pass: at once, or when the broker has a copy at its dead-letter destination."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from sluicegate.dialects.base import Reach
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Envelope, Target
from sluicegate.enforcement.pending import Dispatch, Pending, Services
from sluicegate.engine.decisions import Cause, Outcome, Refusal
from sluicegate.engine.revision import stage_of
from sluicegate.resources.vocabulary import WRITING, Action, Stage
from sluicegate.state.letter_format import Letter, Original, Summary, timestamp

_SPACES = {action: space for space, action in WRITING.items()}
_PREFIX = "sluicegate-"
_OMITTED = f"{_PREFIX}omitted"
_MOST_PROPERTIES = 4000  # of the message's own, so that the letter stays within what the gateway can deliver
_LONGEST_FACT = 1024
# A broker may end the connection that sends one of these (MQTT 5, 1.5.4): controls, surrogates and non-characters.
UNFIT_CHARACTER = re.compile(
    "[\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | 0xFFFE) + chr(plane << 16 | 0xFFFF) for plane in range(17))
    + "]"
)


def dispose(principal: Principal, about: Target, envelope: Envelope, refusal: Refusal) -> Refusal | Pending[Refusal]:
    """The refusal, recorded. If it is pending, it is recorded when the letter has been sent."""
    action, name, target = Action(about.action), about.name, refusal.dead_letter
    if target is None:
        return principal.refuse_message(action, name, refusal, about)
    if principal.access:  # its span ends now, as other messages are judged while the letter is on its way
        principal.access.stopped(about, refusal)
    letter = _letter(principal, about, envelope, refusal)
    forms = _forms(letter.summary, envelope)

    def conclude(trouble: str) -> Refusal:
        if not trouble:
            return principal.refuse_message(action, name, refusal, about)
        # Without a copy at the broker, the message must not be acknowledged. Why is for the log alone.
        reason = f"{refusal.reason}, and its dead letter was not accepted"
        lost = replace(refusal, outcome=Outcome.FAILED, reason=reason, cause=Cause.UNAVAILABLE, disconnect=True)
        principal.refuse_message(action, name, replace(lost, reason=f"{reason}: {trouble}"), about)
        return lost

    def start(services: Services, done: Callable[[Refusal], None]) -> None:
        services.send_dead_letter(Dispatch(letter, target), forms, lambda trouble: done(conclude(trouble)))

    return Pending(start, refusal)


def _letter(principal: Principal, about: Target, envelope: Envelope, refusal: Refusal) -> Letter:
    action, client, resolve = Action(about.action), principal.client, principal.revision.dialect.resolve
    stage = stage_of(action)
    replies = [
        each for each in envelope.reply_to if (resolve(each) if isinstance(each, str) else each).reach is Reach.NAMED
    ]
    summary = Summary.model_construct(
        time=time.time(),
        stage=stage,
        destination=about.name,
        filter=refusal.filter,
        reason=refusal.reason[:_LONGEST_FACT],
        client=client.id,
        user=client.user,
        revision=principal.revision.id,
        retain=bool(envelope.retain),
    )
    original = Original.model_construct(
        space=None if about.mark else _SPACES.get(action),
        login=principal.login if stage is Stage.PUBLISH else None,
        content_type=envelope.label,
        properties=list(envelope.pairs or envelope.properties.items()),
        qos=envelope.qos,
        correlation=envelope.correlation,
        exchange=about.exchange,
        reply_to=[each for each in replies if isinstance(each, str)],
        reply_queue=next((each.name for each in replies if not isinstance(each, str)), ""),
        expiry=envelope.expiry,
        encoded=envelope.encoded,
        content=envelope.content,
    )
    return Letter(summary, original)


def _forms(summary: Summary, envelope: Envelope) -> list[Envelope]:
    """The letter, and ever smaller forms of it for a broker that finds it too large."""
    facts = {
        "destination": summary.destination,
        "filter": summary.filter,
        "stage": summary.stage.value,
        "reason": summary.reason,
        "client-id": summary.client,
        "time": timestamp(summary.time),
        "user": summary.user,
        "revision": summary.revision,
        "retain": str(summary.retain).lower(),
    }
    account = {_PREFIX + fact: _escaped(text[:_LONGEST_FACT]) for fact, text in facts.items()}
    # A sender's own `sluicegate-` properties are left out, or it could forge the account of its message.
    own = ((name, value) for name, value in envelope.properties.items() if not name.startswith(_PREFIX))
    properties = {_escaped(name): _escaped(value) for name, value in islice(own, _MOST_PROPERTIES)}
    label = envelope.label and _escaped(envelope.label)
    forms = [Envelope(envelope.content, label, account | properties, qos=1)]
    if properties:
        forms.append(Envelope(envelope.content, label, account | {_OMITTED: "properties"}, qos=1))
    # A publisher can be told that its letter failed. A subscriber would lose its connection to the message for ever.
    if summary.stage is Stage.DELIVER:
        forms.append(Envelope(b"", None, account | {_OMITTED: "content"}, qos=1))
    return forms


def _escaped(text: str) -> str:
    return UNFIT_CHARACTER.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
