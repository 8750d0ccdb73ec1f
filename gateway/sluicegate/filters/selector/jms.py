"""JMS's names for the fields of a message."""

from sluicegate.filters.message import Message

# The property that carries each field, as STOMP names it.
HEADERS = {
    "JMSCorrelationID": "correlation-id",
    "JMSDeliveryMode": "persistent",
    "JMSExpiration": "expires",
    "JMSMessageID": "message-id",
    "JMSPriority": "priority",
    "JMSRedelivered": "redelivered",
    "JMSTimestamp": "timestamp",
    "JMSType": "type",
}
_DEFAULTS = {"JMSExpiration": "0", "JMSPriority": "4", "JMSRedelivered": "false"}


def header(message: Message, name: str) -> str | None:
    """A field that is given in several ways is NULL unless they agree, as brokers differ in which one counts."""
    properties = message.properties
    carried, default = properties.get(HEADERS[name]), _DEFAULTS.get(name)
    if name == "JMSDeliveryMode":
        default = _delivery_mode(message.qos > 0)
        carried = None if carried is None else _delivery_mode(carried.lower() == "true")
    given = {carried, properties.get(name)} - {None}
    if name == "JMSCorrelationID" and message.correlation is not None:
        given.add(message.correlation.decode(errors="replace"))
    return default if not given else given.pop() if len(given) == 1 else None


def _delivery_mode(is_persistent: bool) -> str:
    return "PERSISTENT" if is_persistent else "NON_PERSISTENT"
