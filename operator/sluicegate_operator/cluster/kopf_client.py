"""Makes kopf's client as tolerant as kubectl. Left alone, it takes passing faults of the API server for final."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from dataclasses import fields
from typing import Any

import kopf
from kopf._cogs.clients import watching

logger = logging.getLogger(__name__)

_PAUSE = 1.0


class Login(kopf.ConnectionInfo):
    # kopf never again accepts credentials equal to some that met a 401, though the same token usually works next time.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def as_ssl_context(self) -> ssl.SSLContext:
        """From Python 3.13 the default refuses a CA without key usage, as some clusters have. All else is verified."""
        context = super().as_ssl_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


def log_in() -> Login:
    found = kopf.login_via_client(logger=logger, settings=kopf.OperatorSettings())
    if found is None:
        raise kopf.LoginError("The kubernetes package is missing; install the extra named operator.")
    return Login(**{field.name: getattr(found, field.name) for field in fields(found)})


async def log_in_for_kopf(memo: kopf.Memo, **_: Any) -> Login:
    if memo.get("logged_in"):
        await asyncio.sleep(_PAUSE)  # or a lasting 401 would be retried as fast as it is answered
    memo["logged_in"] = True
    return log_in()


def restart_failed_watches() -> None:
    """kopf has no setting for this: after a watch's ERROR event other than 410 it stops watching for good."""
    watch = watching.continuous_watch

    async def tolerant(**arguments: Any) -> AsyncIterator[Any]:
        try:
            async for event in watch(**arguments):
                yield event
        except watching.WatchingError as error:
            logger.warning("A watch failed, and will start over: %s", error)
            await asyncio.sleep(_PAUSE)

    watching.continuous_watch = tolerant
