"""`GET /queues/NAME`."""

import asyncio
import contextlib
import time

from aiohttp import web

from sluicegate.enforcement.filtering import apply_rules
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.filters.api import QueryError
from sluicegate.filters.message import Message
from sluicegate.filters.rules import Rules, compile_rules
from sluicegate.net.dialer import BrokerError
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.listing import GATHERING_SECONDS, MOST_BYTES, MOST_MESSAGES, Listing
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.mqtt.relay import TURN_SECONDS
from sluicegate.protocols.stomp.broker_client import Browsed, Queued
from sluicegate.protocols.stomp.flavors import Unsupported
from sluicegate.resources.vocabulary import Action, Space


async def browse(call: Call) -> web.StreamResponse:
    caller, name = call.caller, call.name
    query = reading.Query(call.request, ("filter", "limit"))
    most, flavor = query.number("limit", 1, MOST_MESSAGES, MOST_MESSAGES), call.stomp_flavor(Space.QUEUE)
    with contextlib.closing(await call.stomp.fresh(caller)) as client:
        caller.permit(Action.BROWSE, Space.QUEUE, name)
        if not flavor.can_browse:
            raise _declined(caller, name, 501, f"{flavor.name} cannot browse: it would consume the queue")
        with call.listing(Space.QUEUE, most) as listing:
            try:
                rules = compile_rules(query.all("filter"), caller.guard().revision.spec.subscriber_filter_types)
                async with call.allowance.browsing:
                    await _fill(listing, caller, name, rules, await client.browse(name, MOST_MESSAGES, MOST_BYTES))
            except (QueryError, Unsupported) as error:
                raise _declined(caller, name, 400, str(error)) from None
            except BrokerError as error:
                raise caller.broker_failed(Action.BROWSE, name, error) from None
            return await listing.send(call.request)


async def _fill(listing: Listing, caller: Caller, name: str, rules: Rules, browsed: Browsed) -> None:
    started = turn_began = time.monotonic()
    for queued in browsed.messages:
        now = time.monotonic()
        if listing.truncated or now - started > GATHERING_SECONDS:
            listing.truncated = True
            return
        if now - turn_began > TURN_SECONDS:
            await asyncio.sleep(0)
            turn_began = time.monotonic()
        if passed := await _judge(caller, name, rules, queued):
            listing.put(passed)
    listing.truncated |= not browsed.complete


async def _judge(caller: Caller, name: str, rules: Rules, queued: Queued) -> Message | None:
    guard = caller.guard()
    route = caller.route(guard, Action.BROWSE, Space.QUEUE, name)
    message = Message(name, queued.content, route.type_of(queued.content_type), properties=queued.properties)
    passed = guard.screen(route, message)
    if not isinstance(passed, Refusal):
        passed = apply_rules(guard, rules, passed)
    if not isinstance(passed, Refusal):
        return passed
    problem = await caller.refuse(guard, Action.BROWSE, message, queued.content_type, passed)
    if problem.closes:
        raise problem
    return None


def _declined(caller: Caller, name: str, status: int, reason: str) -> Problem:
    caller.report(Action.BROWSE, name, Refusal(Outcome.FAILED, reason))
    return Problem(status, reason)
