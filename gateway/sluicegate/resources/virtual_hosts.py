"""How RabbitMQ reads a virtual host out of a login."""

from sluicegate.resources.broker import Broker
from sluicegate.resources.vocabulary import Flavor, Protocol


def has_virtual_hosts(broker: Broker) -> bool:
    return broker.flavor is Flavor.RABBITMQ


def qualifies_users(broker: Broker) -> bool:
    """Whether `VHOST:USER` names a user in a virtual host."""
    return has_virtual_hosts(broker) and not broker.ignore_colons_in_user_names


def read_user_name(broker: Broker, name: str, protocol: str) -> tuple[str, str]:
    """The virtual host that a user name holds, if any, and the user."""
    host, _, user = name.rpartition(":") if protocol == Protocol.MQTT and qualifies_users(broker) else ("", "", name)
    return host, user
