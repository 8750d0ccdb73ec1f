"""RabbitMQ's exchanges, routing keys and queue names, as policies see them on any protocol."""

import re

from sluicegate.dialects.base import Destination, Unsupported
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space

KEYED_EXCHANGES = (TOPIC_EXCHANGE, "amq.direct")  # every virtual host has them, and they route by key
DIRECT_REPLY_TO = "amq.rabbitmq.reply-to"
REPLY_QUEUES = ("amq.gen-", f"{DIRECT_REPLY_TO}.")
SUBSCRIPTION_QUEUE = "stomp-subscription-"
# These hold replies, or the messages of topics, so queue policies must not reach them.
_BROKERS_QUEUES = ("amq.", SUBSCRIPTION_QUEUE, "mqtt-subscription-", "mqtt-will-")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def checked_name(name: str) -> str:
    if _CONTROL_CHARACTER.search(name):
        raise Unsupported("a name holds a control character, which the broker may take out")
    return name


def shared_queue(name: str) -> str:
    if name.startswith(_BROKERS_QUEUES):
        raise Unsupported("the broker keeps queues so named for its subscriptions and replies")
    return name


def topic_of_key(key: str) -> str:
    if "/" in key:
        raise Unsupported("the levels of a routing key are parted by '.', and hold no '/'")
    return key.replace(".", "/")


def binding_filter(key: str) -> str:
    """A topic filter that takes in all that a binding key does. Unlike a filter, a key may go on after a `#`."""
    levels = ["+" if level == "*" else level for level in topic_of_key(key).split("/")]
    return "/".join(levels[: levels.index("#") + 1] if "#" in levels else levels)


def published(exchange: str, key: str) -> Destination:
    """Where a message for an exchange other than the default one goes."""
    if exchange == TOPIC_EXCHANGE and (not key or set(key) & set("*#+")):
        raise Unsupported(f"MQTT subscribers read {TOPIC_EXCHANGE}, so a key there is not empty and has no *, # or +")
    return Destination(Space.TOPIC, topic_of_key(key), exchange=exchange)
