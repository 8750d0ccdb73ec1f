"""Bytes to frames and back. Whatever the input, the only exception that it causes is ProtocolError.

A frame's headers are kept as STOMP 1.2 writes them, escapes included, whichever version they came in: most are only
passed on, and need never be decoded.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum

from sluicegate.dialects.stomp import StompDialect
from sluicegate.protocols.errors import ProtocolError

LARGEST_HEAD = 128 * 2**10  # the command and all headers; eight rules at their longest fit
MOST_HEADERS = 256
# ActiveMQ gives up on a longer line part way through, and would read the rest of it as the next frame.
LONGEST_LINE = 10_000
LARGEST_FRAME = 256 * 2**20
HEART_BEAT = b"\n"
_REPLACEMENT = "\ufffd".encode()

CLIENT_COMMANDS = frozenset(
    ("CONNECT", "STOMP", "SEND", "SUBSCRIBE", "UNSUBSCRIBE", "ACK", "NACK", "BEGIN", "COMMIT", "ABORT", "DISCONNECT")
)
BROKER_COMMANDS = frozenset(("CONNECTED", "MESSAGE", "RECEIPT", "ERROR"))
_LONGEST_COMMAND = len("UNSUBSCRIBE\r\n")

_BLANK_LINE = re.compile(rb"\n\r?\n")
_HEART_BEATS = re.compile(rb"[\r\n]*")
_CONTENT_LENGTH = re.compile(rb"\ncontent-length:([0-9]+)")
_ESCAPE = re.compile(r"\\[\\cnr]")
_UNESCAPED = {"\\\\": "\\", "\\c": ":", "\\n": "\n", "\\r": "\r"}


class Version(StrEnum):
    V1_0 = "1.0"
    V1_1 = "1.1"
    V1_2 = "1.2"


_UNDEFINED_ESCAPE = {Version.V1_1: re.compile(r"\\(?![cn])"), Version.V1_2: re.compile(r"\\(?![cnr])")}


def escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace(":", "\\c").replace("\n", "\\n").replace("\r", "\\r")


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: _UNESCAPED[found[0]], text) if "\\" in text else text


def escape_all(headers: Mapping[str, str]) -> dict[str, str]:
    return {escape(name): escape(value) for name, value in headers.items()}


def normal(text: str) -> str:
    """The one spelling of an escaped value, in which a colon may have been left as it is."""
    return text.replace(":", "\\c")


class Frame:
    is_garbled = False  # the broker has changed its body, but not its `content-length`

    def __init__(self, command: str, headers: dict[str, str], body: bytes = b"", raw: bytes = b"") -> None:
        self.command, self.body = command, body
        self.headers = headers  # escaped; of a repeated one, the first
        self.raw = raw  # the bytes as they came, if they may go on as they are

    def get(self, name: str) -> str | None:
        value = self.headers.get(name)
        return value and unescape(value)

    def require(self, name: str) -> str:
        """A header, still escaped."""
        if value := self.headers.get(name):
            return value
        raise ProtocolError(f"{self.command} needs the header {name}")

    def plain_headers(self) -> dict[str, str]:
        headers = self.headers
        if "\\" not in "".join(headers):
            return {name: unescape(value) if "\\" in value else value for name, value in headers.items()}
        return {unescape(name): unescape(value) for name, value in headers.items()}

    def only(self, *names: str) -> "Frame":
        return Frame(self.command, {name: self.headers[name] for name in names if name in self.headers})

    def with_body(self, body: bytes) -> "Frame":
        # To ActiveMQ a length marks a message as bytes rather than text, so one is added only where it has to be.
        counted = "content-length" in self.headers or 0 in body
        return Frame(self.command, self.headers | ({"content-length": str(len(body))} if counted else {}), body)

    def for_broker(self) -> bytes:
        if self.raw:
            return self.raw
        lines = [f"{name}:{value}\n".encode() for name, value in self.headers.items()]
        if max(map(len, lines), default=0) > LONGEST_LINE:
            raise ProtocolError(f"a header is longer than {LONGEST_LINE} bytes")
        return b"".join((self.command.encode(), b"\n", *lines, b"\n", self.body, b"\0"))

    def for_client(self, version: Version) -> bytes:
        if self.raw and version is Version.V1_2:
            return self.raw
        headers: Mapping[str, str] = self.headers
        if version is not Version.V1_2:
            older = _as_1_0 if version is Version.V1_0 else _as_1_1
            headers = {_as_1_1(name): older(value) for name, value in headers.items()}
        head = "".join([f"{name}:{value}\n" for name, value in headers.items()])
        return b"".join((f"{self.command}\n{head}\n".encode(), self.body, b"\0"))


def _as_1_1(text: str) -> str:
    return escape(unescape(text).replace("\r", "\0")).replace("\0", "\r") if "\\r" in text else text


def _as_1_0(text: str) -> str:
    """STOMP 1.0 has no escapes, but a line break that was written out would let a sender forge headers."""
    return unescape(text).replace("\n", "\\n").replace("\r", "\\r")


class Reader:
    """Finds the frames in one stream. It is strict with a client, and takes from a broker whatever can be framed."""

    def __init__(self, *, from_client: bool, limit: int = LARGEST_FRAME) -> None:
        self._strict, self.limit = from_client, limit
        self.version = Version.V1_2
        self.dialect: StompDialect | None = None  # of the broker, if that is what it reads
        self.escapes_login = False  # a client's CONNECT may have escapes, as the broker would read them
        self._largest_head = LARGEST_HEAD if from_client else limit  # a broker adds to a message's headers
        # Offered the bytes, a frame's place in them and the limit, it may take frames; it returns where it stopped.
        self.relay: Callable[[bytes, int, int], int] | None = None
        self._data, self._at = b"", 0
        # A frame that has begun is not looked at again until something has come that could end its head or body.
        self._begun: bytearray | None = None
        self._in_head, self.needed = False, 0
        self.buffered = 0  # bytes that were fed and are in no frame yet, as of the last time that frames ran out

    def feed(self, data: bytes) -> None:
        begun = self._begun
        self.buffered += len(data)
        if begun is None:
            self._data, self._at = self._data[self._at :] + data, 0
            return
        if self._in_head:
            seam = bytes(begun[-2:]) + data
            is_odd = not _LONGEST_COMMAND < len(begun) <= self._largest_head - len(data) or (self._strict and 0 in data)
            ripe = is_odd or bool(_BLANK_LINE.search(seam))
        else:
            ripe = self.buffered >= self.needed if self.needed else 0 in data
        begun += data
        if ripe or self.buffered > self.limit:
            self._data, self._begun = bytes(begun), None

    def frames(self) -> Iterator[Frame]:
        """The frames that are complete. The caller may stop at any one, and ask again later."""
        if self._begun is not None:
            return
        data, at, size, strict = self._data, self._at, len(self._data), self._strict
        find_blank_line, commands = _BLANK_LINE.search, CLIENT_COMMANDS if strict else BROKER_COMMANDS
        self._in_head, self.needed = False, 0
        while at < size:
            if data[at] < 14 and (at := _skip_heart_beats(data, at)) == size:
                break
            if self.relay and (stopped := self.relay(data, at, self.limit)) > at:
                at = self._at = stopped
                continue
            blank = find_blank_line(data, at, at + self._largest_head)
            if blank is None:
                self._check_beginning(data[at : at + self._largest_head + 1], commands)
                self._in_head = True
                break
            head_end, start = blank.span()
            try:
                head, usual = data[at:head_end].decode(), True
            except UnicodeDecodeError:
                if strict:
                    raise ProtocolError("a header is not UTF-8") from None
                head, usual = data[at:head_end].decode(errors="replace"), False
            command, *lines = head.split("\n")
            try:
                headers = dict([line.split(":", 1) for line in lines])
            except ValueError:
                headers = {}
            usual = usual and command in commands and len(headers) == len(lines)
            usual = usual and "\r" not in head and "\0" not in head and "" not in headers
            if usual and strict:
                usual = (
                    head_end - at < LONGEST_LINE // 4
                    and len(lines) <= MOST_HEADERS
                    and start - head_end == 2
                    and (self.version is Version.V1_2 and command != "CONNECT")
                    and ("\\" not in head or _is_well_escaped(head, Version.V1_2))
                )
            if not usual:
                command, headers = self._read_unusual(head, commands)

            if (length := headers.get("content-length")) is None:
                end = data.find(0, start)
                if end < 0:
                    self._check_size(size - at)
                    break
            else:
                if not (length.isdigit() and length.isascii() and len(length) < 20):
                    raise ProtocolError("content-length is not a number of bytes")
                end = start + int(length)
                if end >= size:
                    self.needed = self._check_size(end + 1 - at)
                    break
                if self.dialect and self.dialect.recodes(headers) and data.find(_REPLACEMENT, start, end + 2) >= 0:
                    if (true_end := _end_of_recoded(data, start, end)) < 0:
                        self._check_size(size - at)
                        break
                    if true_end > end:
                        garbled, self._at = Frame(command, headers, data[start:true_end]), true_end + 1
                        garbled.is_garbled = True
                        yield garbled
                        at = true_end + 1
                        continue
                if data[end]:
                    raise ProtocolError("the body does not end where content-length says")
            if end - at >= self.limit:
                self._check_size(end + 1 - at)
            self._at = end + 1
            yield Frame(command, headers, data[start:end], data[at : end + 1] if usual else b"")
            at = end + 1
        self._data, self._at, self.buffered = b"", 0, size - at
        if at < size:
            self._begun = bytearray(data[at:])

    def _check_size(self, size: int) -> int:
        if size > self.limit:
            raise ProtocolError(f"the frame is larger than {self.limit} bytes")
        return size

    def _check_beginning(self, head: bytes, commands: frozenset[str]) -> None:
        """Refuse early what could never become a frame."""
        word, ended, _ = head[:_LONGEST_COMMAND].decode("latin-1").partition("\n")
        word = word.removesuffix("\r")
        if not (word in commands if ended else any(command.startswith(word) for command in commands)):
            raise _unknown_command()
        if self._strict and 0 in head:
            raise ProtocolError("the frame ends before its headers do")
        if self._strict and len(head) > LARGEST_HEAD:
            raise ProtocolError(f"the headers are larger than {LARGEST_HEAD} bytes")
        self._check_size(len(head))

    def _read_unusual(self, head: str, commands: frozenset[str]) -> tuple[str, dict[str, str]]:
        head = head if self._strict else head.replace("\0", "\ufffd")  # a client would take it for the frame's end
        command, *lines = [line.removesuffix("\r") for line in head.split("\n")]
        if command not in commands:
            raise _unknown_command()
        pairs = [line.replace("\r", "\\r").partition(":") for line in lines]
        if self._strict:
            if len(lines) > MOST_HEADERS:
                raise ProtocolError(f"the frame has more than {MOST_HEADERS} headers")
            if "\0" in head or any("\r" in line for line in lines):
                raise ProtocolError("a header holds a NUL or a carriage return")
            if not all(name and colon for name, colon, _ in pairs):
                raise ProtocolError("a header is not of the form name:value")
            is_plain_login = command == "CONNECT" and not (self.escapes_login and _is_well_escaped(head, self.version))
            if self.version is Version.V1_0 or is_plain_login:  # by the standard, neither has escapes
                padding = " " if self.version is Version.V1_0 else ""
                pairs = [(escape(name), colon, escape(value.strip(padding))) for name, colon, value in pairs]
            elif not _is_well_escaped(head, self.version):
                raise ProtocolError(f"a header has an escape that STOMP {self.version} does not define")
        headers: dict[str, str] = {}
        last_counts = self.dialect.last_counts if self.dialect else ()
        for name, colon, value in pairs:
            if name and colon and (name not in headers or name in last_counts):
                headers[name] = value
        return command, headers


def _end_of_recoded(data: bytes, start: int, stated_end: int) -> int:
    """Where a body ends in which the broker may have written U+FFFD for bytes that were no UTF-8; -1 if not yet."""
    end, at = stated_end, start
    while (at := data.find(_REPLACEMENT, at, end + 2)) >= 0:  # as a rule, each stands for one byte
        end, at = end + len(_REPLACEMENT) - 1, at + len(_REPLACEMENT)
    return end if data.startswith(b"\0", end) else data.find(0, stated_end)


def split_frames(data: bytes) -> Iterator[bytes]:
    """Each of the whole frames that the gateway has written, with the line breaks that follow it."""
    at = 0
    while blank := _BLANK_LINE.search(data, _skip_heart_beats(data, at)):
        length = _CONTENT_LENGTH.search(data, at, blank.start())
        end = _skip_heart_beats(data, data.index(0, blank.end() + (int(length[1]) if length else 0)) + 1)
        yield data[at:end]
        at = end
    if at < len(data):
        yield data[at:]


def _skip_heart_beats(data: bytes, at: int) -> int:
    found = _HEART_BEATS.match(data, at)
    return found.end() if found else at


def _is_well_escaped(head: str, version: Version) -> bool:
    return not _UNDEFINED_ESCAPE[version].search(head.replace("\\\\", "."))


def _unknown_command() -> ProtocolError:
    return ProtocolError("the frame does not begin with a STOMP command")
