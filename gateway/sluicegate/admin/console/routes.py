"""The console's routes. They are the page's own, and no promise to other programs."""

import asyncio
import time
from functools import partial
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from sluicegate.admin.console import access, views
from sluicegate.admin.status import Status
from sluicegate.resources.faults import InvalidInput

_FILES = {
    "/": ("index.html", "text/html"),
    "/console/console.css": ("console.css", "text/css"),
    "/console/icon.svg": ("icon.svg", "image/svg+xml"),
    **{
        f"/console/{name}": (name, "text/javascript")
        for name in ("main.js", "dom.js", "policies.js", "traffic.js", "explain.js")
    },
}


class Console:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._started = time.time()
        self._searching = asyncio.Lock()  # one pass over the clients at a time

    def routes(self) -> list[web.RouteDef]:
        pages: dict[str, Handler] = {path: partial(_file, *file) for path, file in _FILES.items()}
        pages |= {
            "/console/activity": self._activity,
            "/console/configuration": self._configuration,
            "/console/clients": self._clients,
        }
        reads = [web.get(path, partial(_local_only, handler)) for path, handler in pages.items()]
        return [*reads, web.post("/console/explain", partial(_local_only, self._explain))]

    async def _activity(self, request: web.Request) -> web.Response:
        after = request.query.get("after", "0")
        if not (after.isascii() and after.isdecimal() and len(after) < 20):
            return _bad_request("after: must be a whole number")
        return web.json_response(views.activity(self._status, int(after)) | {"started": self._started})

    async def _configuration(self, _: web.Request) -> web.Response:
        return web.json_response(views.configuration(self._status.enforcer.revision))

    async def _clients(self, request: web.Request) -> web.Response:
        async with self._searching:
            return web.json_response(await views.clients(self._status.connections, request.query.get("search", "")))

    async def _explain(self, request: web.Request) -> web.Response:
        from sluicegate.analysis.explain import explain  # most gateways are never asked
        from sluicegate.analysis.requests import parse_request

        try:
            fields = await request.json() if request.content_type == "application/json" else None
        except (ValueError, LookupError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            return _bad_request("send a JSON object, as application/json")
        try:
            return web.json_response(explain(self._status.enforcer.revision, parse_request(fields)))
        except InvalidInput as invalid:
            return _bad_request(*map(str, invalid.faults))


async def _local_only(handler: Handler, request: web.Request) -> web.StreamResponse:
    objection = access.objection(request)
    response = web.Response(status=403, text=objection + "\n") if objection else await handler(request)
    response.headers.update(access.HEADERS)
    return response


async def _file(name: str, content_type: str, _: web.Request) -> web.Response:
    return web.Response(text=(files(__package__) / "static" / name).read_text("utf-8"), content_type=content_type)


def _bad_request(*errors: str) -> web.Response:
    return web.json_response({"errors": errors}, status=400)
