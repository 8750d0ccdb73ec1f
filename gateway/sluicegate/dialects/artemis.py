"""ActiveMQ Artemis, where a queue and a topic of one name are one address, and headers tell them apart."""

import re
from hashlib import sha256

from sluicegate.dialects.base import BrokersOwn, Destination, Unsupported
from sluicegate.dialects.stomp import Headers, Plan, StompDialect, asks_to_browse, check_selector, header_set
from sluicegate.resources.vocabulary import Space

_PREFIXED = re.compile(r"/(queue|topic)/(.*)")
_SEPARATOR = re.compile(r"(?<!\\)\.")  # the broker puts a backslash before a dot that came by MQTT
_SEND_TYPE, _SUBSCRIBE_TYPE = "destination-type", "subscription-type"
_ROUTING_TYPES = {Space.QUEUE: "ANYCAST", Space.TOPIC: "MULTICAST"}
_NAME_HEADERS = ("durable-subscription-name", "durable-subscriber-name", "activemq.subscriptionName")
_HARMLESS = header_set("_AMQ_DUPL_ID _AMQ_GROUP_ID _AMQ_GROUP_SEQUENCE _AMQ_LVQ_NAME")


class Artemis(StompDialect):
    name = "Artemis"
    reserved, refused = "/+#*.:\\", "\\"
    own_destinations = (
        *(
            BrokersOwn(space, name, name, is_prefix=False)
            for space in _ROUTING_TYPES
            for name in ("DLQ", "ExpiryQueue")
        ),
        BrokersOwn(Space.QUEUE, "activemq.", "activemq."),
        BrokersOwn(Space.TOPIC, "activemq/", "activemq/"),
    )
    rest_wildcard = "#"
    can_browse = False
    window_header, widest_window = "consumer-window-size", "-1"
    window_in_bytes = rewrites = delivers_late = True
    escapes_login = settles_at_commit = False
    last_counts = frozenset(("ack",))
    refused_headers = frozenset(("JMSReplyTo",))
    scheduling_headers = header_set("AMQ_SCHEDULED_DELAY AMQ_SCHEDULED_TIME")
    acting_headers = _HARMLESS | {_SEND_TYPE, "expires"}

    def objection(self, topic: str) -> str:
        return "'::' names a queue on this broker" if "::" in topic else super().objection(topic)

    def refuses(self, header: str) -> bool:
        is_internal = header.startswith(("_AMQ", "__AMQ", "_HQ", "mqtt.")) and header not in _HARMLESS
        return is_internal or super().refuses(header)

    def destination_of(self, headers: Headers, subscribing: bool = False) -> str:
        text, header = headers["destination"], _SUBSCRIBE_TYPE if subscribing else _SEND_TYPE
        if headers.get(header, "ANYCAST") not in _ROUTING_TYPES.values():
            raise Unsupported(f"the header {header} must be ANYCAST or MULTICAST")
        if _PREFIXED.fullmatch(text):
            return text
        return f"/queue/{text}" if headers.get(header) == "ANYCAST" else f"/topic/{text}"

    def address(self, text: str) -> Headers:
        return {"destination": text[7:], _SEND_TYPE: "ANYCAST" if text.startswith("/queue/") else "MULTICAST"}

    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        self._check_text(text)
        if not (prefixed := _PREFIXED.fullmatch(text)):
            raise Unsupported("the destination must begin with /queue/ or /topic/")
        kind, name = prefixed.groups()
        for mark in ("::", "/", "\\"):
            if mark in name:
                raise Unsupported(f"to Artemis, {mark!r} in an address could lead to another one")
        if name != name.strip(" ") or not all(name.split(".")):
            raise Unsupported("an address has no empty level, and no space at either end")
        if kind == "topic":
            return Destination(Space.TOPIC, "/".join(self._topic_levels(name, wildcards)))
        if "*" in name or "#" in name:
            raise Unsupported("only a topic may have wildcards")
        return Destination(Space.QUEUE, name)

    def write(self, space: Space, name: str) -> str:
        return f"/queue/{name}" if space is Space.QUEUE else "/topic/" + self._dotted(name.split("/"))

    def largest_frame(self, max_message_size: int) -> int:
        return max_message_size + 2**20  # it has no limit of its own

    def delivered_topic(self, text: str) -> str | None:
        return "/".join(level.replace("\\", "") for level in _SEPARATOR.split(text.removeprefix("/topic/"))) or None

    def is_from_topic(self, headers: Headers) -> bool:
        return headers.get(_SEND_TYPE) == "MULTICAST"

    def plan(self, text: str, headers: Headers) -> Plan:
        if asks_to_browse(headers):
            raise Unsupported("Artemis cannot browse over STOMP: it would consume the queue")
        check_selector(headers)
        text, own = self.destination_of(headers, subscribing=True), self.own_subscription_named(headers)
        destination, address = self.resolve(text, wildcards=True), text[7:]
        headers = {name: value for name, value in headers.items() if name not in _NAME_HEADERS}
        headers |= {"destination": address, _SUBSCRIBE_TYPE: _ROUTING_TYPES[destination.space]}
        if destination.space is Space.QUEUE:
            if own:
                raise Unsupported("only a subscription to a topic can be durable")
            return Plan(destination, headers, resumable=True)
        if "*" not in address and "#" not in address:
            # By its own name the address could be a queue's, which the broker would then drain. A wildcard never is.
            exact = "AMQAddress = '{}'".format(address.replace("'", "''"))
            selector = f"{exact} AND ({headers['selector']})" if headers.get("selector") else exact
            headers |= {"destination": f"{address}.#", "selector": selector}
        if own:
            return Plan(destination, headers | own[1], durable=True, name=own[0], deletion=own[1])
        return Plan(destination, headers)

    def subscribe_headers(self, destination: str, share: str | None, durable: bool) -> Headers:
        if share is not None:
            raise Unsupported("Artemis shares subscriptions only over MQTT")
        own = durable and destination.startswith("/topic/")
        return {"destination": destination} | ({_NAME_HEADERS[0]: "durable"} if own else {})

    def asks_deletion(self, headers: Headers) -> bool:
        return self.own_subscription_named(headers) is not None

    def own_subscription_named(self, headers: Headers) -> tuple[str, Headers] | None:
        name = next((headers[header] for header in _NAME_HEADERS if header in headers), None)
        # The broker would take over, or delete, whichever queue is called CLIENT-ID.NAME.
        return (
            None if name is None else (name, {_NAME_HEADERS[0]: f"sluicegate-{sha256(name.encode()).hexdigest()[:32]}"})
        )
