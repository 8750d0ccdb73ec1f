"""The fast path: runs of whole messages and acknowledgements go on as slices of what was read.

It moves a reader on as far as it can, and leaves to the slow path whatever is at all unusual.
"""

from struct import Struct
from time import perf_counter

from sluicegate.dialects.base import Unsupported
from sluicegate.enforcement.delivery import Deliver
from sluicegate.enforcement.operations import Envelope
from sluicegate.protocols.amqp.acknowledgements import MOST_UNSETTLED
from sluicegate.protocols.amqp.channel import State
from sluicegate.protocols.amqp.codec import (
    BASIC_CLASS,
    BODY,
    FRAME_END,
    FRAME_START,
    HEADER,
    HEADER_START,
    METHOD,
    METHOD_START,
    REPLY_TO,
    Reader,
    decode_properties,
)
from sluicegate.protocols.amqp.consumers import Source
from sluicegate.protocols.amqp.context import Context
from sluicegate.protocols.amqp.methods import Method
from sluicegate.protocols.amqp.operations import check_sent, envelope_of
from sluicegate.protocols.amqp.outbound import Delivery, Outbound, Verdict
from sluicegate.protocols.errors import ProtocolError

_PUBLISH, _DELIVER, _ACK = int(Method.BASIC_PUBLISH), int(Method.BASIC_DELIVER), int(Method.BASIC_ACK)
_OPEN, _SHARED = State.OPEN, Source.SHARED
_REPLY_TO = REPLY_TO >> 8  # in the first byte of the properties
_MOST_PROPERTY_BYTES = 4096  # checking more may take long, and only the slow path yields
_method_at, _header_at, _frame_at = METHOD_START.unpack_from, HEADER_START.unpack_from, FRAME_START.unpack_from
_tag_at = Struct(">QB").unpack_from  # and the flags after it


def _content_at(data: bytes, at: int, number: int, reader: Reader) -> tuple[int, int, int]:
    """Where the content header at `at` ends, where the body does, and its size. Zeros unless all is here and sound."""
    end = len(data)
    if end - at < 22:
        return 0, 0, 0
    kind, channel, size, class_id, whole = _header_at(data, at)
    header_end = stop = at + 7 + size
    left = whole
    if kind != HEADER or channel != number or class_id != BASIC_CLASS or left > reader.largest_body or size < 14:
        return 0, 0, 0
    while stop < end and data[stop] == FRAME_END and size <= reader.largest_frame:
        if not left:
            return header_end, stop + 1, whole
        if end - stop < 9:
            break
        kind, channel, size = _frame_at(data, stop + 1)
        if kind != BODY or channel != number or not 0 < size <= left:
            break
        left -= size
        stop += 8 + size
    return 0, 0, 0


def _count_alike(data: bytes, at: int, tag_at: int, body_at: int, after: int) -> int:
    """How many whole messages, from the sound one at `at` on, differ only in their body and in a tag at `tag_at`.

    Senders often repeat all else, size included, and then it needs to be read only once. The body has one frame.
    """
    length, end, starts = after - at, len(data), data.startswith
    rest_at = tag_at + 8 if tag_at else at
    first, rest, skip, count = data[at:tag_at], data[rest_at:body_at], rest_at - at, 1
    while after + length <= end and starts(rest, after + skip) and data[after + length - 1] == FRAME_END:
        if first and not starts(first, after):
            break
        after += length
        count += 1
    return count


