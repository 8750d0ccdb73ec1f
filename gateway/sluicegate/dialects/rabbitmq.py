"""RabbitMQ, with its STOMP plugin."""

import re
from hashlib import sha256
from urllib.parse import unquote

from sluicegate.dialects import routing
from sluicegate.dialects.base import Destination, Reach, Setting, Unsupported
from sluicegate.dialects.stomp import Headers, Plan, StompDialect, asks_to_browse, header_set, whole_number
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space

_LONGEST_NAME = 255  # bytes
_PREFIXED = re.compile(r"/(queue|amq/queue|reply-queue|temp-queue|topic)/(.*)")
_ON_EXCHANGE = re.compile(r"/exchange/([^/]+)(?:/([^/]*))?")
_DELIVERED_TOPIC = re.compile(r"/(?:topic|exchange/[^/]+)(?:/([^/]*))?")
_STRAGGLER = re.compile(rb"There is no current subscription with tag 'T_(.*)'\.\s*")
_EXCHANGE, _KEY = "x-dead-letter-exchange", "x-dead-letter-routing-key"
_REROUTING = frozenset((_EXCHANGE, _KEY))
_DROPPING = header_set(
    "x-delivery-limit x-expires x-max-age x-max-length x-max-length-bytes x-message-ttl x-overflow "
    "x-stream-max-segment-size-bytes"
)
_SHORT_HEADERS = header_set("amqp-message-id app-id content-encoding content-type correlation-id type")
_FALSE = ("false", "False")
_TRUE = ("true", "True")
# With any other value, the queue and its messages go with a consumer, a connection or the broker's process.
_LASTING = {"auto-delete": _FALSE, "exclusive": _FALSE, "durable": _TRUE}


