"""The most work that one subscriber's rule may cause for one message.

Each filter type estimates its worst case before it starts, from the rule and the content alone, so a verdict never
depends on how busy the machine is. One unit of work is about a nanosecond.
"""

from sluicegate.filters.api import Check, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.identity import Client

RULE_BUDGET = 100_000_000


def over_budget() -> ContentError:
    return ContentError("the rule is too costly for content of this size")


def limited_to(longest: int, check: Check) -> Check:
    """The check, for content of at most `longest` bytes."""

    def limited(message: Message, client: Client) -> Verdict | bytes:
        if len(message.content) > longest:
            raise over_budget()
        return check(message, client)

    return limited
