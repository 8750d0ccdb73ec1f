"""The quick path: small messages that pass cheap filters go on without becoming operations and verdicts.

It refuses nothing and records nothing but counts. What does not plainly pass takes the slow path, from its beginning.
"""

from time import perf_counter

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import message_of
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Decision, Hits
from sluicegate.filters.api import Verdict
from sluicegate.filters.chain import Step
from sluicegate.filters.message import Message, TypeSource
from sluicegate.identity import Client

LONGEST_QUICK = 1024  # bytes of content

# These may be run twice, and cost less to run for each subscriber than to share.
_CHEAP_TYPES = ("ContentLength", "Contains", "Selector", "JSONSchema", "Redact", "Mask")
_MOST_STEPS = 4
_PASS, _REJECT = Verdict.PASS, Verdict.REJECT
_NOTHING = Envelope(b"", None, {})


def has_quick_path(principal: Principal, decision: Decision) -> bool:
    steps = decision.steps
    if not 0 < len(steps) <= _MOST_STEPS or decision.rate_limit or decision.time_to_live or principal.revision.audit:
        return False
    return all(map(_is_cheap, steps))


def _is_cheap(step: Step) -> bool:
    return step.spec.type in _CHEAP_TYPES and not step.audit if step.spec else step.name == "contentTypes"


class QuickPath:
    """Of one route."""

    __slots__ = ("_client", "_decision", "_hits", "_like", "_name", "_reading", "_scopes")

    def __init__(self, client: Client, decision: Decision, name: str, hits: Hits) -> None:
        self._client, self._decision, self._name, self._hits = client, decision, name, hits
        self._like = _NOTHING

    def screen(self, content: bytes, qos: int, retain: bool, like: Envelope) -> bytes | None:
        """The content as it may go on, or None. `like` has the rest of the message, and is often the same object."""
        if like is not self._like:
            self._prepare(like)
        if self._reading is None:
            return None
        label, meta, source, coding = self._reading
        message = Message(
            self._name, content, label, qos, retain, like.properties, meta, like.correlation, source, coding
        )
        client, shown = self._client, content
        for step in self._decision.steps:
            if content is not shown:
                message, shown = message.with_content(content), content
            began = perf_counter()
            try:
                if self._scopes and step.scope and not step.scope.sees(message):
                    return None
                result = step.check(message, client)
            except Exception:
                return None
            step.stats.seconds += perf_counter() - began
            if type(result) is bytes:
                content = result
            elif result is not (_REJECT if step.negate else _PASS):
                return None
        return content

    def count(self) -> None:
        """The message that was screened last has gone on."""
        self._hits.count += 1
        for step in self._decision.steps:
            step.stats.passed += 1

    def _prepare(self, like: Envelope) -> None:
        """`like` has some content."""
        decision, self._like = self._decision, like
        sample = message_of(decision, self._name, like)
        label, coding = sample.content_type, sample.coding
        source = (
            TypeSource.TOPICS if sample.is_declared else TypeSource.LABEL if sample.is_labelled else TypeSource.NONE
        )
        # Compressed content may be of any size.
        self._reading = None if coding and coding.encoding else (label, decision.meta, source, coding)
        self._scopes = any(step.scope and label not in step.scope.types for step in decision.steps)