class Relay:
    def __init__(self, context: Context, outbound: Outbound) -> None:
        self._context, self._outbound, self._records = context, outbound, context.host.enforcer.records
        self.harmless = b""  # the properties that were last found to need no verdict
        self._last_properties, self._last_envelope = b"", Envelope(b"", None, {})  # of a delivery

    def from_client(self, reader: Reader) -> None:
        context, data = self._context, reader.data
        routes, channels = context.publisher.routes, context.channels
        start = at = reader.at
        end, published = len(data), 0
        while end - at > 11:
            kind, number, size, method = _method_at(data, at)
            stop, channel = at + 7 + size, channels.get(number)
            if kind != METHOD or stop >= end or data[stop] != FRAME_END or channel is None:
                break
            if channel.state is not _OPEN or (acks := channel.acks).uncommitted is not None:
                break
            if method == _PUBLISH:
                route = routes.get(data[at + 11 : stop])
                if route is None or (hits := route.fast_path) is None:
                    break
                header_end, after, body_size = _content_at(data, stop + 1, number, reader)
                if not after:
                    break
                if (properties := data[stop + 20 : header_end]) != self.harmless and not self._is_harmless(properties):
                    break
                count, length = 1, after - at
                if (
                    after + length <= end
                    and data[after + length - 1] == FRAME_END
                    and after == header_end + 9 + body_size
                ):
                    count = _count_alike(data, at, 0, header_end + 8, after)
                hits.count += count
                published += count
                if channel.confirms:
                    channel.confirms.forwarded += count
                at += length * count
            elif method == _ACK and size == 13:
                tag, flags = _tag_at(data, at + 11)
                if flags or acks.windowed or tag not in acks.unsettled:
                    break
                if (theirs := acks.unsettled.pop(tag)) != tag:
                    context.to_broker += data[start : at + 11], theirs.to_bytes(8)
                    start = at + 19
                at = stop + 1
            else:
                break
        if at > start:
            context.to_broker.append(data[start:at])
            self._records.published.forwarded += published
            context.principal.history.published.forwarded += published
            reader.at = at

    def from_broker(self, reader: Reader, turn_ends: float) -> tuple[Delivery, Verdict] | None:
        """A small message that passes its filters unchanged goes on as a slice too. Any other verdict is returned."""
        context, data, outbound = self._context, reader.data, self._outbound
        routes, channels, lanes = outbound.routes, context.channels, outbound.backlog.lanes
        start = at = reader.at
        end, delivered, stopped = len(data), 0, None
        may_deliver = context.delivering and not context.client.congested
        while end - at > 11:
            kind, number, size, method = _method_at(data, at)
            stop, channel = at + 7 + size, channels.get(number)
            if kind != METHOD or stop >= end or data[stop] != FRAME_END or not channel or channel.state is not _OPEN:
                break
            if method == _DELIVER and may_deliver and size > 4:
                tag_at, acks = at + 12 + data[at + 11], channel.acks
                consumer = channel.consumers.get(data[at + 12 : tag_at])
                if consumer is None or not consumer.is_active or consumer in lanes or tag_at + 10 >= stop:
                    break
                if (key_at := tag_at + 10 + data[tag_at + 9]) >= stop or key_at + 1 + data[key_at] != stop:
                    break
                route = routes.get(consumer if consumer.source is _SHARED else (consumer, data[tag_at + 9 : stop]))
                if route is None or len(acks.unsettled) >= MOST_UNSETTLED or 0 < consumer.window <= consumer.unsettled:
                    break
                header_end, after, body_size = _content_at(data, stop + 1, number, reader)
                if not after or data[stop + 20] & _REPLY_TO:
                    break
                count, length, has_one_frame = 1, after - at, after == header_end + 9 + body_size
                if hits := route.fast_path:
                    if after + length <= end and data[after + length - 1] == FRAME_END and has_one_frame:
                        room = consumer.window - consumer.unsettled if consumer.window else MOST_UNSETTLED
                        alike = _count_alike(data, at, tag_at, header_end + 8, after)
                        count = min(alike, room, MOST_UNSETTLED - len(acks.unsettled))
                    hits.count += count
                else:
                    if not has_one_frame or perf_counter() > turn_ends:
                        break
                    body = data[header_end + 8 : after - 1]
                    if (envelope := self._envelope(data[stop + 20 : header_end], body)) is None:
                        break
                    verdict = outbound.deliveries.judge(route, envelope)
                    if not isinstance(verdict, Deliver) or verdict.changed:
                        stopped = channel, consumer, verdict
                        break
                last = at + count * length
                while at < last:
                    theirs = _tag_at(data, tag_at)[0]
                    if (tag := acks.hand_over(consumer, theirs)) != theirs:
                        context.to_client += data[start:tag_at], tag.to_bytes(8)
                        start = tag_at + 8
                    at += length
                    tag_at += length
                if acks.owed:
                    context.owing.add(channel)
                delivered += count
            elif method == _ACK and size == 13 and (confirms := channel.confirms) and not confirms.stopped:
                tag, flags = _tag_at(data, at + 11)
                if tag > confirms.forwarded:
                    break
                confirms.note(tag, flags)
                if confirms.offset:
                    context.to_client += data[start : at + 11], (tag + confirms.offset).to_bytes(8)
                    start = at + 19
                at = stop + 1
            else:
                break
        if at > start:
            context.to_client.append(data[start:at])
            self._records.delivered.forwarded += delivered
            context.principal.history.delivered.forwarded += delivered
            reader.at = at
        if stopped and (command := reader.command()):
            return Delivery(*stopped[:2], command), stopped[2]
        return None

    def _envelope(self, encoded: bytes, body: bytes) -> Envelope | None:
        if encoded != self._last_properties:
            try:
                if len(encoded) > _MOST_PROPERTY_BYTES:
                    return None
                self._last_envelope, self._last_properties = envelope_of(decode_properties(encoded), b""), encoded
            except ProtocolError:
                return None
        last = self._last_envelope
        return Envelope(body, last.label, last.properties, correlation=last.correlation)

    def _is_harmless(self, encoded: bytes) -> bool:
        if encoded[0] & _REPLY_TO or len(encoded) > _MOST_PROPERTY_BYTES:
            return False
        try:
            check_sent(decode_properties(encoded), self._context.principal.client.user)
        except (Unsupported, ProtocolError):
            return False
        self.harmless = encoded
        return True
