"""What a change of configuration means: the access gained and lost, and what else is different."""

from collections import Counter
from collections.abc import Iterator

from sluicegate.analysis.diff.access import gains
from sluicegate.analysis.diff.connections import dropped_connections
from sluicegate.analysis.diff.inputs import changed_inputs
from sluicegate.analysis.diff.report import Difference, Entry
from sluicegate.analysis.diff.settings import changed_settings
from sluicegate.analysis.diff.treatment import changed_treatment
from sluicegate.analysis.reasoning.search import Reasoner
from sluicegate.analysis.revisions import all_faults, revision_of
from sluicegate.engine.bundle import gather
from sluicegate.engine.revision import Revision
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.vocabulary import Mode

__all__ = ["Difference", "Entry", "compare", "compare_manifests", "endpoint_pairs"]


def compare(old: Revision, new: Revision) -> Difference:
    difference = Difference()
    if old.id != new.id:
        reasoner = Reasoner(new, old)
        difference.add(gains(reasoner, old, new, "gained"))
        difference.add(gains(reasoner, new, old, "lost"))
        difference.add(changed_treatment(reasoner, old, new))
        difference.add(changed_inputs(reasoner, old, new))
        difference.add(changed_settings(old, new))
        difference.add(dropped_connections(old, new, difference.of("lost")))
    return difference


def compare_manifests(old: Manifests, new: Manifests, endpoint: str | None = None) -> Difference:
    """Compare one endpoint, or all of them. Raises InvalidInput."""
    difference = Difference()
    for before, after in endpoint_pairs(old, new, endpoint):
        difference.add(compare(before, after).entries)
    return difference


def endpoint_pairs(old: Manifests, new: Manifests, wanted: str | None) -> Iterator[tuple[Revision, Revision]]:
    """Each endpoint before and after. Raises InvalidInput."""
    before, after = _revisions(old, wanted), _revisions(new, wanted)
    if not before and not after:
        new.endpoint(wanted)  # raises, saying which there are
    if len(before) == len(after) == 1:
        yield from zip(before.values(), after.values(), strict=True)
        return
    for name in before | after:
        yield before.get(name) or _closed(after[name]), after.get(name) or _closed(before[name])


def _revisions(manifests: Manifests, wanted: str | None) -> dict[str, Revision]:
    if faults := all_faults(manifests):
        raise InvalidInput(faults)
    endpoints = list(manifests.all(EndpointSpec))
    names = Counter(endpoint.name for endpoint in endpoints)
    revisions = {}
    for endpoint in endpoints:
        full_name = f"{endpoint.namespace}/{endpoint.name}"
        if wanted in (None, endpoint.name, full_name):
            revisions[full_name if names[endpoint.name] > 1 else endpoint.name] = revision_of(manifests, endpoint)
    return revisions


def _closed(revision: Revision) -> Revision:
    """Stands in for an endpoint that is not there: the same one, granting nothing."""
    endpoint = revision.bundle.endpoint
    nothing = {"connection_policies": (), "messaging_policies": (), "mode": Mode.ENFORCE}
    closed = Resource(endpoint.kind, endpoint.name, endpoint.spec.model_copy(update=nothing), endpoint.namespace)
    return Revision(gather(Manifests((*revision.bundle.filters, *revision.bundle.schemas)), closed))
