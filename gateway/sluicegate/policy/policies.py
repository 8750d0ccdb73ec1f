"""Compiled policies, and what one of them says of one client and one destination."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from sluicegate.dialects.base import Dialect
from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.exchanges import DEFAULT_EXCHANGES, Exchanges
from sluicegate.policy.matching import Matcher
from sluicegate.policy.overlap import filter_tokens, overlap
from sluicegate.policy.parts import Part
from sluicegate.policy.patterns import Pattern, Syntax, Unbound, Variable
from sluicegate.resources.faults import FieldPath
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space

OTHER_DESTINATION: Final = "its pattern does not match"


def destination_syntax(space: Space) -> Syntax:
    return Syntax.TOPIC if space is Space.TOPIC else Syntax.NAME


class ConnectionPolicy:
    __slots__ = ("clients", "name", "spec")

    def __init__(self, name: str, spec: ConnectionPolicySpec) -> None:
        self.name, self.spec, self.clients = name, spec, Criteria(spec.clients)


@dataclass(frozen=True, slots=True)
class Miss:
    """Why a policy does not apply to a client at all."""

    reason: str
    surprising: bool = False  # the client is one of those meant, but a value of its identity is unusable


class MessagingPolicy:
    """A policy with one pattern. A list of patterns becomes as many of these, in a row and under one name."""

    __slots__ = (
        "_reserved",
        "clients",
        "destination",
        "excepted",
        "exchanges",
        "field",
        "name",
        "part",
        "space",
        "spec",
        "unreached",
    )

    def __init__(
        self,
        name: str,
        spec: MessagingPolicySpec,
        dialect: Dialect,
        outer: Criteria | None = None,
        part: Part | None = None,
    ) -> None:
        """`outer` are its delegation's clients. `part` bounds a team's policy that is not proved to be inside it."""
        self.name, self.spec, self.space, self.part = name, spec, spec.space, part
        self.clients = Criteria(spec.clients, outer)
        self.excepted = tuple(self._pattern(text, dialect) for text in spec.excepted)
        self.exchanges = Exchanges(spec.exchange, spec.except_exchanges) if spec.exchange else DEFAULT_EXCHANGES
        self._reserved = dialect.reserved
        self._place(*next(iter(spec.destinations.items())), dialect)

    def for_each_pattern(self, dialect: Dialect) -> Iterator["MessagingPolicy"]:
        """This one, which has the first pattern, and one for each of the others."""
        yield self
        for field, text in list(self.spec.destinations.items())[1:]:
            further = copy.copy(self)  # they share the criteria and exceptions, which may be long
            further._place(field, text, dialect)
            yield further

    def _pattern(self, text: str, dialect: Dialect) -> Pattern:
        return Pattern(
            text, destination_syntax(self.space), dialect.separator_alias if self.space is Space.TOPIC else ""
        )

    def _place(self, field: FieldPath, text: str, dialect: Dialect) -> None:
        self.field, self.destination = field, self._pattern(text, dialect)
        self.unreached = tuple(
            own
            for own in dialect.own_destinations
            if own.space is self.space and not self.destination.prefix.startswith(own.opening)
        )

    @property
    def reaches_own_destinations(self) -> bool:
        """Only a pattern without wildcards does. A client picks its own ID, so that variable counts as one."""
        return not self.destination.has_wildcards and Variable("ClientID") not in self.destination.variables

    @property
    def scope(self) -> str:
        """Where it holds, in words."""
        return f"{self.space} {self.destination.text}" + (
            f" of exchange {text}" if (text := self.spec.exchange) else ""
        )

    def exception_within(self, routed: str | None, client: Client) -> str:
        """Why it does not let the client route a whole topic filter that it matches, or ""."""
        if routed is None:
            return ""
        tokens = filter_tokens(routed)
        found = next((each for each in self.excepted if overlap(each.tokens, tokens, client)), None)
        return f"its exception {found.text} would be routed too" if found else ""

    def bind(self, client: Client) -> "Binding | Miss":
        """Settle all that depends on the client alone."""
        if not self.clients.is_everyone and (criterion := self.clients.unmet(client)):
            whose = "its delegation's" if self.clients.outer and self.clients.outer.unmet(client) else "its"
            return Miss(f"the client does not match {whose} {criterion}")
        try:
            destination = self.destination.bind(client, self._reserved)
            exchange = self.exchanges.bind(client, self._reserved)
            # Passing over an unusable group would shrink an exception, unless the grant passes over it too.
            excepted = tuple(
                pattern.bind(client, self._reserved, _without(pattern.variables, self.destination.variables))
                for pattern in self.excepted
            )
        except Unbound as unbound:
            return Miss(str(unbound), surprising=True)
        return Binding(self, destination, excepted, exchange)


def _without(variables: tuple[Variable, ...], others: tuple[Variable, ...]) -> tuple[Variable, ...]:
    return tuple(variable for variable in variables if variable not in others)


@dataclass(frozen=True, slots=True)
class Binding:
    """A policy with one client's values filled in."""

    policy: MessagingPolicy
    destination: Matcher
    excepted: tuple[Matcher, ...]
    exchange: Matcher

    def miss(self, name: str, protected: bool = False, exchange: str = TOPIC_EXCHANGE) -> str:
        """Why the policy does not match a name or topic filter, or "". `protected` marks the gateway's own."""
        pattern = self.policy.destination
        if not self.destination(name):
            return OTHER_DESTINATION
        if not self.exchange(exchange):
            return f"it is not for the exchange {exchange}"
        if (part := self.policy.part) and not part.holds(self.policy.space, name, exchange):
            return OTHER_DESTINATION
        if name.startswith("$") and not pattern.prefix.startswith("$"):
            return "a name that begins with $ needs a pattern that begins with $"
        if protected and not self.policy.reaches_own_destinations:
            return "the gateway's own destinations need a pattern without wildcards"
        for own in self.policy.unreached:
            if own.holds(name):
                return f"it is the broker's own, and needs a pattern that begins with {own.opening}"
        for position, excepted in enumerate(self.excepted):
            if excepted(name):
                return f"its exception {self.policy.excepted[position].text} matches"
        return ""
