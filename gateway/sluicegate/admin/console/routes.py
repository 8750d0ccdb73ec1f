"""The console's routes. They are the page's own, and no promise to other programs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from sluicegate.admin.clients import client_view
from sluicegate.admin.console import access, views
from sluicegate.admin.letters.views import newest
from sluicegate.admin.status import Status
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.policy_test import Request
from sluicegate.state.backend import StoreError

_FILES = {
    "/": ("index.html", "text/html"),
    "/console/console.css": ("console.css", "text/css"),
    "/console/icon.svg": ("icon.svg", "image/svg+xml"),
    **{
        f"/console/{name}": (name, "text/javascript")
        for name in ("main.js", "dom.js", "policies.js", "traffic.js", "letters.js", "questions.js", "answers.js")
    },
}


class Console:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._started = str(time.time_ns())  # tells this run of the gateway from others
        self._searching = asyncio.Lock()  # one pass over the clients at a time
        self._reasoning = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        pages: dict[str, Handler] = {path: partial(_file, *file) for path, file in _FILES.items()}
        pages |= {
            "/console/activity": self._activity,
            "/console/configuration": self._configuration,
            "/console/clients": self._clients,
            "/console/refusal": self._refusal,
            "/console/dead-letters": self._dead_letters,
        }
        reads = [web.get(path, partial(_local_only, handler)) for path, handler in pages.items()]
        questions = {
            "explain": self._explain,
            "who-can": self._who_can,
            "what-can": self._what_can,
            "client": self._client,
        }
        asking = {name: partial(_local_only, partial(_answer, answer)) for name, answer in questions.items()}
        return [*reads, *(web.post(f"/console/{name}", handler) for name, handler in asking.items())]

    async def _activity(self, request: web.Request) -> web.Response:
        if (after := _number(request.query.get("after", "0"))) is None:
            return _bad_request("after: must be a whole number")
        return web.json_response(await views.activity(self._status, after) | {"started": self._started})

    async def _configuration(self, _: web.Request) -> web.Response:
        return web.json_response(views.configuration(self._status.enforcer.revision))

    async def _clients(self, request: web.Request) -> web.Response:
        async with self._searching:
            return web.json_response(await views.clients(self._status, request.query.get("search", "")))

    async def _client(self, request: Request) -> object:
        if not (name := request.client_id or request.user or request.common_name):
            raise InvalidInput([Fault("give a client's ID, or the user name of one that has none")])
        async with self._searching:
            return await client_view(self._status, name)

    async def _dead_letters(self, _: web.Request) -> web.Response:
        try:
            return web.json_response(await newest(self._status.letters, views.MOST_LETTERS))
        except StoreError as error:
            return _bad_request(f"the state store cannot be used: {error}")

    async def _refusal(self, request: web.Request) -> web.Response:
        if request.query.get("started", self._started) != self._started:
            return _bad_request("the gateway has restarted since, and no longer has its record")
        if (explained := await views.refusal(self._status, _number(request.query.get("sequence", "")) or 0)) is None:
            return _bad_request("later refusals have taken the place of its record")
        return web.json_response(explained)

    # Most gateways are never asked, so the analysis is loaded only for a question.

    async def _explain(self, request: Request) -> object:
        from sluicegate.analysis.asking import with_answers
        from sluicegate.analysis.explain import explain

        return await with_answers(self._status.plugins, partial(explain, self._status.enforcer.revision, request, None))

    async def _who_can(self, request: Request) -> object:
        from sluicegate.analysis.grants import who_can

        return await self._reason(who_can, request)

    async def _what_can(self, request: Request) -> object:
        from sluicegate.analysis.grants import what_can

        return await self._reason(what_can, request)

    async def _reason(self, answer: Callable[[Revision, Request], dict[str, Any]], request: Request) -> object:
        """On another thread, so that traffic flows while all policies are looked at. It runs no filter."""
        async with self._reasoning:
            return views.grants(await asyncio.to_thread(answer, self._status.enforcer.revision.uncounted(), request))


async def _answer(answer: Callable[[Request], Awaitable[object]], request: web.Request) -> web.Response:
    from sluicegate.analysis.requests import parse_request

    try:
        fields = await request.json() if request.content_type == "application/json" else None
    except (ValueError, LookupError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return _bad_request("send a JSON object, as application/json")
    try:
        return web.json_response(await answer(parse_request(fields)))
    except InvalidInput as invalid:
        return _bad_request(*map(str, invalid.faults))


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 20 else None


async def _local_only(handler: Handler, request: web.Request) -> web.StreamResponse:
    objection = access.objection(request)
    response = web.Response(status=403, text=objection + "\n") if objection else await handler(request)
    response.headers.update(access.HEADERS)
    return response


async def _file(name: str, content_type: str, _: web.Request) -> web.Response:
    return web.Response(text=(files(__package__) / "static" / name).read_text("utf-8"), content_type=content_type)


def _bad_request(*errors: str) -> web.Response:
    return web.json_response({"errors": errors}, status=400)
