"""Validates one resource alone, with the gateway's own parser and compiler."""

from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from sluicegate.engine.compiler import is_excused
from sluicegate.engine.schemas import schema_references
from sluicegate.engine.validation import validate
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import Resource
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan.conditions import Problem, Reason

Key = str
"""`Kind/name`, which is also how a fault names its resource."""


@dataclass(frozen=True, slots=True)
class Form:
    """A valid resource, and its canonical JSON. Two forms mean the same if their texts are equal."""

    resource: Resource[Model]
    text: bytes
    faults: tuple[Fault, ...] = ()  # of a filter that an earlier release compiled, and that is now invalid


@dataclass(frozen=True, slots=True, eq=False)
class Validation:
    """A form, or else the faults that prevent one."""

    form: Form | None
    faults: tuple[Fault, ...] = ()
    reason: Reason = Reason.INVALID

    @property
    def problem(self) -> Problem:
        return Problem(self.reason, Problem.invalid(self.faults).message)


def key_of(obj: Object) -> Key:
    return f"{obj['kind']}/{obj['metadata']['name']}"


def is_block(key: Key) -> bool:
    return key.startswith(f"{kinds.CLIENT_BLOCK.name}/")


def validate_object(obj: Object) -> Validation:
    written = {field: value for field, value in obj.items() if field != "status"}
    metadata = {"name": obj["metadata"]["name"], "annotations": obj["metadata"].get("annotations") or {}}
    try:
        resource = parse_resource(written | {"metadata": metadata})
        if faults := validate(resource):
            return Validation(None, tuple(faults))
        return Validation(Form(resource, orjson.dumps(resource.manifest())))
    except InvalidInput as invalid:
        return Validation(None, invalid.faults)
    except Exception as error:  # a plugin may raise anything, and one resource must not stop the others
        return Validation(None, (Fault(f"cannot be compiled: {error!r}", resource=key_of(obj)),))


def compiled_form(text: bytes) -> Form | None:
    """A resource of a compiled configuration, as far as a gateway of this release would load it."""
    try:
        resource = parse_resource(orjson.loads(text))
        is_policy = isinstance(resource.spec, ConnectionPolicySpec | MessagingPolicySpec)
        faults = () if is_policy else tuple(validate(resource, compiled=True))
    except Exception:  # as above
        return None
    return Form(resource, text, faults) if all(is_excused(resource, fault) for fault in faults) else None


def references(resource: Resource[Model]) -> Iterator[Key]:
    spec = resource.spec
    if isinstance(spec, EndpointSpec):
        yield from (f"{kinds.CONNECTION_POLICY.name}/{name}" for name in spec.connection_policies)
        yield from (f"{kinds.MESSAGING_POLICY.name}/{name}" for name in spec.messaging_policies)
        yield from (f"{kinds.ACCESS_FILTER.name}/{name}" for each in spec.delegations for name in each.filters)
    if isinstance(spec, EndpointSpec | MessagingPolicySpec):
        yield from (f"{kinds.ACCESS_FILTER.name}/{name}" for name in spec.filters)
    yield from (f"{kinds.MESSAGE_SCHEMA.name}/{name}" for _, name in schema_references(spec))
