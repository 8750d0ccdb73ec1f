"""Everything that kopf calls. It only watches and dispatches: it keeps no state in objects, and adds no finalizers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import kopf

from sluicegate_operator import kinds
from sluicegate_operator.admission.reviews import find_warnings, review_pod, review_resource
from sluicegate_operator.admission.server import WebhookServer
from sluicegate_operator.cluster.api import Api
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.cluster.kopf_client import log_in_for_kopf
from sluicegate_operator.kinds import Kind
from sluicegate_operator.plan.injection import Refusal
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.settings import SidecarSettings


def registry(
    api: Api, cache: Cache, on_relist: Callable[[], None], sidecar: SidecarSettings, quota: Quota, namespace: str | None
) -> kopf.OperatorRegistry:
    handlers = kopf.OperatorRegistry()
    kopf.on.login(registry=handlers)(log_in_for_kopf)

    def watch(kind: Kind) -> None:
        @kopf.on.event(kind.api_version, kind.plural, id=kind.plural, registry=handlers)
        async def observe(event: Any, **_: Any) -> None:
            cache.observe(kind, event["object"], deleted=event["type"] == "DELETED")
            if event["type"] is None:  # the watch started over, and will not say what was deleted meanwhile
                on_relist()

    async def validate(body: Any, param: Any = None, **context: Any) -> None:
        old = context["old"]
        validation = await review_resource(dict(body), old and dict(old), cache, quota)
        if validation and validation.faults:
            raise kopf.AdmissionError("\n".join(map(str, validation.faults)), code=400)
        if validation and validation.form and param == "validate":
            context["warnings"].extend(await find_warnings(validation.form, cache, body["metadata"]["namespace"]))

    @kopf.on.mutate(kinds.POD.api_version, kinds.POD.plural, id="inject", operations=["CREATE"], registry=handlers)
    async def inject(body: Any, patch: kopf.Patch, **_: Any) -> None:
        try:
            pod = await review_pod(api, body["metadata"]["namespace"], dict(body), sidecar, cache)
        except Refusal as refusal:
            raise kopf.AdmissionError(f"The pod cannot be given its gateway: {refusal}", code=400) from refusal
        patch.fns.append(lambda stored: stored.update({"metadata": pod["metadata"], "spec": pod["spec"]}))

    for watched in kinds.watched(namespace):
        watch(watched)
    # The chart sends each resource to `check` before its schema is applied, and to `validate` once it is final.
    for custom, path in itertools.product(kinds.CUSTOM, ("check", "validate")):
        kopf.on.validate(custom.api_version, custom.plural, id=path, param=path, registry=handlers)(validate)
    return handlers


class _Backoffs:
    """Never runs out: kopf would exit, and take the webhooks with it. The liveness probe judges a long outage."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.5, 1, 2), itertools.repeat(3))


def kopf_settings(server: WebhookServer) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.admission.server = server
    settings.posting.enabled = False
    settings.scanning.disabled = True  # or it would need to watch every CRD and namespace
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = _Backoffs()
    # A watch that the server does not end on time has gone silent, and is replaced.
    settings.watching.server_timeout = 30
    settings.watching.client_timeout = 35
    settings.watching.chunk_size = 25  # an object may have 1.5 MB, and several times that once parsed
    settings.queueing.idle_timeout = 0.05  # kopf holds an object's last event for this long
    for kind in kinds.watched():
        if kind.selector:
            settings.watching.label_selectors[kind.api_version, kind.plural] = kind.selector
    return settings
