"""Messages as JSON, alone or in a list of bounded size."""

import asyncio
import base64

import orjson
from aiohttp import web

from sluicegate.enforcement.access_log import Access
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.memory import Holding
from sluicegate.filters.message import Message
from sluicegate.protocols.http.connection import IDLE_SECONDS
from sluicegate.protocols.http.jobs import Jobs
from sluicegate.resources.vocabulary import Action, Space

MOST_MESSAGES = 10_000
MOST_BYTES = 16 * 2**20  # of JSON; a first message is listed whatever its size
_FREE_BYTES = 64 * 2**10  # of each list, so that large ones cannot starve small ones
_MOST_BROWSES = 8
GATHERING_SECONDS = 10.0

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def to_json(space: Space, message: Message) -> bytes:
    """On one line."""
    fields = {
        space.value: message.destination,
        "contentType": message.content_type,
        "properties": dict(message.properties),
    }
    try:
        fields["content"] = message.content.decode()
    except UnicodeDecodeError:
        fields["contentBase64"] = base64.b64encode(message.content).decode()
    return orjson.dumps(fields)


class Allowance:
    """What all the lists that are being gathered or sent share."""

    def __init__(self, enforcer: Enforcer) -> None:
        self.memory, self.jobs = enforcer.memory, Jobs(enforcer.turns)
        self.browsing = asyncio.Semaphore(_MOST_BROWSES)  # a browse holds its messages before they are listed


class Listing:
    """A context manager, which gives its memory back and counts the messages of a list that is never sent."""

    def __init__(self, space: Space, most: int, principal: Principal, allowance: Allowance) -> None:
        self.truncated, self._principal = False, principal
        self._space, self._most, self._allowance = space, most, allowance
        self._entries: list[bytes] = []
        self._listed: list[tuple[str, Access | None]] = []  # the destination and record of each entry
        self._size, self._may_grow = 0, True
        self._client: asyncio.Transport | None = None  # while the list is being sent

    def __enter__(self) -> "Listing":
        return self

    def __exit__(self, *_: object) -> None:
        for name, _access in self._listed:
            self.leave_out(name, "the list was never sent")
        self._allowance.memory.release(self)

    def leave_out(self, name: str, reason: str) -> None:
        self._principal.undelivered(Action.SUBSCRIBE if self._space is Space.TOPIC else Action.BROWSE, name, reason)

    def put(self, message: Message, access: Access | None) -> None:
        entry = to_json(self._space, message)
        size = self._size + len(entry) + 1
        fits = not self._entries or size <= _FREE_BYTES or (size <= MOST_BYTES and self._may_grow)
        if self.truncated or len(self._entries) >= self._most or not fits:
            self.truncated = True
            self.leave_out(message.destination, "the list is full")
        else:
            self._entries.append(entry)
            self._listed.append((message.destination, access))
            self._size = size
            self.revise()

    def revise(self) -> None:
        unsent = self._client.get_write_buffer_size() if self._client and not self._client.is_closing() else 0
        self._may_grow = self._allowance.memory.update(self, self, True, Holding(queued=self._size, unsent=unsent))

    def evict(self) -> None:
        if self._client:
            self._client.abort()

    async def send(self, request: web.BaseRequest) -> web.Response:
        """Return once the client has read the list, or has been cut off."""
        for _name, access in self._listed:
            self._principal.delivered(access)
        self._listed.clear()
        body = b'{"messages":[%b],"truncated":%b}' % (b",".join(self._entries), orjson.dumps(self.truncated))
        self._entries.clear()
        self._client = request.transport
        response = web.Response(body=body, content_type="application/json", headers=PRIVATE)
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                await response.prepare(request)
                await response.write_eof()
        except (ConnectionError, TimeoutError):
            if request.transport:
                request.transport.abort()
        response.body = None  # aiohttp keeps a connection's last response
        return response
