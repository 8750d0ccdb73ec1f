"""The data path: scanning a whole read, and forwarding slices of it without making an object for each packet."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Final

from sluicegate.enforcement.delivery import DeliveryRoute
from sluicegate.enforcement.histories import Counters
from sluicegate.enforcement.memory import NOTHING, Holding
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.publishing import PublishRoute
from sluicegate.enforcement.quick_path import LONGEST_QUICK, QuickPath
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt.codec import LARGEST_PACKET, Code, ProtocolError, Reader, varint
from sluicegate.protocols.mqtt.properties import Property, read_properties

_LENGTHS: Final = [varint(size) for size in range(1024)]
_SOME_CONTENT = b"?"

Unacknowledged = dict[int, bytearray | None]


@dataclass(slots=True, eq=False)
class Relay:
    """One direction of a connection.

    It forwards two things by itself: a PUBLISH at QoS 0 or 1 whose route is on the fast or the quick path, and a
    PUBACK of success. Every other packet goes to `slow_path`, which also sets the attributes that say how much the
    relay may do alone.
    """

    out: list[bytes]
    unacknowledged: Unacknowledged  # of the messages that go this way; see `Flow`
    answered: Unacknowledged  # of those that go the other way, whose acknowledgements pass here
    counters: Counters  # the gateway's
    own_counters: Counters  # this client's
    routes: Mapping[Hashable, PublishRoute | DeliveryRoute] = field(default_factory=dict)  # by topic
    slow_path: Callable[[bytes], None] = ignore
    slow_publish: Callable[[bytes], None] = ignore  # the same for a PUBLISH, which can then skip the dispatch
    reads_v5: bool = False
    writes_v5: bool = False
    limit: int = LARGEST_PACKET  # a larger packet ends the connection
    largest: int = LARGEST_PACKET  # a larger PUBLISH takes the slow path
    room: int = 0  # how many messages may be unacknowledged; 0 stops QoS 0 too
    ack_size: int = 0  # the longest PUBACK body for the fast path
    usual_properties: bytes | None = None  # the one block for the fast path, or None for any
    held: bool = False  # set by `slow_path` to stop after the packet in hand
    yielded: bool = False  # stopped because its turn was up
    unscanned: bytearray | None = None  # received and not yet scanned
    needed: int = 0  # how long `unscanned` must be before scanning it again is of use
    _block: bytes | None = None  # the properties that the quick path met last, and what they say
    _like: Envelope | None = None
    _is_text: bool = False

    def feed(self, data: bytes) -> None:
        unscanned = self.unscanned
        if unscanned is not None:
            unscanned += data
            if self.held or self.yielded or len(unscanned) < self.needed:
                return
            data, self.unscanned, self.needed = bytes(unscanned), None, 0
        scanned = 0 if self.held or self.yielded else self._scan(data)
        if scanned < len(data):
            self.unscanned = bytearray(data[scanned:])

    def holding(self, queued: int) -> Holding:
        return Holding(len(self.unscanned or b""), self.needed, queued) if self.unscanned or queued else NOTHING

    def release(self) -> None:
        """Stop holding. What came meanwhile is scanned on the next turn."""
        self.held, self.yielded = False, self.unscanned is not None

    def _screen(self, quick: QuickPath, first: int, block: bytes, content: bytes) -> bytes | None:
        if block != self._block:
            self._block, self._like = block, None
            with suppress(ProtocolError):  # the slow path says what is wrong
                given = read_properties(Reader(block), self.reads_v5)
                correlation = given.binary(Property.CORRELATION_DATA)
                self._like = Envelope(_SOME_CONTENT, given.content_type, given.user_values, correlation=correlation)
                self._is_text = Property.PAYLOAD_FORMAT in given
        if self._like is None:
            return None
        passed = quick.screen(content, first >> 1 & 1, first & 1 == 1, self._like)
        return None if self._is_text and passed and passed is not content and not passed.isascii() else passed

    def _scan(self, data: bytes) -> int:
        out, routes, unacknowledged, answered = self.out, self.routes, self.unacknowledged, self.answered
        reads_v5, translating = self.reads_v5, self.reads_v5 != self.writes_v5
        room, limit, largest, usual = self.room, self.limit, self.largest, self.usual_properties
        end = len(data)
        at = run = forwarded = 0  # data[run:at] is to be forwarded as it is
        turn_ends = 0.0
        try:
            while at + 1 < end:
                first, size, body = data[at], data[at + 1], at + 2
                if size > 0x7F:
                    size &= 0x7F
                    shift, digit = 7, 0x80
                    while digit > 0x7F:
                        if shift > 21:
                            raise ProtocolError("a length has more than four bytes")
                        if body == end:
                            return at
                        digit = data[body]
                        size |= (digit & 0x7F) << shift
                        body += 1
                        shift += 7
                stop = body + size
                if stop - at > limit:
                    raise ProtocolError(
                        f"a packet has {stop - at} bytes, over the limit of {limit}", Code.PACKET_TOO_LARGE
                    )
                if stop > end:
                    self.needed = stop - at
                    break

                if first == 0x40:
                    if 1 < size <= self.ack_size and (size == 2 or data[body + 2] < 0x80):
                        followers = answered.pop(data[body] << 8 | data[body + 1], None)
                        at = stop
                        if followers is not None:
                            out.append(data[run:at] + followers)
                            run = at
                        continue
                elif 0x30 <= first <= 0x33 and size > 2 and len(unacknowledged) < room and stop - at <= largest:
                    after = body + 2 + (data[body] << 8 | data[body + 1])
                    route = routes.get(data[body + 2 : after])
                    header_end = after + 2 if first & 2 else after
                    payload = header_end
                    if reads_v5:
                        # Setting `payload` past the packet sends it to the slow path.
                        if header_end >= stop:
                            payload = stop + 1
                        elif length := data[header_end]:
                            known = data.startswith(usual, header_end) if usual else length < 0x80
                            payload = header_end + (len(usual) if usual else length + 1) if known else stop + 1
                        else:
                            payload += 1
                    if route is not None and (hits := route.fast_path) is not None and payload <= stop:
                        packet_id = data[after] << 8 | data[after + 1] if first & 2 else -1
                        if packet_id:
                            if packet_id > 0:
                                unacknowledged[packet_id] = None
                            hits.count += 1
                            forwarded += 1
                            if translating:
                                if run < at:
                                    out.append(data[run:at])
                                middle = b"" if reads_v5 else b"\0"
                                size += header_end - payload + len(middle)
                                out.append(data[at : at + 1] + (_LENGTHS[size] if size < 1024 else varint(size)))
                                out.append(data[body:header_end] + middle)
                                out.append(data[payload:stop])
                                run = stop
                            at = stop
                            continue
                    elif route is not None and (quick := route.quick_path) and 0 < stop - payload <= LONGEST_QUICK:
                        packet_id = data[after] << 8 | data[after + 1] if first & 2 else -1
                        turn_ends = turn_ends or perf_counter() + TURN_SECONDS
                        content = data[payload:stop]
                        passed = self._screen(quick, first, data[header_end:payload], content) if packet_id else None
                        # Its header may grow by one byte of properties and one of length.
                        if passed is not None and payload - at + len(passed) + 2 <= largest:
                            if packet_id > 0:
                                unacknowledged[packet_id] = None
                            quick.count()
                            forwarded += 1
                            if translating or passed is not content:
                                if run < at:
                                    out.append(data[run:at])
                                head = data[body : header_end if translating else payload]
                                if translating and not reads_v5:
                                    head += b"\0"
                                size = len(head) + len(passed)
                                out += data[at : at + 1], _LENGTHS[size] if size < 1024 else varint(size), head, passed
                                run = stop
                            at = stop
                            if at < end and perf_counter() > turn_ends:
                                self.yielded = True
                                break
                            continue

                if run < at:
                    out.append(data[run:at])
                packet = data[at:stop]
                run = at = stop
                turn_ends = turn_ends or perf_counter() + TURN_SECONDS
                if first & 0xF0 == 0x30:
                    self.slow_publish(packet)
                else:
                    self.slow_path(packet)
                if self.held:
                    break
                if at < end and perf_counter() > turn_ends:
                    self.yielded = True
                    break
                reads_v5, translating = self.reads_v5, self.reads_v5 != self.writes_v5
                room, limit, largest, usual = self.room, self.limit, self.largest, self.usual_properties
            return at
        finally:
            # What came before a bad packet is still good.
            if run < at:
                out.append(data[run:at])
            if forwarded:
                self.counters.forwarded += forwarded
                self.own_counters.forwarded += forwarded
