"""One term as leader: a reconciler for each namespace, run whenever something in it changes."""

import asyncio
import logging
import time

import aiohttp

from sluicegate_operator import metrics
from sluicegate_operator.clock import wait_for_event
from sluicegate_operator.cluster.api import Api
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.control.reconciler import Reconciler
from sluicegate_operator.control.reporter import Reporter
from sluicegate_operator.control.teams import Teams
from sluicegate_operator.control.tracker import GatewayTracker
from sluicegate_operator.plan.quota import Quota

logger = logging.getLogger(__name__)

_DEBOUNCE = 0.03  # lets the objects of one `kubectl apply` share a pass
_LONGEST_REST = 1.0
_FIRST_RETRY, _LAST_RETRY = 0.25, 10.0


class Leader:
    def __init__(self, api: Api, cache: Cache, session: aiohttp.ClientSession, identity: str, quota: Quota) -> None:
        self._api = api
        self._cache = cache
        self._session = session
        self._quota = quota
        self._reporter = Reporter(api, cache, identity)
        self._teams = Teams(cache, self.enqueue)
        self._group: asyncio.TaskGroup | None = None
        self._changed: dict[str, asyncio.Event] = {}
        self._passes_began: dict[str, float] = {}

    @property
    def longest_pass(self) -> float:
        """For how many seconds the oldest unfinished pass has run."""
        return time.monotonic() - min(self._passes_began.values(), default=time.monotonic())

    def enqueue(self, namespace: str) -> None:
        if self._group is None:
            return
        if namespace not in self._changed:
            self._changed[namespace] = asyncio.Event()
            self._group.create_task(self._reconcile_loop(namespace, self._group), name=f"reconciling {namespace}")
        self._changed[namespace].set()
        self._teams.follow_labels(namespace)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            try:
                for namespace in self._cache.namespaces():
                    self.enqueue(namespace)
                await self._reporter.run()
            finally:
                self._group = None

    async def _reconcile_loop(self, namespace: str, group: asyncio.TaskGroup) -> None:
        changed = self._changed[namespace]
        tracker = GatewayTracker(self._api, self._session, namespace, changed.set, group)
        reconciler = Reconciler(namespace, self._api, self._cache, tracker, self._reporter, self._quota, self._teams)
        retry = _FIRST_RETRY
        try:
            while namespace in self._cache.namespaces():
                await asyncio.sleep(_DEBOUNCE)
                changed.clear()
                began = time.monotonic()
                succeeded = await self._make_pass(namespace, reconciler)
                # A rest in proportion to the pass leaves most of the time to the webhooks during a flood of changes.
                await asyncio.sleep(min(3 * (time.monotonic() - began), _LONGEST_REST))
                if succeeded:
                    retry = _FIRST_RETRY
                    await changed.wait()
                else:
                    await wait_for_event(changed, retry)
                    retry = min(retry * 2, _LAST_RETRY)
            self._teams.ask(namespace, {})  # its last object has gone, and with it what it had attached
            self._teams.reply(namespace, {})
        finally:
            tracker.track(())
            del self._changed[namespace]

    async def _make_pass(self, namespace: str, reconciler: Reconciler) -> bool:
        self._passes_began[namespace] = time.monotonic()
        try:
            with metrics.RECONCILE_DURATION.time():
                succeeded = await reconciler.reconcile()
        except Exception:  # one namespace must not take the others with it
            logger.exception("Cannot reconcile namespace %s.", namespace)
            succeeded = False
        finally:
            del self._passes_began[namespace]
        metrics.RECONCILES.labels("success" if succeeded else "error").inc()
        return succeeded
