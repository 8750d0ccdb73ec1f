"""`GET /topics`: the retained messages as a list, or all messages as server-sent events."""

import asyncio
import contextlib
import time
from urllib.parse import quote

from aiohttp import web

from sluicegate.dialects.subscriptions import QUERY_PREFIX, SHARE_PREFIX, split_rules
from sluicegate.enforcement import subscribing as grants
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.filters.message import Message
from sluicegate.net.dialer import BrokerError
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import GATHERING_SECONDS, MOST_MESSAGES, PRIVATE, Listing, to_json
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.http.subscriber import Feed
from sluicegate.protocols.mqtt.broker_client import ANSWER_SECONDS, MqttClient
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import PAUSE_BYTES
from sluicegate.protocols.mqtt.packets import Publish
from sluicegate.resources.vocabulary import Action, Space

EVENT_STREAM = "text/event-stream"
HEARTBEAT_SECONDS = 15.0  # keeps proxies from closing a quiet stream, and finds a client that has vanished
QUIET_SECONDS = 0.025  # MQTT marks no end of the retained messages, and some brokers look them up on another thread


async def subscribe(call: Call) -> web.StreamResponse:
    caller, streaming = call.caller, _asks_for_events(call.request)
    known = ["filter", *([] if call.name else ["xpath"]), *([] if streaming else ["limit"])]
    query = reading.Query(call.request, known)
    most, expression = query.number("limit", 1, MOST_MESSAGES, MOST_MESSAGES), query.one("xpath")
    if not (call.name or expression):
        raise Problem(
            400, "give a topic filter, as in /topics/track/%23, or a topic query, as in /topics?xpath=//Track"
        )
    if not call.broker_has_mqtt:
        raise Problem(501, "getting and following topics need a broker that speaks MQTT, and this one speaks STOMP")
    with contextlib.closing(await call.mqtt.fresh(caller)) as client:
        text = call.name or QUERY_PREFIX + quote(expression or "", safe="")
        subscription = _judge(caller, text, query.all("filter"))
        if streaming:
            return await _stream(call, client, subscription)
        return await _list(call, client, subscription, most)


def _asks_for_events(request: web.BaseRequest) -> bool:
    for wish in ",".join(request.headers.getall("Accept", ())).lower().replace(" ", "").split(","):
        media_type, *parameters = wish.split(";")
        if media_type == EVENT_STREAM:
            return not any(text.startswith("q=0") and not text[3:].strip(".0") for text in parameters)
    return False


def _judge(caller: Caller, text: str, rules: list[str]) -> Subscription:
    guard = caller.guard()
    try:
        if split_rules(text)[1].startswith(SHARE_PREFIX):
            raise ProtocolError("HTTP acknowledges nothing, so it cannot take a share of a group's messages")
        (judged,) = grants.judge_all(guard, [(text, 1)], 0, rules)
    except ProtocolError as error:
        judged = grants.Declined(error.code, Refusal(Outcome.FAILED, error.reason))
    if isinstance(judged, Subscription):
        return judged
    guard.report(Action.SUBSCRIBE, text, judged.refusal)
    raise Problem(403 if judged.code == Code.NOT_AUTHORIZED else 400, judged.refusal.reason)


async def _start(caller: Caller, feed: Feed) -> None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await feed.subscribe()
    except (BrokerError, TimeoutError) as error:
        if not feed.ended.is_set():
            raise caller.broker_failed(Action.SUBSCRIBE, feed.subscription.key, error) from None


class _Retained:
    is_endless = congested = False

    def __init__(self, listing: Listing) -> None:
        self.received = 0
        self._listing = listing
        self._topics: set[str] = set()

    def wants(self, publish: Publish) -> bool:
        wanted = publish.retain and not self._listing.truncated
        self.received += wanted
        return wanted

    def put(self, message: Message) -> None:
        if message.destination in self._topics:  # it came for two targets of a query
            self._listing.counters.discarded += 1
        else:
            self._topics.add(message.destination)
            self._listing.put(message)


async def _list(call: Call, client: MqttClient, subscription: Subscription, most: int) -> web.Response:
    caller = call.caller
    with call.listing(Space.TOPIC, most) as listing:
        retained = _Retained(listing)
        feed = Feed(caller, client, subscription, retained)
        with call.connection.following(feed):
            await _start(caller, feed)
            try:
                async with asyncio.timeout(GATHERING_SECONDS):
                    before = -1
                    while retained.received > before and not listing.truncated:
                        before = retained.received
                        await asyncio.sleep(QUIET_SECONDS)
                        await client.round_trip()
            except TimeoutError:
                listing.truncated = True
            except BrokerError as error:
                if not feed.ended.is_set():
                    raise caller.broker_failed(Action.SUBSCRIBE, subscription.key, error) from None
            await feed.settle()
            if feed.ended.is_set():
                raise feed.problem or Problem(400, "the client has gone", closes=True)
        caller.guard()
        return await listing.send(call.request)


class _Events:
    """Writes past aiohttp, whose writes wait: a message must go at once if it can, or it would count as waiting."""

    is_endless = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._early: list[bytes] | None = []  # what comes before the answer has begun
        self._early_bytes = 0
        self._chunked = False

    @property
    def congested(self) -> bool:
        return self._connection.congested or self._early_bytes > PAUSE_BYTES

    def open(self, response: web.StreamResponse) -> None:
        early, self._early, self._early_bytes = self._early, None, 0
        self._chunked = "Transfer-Encoding" in response.headers
        if early:
            self.write(b"".join(early))

    def wants(self, publish: Publish) -> bool:
        return True

    def put(self, message: Message) -> None:
        self._connection.host.gate.records.delivered.forwarded += 1
        self.write(b"data: %b\n\n" % to_json(Space.TOPIC, message))

    def write(self, event: bytes) -> None:
        if self._early is None:
            self._connection.write(b"%x\r\n%b\r\n" % (len(event), event) if self._chunked else event)
        else:
            self._early.append(event)
            self._early_bytes += len(event)


async def _stream(call: Call, client: MqttClient, subscription: Subscription) -> web.StreamResponse:
    caller, connection = call.caller, call.connection
    response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM, "X-Accel-Buffering": "no", **PRIVATE})
    response.force_close()
    events = _Events(connection)
    feed = Feed(caller, client, subscription, events)
    with connection.following(feed):
        await _start(caller, feed)
        if feed.problem:
            raise feed.problem
        with contextlib.suppress(ConnectionError):
            await response.prepare(call.request)
            await response.write(b": subscribed\n\n")
            events.open(response)
            feed.pump()
            await _until_ended(caller, feed, events)
        if feed.problem:
            events.write(b"event: problem\ndata: %b\n\n" % feed.problem.document())
    return response


async def _until_ended(caller: Caller, feed: Feed, events: _Events) -> None:
    token = caller.login.token
    while not feed.ended.is_set():
        try:
            async with asyncio.timeout(min(HEARTBEAT_SECONDS, token.expires - time.time() if token else float("inf"))):
                await feed.ended.wait()
        except TimeoutError:
            feed.revise()  # which ends it if the token has expired
            if not events.congested:
                events.write(b":\n\n")
