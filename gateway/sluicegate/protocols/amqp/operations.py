"""From AMQP's names and properties to enforcement's terms. What cannot be held to the policies raises Unsupported."""

import re
from collections.abc import Container

from sluicegate.dialects import routing
from sluicegate.dialects.base import Destination, Reach, Unsupported
from sluicegate.enforcement.operations import Envelope
from sluicegate.filters.compression import encoding_of
from sluicegate.protocols.amqp.codec import (
    CONTENT_ENCODING,
    CONTENT_TYPE,
    CORRELATION_ID,
    DELIVERY_MODE,
    EXPIRATION,
    HEADERS,
    REPLY_TO,
    USER_ID,
    Properties,
    decode_properties,
)
from sluicegate.protocols.amqp.fields import Table, as_text, decode_table, encode_table, short, sized, string_in
from sluicegate.resources.vocabulary import Space

REFUSED_HEADERS = ("CC", "BCC", "reply-to")
_RULE_ARGUMENT = re.compile(rb"filter(?:-([0-9]{1,9}))?")
_PERSISTENT = 2
_ROOM_FOR_HEADERS = 120 * 2**10  # of the 128 KiB that RabbitMQ takes in a frame by default


def text_of(raw: bytes, what: str) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise Unsupported(f"{what} is not UTF-8") from None


def name_of(raw: bytes, what: str) -> str:
    return routing.checked_name(text_of(raw, what))


def queue_named(name: str, private: Container[str] = ()) -> Destination:
    """Where the default exchange takes a message with this key."""
    if name in private:
        return Destination(Space.QUEUE, name, Reach.OWN)
    if name.startswith(routing.REPLY_QUEUES):
        return Destination(Space.QUEUE, name, Reach.REPLY)
    return Destination(Space.QUEUE, routing.shared_queue(name))


def address_of(to: Destination) -> tuple[bytes, bytes]:
    """The exchange and the routing key."""
    if to.space is Space.QUEUE:
        return b"", to.name.encode()
    return to.exchange.encode(), to.name.replace("/", ".").encode()


def check_sent(properties: Properties, user: str) -> None:
    """Refuse the properties that no policy allows. Raises ProtocolError too."""
    if CONTENT_TYPE in properties:
        text_of(properties[CONTENT_TYPE], "content_type")
    if USER_ID in properties and (not user or properties[USER_ID] != user.encode(errors="replace")):
        raise Unsupported("user_id is not the client's verified user")
    for key in decode_table(properties.get(HEADERS, b"")):
        check_header_name(text_of(key, "the name of a header"))


def check_header_name(name: str) -> None:
    if name in REFUSED_HEADERS:
        raise Unsupported(f"the header {name} could take the message, or its readers, elsewhere")


def envelope_of(properties: Properties, body: bytes) -> Envelope:
    """Raises ProtocolError."""
    label, headers = properties.get(CONTENT_TYPE), {}
    if HEADERS in properties:
        table = decode_table(properties[HEADERS], strict=False)
        texts = ((key.decode(errors="replace"), as_text(value)) for key, value in table.items())
        headers = {name: text for name, text in texts if text is not None}
    if (claim := properties.get(CONTENT_ENCODING)) and encoding_of(encoding := claim.decode(errors="replace")):
        headers["content-encoding"] = encoding
    content_type = label.decode(errors="replace") if label else None
    return Envelope(body, content_type, headers, correlation=properties.get(CORRELATION_ID))


def properties_of(envelope: Envelope, expiry: int = 0) -> Properties:
    """For a message that the gateway sends. Of one that did not come by AMQP, what does not fit is cut or left out."""
    expiration = b"%d" % (expiry * 1000) if expiry else b""
    if envelope.encoded:
        # The broker takes no user but the gateway's own, and a temporary reply address is no longer its sender's.
        left_out = (USER_ID,) if envelope.reply_to else (USER_ID, REPLY_TO)
        kept = {flag: value for flag, value in decode_properties(envelope.encoded).items() if flag not in left_out}
        return kept | ({EXPIRATION: expiration} if expiration else {})
    headers, room = Table(), _ROOM_FOR_HEADERS
    for name, text in envelope.properties.items():
        key = short(f"sluicegate-original-{name}" if name in REFUSED_HEADERS else name)
        value = sized(b"S", text.encode(errors="replace"))
        if key not in headers and (size := 1 + len(key) + len(value)) <= room:
            headers[key], room = value, room - size
    given = {
        CONTENT_TYPE: short(envelope.label or ""),
        HEADERS: encode_table(headers),
        DELIVERY_MODE: _PERSISTENT,
        CORRELATION_ID: (envelope.correlation or b"")[:255],
        EXPIRATION: expiration,
    }
    return {flag: value for flag, value in given.items() if value}


def milliseconds_to_live(properties: Properties) -> int | None:
    expiration = properties.get(EXPIRATION, b"")
    return int(expiration) if expiration.isdigit() else None


def split_rules(arguments: Table) -> tuple[list[str], Table]:
    """The subscriber's rules among the arguments of a `basic.consume`, in order, and the other arguments."""
    found = sorted(filter(None, map(_RULE_ARGUMENT.fullmatch, arguments)), key=lambda rule: int(rule[1] or 1))
    rules = [text_of(string_argument(arguments, rule[0]) or b"", "a rule") for rule in found]
    return rules, {key: value for key, value in arguments.items() if not _RULE_ARGUMENT.fullmatch(key)}


def string_argument(arguments: Table, key: bytes) -> bytes | None:
    string = string_in(arguments.get(key))
    if string is None and key in arguments:
        raise Unsupported(f"the argument {key.decode()} must be a string")
    return string
