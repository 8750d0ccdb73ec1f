"""The routes behind `sluicegate dead-letters` and `sluicegate client`. They are no promise to other programs.

A request is a JSON object. The answer is lines of JSON: progress, and last a `result` or an `error`.
"""

import contextlib
import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from sluicegate.admin.clients import client_view
from sluicegate.admin.console import access
from sluicegate.admin.letters import views
from sluicegate.admin.letters.replaying import Report
from sluicegate.admin.status import Status
from sluicegate.state.backend import StoreError
from sluicegate.state.letters import Selection, UnknownLetter, batches

# No script can set a header that begins with `Sec-` (Fetch, "forbidden request-header"), and no form sets any.
COMMAND_HEADER = "Sec-Sluicegate-Command"

log = logging.getLogger("sluicegate")


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    ids: list[str] = []
    all: bool = False
    filter: str | None = None
    client: str | None = None
    stage: str | None = None
    since: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    dry_run: bool = False

    @property
    def selection(self) -> Selection:
        return Selection(self.ids, self.filter, self.client, self.stage, self.since)

    def named(self) -> Selection:
        """For a command that changes something, where naming nothing must not mean everything."""
        if bool(self.ids) == self.all:
            raise _Misuse("give either IDs or --all")
        return self.selection


class _Misuse(Exception):
    pass


_Command = Callable[[Status, _Request, Report], Awaitable[object]]


def routes(status: Status) -> list[web.RouteDef]:
    commands: dict[str, _Command] = {
        "dead-letters/list": _list,
        "dead-letters/show": _show,
        "dead-letters/drop": _drop,
        "dead-letters/replay": _replay,
        "client": _client,
    }
    return [web.post(f"/commands/{name}", partial(_serve, status, command)) for name, command in commands.items()]


async def _serve(status: Status, command: _Command, request: web.Request) -> web.StreamResponse:
    if access.objection(request):
        return web.Response(status=403, text="commands are served to loopback only; use kubectl exec or port-forward\n")
    if COMMAND_HEADER not in request.headers or "Origin" in request.headers:
        return web.Response(status=403, text="commands are served to the sluicegate command only\n")
    try:
        asked = _Request.model_validate_json(await request.read())
    except ValueError:
        return web.Response(status=400, text="the request is not understood; use the gateway's own version\n")
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl", **access.HEADERS})
    await response.prepare(request)

    async def report(line: dict[str, object]) -> None:
        await response.write(json.dumps(line).encode() + b"\n")

    with contextlib.suppress(ConnectionError):  # the command was interrupted, which ends its work
        try:
            await status.workers.ask(_settle_letters)
            await report({"result": await command(status, asked, report)})
        except StoreError as error:
            await report({"error": f"the state store cannot be used: {error}"})
        except UnknownLetter as unknown:
            await report({"error": f"no dead letter has the ID {unknown}", "hint": "see sluicegate dead-letters list"})
        except _Misuse as misuse:
            await report({"error": str(misuse)})
    return response


async def _settle_letters(status: Status) -> None:
    """The store then holds just what a worker would have shown."""
    await status.letters.finish()


async def _list(status: Status, asked: _Request, report: Report) -> object:
    async for page in views.listing(status.letters, asked.selection):
        await report(page)
    return {}


async def _show(status: Status, asked: _Request, _: Report) -> object:
    if len(asked.ids) != 1:
        raise _Misuse("give one ID")
    return await views.whole(status.letters, asked.ids[0])


async def _drop(status: Status, asked: _Request, report: Report) -> object:
    letters, selection = status.letters, asked.named()
    names = await letters.select(selection)
    if (asked.filter, asked.client, asked.stage) != (None, None, None):  # otherwise damaged ones go too
        names = [name async for page in letters.summaries(names, selection) for name in page]
    sizes, dropped = await letters.sizes(), 0
    try:
        for batch in batches(names, sizes):
            dropped += await letters.forget(batch, sizes)
            await report({"done": dropped, "of": len(names)})
    finally:
        log.info("dead letters dropped", extra={"fields": {"dropped": dropped}})
    return {"dropped": dropped}


async def _replay(status: Status, asked: _Request, report: Report) -> object:
    return asdict(await status.replayer.replay(asked.named(), asked.dry_run, report))


async def _client(status: Status, asked: _Request, _: Report) -> object:
    if not asked.client:
        raise _Misuse("give a client's ID, or the user name of one that has none")
    return await client_view(status, asked.client)
