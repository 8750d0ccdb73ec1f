"""An endpoint together with everything that it refers to, and the hash that names that meaning."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

import orjson

from sluicegate.resources.access_filter import AccessFilterSpec, DeadLetter
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, nearest
from sluicegate.resources.manifests import KINDS, Manifests, Resource, Spec
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model

_KIND_OF = {spec: kind for kind, spec in KINDS.items()}
_MOST_SUGGESTIONS = 10  # finding the nearest name is slow, and a list that is wholly missing needs none
_NEEDS_MQTT_5 = "needs MQTT 5 at the broker, and the endpoint's broker.mqtt.version is 3.1.1"


@dataclass(frozen=True, slots=True)
class Bundle:
    endpoint: Resource[EndpointSpec]
    connection_policies: tuple[Resource[ConnectionPolicySpec], ...]
    messaging_policies: tuple[Resource[MessagingPolicySpec], ...]
    filters: tuple[Resource[AccessFilterSpec], ...]
    missing: tuple[Fault, ...]  # references that do not resolve
    conflicts: tuple[Fault, ...]  # what is valid alone, but cannot be enforced on this endpoint
    revision: str

    @property
    def resources(self) -> tuple[Resource[Model], ...]:
        return (self.endpoint, *self.connection_policies, *self.messaging_policies, *self.filters)


def gather(manifests: Manifests, endpoint: Resource[EndpointSpec]) -> Bundle:
    missing: list[Fault] = []

    def resolve(owner: Resource[Model], field: str, names: tuple[str, ...], spec: type[Spec]) -> list[Resource[Spec]]:
        found: dict[str, Resource[Spec]] = {}
        for position, name in enumerate(names):
            if resource := manifests.find(spec, name, endpoint.namespace):
                found.setdefault(name, resource)
                continue
            others = (other.name for other in manifests.all(spec) if other.name != name)
            guess = nearest(name, others) if len(missing) < _MOST_SUGGESTIONS else None
            hint = f"did you mean {guess!r}?" if guess else "create it, or take it off the list"
            missing.append(owner.fault((field, position), f"{_KIND_OF[spec]} {name!r} does not exist", hint))
        return list(found.values())

    spec = endpoint.spec
    connection = resolve(endpoint, "connectionPolicies", spec.connection_policies, ConnectionPolicySpec)
    messaging = resolve(endpoint, "messagingPolicies", spec.messaging_policies, MessagingPolicySpec)
    listed = resolve(endpoint, "filters", spec.filters, AccessFilterSpec)
    for policy in messaging:
        listed += resolve(policy, "filters", policy.spec.filters, AccessFilterSpec)
    filters = list({found.name: found for found in listed}.values())

    digest = sha256()
    for resource in (endpoint, *connection, *messaging, *filters):
        digest.update(orjson.dumps(resource.manifest(), option=orjson.OPT_SORT_KEYS))
    conflicts = tuple(_conflicts(endpoint, connection, messaging, filters))
    listed_in_order = tuple(connection), tuple(messaging), tuple(filters)
    return Bundle(endpoint, *listed_in_order, tuple(missing), conflicts, digest.hexdigest()[:16])


def _conflicts(
    endpoint: Resource[EndpointSpec],
    connection: list[Resource[ConnectionPolicySpec]],
    messaging: list[Resource[MessagingPolicySpec]],
    filters: list[Resource[AccessFilterSpec]],
) -> Iterator[Fault]:
    spec, mqtt = endpoint.spec, endpoint.spec.broker.mqtt
    yield from dead_letter_conflicts(endpoint, spec.dead_letter, spec)
    for found in filters:
        yield from dead_letter_conflicts(found, found.spec.dead_letter, spec)
        for field, disposal in (("onReject", found.spec.on_reject), ("onError", found.spec.on_error)):
            if disposal == "DeadLetter" and not (found.spec.dead_letter or spec.dead_letter):
                yield found.fault((field,), "has nowhere to send dead letters", f"set deadLetter here or on {endpoint}")
    for policy in messaging:
        if policy.spec.disconnected_client_notification and not mqtt:
            yield policy.fault(("disconnectedClientNotification",), "needs an MQTT broker", "add broker.mqtt")
    if mqtt and mqtt.version != "5":
        for admitting in connection:
            if admitting.spec.max_session_expiry is not None:
                yield admitting.fault(("maxSessionExpiry",), _NEEDS_MQTT_5, "remove it")
        for policy in messaging:
            if policy.spec.topic and policy.spec.max_messages_time_to_live:
                yield policy.fault(("maxMessagesTimeToLive",), _NEEDS_MQTT_5, "remove it")


def dead_letter_conflicts(owner: Resource[Model], target: DeadLetter | None, spec: EndpointSpec) -> Iterator[Fault]:
    if target and target.queue and not spec.broker.stomp:
        yield owner.fault(("deadLetter", "queue"), "needs a STOMP broker", "add broker.stomp, or name a topic")
    if target and target.topic and spec.broker.mqtt and spec.broker.mqtt.version != "5":
        yield owner.fault(("deadLetter", "topic"), _NEEDS_MQTT_5, "remove it")
