"""Tracks running gateways: has their kubelets refresh each change at once, and polls which revision they run.

A kubelet refreshes a mounted ConfigMap about once a minute, but at once when the pod itself changes. So each pod is
annotated after its ConfigMap is written, and again if the kubelet saw the two changes in the other order.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import aiohttp
import orjson
from yarl import URL

from sluicegate_operator import kinds, names
from sluicegate_operator.clock import timestamp, wait_for_event
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.control.exposure import ExposureCheck
from sluicegate_operator.plan.compilation import Configuration
from sluicegate_operator.plan.pods import GatewayPod
from sluicegate_operator.plan.status import Report

logger = logging.getLogger(__name__)

_QUICKEST_POLL, _SLOWEST_POLL = 0.1, 10.0
_MISSES_TO_UNREACHABLE = 3
_REFRESHES = 5  # 1, 2, 4 and 8 s apart; then the kubelet's own sync takes over, and an idle operator writes nothing
_LONGEST_ANSWER = 2**20


class GatewayTracker:
    """The gateways of one namespace."""

    def __init__(
        self,
        api: Api,
        session: aiohttp.ClientSession,
        namespace: str,
        on_change: Callable[[], None],
        group: asyncio.TaskGroup,
    ) -> None:
        self._new_poller = partial(_Poller, api, session, namespace, on_change)
        self._group = group
        self._pollers: dict[str, _Poller] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def track(self, pods: Iterable[GatewayPod]) -> None:
        present = {pod.uid: pod for pod in pods if pod.injected and pod.address}
        for uid in self._pollers.keys() - present.keys():
            del self._pollers[uid]
            self._tasks.pop(uid).cancel()
        for uid, pod in present.items():
            if uid in self._pollers:
                self._pollers[uid].update(pod)
            else:
                self._pollers[uid] = self._new_poller(pod)
                self._tasks[uid] = self._group.create_task(self._pollers[uid].run(), name=f"polling {pod.name}")

    def expect(self, pods: Iterable[GatewayPod], configuration: Configuration, *, rewritten: bool) -> None:
        """The pods' ConfigMap holds `configuration`, and with `rewritten` has only just been given it."""
        for pod in pods:
            if poller := self._pollers.get(pod.uid):
                poller.expect(configuration.revision, rewritten)
                poller.exposure.follow(pod, configuration.spec)

    def exposed(self, pods: Iterable[GatewayPod]) -> Mapping[str, Sequence[int]]:
        """By pod name, the ports at which its broker answers without the gateway."""
        return {pod.name: self._pollers[pod.uid].exposure.open_ports for pod in pods if pod.uid in self._pollers}

    def reports(self, pods: Iterable[GatewayPod]) -> Mapping[str, Report | None]:
        """By pod name, for the gateways that run: those that answer, and those that should."""
        found = ((pod, self._pollers[pod.uid].report) for pod in pods if pod.uid in self._pollers)
        return {pod.name: report for pod, report in found if pod.serving or (report and report.revision)}


class _Poller:
    def __init__(
        self, api: Api, session: aiohttp.ClientSession, namespace: str, on_change: Callable[[], None], pod: GatewayPod
    ) -> None:
        self._api = api
        self._session = session
        self._path = kinds.POD.path(namespace, pod.name)
        self._pod = pod
        self._on_change = on_change
        self._wake = asyncio.Event()
        self._woken_at = time.monotonic()
        self._wanted: str | None = None
        self._misses = 0
        self._refreshes = 0
        self._refresh_at: float | None = None
        self.report: Report | None = None
        self.exposure = ExposureCheck(pod, on_change)

    def update(self, pod: GatewayPod) -> None:
        if pod != self._pod:
            if pod.serving and self.report == Report(None):
                self.report, self._misses = None, 0  # its silence was only that of starting up
            self._pod = pod
            self._poll_soon()

    def expect(self, revision: str, rewritten: bool) -> None:
        if rewritten or revision != self._wanted:
            self._wanted, self._refreshes, self._refresh_at = revision, 0, 0.0 if rewritten else None
            self._poll_soon()

    def _poll_soon(self) -> None:
        self._woken_at = time.monotonic()
        self._wake.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self.exposure.run())
            await self._poll()

    async def _poll(self) -> None:
        while True:
            self._wake.clear()
            if self._refresh_at is not None and self._refresh_at <= time.monotonic():
                await self._refresh()
            answer = await self._ask()
            self._record(answer)
            if self._wake.is_set():
                continue  # the answer may be from before the latest change
            if answer and answer.revision == self._wanted:
                self._refreshes, self._refresh_at = 0, None
            elif answer and self._wanted and not self._refreshes:
                self._refresh_at = 0.0
            eager = min(_QUICKEST_POLL + (time.monotonic() - self._woken_at) / 20, _SLOWEST_POLL / 2)
            await wait_for_event(self._wake, _SLOWEST_POLL if answer == Report(self._wanted) else eager)

    async def _refresh(self) -> None:
        self._refreshes += 1
        self._refresh_at = time.monotonic() + 2 ** (self._refreshes - 1) if self._refreshes < _REFRESHES else None
        annotations = {names.REFRESHED_ANNOTATION: timestamp("milliseconds")}
        try:
            await self._api.patch(self._path, {"metadata": {"annotations": annotations}})
        except ApiError as error:
            if not error.is_outdated:
                logger.warning("Cannot hurry a change to its gateway: %s", error)

    async def _ask(self) -> Report | None:
        url = URL.build(scheme="http", host=self._pod.address or "", port=self._pod.admin_port, path="/status")
        try:
            async with self._session.get(url, allow_redirects=False, timeout=aiohttp.ClientTimeout(total=3)) as answer:
                content = bytearray()
                while len(content) < _LONGEST_ANSWER and (chunk := await answer.content.readany()):
                    content += chunk
            status = orjson.loads(content)
            revision, error = status["revision"], status["error"]
        except (aiohttp.ClientError, OSError, ValueError, KeyError, TypeError):
            return None
        return Report(revision, str(error)[:1024] if error else None) if isinstance(revision, str) else None

    def _record(self, answer: Report | None) -> None:
        self._misses = 0 if answer else self._misses + 1
        report = answer or (Report(None) if self._misses >= _MISSES_TO_UNREACHABLE else self.report)
        if report != self.report:
            self.report = report
            self._on_change()
