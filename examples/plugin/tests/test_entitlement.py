"""The filter before a real HTTP server. Run with `pytest examples/plugin/tests`, once the package is installed."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from sluicegate_example_filters.entitlement import Entitlement

from sluicegate.plugin import Client, QueryError, Verdict, try_filter


async def service(request):
    question = await request.json()
    if question["user"] == "outage":
        return web.json_response({"allowed": True}, status=503)
    if question["user"] == "vague":
        return web.json_response({"allowed": "no"})
    return web.json_response({"allowed": (question["user"], question["destination"]) == ("ana", "prices/gold")})


async def verdict(user, destination):
    application, entitlement = web.Application(), Entitlement()
    application.router.add_post("/check", service)
    async with TestServer(application) as server:
        check = try_filter(entitlement, str(server.make_url("/check")))
        await entitlement.start()
        try:
            return await check("1900", client=Client(user=user), destination=destination)
        finally:
            await entitlement.close()


def test_the_service_decides():
    assert asyncio.run(verdict("ana", "prices/gold")) is Verdict.PASS
    assert asyncio.run(verdict("ana", "prices/oil")) is Verdict.REJECT


@pytest.mark.parametrize("user", ["outage", "vague"])
def test_anything_but_a_clear_answer_is_a_fault(user):
    with pytest.raises(ConnectionError):
        asyncio.run(verdict(user, "prices/gold"))


def test_the_query_is_a_url_that_no_subscriber_chooses():
    with pytest.raises(QueryError, match="not an HTTP URL"):
        try_filter(Entitlement, "entitlements:8080")
    with pytest.raises(QueryError, match="only for"):
        Entitlement().compile_rule("http://entitlements/check")
