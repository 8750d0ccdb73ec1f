"""The faults that the models cannot see: in a resource alone, and in a policy or filter beside its endpoint."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from sluicegate.engine import identity_rules
from sluicegate.engine.bundle import Bundle
from sluicegate.engine.schemas import Schema, Schemas, definition_problem
from sluicegate.filters.api import QueryError
from sluicegate.filters.chain import compile_filter
from sluicegate.filters.registry import find_type
from sluicegate.policy.criteria import criteria_patterns
from sluicegate.policy.parts import part_syntax
from sluicegate.policy.patterns import Pattern, PatternError, Syntax
from sluicegate.policy.policies import destination_syntax
from sluicegate.resources.access_filter import AccessFilterSpec, DeadLetter
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.delegations import NAMESPACE_VARIABLE, PATTERN_FIELDS, Delegation
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Resource, is_attached
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import Space

_Problem = tuple[FieldPath, str, str]
_NEEDS_MQTT_5 = "needs MQTT 5 at the broker, and the endpoint's broker.mqtt.version is 3.1.1"


def validate(resource: Resource[Model], compiled: bool = False) -> list[Fault]:
    """Judge one resource alone. `compiled` says that it comes from a compiled configuration."""
    problems: Iterable[_Problem] = ()
    faults: list[Fault] = []
    match resource.spec:
        case EndpointSpec() as endpoint:
            problems = _endpoint(endpoint)
            faults += _dead_letter_target(resource, endpoint.dead_letter, endpoint)
            for rule in () if compiled else ENDPOINT_MUST_STATE:
                faults += (resource.fault(*problem) for problem in rule(endpoint))
        case ConnectionPolicySpec(clients=clients) | ClientBlockSpec(clients=clients):
            problems = _criteria(("clients",), clients)
        case MessagingPolicySpec() as messaging:
            problems = _messaging_policy(messaging)
        case AccessFilterSpec() as access_filter:
            problems = _filter(access_filter, is_attached(resource.name))
        case MessageSchemaSpec():
            problems = filter(None, [definition_problem(cast(Schema, resource))])
    return faults + [resource.fault(*problem) for problem in problems]


def conflicts(bundle: Bundle) -> list[Fault]:
    """Judge the policies and filters of an endpoint beside it. Each fault names the one that is to blame."""
    return [fault for rule in BESIDE_ENDPOINT for fault in rule(bundle) if not bundle.is_last_form(fault.resource)]


def _pattern(path: FieldPath, text: str, syntax: Syntax) -> Iterator[_Problem]:
    try:
        Pattern(text, syntax)
    except PatternError as error:
        yield path, error.message, error.hint


def _criteria(path: FieldPath, spec: ClientCriteria) -> Iterator[_Problem]:
    for field, texts, syntax in criteria_patterns(spec):
        for position, text in enumerate(texts):
            yield from _pattern((*path, *field, position), text, syntax)


def _messaging_policy(spec: MessagingPolicySpec) -> Iterator[_Problem]:
    syntax = destination_syntax(spec.space)
    for field, text in spec.destinations.items():
        yield from _pattern(field, text, syntax)
    if spec.exchange:
        yield from _pattern(("exchange",), spec.exchange, Syntax.NAME)
    for position, text in enumerate(spec.except_exchanges):
        yield from _pattern(("exceptExchanges", position), text, Syntax.FIXED_NAME)
    for position, text in enumerate(spec.excepted):
        yield from _pattern(("except", position), text, syntax)
    yield from _criteria(("clients",), spec.clients)


def _endpoint(spec: EndpointSpec) -> Iterator[_Problem]:
    for position, criteria in enumerate(spec.blocked_clients):
        yield from _criteria(("blockedClients", position), criteria)
    for position, text in enumerate(spec.shutdown.excepted):
        yield from _pattern(("shutdown", "except", position), text, Syntax.FIXED_TOPIC)
    for position, delegation in enumerate(spec.delegations):
        yield from _delegation(("delegations", position), delegation)
    for position, entry in enumerate(spec.topics):
        yield from _pattern(("topics", position, "topic"), entry.topic, Syntax.FIXED_TOPIC)
        if entry.meta:
            from sluicegate.filters.topic_query import check_meta  # loads lxml, which most endpoints never need

            try:
                check_meta(entry.meta)
            except QueryError as error:
                yield ("topics", position, "meta"), error.message, error.hint
    if "subscriber_filter_types" in spec.model_fields_set:
        yield from _filter_types(("subscriberFilterTypes",), spec.subscriber_filter_types)


def _delegation(path: FieldPath, spec: Delegation) -> Iterator[_Problem]:
    for position, text in enumerate(spec.namespaces or ()):
        yield from _pattern((*path, "namespaces", position), text, Syntax.FIXED_NAME)
    for field in PATTERN_FIELDS:
        # The stand-in is as long as the variable, so that positions in a message are right.
        for position, text in enumerate(spec.patterns(field, "n" * len(NAMESPACE_VARIABLE))):
            for where, message, hint in _pattern((*path, f"{field}s", position), text, part_syntax(field)):
                is_variable = message.endswith("cannot stand here")
                yield where, message, f"the only variable here is {NAMESPACE_VARIABLE}" if is_variable else hint
    if spec.clients:
        yield from _criteria((*path, "clients"), spec.clients)
    yield from _filter_types((*path, "filterTypes"), spec.filter_types or ())


def _filter_types(path: FieldPath, names: Iterable[str]) -> Iterator[_Problem]:
    for position, name in enumerate(names):
        try:
            find_type(name)
        except QueryError as error:
            yield (*path, position), error.message, error.hint


def _filter(spec: AccessFilterSpec, limited: bool) -> Iterator[_Problem]:
    path: FieldPath = ("type",)
    try:
        find_type(spec.type)
        path = ("version",)
        if find_type(spec.type, spec.version).transforms and spec.negate:
            yield ("negate",), f"{spec.type} only transforms, so it cannot be negated", "remove the field"
        kind = find_type(spec.type, spec.version)
        if spec.schemas and not kind.schema_format:
            yield ("schemas",), f"{spec.type} refers to none", "remove it; Protobuf is named by a policy's schema"
        if spec.secret_name and not kind.takes_secret:
            yield ("secretName",), f"{spec.type} takes no Secret", "remove the field"
        path = ("query",)
        if not compile_filter("", spec, limited).wait and spec.timeout:
            yield ("timeout",), f"{spec.type} is not async, so nothing waits for it", "remove the field"
    except QueryError as error:
        yield ("options", error.option) if error.option else path, error.message, error.hint
    if spec.dead_letter and "DeadLetter" not in (spec.on_reject, spec.on_error):
        yield ("deadLetter",), "would not be used", "set onReject or onError to DeadLetter"


def _dead_letter_target(owner: Resource[Model], target: DeadLetter | None, spec: EndpointSpec) -> Iterator[Fault]:
    if target and target.queue and not (spec.broker.stomp or spec.broker.amqp):
        yield owner.fault(
            ("deadLetter", "queue"), "needs a STOMP or AMQP broker", "add broker.stomp or broker.amqp, or name a topic"
        )
    if target and target.topic and spec.broker.mqtt and spec.broker.mqtt.version != "5":
        yield owner.fault(("deadLetter", "topic"), _NEEDS_MQTT_5, "remove it")


def _dead_letters_have_a_target(bundle: Bundle) -> Iterator[Fault]:
    endpoint = bundle.endpoint
    for found in bundle.filters:
        yield from _dead_letter_target(found, found.spec.dead_letter, endpoint.spec)
        for field, disposal in (("onReject", found.spec.on_reject), ("onError", found.spec.on_error)):
            if disposal == "DeadLetter" and not (found.spec.dead_letter or endpoint.spec.dead_letter):
                yield found.fault((field,), "has nowhere to send dead letters", f"set deadLetter here or on {endpoint}")


def _schemas_fit(bundle: Bundle) -> Iterable[Fault]:
    return Schemas(bundle.schemas).faults(bundle.resources) if bundle.schemas else ()


def _broker_supports_the_limits(bundle: Bundle) -> Iterator[Fault]:
    mqtt = bundle.endpoint.spec.broker.mqtt
    for policy in bundle.messaging_policies:
        if policy.spec.disconnected_client_notification and not mqtt:
            yield policy.fault(("disconnectedClientNotification",), "needs an MQTT broker", "add broker.mqtt")
    if mqtt and mqtt.version != "5":
        for admitting in bundle.connection_policies:
            if admitting.spec.max_session_expiry is not None:
                yield admitting.fault(("maxSessionExpiry",), _NEEDS_MQTT_5, "remove it")
        for policy in bundle.messaging_policies:
            if policy.spec.space is Space.TOPIC and policy.spec.max_messages_time_to_live:
                yield policy.fault(("maxMessagesTimeToLive",), _NEEDS_MQTT_5, "remove it")


def _flavor_of_an_old_broker(spec: EndpointSpec) -> Iterator[_Problem]:
    if spec.broker.flavor is None and spec.broker.mqtt and spec.broker.mqtt.version != "5":
        hint = "add flavor: RabbitMQ, ActiveMQ, Artemis, or Generic for any other"
        yield ("broker",), "over MQTT 3.1.1 the gateway cannot tell how the broker spells topics", hint


# The rules for a policy or filter beside its endpoint. In files, a fault is invalid input. In a cluster the webhook
# warns of it, and the policy that it names denies what it matches, on that endpoint alone.
BESIDE_ENDPOINT: tuple[Callable[[Bundle], Iterable[Fault]], ...] = (
    _dead_letters_have_a_target,
    _broker_supports_the_limits,
    _schemas_fit,
    identity_rules.filters_find_their_clients,
    identity_rules.client_ids_are_not_left_open,
)

# The rules that make an endpoint state a field that the first release let it leave out. A compiled configuration is
# excused from them, so that it still loads; that is why they cannot be validators of the model.
ENDPOINT_MUST_STATE: tuple[Callable[[EndpointSpec], Iterable[_Problem]], ...] = (
    _flavor_of_an_old_broker,
    identity_rules.issuers_state_a_prefix,
)
