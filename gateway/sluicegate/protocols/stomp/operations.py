"""From STOMP's frames to operations. Each function raises Unsupported for what the dialect cannot vouch for."""

import re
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
        if name in dialect.refused_headers:
            raise Unsupported(f"the header {name} could take the message, or its readers, elsewhere")
        if name in dialect.scheduling_headers:
            envelope.scheduled_by = name
        if name == dialect.reply_property and properties[name]:
            envelope.reply_to = (properties[name],)
    if not dialect.declaring_headers.isdisjoint(properties):
        envelope.settings = dialect.settings(headers["destination"], properties)
    return envelope


def fits(name: str, value: str) -> bool:
    line = f"{escape(name)}:{escape(value)}\n"
    return bool(name) and not _UNWRITABLE.search(line) and len(line.encode()) <= LONGEST_LINE


def send_of(dialect: StompDialect, envelope: Envelope) -> Frame:
    """The SEND, less its destination, for a message that did not come as one. What does not fit is left out."""
    headers = {"persistent": "true"}
    if envelope.label and fits("content-type", envelope.label):
        headers["content-type"] = escape(envelope.label)
    for name, value in islice(envelope.properties.items(), MOST_PROPERTIES):
        name = name if dialect.carries(name, value) else f"sluicegate-original-{name}"
        if fits(name, value):
            headers[escape(name)] = escape(value)
    try:
        envelope.content.decode()
    except UnicodeDecodeError:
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
    subject = Subject(to.name, share, None, to.space, to.reach, plan.browse)
    texts = [headers[rule[0]] for rule in rules]
    settings = dialect.settings(headers["destination"], passed_on)
    return Subscribe(key, subject, texts, plan.durable, dialect.can_expire_subscriptions, settings), plan
