"""RabbitMQ, with its STOMP plugin."""

import re
from hashlib import sha256
from urllib.parse import unquote

from sluicegate.dialects.base import Destination, Reach, Unsupported
from sluicegate.dialects.stomp import Headers, Plan, StompDialect, asks_to_browse, header_set, whole_number
from sluicegate.resources.vocabulary import Space

_LONGEST_NAME = 255  # bytes
_PREFIXED = re.compile(r"/(queue|amq/queue|reply-queue|temp-queue|topic)/(.*)")
_DELIVERED_TOPIC = re.compile(r"/(?:topic|exchange/[^/]+)/([^/]*)")  # the second, under `default_topic_exchange`
_STRAGGLER = re.compile(rb"There is no current subscription with tag 'T_(.*)'\.\s*")
_REPLY_QUEUES = ("amq.gen-", "amq.rabbitmq.reply-to.")
_SUBSCRIPTION_QUEUE = "stomp-subscription-"
# These hold the messages of topics, so queue policies must not reach them.
_BROKERS_QUEUES = ("amq.", _SUBSCRIPTION_QUEUE, "mqtt-subscription-", "mqtt-will-")
_REROUTING = frozenset(("x-dead-letter-exchange", "x-dead-letter-routing-key"))
_TRUE = ("true", "True")


class RabbitMQ(StompDialect):
    name = "RabbitMQ"
    reserved, separator_alias, refused = "/+#*.", ".", "*"
    has_mqtt_shares = False  # it would take `$share/...` for a topic
    rest_wildcard = "#"
    can_browse = False
    window_header, widest_window = "prefetch-count", "0"
    needs_messages_returned = confirms_at_commit = can_expire_subscriptions = True
    implicit_prefix = "/temp-queue/"
    refused_headers = _REROUTING | {"BCC", "CC", "x-queue-name"}
    acting_headers = header_set(
        "auto-delete durable exclusive expiration user-id x-expires x-max-age x-max-length x-max-length-bytes "
        "x-max-priority x-message-ttl x-queue-type x-stream-filter-size-bytes x-stream-max-segment-size-bytes"
    )

    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        self._check_text(text)
        prefixed = _PREFIXED.fullmatch(text)
        if not prefixed and "/" in text:
            raise Unsupported("the destination must begin with /queue/, /amq/queue/, /topic/ or /temp-queue/")
        kind, written = prefixed.groups() if prefixed else ("queue", text)
        name = written.replace("%2F", "/")  # the only escape that the broker reads
        if not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise Unsupported(f"a name must have from 1 to {_LONGEST_NAME} bytes")
        if kind == "reply-queue" and name.startswith(_REPLY_QUEUES):
            return Destination(Space.QUEUE, text, Reach.REPLY)
        if kind == "topic":
            if "/" in name:
                raise Unsupported("the levels of a topic are parted by '.', and hold no '/'")
            return Destination(Space.TOPIC, "/".join(self._topic_levels(name, wildcards)))
        if "/" in written and kind != "reply-queue":
            raise Unsupported("a '/' in the name of a queue is written %2F")
        if kind == "temp-queue":
            return Destination(Space.QUEUE, text, Reach.OWN)
        if name.startswith(_BROKERS_QUEUES):
            raise Unsupported("the broker keeps queues so named for its subscriptions and replies")
        return Destination(Space.QUEUE, name)

    def write(self, space: Space, name: str) -> str:
        if space is Space.TOPIC:
            return "/topic/" + self._dotted(name.split("/"))
        return "/queue/" + name.replace("/", "%2F")

    def largest_frame(self, max_message_size: int) -> int:
        return max(4 * 2**20, max_message_size)  # its default, unless the endpoint shows that it has been raised

    def delivered_topic(self, text: str) -> str | None:
        found = _DELIVERED_TOPIC.fullmatch(text)
        return unquote(found[1]).replace(".", "/") if found else None

    def plan(self, text: str, headers: Headers) -> Plan:
        destination = self.resolve(text, wildcards=True)
        if asks_to_browse(headers):
            raise Unsupported("RabbitMQ cannot browse: it would consume the queue")
        if destination.reach is Reach.OWN:
            raise Unsupported("RabbitMQ subscribes to a temporary queue by itself, when a reply-to names it")
        if "@@" in headers["id"] or headers["id"].endswith("@") or headers["id"].startswith(self.implicit_prefix):
            raise Unsupported("RabbitMQ takes no id that holds '@@', ends with '@' or begins with /temp-queue/")
        is_queue = destination.space is Space.QUEUE
        for header in sorted(headers.keys() & (self.refused_headers if is_queue else _REROUTING)):
            raise Unsupported(f"the header {header} names another destination")
        if is_queue:
            # Unless this frame declares the queue, it may be one that goes with its last consumer.
            declared = text.startswith("/queue/") and headers.get("auto-delete") not in _TRUE
            return Plan(destination, headers, resumable=declared)

        # A durable subscription's queue is named after its topic and id alone, so any client that gives both shares it.
        by_id = self.asks_deletion(headers)
        kept = headers.get("auto-delete", "true") not in _TRUE
        durable = by_id or kept
        if "x-queue-name" not in headers and not by_id:
            return Plan(destination, headers, durable=durable)
        name = headers.get("x-queue-name", headers["id"])
        deletion = {"durable": "true"}
        if "x-queue-name" in headers:
            # Left as it is, the name could be that of any queue, which the subscriber would then drain.
            digest = sha256(f"{name}\0{destination.name}".encode()).hexdigest()[:32]
            deletion["x-queue-name"] = f"{_SUBSCRIPTION_QUEUE}{name[:48]}-{digest}"
            headers = headers | {"x-queue-name": deletion["x-queue-name"]}
        return Plan(destination, headers, durable=durable, name=name, shared=True, deletion=deletion, resumable=kept)

    def subscribe_headers(self, destination: str, share: str | None, durable: bool) -> Headers:
        lasting = {"durable": "true", "auto-delete": "false"} if durable else {}
        return {"destination": destination} | lasting | ({} if share is None else {"x-queue-name": share})

    def lifetime_headers(self, headers: Headers, seconds: int) -> Headers:
        longest = max(seconds * 1000, 1)
        return {"x-expires": str(min(whole_number(headers.get("x-expires")) or longest, longest))}

    def asks_deletion(self, headers: Headers) -> bool:
        return headers.get("durable") in _TRUE or headers.get("persistent") in _TRUE

    def cap_expiry(self, headers: Headers, seconds: int, now: float) -> None:
        asked = whole_number(headers.get("expiration"))
        headers["expiration"] = str(seconds * 1000 if asked is None else min(asked, seconds * 1000))

    def seconds_to_live(self, headers: Headers, now: float) -> float | None:
        # Zero means "only if it can be delivered at once", which the broker has done.
        lifetime = whole_number(headers.get("expiration"))
        return lifetime / 1000 if lifetime else None

    def expiry_headers(self, seconds_left: float) -> Headers:
        return {"expiration": str(max(int(seconds_left * 1000), 1))}

    def straggler(self, error: bytes) -> str | None:
        found = _STRAGGLER.fullmatch(error)
        return found[1].decode(errors="replace") if found else None

    def respell(self, destination: str, error: bytes) -> str | None:
        # /queue/ declares the queue, which fails if it exists with other settings. /amq/queue/ takes it as it is.
        name = destination.removeprefix("/queue/")
        exists = f"for queue '{name.replace('%2F', '/')}'".encode() in error
        return f"/amq/queue/{name}" if exists and name != destination and b"inequivalent" in error else None
