"""The two questions that the API server asks: may this resource be stored, and what must this pod become?"""

import contextlib
import logging
import re
from typing import Any, cast

import orjson

from sluicegate.engine.delegating import Team
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate_operator import engine, kinds, metrics, names
from sluicegate_operator.cluster.api import Api
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import endpoint_key
from sluicegate_operator.plan.filter_secrets import filter_secrets
from sluicegate_operator.plan.injection import Cause, Refusal, inject
from sluicegate_operator.plan.pods import is_gated
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.plan.team_warnings import asking, attachment_warnings
from sluicegate_operator.plan.validation import Form, Validation, compiled_form, key_of, validate_object
from sluicegate_operator.plan.warnings import warnings_about
from sluicegate_operator.settings import SidecarSettings

logger = logging.getLogger(__name__)

_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


async def review_resource(obj: Object, old: Object | None, cache: Cache, quota: Quota) -> Validation | None:
    """None for a change of metadata alone, which passes even on a resource that is invalid."""
    if _last_applied(obj) != _last_applied(old):
        with contextlib.suppress(ValueError):
            obj = _with_blanks(obj, {"spec": orjson.loads(_last_applied(obj)).get("spec", {})})
    if old and _written(obj) == _written(old):
        return None
    name = obj["metadata"].get("name") or f"{obj['metadata'].get('generateName', '')}x"
    obj = obj | {"metadata": obj["metadata"] | {"name": name}}
    namespace = obj["metadata"].get("namespace", "")
    stored = (each for kind in kinds.CUSTOM for each in cache.objects(kind, namespace).values())
    refusal = quota.refusal(key_of(obj), kinds.packed(obj), old and kinds.packed(old), stored)
    validation = refusal or await engine.compute_for_review(validate_object, obj)
    metrics.VALIDATIONS.labels("refused" if validation.faults else "allowed").inc()
    return validation


async def find_warnings(form: Form, cache: Cache, namespace: str) -> list[str]:
    stored = {kind: dict(cache.objects(kind, namespace)) for kind in kinds.CUSTOM}
    try:
        warnings = await engine.compute_for_review(warnings_about, form.resource, stored)
        if asked := asking(form.resource, namespace, stored):
            endpoints = {(home, name): cache.objects(kinds.ENDPOINT, home).get(name) for home, name in asked}
            team = Team(namespace, cache.labels(namespace))
            warnings += await engine.compute_for_review(attachment_warnings, form.resource, team, stored, endpoints)
        return warnings
    except Exception:  # a warning must never stand in the way of an edit
        logger.exception("Cannot look for warnings about %s.", form.resource)
        return []


def _written(obj: Object) -> Object:
    return {field: value for field, value in obj.items() if field not in ("metadata", "status")}


def _last_applied(obj: Object | None) -> str:
    return str(((obj or {}).get("metadata", {}).get("annotations") or {}).get(names.LAST_APPLIED_ANNOTATION, ""))


def _with_blanks(stored: Any, applied: Any) -> Any:
    """Put back what the user left blank.

    On an update, `kubectl apply` turns a blank `userIDs:` into the removal of the field, which would widen the policy.
    Only its annotation still shows what the file said.
    """
    if not isinstance(stored, dict) or not isinstance(applied, dict):
        return stored
    blanks = {field: None for field, value in applied.items() if value is None}
    return blanks | {field: _with_blanks(value, applied.get(field)) for field, value in stored.items()}


async def review_pod(
    api: Api, namespace: str, pod: Object, settings: SidecarSettings, cache: Cache | None = None
) -> Object:
    """The pod as it is to be stored. Raises Refusal."""
    name = pod["metadata"]["labels"][names.ENDPOINT_LABEL]
    try:
        spec, secrets = await _endpoint_spec(api, namespace, name), []
        if cache is not None:
            stored = (cache.objects(kind, namespace) for kind in (kinds.MESSAGING_POLICY, kinds.ACCESS_FILTER))
            secrets = filter_secrets(spec, *stored)
        injected = inject(pod, name, spec, settings, secrets)
    except Refusal as refusal:
        if is_gated(pod) and refusal.cause in (Cause.ENDPOINT_NOT_FOUND, Cause.ENDPOINT_INVALID):
            # It cannot start, and the leader replaces it as soon as it can. A refused ReplicaSet would back off.
            metrics.INJECTIONS.labels("deferred").inc()
            return pod
        metrics.INJECTIONS.labels(refusal.cause).inc()
        raise
    metrics.INJECTIONS.labels("injected").inc()
    return injected


async def _endpoint_spec(api: Api, namespace: str, name: str) -> EndpointSpec:
    # Labels are validated only after this webhook, and both go into a URL: `../` would reach any other object.
    well_formed = _OBJECT_NAME.fullmatch(namespace) and _OBJECT_NAME.fullmatch(name)
    # Asked of the API server and not the cache: the endpoint may have come in the same `kubectl apply` as the pod.
    endpoint = await api.get(kinds.ENDPOINT.path(namespace, name)) if well_formed else None
    if endpoint is None or "deletionTimestamp" in endpoint["metadata"]:
        problem = f"there is no MessagingEndpoint {name!r} in namespace {namespace!r}"
        raise Refusal(Cause.ENDPOINT_NOT_FOUND, f"{problem}; apply it first, or mend the label {names.ENDPOINT_LABEL}")
    config_map = await api.get(kinds.CONFIG_MAP.path(namespace, names.config_map_name(name)))
    return await engine.compute_for_review(_latest_valid_spec, name, endpoint, config_map)


def _latest_valid_spec(name: str, endpoint: Object, config_map: Object | None) -> EndpointSpec:
    validation = validate_object(endpoint)
    form = validation.form
    if not form and config_map and (last_good := configmaps.unpack(config_map).get(endpoint_key(name))):
        form = compiled_form(last_good)
    if not form:
        raise Refusal(Cause.ENDPOINT_INVALID, f"its endpoint cannot be used: {validation.problem.message}")
    return cast(EndpointSpec, form.resource.spec)
