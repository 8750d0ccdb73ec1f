"""The part of the name space that one delegation gives to one namespace."""

from collections.abc import Iterable
from functools import lru_cache

from sluicegate.dialects.base import Dialect
from sluicegate.policy.confinement import Effort, TooIntricate, name_outside
from sluicegate.policy.exchanges import BROKERS_EXCHANGES
from sluicegate.policy.overlap import overlap
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.resources.delegations import PATTERN_FIELDS, Delegation, PatternField
from sluicegate.resources.vocabulary import Space


def part_syntax(field: PatternField) -> Syntax:
    return Syntax.FIXED_TOPIC if field is Space.TOPIC else Syntax.FIXED_NAME


def takes(delegation: Delegation, namespace: str, labels: dict[str, str] | None) -> bool:
    """No selector takes a namespace whose labels are unknown."""
    selector, texts = delegation.namespace_selector, delegation.namespaces
    if selector and (labels is None or not selector.selects(labels)):
        return False
    return not texts or any(_pattern(text, Syntax.FIXED_NAME, "").matches(namespace) for text in texts)


class Part:
    def __init__(self, delegation: Delegation, namespace: str, dialect: Dialect, effort: Effort | None = None) -> None:
        self.delegation, self.namespace, self.dialect = delegation, namespace, dialect
        self._effort = effort or Effort()
        self.patterns = {
            field: [
                _pattern(text, part_syntax(field), dialect.separator_alias if field is Space.TOPIC else "")
                for text in delegation.patterns(field, namespace)
            ]
            for field in PATTERN_FIELDS
        }

    def holds(self, space: Space, name: str, exchange: str) -> bool:
        is_on_exchange = space is not Space.TOPIC or any(each.matches(exchange) for each in self.patterns["exchange"])
        return is_on_exchange and any(each.matches(name) for each in self.patterns[space])

    def excess(self, space: Space, pattern: Pattern, protected: Iterable[tuple[Space, str]] = ()) -> str:
        """How a pattern reaches past the part, or "". `protected` are the gateway's own destinations.

        What the wildcards of a policy would not match, those of a delegation do not hand out.
        """
        outers = self.patterns[space]
        for own_space, name in () if pattern.has_wildcards else sorted(protected):
            is_named = any(each.is_literal and each.prefix == name for each in outers)
            if own_space is space and not is_named and _may_be(pattern, name):
                return f"reaches {name!r}, which is the gateway's own and"
        for opening in ("$", *(own.opening for own in self.dialect.own_destinations if own.space is space)):
            if pattern.prefix.startswith(opening):
                outers = [each for each in outers if each.prefix.startswith(opening)]
        return self._excess(pattern, outers)

    def exchange_excess(self, text: str) -> str:
        """Likewise for a policy's `exchange`."""
        pattern, outers = _pattern(text, Syntax.NAME, ""), self.patterns["exchange"]
        if not pattern.has_wildcards:
            alias = "." if "." in self.dialect.reserved else ""  # so that no variable is taken to hold a dot
            own, brokers = (_pattern(each, Syntax.NAME, alias).tokens for each in (text, f"{BROKERS_EXCHANGES}*"))
            if (pattern.variables or pattern.prefix.startswith(BROKERS_EXCHANGES)) and overlap(own, brokers):
                outers = [each for each in outers if each.is_literal]
        return self._excess(pattern, outers)

    def _excess(self, pattern: Pattern, outers: Iterable[Pattern]) -> str:
        try:
            name = name_outside(pattern.tokens, (each.tokens for each in outers), self.dialect.reserved, self._effort)
        except TooIntricate:
            return "is too intricate for a proof, so it counts as"
        return "" if name is None else f"reaches {name[:200]!r},"


def _may_be(pattern: Pattern, name: str) -> bool:
    return name.startswith(pattern.prefix) and overlap(pattern.tokens, [name])


@lru_cache(maxsize=4096)
def _pattern(text: str, syntax: Syntax, alias: str) -> Pattern:
    return Pattern(text, syntax, alias)
