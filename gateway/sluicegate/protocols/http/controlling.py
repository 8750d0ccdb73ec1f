"""`DELETE /subscriptions/NAME`."""

from aiohttp import web

from sluicegate.engine.decisions import failed
from sluicegate.net.broker_errors import BrokerError
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import Action, Space


async def end_subscription(call: Call) -> web.StreamResponse:
    caller, name = call.caller, call.name
    reading.Query(call.request, ())
    async with caller.shared(call.carrier(Action.CONTROL, Space.TOPIC)):
        pass  # all that it needs of this connection is the login
    if refusal := caller.follow().permit(Action.CONTROL, Space.SUBSCRIPTION, name):
        raise Problem.of(refusal)
    try:
        await caller.host.end_shared_subscription(name)
    except BrokerError as error:
        caller.principal.refuse(Action.CONTROL, name, failed(str(error)))
        raise Problem(502, "it could not be ended for all its members; the gateway's log says why") from None
    return web.Response(status=204)
