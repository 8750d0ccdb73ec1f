"""`DELETE /subscriptions/NAME`."""

from aiohttp import web

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.net.dialer import BrokerError
from sluicegate.offline.sharing import end_shared_subscription
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import Action, Space


async def end_subscription(call: Call) -> web.StreamResponse:
    caller, name = call.caller, call.name
    reading.Query(call.request, ())
    await call.log_in()
    caller.permit(Action.CONTROL, Space.SUBSCRIPTION, name)
    try:
        await end_shared_subscription(caller.host, name)
    except BrokerError as error:
        caller.report(Action.CONTROL, name, Refusal(Outcome.FAILED, str(error)))
        raise Problem(502, "it could not be ended for all its members; the gateway's log says why") from None
    return web.Response(status=204)
