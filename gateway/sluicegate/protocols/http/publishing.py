"""`POST /topics/TOPIC` and `POST /queues/NAME`."""

import asyncio
import math
from dataclasses import dataclass

from aiohttp import web

from sluicegate.enforcement.principal import over_rate
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.filters.message import Message
from sluicegate.net.dialer import BrokerError
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.broker_client import ANSWER_SECONDS
from sluicegate.protocols.mqtt.packets import Publish
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.stomp.broker_client import LoginRefused
from sluicegate.protocols.stomp.codec import LONGEST_LINE, MOST_HEADERS, escape
from sluicegate.protocols.stomp.flavors import StompFlavor, Unsupported
from sluicegate.resources.vocabulary import Action, Space

_LONGEST_EXPIRY = 0xFFFF_FFFF
_OWN_HEADERS = 8  # at the most, that the gateway writes into a SEND


@dataclass(slots=True)
class _Envelope:
    """All of a message but its content."""

    label: str | None
    properties: list[tuple[str, str]]
    expiry: int  # seconds, or 0
    qos: int = 1
    retain: bool = False

    @classmethod
    def of(cls, request: web.BaseRequest, space: Space) -> "_Envelope":
        known = ("qos", "retain", "expiry", "property") if space is Space.TOPIC else ("expiry", "property")
        query = reading.Query(request, known)
        return cls(
            reading.fit(reading.header(request, "Content-Type") or "", "the Content-Type header") or None,
            [_property(text) for text in query.all("property")],
            query.number("expiry", 1, _LONGEST_EXPIRY, 0),
            query.number("qos", 0, 2, 1) if space is Space.TOPIC else 0,
            query.flag("retain"),
        )

    def expiry_on(self, route: Decision) -> int:
        return min(filter(None, (self.expiry, route.time_to_live)), default=0)


def _property(text: str) -> tuple[str, str]:
    name, equals, value = reading.fit(text, "a property").partition("=")
    if not (name and equals):
        raise Problem(400, "a property is written NAME=VALUE")
    return name, value


async def publish(call: Call) -> web.StreamResponse:
    caller, topic = call.caller, call.name
    if "+" in topic or "#" in topic:
        raise Problem(400, "a topic to publish to holds no wildcard")
    envelope = _Envelope.of(call.request, Space.TOPIC)
    if not call.broker_has_mqtt:
        return await _send_over_stomp(call, Action.PUBLISH, Space.TOPIC, envelope)
    with await call.mqtt.shared(caller) as client:
        if envelope.retain and not client.terms.number(Property.RETAIN_AVAILABLE, 1):
            raise Problem(501, "the broker keeps no retained messages")
        if not client.v5:
            if envelope.properties or envelope.expiry:
                raise Problem(501, "the broker speaks only MQTT 3.1.1, which has no properties and no expiry")
            envelope.label = None  # subscribers' filters would never see it, so it must satisfy no `contentTypes`
        route, message = await _admit(call, Action.PUBLISH, Space.TOPIC, envelope)
        properties = NO_PROPERTIES.replace(
            {
                Property.CONTENT_TYPE: envelope.label,
                Property.MESSAGE_EXPIRY: envelope.expiry_on(route) or None,
                Property.USER: envelope.properties,
            }
        )
        first = codec.PUBLISH | envelope.qos << 1 | envelope.retain
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await client.publish(Publish(first, topic.encode(), 0, properties, message.content))
        except (BrokerError, TimeoutError) as error:
            if isinstance(error, TimeoutError):
                client.close()
            raise _lost(call, Action.PUBLISH, error) from None
    return _handed_on(call, Space.TOPIC)


async def send(call: Call) -> web.StreamResponse:
    return await _send_over_stomp(call, Action.SEND, Space.QUEUE, _Envelope.of(call.request, Space.QUEUE))


async def _send_over_stomp(call: Call, action: Action, space: Space, envelope: _Envelope) -> web.Response:
    flavor = call.stomp_flavor(space)
    if envelope.retain:
        raise Problem(501, "retained messages need a broker that speaks MQTT, and this one speaks STOMP")
    _check_headers(flavor, envelope)
    with await call.stomp.shared(call.caller) as client:
        route, message = await _admit(call, action, space, envelope)
        expiry = envelope.expiry_on(route)
        try:
            await client.send(space, call.name, message.content, envelope.label, envelope.properties, expiry)
        except Unsupported as error:
            call.caller.guard().refuse_message(action, call.name, Refusal(Outcome.FAILED, str(error)))
            raise Problem(400, str(error)) from None
        except BrokerError as error:
            raise _lost(call, action, error) from None
    return _handed_on(call, space)


def _check_headers(flavor: StompFlavor, envelope: _Envelope) -> None:
    """What filters judge must be what the broker gets, so nothing may be left out on the way."""
    if len(envelope.properties) > MOST_HEADERS - _OWN_HEADERS:
        raise Problem(400, f"STOMP takes at most {MOST_HEADERS - _OWN_HEADERS} properties")
    for name, _ in envelope.properties:
        if not flavor.is_property(name):
            raise Problem(400, f"{flavor.name} would act on a header named {name[:64]!r}, so it cannot be a property")
    for name, value in [("content-type", envelope.label or ""), *envelope.properties]:
        if len(f"{escape(name)}:{escape(value)}\n".encode()) > LONGEST_LINE:
            raise Problem(400, f"STOMP takes no header of more than {LONGEST_LINE} bytes")


async def _admit(call: Call, action: Action, space: Space, envelope: _Envelope) -> tuple[Decision, Message]:
    """Read the content, and return the message as it may go on."""
    caller, name = call.caller, call.name
    try:
        content = await reading.content(call.request, caller.guard().revision.spec.limits.max_message_size)
    except Problem as problem:
        call.connection.broke_protocol(problem.detail)
        raise
    guard = caller.guard()
    route = caller.route(guard, action, space, name)
    if wait := guard.throttle(route, name):
        refusal = over_rate(route)
        guard.refuse_message(action, name, refusal)
        raise Problem(429, refusal.reason, refusal=refusal, headers={"Retry-After": str(math.ceil(wait))})
    properties = dict(envelope.properties[::-1]) if envelope.properties else {}  # the first of a name counts
    content_type = route.type_of(envelope.label)
    message = Message(name, content, content_type, envelope.qos, envelope.retain, properties, route.meta)
    passed = guard.screen(route, message)
    if isinstance(passed, Refusal):
        raise await caller.refuse(guard, action, message, envelope.label, passed)
    return route, passed


def _lost(call: Call, action: Action, error: BrokerError | TimeoutError) -> Problem:
    call.caller.host.gate.records.published.failed += 1
    if isinstance(error, LoginRefused):
        return call.caller.login_refused(error)
    return call.caller.broker_failed(action, call.name, error)


def _handed_on(call: Call, space: Space) -> web.Response:
    host = call.caller.host
    host.gate.records.published.forwarded += 1
    if space is Space.TOPIC and host.gate.revision.reports_offline:
        host.sessions.note_published(call.name)
    return web.Response(status=204)
