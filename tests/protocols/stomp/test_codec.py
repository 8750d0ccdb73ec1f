"""Framing, escapes and bounds."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.dialects import DIALECTS
from sluicegate.protocols.stomp.codec import (
    LARGEST_HEAD,
    LONGEST_LINE,
    MOST_HEADERS,
    Frame,
    ProtocolError,
    Reader,
    Version,
    escape,
    split_frames,
    unescape,
)
from support.stomp import split


def read(data, *, step=None, version=Version.V1_2, from_client=True, limit=2**20):
    reader, frames = Reader(from_client=from_client, limit=limit), []
    reader.version, step = version, step or len(data) or 1
    for at in range(0, len(data), step):
        reader.feed(data[at : at + step])
        frames += reader.frames()
    return frames


def meaning(frames):
    return [(frame.command, frame.plain_headers(), frame.body) for frame in frames]


@pytest.mark.parametrize("step", [None, 1, 2, 7])
@pytest.mark.parametrize(
    ("data", "version", "expected"),
    [
        (b"DISCONNECT\n\n\0", "1.2", ("DISCONNECT", {}, b"")),
        (b"\n\r\n\nSEND\r\na:1\r\n\r\nx\r\n\0\n", "1.2", ("SEND", {"a": "1"}, b"x\r\n")),
        (b"SEND\na:first\na:second\nb:\n\n\0", "1.2", ("SEND", {"a": "first", "b": ""}, b"")),
        (b"SEND\na\\c:\\\\n\\n\\r:\n\n\0", "1.2", ("SEND", {"a:": "\\n\n\r:"}, b"")),
        (b"SEND\na: padded \n\n\0", "1.1", ("SEND", {"a": " padded "}, b"")),
        (b"SEND\na: b\\c \n\n\0", "1.0", ("SEND", {"a": "b\\c"}, b"")),
        (b"CONNECT\npasscode:a\\n:\\\n\n\0", "1.2", ("CONNECT", {"passcode": "a\\n:\\"}, b"")),
        (b"SEND\ncontent-length:3\n\n\0\n\0\0", "1.2", ("SEND", {"content-length": "3"}, b"\0\n\0")),
        (b"SEND\ncontent-length:1\ncontent-length:3\n\na\0", "1.2", ("SEND", {"content-length": "1"}, b"a")),
    ],
)
def test_frames_read_the_same_however_they_are_cut(data, version, expected, step):
    assert meaning(read(data * 2, step=step, version=Version(version))) == [expected] * 2


@pytest.mark.parametrize("step", [None, 1, 1000])
@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"GET / HTTP/1.1", "command"),
        (b"SENDX\n\n\0", "command"),
        (b"MESSAGE\n\n\0", "command"),
        (b"\0", "command"),
        (b"SEND\na:b\0", "ends before"),
        (b"SEND\nx\n\n\0", "name:value"),
        (b"SEND\n:\n\n\0", "name:value"),
        (b"SEND\na:b\rc\n\n\0", "carriage return"),
        (b"SEND\na:\\t\n\n\0", "escape"),
        (b"SEND\na:\\\\\\\n\n\0", "escape"),
        (b"SEND\na:\xc0\xaf\n\n\0", "UTF-8"),
        *((b"SEND\ncontent-length:%b\n\n" % n, "not a number") for n in (b"-1", b"+1", b" 1", b"", b"\xd9\xa1")),
        (b"SEND\ncontent-length:1\n\nab", "does not end"),
        (b"SEND\ncontent-length:1048576\n\n", "larger"),
        (b"SEND\n" + b"a:b\n" * (MOST_HEADERS + 1) + b"\n\0", "more than"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_malformed_frames_are_refused_without_waiting_for_more(data, complaint, step):
    with pytest.raises(ProtocolError, match=complaint):
        read(data, step=step)


def test_sizes_are_bounded_exactly():
    frame = b"SEND\n\n" + b"x" * 93 + b"\0"
    assert len(read(frame, limit=100)) == len(read(frame, limit=100, step=9)) == 1
    for data, limit in ((frame, 99), (frame[:-1], 90), (b"SEND\na:" + b"x" * LARGEST_HEAD, 2**20)):
        with pytest.raises(ProtocolError, match="larger"):
            read(data, limit=limit, step=9)


def test_a_line_is_measured_as_the_broker_would_get_it():
    (frame,) = read(b"SEND\na:" + b"\\" * (LONGEST_LINE // 2) + b"\n\n\0", version=Version.V1_0)
    with pytest.raises(ProtocolError, match="longer"):
        frame.for_broker()


def test_a_line_break_in_a_value_forges_no_header_for_an_old_client():
    frame = Frame("MESSAGE", {"a": escape("x\ndestination:forged\r")})
    assert frame.for_client(Version.V1_0) == b"MESSAGE\na:x\\ndestination:forged\\r\n\n\0"
    assert frame.for_client(Version.V1_1) == b"MESSAGE\na:x\\ndestination\\cforged\r\n\n\0"


def test_new_content_is_counted_only_where_it_must_be():
    assert Frame("SEND", {}).with_body(b"text").headers == {}
    assert Frame("SEND", {}).with_body(b"a\0").headers == {"content-length": "2"}
    assert Frame("SEND", {"content-length": "9"}).with_body(b"a").headers == {"content-length": "1"}


@given(st.text("\\cnr:\n\ra"))
def test_escaping_is_undone(text):
    assert unescape(escape(text)) == text


_PIECES = [b"\n", b"\n\n", b"\r", b"\0", b":", b"a:", b"\\", b"c", b" ", b"\xff", b"content-length:", b"1", b"a:b\n"]
_streams = st.lists(st.lists(st.sampled_from(_PIECES), max_size=8).map(b"".join), min_size=1, max_size=3)


@settings(max_examples=600)
@given(_streams, st.sampled_from(Version), st.integers(1, 9))
def test_noise_is_refused_or_reaches_the_broker_as_it_was_judged(middles, version, step):
    def outcome(**options):
        with contextlib.suppress(ProtocolError):
            return read(b"".join(b"SEND\n%b\n\n\0" % middle for middle in middles), version=version, **options)

    whole, cut = outcome(), outcome(step=step)
    assert (whole and meaning(whole)) == (cut and meaning(cut))
    for frame in whole or ():
        sent = frame.for_broker()
        seen, rest = split(sent)
        assert (seen.headers, seen.body, rest) == (frame.headers, frame.body, b"")
        head = sent[: len(sent) - len(frame.body) - 1]
        assert head.count(b"\n") == len(frame.headers) + 2 and not set(head) & set(b"\r\0")
    with contextlib.suppress(ProtocolError):
        for frame in read(b"".join(b"MESSAGE\n%b\n\n\0" % middle for middle in middles), from_client=False, step=step):
            assert frame.for_client(version).endswith(frame.body + b"\0")


def test_a_brokers_odd_headers_reach_a_client_as_well_formed_ones():
    (frame,) = read(b"MESSAGE\n:nameless\ncontent-type:\xff\0\n\nbody\0", from_client=False)
    assert frame.for_client(Version.V1_2) == "MESSAGE\ncontent-type:\ufffd\ufffd\n\nbody\0".encode()


def test_on_rabbitmq_a_reply_to_header_does_not_override_the_property():
    reader = Reader(from_client=False)
    reader.dialect = DIALECTS["RabbitMQ"]
    reader.feed(b"MESSAGE\nreply-to:/reply-queue/amq.gen-other\nreply-to:/reply-queue/amq.gen-own\n\n\0")
    assert [frame.for_client(Version.V1_2) for frame in reader.frames()] == [
        b"MESSAGE\nreply-to:/reply-queue/amq.gen-own\n\n\0"
    ]


def test_what_was_written_splits_into_its_frames():
    frames = [b"\nRECEIPT\nreceipt-id:1\n\n\0\n", b"MESSAGE\ncontent-length:4\n\n\0\n\n\0\0", b"MESSAGE\n\na\n\nb\0"]
    assert (list(split_frames(b"".join(frames))), list(split_frames(b"\n"))) == (frames, [b"\n"])
