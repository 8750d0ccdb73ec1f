"""The data path: forwarding the usual frames as they came, without decoding their headers.

A frame is usual if it is whole, has nothing odd about it, and has a route that is known to be on the fast path.
The relay refuses nothing. It stops at any other frame, which then takes the slow path.
"""

import re
from collections.abc import Collection
from functools import cache

from sluicegate.dialects.stomp import StompDialect
from sluicegate.protocols.stomp.acknowledgements import Acknowledgements
from sluicegate.protocols.stomp.codec import LONGEST_LINE, Version
from sluicegate.protocols.stomp.consumers import AckMode
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.outbound import Outbound

_MOST_HEADERS = 24  # so many of the longest are still within the codec's bounds
_LONGEST = LONGEST_LINE // 4
_TEXT = rf"[ -~]{{1,{_LONGEST}}}"  # ASCII, so that its bytes say what it is
_UNESCAPED = rf"[ -\[\]-~]{{0,{_LONGEST}}}"  # which means the same in STOMP 1.1 and 1.2
_LENGTH = "[0-9]{1,9}"


def _head(command: str, read: dict[str, str], unusual: Collection[str], other: str) -> re.Pattern[bytes]:
    """Matches a head, with a group for each header in `read`. One of those repeated, or one in `unusual`, fails it."""
    lines = [f"{name}:(?({group})(?!)|({value}))" for group, (name, value) in enumerate(read.items(), 1)]
    lines.append(f"(?!(?:{'|'.join(map(re.escape, [*read, *sorted(unusual)]))}):){other}")
    return re.compile(rf"{command}\n(?:(?:{'|'.join(lines)})\n){{1,{_MOST_HEADERS}}}\n".encode())


@cache
def _send_head(dialect: StompDialect) -> re.Pattern[bytes]:
    read = {"destination": _UNESCAPED, "receipt": _UNESCAPED, "content-length": _LENGTH}
    watched = dialect.refused_headers | dialect.scheduling_headers | dialect.declaring_headers
    watched |= {"reply-to", "transaction", dialect.recoding_header}
    return _head("SEND", read, watched, rf"[\w.-]{{1,{_LONGEST}}}:{_UNESCAPED}")


@cache
def _message_head(dialect: StompDialect) -> re.Pattern[bytes]:
    read = {"subscription": _TEXT, "destination": _TEXT, "ack": _TEXT, "message-id": _TEXT, "content-length": _LENGTH}
    return _head(
        "MESSAGE", read, {"reply-to", dialect.recoding_header}, rf"[\w.-]{{1,{_LONGEST}}}:[ -~]{{0,{_LONGEST}}}"
    )


_ACK_GROUP = 3
_ACK = re.compile(rf"ACK\nid:({_TEXT})\n\n\0".encode())
_RECEIPT = re.compile(rf"RECEIPT\nreceipt-id:({_TEXT})\n\n\0".encode())
_A, _R, _LINE_FEED = b"AR\n"
_AUTO = AckMode.AUTO  # looking a member up in its enum is slow


class Relay:
    """Each method starts at `at`, and returns where the first frame that it left begins."""

    def __init__(self, context: Context, outbound: Outbound, acks: Acknowledgements) -> None:
        self._context, self._outbound, self._acks = context, outbound, acks
        self._send_head, self._message_head = _send_head(context.dialect), _message_head(context.dialect)

    def from_client(self, data: bytes, at: int, limit: int) -> int:
        if self._context.version is Version.V1_0:
            return at
        return self._acknowledgements(data, at, limit) if data[at] == _A else self._sends(data, at, limit)

    def from_broker(self, data: bytes, at: int, limit: int) -> int:
        if self._context.version is not Version.V1_2:
            return at
        return self._receipts(data, at) if data[at] == _R else self._messages(data, at, limit)

    def _sends(self, data: bytes, at: int, limit: int) -> int:
        context, match, size, begin = self._context, self._send_head.match, len(data), at
        hits, last, forwarded = None, None, 0
        while found := match(data, at):
            head, (destination, receipt, length) = found[0], found.groups()
            if destination != last:
                route = context.publisher.routes.get(destination and destination.decode())
                hits, last = route and route.fast_path, destination
            if not hits:
                break
            alike, head_size = 0, len(head)
            while True:  # a sender's frames often have the very same head, which is then matched once
                end = at + head_size + int(length) if length else data.find(0, at + head_size)
                if not 0 < end < size or data[end] or end - at >= limit:
                    break
                alike, at = alike + 1, end + 1
                if receipt is not None or not data.startswith(head, at):
                    break
            if not alike:
                break
            context.receipts.forwarded(None if receipt is None else receipt.decode())
            hits.count += alike
            forwarded += alike
        if forwarded:
            context.to_broker.append(data[begin:at])
            context.host.enforcer.records.published.forwarded += forwarded
            context.principal.history.published.forwarded += forwarded
        return at

    def _acknowledgements(self, data: bytes, at: int, limit: int) -> int:
        match, settle, begin = _ACK.match, self._acks.settle_alone, at
        while (frame := match(data, at, at + limit)) and settle(frame[1].decode()):
            at = frame.end()
        if at > begin:
            self._context.to_broker.append(data[begin:at])
            self._context.receipts.forwarded(None)
        return at

    def _messages(self, data: bytes, at: int, limit: int) -> int:
        context, outbound, match, size = self._context, self._outbound, self._message_head.match, len(data)
        out, known, last_id, last_destination, forwarded = context.to_client, None, None, None, 0
        run = at  # data[run:at] is to be forwarded as it is
        while head := match(data, at):
            own_id, destination, ack, message_id, length = head.groups()
            if own_id != last_id or destination != last_destination:
                known = own_id and destination and outbound.fast_path(own_id.decode(), destination.decode())
                last_id, last_destination = own_id, destination
            end = head.end() + int(length) if length else data.find(0, head.end())
            if not known or not 0 < end < size or data[end] or end - at >= limit:
                break
            consumer, hits = known
            if consumer.awaits_acks:
                if not (ack and message_id):
                    break
                if consumer.mode is _AUTO:  # the client is not to see that the gateway acknowledges
                    begins, ends = head.span(_ACK_GROUP)
                    out.append(data[run : begins - len("\nack:")])
                    run = ends
                    if consumer.run is None:
                        self._acks.acknowledge(consumer, ack.decode(), was_sent=True)
                    else:
                        self._acks.when_written[consumer] = ack.decode()
                        consumer.settled += 1
                elif outbound.has_room(consumer):
                    self._acks.expect(consumer, ack.decode(), message_id.decode())
                else:
                    break
            hits.count += 1
            forwarded += 1
            at = end + 1
            if at < size and data[at] == _LINE_FEED:
                at += 1
        if forwarded:
            out.append(data[run:at])
            context.host.enforcer.records.delivered.forwarded += forwarded
            context.principal.history.delivered.forwarded += forwarded
        return at

    def _receipts(self, data: bytes, at: int) -> int:
        match, pass_on, size = _RECEIPT.match, self._context.receipts.pass_on_next, len(data)
        while (frame := match(data, at)) and pass_on(frame[1].decode(), frame[0]):
            at = frame.end()
            if at < size and data[at] == _LINE_FEED:
                at += 1
        return at
