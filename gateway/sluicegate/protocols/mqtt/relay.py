"""The data path: scanning a whole read, and forwarding slices of it without making an object for each packet."""

from collections.abc import Callable
from time import perf_counter
from typing import Final

from sluicegate.enforcement.records import Counters
from sluicegate.engine.decisions import Hits
from sluicegate.protocols.mqtt.codec import LARGEST_PACKET, Code, ProtocolError, varint

TURN_SECONDS: Final = 0.01  # for one connection's careful work, before the others get theirs
_LENGTHS: Final = [varint(size) for size in range(1024)]

Unacknowledged = dict[int, bytearray | None]


class Relay:
    """One direction of a connection.

    It forwards two things by itself: a PUBLISH at QoS 0 or 1 on a topic known to be plain, and a short PUBACK. Every
    other packet goes to `careful`, which also sets the attributes that say how much the relay may do alone.
    """

    __slots__ = (
        "ack_size",
        "answered",
        "careful",
        "careful_publish",
        "counters",
        "held",
        "largest",
        "limit",
        "needed",
        "out",
        "plain",
        "reads_v5",
        "rest",
        "room",
        "tired",
        "unacknowledged",
        "usual_properties",
        "writes_v5",
    )

    def __init__(
        self,
        out: list[bytes],
        unacknowledged: Unacknowledged,
        answered: Unacknowledged,
        counters: Counters,
        careful: Callable[[bytes], None],
    ) -> None:
        self.out = out
        self.unacknowledged = unacknowledged  # of the messages that go this way; see `Flow`
        self.answered = answered  # of those that go the other way, whose acknowledgements pass here
        self.counters = counters
        self.careful = careful
        self.careful_publish = careful  # the same for a PUBLISH, which can then skip the dispatch
        self.reads_v5 = False
        self.writes_v5 = False
        self.limit: int = LARGEST_PACKET  # a larger packet ends the connection
        self.largest: int = LARGEST_PACKET  # a larger PUBLISH needs care
        self.plain: dict[bytes, Hits] = {}
        self.room = 0  # how many messages may be unacknowledged; 0 stops QoS 0 too
        self.ack_size = 0  # the longest PUBACK body that needs no care
        self.usual_properties: bytes | None = None  # the one block that needs no care, or None for any
        self.held = False  # set by `careful` to stop after the packet in hand
        self.tired = False  # stopped because its turn was up
        self.rest: bytearray | None = None  # received and not yet scanned
        self.needed = 0  # how long `rest` must be before scanning it again is of use

    def feed(self, data: bytes) -> None:
        rest = self.rest
        if rest is not None:
            rest += data
            if self.held or self.tired or len(rest) < self.needed:
                return
            data, self.rest = bytes(rest), None
        self.needed = 0
        scanned = 0 if self.held or self.tired else self._scan(data)
        if scanned < len(data):
            self.rest = bytearray(data[scanned:])

    def release(self) -> None:
        """Stop holding. What came meanwhile is scanned on the next turn."""
        self.held, self.tired = False, self.rest is not None

    def _scan(self, data: bytes) -> int:
        out, plain, unacknowledged, answered = self.out, self.plain, self.unacknowledged, self.answered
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
                    if 1 < size <= self.ack_size:
                        followers = answered.pop(data[body] << 8 | data[body + 1], None)
                        at = stop
                        if followers is not None:
                            out.append(data[run:at] + followers)
                            run = at
                        continue
                elif 0x30 <= first <= 0x33 and size > 2 and len(unacknowledged) < room and stop - at <= largest:
                    after = body + 2 + (data[body] << 8 | data[body + 1])
                    hits = plain.get(data[body + 2 : after])
                    header_end = after + 2 if first & 2 else after
                    payload = header_end
                    if reads_v5:
                        # Setting `payload` past the packet sends it the careful way.
                        if header_end >= stop:
                            payload = stop + 1
                        elif length := data[header_end]:
                            known = data.startswith(usual, header_end) if usual else length < 0x80
                            payload = header_end + (len(usual) if usual else length + 1) if known else stop + 1
                        else:
                            payload += 1
                    if hits is not None and payload <= stop:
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

                if run < at:
                    out.append(data[run:at])
                packet = data[at:stop]
                run = at = stop
                turn_ends = turn_ends or perf_counter() + TURN_SECONDS
                if first & 0xF0 == 0x30:
                    self.careful_publish(packet)
                else:
                    self.careful(packet)
                if self.held:
                    break
                if at < end and perf_counter() > turn_ends:
                    self.tired = True
                    break
                reads_v5, translating = self.reads_v5, self.reads_v5 != self.writes_v5
                room, limit, largest, usual = self.room, self.limit, self.largest, self.usual_properties
            return at
        finally:
            # What came before a bad packet is still good.
            if run < at:
                out.append(data[run:at])
            self.counters.forwarded += forwarded
