"""Giving a dead letter to the broker, and then to the store."""

import asyncio
import contextlib
from collections.abc import Sequence

from sluicegate.cache import Cache
from sluicegate.dialects.base import Destination
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.pending import Dispatch
from sluicegate.net.broker_errors import BrokerError
from sluicegate.protocols.pool import OwnPublisher
from sluicegate.state.backend import StoreError
from sluicegate.state.letters import Letters

_MOST_REMEMBERED = 10_000  # letters of retained messages, which then cost a subscriber no look at the store


class Sender:
    def __init__(self, enforcer: Enforcer, publisher: OwnPublisher, letters: Letters) -> None:
        self._enforcer, self._publisher, self._letters = enforcer, publisher, letters
        self._under_way: dict[str, asyncio.Task[str]] = {}
        self._sent: Cache[str, None] = Cache(_MOST_REMEMBERED)

    async def send(self, dispatch: Dispatch, forms: Sequence[Envelope]) -> str:
        """What went wrong, or "". All subscribers of a retained message share one letter, and its fate."""
        letter = dispatch.letter
        if not letter.is_of_retained_message:
            return await self._send(dispatch, forms)
        if letter.id in self._sent:
            return ""
        if letter.id not in self._under_way:
            self._under_way[letter.id] = asyncio.create_task(self._send_once(dispatch, forms))
        return await self._under_way[letter.id]

    async def _send_once(self, dispatch: Dispatch, forms: Sequence[Envelope]) -> str:
        name, is_kept = dispatch.letter.id, False
        try:
            with contextlib.suppress(StoreError):
                is_kept = await self._letters.has(name)
            trouble = "" if is_kept else await self._send(dispatch, forms)
        finally:
            del self._under_way[name]
        if not trouble:
            self._sent.put(name, None)
        return trouble

    async def _send(self, dispatch: Dispatch, forms: Sequence[Envelope]) -> str:
        """The broker comes first. A message whose letter it refuses is sent again, and would be kept each time."""
        target = dispatch.target
        try:
            await self._publisher.publish_first_that_fits(Destination(target.space, target.name), forms)
        except BrokerError as error:
            return str(error)
        self._enforcer.records.dead_letters += 1
        await self._letters.keep(dispatch.letter)
        return ""
