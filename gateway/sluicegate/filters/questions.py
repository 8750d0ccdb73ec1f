"""Chains with a filter that has to wait.

Such a chain is first walked without being counted, up to each filter whose outcome is not known yet. The outcomes stay
with the message, so once all are known, the chain runs as any other does, and calls no filter twice.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from sluicegate.filters.api import FilterType
from sluicegate.filters.chain import Step, Stop, Wait, run_step
from sluicegate.filters.message import Message
from sluicegate.identity import Client


@dataclass(frozen=True, slots=True)
class Question:
    """What one filter makes of one message."""

    step: Step
    wait: Wait
    message: Message
    client: Client

    def answer(self, outcome: Any) -> None:
        assert self.message.answers is not None
        self.message.answers[self.step.key, self.message.content] = outcome

    def shared_as(self) -> Hashable:
        """Equal for all questions that one call can answer."""
        if self.step.reads_client:
            return object()
        sent = self.message
        content = sent.content, sent.content_type, sent.coding
        envelope = sent.destination, sent.meta, sent.qos, sent.retain, sent.correlation, *sent.properties.items()
        return self.step.key, content, envelope


def walk(
    steps: Sequence[Step], message: Message, client: Client, started: Collection[FilterType]
) -> Message | Stop | Question:
    """Where the chain ends, or the question on which that depends. The message has `answers`."""
    answers = message.answers
    assert answers is not None
    for step in steps:
        if step.scope is not None and not step.scope.sees(message):
            continue
        if (outcome := answers.get((step.key, message.content))) is None:
            if step.wait and (step.wait.is_async or step.wait.kind not in started):
                return Question(step, step.wait, message, client)
            began = perf_counter()
            outcome = answers[step.key, message.content] = run_step(step, message, client)
            step.stats.seconds += perf_counter() - began
        if type(outcome) is bytes:
            message = message.with_content(outcome)
        elif type(outcome) is Stop and not step.audit:
            return outcome
    return message
