"""Brings one namespace to what its resources ask for. Every pass starts from all of them, never from one event."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from sluicegate_operator import engine, kinds, names
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.cluster.cache import Cache, stripped
from sluicegate_operator.control.reporter import Reporter
from sluicegate_operator.control.teams import Teams
from sluicegate_operator.control.tracker import GatewayTracker
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import Compilation, Configuration, endpoint_key
from sluicegate_operator.plan.conditions import Status
from sluicegate_operator.plan.namespace import NamespacePlan
from sluicegate_operator.plan.pods import GatewayPod, read_pod
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.plan.services import service_ports
from sluicegate_operator.plan.status import Rollout, statuses
from sluicegate_operator.plan.team_status import reply_to, with_replies
from sluicegate_operator.plan.validation import Key, key_of

logger = logging.getLogger(__name__)

_KINDS = {kind.name: kind for kind in kinds.CUSTOM}
_WRITES_AT_ONCE = 8
_REPLACE_EVERY = 3  # or a missing webhook would have pods deleted as fast as they are made


class Reconciler:
    def __init__(
        self,
        namespace: str,
        api: Api,
        cache: Cache,
        tracker: GatewayTracker,
        reporter: Reporter,
        quota: Quota,
        teams: Teams,
    ) -> None:
        self._namespace = namespace
        self._api = api
        self._cache = cache
        self._tracker = tracker
        self._reporter = reporter
        self._teams = teams
        self._plan = NamespacePlan(quota)
        self._reported: dict[Key, tuple[str, Status]] = {}
        self._may_replace_at = 0.0
        self._write_slots = asyncio.Semaphore(_WRITES_AT_ONCE)

    async def reconcile(self) -> bool:
        """Make one pass, and return whether everything that it tried succeeded."""
        resources = {
            key_of(obj): obj
            for kind in kinds.CUSTOM
            for obj in self._objects(kind).values()
            if "deletionTimestamp" not in obj["metadata"]  # another's finalizer does not delay a revocation
        }
        pods = [pod for obj in self._objects(kinds.POD).values() if (pod := read_pod(obj))]
        pods_of: dict[str, list[GatewayPod]] = defaultdict(list)
        for pod in pods:
            pods_of[pod.endpoint].append(pod)
        self._tracker.track(pods)
        await engine.compute_in_turns(self._plan.validate(resources))
        await engine.compute_in_turns(self._plan.ask(self._namespace, resources))
        self._teams.ask(self._namespace, self._plan.requests)
        asked = {name: self._teams.requests_to((self._namespace, name)) for name in self._objects(kinds.ENDPOINT)}
        labels = {team: self._cache.labels(team) for requests in asked.values() for team in requests}
        config_maps = dict(self._objects(kinds.CONFIG_MAP))
        compilations = await engine.compute(self._plan.update, resources, config_maps, pods, asked, labels)
        configurations = {name: found.configuration for name, found in compilations.items() if found.configuration}
        outcomes = await asyncio.gather(
            *(
                self._program(name, configuration, resources.get(endpoint_key(name)), pods_of[name])
                for name, configuration in configurations.items()
            )
        )
        errors = dict(zip(configurations, outcomes, strict=True))
        rollouts = [
            self._rollout(name, compilation, errors.get(name), pods_of[name])
            for name, compilation in sorted(compilations.items())  # so that every leader words a message alike
        ]
        replies = {
            name: {team: reply_to(team, request, rollout) for team, request in asked[name].items() if request}
            for name, rollout in zip(sorted(compilations), rollouts, strict=True)
            if name in asked
        }
        self._teams.reply(self._namespace, replies)
        self._report(resources, rollouts)
        return await self._reconcile_chart_gateways(configurations, pods) and not any(outcomes)

    def _objects(self, kind: kinds.Kind) -> Mapping[str, Object]:
        return self._cache.objects(kind, self._namespace)

    async def _program(
        self, name: str, configuration: Configuration, endpoint: Object | None, pods: Sequence[GatewayPod]
    ) -> str | None:
        """Make the endpoint's ConfigMap current, or return why that failed."""
        if endpoint:
            owners = [kinds.reference_to(endpoint) | {"controller": True}]
        else:
            owners = [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid} for pod in pods]
            owners.sort(key=lambda owner: owner["name"])
        wanted = configmaps.config_map(name, configuration.revision, configuration.payload, owners)
        found = self._objects(kinds.CONFIG_MAP).get(wanted["metadata"]["name"])
        rewritten = found is None or not configmaps.has_content(found, wanted)
        if found is None or configmaps.repaired(found, wanted):
            try:
                async with self._write_slots:
                    self._cache.observe(kinds.CONFIG_MAP, await self._write(found, wanted))
            except ApiError as error:
                if "is being terminated" not in str(error):
                    logger.warning("Cannot write the ConfigMap of %s/%s: %s", self._namespace, name, error)
                return f"Cannot write the ConfigMap: {error}"
        self._tracker.expect(pods, configuration, rewritten=rewritten)
        if rewritten:
            logger.info("Endpoint %s/%s is now revision %s.", self._namespace, name, configuration.revision)
        if rewritten and endpoint is None:
            await self._announce_deletion(name, pods)
        return None

    async def _write(self, found: Object | None, wanted: Object) -> Object:
        try:
            return await self._write_over(found, wanted)
        except ApiError as error:
            if not error.is_outdated:
                raise
        # The cache is behind, or cannot see the ConfigMap because its label was taken off.
        actual = await self._api.get(kinds.CONFIG_MAP.path(self._namespace, wanted["metadata"]["name"]))
        return await self._write_over(actual and stripped(kinds.CONFIG_MAP, actual), wanted)

    async def _write_over(self, found: Object | None, wanted: Object) -> Object:
        path = kinds.CONFIG_MAP.path(self._namespace, wanted["metadata"]["name"])
        if found and not found.get("immutable"):
            replacement = configmaps.repaired(found, wanted)
            return await self._api.replace(path, replacement) if replacement else found
        if found:
            await self._api.delete(path, found["metadata"]["uid"])
        return await self._api.create(kinds.CONFIG_MAP.path(self._namespace), wanted)

    async def _announce_deletion(self, name: str, pods: Sequence[GatewayPod]) -> None:
        message = f"{endpoint_key(name)} was deleted, so this pod's gateway refuses every client."
        for pod in pods:
            if pod.serving and (obj := self._objects(kinds.POD).get(pod.name)):
                await self._reporter.post_event(obj, "EndpointDeleted", message, warning=True)

    def _rollout(self, name: str, compilation: Compilation, error: str | None, pods: Sequence[GatewayPod]) -> Rollout:
        reports = self._tracker.reports(pods)
        history = self._plan.histories[name]
        history.forget_revisions_except({report.revision for report in reports.values() if report})
        return Rollout(
            endpoint_key(name), compilation, error, pods, reports, history.revisions, self._tracker.exposed(pods)
        )

    def _report(self, resources: Mapping[Key, Object], rollouts: Sequence[Rollout]) -> None:
        generations = {key: obj["metadata"]["generation"] for key, obj in resources.items()}
        earlier, self._reported = self._reported, {}
        found, requests = statuses(generations, self._plan.validations, rollouts), self._plan.requests
        replies = {endpoint: self._teams.reply_from(endpoint, self._namespace) for endpoint in requests}
        # Endpoints come first in `resources`, and what is reported last is written first.
        for key, status in reversed(with_replies(found, self._namespace, requests, replies).items()):
            kind, metadata = _KINDS[resources[key]["kind"]], resources[key]["metadata"]
            latest = self._objects(kind).get(metadata["name"])
            if latest and latest["metadata"]["uid"] == metadata["uid"]:
                self._reported[key] = latest["metadata"]["resourceVersion"], status
                if kind is kinds.ENDPOINT or self._reported[key] != earlier.get(key):
                    self._reporter.report(kind, latest, status)

    async def _reconcile_chart_gateways(
        self, configurations: Mapping[str, Configuration], pods: list[GatewayPod]
    ) -> bool:
        """Do for the chart's `gateways:` what it cannot do without knowing their endpoints."""
        try:
            for name, service in list(self._objects(kinds.SERVICE).items()):
                configuration = configurations.get(service["metadata"]["labels"][names.PORTS_LABEL])
                if configuration and (ports := service_ports(service, configuration.spec)):
                    path = kinds.SERVICE.path(self._namespace, name)
                    written = await self._api.patch(path, {"spec": {"ports": ports}}, of=service)
                    self._cache.observe(kinds.SERVICE, written)
            declared = {name for name in configurations if endpoint_key(name) in self._plan.validations}
            if waiting := [pod for pod in pods if pod.gated and pod.endpoint in declared]:
                if time.monotonic() < self._may_replace_at:
                    return False
                self._may_replace_at = time.monotonic() + _REPLACE_EVERY
                for pod in waiting:
                    # It has never run. Its ReplicaSet makes another, which the webhook can now fill in.
                    await self._api.delete(kinds.POD.path(self._namespace, pod.name), pod.uid)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                logger.warning("Cannot complete a gateway of the chart: %s", error)
            return False
        return True
