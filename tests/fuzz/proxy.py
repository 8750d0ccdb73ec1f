"""The first bytes of a connection. However they are cut, they give one header or one refusal."""

from sluicegate.net.proxy import LONGEST_HEADER, ProxyError, parse_header

_V2 = b"\r\n\r\n\0\r\nQUIT\n"
WORDS = [b"PROXY ", b"TCP4 ", b"TCP6 ", b"UNKNOWN", b"\r\n", b"::ffff:", b"%eth0", _V2]
SEEDS = [
    b"PROXY TCP4 192.0.2.1 192.0.2.2 50000 1883\r\n\x10",
    b"PROXY TCP6 2001:db8::1 ::ffff:192.0.2.2 1 65535\r\n",
    b"PROXY UNKNOWN anything\r\n",
    _V2 + b"\x21\x11\0\x0c" + bytes(range(12)) + b"\x10",
    _V2 + b"\x21\x21\0\x28" + bytes(range(40)),
    _V2 + b"\x20\0\0\0",
]
FINDINGS = []


def _reading(data):
    try:
        return parse_header(data)
    except ProxyError:
        return "refused"


def check(data):
    whole = _reading(data)
    assert whole is not None or len(data) < LONGEST_HEADER
    assert _reading(data[: len(data) // 2]) in (None, whole)
    if whole not in (None, "refused"):
        assert whole.size <= len(data)
        assert _reading(data[: whole.size]) == whole
        assert _reading(data[: whole.size - 1]) is None
