"""What each broker makes of destinations and headers. One module for each, behind the interface in `base`."""

from sluicegate.guard.revision import Revision
from sluicegate.protocols.stomp.flavors.activemq import ActiveMQ
from sluicegate.protocols.stomp.flavors.base import StompFlavor, Unsupported
from sluicegate.protocols.stomp.flavors.rabbitmq import RabbitMQ
from sluicegate.resources.vocabulary import Flavor

__all__ = ["FLAVORS", "StompFlavor", "Unsupported", "flavor_of"]

FLAVORS: dict[Flavor, StompFlavor] = {Flavor.ACTIVEMQ: ActiveMQ(), Flavor.RABBITMQ: RabbitMQ()}


def flavor_of(revision: Revision) -> StompFlavor:
    """Raises Unsupported."""
    if revision.spec.broker.stomp is None:
        raise Unsupported("the endpoint has no STOMP broker")
    return FLAVORS[revision.spec.broker.flavor]
