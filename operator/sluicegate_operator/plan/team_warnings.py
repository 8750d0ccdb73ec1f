"""What the webhook warns of as a policy that attaches itself, or one of its filters, is applied."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import cast

import orjson

from sluicegate.engine.bundle import gather
from sluicegate.engine.delegating import Policy, Team, Terms, attach, no_such_endpoint
from sluicegate.engine.teams import joined
from sluicegate.engine.validation import conflicts
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan.teams import EndpointName, named_endpoints
from sluicegate_operator.plan.warnings import Stored, parsed, parsed_endpoint

_MOST_POLICIES = 10  # that are judged for one filter


def asking(resource: Resource[Model], namespace: str, stored: Stored) -> dict[EndpointName, list[str]]:
    """The endpoints on which the resource bears, each with the names of the policies through which it does."""
    if isinstance(resource.spec, MessagingPolicySpec):
        return {(each.namespace or namespace, each.name): [resource.name] for each in resource.spec.endpoints}
    found: dict[EndpointName, list[str]] = {}
    if isinstance(resource.spec, AccessFilterSpec):
        text = orjson.dumps(resource.name)
        users = (item for item in stored[kinds.MESSAGING_POLICY].items() if text in item[1]["spec"])
        for name, policy in islice(users, _MOST_POLICIES):
            for endpoint in named_endpoints(namespace, policy):
                found.setdefault(endpoint, []).append(name)
    return found


def attachment_warnings(
    resource: Resource[Model], team: Team, stored: Stored, endpoints: Mapping[EndpointName, Object | None]
) -> list[str]:
    """`team` gives only the namespace and its labels."""
    warnings = (
        warning
        for endpoint, names in asking(resource, team.namespace, stored).items()
        for name in names
        if (policy := cast(Policy | None, _after_storing(resource, kinds.MESSAGING_POLICY, name, stored)))
        and (policy is resource or resource.name in policy.spec.filters)
        for warning in _about(policy, resource, team, stored, endpoint, endpoints[endpoint])
    )
    return [" ".join(warning.split()) for warning in warnings]


def _about(
    policy: Policy, resource: Resource[Model], team: Team, stored: Stored, name: EndpointName, obj: Object | None
) -> Iterator[str]:
    refusal = f"This does not attach to {'/'.join(name)}, and grants nothing there"
    if obj is None:
        position = [(each.namespace or team.namespace, each.name) for each in policy.spec.endpoints].index(name)
        yield f"{refusal} (NoSuchEndpoint): {no_such_endpoint(policy, position, name[0]).fault}"
        return
    if not (endpoint := parsed_endpoint(name[1], obj["spec"])):
        return
    alone = endpoint.spec.model_copy(update={"messaging_policies": (), "connection_policies": ()})
    bundle = gather(Manifests([]), replace(endpoint, spec=alone))
    found = (_after_storing(resource, kinds.ACCESS_FILTER, each, stored) for each in policy.spec.filters)
    filters = {each.name: cast(Resource[AccessFilterSpec], each) for each in found if each}
    answer = attach(Terms.of(bundle), replace(team, policies=[policy], filters=filters), {})
    if detached := answer.detached.get(policy.name):
        yield f"{refusal} ({detached.cause}): {detached.fault}"
        return
    for fault in conflicts(joined(bundle, [answer])):
        yield f"On {endpoint} this cannot be enforced, and lets nothing through: {fault}"
    through = next(each.delegation for each in answer.attached.values() if each.delegation)
    most = next(each.max_policies for each in alone.delegations if each.name == through)
    others = stored[kinds.MESSAGING_POLICY]
    if len(others) >= most and not _is_attached(others.get(policy.name, {})):
        rivals = (each for other, each in others.items() if other != policy.name and _is_attached(each))
        if sum(name in named_endpoints(team.namespace, each) for each in rivals) >= most:
            yield f"{refusal} (OverQuota): delegation {through} allows each namespace {most} policies"


def _is_attached(policy: Object) -> bool:
    """A policy that has no such condition yet is taken to attach."""
    conditions = policy.get("status", {}).get("conditions", ())
    return bool(policy) and not any((each["type"], each["status"]) == ("Attached", "False") for each in conditions)


def _after_storing(resource: Resource[Model], kind: kinds.Kind, name: str, stored: Stored) -> Resource[Model] | None:
    if (resource.kind, resource.name) == (kind.name, name):
        return resource
    return parsed(kind.name, name, stored[kind][name]["spec"]) if name in stored[kind] else None
