"""ActiveMQ Classic."""

import re

from sluicegate.dialects.base import BrokersOwn, Destination, Reach, Unsupported
from sluicegate.dialects.stomp import Headers, Plan, StompDialect, asks_to_browse, check_selector, header_set
from sluicegate.resources.vocabulary import Space

_SUBSCRIPTION_NAME = "activemq.subscriptionName"
_OLD_SUBSCRIPTION_NAME = "activemq.subcriptionName"  # the broker takes this spelling too
# Any `activemq.` header sets the consumer's field of that name, such as `browser`. These are the harmless ones.
_CONSUMER_OPTIONS = header_set(
    "dispatchAsync exclusive maximumPendingMessageLimit noLocal prefetchSize priority retroactive subscriptionName"
)
_TEMPORARY = {
    "temp-queue": (Space.QUEUE, Reach.OWN),
    "temp-topic": (Space.TOPIC, Reach.OWN),
    "remote-temp-queue": (Space.QUEUE, Reach.REPLY),
    "remote-temp-topic": (Space.TOPIC, Reach.REPLY),
}
_PREFIXED = re.compile(r"/([a-z-]+)/(.*)")
# Unless it is configured otherwise, the broker copies the messages of a virtual topic into every queue so named.
_VIRTUAL_CONSUMER = re.compile(r"Consumer\.([^.]+)\.(VirtualTopic(?:\..*)?)")
_SWAP_SEPARATORS = str.maketrans("./", "/.")  # as the broker does between STOMP and MQTT


def _own(prefix: str, opening: str, any_case: bool = False) -> tuple[BrokersOwn, BrokersOwn]:
    topic = (text.translate(_SWAP_SEPARATORS) for text in (prefix, opening))
    return (
        BrokersOwn(Space.QUEUE, prefix, opening, any_case=any_case),
        BrokersOwn(Space.TOPIC, next(topic), next(topic), any_case=any_case),
    )


