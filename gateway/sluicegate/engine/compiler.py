"""From manifests to a revision, or to every fault that stands in the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sluicegate.engine.bundle import Bundle, as_deleted, gather
from sluicegate.engine.revision import Revision
from sluicegate.engine.teams import is_a_teams, with_teams
from sluicegate.engine.validation import conflicts, validate
from sluicegate.filters.chain import FilterCaller, call_here
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import DeletedPolicy, Manifests, Resource, is_attached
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
    if earlier and not manifests.compiled:
        known |= {key: each.as_written().spec for key, each in earlier.attached.items() if key in known}
    for resource in (*manifests.resources, *(each.resource for each in manifests.attached)):
        keys = str(resource), f"{resource.kind}/{resource.namespace}/{resource.name}"
        if resource.spec in map(known.get, keys):
            continue
        judge = partial(validate, resource, manifests.compiled)
        for fault in call(judge) if isinstance(resource.spec, AccessFilterSpec | EndpointSpec) else judge():
            (of_filters if manifests.compiled and is_excused(resource, fault) else faults).append(fault)
    try:
        chosen = manifests.endpoint(endpoint)
    except InvalidInput as unclear:
        raise InvalidInput(faults or unclear.faults) from None
    if not all(is_a_teams(fault, chosen) for fault in faults):
        raise InvalidInput(faults)
    if manifests.compiled:  # the operator has remembered what was deleted, and has judged what is missing
        return Revision(with_denials(with_teams(gather(manifests, chosen), manifests), of_filters), previous, call)
    return Revision(valid_bundle(manifests, chosen, earlier, faults, call), previous, call)


def is_excused(resource: Resource[Model], fault: Fault) -> bool:
    """An earlier release may have compiled a filter that is now invalid. An absent plugin excuses only a team's."""
    is_filter = isinstance(resource.spec, AccessFilterSpec | MessageSchemaSpec)
    return is_filter and (fault.field not in _NAMES_A_PLUGIN or is_attached(resource.name))


def valid_bundle(
    manifests: Manifests,
    endpoint: Resource[EndpointSpec],
    earlier: Bundle | None = None,
    of_teams: Iterable[Fault] = (),
    call: FilterCaller = call_here,
) -> Bundle:
    """For resources that are each valid alone, except `of_teams`.

    Raises InvalidInput if the endpoint cannot enforce what it lists. A team's policy in that state denies instead.
    """
    bundle = gather(manifests, endpoint, _if_deleted(earlier) if earlier else ())
    if faults := [*bundle.unseen, *conflicts(bundle)]:
        raise InvalidInput(faults)
    bundle = with_teams(bundle, manifests, earlier.attached if earlier else {}, of_teams, call)
    return with_denials(bundle) if bundle.attached else bundle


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
    policies = (*bundle.connection_policies, *bundle.messaging_policies)
    yield from (as_deleted(each) for each in policies if not is_attached(each.name))
    yield from bundle.deleted.values()
