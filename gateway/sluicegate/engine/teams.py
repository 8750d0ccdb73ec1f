"""Finding the teams of an endpoint among some manifests, and adding what they attach to its bundle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any

from sluicegate.engine.bundle import Bundle
from sluicegate.engine.delegating import Attachment, Team, Terms, attach
from sluicegate.engine.schemas import schema_references
from sluicegate.filters.chain import FilterCaller, call_here
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault
from sluicegate.resources.manifests import Attached, Manifests, Resource
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import MessagingPolicySpec


def home_of(endpoint: Resource[EndpointSpec]) -> str:
    """Also the namespace of every resource that gives none."""
    return endpoint.namespace or "default"


def is_a_teams(fault: Fault, endpoint: Resource[EndpointSpec]) -> bool:
    """Whether the fault is in another namespace than that of a delegating endpoint, and so must not hold it up."""
    return bool(endpoint.spec.delegations) and fault.namespace not in ("", home_of(endpoint))


def teams_of(manifests: Manifests, endpoint: Resource[EndpointSpec], faults: Iterable[Fault] = ()) -> Iterator[Team]:
    """The resources that `faults` are about count as invalid."""
    home = home_of(endpoint)
    invalid = {(fault.namespace, fault.resource) for fault in faults}
    owned: dict[str, list[Resource[Any]]] = defaultdict(list)
    unread: dict[str, list[str]] = defaultdict(list)
    for namespace, key in invalid:
        if key.startswith("MessagingPolicy/"):
            unread[namespace].append(key.partition("/")[2])
    asking = set(unread)
    for resource in manifests.resources:
        namespace, spec = resource.namespace or home, resource.spec
        if invalid and (namespace, str(resource)) in invalid:
            continue
        if isinstance(spec, MessagingPolicySpec):
            if all((each.name, each.namespace or namespace) != (endpoint.name, home) for each in spec.endpoints):
                continue
            asking.add(namespace)
        owned[namespace].append(resource)
    for namespace in sorted(asking):
        yield Team.of(namespace, manifests.labels_of(namespace), owned[namespace], unread[namespace])


def with_teams(
    bundle: Bundle,
    manifests: Manifests,
    earlier: Mapping[str, Attached] | None = None,
    faults: Iterable[Fault] = (),
    call: FilterCaller = call_here,
) -> Bundle:
    # What the operator has attached counts only in the document that it compiled for the endpoint.
    file = bundle.endpoint.origin and bundle.endpoint.origin.file
    given = {
        each.key: each for each in manifests.attached if each.resource.origin and each.resource.origin.file == file
    }
    if given or manifests.compiled:
        return joined(bundle, [Attachment(given)])
    terms, faults = Terms.of(bundle), tuple(faults)
    teams = teams_of(manifests, bundle.endpoint, faults)
    whole = joined(bundle, [attach(terms, team, earlier or {}, call=call) for team in teams])
    return replace(whole, detached=(*faults, *whole.detached))


def joined(bundle: Bundle, answers: Iterable[Attachment]) -> Bundle:
    """The endpoint's own list, and then each delegation's policies by namespace, priority and name."""
    attached: dict[str, Attached] = {}
    detached: list[Fault] = []
    for answer in answers:
        attached |= answer.attached
        detached += (each.fault for each in answer.detached.values())
    if not attached:
        return replace(bundle, detached=tuple(detached))
    places = {each.name: position for position, each in enumerate(bundle.endpoint.spec.delegations)}

    def order(each: Attached) -> tuple[int, str, int, str]:
        resource = each.resource
        priority = resource.spec.priority if each.delegation else 0
        return places.get(each.delegation, len(places)), resource.namespace, priority, resource.name

    ordered = sorted((each for each in attached.values() if each.delegation in ("", *places)), key=order)
    policies, filters, schemas = (
        [each.resource for each in ordered if isinstance(each.resource.spec, spec)]
        for spec in (MessagingPolicySpec, AccessFilterSpec, MessageSchemaSpec)
    )
    missing = [
        policy.fault(
            ("filters", position), f"AccessFilter {name!r} does not exist", "create it, or take it off the list"
        )
        for policy in policies
        for position, name in enumerate(policy.spec.filters)
        if f"AccessFilter/{name}" not in attached
    ]
    missing += (
        user.fault(path, f"MessageSchema {name!r} does not exist", "create it")
        for user in (*policies, *filters, *schemas)
        for path, name in schema_references(user.spec)
        if f"MessageSchema/{user.namespace}/{name}" not in attached
    )
    return replace(
        bundle,
        schemas=(*bundle.schemas, *schemas),
        messaging_policies=(*bundle.messaging_policies, *policies),
        filters=(*bundle.filters, *filters),
        missing=(*bundle.missing, *missing),
        revision=sha256(b"".join((bundle.revision.encode(), *(each.text for each in ordered)))).hexdigest()[:16],
        attached={each.key: each for each in ordered},
        detached=tuple(detached),
    )
