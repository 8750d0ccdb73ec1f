"""What each broker makes of destinations and headers. One module for each, behind the interface in `base`."""

from sluicegate.dialects.activemq import ActiveMQ
from sluicegate.dialects.rabbitmq import RabbitMQ
from sluicegate.dialects.stomp import StompFlavor, Unsupported
from sluicegate.engine.revision import Revision
from sluicegate.resources.vocabulary import Flavor

__all__ = ["FLAVORS", "StompFlavor", "Unsupported", "flavor_of"]

FLAVORS: dict[Flavor, StompFlavor] = {Flavor.ACTIVEMQ: ActiveMQ(), Flavor.RABBITMQ: RabbitMQ()}


def flavor_of(revision: Revision) -> StompFlavor:
    """Raises Unsupported."""
    if revision.spec.broker.stomp is None:
        raise Unsupported("the endpoint has no STOMP broker")
    return FLAVORS[revision.spec.broker.flavor]
