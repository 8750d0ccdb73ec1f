"""`GET /topics`: the retained messages as a list, or all messages as server-sent events."""

import asyncio
import contextlib
from urllib.parse import quote

from aiohttp import web

from sluicegate.dialects.subscriptions import QUERY_PREFIX, has_wildcards
from sluicegate.enforcement import admission
from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.backlog import PAUSE_BYTES
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Cause, failed
from sluicegate.filters.message import Message
from sluicegate.net.broker_errors import BrokerError, in_time
from sluicegate.protocols.broker_client import TopicClient
from sluicegate.protocols.http import reading
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.caller import Caller
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import GATHERING_SECONDS, MOST_MESSAGES, PRIVATE, Listing, to_json
from sluicegate.protocols.http.operations import subscribe_of
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.http.subscriber import Subscriber
from sluicegate.resources.vocabulary import Action, Space

EVENT_STREAM = "text/event-stream"
HEARTBEAT_SECONDS = 15.0  # keeps proxies from closing a quiet stream, and finds a client that has vanished
QUIET_SECONDS = 0.025  # MQTT marks no end of the retained messages, and some brokers look them up on another thread
SURELY_QUEUED = 1000  # Mosquitto's default `max_queued_messages`, past which it drops retained messages without a word


async def subscribe(call: Call) -> web.StreamResponse:
    caller, streaming = call.caller, _asks_for_events(call.request)
    known = ["filter", *([] if call.name else ["xpath"]), *([] if streaming else ["limit"])]
    query = reading.Query(call.request, known)
    most, expression = query.number("limit", 1, MOST_MESSAGES, MOST_MESSAGES), query.one("xpath")
    if not (call.name or expression):
        raise Problem(
            400, "give a topic filter, as in /topics/track/%23, or a topic query, as in /topics?xpath=//Track"
        )
    with contextlib.closing(await caller.connect(call.carrier(Action.SUBSCRIBE, Space.TOPIC))) as client:
        assert isinstance(client, TopicClient)
        text = call.name or QUERY_PREFIX + quote(expression or "", safe="")
        subscription = call.subscribe(Action.SUBSCRIBE, text, subscribe_of(text, query.all("filter")))
        if streaming:
            return await _stream(call, client, subscription)
        return await _list(call, client, subscription, most)


def _asks_for_events(request: web.BaseRequest) -> bool:
    for wish in ",".join(request.headers.getall("Accept", ())).lower().replace(" ", "").split(","):
        media_type, *parameters = wish.split(";")
        if media_type == EVENT_STREAM:
            return not any(text.startswith("q=0") and not text[3:].strip(".0") for text in parameters)
    return False


async def _start(caller: Caller, subscriber: Subscriber) -> None:
    try:
        async with in_time():
            await subscriber.subscribe()
    except BrokerError as error:
        if not subscriber.ended.is_set():
            raise caller.broker_failed(Action.SUBSCRIBE, subscriber.subscription.key, error) from None


class _Retained:
    is_endless = congested = False

    def __init__(self, listing: Listing) -> None:
        self.received = 0
        self._listing = listing
        self._topics: set[str] = set()

    def wants(self, envelope: Envelope) -> bool:
        wanted = envelope.retain and not self._listing.truncated
        self.received += wanted
        return wanted

    def put(self, message: Message, access: Access | None) -> None:
        if message.destination in self._topics:  # it came for two targets of a query
            self._listing.leave_out(message.destination, "a second copy, for an overlapping subscription")
        else:
            self._topics.add(message.destination)
            self._listing.put(message, access)


async def _list(call: Call, client: TopicClient, subscription: Subscription, most: int) -> web.Response:
    caller, dialect = call.caller, call.caller.principal.revision.dialect
    if not dialect.retains_under_wildcards and any(map(has_wildcards, subscription.targets)):
        reason = f"{dialect.name} gives no retained messages under a wildcard; get each topic by its name"
        raise Problem.of(caller.principal.refuse(Action.SUBSCRIBE, subscription.key, failed(reason, Cause.UNSUPPORTED)))
    with call.listing(Space.TOPIC, most) as listing:
        retained = _Retained(listing)
        subscriber = Subscriber(caller, client, subscription, retained, call.allowance.jobs)
        with call.connection.following(subscriber):
            await _start(caller, subscriber)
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
                if not subscriber.ended.is_set():
                    raise caller.broker_failed(Action.SUBSCRIBE, subscription.key, error) from None
            await subscriber.settled.wait()
            if subscriber.ended.is_set():
                raise subscriber.problem or Problem(400, "the client has gone", closes=True)
        caller.follow()
        listing.truncated |= retained.received >= SURELY_QUEUED
        return await listing.send(call.request)


class _Events:
    """Writes past aiohttp, whose writes wait: a message must go at once if it can, or it would count as waiting."""

    is_endless = True

    def __init__(self, connection: Connection, caller: Caller) -> None:
        self._connection, self._caller = connection, caller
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

    def wants(self, envelope: Envelope) -> bool:
        return True

    def put(self, message: Message, access: Access | None) -> None:
        self._caller.principal.delivered(access)
        self.write(b"data: %b\n\n" % to_json(Space.TOPIC, message))

    def write(self, event: bytes) -> None:
        if self._early is None:
            self._connection.write(b"%x\r\n%b\r\n" % (len(event), event) if self._chunked else event)
        else:
            self._early.append(event)
            self._early_bytes += len(event)


async def _stream(call: Call, client: TopicClient, subscription: Subscription) -> web.StreamResponse:
    caller, connection = call.caller, call.connection
    response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM, "X-Accel-Buffering": "no", **PRIVATE})
    response.force_close()
    events = _Events(connection, caller)
    subscriber = Subscriber(caller, client, subscription, events, call.allowance.jobs)
    with connection.following(subscriber):
        await _start(caller, subscriber)
        if subscriber.problem:
            raise subscriber.problem
        with contextlib.suppress(ConnectionError):
            await response.prepare(call.request)
            await response.write(b": subscribed\n\n")
            events.open(response)
            subscriber.pump()
            await _until_ended(caller, subscriber, events)
        if subscriber.problem:
            events.write(b"event: problem\ndata: %b\n\n" % subscriber.problem.document())
    return response


async def _until_ended(caller: Caller, subscriber: Subscriber, events: _Events) -> None:
    while not subscriber.ended.is_set():
        left = admission.seconds_left(caller.principal)
        try:
            async with asyncio.timeout(HEARTBEAT_SECONDS if left is None else min(HEARTBEAT_SECONDS, left)):
                await subscriber.ended.wait()
        except TimeoutError:
            subscriber.pump()  # which ends it if the token has expired
            if not events.congested:
                events.write(b":\n\n")
