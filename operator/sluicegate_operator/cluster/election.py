"""Elects the one replica that reconciles, through a Lease. kopf's peering would need a CRD, and pause the watches."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine

from sluicegate_operator import kinds, metrics
from sluicegate_operator.clock import timestamp
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.kinds import Object
from sluicegate_operator.settings import Settings

logger = logging.getLogger(__name__)

_RENEW_EVERY = 2
_RETRY_EVERY = 1


class Election:
    def __init__(self, api: Api, settings: Settings, identity: str, on_recovery: Callable[[], None]) -> None:
        """`on_recovery` is called when the API server answers again after a failure."""
        self._api = api
        self._namespace = settings.namespace
        self._name = settings.lease_name
        self._path = kinds.LEASE.path(self._namespace, self._name)
        self._duration = settings.lease_seconds
        self._renew_within = self._duration * 2 / 3  # a leader that cannot renew stops well before another may start
        self._identity = identity
        self._on_recovery = on_recovery
        self._failing = False
        # Expiry is judged by how long the Lease has looked the same here, as nodes' clocks may disagree.
        self._seen: Object = {}
        self._seen_at = 0.0

    async def run(self, lead: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `lead` for as long as this replica holds the Lease, again each time that it wins it."""
        try:
            while True:
                asked_at = _now()
                if await self._try_to_hold():
                    await self._serve_term(lead, asked_at)
                await asyncio.sleep(_RETRY_EVERY)
        finally:
            await self._release()

    async def _serve_term(self, lead: Callable[[], Coroutine[None, None, None]], won_at: float) -> None:
        logger.info("This replica now reconciles.")
        metrics.LEADER.set(1)
        async with asyncio.TaskGroup() as group:
            leading = group.create_task(lead(), name="leading")
            await self._renew_until_lost(won_at)
            leading.cancel()
        metrics.LEADER.set(0)
        logger.warning("This replica lost the Lease, and no longer reconciles.")

    async def _renew_until_lost(self, won_at: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(won_at + self._renew_within) as term:
                while self._seen.get("holderIdentity") == self._identity:
                    await asyncio.sleep(_RETRY_EVERY if self._failing else _RENEW_EVERY)
                    asked_at = _now()
                    if await self._try_to_hold():
                        term.reschedule(asked_at + self._renew_within)

    async def _try_to_hold(self) -> bool:
        try:
            held = await self._claim()
        except ApiError as error:
            if not error.is_outdated and not self._failing:
                logger.warning("Cannot reach the Lease: %s", error)
                self._failing = True
            return False
        if self._failing:
            self._failing = False
            self._on_recovery()
        return held

    async def _claim(self) -> bool:
        lease = await self._api.get(self._path)
        spec = (lease or {}).get("spec", {})
        if spec != self._seen:
            self._seen, self._seen_at = spec, _now()
        holder = spec.get("holderIdentity")
        term = spec.get("leaseDurationSeconds") or self._duration  # the holder's, which a rollout may have changed
        if holder and holder != self._identity and _now() < self._seen_at + term:
            return False
        now = timestamp("microseconds")
        claim: Object = {"holderIdentity": self._identity, "leaseDurationSeconds": self._duration, "renewTime": now}
        if holder != self._identity:
            claim |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        if lease is None:
            fresh = {"metadata": {"name": self._name}, "spec": claim}
            lease = await self._api.create(kinds.LEASE.path(self._namespace), fresh)
        else:
            lease = await self._api.patch(self._path, {"spec": claim}, of=lease)
        self._seen, self._seen_at = lease["spec"], _now()
        return True

    async def _release(self) -> None:
        """Spare the next leader the wait."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2):
                lease = await self._api.get(self._path)
                if lease and lease.get("spec", {}).get("holderIdentity") == self._identity:
                    await self._api.patch(self._path, {"spec": {"holderIdentity": None}}, of=lease)


def _now() -> float:
    return asyncio.get_running_loop().time()
