"""How a subscriber narrows what it gets: its own rules, and topic queries."""

from dataclasses import dataclass

from sluicegate.enforcement.principal import Guard
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.revision import Revision
from sluicegate.filters.api import QueryError
from sluicegate.filters.chain import Stop, run_chain
from sluicegate.filters.message import Message
from sluicegate.filters.rules import LONGEST_RULE, Rules

UNWANTED = Refusal(Outcome.FILTERED, "the subscriber did not ask for it", routine=True)


@dataclass(frozen=True, slots=True)
class Selection:
    """What a topic query selects under one revision."""

    entries: frozenset[int] = frozenset()  # a message belongs if its route's `entry` is among them
    filters: tuple[str, ...] = ()  # MQTT topic filters that take in those messages, and maybe more


def select_topics(revision: Revision, query: str) -> Selection:
    """Raises QueryError."""
    if len(query.encode(errors="replace")) > LONGEST_RULE:
        raise QueryError("the topic query is too long", f"the most is {LONGEST_RULE} bytes")
    entries = revision.topic_document.select(query)
    filters = dict.fromkeys(revision.topic_patterns[entry].topic_filter() for entry in entries)
    return Selection(frozenset(entries), tuple(filters))


def apply_rules(guard: Guard, rules: Rules, message: Message) -> Message | Refusal:
    """Run a subscriber's rules on a message that the guard has passed. They hold in Audit mode too."""
    if not rules.types <= guard.revision.rule_types:
        withdrawn = ", ".join(sorted(rules.types - guard.revision.rule_types))
        return Refusal(Outcome.DENIED, f"the subscription has a rule of a type that is no longer allowed: {withdrawn}")
    result = run_chain(rules.steps, message, guard.client)
    if isinstance(result, Stop):
        return Refusal(Outcome.FAILED, result.reason, filter=result.step.name) if result.failed else UNWANTED
    return result
