"""One replica of the operator: its parts, and how they are joined."""

import asyncio
import logging
import time
from typing import Any, cast

import aiohttp
import kopf

from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import handlers, kinds
from sluicegate_operator.admission.certificate_manager import CertificateManager
from sluicegate_operator.admission.server import WebhookServer
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.cluster.election import Election
from sluicegate_operator.cluster.kopf_client import restart_failed_watches
from sluicegate_operator.cluster.resync import Resync
from sluicegate_operator.control.leader import Leader
from sluicegate_operator.health import serve_health
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.settings import Settings

logger = logging.getLogger(__name__)

_RESYNCS_MISSED_TO_FAIL = 4
_LONGEST_PASS = 300


class Replica:
    def __init__(self, settings: Settings, identity: str, session: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._identity = identity
        self._session = session
        self._leader: Leader | None = None
        self._quota = Quota(settings.max_namespace_mib)
        self._api = Api(session)
        self._cache = Cache(self._enqueue)
        self._resync = Resync(self._api, self._cache, settings.watch_namespace, settings.resync_seconds)
        self._certificates = CertificateManager(self._api, settings.namespace, settings.webhook)
        self._webhooks = WebhookServer(settings.bind, settings.webhook.port, self._certificates.context)
        self._election = Election(self._api, settings, identity, self._resync.soon)

    async def run(self) -> None:
        """Run until SIGTERM. A part that fails ends the process, for Kubernetes to restart."""
        address = self._settings.bind, self._settings.health_port
        async with serve_health(*address, liveness=self._why_not_alive, readiness=self._why_not_ready):
            await self._wait_for_crds()
            async with asyncio.TaskGroup() as group:
                parts = [
                    group.create_task(self._certificates.run(), name="certificate"),
                    group.create_task(self._resync.run(), name="resync"),
                    group.create_task(self._election.run(self._lead), name="election"),
                ]
                restart_failed_watches()
                watched = self._settings.watch_namespace
                kopf_tasks = await kopf.spawn_tasks(
                    registry=handlers.registry(
                        self._api, self._cache, self._resync.soon, self._settings.sidecar, self._quota, watched
                    ),
                    settings=handlers.kopf_settings(self._webhooks),
                    identity=cast(Any, self._identity),  # or kopf asks for a user name, which the image lacks
                    standalone=True,
                    clusterwide=not watched,
                    namespaces=[watched] if watched else [],
                )
                # Ours end first. kopf would wait for them, and for every task that they have started.
                await asyncio.wait(kopf_tasks, return_when=asyncio.FIRST_COMPLETED)
                for part in parts:
                    part.cancel()
            await kopf.run_tasks(kopf_tasks, ignored=asyncio.all_tasks() - set(kopf_tasks))

    async def _wait_for_crds(self) -> None:
        """kopf looks for them once, and Helm creates them along with this pod."""
        while True:
            try:
                served = (await self._api.get(f"/apis/{API_VERSION}") or {}).get("resources", ())
                if {kind.plural for kind in kinds.CUSTOM} <= {resource["name"] for resource in served}:
                    return
                logger.info("Waiting for the CRDs of %s.", API_VERSION)
            except ApiError as error:
                logger.warning("Waiting for the API server: %s", error)
            await asyncio.sleep(1)

    async def _lead(self) -> None:
        await self._resync.now()  # compiling from part of the resources would revoke the rest
        self._leader = Leader(self._api, self._cache, self._session, self._identity, self._quota)
        try:
            await self._leader.run()
        finally:
            self._leader = None

    def _enqueue(self, namespace: str) -> None:
        if self._leader:
            self._leader.enqueue(namespace)

    def _why_not_alive(self) -> str | None:
        silence = time.monotonic() - self._resync.succeeded_at
        if silence > _RESYNCS_MISSED_TO_FAIL * self._settings.resync_seconds:
            return f"the resources have not been listed for {silence:.0f} s"
        if self._leader and self._leader.longest_pass > _LONGEST_PASS:
            return "a namespace is stuck in reconciling"
        return None

    def _why_not_ready(self) -> str | None:
        if not self._certificates.ready:
            return "the webhooks have no certificate that the API server trusts"
        return None if self._webhooks.listening else "the webhooks are not listening"
