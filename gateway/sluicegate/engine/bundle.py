"""An endpoint together with everything that it refers to, and the hash that names that meaning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import cast

import orjson

from sluicegate.dialects import DIALECTS
from sluicegate.engine.schemas import Schema, gather_schemas
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.delegations import Delegation
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath, nearest
from sluicegate.resources.manifests import KINDS, Attached, DeletedPolicy, Manifests, Resource, Spec
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import Space

_KIND_OF = {spec: kind for kind, spec in KINDS.items()}
_MOST_SUGGESTIONS = 10  # finding the nearest name is slow, and a list that is wholly missing needs none


@dataclass(frozen=True, slots=True)
class Bundle:
    endpoint: Resource[EndpointSpec]
    connection_policies: tuple[Resource[ConnectionPolicySpec], ...]  # both with the last forms of deleted ones
    messaging_policies: tuple[Resource[MessagingPolicySpec], ...]
    filters: tuple[Resource[AccessFilterSpec], ...]
    deleted: Mapping[str, DeletedPolicy]  # by Kind/name
    missing: tuple[Fault, ...]  # references that do not resolve
    unseen: tuple[Fault, ...]  # listed policies that have never existed, and whose clients would fall to later ones
    revision: str
    invalid: Mapping[str, Fault] = field(default_factory=dict)  # what a compiled configuration holds all the same
    schemas: tuple[Schema, ...] = ()
    blocks: tuple[Resource[ClientBlockSpec], ...] = ()
    attached: Mapping[str, Attached] = field(default_factory=dict)  # those of the above that are teams', by key
    detached: tuple[Fault, ...] = ()  # why teams' other policies are not among them

    @property
    def resources(self) -> tuple[Resource[Model], ...]:
        return (
            self.endpoint,
            *self.connection_policies,
            *self.messaging_policies,
            *self.filters,
            *self.schemas,
            *self.blocks,
        )

    def delegation_of(self, policy: Resource[Model]) -> Delegation | None:
        attached = self.attached.get(str(policy))
        if attached is None:
            return None
        return next(each for each in self.endpoint.spec.delegations if each.name == attached.delegation)

    def own_destinations(self) -> set[tuple[Space, str]]:
        """Those to which only the gateway writes."""
        spec = self.endpoint.spec
        targets = [spec.dead_letter, *(found.spec.dead_letter for found in self.filters)]
        own = [(Space.TOPIC, spec.notifications.topic), *((each.space, each.name) for each in targets if each)]
        spelt = DIALECTS[spec.broker.flavor].topic
        return {(space, spelt(name) if space is Space.TOPIC else name) for space, name in own}

    def is_last_form(self, key: str) -> bool:
        return key in self.deleted or (key in self.attached and self.attached[key].denies)

    def denial(self, policy: Resource[Model]) -> str:
        """Why a policy denies what it matches, or "" if it grants."""
        if str(policy) in self.deleted:
            return f"policy {policy.name} was deleted, and denies what it matched until the endpoint stops listing it"
        if self.is_last_form(str(policy)):
            return f"policy {policy.name} no longer attaches, and denies what it matched until it is mended or deleted"
        if str(policy) in self.invalid:
            return f"policy {policy.name} is invalid on this endpoint, and denies what it matches until it is mended"
        return ""


def as_deleted(policy: Resource[Model]) -> DeletedPolicy:
    """A policy that restricts its clients keeps its last form, or they would fall to a later one that does not."""
    spec = policy.spec
    if isinstance(spec, ConnectionPolicySpec):
        restricts = not spec.allow_durable or spec.max_session_expiry is not None
    else:
        assert isinstance(spec, MessagingPolicySpec)
        restricts = spec.restricts
    return DeletedPolicy(str(policy), policy if restricts else None)


def _blocks_of(manifests: Manifests, endpoint: str, namespace: str) -> tuple[Resource[ClientBlockSpec], ...]:
    """A block is in the endpoint's namespace if the endpoint could refer to it."""
    names = sorted({each.name for each in manifests.all(ClientBlockSpec)})
    near = (manifests.find(ClientBlockSpec, name, namespace) for name in names)
    return tuple(each for each in near if each and each.spec.covers(endpoint))


def gather(manifests: Manifests, endpoint: Resource[EndpointSpec], gone: Iterable[DeletedPolicy] = ()) -> Bundle:
    """`gone` says what stands for a listed policy if the manifests lack it."""
    known = {each.key: each for each in (*gone, *manifests.deleted)}
    deleted: dict[str, DeletedPolicy] = {}
    missing: list[Fault] = []
    unseen: list[Fault] = []

    # A team's resource must not stand in for one that the owner lacks.
    home = endpoint.namespace or ("default" if endpoint.spec.delegations else "")

    def resolve(
        owner: Resource[Model], field: str, names: tuple[str, ...], spec: type[Spec], within: FieldPath = ()
    ) -> list[Resource[Spec]]:
        found: dict[str, Resource[Spec]] = {}
        kind, last = _KIND_OF[spec], next(reversed(dict.fromkeys(names)), None)
        resolved = [manifests.find(spec, name, home) for name in names]
        suggests = len(missing) + sum(each is None for each in resolved) <= _MOST_SUGGESTIONS
        for position, (name, resource) in enumerate(zip(names, resolved, strict=True)):
            if resource:
                found.setdefault(name, resource)
                continue
            problem, hint = f"{kind} {name!r} does not exist", "create it, or take it off the list"
            if earlier := known.get(f"{kind}/{name}"):
                deleted[earlier.key] = earlier
                if earlier.last_form:
                    found.setdefault(name, cast("Resource[Spec]", earlier.last_form))
                    problem += ", and its last form denies what it matches"
            elif suggests and (guess := nearest(name, (r.name for r in manifests.all(spec)))):
                hint = f"did you mean {guess!r}?" if guess != name else hint
            missing.append(owner.fault((*within, field, position), problem, hint))
            if not earlier and name != last and spec is not AccessFilterSpec:
                problem += ", so its clients would fall to the policies after it"
                unseen.append(owner.fault((field, position), problem, hint))
        return list(found.values())

    spec = endpoint.spec
    connection = resolve(endpoint, "connectionPolicies", spec.connection_policies, ConnectionPolicySpec)
    messaging = resolve(endpoint, "messagingPolicies", spec.messaging_policies, MessagingPolicySpec)
    listed = resolve(endpoint, "filters", spec.filters, AccessFilterSpec)
    for position, delegation in enumerate(spec.delegations):
        listed += resolve(endpoint, "filters", delegation.filters, AccessFilterSpec, ("delegations", position))
    for policy in messaging:
        if str(policy) not in deleted:
            listed += resolve(policy, "filters", policy.spec.filters, AccessFilterSpec)
    filters = list({found.name: found for found in listed}.values())
    owners = endpoint, *(policy for policy in messaging if str(policy) not in deleted), *filters
    schemas, lacking = gather_schemas(owners, lambda name: manifests.find(MessageSchemaSpec, name, home))
    missing += lacking
    blocks = _blocks_of(manifests, endpoint.name, home)

    digest = sha256()
    for resource in (endpoint, *connection, *messaging, *filters, *schemas, *blocks):
        digest.update(orjson.dumps(deleted.get(str(resource), resource).manifest(), option=orjson.OPT_SORT_KEYS))
    listed_in_order = tuple(connection), tuple(messaging), tuple(filters)
    return Bundle(
        endpoint,
        *listed_in_order,
        deleted,
        tuple(missing),
        tuple(unseen),
        digest.hexdigest()[:16],
        schemas=schemas,
        blocks=blocks,
    )
