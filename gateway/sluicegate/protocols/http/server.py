"""Taking HTTP connections, and finding the route for each request."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import cast

import orjson
import yaml
from aiohttp import web

from sluicegate import __version__
from sluicegate.engine.login import Peer
from sluicegate.protocols.broker_client import DriverHost
from sluicegate.protocols.http import browsing, controlling, publishing, reading, subscribing
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import Allowance
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.pool import Pool
from sluicegate.resources.vocabulary import Protocol

Route = Callable[[Call], Awaitable[web.StreamResponse]]

_OPENAPI = "/openapi.json"
# A key that ends in a slash is followed by a name.
_ROUTES: Mapping[str, Mapping[str, Route]] = {
    "/topics": {"GET": subscribing.subscribe},
    "/topics/": {"GET": subscribing.subscribe, "POST": publishing.publish},
    "/queues/": {"GET": browsing.browse, "POST": publishing.send},
    "/subscriptions/": {"DELETE": controlling.end_subscription},
}


class HttpServer:
    def __init__(self, host: DriverHost) -> None:
        self._host, self._server = host, web.Server(self._handle)
        self._pool, self._allowance = Pool(host.dialer), Allowance(host.enforcer)

    def accept(self, peer: Peer) -> asyncio.Protocol:
        return Connection(self._server, self._host, self._pool, peer)

    def close(self) -> None:
        self._pool.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(Connection, request.protocol)
        with connection.answering():
            try:
                response = await self._answer(request, connection)
            except Problem as problem:
                response = problem.response()
        if connection.is_ending:
            response.force_close()
        return response

    async def _answer(self, request: web.BaseRequest, connection: Connection) -> web.StreamResponse:
        path = request.rel_url.raw_path
        if path == _OPENAPI:
            _check_method(request, {"GET": None})
            return web.Response(body=_openapi(), content_type="application/json")
        kind, slash, name = path[1:].partition("/")
        routes = _ROUTES.get(f"/{kind}{slash}")
        if routes is None or (slash and not name):
            raise Problem(404, f"there is no such route; see {_OPENAPI}")
        _check_method(request, routes)
        # A browser adds its user's password or certificate, and its place in the network, to any page's form.
        if request.method != "GET" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            peer = connection.peer_of(request)
            if not peer.origin or peer.foreign_origin(self._host.enforcer.revision):
                raise Problem(403, "a page of another origin may not write here, unless the listener's origins list it")
        name = reading.fit(reading.unescape(name, "the path"), "the path")
        try:
            caller = await connection.caller(request)
            call = Call(request, connection, caller, name, self._allowance)
            return await routes[request.method](call)
        except Problem as problem:
            if not connection.has_logged_in:
                self._host.enforcer.records.connections[Protocol.HTTP, False] += problem.status not in (400, 501)
                problem.closes = True  # or it could stay counted without ever logging in
            raise


def _check_method(request: web.BaseRequest, allowed: Mapping[str, object]) -> None:
    if request.method not in allowed:
        raise Problem(405, f"this route takes {' and '.join(allowed)}", headers={"Allow": ", ".join(allowed)})


@cache
def _openapi() -> bytes:
    document = yaml.safe_load((files(__package__) / "openapi.yaml").read_bytes())
    document["info"]["version"] = __version__
    return orjson.dumps(document)
