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
from sluicegate.protocols.http import browsing, controlling, publishing, reading, subscribing
from sluicegate.protocols.http.call import Call
from sluicegate.protocols.http.connection import Connection
from sluicegate.protocols.http.listing import Allowance
from sluicegate.protocols.http.logins import Logins, StompLogin
from sluicegate.protocols.http.problems import Problem
from sluicegate.protocols.mqtt.broker_client import open_client
from sluicegate.resources.vocabulary import Protocol
from sluicegate.server.host import ServerHost

Route = Callable[[Call], Awaitable[web.StreamResponse]]

_OPENAPI = "/openapi.json"
# A key that ends in a slash is followed by a name.
_ROUTES: Mapping[str, Mapping[str, Route]] = {
    "/topics": {"GET": subscribing.subscribe},
    "/topics/": {"GET": subscribing.subscribe, "POST": publishing.publish},
    "/queues/": {"GET": browsing.browse, "POST": publishing.send},
    "/subscriptions/": {"DELETE": controlling.end_subscription},
}


class HttpFront:
    def __init__(self, host: ServerHost) -> None:
        self._host = host
        self._server = web.Server(self._handle)
        self._mqtt = Logins(host.brokers, open_client)
        self._stomp = Logins(host.brokers, StompLogin.open)
        self._allowance = Allowance()

    def protocol(self, peer: Peer) -> asyncio.Protocol:
        return Connection(self._server, self._host, peer)

    async def close(self) -> None:
        await self._server.shutdown(0.1)
        self._mqtt.close()
        self._stomp.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(Connection, request.protocol)
        with connection.answering():
            try:
                response = await self._answer(request, connection)
            except Problem as problem:
                response = problem.response()
        if connection.is_parting:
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
            raise Problem(403, "a page of another origin may not write here")
        name = reading.fit(reading.unescape(name, "the path"), "the path")
        try:
            caller = await connection.caller(request)
            call = Call(request, connection, caller, name, self._mqtt, self._stomp, self._allowance)
            return await routes[request.method](call)
        except Problem as problem:
            if not connection.has_logged_in:
                self._host.gate.records.connections[Protocol.HTTP, False] += problem.status not in (400, 501)
                problem.closes = True  # or a stranger could keep a seat
            raise


def _check_method(request: web.BaseRequest, allowed: Mapping[str, object]) -> None:
    if request.method not in allowed:
        raise Problem(405, f"this route takes {' and '.join(allowed)}", headers={"Allow": ", ".join(allowed)})


@cache
def _openapi() -> bytes:
    document = yaml.safe_load((files(__package__) / "openapi.yaml").read_bytes())
    document["info"]["version"] = __version__
    return orjson.dumps(document)
