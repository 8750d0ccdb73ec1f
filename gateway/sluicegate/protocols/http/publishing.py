"""`POST /topics/TOPIC` and `POST /queues/NAME`."""

import math
from dataclasses import replace

from aiohttp import web

from sluicegate.dialects.base import Destination
from sluicegate.dialects.subscriptions import has_wildcards
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.publishing import Forward, Throttle
from sluicegate.engine.decisions import Refusal
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, NotSent
from sluicegate.protocols.broker_client import BrokerClient
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.caller import Caller, resolve
from sluicegate.protocols.http.memory import Reservation
from sluicegate.protocols.http.operations import DEFAULT_QOS, WILDCARD_TOPIC
from sluicegate.protocols.http.problems import Problem
from sluicegate.resources.vocabulary import WRITING, Space

_LONGEST_EXPIRY = 0xFFFF_FFFF


async def publish(call: Call) -> web.StreamResponse:
    if has_wildcards(call.name):
        raise Problem.of(WILDCARD_TOPIC)
    return await _post(call, Destination(Space.TOPIC, call.name))


async def send(call: Call) -> web.StreamResponse:
    return await _post(call, Destination(Space.QUEUE, call.name))


async def _post(call: Call, destination: Destination) -> web.Response:
    caller, request, action = call.caller, call.request, WRITING[destination.space]
    is_topic = destination.space is Space.TOPIC
    query = reading.Query(request, ("qos", "retain", "expiry", "property") if is_topic else ("expiry", "property"))
    label = reading.fit(reading.header(request, "Content-Type") or "", "the Content-Type header") or None
    pairs, expiry = [_property(text) for text in query.all("property")], query.number("expiry", 1, _LONGEST_EXPIRY, 0)
    qos = query.number("qos", 0, 2, DEFAULT_QOS) if is_topic else 0
    envelope = Envelope(b"", label, dict(reversed(pairs)), qos, query.flag("retain"), pairs, expiry=expiry)
    driver = call.carrier(action, destination.space)
    async with caller.shared(driver) as client, Reservation(caller.host.enforcer.memory) as room:
        try:
            most = caller.follow().revision.spec.limits.max_message_size
            envelope.content = await reading.content(request, most, room)
        except Problem as problem:
            call.connection.broke_protocol(problem.detail)
            raise
        principal = caller.follow()
        prepared = driver.prepare(principal.revision, destination, envelope, expiry)
        if isinstance(prepared, Refusal):
            raise Problem.of(principal.refuse_message(action, destination.name, prepared))
        await _forward(caller, client, destination, prepared, expiry)
    return web.Response(status=204)


async def _forward(caller: Caller, client: BrokerClient, to: Destination, envelope: Envelope, expiry: int) -> None:
    publisher, asking = caller.publisher, None
    while True:
        route = publisher.routes.get(to) or publisher.route(to, to)
        if not isinstance(verdict := publisher.publish(route, envelope, asking), Asking):
            break
        asking = await resolve(caller.host, verdict.pending)
        caller.follow()
    if isinstance(verdict, Throttle):
        raise Problem.of(publisher.refuse(route, verdict.refusal), {"Retry-After": str(math.ceil(verdict.seconds))})
    if not isinstance(verdict, Forward):
        raise Problem.of(await resolve(caller.host, verdict) if isinstance(verdict, Pending) else verdict)
    expiry = min(filter(None, (expiry, verdict.time_to_live)), default=0)
    try:
        await client.publish_in_time(to, replace(envelope, content=verdict.content), expiry)
    except NotSent as error:
        raise Problem.of(publisher.refuse(route, error.refusal)) from None
    except BrokerError as error:
        publisher.forwarded(route) if isinstance(error, BrokerRefusal) else publisher.lost(route)
        raise caller.broker_failed(route.decision.action, to.name, error) from None
    publisher.forwarded(route)


def _property(text: str) -> tuple[str, str]:
    name, equals, value = reading.fit(text, "a property").partition("=")
    if not (name and equals):
        raise Problem(400, "a property is written NAME=VALUE")
    return name, value
