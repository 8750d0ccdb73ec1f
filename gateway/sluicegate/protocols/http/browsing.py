"""`GET /queues/NAME`."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from aiohttp import web

from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.delivery import Deliver, Deliveries
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Cause, Refusal
from sluicegate.net.broker_errors import BrokerError, in_time
from sluicegate.protocols.broker_client import QueueClient, Received
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.caller import resolve
from sluicegate.protocols.http.jobs import ruled, split_rules
from sluicegate.protocols.http.listing import GATHERING_SECONDS, MOST_BYTES, MOST_MESSAGES, Listing
from sluicegate.protocols.http.operations import browse_of
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import Action, Space

_Verdict = Deliver | Refusal | Asking | Pending[Refusal]


async def browse(call: Call) -> web.StreamResponse:
    caller, name = call.caller, call.name
    query = reading.Query(call.request, ("filter", "limit"))
    most, driver = query.number("limit", 1, MOST_MESSAGES, MOST_MESSAGES), call.carrier(Action.BROWSE, Space.QUEUE)
    with contextlib.closing(await caller.connect(driver)) as client, call.listing(Space.QUEUE, most) as listing:
        request = browse_of(caller.principal.revision, driver, name, query.all("filter"))
        if isinstance(request, Refusal):  # what the broker lacks is told only to a client that may ask
            denial = caller.follow().authorizer.grant(Action.BROWSE, Space.QUEUE, name)
            request = denial if isinstance(denial, Refusal) and request.cause is Cause.UNSUPPORTED else request
        subscription = call.subscribe(Action.BROWSE, name, request)
        assert isinstance(client, QueueClient)
        async with call.allowance.browsing:
            try:
                async with in_time():
                    messages, complete = await client.browse(name, MOST_MESSAGES, MOST_BYTES)
            except BrokerError as error:
                raise caller.broker_failed(Action.BROWSE, name, error) from None
            await _fill(listing, call, subscription, messages)
            listing.truncated |= not complete
            del messages  # before the wait for a slow reader
        return await listing.send(call.request)


async def _fill(listing: Listing, call: Call, subscription: Subscription, messages: list[Received]) -> None:
    caller, (unruled, rules) = call.caller, split_rules(subscription)
    deliveries: Deliveries[Received] = Deliveries(caller.principal)
    deadline = time.monotonic() + GATHERING_SECONDS

    def judge(received: Received, asking: Asking | None, judged: asyncio.Future[_Verdict]) -> Iterator[None]:
        verdict = deliveries.judge(deliveries.route_by_subscription(None, unruled, None), received.envelope, (), asking)
        if isinstance(verdict, Deliver):
            verdict = yield from ruled(caller.principal, rules, verdict)
        if not judged.cancelled():
            judged.set_result(verdict)

    for received in messages:
        if listing.truncated or time.monotonic() > deadline:
            listing.truncated = True
            return
        asking = None
        while True:
            caller.follow()
            judged: asyncio.Future[_Verdict] = asyncio.get_running_loop().create_future()
            call.allowance.jobs.take(judge(received, asking, judged), received.size)
            if not isinstance(verdict := await judged, Asking):
                break
            asking = await resolve(caller.host, verdict.pending)
        if isinstance(verdict, Deliver):
            listing.put(verdict.message, verdict.access)
        elif (refusal := await resolve(caller.host, verdict) if isinstance(verdict, Pending) else verdict).disconnect:
            raise Problem.of(refusal)
