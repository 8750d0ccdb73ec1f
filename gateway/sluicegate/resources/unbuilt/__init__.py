"""Fields that the models describe and the gateway does not enforce yet. They are refused, never ignored."""

from collections.abc import Iterator

from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Resource
from sluicegate.resources.unbuilt import http, identity, state, stomp
from sluicegate.resources.values import Model

# A path without list positions, and `=value` where only that value is affected.
_UNBUILT = {*http.FIELDS, *identity.FIELDS, *state.FIELDS, *stomp.FIELDS}


def unbuilt_fields(resource: Resource[Model]) -> Iterator[Fault]:
    for path in _find(resource.spec.manifest(), ()):
        yield resource.fault(path, "is not supported by this version", "remove it")


def _find(value: object, path: FieldPath) -> Iterator[FieldPath]:
    name = ".".join(step for step in path if isinstance(step, str))
    if name in _UNBUILT or (isinstance(value, str) and f"{name}={value}" in _UNBUILT):
        yield path
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(inner, (*path, step))
