"""The protocols that there are. Each is loaded when it is first needed."""

from functools import cache
from importlib import import_module

from sluicegate.engine.revision import Revision
from sluicegate.protocols.driver import BrokerDriver, Driver
from sluicegate.resources.vocabulary import WRITING, Protocol, Space

_PACKAGES: dict[str, str] = {
    Protocol.MQTT: "mqtt",
    Protocol.STOMP: "stomp",
    Protocol.HTTP: "http",
    Protocol.AMQP: "amqp",
}


@cache
def driver(protocol: str) -> Driver:
    found: Driver = import_module(f"sluicegate.protocols.{_PACKAGES[protocol]}.driver").DRIVER
    return found


def carrier(revision: Revision, space: Space) -> BrokerDriver | None:
    """The first of the broker's protocols that has such destinations. The gateway's own traffic goes by it."""
    drivers = map(driver, revision.spec.broker.links)
    return next((each for each in drivers if isinstance(each, BrokerDriver) and WRITING[space] in each.actions), None)
