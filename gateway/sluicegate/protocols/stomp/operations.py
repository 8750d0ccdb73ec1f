"""From STOMP's frames to operations. Each function raises Unsupported for what the dialect cannot vouch for."""

import math
import re
import time
from itertools import islice

from sluicegate.dialects.base import Unsupported
from sluicegate.dialects.stomp import FRAMING_HEADERS, Plan, StompDialect
from sluicegate.dialects.subscriptions import SHARE_PREFIX, Subject
from sluicegate.enforcement.operations import Envelope, Subscribe
from sluicegate.engine.revision import Revision
from sluicegate.protocols.stomp.codec import LONGEST_LINE, MOST_HEADERS, Frame, escape

MOST_PROPERTIES = MOST_HEADERS - 8  # which leaves room for the headers that the gateway writes into a SEND
_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")
_RULE_HEADER = re.compile(r"filter(?:-([0-9]{1,9}))?")


def dialect_of(revision: Revision) -> StompDialect:
    if not isinstance(revision.dialect, StompDialect) or revision.spec.broker.stomp is None:
        raise Unsupported("the endpoint has no STOMP broker")
    return revision.dialect


def envelope_of(frame: Frame, dialect: StompDialect | None = None) -> Envelope:
    """Give the `dialect` for a message that is on its way to the broker."""
    headers = frame.plain_headers()
    properties = {name: value for name, value in headers.items() if name not in FRAMING_HEADERS}
    envelope = Envelope(frame.body, headers.get("content-type"), properties)
    if dialect is None:
        return envelope
    for name in properties:
        if dialect.refuses(name):
            raise Unsupported(f"the header {name} could take the message, or its readers, elsewhere")
        if name in dialect.scheduling_headers:
            envelope.scheduled_by = name
        if name == dialect.reply_property and properties[name]:
            envelope.reply_to = (properties[name],)
    if properties and (seconds := dialect.seconds_to_live(properties, time.time())) is not None:
        envelope.expiry = max(math.ceil(seconds), 1)
    check_body(frame, dialect)
    if not dialect.declaring_headers.isdisjoint(properties):
        envelope.settings = dialect.settings(headers["destination"], properties)
    return envelope


def check_body(frame: Frame, dialect: StompDialect) -> None:
    """If a body grew at the broker, its consumers would read what lies past its `content-length` as further frames."""
    if dialect.recodes(frame.headers) and not _is_utf_8(frame.body):
        raise Unsupported(f"the body is not UTF-8, so {dialect.recoding_header} must not call it text")


def _is_utf_8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def cut_to_fit(dialect: StompDialect, name: str, value: str) -> str | None:
    """As much of the value as the broker takes in a header of this name; None if it takes no such header."""
    room, longest = LONGEST_LINE - len(f"{escape(name)}:\n".encode(errors="replace")), dialect.longest_value(name)
    if not name or room < 0 or longest == 0 or _UNWRITABLE.search(name + value):
        return None
    value = value.encode()[: min(room, longest or room)].decode(errors="ignore")
    return value if len(escape(value).encode()) <= room else value.encode()[: room // 2].decode(errors="ignore")


def send_of(dialect: StompDialect, envelope: Envelope) -> Frame:
    """The SEND, less its destination, for a message that did not come as one. What is too long is cut."""
    headers = {"persistent": "true"}
    if label := cut_to_fit(dialect, "content-type", envelope.label or ""):
        headers["content-type"] = escape(label)
    for name, value in islice(envelope.properties.items(), MOST_PROPERTIES):
        is_judged = name == dialect.reply_property and value in envelope.reply_to
        name = name if is_judged or dialect.carries(name, value) else f"sluicegate-original-{name}"
        if (kept := cut_to_fit(dialect, name, value)) is not None:
            headers[escape(name)] = escape(kept)
    if not _is_utf_8(envelope.content):
        headers["content-length"] = ""  # so that it is counted, and ActiveMQ keeps it as bytes rather than text
    return Frame("SEND", headers).with_body(envelope.content)


def subscribe_of(dialect: StompDialect, headers: dict[str, str]) -> tuple[Subscribe, Plan]:
    """What a SUBSCRIBE with these headers, which are without escapes, asks for; and what the broker would do."""
    rules = sorted(filter(None, map(_RULE_HEADER.fullmatch, headers)), key=lambda rule: int(rule[1] or 1))
    passed_on = {
        name: value for name, value in headers.items() if name != "receipt" and not _RULE_HEADER.fullmatch(name)
    }
    plan = dialect.plan(headers["destination"], passed_on)
    if plan.shared and (not plan.name or set(plan.name) & set("/+#")):
        raise Unsupported("a shared subscription needs a name, without any of '/', '+' and '#'")
    to, share = plan.destination, plan.name if plan.shared else None
    key = to.name if share is None else f"{SHARE_PREFIX}{share}/{to.name}"
    subject = Subject(to.name, share, None, to.space, to.reach, plan.browse, to.exchange)
    texts = [headers[rule[0]] for rule in rules]
    settings = dialect.settings(headers["destination"], passed_on)
    return Subscribe(key, subject, texts, plan.durable, dialect.can_expire_subscriptions, settings), plan
