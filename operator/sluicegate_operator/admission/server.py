"""The HTTPS server behind kopf's admission handlers. kopf's own can neither change its certificate nor take 1 MiB."""

import asyncio
import ssl
from collections.abc import AsyncIterator

import kopf
import orjson
from aiohttp import web

_LARGEST_REVIEW = 8 * 2**20  # an old and a new object, of at most 3 MiB each


class WebhookServer:
    def __init__(self, host: str | None, port: int, context: ssl.SSLContext) -> None:
        self._host = host
        self._port = port
        self._context = context
        self.listening = False

    async def __call__(self, review: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        async def answer(request: web.Request) -> web.Response:
            try:
                verdict = await review(orjson.loads(await request.read()), webhook=request.match_info["handler"])
            except Exception as error:  # anything in the cluster can reach this port, and send anything
                raise web.HTTPBadRequest(text=f"Not an AdmissionReview for this webhook: {error!r}") from error
            response = web.Response(body=orjson.dumps(verdict), content_type="application/json")
            # The API server would use a kept connection after this replica has left the Service, right up to its
            # last moment, and does not repeat a review that met a closing one.
            response.force_close()
            return response

        application = web.Application(client_max_size=_LARGEST_REVIEW)
        application.router.add_post("/{handler:check|validate|inject}", answer)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            await web.TCPSite(runner, self._host, self._port, ssl_context=self._context).start()
            self.listening = True
            yield {}  # the chart owns the webhook configurations, so kopf needs no address
            await asyncio.Event().wait()
        finally:
            self.listening = False
            await runner.cleanup()
