"""The exchanges on which a topic policy holds."""

from sluicegate.identity import Client
from sluicegate.policy.matching import Matcher
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE

BROKERS_EXCHANGES = "amq.rabbitmq."  # they carry its log, events and traces of all messages


class Exchanges:
    __slots__ = ("excepted", "pattern")

    def __init__(self, text: str = TOPIC_EXCHANGE, excepted: tuple[str, ...] = ()) -> None:
        self.pattern = Pattern(text, Syntax.NAME)
        self.excepted = tuple(Pattern(each, Syntax.FIXED_NAME) for each in excepted)

    @property
    def may_be_default(self) -> bool:
        """Whether, for some client, they may take in the exchange of MQTT's and STOMP's topics."""
        return bool(self.pattern.variables) or self.bind(Client(), "")(TOPIC_EXCHANGE)

    def bind(self, client: Client, reserved: str) -> Matcher:
        """Raises Unbound."""
        matches = self.pattern.bind(client, reserved)
        if not (self.excepted or self.pattern.has_wildcards):
            return matches
        return lambda name: matches(name) and self.spares(name)

    def spares(self, name: str) -> bool:
        """Whether nothing stands against an exchange that the pattern matches."""
        if self.pattern.has_wildcards and name.startswith(BROKERS_EXCHANGES):
            return False
        return not any(each.matches(name) for each in self.excepted)


DEFAULT_EXCHANGES = Exchanges()