class ActiveMQ(StompDialect):
    name = "ActiveMQ"
    reserved, refused, trims = "/+#*.>,", ",?", True
    own_destinations = (
        *_own("ActiveMQ.DLQ", "ActiveMQ."),
        *_own("ActiveMQ.Advisory.", "ActiveMQ."),
        # The broker takes these in any case and with any ending, so no `except` could keep them out of ActiveMQ.*.
        *_own("ActiveMQ.Statistics.", "ActiveMQ.Statistics.", any_case=True),
        *_own("ActiveMQ.Scheduler.Management", "ActiveMQ.Scheduler.Management", any_case=True),
    )
    has_mqtt_shares = reports_sessions = False
    rest_wildcard = ">"
    can_browse = True
    window_header, widest_window = "activemq.prefetchSize", "32766"
    delivers_late = settles_by_subscription = True
    recoding_header = "amq-msg-type"
    refused_headers = frozenset(("JMSDestination", "JMSReplyTo", "browser", "original-destination"))
    scheduling_headers = frozenset(f"AMQ_SCHEDULED_{option}" for option in ("CRON", "DELAY", "PERIOD", "REPEAT"))
    acting_headers = header_set(
        "AMQ_SCHEDULER_ACTION JMSDeliveryMode JMSExpiration JMSPriority JMSRedelivered JMSTimestamp JMSXDeliveryCount "
        "JMSXGroupSeq amq-msg-type expires scheduledJobId transformation"
    )

    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        destination = self._resolve(text, wildcards)
        if destination.space is Space.QUEUE and _VIRTUAL_CONSUMER.fullmatch(destination.name):
            raise Unsupported("this queue is a subscription to a virtual topic, and can only be subscribed to")
        return destination

    def write(self, space: Space, name: str) -> str:
        if space is Space.QUEUE:
            return f"/queue/{name}"
        return "/topic/" + self._dotted([level.replace(".", "/") for level in name.split("/")])

    def largest_frame(self, max_message_size: int) -> int:
        return 100 * 2**20  # it gives up on a larger one, and would read its body as frames

    def delivered_topic(self, text: str) -> str | None:
        return text[7:].translate(_SWAP_SEPARATORS) if text.startswith("/topic/") and "," not in text else None

    def plan(self, text: str, headers: Headers) -> Plan:
        headers = _respelled(headers)
        for header in headers:
            if header.startswith("activemq.") and header.removeprefix("activemq.") not in _CONSUMER_OPTIONS:
                raise Unsupported(f"the header {header[:64]} could change what the subscription reaches")
        check_selector(headers)
        destination, browse = self._resolve(text, wildcards=True), asks_to_browse(headers)
        is_queue, is_named = destination.space is Space.QUEUE, destination.reach is Reach.NAMED
        virtual = _VIRTUAL_CONSUMER.fullmatch(destination.name) if is_queue and is_named else None
        if browse and (virtual or not is_queue):
            raise Unsupported("only a queue can be browsed")
        if own := self.own_subscription_named(headers):
            if is_queue or not is_named:
                raise Unsupported("only a subscription to a topic can be durable")
            return Plan(destination, headers, durable=True, name=own[0], deletion=own[1])
        if virtual:
            topic = self._resolve(f"/topic/{virtual[2]}")
            return Plan(topic, headers, durable=True, name=virtual[1], shared=True, resumable=True)
        return Plan(destination, headers, browse, resumable=is_queue and is_named and not browse)

    def subscribe_headers(self, destination: str, share: str | None, durable: bool) -> Headers:
        if share is None:
            own = durable and destination.startswith("/topic/")
            return {"destination": destination} | ({_SUBSCRIPTION_NAME: "durable"} if own else {})
        queue = f"Consumer.{share}.{destination.removeprefix('/topic/')}"
        if not _VIRTUAL_CONSUMER.fullmatch(queue):
            raise Unsupported("ActiveMQ shares only the topics under VirtualTopic, by a name without '.'")
        return {"destination": f"/queue/{queue}"}

    def asks_deletion(self, headers: Headers) -> bool:
        return _SUBSCRIPTION_NAME in _respelled(headers)

    def own_subscription_named(self, headers: Headers) -> tuple[str, Headers] | None:
        name = _respelled(headers).get(_SUBSCRIPTION_NAME)
        return None if name is None else (name, {_SUBSCRIPTION_NAME: name})

    def cap_expiry(self, headers: Headers, seconds: int, now: float) -> None:
        if "JMSExpiration" in headers:  # which overrides `expires`
            headers["expires"] = headers.pop("JMSExpiration")
        super().cap_expiry(headers, seconds, now)

    def recodes(self, headers: Headers) -> bool:
        return headers.get(self.recoding_header, "").lower() == "text"

    def is_browse_end(self, headers: Headers, body: bytes) -> bool:
        # A sender can set the first header, but not the second.
        return headers.get("browser") == "end" and headers.get("message-id") == "0" and not body

    def _resolve(self, text: str, wildcards: bool = False) -> Destination:
        self._check_text(text)
        for mark, meaning in ((",", "several destinations"), ("?", "options"), ("://", "another kind of destination")):
            if mark in text:
                raise Unsupported(f"to ActiveMQ, {mark!r} in a destination brings in {meaning}")
        prefixed = _PREFIXED.fullmatch(text)
        kind, name = prefixed.groups() if prefixed else ("" if text.startswith("/") else "queue", text)
        if any(not level or level != level.strip(" ") for level in name.split(".")):
            raise Unsupported("a level of the destination is empty, or begins or ends with a space")
        if kind == "topic":
            levels = self._topic_levels(name, wildcards)
            return Destination(Space.TOPIC, "/".join(level.replace("/", ".") for level in levels))
        if "*" in name or ">" in name:
            raise Unsupported("only a topic may have wildcards")
        if kind == "queue":
            return Destination(Space.QUEUE, name)
        if kind in _TEMPORARY:
            return Destination(_TEMPORARY[kind][0], text, _TEMPORARY[kind][1])
        raise Unsupported("the destination must begin with /queue/, /topic/, /temp-queue/ or /temp-topic/")


def _respelled(headers: Headers) -> Headers:
    return {_SUBSCRIPTION_NAME if name == _OLD_SUBSCRIPTION_NAME else name: value for name, value in headers.items()}
