"""A verdict that waits for an async filter. The protocol then offers the message again, with what has been answered.

So the verdict is always that of the revision in force, and a reload repeats only the questions that it has changed.
"""

from collections.abc import Callable
from functools import partial

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import message_of, steps_for
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Pending, Services
from sluicegate.engine.decisions import Decision
from sluicegate.engine.revision import stage_of
from sluicegate.filters.message import Message
from sluicegate.filters.questions import Question
from sluicegate.filters.rules import NO_RULES, Rules
from sluicegate.resources.vocabulary import Stage


class Asking:
    """One message, and what its filters have said so far. Nothing has been recorded of it."""

    def __init__(self, message: Message, facts: object) -> None:
        self.message, self._facts = message, facts
        self.question: Question | None = None  # until it is answered
        self.in_hand: object = None  # what the access log had noted of the message
        message.answers = {}

    @classmethod
    def about(
        cls, principal: Principal, decision: Decision, name: str, envelope: Envelope, earlier: "Asking | None"
    ) -> "Asking":
        """`earlier` was about the same envelope, and stands unless a reload has changed what filters are shown."""
        facts = principal.client, name, decision.content_type, decision.meta, decision.coding, decision.states_encoding
        return earlier if earlier and earlier._facts == facts else cls(message_of(decision, name, envelope), facts)

    def must_wait(self, principal: Principal, decision: Decision, rules: Rules = NO_RULES) -> bool:
        """Whether `screen`, or `apply_rules` after it, would meet a filter that has not answered."""
        enforcer, revision, message = principal.enforcer, principal.revision, self.message
        if decision.denial and not revision.audit:
            return False
        walk = partial(enforcer.walk, client=principal.client, started=enforcer.started_types)
        reached = walk(steps_for(decision.steps, stage_of(decision.action), message), message)
        if rules.waits and rules.types <= revision.rule_types and not isinstance(reached, Question):
            screened = message if revision.audit else reached
            if isinstance(screened, Message):
                reached = walk(steps_for(rules.steps, Stage.DELIVER, screened), screened)
        self.question = reached if isinstance(reached, Question) else None
        if self.question and principal.access:
            self.in_hand = principal.access.in_hand
        return self.question is not None

    def resume_log(self, principal: Principal) -> None:
        """Other messages may have been judged meanwhile."""
        if principal.access and self.in_hand:
            principal.access.in_hand = self.in_hand

    @property
    def pending(self) -> "Pending[Asking]":
        return Pending(self._start, self)

    def _start(self, services: Services, done: Callable[["Asking"], None]) -> None:
        def answered() -> None:
            self.question = None
            done(self)

        assert self.question
        services.ask(self.question, answered)
