"""From MQTT's packets to operations, and from refusals to its reason codes."""

from sluicegate.dialects.base import Dialect
from sluicegate.dialects.subscriptions import FilterSyntaxError
from sluicegate.enforcement.operations import Envelope, Subscribe, parse_subscribe
from sluicegate.engine.decisions import Cause, Outcome, Refusal, failed
from sluicegate.protocols.mqtt.codec import PUBLISH, BadText, Code, ProtocolError, Reader
from sluicegate.protocols.mqtt.packets import Publish, Will
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Properties, Property, read_properties

_CODES: dict[Cause | None, Code] = {
    Cause.BAD_CREDENTIALS: Code.BAD_CREDENTIALS,
    Cause.TOKEN_EXPIRED: Code.MAXIMUM_CONNECT_TIME,
    Cause.MALFORMED: Code.IMPLEMENTATION_SPECIFIC,
    Cause.UNSUPPORTED: Code.NO_SHARED_SUBSCRIPTIONS,
    Cause.OVER_QUOTA: Code.QUOTA_EXCEEDED,
    Cause.TOO_LARGE: Code.PACKET_TOO_LARGE,
    Cause.SHUTTING_DOWN: Code.SHUTTING_DOWN,
}
_CAUSES: dict[int, Cause | None] = {
    **dict.fromkeys((Code.NOT_AUTHORIZED, Code.BAD_PAYLOAD)),
    **dict.fromkeys((Code.BAD_TOPIC_FILTER, Code.BAD_TOPIC_NAME), Cause.MALFORMED),
    Code.PACKET_TOO_LARGE: Cause.TOO_LARGE,
    Code.QUOTA_EXCEEDED: Cause.OVER_QUOTA,
}


def code_of(refusal: Refusal) -> int:
    if refusal.filter and refusal.cause is not Cause.PLUGIN_FAULT:
        return Code.BAD_PAYLOAD
    return _CODES.get(refusal.cause, Code.NOT_AUTHORIZED if refusal.outcome is Outcome.DENIED else Code.UNSPECIFIED)


def broker_refusal(what: str, code: int) -> Refusal:
    outcome = Outcome.DENIED if code == Code.NOT_AUTHORIZED else Outcome.FAILED
    reason = f"the broker refused {what} with code 0x{code:02x}"
    return Refusal(outcome, reason, cause=_CAUSES.get(code, Cause.UNAVAILABLE))


def is_publishers_fault(error: ProtocolError) -> bool:
    """Whether a delivery is only unfit. Ending the connection over it would end each later connection too."""
    return isinstance(error, BadText) or error.code in (Code.BAD_TOPIC_NAME, Code.QUOTA_EXCEEDED)


def envelope_of(sent: Publish | Will, dialect: Dialect | None = None) -> Envelope:
    """Give the `dialect` for a message that is on its way to the broker."""
    properties = sent.properties
    envelope = Envelope(sent.payload, properties.content_type, properties.user_values, sent.qos, sent.retain)
    envelope.correlation = properties.binary(Property.CORRELATION_DATA)
    if dialect and properties is not NO_PROPERTIES:
        envelope.pairs, envelope.encoded = properties.user, properties.encoded
        envelope.expiry = seconds_to_live(properties) or 0
    if dialect and dialect.reply_property in properties.user_values:
        envelope.reply_to = [value for name, value in properties.user if name == dialect.reply_property]
    return envelope


def publish_of(topic: str, envelope: Envelope, expiry: int = 0) -> Publish:
    """The packet for a message that did not come as one, or is replayed. Raises ProtocolError."""
    user = list(envelope.pairs or envelope.properties.items())
    sent = read_properties(Reader(envelope.encoded)) if envelope.encoded else NO_PROPERTIES
    properties = outgoing_properties(sent, envelope.content).replace(
        {
            Property.CONTENT_TYPE: envelope.label,
            Property.MESSAGE_EXPIRY: expiry or None,
            Property.USER: user,
            Property.CORRELATION_DATA: envelope.correlation,
        }
    )
    first = PUBLISH | envelope.qos << 1 | envelope.retain
    return Publish(first, topic.encode(errors="surrogatepass"), 1, properties, envelope.content)


def seconds_to_live(properties: Properties) -> int | None:
    return max(properties.number(Property.MESSAGE_EXPIRY, 0), 1) if Property.MESSAGE_EXPIRY in properties else None


def subscribe_of(text: str, rules: list[str], can_share: bool) -> Subscribe | Refusal:
    """One topic filter of a SUBSCRIBE. Raises ProtocolError."""
    try:
        request = parse_subscribe(text, rules)
    except FilterSyntaxError as error:
        raise ProtocolError(str(error)) from None
    if isinstance(request, Subscribe) and request.subject.share is not None and not can_share:
        return failed("the broker has no shared subscriptions", Cause.UNSUPPORTED)
    return request


def outgoing_properties(properties: Properties, new_content: bytes | None, time_to_live: int = 0) -> Properties:
    """The properties of a message that goes on, with its expiry capped. They must still be true of new content."""
    if time_to_live and properties.number(Property.MESSAGE_EXPIRY, 1 << 32) > time_to_live:
        properties = properties.replace({Property.MESSAGE_EXPIRY: time_to_live})
    if new_content is not None and properties.number(Property.PAYLOAD_FORMAT, 0):
        try:
            new_content.decode()
        except UnicodeDecodeError:
            properties = properties.replace({Property.PAYLOAD_FORMAT: None})
    return properties
