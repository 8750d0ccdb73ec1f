"""The most work that one subscriber's rule may cause for one message.

Each filter type estimates its worst case before it starts, from the rule and the content alone, so a verdict never
depends on how busy the machine is. One unit of work is about a nanosecond.
"""

from sluicegate.filters.errors import ContentError

RULE_BUDGET = 100_000_000


def over_budget() -> ContentError:
    return ContentError("the rule is too costly for content of this size")
