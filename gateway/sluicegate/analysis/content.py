"""Users write a request's content as JSON or text, and want to read the result so, whatever its format on the wire."""

import json
from dataclasses import replace

from sluicegate.enforcement.filtering import message_of
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Decision
from sluicegate.filters.compression import pack
from sluicegate.filters.errors import ContentError, Unavailable
from sluicegate.filters.message import Message
from sluicegate.resources.faults import Fault, InvalidInput


def as_sent(decision: Decision, envelope: Envelope) -> Envelope:
    """The message encoded and compressed as its destination expects. Raises InvalidInput."""
    if not (content := envelope.content):
        return envelope
    message = message_of(decision, "", envelope)
    if codec := message.with_content(b"").codec():
        try:
            content = codec.encode(json.loads(content))
        except (json.JSONDecodeError, Unavailable):
            pass  # the filters say what they make of it
        except (ValueError, RecursionError) as error:
            raise InvalidInput([Fault(f"cannot be encoded, as {error}", field=("content",))]) from None
    if message.coding and message.coding.encoding:
        content = pack(content, message.coding.encoding)
    return replace(envelope, content=content)


def as_text(message: Message) -> str:
    """Unpacked, and as JSON if it is in a binary format."""
    try:
        message = message.unpacked()
        if message.codec():
            return json.dumps(message.shared_data(), ensure_ascii=False, separators=(",", ":"))
    except (ContentError, Unavailable):
        pass
    return message.content.decode(errors="replace")
