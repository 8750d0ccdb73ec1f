import contextlib
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.net.proxy import Header, ProxyError, parse_header

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"


def version_2(command, family, body):
    return SIGNATURE + bytes((command, family)) + len(body).to_bytes(2) + body


def ends(source, destination):
    return ip_address(source).packed + ip_address(destination).packed + b"\x9c\x40\x07\x5b"


@pytest.mark.parametrize(
    ("header", "source"),
    [
        (b"PROXY TCP4 192.0.2.9 10.0.0.1 40000 1883\r\n", "192.0.2.9"),
        (b"PROXY TCP6 2001:db8::9 ::1 0 65535\r\n", "2001:db8::9"),
        (b"PROXY TCP6 ::ffff:192.0.2.9 ::1 1 2\r\n", "192.0.2.9"),
        (b"PROXY UNKNOWN\r\n", None),
        (b"PROXY UNKNOWN 192.0.2.9 10.0.0.1 1 2\r\n", None),
        (version_2(0x21, 0x11, ends("192.0.2.9", "10.0.0.1")), "192.0.2.9"),
        (version_2(0x21, 0x11, ends("192.0.2.9", "10.0.0.1") + b"\xea\0\2hi"), "192.0.2.9"),
        (version_2(0x21, 0x21, ends("2001:db8::9", "::1")), "2001:db8::9"),
        (version_2(0x21, 0x21, ends("::ffff:192.0.2.9", "::1")), "192.0.2.9"),
        (version_2(0x20, 0x11, ends("192.0.2.9", "10.0.0.1")), None),
        (version_2(0x21, 0x00, b""), None),
    ],
)
def test_a_header_is_read_only_when_whole_and_takes_nothing_behind_it(header, source):
    assert {parse_header(header[:size]) for size in range(len(header))} == {None}
    expected = Header(len(header), source and ip_address(source))
    assert parse_header(header) == parse_header(header + b"\x10\r\n" * 50) == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x10", "no PROXY header"),
        (b"PROXY " + b"x" * 101, "does not end"),
        (b"PROXY UDP4 192.0.2.9 10.0.0.1 1 2\r\n", "not TCP4 or TCP6"),
        (b"PROXY TCP4  192.0.2.9 10.0.0.1 1 2\r\n", "not TCP4 or TCP6"),
        (b"PROXY TCP4 192.0.2.9 10.0.0.1 1 65536\r\n", "bad port"),
        (b"PROXY TCP4 192.0.2.9 10.0.0.1 -1 2\r\n", "bad port"),
        (b"PROXY TCP4 192.0.2.09 10.0.0.1 1 2\r\n", "bad address"),
        (b"PROXY TCP4 192.0.2.9 \xff 1 2\r\n", "bad address"),
        (b"PROXY TCP4 ::9 ::1 1 2\r\n", "wrong family"),
        (version_2(0x31, 0x11, ends("192.0.2.9", "10.0.0.1")), "unknown version"),
        (version_2(0x21, 0x12, ends("192.0.2.9", "10.0.0.1")), "TCP connection"),
        (version_2(0x21, 0x21, ends("192.0.2.9", "10.0.0.1")), "TCP connection"),
        (SIGNATURE + b"\x21\x11\xff\xff", "longer than"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(data, cause):
    with pytest.raises(ProxyError, match=cause):
        parse_header(data)


@given(st.sampled_from([b"", b"PROXY ", b"PROXY TCP4 ", SIGNATURE, SIGNATURE + b"\x21\x11\0"]), st.binary(max_size=120))
def test_no_input_causes_another_error_or_a_header_longer_than_itself(start, rest):
    with contextlib.suppress(ProxyError):
        header = parse_header(start + rest + b"\r\n")
        assert header is None or header.size <= len(start + rest) + 2
