"""The keys that an issuer publishes at a URL: cached, renewed, and kept through an outage."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable

import aiohttp

from sluicegate.credentials.certificates import explain
from sluicegate.credentials.key_sets import LARGEST_KEY_SET, KeySet, KeySetError
from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError
from sluicegate.tasks import Tasks

FETCH_SECONDS = 5.0  # well within the time that a client has to log in
RENEWAL_SECONDS = 300.0  # so long can a key that the issuer has withdrawn still be believed
PAUSE_SECONDS = 5.0  # after a fetch that a token caused, and after one that failed

_HEADERS = {"Accept": "application/jwk-set+json, application/json, */*;q=0.1", "Accept-Encoding": "identity"}

log = logging.getLogger("sluicegate")


class PublishedKeys:
    def __init__(self, issuer: str, url: str, ca_secret: str | None, keyring: Keyring, tasks: Tasks) -> None:
        self._issuer, self._url, self._ca_secret, self._keyring, self._tasks = issuer, url, ca_secret, keyring, tasks
        self.keys: KeySet | None = None
        self.error = ""  # of the last fetch
        self._waiting: list[Callable[[], None]] | None = None  # for the fetch under way
        self._renew_at = self._askable_at = 0.0

    def renew_if_due(self) -> None:
        if self._waiting is None and time.monotonic() >= self._renew_at:
            self._start([])

    def ask(self, then: Callable[[], None]) -> None:
        """Call `then` after a fetch, or at once if there was one just now: anyone can make up a key ID."""
        if self._waiting is not None:
            self._waiting.append(then)
        elif time.monotonic() >= self._askable_at:
            self._askable_at = time.monotonic() + PAUSE_SECONDS
            self._start([then])
        else:
            then()

    def _start(self, waiting: list[Callable[[], None]]) -> None:
        self._waiting = waiting
        self._tasks.start("token keys", self._renew(waiting))

    async def _renew(self, waiting: list[Callable[[], None]]) -> None:
        earlier, self._renew_at = self.error, time.monotonic() + PAUSE_SECONDS
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                self._adopt(KeySet(await self._fetch(), is_secret=False))
        except (KeySetError, SecretError, aiohttp.ClientError, OSError, ValueError) as error:
            self.error = _describe(error)
        finally:
            self._waiting = None
        self._renew_at = time.monotonic() + (PAUSE_SECONDS if self.error else RENEWAL_SECONDS)
        if self.error and self.error != earlier:
            log.warning("token keys unavailable", extra={"fields": {"issuer": self._issuer, "error": self.error}})
        elif earlier and not self.error:
            log.info("token keys available", extra={"fields": {"issuer": self._issuer}})
        for then in waiting:
            then()

    def _adopt(self, keys: KeySet) -> None:
        if keys.passed_over and keys.passed_over != (self.keys and self.keys.passed_over):
            log.warning("token keys passed over", extra={"fields": {"issuer": self._issuer, "error": keys.passed_over}})
        self.keys, self.error = keys, ""

    async def _fetch(self) -> bytes:
        context = self._keyring.for_dialling(self._ca_secret).value
        async with (
            aiohttp.ClientSession(auto_decompress=False) as session,
            # A redirect could lead away from TLS, or to a host that the endpoint does not name.
            session.get(self._url, headers=_HEADERS, ssl=context, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise KeySetError(f"has HTTP status {response.status}")
            body = bytearray()
            while len(body) <= LARGEST_KEY_SET and (piece := await response.content.readany()):
                body += piece
            return bytes(body)


def _describe(error: Exception) -> str:
    """Never the URL, whose query may hold a credential."""
    if isinstance(error, KeySetError):
        return f"the answer from jwksURL {error}"
    if isinstance(error, TimeoutError):
        return f"jwksURL did not answer within {FETCH_SECONDS:.0f} s"
    if isinstance(error.__cause__, ssl.SSLError):
        return f"TLS to jwksURL failed: {explain(error.__cause__)}"
    if isinstance(error, SecretError | aiohttp.ClientConnectorError):
        return str(error)
    return f"jwksURL gave no usable answer ({type(error).__name__})"
