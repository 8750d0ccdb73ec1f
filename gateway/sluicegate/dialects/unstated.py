"""A broker whose flavor is not stated, and whose answer to a login is like RabbitMQ's."""

from sluicegate.dialects.base import Dialect


class MaybeRabbitMQ(Dialect):
    """To RabbitMQ `.` is a separator and `*` a wildcard, so a topic with either could get round an exception."""

    def objection(self, topic: str) -> str:
        if "." in topic or "*" in topic:
            return "the broker seems to be RabbitMQ, where '.' and '*' have a meaning; state broker.flavor"
        return ""
