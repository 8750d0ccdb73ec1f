"""From manifests to a revision, or to every fault that stands in the way."""

from functools import partial

from sluicegate.engine.bundle import gather
from sluicegate.engine.revision import FilterCaller, Revision, call_here
from sluicegate.engine.validation import validate
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.manifests import Manifests


def compile_revision(
    manifests: Manifests, endpoint: str | None = None, previous: Revision | None = None, call: FilterCaller = call_here
) -> Revision:
    """Raises InvalidInput. What is unchanged since `previous` is taken over, with its counts."""
    known = {str(resource): resource.spec for resource in previous.bundle.resources} if previous else {}
    faults = list(manifests.faults)
    for resource in manifests.resources:
        if known.get(str(resource)) != resource.spec:
            meets_filter_types = isinstance(resource.spec, AccessFilterSpec | EndpointSpec)
            faults += call(partial(validate, resource)) if meets_filter_types else validate(resource)
    if faults:
        raise InvalidInput(faults)
    bundle = gather(manifests, manifests.endpoint(endpoint))
    if bundle.conflicts:
        raise InvalidInput(bundle.conflicts)
    return Revision(bundle, previous, call)
