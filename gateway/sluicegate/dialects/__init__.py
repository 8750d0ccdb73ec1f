"""How each broker spells and routes destinations, and the grammar of subscriptions."""

from sluicegate.dialects.activemq import ActiveMQ
from sluicegate.dialects.artemis import Artemis
from sluicegate.dialects.base import Dialect
from sluicegate.dialects.rabbitmq import RabbitMQ
from sluicegate.resources.vocabulary import Flavor

DIALECTS: dict[Flavor | None, Dialect] = {
    None: Dialect(),
    Flavor.GENERIC: Dialect(),
    Flavor.RABBITMQ: RabbitMQ(),
    Flavor.ACTIVEMQ: ActiveMQ(),
    Flavor.ARTEMIS: Artemis(),
}
