"""Policies that do not attach, and delegations that give two namespaces the same name."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.dialects import DIALECTS
from sluicegate.engine.bundle import Bundle
from sluicegate.engine.delegating import no_such_endpoint
from sluicegate.engine.schemas import gather_schemas
from sluicegate.engine.teams import home_of
from sluicegate.policy.overlap import overlap
from sluicegate.policy.parts import Part, takes
from sluicegate.policy.patterns import Pattern, PatternError, Syntax
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.vocabulary import Space


class _Share(NamedTuple):
    pattern: Pattern
    part: Part
    position: int  # of the delegation


def asking(manifests: Manifests) -> Iterator[Resource[Any]]:
    """The policies that name endpoints, with the filters and schemas that they use."""
    for policy in manifests.all(MessagingPolicySpec):
        if policy.spec.endpoints:
            filters = (manifests.find(AccessFilterSpec, name, policy.namespace) for name in policy.spec.filters)
            users: list[Resource[Any]] = [policy, *filter(None, filters)]
            yield from users
            yield from gather_schemas(users, partial(manifests.find, MessageSchemaSpec, namespace=policy.namespace))[0]


def unknown_endpoints(manifests: Manifests) -> Iterator[Finding]:
    endpoints = {(each.name, home_of(each)) for each in manifests.all(EndpointSpec)}
    for policy in manifests.all(MessagingPolicySpec):
        for position, wanted in enumerate(policy.spec.endpoints):
            namespace = wanted.namespace or policy.namespace
            if not any(name == wanted.name and namespace in ("", home) for name, home in endpoints):
                yield Finding(Code.NOT_ATTACHED, no_such_endpoint(policy, position, namespace or "default").fault)


def overlaps(bundle: Bundle, manifests: Manifests) -> Iterator[Finding]:
    """Among the namespaces that the manifests or the delegations name. Each pair of delegations is reported once."""
    endpoint = bundle.endpoint
    delegations, dialect = endpoint.spec.delegations, DIALECTS[endpoint.spec.broker.flavor]
    if not delegations:
        return
    namespaces = {*manifests.labels, *(each.namespace for each in manifests.resources)} - {"", home_of(endpoint)}
    namespaces |= {each.resource.namespace for each in bundle.attached.values()}
    for text in (text for delegation in delegations for text in delegation.namespaces or ()):
        with suppress(PatternError):
            namespaces |= {text} if Pattern(text, Syntax.FIXED_NAME).is_literal else set()
    parts = [
        (position, Part(delegation, namespace, dialect))
        for (position, delegation), namespace in product(enumerate(delegations), sorted(namespaces))
        if takes(delegation, namespace, manifests.labels_of(namespace))
    ]
    reported = set()
    for space in Space:
        shares = [_Share(each, part, position) for position, part in parts for each in part.patterns[space]]
        for one, other in _alike(shares):
            pair = min(one.position, other.position), max(one.position, other.position)
            if pair not in reported and _meet(space, one, other):
                reported.add(pair)
                message = (
                    f"namespace {one.part.namespace} gets {one.pattern.text} and namespace {other.part.namespace} gets "
                    f"{other.pattern.text}, so each can grant names of the other"
                )
                hint = "put ${Namespace} in each pattern, with a separator after it"
                fault = endpoint.fault(("delegations", pair[1], f"{space}s"), message, hint)
                yield Finding(Code.OVERLAPPING_DELEGATION, fault)


def _meet(space: Space, one: _Share, other: _Share) -> bool:
    exchanges = product(one.part.patterns["exchange"], other.part.patterns["exchange"])
    share_an_exchange = space is not Space.TOPIC or any(
        overlap(ours.tokens, theirs.tokens) for ours, theirs in exchanges
    )
    return share_an_exchange and overlap(one.pattern.tokens, other.pattern.tokens)


def _alike(shares: list[_Share]) -> Iterator[tuple[_Share, _Share]]:
    """The pairs of different namespaces in which one pattern's literal beginning is a beginning of the other's."""
    shares.sort(key=lambda share: share.pattern.prefix)
    for at, one in enumerate(shares):
        for later in range(at + 1, len(shares)):
            if not shares[later].pattern.prefix.startswith(one.pattern.prefix):
                break
            if shares[later].part.namespace != one.part.namespace:
                yield one, shares[later]
