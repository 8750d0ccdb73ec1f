"""Messages as JSON, alone or in a list of bounded size."""

import base64

import orjson
from aiohttp import web

from sluicegate.filters.message import Message
from sluicegate.guard.ledger import Tally
from sluicegate.resources.vocabulary import Space

MOST_MESSAGES = 10_000
MOST_BYTES = 16 * 2**20  # of JSON; a first message is listed whatever its size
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


class Listing:
    """As a context manager, it counts the messages of a list that is never sent."""

    def __init__(self, space: Space, most: int, tally: Tally) -> None:
        self.truncated = False
        self._space, self._most, self.tally = space, most, tally
        self._entries: list[bytes] = []
        self._size = 0

    def __enter__(self) -> "Listing":
        return self

    def __exit__(self, *_: object) -> None:
        self.tally.discarded += len(self._entries)

    def put(self, message: Message) -> None:
        entry = to_json(self._space, message)
        self._size += len(entry) + 1
        if self.truncated or len(self._entries) >= self._most or (self._entries and self._size > MOST_BYTES):
            self.truncated = True
            self.tally.discarded += 1
        else:
            self._entries.append(entry)

    def response(self) -> web.Response:
        self.tally.forwarded += len(self._entries)
        body = b'{"messages":[%b],"truncated":%b}' % (b",".join(self._entries), orjson.dumps(self.truncated))
        self._entries.clear()
        return web.Response(body=body, content_type="application/json", headers=PRIVATE)
