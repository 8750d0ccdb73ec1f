"""What can go wrong with a request that the gateway itself makes of the broker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate.engine.decisions import Refusal

ANSWER_SECONDS = 10.0


class BrokerError(Exception):
    """The broker cannot be reached, or did not do what was asked. The text says why."""


class NoAnswer(BrokerError):
    """The broker did not answer in time."""


@asynccontextmanager
async def in_time(seconds: float = ANSWER_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise NoAnswer(f"the broker did not answer within {seconds:.0f} s") from None


class BrokerRefusal(BrokerError):
    """The broker answered, and said no."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


class LoginRefused(BrokerError):
    """The broker does not accept the credentials."""


class NotSent(BrokerRefusal):
    """The broker could not have taken the message, so it never got it."""
