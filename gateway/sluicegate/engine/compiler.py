"""From manifests to a revision, or to every fault that stands in the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sluicegate.engine.bundle import Bundle, as_deleted, gather
from sluicegate.engine.revision import FilterCaller, Revision, call_here
from sluicegate.engine.validation import conflicts, validate
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import DeletedPolicy, Manifests, Resource
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.values import Model

_NAMES_A_PLUGIN = (("spec", "type"), ("spec", "version"))


def compile_revision(
    manifests: Manifests, endpoint: str | None = None, previous: Revision | None = None, call: FilterCaller = call_here
) -> Revision:
    """Raises InvalidInput. What is unchanged since `previous` is taken over, with its counts."""
    earlier = previous.bundle if previous else None
    known = {str(each): each.spec for each in earlier.resources if str(each) not in earlier.invalid} if earlier else {}
    faults = list(manifests.faults)
    of_filters: list[Fault] = []
    for resource in manifests.resources:
        if known.get(str(resource)) == resource.spec:
            continue
        judge = partial(validate, resource, manifests.compiled)
        for fault in call(judge) if isinstance(resource.spec, AccessFilterSpec | EndpointSpec) else judge():
            (of_filters if manifests.compiled and is_excused(resource, fault) else faults).append(fault)
    if faults:
        raise InvalidInput(faults)
    chosen = manifests.endpoint(endpoint)
    if manifests.compiled:  # the operator has remembered what was deleted, and has judged what is missing
        return Revision(with_denials(gather(manifests, chosen), of_filters), previous, call)
    return Revision(valid_bundle(manifests, chosen, _if_deleted(earlier) if earlier else ()), previous, call)


def is_excused(resource: Resource[Model], fault: Fault) -> bool:
    """An earlier release may have compiled a filter that is now invalid. An absent plugin is no such case."""
    return isinstance(resource.spec, AccessFilterSpec | MessageSchemaSpec) and fault.field not in _NAMES_A_PLUGIN


def valid_bundle(manifests: Manifests, endpoint: Resource[EndpointSpec], gone: Iterable[DeletedPolicy] = ()) -> Bundle:
    """For resources that are each valid alone. Raises InvalidInput if the endpoint cannot enforce what it lists."""
    bundle = gather(manifests, endpoint, gone)
    if faults := [*bundle.unseen, *conflicts(bundle)]:
        raise InvalidInput(faults)
    return bundle


def with_denials(bundle: Bundle, of_filters: Iterable[Fault] = ()) -> Bundle:
    """The bundle as a cluster runs it, where a policy denies if it or one of its filters is invalid."""
    invalid: dict[str, Fault] = {}
    for fault in (*of_filters, *conflicts(bundle)):
        invalid.setdefault(fault.resource, fault)
    for policy in bundle.messaging_policies if invalid else ():
        for position, name in enumerate(policy.spec.filters):
            if cause := invalid.get(f"AccessFilter/{name}"):
                invalid.setdefault(str(policy), policy.fault(("filters", position), f"is invalid: {cause}"))
    return replace(bundle, invalid=invalid)


def _if_deleted(bundle: Bundle) -> Iterator[DeletedPolicy]:
    yield from map(as_deleted, (*bundle.connection_policies, *bundle.messaging_policies))
    yield from bundle.deleted.values()
