"""What every route is given."""

from dataclasses import dataclass

from aiohttp import web

from sluicegate.enforcement import subscribing
from sluicegate.enforcement.operations import Subscribe
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Refusal
from sluicegate.protocols.driver import BrokerDriver
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import Allowance, Listing
from sluicegate.protocols.http.operations import carrier_for
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import Action, Space


@dataclass(frozen=True, slots=True)
class Call:
    request: web.BaseRequest
    connection: Connection
    caller: Caller  # whom the broker has yet to accept: a route logs in before it judges anything
    name: str  # the rest of the path, decoded
    allowance: Allowance

    def listing(self, space: Space, most: int) -> Listing:
        return Listing(space, most, self.caller.principal, self.allowance)

    def carrier(self, action: Action, space: Space) -> BrokerDriver:
        driver = carrier_for(self.caller.host.enforcer.revision, action, space)
        if isinstance(driver, Refusal):
            raise Problem.of(driver)
        return driver

    def subscribe(self, action: Action, written: str, request: Subscribe | Refusal) -> Subscription:
        principal = self.caller.follow()
        if isinstance(request, Refusal):
            raise Problem.of(principal.refuse(action, written, request))
        judged = subscribing.subscribe(principal, request, written)
        if isinstance(judged, Refusal):
            raise Problem.of(judged)
        return judged
