"""A filter type that asks an HTTP service, and so is async."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp

from sluicegate.plugin import AsyncCheck, Client, FilterType, Message, QueryError, Verdict


class Entitlement(FilterType):
    """Passes a message if the service at the query's URL says that this client may have it."""

    name = "Entitlement"

    async def start(self) -> None:
        self._session = aiohttp.ClientSession()  # one pool of connections for all filters of this type

    async def close(self) -> None:
        await self._session.close()

    def compile(self, query: str, options: Mapping[str, str]) -> AsyncCheck:
        for option in options:
            raise QueryError(f"{option!r} is not an option", "remove it", option=option)
        url = query.strip()
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
            raise QueryError("this is not an HTTP URL", "write one such as http://entitlements:8080/check")

        async def check(message: Message, client: Client) -> Verdict:
            question = {"user": client.user, "clientID": client.id, "destination": message.destination}
            # What goes wrong here is no verdict. It is raised, so that the message stays with its sender.
            async with self._session.post(url, json=question, allow_redirects=False) as response:
                allowed = (await response.json())["allowed"] if response.status == 200 else None
            if not isinstance(allowed, bool):
                raise ConnectionError("the service gave no verdict")
            return Verdict.PASS if allowed else Verdict.REJECT

        return check

    def compile_rule(self, query: str) -> AsyncCheck:
        """A subscriber or a team must not choose where the gateway sends requests."""
        raise QueryError("Entitlement is only for the filters of the endpoint's owner")
