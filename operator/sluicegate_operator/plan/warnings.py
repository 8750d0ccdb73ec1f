"""What the webhook warns of as one resource is applied. Stored objects are packed, as in the cache."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import cast

import orjson

from sluicegate.analysis.check import blocks, warnings_for
from sluicegate.engine.bundle import gather
from sluicegate.engine.validation import conflicts
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Kind, Object
from sluicegate_operator.plan.validation import references, validate_object

# Each review compiles its context anew, on the thread that revocations need too.
LARGEST_CONTEXT = 100
_MOST_CONTEXT_BYTES = 256 * 2**10
_MOST_WARNINGS = 20
_KINDS = {kind.name: kind for kind in kinds.CUSTOM}
_USERS = {  # through which kinds, in turn, an endpoint may use one of this kind
    kinds.ACCESS_FILTER.name: (kinds.MESSAGING_POLICY,),
    kinds.MESSAGE_SCHEMA.name: (kinds.MESSAGE_SCHEMA, kinds.ACCESS_FILTER, kinds.MESSAGING_POLICY),
}

Stored = Mapping[Kind, Mapping[str, Object]]


def warnings_about(resource: Resource[Model], stored: Stored) -> list[str]:
    """Among too many others, a resource gets only the warnings that need few of them."""
    warnings: list[str] = []
    context: dict[str, Resource[Model]] = {}
    for endpoint in _endpoints(resource, stored):
        others, is_whole = _used_by(endpoint, resource, stored), True
        if others is None:
            endpoint, is_whole = _narrowed(endpoint, resource), False
            others = _used_by(endpoint, resource, stored) or {}
        bundle = gather(Manifests((others | {str(resource): resource}).values()), endpoint)
        if is_whole and resource in bundle.resources:
            context |= others | {str(endpoint): endpoint}
        warnings += (
            f"On {endpoint} this cannot be enforced, and lets nothing through: {fault}"
            for fault in conflicts(bundle)
            if str(resource) in (fault.resource, str(endpoint)) or _breaks(resource, fault.field)
        )
    if isinstance(resource.spec, EndpointSpec):
        warnings += islice(_absent_policies(resource.spec, stored), _MOST_WARNINGS)
    if isinstance(resource.spec, ClientBlockSpec):
        warnings += map(str, blocks.warnings(cast(Resource[ClientBlockSpec], resource), stored[kinds.ENDPOINT]))
    warnings += map(str, warnings_for(resource, context.values() if len(context) <= LARGEST_CONTEXT else ()))
    return [" ".join(warning.split()) for warning in warnings[:_MOST_WARNINGS]]


def _breaks(resource: Resource[Model], field: tuple[str | int, ...]) -> bool:
    """Whether a fault at this field of another resource may come from the resource, as a schema that it uses."""
    return resource.kind == kinds.MESSAGE_SCHEMA.name and field[-1:] in (("schema",), ("query",), ("definition",))


def _absent_policies(spec: EndpointSpec, stored: Stored) -> Iterator[str]:
    listed = {kinds.CONNECTION_POLICY: spec.connection_policies, kinds.MESSAGING_POLICY: spec.messaging_policies}
    for kind, names in listed.items():
        for name in names[:-1]:
            if name not in stored[kind]:
                yield (
                    f"{kind.name} {name!r} does not exist, and others are listed after it; "
                    "unless it was deleted while listed, this change takes effect only when it arrives"
                )


def _endpoints(resource: Resource[Model], stored: Stored) -> Iterator[Resource[EndpointSpec]]:
    """Those that may use the resource. Searching their text is cheap, and a filter may be used through a policy."""
    if isinstance(resource.spec, EndpointSpec):
        yield cast(Resource[EndpointSpec], resource)
        return
    names = [orjson.dumps(resource.name)]
    for kind in _USERS.get(resource.kind, ()):
        users = (name for name, obj in stored[kind].items() if any(each in obj["spec"] for each in names))
        names += [orjson.dumps(name) for name in islice(users, LARGEST_CONTEXT)]
    using = (obj for obj in stored[kinds.ENDPOINT].values() if any(name in obj["spec"] for name in names))
    if isinstance(spec := resource.spec, ClientBlockSpec):
        using = (obj for name, obj in stored[kinds.ENDPOINT].items() if spec.covers(name))
    for obj in islice(using, _MOST_WARNINGS):
        if endpoint := parsed_endpoint(obj["metadata"]["name"], obj["spec"]):
            yield endpoint


@lru_cache(maxsize=8)
def parsed_endpoint(name: str, spec: bytes) -> Resource[EndpointSpec] | None:
    """Kept, as each of the thousands of policies of one apply meets the same endpoint."""
    return cast(Resource[EndpointSpec] | None, parsed(kinds.ENDPOINT.name, name, spec))


def parsed(kind: str, name: str, spec: bytes) -> Resource[Model] | None:
    manifest = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": orjson.loads(spec)}
    form = validate_object(manifest).form
    return form.resource if form else None


def _used_by(
    endpoint: Resource[EndpointSpec], resource: Resource[Model], stored: Stored
) -> dict[str, Resource[Model]] | None:
    """All that the endpoint uses once `resource` is stored, or None if that is too much."""
    if len(endpoint.spec.messaging_policies) + len(endpoint.spec.connection_policies) > LARGEST_CONTEXT:
        return None
    used: dict[str, Resource[Model]] = {}
    waiting, size = list(references(endpoint)), 0
    for key in waiting:  # which grows meanwhile
        kind, _, name = key.partition("/")
        found = resource if key == str(resource) else None
        if key not in used and not found and (obj := stored[_KINDS[kind]].get(name)):
            size += len(obj["spec"])
            if size > _MOST_CONTEXT_BYTES or len(used) > LARGEST_CONTEXT:
                return None
            found = parsed(kind, name, obj["spec"])
        if found and key not in used:
            used[key] = found
            waiting += references(found)
    return used


def _narrowed(endpoint: Resource[EndpointSpec], resource: Resource[Model]) -> Resource[EndpointSpec]:
    """The endpoint without the messaging policies that cannot bear on the resource's validity."""
    listed = resource.kind == kinds.MESSAGING_POLICY.name and resource.name in endpoint.spec.messaging_policies
    spec = endpoint.spec.model_copy(update={"messaging_policies": (resource.name,) if listed else ()})
    return replace(endpoint, spec=spec)
