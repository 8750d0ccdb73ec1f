"""Reading the parts of a request. Whatever is malformed, ambiguous, too large or too slow raises a Problem."""

import asyncio
import base64
import re
from collections.abc import Collection
from urllib.parse import unquote_to_bytes

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from sluicegate.enforcement.dead_letters import UNFIT_CHARACTER
from sluicegate.engine.login import Credentials
from sluicegate.net.sessions import HANDSHAKE_SECONDS
from sluicegate.protocols.http.memory import Reservation
from sluicegate.protocols.http.problems import Problem

LONGEST_TEXT = 0xFFFF  # bytes in a name, a filter or a property: what MQTT can carry
SLOWEST_BODY = 8 * 2**10  # bytes a second, after the first HANDSHAKE_SECONDS
_MOST_PARAMETERS = 128

_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")


def unescape(text: str, what: str) -> str:
    if "%" not in text and text.isascii():
        return text
    if _BAD_ESCAPE.search(text):
        raise Problem(400, f"{what} has a % that begins no escape; write %25")
    try:
        return unquote_to_bytes(text.encode(errors="surrogateescape")).decode()
    except UnicodeError:
        raise Problem(400, f"{what} is not UTF-8") from None


def fit(text: str, what: str) -> str:
    """The text, if a broker can carry it."""
    if UNFIT_CHARACTER.search(text):
        raise Problem(400, f"{what} holds a control character, or is not UTF-8")
    if len(text.encode()) > LONGEST_TEXT:
        raise Problem(400, f"{what} is longer than {LONGEST_TEXT} bytes")
    return text


def header(request: web.BaseRequest, name: str) -> str | None:
    """A proxy on the way may have believed either of two, so a repeat is refused."""
    values = request.headers.getall(name, ())
    if len(values) > 1:
        raise Problem(400, f"the header {name} is given twice")
    return values[0] if values else None


def credentials(authorization: str | None) -> Credentials:
    """A bearer token comes as a password without a name."""
    if authorization is None:
        return Credentials()
    scheme, _, value = authorization.partition(" ")
    try:
        proof = value.strip().encode()
        if scheme.lower() == "bearer" and proof:
            return Credentials(None, proof)
        if scheme.lower() == "basic":
            name, colon, password = base64.b64decode(proof, validate=True).partition(b":")
            if colon and not UNFIT_CHARACTER.search(name.decode()):
                return Credentials(name.decode(), password)
    except ValueError:
        pass
    raise Problem(401, "the Authorization header holds neither Basic nor Bearer credentials", closes=True)


class Query:
    """The parameters of a request. An unknown one is refused: a misspelt `filter` would let everything through."""

    def __init__(self, request: web.BaseRequest, known: Collection[str]) -> None:
        self._values: dict[str, list[str]] = {}
        pairs = [pair for pair in request.rel_url.raw_query_string.replace("+", " ").split("&") if pair]
        if len(pairs) > _MOST_PARAMETERS:
            raise Problem(400, f"there are more than {_MOST_PARAMETERS} parameters")
        for pair in pairs:
            name, _, value = pair.partition("=")
            if (name := unescape(name, "a parameter's name")) not in known:
                hint = f"use {', '.join(known)}" if known else "this request takes none"
                raise Problem(400, f"the parameter {name[:64]!r} is unknown; {hint}")
            self._values.setdefault(name, []).append(unescape(value, f"the parameter {name}"))

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def one(self, name: str) -> str | None:
        if len(values := self.all(name)) > 1:
            raise Problem(400, f"the parameter {name} is given twice")
        return values[0] if values else None

    def number(self, name: str, lowest: int, highest: int, default: int) -> int:
        if (text := self.one(name)) is None:
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 20 and lowest <= int(text) <= highest):
            raise Problem(400, f"the parameter {name} must be a whole number from {lowest} to {highest}")
        return int(text)

    def flag(self, name: str) -> bool:
        if (text := self.one(name)) not in (None, "true", "false"):
            raise Problem(400, f"the parameter {name} must be true or false")
        return text == "true"


async def content(request: web.BaseRequest, most: int, room: Reservation) -> bytes:
    if request.headers.getall("Content-Encoding", ["identity"]) != ["identity"]:
        raise Problem(
            415, "send it without Content-Encoding; to publish packed content, add ?property=content-encoding=gzip"
        )
    if (request.content_length or 0) > most:
        raise _too_large(most)
    try:
        body = bytearray(request.content.read_nowait())
        if not request.content.at_eof() and len(body) <= most:
            await _read_on(request, body, most, room)
    except TimeoutError:
        raise Problem(408, "the content came too slowly", closes=True) from None
    except (HttpProcessingError, web.RequestPayloadError, OSError):
        raise Problem(400, "the content is malformed or incomplete", closes=True) from None
    if len(body) > most:
        raise _too_large(most)
    await room.hold(len(body), 0)
    return bytes(body)


async def _read_on(request: web.BaseRequest, body: bytearray, most: int, room: Reservation) -> None:
    if request.version == HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    deadline = asyncio.get_running_loop().time() + HANDSHAKE_SECONDS
    async with asyncio.timeout_at(deadline) as limit:
        while len(body) <= most and (piece := await request.content.readany()):
            body += piece
            paused = asyncio.get_running_loop().time()
            limit.reschedule(None)
            await room.hold(len(body), request.content_length or most)
            deadline += asyncio.get_running_loop().time() - paused
            limit.reschedule(deadline + len(body) / SLOWEST_BODY)


def _too_large(most: int) -> Problem:
    return Problem(413, f"the content has more than {most} bytes, which is limits.maxMessageSize", closes=True)
