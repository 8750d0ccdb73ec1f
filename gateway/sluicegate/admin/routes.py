"""The admin port. Probes, status and metrics name no client, so they are served to any address; the console is not."""

import asyncio
from contextlib import AsyncExitStack

from aiohttp import web

from sluicegate.admin import commands, metrics
from sluicegate.admin.console.routes import Console
from sluicegate.admin.status import Status
from sluicegate.net.addresses import listening_socket

MOST_CONNECTIONS = 32  # past it the oldest is closed, so stalled ones keep no probe out
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


async def serve_admin(address: tuple[str, int], status: Status, cleanup: AsyncExitStack) -> None:
    """Raises OSError."""

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if status.is_ready else web.Response(text="not ready\n", status=503)

    async def report(_: web.Request) -> web.Response:
        return web.json_response(
            {
                "endpoint": status.enforcer.revision.name,
                "revision": status.revision,
                "error": status.error,
                "connections": status.connections.total,
            }
        )

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await metrics.exposition(status), headers={"Content-Type": _METRICS_TYPE})

    app = web.Application()
    for path, handler in (("/healthz", health), ("/readyz", readiness), ("/status", report), ("/metrics", scrape)):
        app.router.add_get(path, handler)
    app.add_routes(Console(status).routes())
    app.add_routes(commands.routes(status))
    listening = listening_socket(*address)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    cleanup.push_async_callback(runner.cleanup)
    assert runner.server is not None
    server, loop = runner.server, asyncio.get_running_loop()

    def make_room() -> None:
        for transport in [each.transport for each in server.connections if each.transport][: 1 - MOST_CONNECTIONS]:
            transport.abort()

    def accept() -> asyncio.Protocol:
        loop.call_soon(make_room)  # by then those that were accepted just before this one are listed
        return server()

    cleanup.callback((await loop.create_server(accept, sock=listening)).close)
