"""What each flavor of broker makes of the characters in a name, so that policies judge what the broker will do."""

from dataclasses import dataclass

from sluicegate.resources.vocabulary import Flavor


@dataclass(frozen=True, slots=True)
class Spelling:
    reserved: str  # separators and wildcards, which no identity may bring into a destination
    separator_alias: str = ""  # in a topic, the same as `/`
    refused: str = ""  # in an MQTT topic, would reach destinations other than the one that it seems to name
    trims: bool = False  # it takes white space and control characters off both ends of a topic

    def topic(self, name: str) -> str:
        """The one spelling of a topic, or topic filter, that policies see."""
        return name.replace(self.separator_alias, "/") if self.separator_alias else name

    def objection(self, topic: str) -> str:
        for character in self.refused:
            if character in topic:
                return f"{character!r} has a meaning of its own on this broker"
        if self.trims and topic and min(topic[0], topic[-1]) <= " ":
            return "this broker takes the white space off the ends of a topic"
        return ""


SPELLINGS = {
    Flavor.GENERIC: Spelling("/+#*"),
    Flavor.RABBITMQ: Spelling("/+#*.", separator_alias=".", refused="*"),
    Flavor.ACTIVEMQ: Spelling("/+#*.>,", refused=",?", trims=True),
}
