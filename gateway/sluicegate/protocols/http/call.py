"""What every route is given."""

from dataclasses import dataclass

from aiohttp import web

from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import Allowance, Listing
from sluicegate.protocols.http.logins import Logins, StompLogin
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.mqtt.broker_client import MqttClient
from sluicegate.protocols.stomp.flavors import StompFlavor, Unsupported, flavor_of
from sluicegate.resources.vocabulary import Space


@dataclass(frozen=True, slots=True)
class Call:
    request: web.BaseRequest
    connection: Connection
    caller: Caller  # whom the broker has yet to accept: a route logs in before it judges anything
    name: str  # the rest of the path, decoded
    mqtt: Logins[MqttClient]
    stomp: Logins[StompLogin]
    allowance: Allowance

    def listing(self, space: Space, most: int) -> Listing:
        return Listing(space, most, self.caller.host.gate.records.delivered, self.allowance)

    @property
    def broker_has_mqtt(self) -> bool:
        return self.caller.host.gate.revision.spec.broker.mqtt is not None

    def stomp_flavor(self, space: Space) -> StompFlavor:
        """The broker's flavor, if it has STOMP and would take the name for just what it seems to be."""
        try:
            flavor = flavor_of(self.caller.host.gate.revision)
        except Unsupported:
            raise Problem(501, "queues need a broker that speaks STOMP, and the endpoint has none") from None
        try:
            flavor.spell(space, self.name)
        except Unsupported as error:
            raise Problem(400, str(error)) from None
        return flavor

    async def log_in(self) -> None:
        """For a route that needs nothing else of the broker."""
        with await (self.mqtt if self.broker_has_mqtt else self.stomp).shared(self.caller):
            pass
