"""`DELETE /subscriptions/NAME`."""

from aiohttp import web

from sluicegate.guard.routes import Outcome, Refusal
from sluicegate.resources.vocabulary import Action, Space
from sluicegate.server.brokers import BrokerError
from sluicegate.server.http import reading
from sluicegate.server.http.exchange import Exchange
from sluicegate.server.http.problems import Problem
from sluicegate.server.sharing import end_shared_subscription


async def end_subscription(exchange: Exchange) -> web.StreamResponse:
    caller, name = exchange.caller, exchange.name
    reading.Query(exchange.request, ())
    await exchange.log_in()
    caller.permit(Action.CONTROL, Space.SUBSCRIPTION, name)
    try:
        await end_shared_subscription(caller.host, name)
    except BrokerError as error:
        caller.report(Action.CONTROL, name, Refusal(Outcome.FAILED, str(error)))
        raise Problem(502, "it could not be ended for all its members; the gateway's log says why") from None
    return web.Response(status=204)