class RabbitMQ(StompDialect):
    name = "RabbitMQ"
    reserved, separator_alias, refused = "/+#*.", ".", "*"
    has_mqtt_shares = False  # it would take `$share/...` for a topic
    retains_under_wildcards = False
    relays_bad_text = True
    rest_wildcard = "#"
    can_browse = False
    window_header, widest_window = "prefetch-count", "65535"  # a stream refuses 0, which is no limit
    settles_by_connection = True
    needs_messages_returned = confirms_at_commit = can_expire_subscriptions = True
    # A message's own header of this name comes before the one that the broker makes of its property.
    last_counts = frozenset(("reply-to",))
    implicit_prefix = "/temp-queue/"
    refused_headers = header_set("BCC CC x-queue-name")
    declaring_headers = _DROPPING.union(_REROUTING, _LASTING)
    acting_headers = header_set("expiration user-id x-max-priority x-queue-type x-stream-filter-size-bytes")

    def resolve(self, text: str, wildcards: bool = False) -> Destination:
        self._check_text(text)
        if found := _ON_EXCHANGE.fullmatch(text):
            return self._on_exchange(found[1], found[2] or "", wildcards)
        prefixed = _PREFIXED.fullmatch(text)
        if not prefixed and "/" in text:
            raise Unsupported(
                "the destination must begin with /queue/, /amq/queue/, /topic/, /exchange/NAME or /temp-queue/"
            )
        kind, written = prefixed.groups() if prefixed else ("queue", text)
        name = written.replace("%2F", "/")  # the only escape that the broker reads
        if not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise Unsupported(f"a name must have from 1 to {_LONGEST_NAME} bytes")
        if kind == "reply-queue" and name.startswith(routing.REPLY_QUEUES):
            return Destination(Space.QUEUE, text, Reach.REPLY)
        if kind == "topic":
            if "/" in name:
                raise Unsupported("the levels of a topic are parted by '.', and hold no '/'")
            return Destination(Space.TOPIC, "/".join(self._topic_levels(name, wildcards)))
        if "/" in written and kind != "reply-queue":
            raise Unsupported("a '/' in the name of a queue is written %2F")
        if kind == "temp-queue":
            return Destination(Space.QUEUE, text, Reach.OWN)
        return Destination(Space.QUEUE, routing.shared_queue(name))

    def _on_exchange(self, exchange: str, key: str, wildcards: bool) -> Destination:
        exchange, key = exchange.replace("%2F", "/"), key.replace("%2F", "/")
        if max(len(exchange.encode()), len(key.encode())) > _LONGEST_NAME:
            raise Unsupported(f"an exchange or a routing key has at most {_LONGEST_NAME} bytes")
        if wildcards:
            return Destination(Space.TOPIC, routing.binding_filter(key), exchange=exchange)
        return routing.published(exchange, key)

    def write_exchange(self, exchange: str, topic: str) -> str:
        if exchange == TOPIC_EXCHANGE:
            return self.write(Space.TOPIC, topic)
        return f"/exchange/{exchange.replace('/', '%2F')}/{self._dotted(topic.split('/'))}"

    def write(self, space: Space, name: str) -> str:
        if space is Space.TOPIC:
            return "/topic/" + self._dotted(name.split("/"))
        return "/queue/" + name.replace("/", "%2F")

    def largest_frame(self, max_message_size: int) -> int:
        return max(4 * 2**20, max_message_size)  # its default, unless the endpoint shows that it has been raised

    def delivered_topic(self, text: str) -> str | None:
        found = _DELIVERED_TOPIC.fullmatch(text)
        return unquote(found[1] or "").replace(".", "/") if found else None

    def plan(self, text: str, headers: Headers) -> Plan:
        destination = self.resolve(text, wildcards=True)
        if asks_to_browse(headers):
            raise Unsupported("RabbitMQ cannot browse: it would consume the queue")
        if destination.reach is Reach.OWN:
            raise Unsupported("RabbitMQ subscribes to a temporary queue by itself, when a reply-to names it")
        if "@@" in headers["id"] or headers["id"].endswith("@") or headers["id"].startswith(self.implicit_prefix):
            raise Unsupported("RabbitMQ takes no id that holds '@@', ends with '@' or begins with /temp-queue/")
        is_queue = destination.space is Space.QUEUE
        if is_queue:
            for header in sorted(headers.keys() & self.refused_headers):
                raise Unsupported(f"the header {header} names another destination")
            # Unless this frame declares the queue, it may be one that goes with its last consumer.
            declared = text.startswith("/queue/") and headers.get("auto-delete") not in _TRUE
            is_stream = "x-stream-offset" in headers or headers.get("x-queue-type") == "stream"  # it would start afresh
            return Plan(destination, headers, resumable=declared and not is_stream)

        # A durable subscription's queue is named after its topic and id alone, so any client that gives both shares it.
        by_id = self.asks_deletion(headers)
        kept = headers.get("auto-delete", "true") not in _TRUE
        durable = by_id or kept
        if text.startswith("/exchange/") and (durable or "x-queue-name" in headers):
            raise Unsupported(
                "a subscription under /exchange/ cannot be durable or shared; bind a queue, or use /topic/"
            )
        if "x-queue-name" not in headers and not by_id:
            return Plan(destination, headers, durable=durable)
        name = headers.get("x-queue-name", headers["id"])
        deletion = {"durable": "true"}
        if "x-queue-name" in headers:
            # Left as it is, the name could be that of any queue, which the subscriber would then drain.
            digest = sha256(f"{name}\0{destination.name}".encode()).hexdigest()[:32]
            deletion["x-queue-name"] = f"{routing.SUBSCRIPTION_QUEUE}{name[:48]}-{digest}"
            headers = headers | {"x-queue-name": deletion["x-queue-name"]}
        return Plan(destination, headers, durable=durable, name=name, shared=True, deletion=deletion, resumable=kept)

    def settings(self, text: str, headers: Headers) -> list[Setting]:
        given = sorted(headers.keys() & self.declaring_headers)
        rerouting = _REROUTING.intersection(given)
        if text.startswith("/") and not text.startswith("/queue/"):  # it declares no queue that policies name
            if rerouting:
                raise Unsupported(f"the header {min(rerouting)} goes only with a destination under /queue/")
            return []
        queue = self.resolve(text).name
        settings = [Setting(header, queue) for header in given if headers[header] not in _LASTING.get(header, ())]
        if rerouting:
            if headers.get(_EXCHANGE) != "" or not headers.get(_KEY):
                raise Unsupported(
                    f"dead letters can go only to a queue: leave {_EXCHANGE} empty, and name it in {_KEY}"
                )
            settings.append(Setting(_KEY, self.resolve(self.write(Space.QUEUE, headers[_KEY])).name))
        return settings

    def subscribe_headers(self, destination: str, share: str | None, durable: bool) -> Headers:
        lasting = {"durable": "true", "auto-delete": "false"} if durable else {}
        return {"destination": destination} | lasting | ({} if share is None else {"x-queue-name": share})

    def lifetime_headers(self, headers: Headers, seconds: int) -> Headers:
        longest = max(seconds * 1000, 1)
        return {"x-expires": str(min(whole_number(headers.get("x-expires")) or longest, longest))}

    def ack_id_under(self, subscription: str, ack_id: str) -> str:
        # An id is T_SUBSCRIPTION@@SESSION@@TAG. The tag alone names the message, and the subscription gives the mode.
        return f"T_{subscription}@@{ack_id.partition('@@')[2]}"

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

    def longest_value(self, header: str) -> int | None:
        return 0 if len(header.encode()) > _LONGEST_NAME else _LONGEST_NAME if header in _SHORT_HEADERS else None

    def straggler(self, error: bytes) -> str | None:
        found = _STRAGGLER.fullmatch(error)
        return found[1].decode(errors="replace") if found else None

    def respell(self, destination: str, error: bytes) -> str | None:
        # /queue/ declares the queue, which fails if it exists with other settings. /amq/queue/ takes it as it is.
        name = destination.removeprefix("/queue/")
        exists = f"for queue '{name.replace('%2F', '/')}'".encode() in error
        return f"/amq/queue/{name}" if exists and name != destination and b"inequivalent" in error else None
