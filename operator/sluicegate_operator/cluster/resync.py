"""Lists everything that the operator watches: at the start, at intervals, and whenever a watch may have had a gap."""

import asyncio
import logging
import time

from sluicegate_operator import kinds, metrics
from sluicegate_operator.clock import wait_for_event
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.cluster.cache import Cache, stripped

logger = logging.getLogger(__name__)

_LEAST_PAUSE = 1.0


class Resync:
    def __init__(self, api: Api, cache: Cache, namespace: str | None, interval: float) -> None:
        self._api = api
        self._cache = cache
        self._namespace = namespace
        self._interval = interval
        self._wanted = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self.succeeded_at = time.monotonic()

    def soon(self) -> None:
        self._wanted.set()

    async def now(self) -> None:
        """Return once the cache holds everything that existed at the call, however long the API server needs."""
        async with self._one_at_a_time:
            while True:
                try:
                    for kind in kinds.watched(self._namespace):
                        await self._list(kind)
                    break
                except ApiError as error:
                    logger.warning("Cannot list resources, and will try again: %s", error)
                    await asyncio.sleep(_LEAST_PAUSE)
        self.succeeded_at = time.monotonic()
        metrics.LAST_RESYNC.set_to_current_time()

    async def run(self) -> None:
        while True:
            await wait_for_event(self._wanted, self._interval)
            await asyncio.sleep(_LEAST_PAUSE)  # lets a burst of requests share one list
            self._wanted.clear()
            await self.now()

    async def _list(self, kind: kinds.Kind) -> None:
        self._cache.begin_list(kind)
        items: list[kinds.Object] = []
        async for page in self._api.pages(kind, self._namespace):
            items += (stripped(kind, item) for item in page["items"])
            version = page["metadata"]["resourceVersion"]
        self._cache.finish_list(kind, items, version)
