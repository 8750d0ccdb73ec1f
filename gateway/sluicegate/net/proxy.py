"""The PROXY protocol, versions 1 and 2: a header in which a load balancer names the client that it speaks for."""

from dataclasses import dataclass
from ipaddress import ip_address

from sluicegate.identity import Address, parse_address

_V1 = b"PROXY "
_V2 = b"\r\n\r\n\0\r\nQUIT\n"
_LONGEST_V1 = 107
_V2_FIXED = 16  # signature, command, family and length
LONGEST_HEADER = 4096  # of version 2, whose extensions could otherwise run to 64 KiB

_LOCAL, _PROXY = 0x20, 0x21
_ADDRESS_SIZES = {0x11: 4, 0x21: 16}  # TCP over IPv4 and over IPv6
_WITHOUT_IP = (0x00, 0x31)  # unspecified, and a UNIX stream


class ProxyError(Exception):
    """The text quotes nothing that was sent: what stands in place of a header may be a login."""


@dataclass(frozen=True, slots=True)
class Header:
    size: int
    source: Address | None  # None where the balancer speaks for itself, as in a health check, or knows no address


def begins_with_header(data: bytes) -> bool:
    return data.startswith((_V1, _V2))


def parse_header(data: bytes) -> Header | None:
    """The header at the start of `data`, or None if more is needed. Raises ProxyError."""
    if data.startswith(_V2):
        return _version_2(data)
    if data.startswith(_V1):
        return _version_1(data)
    if _V1.startswith(data) or _V2.startswith(data):
        return None
    raise ProxyError("a trusted load balancer sent no PROXY header")


def _version_1(data: bytes) -> Header | None:
    line, ended, _ = data[:_LONGEST_V1].partition(b"\r\n")
    if not ended:
        if len(data) >= _LONGEST_V1:
            raise ProxyError(f"the PROXY header does not end within {_LONGEST_V1} bytes")
        return None
    _, family, *fields = line.split(b" ")
    if family == b"UNKNOWN":
        return Header(len(line) + 2, None)
    if family not in (b"TCP4", b"TCP6") or len(fields) != 4:
        raise ProxyError("the PROXY header is not TCP4 or TCP6 with two addresses and two ports")
    if not all(port.isdigit() and int(port) <= 0xFFFF for port in fields[2:]):
        raise ProxyError("the PROXY header has a bad port")
    try:
        source, _ = (parse_address(field.decode("ascii")) for field in fields[:2])
    except ValueError:
        raise ProxyError("the PROXY header has a bad address") from None
    if any((b":" in field) != (family == b"TCP6") for field in fields[:2]):
        raise ProxyError("the PROXY header has an address of the wrong family")
    return Header(len(line) + 2, source)


def _version_2(data: bytes) -> Header | None:
    if len(data) < _V2_FIXED:
        return None
    command, family, size = data[12], data[13], _V2_FIXED + int.from_bytes(data[14:16])
    if command not in (_LOCAL, _PROXY):
        raise ProxyError("the PROXY header has an unknown version or command")
    if size > LONGEST_HEADER:
        raise ProxyError(f"the PROXY header is longer than {LONGEST_HEADER} bytes")
    if len(data) < size:
        return None
    if command == _LOCAL or family in _WITHOUT_IP:
        return Header(size, None)
    width = _ADDRESS_SIZES.get(family)
    if width is None or size < _V2_FIXED + 2 * width + 4:
        raise ProxyError("the PROXY header does not describe a TCP connection")
    return Header(size, parse_address(str(ip_address(data[_V2_FIXED : _V2_FIXED + width]))))
